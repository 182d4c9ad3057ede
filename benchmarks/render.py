"""Compare the renderer's throughput with a Pillow baseline, and measure the fraction of crops that it uses.

    python benchmarks/render.py --mosaic PAPERS BOOKS --typeset LAYOUTS

The layouts of each dataset are sampled with replacement. Rates include writing the annotations. They are
computed from the difference between a long and a short run, which cancels the start-up time.
"""

import argparse
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.formats import read_dataset
from layoutsynth.render import RenderSettings
from layoutsynth.render.dataset import MIN_PAGES_PER_SHARD, build_page_renderer, render_pages
from layoutsynth.render.page_renderer import PageRenderer
from layoutsynth.render.shard_renderer import RenderStatistics
from layoutsynth.runtime.executors import SerialExecutor
from layoutsynth.runtime.process_pool import RestartingProcessPool
from layoutsynth.storage.disk_space import get_directory_size

JPEG_QUALITY = RenderSettings().jpeg_quality
TYPESET_PAGE_COUNT = 384
BASELINE_NEIGHBOR_COUNT = 5
JPEG_SAMPLE_PAGE_COUNT = 30
JPEG_REPETITION_COUNT = 10

# The slower configurations render this many times fewer pages.
BASELINE_PAGE_DIVISOR = 30
WORDS_PAGE_DIVISOR = 3


@dataclass
class Timing:
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0  # of this process and its terminated children


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mosaic", type=Path, nargs="*", default=[], help="labeled datasets to crop from")
    parser.add_argument(
        "--typeset", type=Path, nargs="*", default=[], help="datasets whose layouts to typeset"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="number of processes")
    parser.add_argument("--megapixels", type=float, default=3000, help="total page area of a mosaic timing")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    for path in args.mosaic:
        benchmark_mosaic(path, args.workers, args.megapixels)
    for path in args.typeset:
        benchmark_typesetting(path, args.workers)


def benchmark_mosaic(path: Path, process_count: int, megapixels: float) -> None:
    source = read_dataset(path)
    layouts = source.layouts
    page_count = round(megapixels * 1e6 / layouts.sizes.prod(axis=1).mean())
    timings = {
        "Pillow script, one process": time_pillow_baseline(source, page_count // BASELINE_PAGE_DIVISOR),
        "JPEG encoding alone, one process": time_jpeg_encoding(source),
    }
    with TemporaryDirectory() as crop_directory:
        with RestartingProcessPool(process_count) as executor, measure_time() as extraction_timing:
            renderer = build_page_renderer(
                layouts, source, RenderSettings(), 0, Path(crop_directory), executor
            )
        without_words = replace(renderer, settings=RenderSettings(include_words=False))
        timings["Mosaic, no words"], statistics = time_steady_state(
            without_words, layouts, page_count, process_count
        )
        if source.words is not None:
            words_page_count = page_count // WORDS_PAGE_DIVISOR
            timings["Mosaic with words"], _ = time_steady_state(
                renderer, layouts, words_page_count, process_count
            )
        store_bytes = get_directory_size(Path(crop_directory))
    print_timings(path, timings)
    crop_count = len(renderer.crop_index.crop_table)
    used_fraction = len(statistics.crop_hashes) / crop_count
    print(
        f"Crop store of {len(source):,} pages: {extraction_timing.wall_seconds:.1f} s, "
        f"{store_bytes / 1e6:.0f} MB. "
        f"{page_count:,} pages use {used_fraction:.0%} of its {crop_count:,} crops.\n"
    )


def benchmark_typesetting(path: Path, process_count: int) -> None:
    layouts = read_dataset(path).layouts
    timings = {}
    for name, strength in {"Typeset": 0, "Typeset with degradation": 0.5}.items():
        settings = RenderSettings(degradation_strength=strength)
        renderer = build_page_renderer(layouts, None, settings, 0, Path(), SerialExecutor())
        timings[name], _ = time_steady_state(renderer, layouts, TYPESET_PAGE_COUNT, process_count)
    print_timings(path, timings)


def time_steady_state(
    renderer: PageRenderer, layouts: Layouts, page_count: int, process_count: int
) -> tuple[Timing, RenderStatistics]:
    """Return the time per additional page, and the statistics of the long run."""

    def time_run(run_page_count: int) -> tuple[Timing, RenderStatistics]:
        sample = layouts.take(np.random.default_rng(0).integers(len(layouts), size=run_page_count))
        with (
            TemporaryDirectory() as directory,
            measure_time(page_count) as timing,
            RestartingProcessPool(process_count) as executor,
        ):
            statistics = render_pages(renderer, sample, Path(directory), "coco", executor)
        return timing, statistics

    warmup_page_count = MIN_PAGES_PER_SHARD * process_count
    short_run, _ = time_run(warmup_page_count)
    long_run, statistics = time_run(warmup_page_count + page_count)
    timing = Timing(
        long_run.wall_seconds - short_run.wall_seconds, long_run.cpu_seconds - short_run.cpu_seconds
    )
    return timing, statistics


def time_pillow_baseline(source: Corpus, page_count: int) -> Timing:
    """Time a script that picks a similar box of the same class, opens its page, crops, resizes and pastes."""
    layouts = source.layouts
    rng = np.random.default_rng(0)
    log_sizes = np.log(compute_sizes(layouts.boxes).clip(1))

    def render_page(page_index: int, output_path: Path) -> None:
        canvas = Image.new("L", tuple(layouts.sizes[page_index]), "white")
        for box, label in zip(*layouts.page(page_index), strict=True):
            x0, y0, x1, y1 = box.round().astype(int)
            size = max(x1 - x0, 1), max(y1 - y0, 1)
            candidates = np.flatnonzero(layouts.labels == label)
            distances = np.square(log_sizes[candidates] - np.log(size)).sum(axis=1)
            neighbor_count = min(BASELINE_NEIGHBOR_COUNT, len(candidates))
            box_index = candidates[rng.choice(distances.argpartition(neighbor_count - 1)[:neighbor_count])]
            with Image.open(source.images[layouts.box_page_indices[box_index]].path) as image:
                canvas.paste(image.crop(tuple(layouts.boxes[box_index])).resize(size), (x0, y0))
        canvas.save(output_path, quality=JPEG_QUALITY)

    page_indices = rng.integers(len(source), size=page_count)
    with TemporaryDirectory() as directory, measure_time(page_count) as timing:
        for output_index, page_index in enumerate(page_indices):
            render_page(page_index, Path(directory, f"{output_index}.jpg"))
    return timing


def time_jpeg_encoding(source: Corpus) -> Timing:
    stride = max(1, len(source) // JPEG_SAMPLE_PAGE_COUNT)
    green_channels = [source.load_image(index)[..., 1].copy() for index in range(0, len(source), stride)]
    pages = green_channels * JPEG_REPETITION_COUNT
    with measure_time(len(pages)) as timing:
        for page in pages:
            cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return timing


@contextmanager
def measure_time(page_count: int = 1) -> Iterator[Timing]:
    """Yield a `Timing` that receives the block's duration divided by `page_count`."""
    timing = Timing()
    wall_start = time.perf_counter()
    cpu_start = get_cpu_seconds()
    yield timing
    timing.wall_seconds = (time.perf_counter() - wall_start) / page_count
    timing.cpu_seconds = (get_cpu_seconds() - cpu_start) / page_count


def get_cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def print_timings(path: Path, timings: dict[str, Timing]) -> None:
    """Print a Markdown table of speeds relative to the first of `timings`."""
    baseline = next(iter(timings.values()))
    print(f"| {path.parent.name}/{path.name} | Pages per second | Ratio | CPU ms per page |")
    print("| --- | --: | --: | --: |")
    for name, timing in timings.items():
        speedup = baseline.wall_seconds / timing.wall_seconds
        print(
            f"| {name} | {1 / timing.wall_seconds:,.0f} | {speedup:.1f} | {1000 * timing.cpu_seconds:.1f} |"
        )
    print()


if __name__ == "__main__":
    main()
