import subprocess
import sys
from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.metrics import doc_emd, page_emd
from layoutsynth.metrics.emd import distance, exact
from layoutsynth.metrics.emd.matching import solve_assignment_lazily
from layoutsynth.metrics.emd.rasterization import CELL_COORDINATES, rasterize_class
from layoutsynth.metrics.emd.sliced import (
    DIRECTIONS,
    compute_pairwise_sliced_distances,
    compute_sliced_distance,
)
from tests.support.layouts import build_page, generate_articles

ot = exact.import_pot()
parametrize_methods = pytest.mark.parametrize("method", ["sliced", "exact"])


def generate_sparse_pages(page_count, seed):
    """Return pages with both classes and few cells, for which exact transport is fast."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 220, (page_count, 3, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(2, 30, corners.shape)], axis=2)
    return Layouts.from_pages([(page_boxes, [0, 0, 1]) for page_boxes in boxes], (255, 255), ["a", "b"])


def test_translated_box_costs_its_displacement():
    original = build_page(("a", 8, 8, 48, 28))
    translated = build_page(("a", 20, 24, 60, 44))  # 3 cells right and 4 down
    assert doc_emd(original, translated, "exact").value == pytest.approx(5 / 64)
    assert doc_emd(original, translated).value == pytest.approx(5 / 256, rel=1e-3)


@parametrize_methods
def test_unmatched_class_has_penalty_of_one(method):
    text = ("text", 8, 8, 48, 28)
    result = doc_emd(
        build_page(text, ("table", 0, 99, 9, 120)), build_page(("list", 0, 99, 9, 120), text), method
    )
    assert result.penalty_by_class == {"list": 1, "table": 1, "text": 0}
    assert (result.geometry, result.penalty, result.value) == (0, 2, 2)
    assert doc_emd(build_page(), build_page(text), method).value == 1
    assert doc_emd(build_page(), build_page(), method).value == 0


@pytest.mark.parametrize("box", [(41, 41, 42, 42), (40, 40, 40, 40)])
def test_box_smaller_than_cell_covers_one_cell(box):
    assert doc_emd(
        build_page(("a", *box)), build_page(("a", 80, 40, 84, 44)), "exact"
    ).value == pytest.approx(10 / 64)


def test_rasterization_rounds_outward_and_takes_union():
    _, (mask,) = rasterize_class(
        build_page(("a", 3, 4, 9, 8), ("a", 4, 4, 8, 8), ("a", 255, 255, 255, 255)), 0
    )
    assert CELL_COORDINATES[mask].tolist() == [[0, 1], [1, 1], [2, 1], [63, 63]]


def test_distance_is_invariant_to_page_size_and_class_order():
    small = build_page(("a", 8, 8, 48, 28), ("b", 8, 60, 48, 80))
    large = build_page(("b", 16, 180, 96, 240), ("a", 16, 24, 96, 84), size=(510, 765))
    assert doc_emd(small, large).value == 0


@parametrize_methods
def test_page_emd_satisfies_metric_axioms(method):
    pages = Layouts.concatenate([generate_sparse_pages(4, 0), build_page(("a", 0, 0, 9, 9))])
    distances = np.array([[page_emd(pages, i, pages, j, method).value for j in range(5)] for i in range(5)])
    assert not distances.diagonal().any()
    assert distances == pytest.approx(distances.T)
    assert all(
        0 < distances[i, k] <= distances[i, j] + distances[j, k] + 1e-7
        for i, j, k in permutations(range(5), 3)
    )


def test_set_distance_is_symmetric_and_zero_for_equal_sets():
    a, b = generate_articles(270, 0), generate_articles(20, 1)
    assert doc_emd(a, a).value == doc_emd(a, a.take(range(269, -1, -1))).value == 0
    assert doc_emd(a, b).value == pytest.approx(doc_emd(b, a).value)


def test_sliced_distance_matches_pot():
    a, b = (rasterize_class(generate_articles(5, seed), 0)[1] for seed in (0, 1))
    expected = np.array(
        [
            [
                ot.max_sliced_wasserstein_distance(
                    CELL_COORDINATES[mask_a] / 256, CELL_COORDINATES[mask_b] / 256, projections=DIRECTIONS
                )
                for mask_b in b
            ]
            for mask_a in a
        ]
    )
    assert np.array(
        [[compute_sliced_distance(mask_a, mask_b) for mask_b in b] for mask_a in a]
    ) == pytest.approx(expected, rel=1e-4)
    assert compute_pairwise_sliced_distances(a, b) == pytest.approx(expected, rel=0.01, abs=5e-4)


def test_sliced_set_distance_matches_exhaustive_assignment():
    a, b = generate_articles(9, 0), generate_articles(12, 1)
    costs = np.array([[page_emd(a, i, b, j).value for j in range(12)] for i in range(9)])
    assert doc_emd(a, b).value == pytest.approx(costs[linear_sum_assignment(costs)].mean(), rel=1e-3)


def test_refined_distance_of_similar_pages_matches_pot():
    a, b = (build_page(("a", 8, 8, 200, bottom), ("a", 8, 200, 200, 240)) for bottom in (40, 44))
    points = [CELL_COORDINATES[rasterize_class(layouts, 0)[1][0]] / 256 for layouts in (a, b)]
    expected = ot.max_sliced_wasserstein_distance(*points, projections=DIRECTIONS)
    assert doc_emd(a, b).value == pytest.approx(expected, rel=1e-4)


def test_symmetric_pairwise_distances_match_general_case():
    masks = rasterize_class(generate_articles(300, 0), 1)[1]
    assert len(masks) > 256  # more than one block
    assert np.array_equal(
        compute_pairwise_sliced_distances(masks, masks),
        compute_pairwise_sliced_distances(masks, masks.copy()),
    )


def test_exact_distance_matches_pot_and_exceeds_lower_bounds():
    a, b = (rasterize_class(generate_sparse_pages(5, seed), 0)[1] for seed in (0, 1))
    b |= a  # adds shared cells, which are subtracted before solving
    expected = np.array(
        [
            [
                ot.emd2([], [], cdist(CELL_COORDINATES[mask_a] / 64, CELL_COORDINATES[mask_b] / 64))
                for mask_b in b
            ]
            for mask_a in a
        ]
    )
    assert np.array(
        [[exact.compute_exact_distance(mask_a, mask_b) for mask_b in b] for mask_a in a]
    ) == pytest.approx(expected, rel=1e-9)
    bounds = exact.compute_lower_bounds(a, b)
    assert (bounds <= expected).all()
    assert (bounds > 0.7 * expected).all()


@pytest.mark.filterwarnings("ignore:numItermax")
def test_unconverged_solver_raises_error(monkeypatch):
    monkeypatch.setattr(exact, "MAX_SOLVER_ITERATIONS", 3)
    with pytest.raises(RuntimeError, match="did not converge"):
        doc_emd(generate_sparse_pages(1, 0), generate_sparse_pages(1, 1), "exact")


def test_exact_set_distance_is_optimal_with_few_solver_calls(monkeypatch):
    a, b = generate_sparse_pages(8, 0), generate_sparse_pages(11, 1)
    costs = np.array([[page_emd(a, i, b, j, "exact").value for j in range(11)] for i in range(8)])
    spy = Mock(wraps=exact.compute_exact_distance)
    monkeypatch.setattr(distance, "compute_exact_distance", spy)
    assert doc_emd(a, b, "exact").value == pytest.approx(costs[linear_sum_assignment(costs)].mean())
    class_pair_count = costs.size * len(a.classes)
    assert 0 < spy.call_count < class_pair_count / 4


@pytest.mark.parametrize("shape", [(30, 30), (9, 40), (40, 9), (1, 1)])
@pytest.mark.parametrize("lookahead", [0, 3])
def test_lazy_assignment_is_optimal_with_loose_bounds(shape, lookahead):
    rng = np.random.default_rng(0)
    costs = rng.random(shape)
    bounds = costs - rng.random(shape) / 3
    assignment = solve_assignment_lazily(bounds, lambda rows, columns: costs[rows, columns], lookahead)
    assert assignment.costs.sum() == pytest.approx(costs[linear_sum_assignment(costs)].sum())


def test_invalid_arguments_raise_input_error():
    with pytest.raises(InputError, match="'sliced' or 'exact'"):
        doc_emd(build_page(), build_page(), "fast")
    with pytest.raises(InputError, match="at least one page"):
        doc_emd(build_page(), build_page().take([]))


def test_exact_distance_does_not_import_torch():
    script = """
import os, sys
from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics import doc_emd
a, b = (Layouts.from_pages([([[x, 0, x + 9, 9]], [0])], (99, 99), ["a"]) for x in (0, 50))
assert doc_emd(a, b, "exact").value > 0
assert "torch" not in sys.modules and "POT_BACKEND_DISABLE_PYTORCH" not in os.environ
"""
    subprocess.run([sys.executable, "-c", script], check=True)
