"""The directory of a run in progress, which caches each stage's output."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from layoutsynth.storage.output_directory import atomic_output_directory, build_if_stale
from layoutsynth.storage.output_metadata import METADATA_FILE_NAME, OutputKind
from layoutsynth.storage.staging import STAGING_PREFIX, delete_path

FAILED_GATE_DIRECTORY = "failed-gate"
RUN_CACHE_KEY = "run"  # Any interrupted run can be resumed, because each stage has its own key.


@dataclass(frozen=True)
class StageResult:
    name: str  # the path relative to the run directory
    path: Path
    is_reused: bool = False


@dataclass(frozen=True)
class RunDirectory:
    """A run directory while it is written. It is a picklable value, so workers can build stages too.

    Attributes:
        staging_path: Where the run is written, and where an interrupted run has left its stages.
        output_path: Where the run is committed. Until then it holds the previous complete run.
        prefix: The prefix of stage names, such as `folds/2/`.
    """

    staging_path: Path
    output_path: Path
    prefix: str = ""

    def with_prefix(self, prefix: str) -> "RunDirectory":
        return replace(self, prefix=prefix)

    def get_or_build(
        self, name: str, kind: OutputKind, cache_key: str, build: Callable[[Path], object]
    ) -> StageResult:
        """Build the stage `name`, unless an interrupted or previous run has it with `cache_key`."""
        return self.run_cached_stage(name, lambda path: build_if_stale(path, kind, cache_key, build))

    def run_cached_stage(self, name: str, update: Callable[[Path], bool]) -> StageResult:
        """Run a stage that checks its own cache key, like `render`. `update` returns whether it rebuilt."""
        stage = self.prepare_stage_directory(name)
        is_rebuilt = update(stage.path)
        return replace(stage, is_reused=not is_rebuilt)

    def prepare_stage_directory(self, name: str) -> StageResult:
        """Link the previous run's output for the stage `name` into the staging directory, if it has none."""
        stage_name = self.prefix + name
        path = self.staging_path / stage_name
        previous_path = self.output_path / stage_name
        if not path.exists() and (previous_path / METADATA_FILE_NAME).exists():
            _link_tree(previous_path, path)
        return StageResult(stage_name, path)

    def count_staged_bytes(self) -> int:
        """Return the size of what this run has written, without its hard links to the previous run."""
        statuses = (path.stat() for path in self.staging_path.rglob("*") if path.is_file())
        return sum(status.st_size for status in statuses if status.st_nlink == 1)

    def remove_unused_stages(self, stages: Collection[StageResult]) -> None:
        """Delete everything but `stages`, such as what an interrupted run with other settings has left."""
        _remove_other_entries(self.staging_path, {stage.path for stage in stages})

    def preserve_previous_run(self) -> None:
        """Move this run into `failed-gate/` inside the previous run, instead of replacing that run."""
        entries = [
            entry for entry in self.staging_path.iterdir() if not entry.name.startswith(STAGING_PREFIX)
        ]
        failed_run_path = self.staging_path / FAILED_GATE_DIRECTORY
        failed_run_path.mkdir()
        for entry in entries:
            entry.rename(failed_run_path / entry.name)
        for entry in self.output_path.iterdir():
            if entry.name == FAILED_GATE_DIRECTORY or entry.name.startswith(METADATA_FILE_NAME):
                continue
            if entry.is_dir():
                _link_tree(entry, self.staging_path / entry.name)
            else:
                shutil.copy2(entry, self.staging_path / entry.name)


@contextmanager
def open_run_directory(output_path: Path, kind: OutputKind) -> Iterator[RunDirectory]:
    """Yield a run directory that replaces the content of `output_path` if the block succeeds."""
    with atomic_output_directory(output_path, kind, RUN_CACHE_KEY) as staging_path:
        yield RunDirectory(staging_path, output_path)


def _remove_other_entries(directory: Path, kept_paths: set[Path]) -> None:
    for entry in directory.iterdir():
        if any(entry in path.parents for path in kept_paths):
            _remove_other_entries(entry, kept_paths)
        elif entry not in kept_paths and not entry.name.startswith(STAGING_PREFIX):
            delete_path(entry)


def _link_tree(source: Path, target: Path) -> None:
    """Copy a directory with hard links. That is safe because outputs are never modified in place."""
    temporary_path = target.with_name(f"{STAGING_PREFIX}-copy-{target.name}")
    delete_path(temporary_path)
    ignore = shutil.ignore_patterns(f"{STAGING_PREFIX}*")
    shutil.copytree(source, temporary_path, ignore=ignore, copy_function=_link_file)
    temporary_path.rename(target)


def _link_file(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT and some network file systems have no hard links.
        shutil.copy2(source, target)
