"""Compare `detect base` with RT-DETRv2-R50 on directories of scans, decoding included.

    python benchmarks/detection_speed.py DIRECTORY...

The reference has the architecture of Docling's default layout model, random weights, and a 640 x 640 input.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import torch
from PIL import Image
from transformers import RTDetrImageProcessor, RTDetrV2Config, RTDetrV2ForObjectDetection

from layoutsynth.cli.output import print_table
from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import Detector
from layoutsynth.formats.unlabelled import read_unlabelled

PAGE_COUNT = 128
REFERENCE_PAGE_COUNT = 8


def measure_throughput(detect: Callable[[Corpus], object], pages: Corpus) -> float:
    """Return the pages per second, after a warm-up."""
    with redirect_stderr(StringIO()):
        detect(pages.take([0]))
        start_time = time.perf_counter()
        detect(pages)
    return len(pages) / (time.perf_counter() - start_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="+", metavar="DIRECTORY")
    detector = Detector.load("base")
    processor = RTDetrImageProcessor()
    reference = RTDetrV2ForObjectDetection(RTDetrV2Config()).eval()

    @torch.inference_mode()
    def detect_with_reference(pages: Corpus) -> None:
        for source in pages.images:
            image = Image.open(source.path).convert("RGB")
            outputs = reference(**processor(image, return_tensors="pt"))
            processor.post_process_object_detection(outputs, target_sizes=[image.size[::-1]])

    rows = [["", "RT-DETRv2, pages/s", "base, pages/s", "Speedup", "Speedup without int8"]]
    for directory in parser.parse_args().directories:
        pages = read_unlabelled([directory])
        pages = pages.take(range(min(len(pages), PAGE_COUNT)))
        baseline = measure_throughput(detect_with_reference, pages.take(range(REFERENCE_PAGE_COUNT)))
        default = measure_throughput(lambda pages: detector.detect(pages, 0.5), pages)
        without_int8 = measure_throughput(lambda pages: detector.detect(pages, 0.5, precision="float"), pages)
        values = baseline, default, default / baseline, without_int8 / baseline
        rows.append([str(directory), *(f"{value:.2f}" for value in values)])
    print_table(rows)


if __name__ == "__main__":
    main()
