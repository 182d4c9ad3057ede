"""Measure the arms of `run` on a random subset of a collection, through the library.

    python benchmarks/accuracy.py TRAIN TEST --out runs/papers-1 --draw 1 [--pages 10] [--arms real]

The subset covers every class. The synthetic pages and each arm's result are stored in the output directory,
so a second call measures only what is missing. Use another directory for other pages or settings.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from layoutsynth import diffusion
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.nesting import compute_containment_rates
from layoutsynth.detect import Detector, TrainSettings, evaluate, train
from layoutsynth.detect.class_matching import match_classes, relabel_detections
from layoutsynth.detect.settings import load_start
from layoutsynth.flows.config import DetectorTrainingConfig, SynthConfig
from layoutsynth.flows.run_directory import RunDirectory
from layoutsynth.flows.synth import create_synthesis_plan
from layoutsynth.flows.tasks.detector_training import build_dataset_mixture, resolve_step_count
from layoutsynth.formats import read_dataset
from layoutsynth.metrics import DatasetGate, judge, judge_dataset
from layoutsynth.render import render
from layoutsynth.runtime.executors import SerialExecutor

SYNTHETIC_PAGE_COUNT = 400  # more than a fine-tuning on 50 pages reads
MIN_CONTAINMENT_RATE = 0.25
MAX_DRAW_COUNT = 100_000


def split_few_shot_pages(layouts: Layouts, page_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of `page_count` random pages that cover every class, and of the other pages."""
    rng = np.random.default_rng(seed)
    has_class = sum_per_class(layouts) > 0
    for _ in range(MAX_DRAW_COUNT):
        page_indices, other_indices = np.split(rng.permutation(len(layouts)), [page_count])
        if np.array_equal(has_class[page_indices].any(axis=0), has_class.any(axis=0)):
            return page_indices, other_indices
    raise SystemExit(f"no {page_count} random pages cover every class")


def draw_subset(corpus: Corpus, page_count: int, seed: int) -> Corpus:
    page_indices, _ = split_few_shot_pages(corpus.layouts, page_count, seed)
    return corpus.take(np.sort(page_indices))


def synthesize_pages(real: Corpus, page_count: int, directory: Path) -> dict:
    """Write synthetic pages as `run` does, and return how they compare with the real ones."""
    plan = create_synthesis_plan(SynthConfig(), real, RunDirectory(directory, directory))
    generator, _ = diffusion.fit(
        plan.real_layouts, plan.fit_settings, base_generator=diffusion.Generator.load()
    )
    sampler = partial(diffusion.sampler, generator, splice=plan.real_layouts if plan.is_spliced else None)
    render(
        sampler(balance=True).take(page_count),
        directory,
        real,
        plan.render_settings,
        executor=SerialExecutor(),
    )
    synthetic = read_dataset(directory)
    gate = DatasetGate(real, plan.real_layouts)
    layout_score = judge(sampler().take(page_count), gate, metrics=())
    rendered_score = judge_dataset(synthetic, gate, metrics=())
    results = layout_score.metrics | {
        f"rendered_{name}": result for name, result in rendered_score.metrics.items()
    }
    ink = rendered_score.metrics["unlabeled_ink"]
    return {
        "failed_metrics": [name for name, result in results.items() if result.passed is False],
        "unlabeled_ink": {"real": ink.real_value, "synthetic": ink.value},
        "nesting": compare_nesting(real.layouts, synthetic.layouts),
    }


def compare_nesting(real: Layouts, synthetic: Layouts) -> dict[str, dict[str, float]]:
    """Return the containment rates of the class pairs that commonly nest on the real pages."""
    real_rates = compute_containment_rates(real)
    synthetic_rates = compute_containment_rates(synthetic.with_classes(real.classes))
    return {
        f"{real.classes[child]} in {real.classes[parent]}": {
            "real": real_rates[child, parent],
            "synthetic": synthetic_rates[child, parent],
        }
        for child, parent in np.argwhere(real_rates >= MIN_CONTAINMENT_RATE)
    }


def measure_arm(arm_name: str, real: Corpus, arguments: argparse.Namespace) -> dict:
    datasets = {"real": real}
    if arm_name != "real":
        datasets["synthetic"] = read_dataset(arguments.out / "synthetic", words=False)
    start = load_start(arguments.start, "small")
    step_count = resolve_step_count(DetectorTrainingConfig(steps=arguments.steps), start, len(real), True)
    mixture = build_dataset_mixture(arm_name, datasets, is_fine_tuning=bool(start))
    start_seconds = time.process_time()
    detector, _ = train(
        mixture.datasets,
        TrainSettings(steps=step_count, resolution=arguments.resolution),
        weights=mixture.initial_weights,
        last_weights=mixture.final_weights,
        reference=real,
        start=start or arguments.start,
    )
    seconds = time.process_time() - start_seconds
    detector.save(arguments.out / f"{arguments.start}-{arm_name}")
    test = read_dataset(arguments.test, words=False)
    metrics = evaluate(detector.detect(test), test)
    return metrics.to_dict() | {
        "steps": step_count,
        "canvas": detector.metadata.canvas,
        "cpu_seconds": seconds,
    }


def measure_untuned(real: Corpus, test_path: Path) -> dict:
    """Score `base` with its classes matched on `real`. A class without a match scores 0."""
    detector = Detector.load("base")
    test = read_dataset(test_path, words=False)
    matches = match_classes(detector, real)
    return evaluate(relabel_detections(detector.detect(test), matches), test).to_dict() | {"matches": matches}


def print_stored_result(path: Path, measure: Callable[[], dict]) -> None:
    if not path.exists():
        path.write_text(json.dumps(measure()))
    result = json.loads(path.read_text())
    result.pop("per_class", None)
    print(f"- {path}: {json.dumps(result)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--draw", type=int, default=1, help="seed of the subset")
    parser.add_argument("--pages", type=int, default=50, help="number of labelled pages")
    parser.add_argument("--synthetic-pages", type=int, default=SYNTHETIC_PAGE_COUNT, help="0 for none")
    parser.add_argument("--from", dest="start", choices=["base", "imagenet"], default="base")
    parser.add_argument("--steps", type=int, help="default: as in `run`")
    parser.add_argument("--resolution", type=int, help="default: as in `run`")
    parser.add_argument(
        "--arms", nargs="*", choices=["real", "synthetic", "mixed"], default=["real", "mixed"]
    )
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    real = draw_subset(read_dataset(arguments.train, words=False), arguments.pages, arguments.draw)
    print_stored_result(arguments.out / "untuned.json", partial(measure_untuned, real, arguments.test))
    if arguments.synthetic_pages:
        synthesize = partial(synthesize_pages, real, arguments.synthetic_pages, arguments.out / "synthetic")
        print_stored_result(arguments.out / "synthetic.json", synthesize)
    for arm_name in arguments.arms:
        result_path = arguments.out / f"{arguments.start}-{arm_name}.json"
        print_stored_result(result_path, partial(measure_arm, arm_name, real, arguments))


if __name__ == "__main__":
    main()
