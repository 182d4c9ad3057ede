"""Doc-EMD (He et al., ICDAR 2023) between two pages, and between two sets of pages."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.metrics.emd.exact import compute_exact_distance, compute_lower_bounds
from layoutsynth.metrics.emd.matching import solve_assignment_lazily
from layoutsynth.metrics.emd.rasterization import rasterize_class
from layoutsynth.metrics.emd.sliced import compute_pairwise_sliced_distances, compute_sliced_distance
from layoutsynth.metrics.preprocessing import align_classes
from layoutsynth.runtime.progress import create_progress_bar

type Method = Literal["sliced", "exact"]
type MaskDistance = Callable[[np.ndarray, np.ndarray], float]
type PairwiseMaskDistance = Callable[[np.ndarray, np.ndarray], np.ndarray]

MAX_REFINED_PAIR_COUNT = 200  # per class; the binning error averages out over the more distant pairs


@dataclass(frozen=True)
class DocEMD:
    """The terms of a distance, by class name. For sets, each is a mean over the matched page pairs."""

    geometry_by_class: dict[str, float]  # the transport cost of a class that both pages have
    penalty_by_class: dict[str, float]  # 1 for a class that only one page has

    @property
    def geometry(self) -> float:
        return float(sum(self.geometry_by_class.values()))

    @property
    def penalty(self) -> float:
        return float(sum(self.penalty_by_class.values()))

    @property
    def value(self) -> float:
        return self.geometry + self.penalty


def doc_emd(a: Layouts, b: Layouts, method: Method = "sliced") -> DocEMD:
    """Return the mean distance over the minimum-cost one-to-one matching of two sets of pages.

    Every page of the smaller set is matched. Classes are matched by name.
    """
    if method not in ("sliced", "exact"):
        raise InputError(f"method must be 'sliced' or 'exact', not {method!r}")
    if not len(a) or not len(b):
        raise InputError(f"Doc-EMD needs at least one page per set, but got {len(a)} and {len(b)}")
    if method == "exact":
        return _compute_exact_doc_emd(a, b)
    return PairwiseDistances(a, b).match_pages(np.arange(len(a)), np.arange(len(b)))


def page_emd(a: Layouts, i: int, b: Layouts, j: int, method: Method = "sliced") -> DocEMD:
    """Return the distance between page `i` of `a` and page `j` of `b`."""
    return doc_emd(a.take([i]), b.take([j]), method)


class _ClassDistances(NamedTuple):
    """The masks of one class, on the pages that have it, and their pairwise distances."""

    masks_a: np.ndarray
    masks_b: np.ndarray
    distances: np.ndarray


class PairwiseDistances:
    """The Doc-EMD `matrix`, with a row per page of `a` and a column per page of `b`."""

    def __init__(
        self,
        a: Layouts,
        b: Layouts,
        compute_distances: PairwiseMaskDistance = compute_pairwise_sliced_distances,
    ) -> None:
        is_symmetric = a is b
        a, b = align_classes(a, b)
        self.classes = a.classes
        self._has_class_a = sum_per_class(a) > 0
        self._has_class_b = sum_per_class(b) > 0
        # A page's index among the pages that have a class, by page and class.
        self._mask_indices_a = self._has_class_a.cumsum(axis=0) - 1
        self._mask_indices_b = self._has_class_b.cumsum(axis=0) - 1
        self.matrix = _count_unmatched_classes(self._has_class_a, self._has_class_b)
        self._distances_by_label: dict[int, _ClassDistances] = {}
        is_shared_class = self._has_class_a.any(axis=0) & self._has_class_b.any(axis=0)
        for label in np.flatnonzero(is_shared_class).tolist():
            rows, masks_a = rasterize_class(a, label)
            columns, masks_b = (rows, masks_a) if is_symmetric else rasterize_class(b, label)
            distances = compute_distances(masks_a, masks_b)
            self._distances_by_label[label] = _ClassDistances(masks_a, masks_b, distances)
            self.matrix[np.ix_(rows, columns)] += distances

    def match_pages(self, rows: np.ndarray, columns: np.ndarray, refine: bool = True) -> DocEMD:
        """Return the sliced Doc-EMD between the pages `rows` of `a` and the pages `columns` of `b`.

        `refine` recomputes the closest matched pairs without binning, where its relative error is largest.
        """
        matched_rows, matched_columns = linear_sum_assignment(self.matrix[np.ix_(rows, columns)])
        refined_distance = compute_sliced_distance if refine else None
        return self.average_pairs(rows[matched_rows], columns[matched_columns], refined_distance)

    def average_pairs(
        self, rows: np.ndarray, columns: np.ndarray, refined_distance: MaskDistance | None = None
    ) -> DocEMD:
        """Return the mean over the pairs `(rows[k], columns[k])`.

        `refined_distance` replaces the stored distances of the closest pairs of each class.
        """
        geometry = np.zeros(len(self.classes))
        for label, (masks_a, masks_b, distances) in self._distances_by_label.items():
            both_have_class = self._has_class_a[rows, label] & self._has_class_b[columns, label]
            indices_a = self._mask_indices_a[rows[both_have_class], label]
            indices_b = self._mask_indices_b[columns[both_have_class], label]
            costs = distances[indices_a, indices_b].astype(float)
            if refined_distance:
                for pair in np.argsort(costs, kind="stable")[:MAX_REFINED_PAIR_COUNT]:
                    costs[pair] = refined_distance(masks_a[indices_a[pair]], masks_b[indices_b[pair]])
            geometry[label] = costs.sum() / len(rows)
        penalty = (self._has_class_a[rows] != self._has_class_b[columns]).mean(axis=0)
        return DocEMD(
            geometry_by_class=dict(zip(self.classes, geometry.tolist(), strict=True)),
            penalty_by_class=dict(zip(self.classes, penalty.tolist(), strict=True)),
        )


def _count_unmatched_classes(has_class_a: np.ndarray, has_class_b: np.ndarray) -> np.ndarray:
    """Return, for each page pair, the number of classes that only one of the two pages has."""
    indicators_a = has_class_a.astype(float)
    indicators_b = has_class_b.astype(float)
    return indicators_a @ (1 - indicators_b).T + (1 - indicators_a) @ indicators_b.T


def _compute_exact_doc_emd(a: Layouts, b: Layouts) -> DocEMD:
    lower_bounds = PairwiseDistances(a, b, compute_lower_bounds)

    @cache
    def compute_page_distance(row: int, column: int) -> DocEMD:
        return lower_bounds.average_pairs(np.array([row]), np.array([column]), compute_exact_distance)

    def compute_costs(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        costs = []
        with create_progress_bar("Exact Doc-EMD, current iteration", len(rows), "pairs") as progress:
            for distance in map(compute_page_distance, rows.tolist(), columns.tolist()):
                costs.append(distance.value)
                progress.update()
        return np.array(costs)

    rows, columns, _ = solve_assignment_lazily(lower_bounds.matrix, compute_costs)
    matched_distances = list(map(compute_page_distance, rows.tolist(), columns.tolist()))
    geometry_by_class = {
        name: fmean(distance.geometry_by_class[name] for distance in matched_distances)
        for name in lower_bounds.classes
    }
    return DocEMD(geometry_by_class, lower_bounds.average_pairs(rows, columns).penalty_by_class)
