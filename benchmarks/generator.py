"""Measure the quality and speed of generators. Each part prints one table.

    python benchmarks/generator.py PART TRAIN REAL [--budget N]

TRAIN contains the generator's training pages, and REAL other pages of the same dataset.
"""

import argparse
import logging
import time
from dataclasses import replace

import numpy as np
import torch
from accuracy import split_few_shot_pages

from layoutsynth import metrics
from layoutsynth.cli.output import print_table
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion import (
    FitSettings,
    Generator,
    GeneratorConfig,
    SampleSettings,
    fit,
    sample,
    sample_given,
    tidy_layouts,
)
from layoutsynth.formats import read_dataset
from layoutsynth.storage.sharding import split_into_ranges

PAGE_COUNT = 1000
FEW_SHOT_PAGE_COUNT = 50
STEPS_PER_BUDGET_UNIT = 300
REFERENCE_STEP_COUNT = 50
EDGE_ERROR = 0.01  # as a fraction of the page
NO_RESAMPLING = SampleSettings(max_resample_count=0)
METRIC_NAMES = (
    "docsim",
    "doc_emd_geometry",
    "doc_emd_penalty",
    "overlap",
    "coverage",
    "alignment",
    "auc",
    "near_copies",
)


class ScoreTable:
    """Sets of layouts that are scored against one gate, followed by a row for the real pages."""

    def __init__(self, training_layouts: Layouts, real_corpus: Corpus) -> None:
        self.gate = metrics.Gate(real_corpus.layouts, training_layouts, documents=real_corpus.documents)
        self.rows = [["", *METRIC_NAMES, "gate"]]

    def add_row(self, row_name: str, layouts: Layouts) -> None:
        self.last_score = metrics.judge(layouts, self.gate, metrics=METRIC_NAMES)
        results = self.last_score.metrics
        failed_names = [name for name, result in results.items() if not result.passed]
        values = [f"{results[name].gated_value:.4f}" for name in METRIC_NAMES]
        self.rows.append([row_name, *values, ", ".join(failed_names) or "pass"])

    def print_rows(self) -> None:
        real_values = [f"{self.last_score.metrics[name].real_value:.4f}" for name in METRIC_NAMES]
        print(f"{self.last_score.page_counts.gated} pages per set")
        print_table([*self.rows, ["real", *real_values, ""]])


def split_into_subsets(layouts: Layouts) -> list[Layouts]:
    """Return disjoint subsets of exactly `PAGE_COUNT` pages."""
    page_ranges = split_into_ranges(len(layouts), PAGE_COUNT)
    return [layouts.take(page_range) for page_range in page_ranges if len(page_range) == PAGE_COUNT]


def compute_mean_geometry_distance(layouts: Layouts, real_layouts: Layouts) -> float:
    # Doc-EMD varies by 3% between subsets of 1,000 real pages, so it is averaged over all subsets.
    return np.mean([metrics.doc_emd(subset, real_layouts).geometry for subset in split_into_subsets(layouts)])


def measure_pretrained_quality(train: Corpus, real: Corpus, _budget: float) -> None:
    """Compare the pretrained generator with its training set, with and without overlap rejection."""
    generator = Generator.load()
    layout_sets = {
        "default": sample(generator, 10 * PAGE_COUNT),
        "no resampling": sample(generator, 3 * PAGE_COUNT, NO_RESAMPLING),
        "train": train.layouts.take(np.random.default_rng(0).permutation(len(train))),
    }
    distances = {
        name: compute_mean_geometry_distance(layouts, real.layouts) for name, layouts in layout_sets.items()
    }
    rows = []
    for name, layouts in layout_sets.items():
        # Every training page is a copy of itself, so that row reports the copies among the real pages.
        is_copy = metrics.near_copies(real.layouts if name == "train" else layouts, train.layouts)
        aucs = [metrics.auc(subset, real.layouts) for subset in split_into_subsets(layouts)]
        columns = {
            "": name,
            "pages": str(len(layouts)),
            "overlap": f"{metrics.overlap(layouts).mean():.4f}",
            "coverage": f"{metrics.coverage(layouts).mean():.4f}",
            "alignment": f"{metrics.alignment(layouts).mean():.4f}",
            "Doc-EMD ratio": f"{distances[name] / distances['train']:.4f}",
            "AUC": f"{np.mean(aucs):.4f}",
            "copies %": f"{100 * is_copy.mean():.4f}",
            "boxes": f"{layouts.counts.mean():.4f}",
            "p99": f"{np.quantile(layouts.counts, 0.99):.0f}",
            "max": str(layouts.counts.max()),
        }
        rows.append(list(columns.values()))
        class_counts = layouts.count_boxes_per_class()
        print(
            name, {class_name: round(count / len(layouts), 3) for class_name, count in class_counts.items()}
        )
    print_table([list(columns), *rows])


@torch.inference_mode()
def measure_sampling_speed(_train: Corpus, _real: Corpus, _budget: float) -> None:
    """Compare with LayoutFlow's architecture: 50 steps of a 4-layer, 512-wide transformer on 20 tokens."""
    layer = torch.nn.TransformerEncoderLayer(d_model=512, nhead=8, dim_feedforward=2048, batch_first=True)
    reference_model = torch.nn.TransformerEncoder(layer, num_layers=4).eval()
    tokens = torch.randn(64, 20, 512)
    generator = Generator.load()
    # The first call of each model is a warm-up.
    reference_model(tokens)
    sample(generator, 1)

    start_time = time.perf_counter()
    for _ in range(REFERENCE_STEP_COUNT):
        reference_model(tokens)
    reference_throughput = len(tokens) / (time.perf_counter() - start_time)
    for name, settings in {"default": SampleSettings(), "no resampling": NO_RESAMPLING}.items():
        start_time = time.perf_counter()
        layouts = sample(generator, 2 * PAGE_COUNT, settings)
        throughput = len(layouts) / (time.perf_counter() - start_time)
        print(
            f"{name}: {throughput:.0f} layouts/s; reference {reference_throughput:.1f}; "
            f"speedup {throughput / reference_throughput:.1f}"
        )


def compare_step_counts(train: Corpus, real: Corpus, _budget: float) -> None:
    """Score the pretrained generator at several numbers of sampling steps."""
    generator = Generator.load()
    table = ScoreTable(train.layouts, real)
    for step_count in 2, 4, 8, 16, 32:
        layouts = sample(generator, PAGE_COUNT, SampleSettings(step_count=step_count))
        table.add_row(f"{step_count} steps", layouts)
    table.print_rows()


def compare_conditions(train: Corpus, real: Corpus, _budget: float) -> None:
    """Condition the pretrained generator on one half of the real pages, and score it against the other."""
    generator = Generator.load()
    rng = np.random.default_rng(0)
    midpoint = len(real) // 2
    input_layouts = real.layouts.take(range(midpoint))
    table = ScoreTable(train.layouts, real.take(range(midpoint, len(real))))
    table.add_row("classes", sample_given(generator, input_layouts, "classes"))
    table.add_row("sizes", sample_given(generator, input_layouts, "sizes"))
    partial_layouts = input_layouts.filter_boxes(rng.random(len(input_layouts.labels)) < 0.3)
    table.add_row("30% of the boxes", sample_given(generator, partial_layouts, "boxes"))

    noisy_layouts = add_edge_noise(input_layouts, rng)
    tidied_layouts = tidy_layouts(generator, noisy_layouts, EDGE_ERROR)
    table.add_row("1% edge noise", noisy_layouts)
    table.add_row("1% edge noise, tidied", tidied_layouts)
    table.print_rows()
    for name, layouts in {"noisy": noisy_layouts, "tidied": tidied_layouts}.items():
        edge_errors = np.abs(layouts.normalized_boxes - input_layouts.normalized_boxes)
        print(f"Median edge error, {name}: {np.median(edge_errors):.4f}")

    boosted_layouts = sample(generator, PAGE_COUNT, boost={"table": 3})
    boosted_mean = boosted_layouts.count_boxes_per_class()["table"] / PAGE_COUNT
    training_mean = train.layouts.count_boxes_per_class()["table"] / len(train)
    failures = metrics.judge(boosted_layouts, table.gate, gated=metrics.TIDINESS, metrics=()).failures()
    print(
        f"table=3: {boosted_mean / training_mean:.2f} times the tables per page; "
        f"overlap and alignment: {failures or 'pass'}"
    )


def add_edge_noise(layouts: Layouts, rng: np.random.Generator) -> Layouts:
    page_sizes = np.tile(layouts.sizes, 2)[layouts.box_page_indices]
    noise = rng.normal(0, EDGE_ERROR, layouts.boxes.shape) * page_sizes
    corners = (layouts.boxes + noise).reshape(-1, 2, 2)
    return replace(layouts, boxes=np.sort(corners, axis=1).reshape(-1, 4))


def run_ablation(train: Corpus, real: Corpus, budget: float) -> None:
    """Vary the learning rate and the number of noise levels T."""
    table = ScoreTable(train.layouts, real)
    variants = (1e-3, 2000), (4e-3, 2000), (1.6e-2, 2000), (4e-3, 1000), (4e-3, 500)
    for learning_rate, noise_level_count in variants:
        settings = FitSettings(
            step_count=round(STEPS_PER_BUDGET_UNIT * budget),
            learning_rate=learning_rate,
            network_config=GeneratorConfig(noise_level_count=noise_level_count),
        )
        generator, history = fit(train.layouts, settings)
        best_loss = min(history.validation_losses)
        row_name = f"learning rate {learning_rate}, T {noise_level_count}, loss {best_loss:.2f}"
        table.add_row(row_name, sample(generator, PAGE_COUNT // 2))
    table.print_rows()


def measure_few_shot_quality(train: Corpus, _real: Corpus, repeat_count: float) -> None:
    """Fine-tune on 50 random pages of `train`, and score against its other pages."""
    for seed in range(round(repeat_count)):
        training_indices, test_indices = split_few_shot_pages(train.layouts, FEW_SHOT_PAGE_COUNT, seed)
        layouts = train.layouts.take(training_indices)
        start_time = time.process_time()
        generator, history = fit(layouts, base_generator=Generator.load(), seed=seed)
        table = ScoreTable(layouts, train.take(np.sort(test_indices)))
        row_name = f"{history.step_count} steps, {time.process_time() - start_time:.0f} CPU seconds"
        table.add_row(row_name, sample(generator, PAGE_COUNT, seed=seed))
        table.print_rows()
        print(*table.last_score.failures(), sep="\n")


PARTS = {
    "shipped": measure_pretrained_quality,
    "speed": measure_sampling_speed,
    "steps": compare_step_counts,
    "conditions": compare_conditions,
    "ablation": run_ablation,
    "few": measure_few_shot_quality,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("train")
    parser.add_argument("real")
    parser.add_argument(
        "--budget",
        type=float,
        default=1,
        help=f"training steps, in units of {STEPS_PER_BUDGET_UNIT}; for `few`, the number of repeats",
    )
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    train = read_dataset(arguments.train)
    real = read_dataset(arguments.real, split="test")
    PARTS[arguments.part](train, real, arguments.budget)


if __name__ == "__main__":
    main()
