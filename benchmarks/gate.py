"""Measure how often the gate passes real pages and fails corrupted ones.

    python benchmarks/gate.py publaynet=DATA papers=DATA books=DATA

For each seed, a dataset is split by document into held-out pages and the gate's real pages, which are also
the training pages. The faults are applied to the held-out pages, and are independent of the corruptions
that calibrate the gate. With --pixels, the held-out pages are also judged with their images.
"""

import argparse
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.formats import read_dataset
from layoutsynth.metrics import GATED, DatasetGate, Gate, judge_dataset
from tests.support.gate_cases import build_faulty_cases, build_valid_cases, swap_common_classes

MIN_DATASET_SIZE_RATIO = 1.5  # dataset pages per held-out page
RANDOM_STREAM = 99  # differs from the gate's streams


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    page_count: int
    case_name: str
    should_pass: bool
    failed_metrics: list[str]

    @property
    def is_correct(self) -> bool:
        passed = not self.failed_metrics
        return passed == self.should_pass


def split_held_out(corpus: Corpus, page_count: int, rng: Generator) -> tuple[Corpus, Corpus]:
    """Return `page_count` held-out pages, and the pages of all other documents."""
    names = [document or f"page {index}" for index, document in enumerate(corpus.documents)]
    document_indices = np.unique_inverse(names).inverse_indices
    document_keys = rng.random(document_indices.max() + 1)
    held_out_indices = np.argsort(document_keys[document_indices], kind="stable")[:page_count]
    in_held_out_document = np.isin(document_indices, document_indices[held_out_indices])
    return corpus.take(held_out_indices), corpus.take(np.flatnonzero(~in_held_out_document))


def list_failed_metrics(gate: Gate, layouts: Layouts, always_compute_doc_emd: bool) -> list[str]:
    """Return the metrics that fail. By default Doc-EMD, the slowest, is skipped once another has failed."""
    context, page_indices = gate.create_context(layouts)
    failed_metrics: list[str] = []
    for name in reversed(GATED):
        if name == "doc_emd" and failed_metrics and not always_compute_doc_emd:
            continue
        threshold = gate.get_threshold(name, len(page_indices))
        if (
            not (threshold.lower_value or 0)
            <= (gate.compute_gated_value(name, context) or 0)
            <= threshold.value
        ):
            failed_metrics.append(name)
    return failed_metrics


def run_pixel_cases(pages: Corpus, gate: DatasetGate, rng: Generator) -> Iterator[CaseResult]:
    swapped = replace(pages, layouts=swap_common_classes(pages.layouts, rng))
    for case_name, corpus in {
        "real pages with images": pages,
        "two classes swapped, with images": swapped,
    }.items():
        results = judge_dataset(corpus, gate, metrics=()).metrics
        yield CaseResult(
            page_count=len(pages),
            case_name=case_name,
            should_pass=corpus is pages,
            failed_metrics=[name for name, result in results.items() if not result.passed],
        )


def run_trial(
    corpus: Corpus, other_dataset: Layouts, seed: int, args: argparse.Namespace
) -> Iterator[CaseResult]:
    """Calibrate one gate, and yield each case's result at each page count that the dataset can provide."""
    rng = np.random.default_rng([seed, RANDOM_STREAM])
    page_counts = [count for count in args.pages if MIN_DATASET_SIZE_RATIO * count <= len(corpus)]
    held_out, real = split_held_out(corpus, max(page_counts, default=0), rng)
    real = real.take(np.sort(rng.permutation(len(real))[: args.real_pages]))
    gate = DatasetGate(real, real.layouts, seed=seed)
    for page_count in page_counts:
        pages = held_out.take(range(page_count))
        if args.pixels:
            yield from run_pixel_cases(pages, gate, rng)
        subset = pages.layouts
        valid_cases = build_valid_cases(subset)
        faulty_cases = build_faulty_cases(subset, real.layouts, other_dataset, rng)
        for case_name, layouts in (valid_cases | faulty_cases).items():
            yield CaseResult(
                page_count=page_count,
                case_name=case_name,
                should_pass=case_name in valid_cases,
                failed_metrics=list_failed_metrics(gate, layouts, args.explain),
            )


def print_results(results_by_column: dict[str, list[CaseResult]], seed_count: int) -> None:
    correct_counts: dict[str, Counter[str]] = defaultdict(Counter)
    failure_counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for column, results in results_by_column.items():
        for result in results:
            row_counts = correct_counts[f"{result.case_name}: {'pass' if result.should_pass else 'fail'}"]
            if result.is_correct:
                row_counts[column] += 1
            failure_counts[column, result.case_name].update(result.failed_metrics)

    columns = list(results_by_column)
    print(f"| Of {seed_count} seeds | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for row_title, counts in correct_counts.items():
        print(f"| {row_title} | {' | '.join(str(counts[column]) for column in columns)} |")
    print("\nFailures by metric:")
    for (column, case_name), counts in failure_counts.items():
        print(f"{column}, {case_name}: {dict(counts.most_common())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", metavar="NAME=DATA")
    parser.add_argument("--pages", type=int, nargs="+", default=[200, 1000], help="generated page counts")
    parser.add_argument("--real-pages", type=int, help="maximum real page count of the gate (default: all)")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--explain", action="store_true", help="compute Doc-EMD even if another metric fails")
    parser.add_argument("--pixels", action="store_true", help="also judge the images of held-out pages")
    args = parser.parse_args()
    if len(args.datasets) < 2:
        parser.error("give two or more datasets: each gate is also tested on another dataset's layouts")
    logging.disable(logging.WARNING)
    paths = dict(argument.split("=", 1) for argument in args.datasets)
    corpora = {name: read_dataset(path, split="all") for name, path in paths.items()}

    results_by_column: dict[str, list[CaseResult]] = defaultdict(list)
    for name, corpus in corpora.items():
        other_datasets = [other.layouts for other in corpora.values() if other is not corpus]
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            for result in run_trial(corpus, other_datasets[seed % len(other_datasets)], seed, args):
                results_by_column[f"{name}, {result.page_count:,}"].append(result)
    print_results(results_by_column, args.seeds)


if __name__ == "__main__":
    main()
