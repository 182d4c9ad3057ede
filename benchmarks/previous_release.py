"""Compare the speed of `render` and `sample` with that of another release.

    python benchmarks/previous_release.py EXECUTABLE DATA...

EXECUTABLE is the `layoutsynth` command of that release. Each DATA supplies the crops and layouts of 50 pages,
which are rendered with the settings of `run`. Its rate is the difference between a long and a short command.
"""

import argparse
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import draw_subset

from layoutsynth.cli.output import print_table
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.experiment.recipe import compute_typeset_fraction
from layoutsynth.formats import read_dataset, write_coco, write_dataset

CURRENT_COMMAND = [sys.executable, "-m", "layoutsynth"]
SOURCE_PAGE_COUNT = 50
RENDERED_PAGE_COUNTS = 128, 1128
GRID_SIDE = 20
DENSE_PAGE_COUNT = 32


def time_command(*arguments: object) -> float:
    start_time = time.perf_counter()
    subprocess.run(list(map(str, arguments)), check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_rendering_rates(commands: list[list[str]], data: str, directory: Path) -> list[float]:
    source = draw_subset(read_dataset(data), SOURCE_PAGE_COUNT, seed=3)
    write_dataset(source, directory, "coco")
    options = ["--source", directory, "--mix", compute_typeset_fraction(len(source)), "--no-words"]

    def time_rendering(command: list[str], page_count: int) -> float:
        with TemporaryDirectory() as name:
            layouts_path = Path(name, "layouts.json")
            layouts = source.layouts.take(np.arange(page_count) % len(source))
            write_coco(Corpus.from_layouts(layouts), layouts_path)
            return time_command(
                *command, "render", "--layouts", layouts_path, *options, "--out", Path(name, "pages")
            )

    short_count, long_count = RENDERED_PAGE_COUNTS
    return [
        (long_count - short_count)
        / (time_rendering(command, long_count) - time_rendering(command, short_count))
        for command in commands
    ]


def measure_dense_sampling_rates(commands: list[list[str]], directory: Path) -> list[float]:
    """Sample from one generator, which the other release fits to grids of 400 boxes."""
    corners = 40 + 46 * np.array(list(product(range(GRID_SIDE), repeat=2)))
    rng = np.random.default_rng(0)
    pages = [
        (np.hstack([corners, corners + rng.uniform(24, 36, 2)]), np.zeros(len(corners), int))
        for _ in range(20)
    ]
    data_path = directory / "grids.json"
    model_path = directory / "generator"
    write_coco(Corpus.from_layouts(Layouts.from_pages(pages, (1000, 1000), ["cell"])), data_path)
    time_command(*commands[0], "fit", data_path, "--from", "publaynet", "--steps", 10, "--out", model_path)
    arguments = ["sample", "-n", DENSE_PAGE_COUNT, "--model", model_path, "--redraws", 0]
    return [
        DENSE_PAGE_COUNT / time_command(*command, *arguments, "--out", directory / f"{index}.json")
        for index, command in enumerate(commands)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("executable")
    parser.add_argument("datasets", nargs="*", metavar="DATA")
    arguments = parser.parse_args()
    commands = [[arguments.executable], CURRENT_COMMAND]
    rates = {}
    for data in arguments.datasets:
        with TemporaryDirectory() as directory:
            rates[f"render {data}"] = measure_rendering_rates(commands, data, Path(directory))
    with TemporaryDirectory() as directory:
        rates["sample 400 boxes"] = measure_dense_sampling_rates(commands, Path(directory))
    rows = [
        [name, f"{other:.2f}", f"{current:.2f}", f"{current / other:.1f}"]
        for name, (other, current) in rates.items()
    ]
    print_table([["Pages per second", "Other release", "Current", "Speedup"], *rows])


if __name__ == "__main__":
    main()
