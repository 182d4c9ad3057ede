"""An interrupted command must reuse its finished shards, and write the files of an uninterrupted run."""

import random
import resource
import subprocess
import sys
from functools import cache

import pytest

from layoutsynth.cli.main import main
from layoutsynth.formats import read_dataset, write_coco
from layoutsynth.storage.staging import STAGING_PREFIX
from tests.support.interruptions import (
    LOCK_FILE_NAME,
    Interruption,
    interrupt_command,
    interrupt_process,
    read_output_files,
    start_command,
    wait_until,
)
from tests.support.striped_pages import write_striped_dataset

SOURCE_PAGE_COUNT = 70
PAGE_COUNT = 1280
PAGES_PER_SHARD = 32
# Worker startup, crop extraction and the first shards fall within this time after the lock is acquired.
MAX_RANDOM_DELAY_SECONDS = 1.5
MAX_FILE_BYTES = 520_000  # Every shard fits, but the merged annotations do not.


@pytest.fixture(scope="module")
def render_command(tmp_path_factory):
    directory = tmp_path_factory.mktemp("render")
    source = read_dataset(write_striped_dataset(directory / "source", SOURCE_PAGE_COUNT))
    page_indices = [index % SOURCE_PAGE_COUNT for index in range(PAGE_COUNT)]
    write_coco(source.take(page_indices), directory / "layouts.json")
    return ["render", "--layouts", str(directory / "layouts.json"), "--source", str(directory / "source")]


@pytest.fixture(scope="module")
def get_expected_files(render_command, tmp_path_factory):
    @cache
    def render_uninterrupted(format):
        return render_in_process(render_command, format, tmp_path_factory.mktemp(format))

    return render_uninterrupted


def render_in_process(render_command, format, output_directory):
    assert main([*render_command, "--format", format, "--workers", "1", "--out", str(output_directory)]) == 0
    return read_output_files(output_directory)


def list_finished_shards(output_directory):
    """Return the index of the first page of each shard whose result is stored."""
    return {int(path.name) for path in output_directory.glob(f"{STAGING_PREFIX}/*-statistics/[0-9]*")}


def get_modification_times(directory, format, first_page_indices):
    """Return the modification time of one output file for each of the given shards."""
    patterns = {
        index: f"images/{index:06}.jpg" if format == "coco" else f"data/train-{index // PAGES_PER_SHARD:05}-*"
        for index in first_page_indices
    }
    return {index: next(directory.glob(pattern)).stat().st_mtime_ns for index, pattern in patterns.items()}


@pytest.mark.parametrize("format", ["coco", "parquet"])
def test_interrupted_render_reuses_finished_shards(render_command, get_expected_files, tmp_path, format):
    arguments = [*render_command, "--format", format, "--workers", 2, "--out", tmp_path]
    modification_times = {}
    for interruption in Interruption:
        process = start_command(arguments)
        wait_until(lambda: len(list_finished_shards(tmp_path)) > len(modification_times), process)
        assert interrupt_process(process, interruption) != 0
        assert all(path.name.startswith(STAGING_PREFIX) for path in tmp_path.iterdir())
        new_shards = list_finished_shards(tmp_path) - modification_times.keys()
        assert new_shards
        modification_times.update(get_modification_times(tmp_path / STAGING_PREFIX, format, new_shards))

    assert render_in_process(render_command, format, tmp_path) == get_expected_files(format)
    assert get_modification_times(tmp_path, format, modification_times) == modification_times


def test_render_interrupted_at_random_times_writes_the_same_files(
    render_command, get_expected_files, tmp_path
):
    arguments = [*render_command, "--workers", 2, "--out", tmp_path]
    rng = random.Random(0)
    exit_statuses = []
    for interruption in Interruption:
        # The first delay is zero, so that at least one process is interrupted however fast the machine is.
        delay_seconds = rng.uniform(0, MAX_RANDOM_DELAY_SECONDS) if exit_statuses else 0
        exit_statuses.append(
            interrupt_command(arguments, tmp_path / LOCK_FILE_NAME, delay_seconds, interruption)
        )
        if (tmp_path / "annotations.json").exists():
            assert len(read_dataset(tmp_path)) == PAGE_COUNT
    assert any(exit_statuses)
    assert render_in_process(render_command, "coco", tmp_path) == get_expected_files("coco")


def test_write_failure_exits_2_and_keeps_finished_shards(render_command, get_expected_files, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))

    arguments = [sys.executable, "-m", "layoutsynth", *render_command, "--workers", "2", "--out", tmp_path]
    process = subprocess.run(arguments, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert process.returncode == 2
    assert "Traceback" not in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == [STAGING_PREFIX]
    shards = list_finished_shards(tmp_path)
    assert len(shards) == PAGE_COUNT // PAGES_PER_SHARD
    modification_times = get_modification_times(tmp_path / STAGING_PREFIX, "coco", shards)

    assert render_in_process(render_command, "coco", tmp_path) == get_expected_files("coco")
    assert get_modification_times(tmp_path, "coco", shards) == modification_times
