"""Compare Doc-EMD's speed and accuracy with a loop that calls POT once per page pair and class.

    python benchmarks/doc_emd.py GENERATED REAL [--only sliced|exact]

The loops would take hours, so they are timed on a sample of the pairs and extrapolated.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import ot
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

from layoutsynth.core.layouts import Layouts
from layoutsynth.formats import read_dataset
from layoutsynth.metrics import DocEMD, doc_emd, page_emd
from layoutsynth.metrics.emd.distance import MaskDistance, PairwiseDistances
from layoutsynth.metrics.emd.exact import CELL_CENTERS, MAX_SOLVER_ITERATIONS
from layoutsynth.metrics.emd.rasterization import CELL_COORDINATES, rasterize_class
from layoutsynth.metrics.emd.sliced import CELL_SCALE, DIRECTIONS
from layoutsynth.metrics.preprocessing import align_classes

SLICED_PAGE_COUNT = 1000
EXACT_PAGE_COUNT = 100
GATE_FAILED_EXIT_STATUS = 3

type TableRow = tuple[str, str]


def compute_pot_sliced_distance(mask_a: np.ndarray, mask_b: np.ndarray) -> float:
    points = CELL_COORDINATES * CELL_SCALE
    return ot.max_sliced_wasserstein_distance(points[mask_a], points[mask_b], projections=DIRECTIONS)


def compute_pot_exact_distance(mask_a: np.ndarray, mask_b: np.ndarray) -> float:
    costs = ot.dist(CELL_CENTERS[mask_a], CELL_CENTERS[mask_b], "euclidean")
    return ot.emd2([], [], costs, numItermax=MAX_SOLVER_ITERATIONS)


def rasterize_pages(layouts: Layouts) -> list[dict[int, np.ndarray]]:
    """Return each page's masks by label."""
    pages: list[dict[int, np.ndarray]] = [{} for _ in range(len(layouts))]
    for label in range(len(layouts.classes)):
        for page_index, mask in zip(*rasterize_class(layouts, label), strict=True):
            pages[page_index][label] = mask
    return pages


def run_pot_loop(
    a: Layouts, b: Layouts, pairs: np.ndarray, distance: MaskDistance
) -> tuple[np.ndarray, float]:
    """Return the geometry term of `pairs`, and the seconds extrapolated to all pairs of the two sets."""
    masks_a = rasterize_pages(a)
    masks_b = rasterize_pages(b)

    def compute_geometry(row: int, column: int) -> float:
        shared_labels = masks_a[row].keys() & masks_b[column].keys()
        return sum(distance(masks_a[row][label], masks_b[column][label]) for label in shared_labels)

    costs, seconds = time_call(lambda: [compute_geometry(*pair) for pair in pairs])
    return np.array(costs), seconds / len(pairs) * len(a) * len(b)


def time_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time


def format_speedup(seconds: float, baseline_seconds: float) -> str:
    return (
        f"{seconds:.1f} s against {baseline_seconds:,.0f} s: {baseline_seconds / seconds:,.0f} times faster"
    )


def compute_max_relative_error(actual: list[float], expected: np.ndarray) -> float:
    is_positive = expected > 0
    return np.abs(np.array(actual)[is_positive] / expected[is_positive] - 1).max()


def format_rank_correlations(first: list[DocEMD], second: list[DocEMD]) -> str:
    geometry = spearmanr([pair.geometry for pair in first], [pair.geometry for pair in second]).statistic
    total = spearmanr([pair.value for pair in first], [pair.value for pair in second]).statistic
    return f"{geometry:.3f} for geometry, {total:.3f} in total"


def benchmark_sliced(a: Layouts, b: Layouts, score_command: list[str]) -> list[TableRow]:
    pairs = np.random.default_rng(1).integers([len(a), len(b)], size=(500, 2))
    expected, pot_seconds = run_pot_loop(a, b, pairs, compute_pot_sliced_distance)
    result, seconds = time_call(partial(doc_emd, a, b))
    process, command_seconds = time_call(
        partial(subprocess.run, score_command, capture_output=True, text=True)
    )
    if process.returncode not in (0, GATE_FAILED_EXIT_STATUS):
        sys.exit(process.stderr)

    distances = PairwiseDistances(a, b)
    matrix_values = [distances.average_pairs(pair[:1], pair[1:]).geometry for pair in pairs]
    matrix_error = compute_max_relative_error(matrix_values, expected)
    page_values = [page_emd(a, row, b, column).geometry for row, column in pairs[:100]]
    page_error = compute_max_relative_error(page_values, expected[:100])
    matched_pairs = np.column_stack(linear_sum_assignment(distances.matrix))
    matched_costs, _ = run_pot_loop(a, b, matched_pairs, compute_pot_sliced_distance)
    set_error = result.geometry / matched_costs.mean() - 1
    return [
        (f"`sliced`, {len(a):,} x {len(b):,}", format_speedup(seconds, pot_seconds)),
        ("The whole `score` command", format_speedup(command_seconds, pot_seconds)),
        ("Geometry of the sets, against POT on the matched pairs", f"{set_error:+.3%}"),
        ("`page_emd` against POT, worst of 100 pairs", f"{page_error:.5%}"),
        ("The matrix against POT, worst of 500 pairs", f"{matrix_error:.2%}"),
    ]


def benchmark_exact(a: Layouts, b: Layouts) -> list[TableRow]:
    pairs = np.random.default_rng(2).integers([len(a), len(b)], size=(100, 2))
    expected, pot_seconds = run_pot_loop(a, b, pairs[:20], compute_pot_exact_distance)
    result, seconds = time_call(partial(doc_emd, a, b, "exact"))
    exact_pairs, sample_seconds = time_call(
        lambda: [page_emd(a, row, b, column, "exact") for row, column in pairs]
    )
    all_pairs_seconds = sample_seconds / len(pairs) * len(a) * len(b)
    sliced_pairs = [page_emd(a, row, b, column) for row, column in pairs]
    error = compute_max_relative_error([pair.geometry for pair in exact_pairs[:20]], expected)
    return [
        (
            f"`exact`, {len(a)} x {len(b)}, against `ot.emd2` on all pairs",
            format_speedup(seconds, pot_seconds),
        ),
        ("`exact`, against `page_emd` on all pairs", format_speedup(seconds, all_pairs_seconds)),
        ("Geometry of `exact`, and of `sliced`", f"{result.geometry:.3f}, {doc_emd(a, b).geometry:.3f}"),
        ("Against `ot.emd2`, worst of 20 pairs", f"{error:.0e}"),
        ("Spearman of `sliced` and `exact`, 100 pairs", format_rank_correlations(exact_pairs, sliced_pairs)),
    ]


def take_first_pages(layouts: Layouts, page_count: int) -> Layouts:
    return layouts.take(range(min(page_count, len(layouts))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generated")
    parser.add_argument("real")
    parser.add_argument("--only", choices=("sliced", "exact"))
    args = parser.parse_args()
    generated, real = align_classes(read_dataset(args.generated).layouts, read_dataset(args.real).layouts)
    rng = np.random.default_rng(0)
    generated = generated.take(rng.permutation(len(generated))[:SLICED_PAGE_COUNT])
    real = real.take(rng.permutation(len(real))[:SLICED_PAGE_COUNT])
    score_arguments = ["score", "--layouts", args.generated, "--real", args.real, "--train", args.real]

    rows = []
    if args.only != "exact":
        rows += benchmark_sliced(generated, real, [sys.executable, "-m", "layoutsynth", *score_arguments])
    if args.only != "sliced":
        rows += benchmark_exact(
            take_first_pages(generated, EXACT_PAGE_COUNT), take_first_pages(real, EXACT_PAGE_COUNT)
        )
    print("| Measure | Result |\n| --- | --- |")
    for measure, result in rows:
        print(f"| {measure} | {result} |")


if __name__ == "__main__":
    main()
