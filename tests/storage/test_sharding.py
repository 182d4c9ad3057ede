from functools import partial

import pytest

from layoutsynth.runtime.executors import SerialExecutor
from layoutsynth.storage.sharding import run_shards, split_into_ranges


def test_finished_shards_are_not_rebuilt(tmp_path):
    built_starts = []

    def build_shard(pages, failing_start):
        if pages.start == failing_start:
            raise KeyboardInterrupt
        built_starts.append(pages.start)
        return bytes(pages)

    shards = split_into_ranges(8, 3)
    with pytest.raises(KeyboardInterrupt):
        run_shards("", shards, lambda pages: partial(build_shard, pages, 6), tmp_path, SerialExecutor())
    paths = run_shards(
        "", shards, lambda pages: partial(build_shard, pages, None), tmp_path, SerialExecutor()
    )
    assert built_starts == [0, 3, 6]
    assert b"".join(path.read_bytes() for path in paths) == bytes(range(8))
