"""Compare a new diffusion generator with baselines of equal CPU time: Tables 1 and 4 of He et al.

    python benchmarks/generator_comparison.py TRAIN TEST [--steps N] [--detector-steps N]

With --detector-steps, each generator's layouts are filled with crops of TRAIN as plain mosaics, and a
detector is trained from ImageNet on those pages alone.
"""

import argparse
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from baselines import VTN, LayoutTransformer, LayoutVAE, fit_baseline
from generator import NO_RESAMPLING, PAGE_COUNT, ScoreTable

from layoutsynth.cli.output import print_table
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import TrainSettings, evaluate, train
from layoutsynth.diffusion import FitSettings, fit, sample
from layoutsynth.formats import read_dataset
from layoutsynth.render import RenderSettings, render
from layoutsynth.runtime.executors import SerialExecutor

DIFFUSION_WITHOUT_RESAMPLING = "diffusion, no resampling"


def sample_all_generators(layouts: Layouts, step_count: int) -> dict[str, Layouts]:
    """Fit the diffusion generator for `step_count` steps, and each baseline for the same CPU time."""
    start_time = time.process_time()
    generator, _ = fit(layouts, FitSettings(step_count=step_count), device="cpu")
    cpu_seconds = time.process_time() - start_time
    print(f"{cpu_seconds:.0f} CPU seconds per generator")
    samples = {
        "diffusion": sample(generator, PAGE_COUNT),
        DIFFUSION_WITHOUT_RESAMPLING: sample(generator, PAGE_COUNT, NO_RESAMPLING),
    }
    for model_type in LayoutTransformer, VTN, LayoutVAE:
        samples[model_type.__name__] = fit_baseline(model_type, layouts, cpu_seconds).sample_layouts(
            PAGE_COUNT
        )
    return samples


def compare_detectors(samples: dict[str, Layouts], source: Corpus, test: Corpus, step_count: int) -> None:
    rows = [["Trained on", "mAP@0.5", "mAP@[.5:.95]"]]
    with TemporaryDirectory() as temporary_name:
        directory = Path(temporary_name)
        datasets = {}
        for name, layouts in samples.items():
            render(
                layouts,
                directory / name,
                source,
                RenderSettings(plain_mosaic=True, include_words=False),
                executor=SerialExecutor(),
                crop_directory=directory / "crops",
            )
            datasets[name] = read_dataset(directory / name)
        for name, pages in (datasets | {"real pages": source}).items():
            detector, _ = train([pages], TrainSettings(steps=step_count), start="imagenet")
            metrics = evaluate(detector.detect(test), test)
            rows.append([name, f"{metrics.map50:.3f}", f"{metrics.map:.3f}"])
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--steps", type=int, default=700, help="training steps of the diffusion generator")
    parser.add_argument("--detector-steps", type=int, help="training steps of each detector")
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    source = read_dataset(arguments.train, words=False)
    test = read_dataset(arguments.test, split="test", words=False)
    samples = sample_all_generators(source.layouts, arguments.steps)
    table = ScoreTable(source.layouts, test)
    for name, layouts in samples.items():
        table.add_row(name, layouts)
    table.print_rows()
    if arguments.detector_steps:
        del samples[DIFFUSION_WITHOUT_RESAMPLING]
        compare_detectors(samples, source, test, arguments.detector_steps)


if __name__ == "__main__":
    main()
