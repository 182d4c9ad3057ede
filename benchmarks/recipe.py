"""Measure whether synthetic pages help at the defaults of `run`, and what each part of the recipe adds.

    python benchmarks/recipe.py few TRAIN TEST --draw 1 --out runs/papers-1 [--anonymous] [RUN OPTIONS]
    python benchmarks/recipe.py ablate TEST runs/papers-1 [VARIANT...]
    python benchmarks/recipe.py table runs/*/run

`few` runs the flow on 50 pages that cover every class. `ablate` retrains that run's mixed arm, with one part
of the recipe changed.
"""

import argparse
import json
import subprocess
import sys
from enum import StrEnum
from pathlib import Path

import numpy as np
from accuracy import draw_subset
from baselines import LayoutTransformer, fit_baseline

from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import TrainSettings, evaluate, train
from layoutsynth.diffusion import Generator, sampler
from layoutsynth.diffusion.training_set_statistics import TrainingSetStatistics
from layoutsynth.flows.tasks.detector_training import build_dataset_mixture
from layoutsynth.formats import read_dataset, write_dataset
from layoutsynth.render import RenderSettings, render
from layoutsynth.storage.output_directory import atomic_output_directory
from layoutsynth.storage.output_metadata import OutputKind

SUBSET_PAGE_COUNT = 50
BASELINE_CPU_SECONDS = 60  # about the duration of fine-tuning the generator


class Variant(StrEnum):
    PLAIN_MOSAIC = "plain mosaic"
    MOSAIC = "mosaic"
    DIFFUSION_FROM_NOISE = "diffusion from noise"
    AUTOREGRESSIVE = "autoregressive"
    REAL_LAYOUTS = "real layouts"


def read_report(run_directory: Path) -> dict:
    return json.loads((run_directory / "report.json").read_bytes())


def run_on_subset(arguments: argparse.Namespace, run_options: list[str]) -> None:
    corpus = read_dataset(arguments.train, words=False)
    subset_directory = arguments.out / "pages"
    with atomic_output_directory(subset_directory, OutputKind.CONVERTED_DATASET) as staging_directory:
        write_dataset(draw_subset(corpus, SUBSET_PAGE_COUNT, arguments.draw), staging_directory, "coco")
    command = ["run", subset_directory, "--test", arguments.test, "--out", arguments.out / "run"]
    if arguments.anonymous:
        classes = corpus.layouts.get_used_classes()
        command += [f"--rename={name}=c{number}" for number, name in enumerate(classes, 1)]
    subprocess.run([sys.executable, "-m", "layoutsynth", *command, *run_options], check=True)


def resample_balanced(layouts: Layouts, page_count: int) -> Layouts:
    """Resample `layouts` with the weights by which the generator oversamples rare classes."""
    statistics = TrainingSetStatistics.from_layouts(layouts)
    weights = statistics.compute_balancing_weights()
    return layouts.take(statistics.sample_page_indices(page_count, np.random.default_rng(0), weights))


def create_layouts(variant: Variant, real_layouts: Layouts, run_directory: Path, page_count: int) -> Layouts:
    match variant:
        case Variant.PLAIN_MOSAIC | Variant.MOSAIC:
            return read_dataset(run_directory / "layouts").layouts
        case Variant.DIFFUSION_FROM_NOISE:
            return sampler(Generator.load(run_directory / "generator"), balance=True).take(page_count)
        case Variant.AUTOREGRESSIVE:
            baseline = fit_baseline(LayoutTransformer, real_layouts, BASELINE_CPU_SECONDS)
            return resample_balanced(baseline.sample_layouts(page_count), page_count)
        case Variant.REAL_LAYOUTS:
            return resample_balanced(real_layouts, page_count)


def create_render_settings(variant: Variant, typeset_fraction: float) -> RenderSettings:
    if variant in (Variant.PLAIN_MOSAIC, Variant.MOSAIC):
        return RenderSettings(plain_mosaic=variant is Variant.PLAIN_MOSAIC, include_words=False)
    return RenderSettings(default_typeset_fraction=typeset_fraction, include_words=False)


def run_ablations(test_path: Path, directory: Path, variants: list[Variant]) -> None:
    real = read_dataset(directory / "pages")
    test = read_dataset(test_path, words=False)
    report = read_report(directory / "run")
    start = report["settings"]["start"]
    settings = TrainSettings(steps=report["recipe"]["steps"], engine=report["engine"])
    print("| Variant | mAP@0.5 | Against real, points |\n| --- | --: | --: |")
    for variant in variants:
        layouts = create_layouts(variant, real.layouts, directory / "run", report["pages"]["synthetic"])
        synthetic_directory = directory / variant / "synthetic"
        render_settings = create_render_settings(variant, report["recipe"]["typeset"])
        render(layouts, synthetic_directory, real, render_settings)
        synthetic = read_dataset(synthetic_directory, words=False)
        mixture = build_dataset_mixture(
            "mixed", {"real": real, "synthetic": synthetic}, is_fine_tuning=start != "imagenet"
        )
        detector, _ = train(
            mixture.datasets,
            settings,
            weights=mixture.initial_weights,
            last_weights=mixture.final_weights,
            reference=real,
            start=start,
        )
        map50 = evaluate(detector.detect(test, engine=settings.engine), test).map50
        difference = map50 - report["arms"]["real"]["map50"]
        print(f"| {variant} | {map50:.3f} | {100 * difference:+.1f} |", flush=True)


def print_run_table(run_directories: list[Path]) -> None:
    print("| Run | Gate | Real | Synthetic | Mixed | Mixed minus real (95% confidence interval) | Minutes |")
    print("| --- | --- | --: | --: | --: | --- | --: |")
    for run_directory in run_directories:
        report = read_report(run_directory)
        scores = {name: f"{arm['map50']:.3f}" for name, arm in report["arms"].items()}
        gain = report["gains"]["mixed"]
        cells = [
            str(run_directory),
            "passed" if report["gate"]["passed"] else "failed",
            *(scores.get(name, "") for name in ("real", "synthetic", "mixed")),
            f"{100 * gain['value']:+.1f} ({100 * gain['low']:+.1f} to {100 * gain['high']:+.1f})",
            f"{sum(report['seconds'].values()) / 60:.0f}",
        ]
        print("|", " | ".join(cells), "|")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    subparsers = parser.add_subparsers(dest="part", required=True)
    few_parser = subparsers.add_parser("few")
    few_parser.add_argument("train", type=Path)
    few_parser.add_argument("test", type=Path)
    few_parser.add_argument("--draw", type=int, default=1, help="seed of the subset")
    few_parser.add_argument("--out", type=Path, required=True)
    few_parser.add_argument("--anonymous", action="store_true", help="rename the classes to c1, c2, ...")
    ablate_parser = subparsers.add_parser("ablate")
    ablate_parser.add_argument("test", type=Path)
    ablate_parser.add_argument("directory", type=Path, help="the output directory of `few`")
    ablate_parser.add_argument("variants", nargs="*", type=Variant, choices=Variant, help="default: all")
    table_parser = subparsers.add_parser("table")
    table_parser.add_argument("runs", nargs="+", type=Path)
    return parser


def main() -> None:
    arguments, run_options = build_parser().parse_known_args()
    match arguments.part:
        case "few":
            run_on_subset(arguments, run_options)
        case "ablate":
            run_ablations(arguments.test, arguments.directory, arguments.variants or list(Variant))
        case "table":
            print_run_table(arguments.runs)


if __name__ == "__main__":
    main()
