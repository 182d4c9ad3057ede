"""Measure time and peak memory at PubLayNet's scale. Memory is the summed resident size of all processes.

    python benchmarks/scale.py source DATA --out DIR              # fit, render and train on 335,703 pages
    python benchmarks/scale.py flow DATA --out DIR [RUN OPTIONS]  # generate 10,000 and 100,000 pages

The large source repeats the pages of DATA under new names.
"""

import argparse
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np
import psutil

from layoutsynth.core.corpus import Corpus
from layoutsynth.flows.manifest import read_manifest
from layoutsynth.formats import read_dataset, write_coco, write_dataset
from layoutsynth.storage.disk_space import get_directory_size

PUBLAYNET_PAGE_COUNT = 335_703
FLOW_PAGE_COUNTS = (10_000, 100_000)
POLL_INTERVAL_SECONDS = 0.2
BYTES_PER_GB = 1e9


class ResourceUsage(NamedTuple):
    seconds: float
    peak_memory_gb: float


def measure_command(*arguments: object) -> ResourceUsage:
    command = [sys.executable, "-m", "layoutsynth", *map(str, arguments)]
    start_time = monotonic()
    peak_bytes = 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):  # The wait times out, and a child may exit while it is measured.
            process_tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
            process.wait(POLL_INTERVAL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ResourceUsage(monotonic() - start_time, peak_bytes / BYTES_PER_GB)


def write_repeated_dataset(corpus: Corpus, page_count: int, directory: Path) -> None:
    """Write a COCO dataset that cycles through `corpus`, with hard links to its images."""
    repeated = corpus.take(np.arange(page_count) % len(corpus))
    file_names = [f"{index:06}{image.path.suffix}" for index, image in enumerate(repeated.images)]
    (directory / "images").mkdir(parents=True)
    for file_name, image in zip(file_names, repeated.images, strict=True):
        os.link(image.path, directory / "images" / file_name)
    write_coco(replace(repeated, file_names=file_names), directory / "annotations.json")


def measure_large_source(dataset_path: Path, output_directory: Path) -> None:
    copy_directory = output_directory / "copy"  # Hard links cannot cross file systems.
    copy_directory.mkdir(parents=True)
    write_dataset(read_dataset(dataset_path, words=False), copy_directory, "coco")
    corpus = read_dataset(copy_directory)
    source_directory = output_directory / "source"
    write_repeated_dataset(corpus, PUBLAYNET_PAGE_COUNT, source_directory)
    layouts_path = output_directory / "layouts.json"
    write_coco(corpus, layouts_path)
    arguments_by_command = {
        "fit": [source_directory, "--minutes", 0.3],
        "render": ["--layouts", layouts_path, "--source", source_directory, "--workers", 2],
        "train": [source_directory, "--steps", 60],
    }
    print(f"| {PUBLAYNET_PAGE_COUNT:,} pages | Seconds | Peak memory, GB |\n| --- | --: | --: |")
    for name, arguments in arguments_by_command.items():
        usage = measure_command(name, *arguments, "--out", output_directory / name)
        print(f"| {name} | {usage.seconds:.0f} | {usage.peak_memory_gb:.2f} |")


def measure_flow(dataset_path: Path, output_directory: Path, run_options: list[str]) -> None:
    print("| Pages | Sampled per second | Rendered per second | Peak memory, GB | Disk, GB |")
    print("| --: | --: | --: | --: | --: |")
    for page_count in FLOW_PAGE_COUNTS:
        run_directory = output_directory / str(page_count)
        usage = measure_command(
            "run", dataset_path, "--pages", page_count, "--steps", 2, "--out", run_directory, *run_options
        )
        stage_seconds = read_manifest(run_directory).seconds
        rates = " | ".join(f"{page_count / stage_seconds[stage]:.0f}" for stage in ("sample", "render"))
        disk_gb = get_directory_size(run_directory) / BYTES_PER_GB
        print(f"| {page_count:,} | {rates} | {usage.peak_memory_gb:.2f} | {disk_gb:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("source", "flow"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    arguments, run_options = parser.parse_known_args()
    if arguments.part == "source":
        measure_large_source(arguments.data, arguments.out)
    else:
        measure_flow(arguments.data, arguments.out, run_options)


if __name__ == "__main__":
    main()
