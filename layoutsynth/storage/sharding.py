"""Resumable work on page ranges. Each finished shard leaves one file."""

from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path

from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.storage.atomic_write import atomic_output_file

type ShardTask = Callable[[], bytes]  # picklable, because it may run in another process or on another host


def split_into_ranges(item_count: int, range_size: int) -> list[range]:
    return [range(start, min(start + range_size, item_count)) for start in range(0, item_count, range_size)]


def run_shards(
    title: str,
    shards: list[range],
    create_task: Callable[[range], ShardTask],
    directory: Path,
    executor: Executor,
    is_complete: Callable[[range], bool] = lambda _: True,
) -> list[Path]:
    """Run one task for each shard, and store its result in a file in `directory`.

    A shard is skipped if its file exists and `is_complete` confirms the task's other outputs.

    Returns:
        The result file of every shard, in order.
    """
    paths = {shard: directory / f"{shard.start:09}" for shard in shards}
    missing_shards = [shard for shard in shards if not (paths[shard].exists() and is_complete(shard))]
    missing_paths = [paths[shard] for shard in missing_shards]
    with create_progress_bar(title, sum(map(len, missing_shards)), "pages") as progress_bar:
        results = executor.map(_run_and_store, map(create_task, missing_shards), missing_paths)
        for _, shard in zip(results, missing_shards, strict=True):
            progress_bar.update(len(shard))
    return list(paths.values())


def _run_and_store(task: ShardTask, path: Path) -> None:
    result = task()
    with atomic_output_file(path) as temporary_path:
        temporary_path.write_bytes(result)
