"""Measure the CPU time of a training step, and the fraction of it that loading uncached pages takes."""

import argparse
import time

import numpy as np
import torch

from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import Detector, TrainSettings, train
from layoutsynth.detect.data.loader import load_batches
from layoutsynth.detect.presets import PRESETS
from layoutsynth.formats import read_dataset

# The difference between two trainings excludes their setup time.
SHORT_STEP_COUNT = 4
LONG_STEP_COUNT = 34


def time_training(corpus: Corpus, step_count: int) -> tuple[Detector, float]:
    start_time = time.process_time()
    detector, _ = train([corpus], TrainSettings(steps=step_count, device="cpu"), start="imagenet")
    return detector, time.process_time() - start_time


def time_batch_loading(corpus: Corpus, detector: Detector) -> float:
    """Return the CPU seconds per batch."""
    start_time = time.process_time()
    batches = load_batches(
        [corpus],
        np.ones((2, 1)),
        canvas=detector.metadata.canvas,
        batch_size=PRESETS["small"].batch_size,
        device=torch.device("cpu"),
        seed=0,
        steps=range(LONG_STEP_COUNT),
    )
    batch_count = sum(1 for _ in batches)
    return (time.process_time() - start_time) / batch_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", metavar="DATA")
    arguments = parser.parse_args()
    print("| Data | CPU ms per step | Loading, ms | Fraction |\n| --- | --: | --: | --: |")
    for dataset in arguments.datasets:
        corpus = read_dataset(dataset, words=False)
        time_training(corpus, SHORT_STEP_COUNT)  # warm-up
        _, short_seconds = time_training(corpus, SHORT_STEP_COUNT)
        detector, long_seconds = time_training(corpus, LONG_STEP_COUNT)
        step_ms = 1000 * (long_seconds - short_seconds) / (LONG_STEP_COUNT - SHORT_STEP_COUNT)
        loading_ms = 1000 * time_batch_loading(corpus, detector)
        print(f"| {dataset} | {step_ms:.0f} | {loading_ms:.0f} | {loading_ms / step_ms:.0%} |")


if __name__ == "__main__":
    main()
