"""Containment between the boxes of a page."""

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_pairwise_intersection
from layoutsynth.core.layouts import Layouts

MIN_CONTAINED_FRACTION = 0.8  # of a box's area; manual labels often extend beyond their container
NO_PARENT = -1


def compute_containment(boxes: np.ndarray) -> np.ndarray:
    """Return `(N, N)`: whether box `i` lies inside another box `j`. Equal boxes lie inside each other."""
    intersections = compute_pairwise_intersection(boxes, boxes)
    is_inside = intersections > MIN_CONTAINED_FRACTION * compute_areas(boxes)[:, None]
    np.fill_diagonal(is_inside, False)
    return is_inside


def find_parents(boxes: np.ndarray, may_nest: np.ndarray | bool = True) -> np.ndarray:
    """Return the index of the smallest larger box that contains each of `boxes (N, 4)`, or `NO_PARENT`.

    Of two boxes with equal areas, the first counts as the larger, so the result has no cycle.
    `may_nest (N, N)` limits the boxes `j` that can be the parent of box `i`.
    """
    if not len(boxes):
        return np.zeros(0, np.int64)
    ranks = np.argsort(-compute_areas(boxes), kind="stable").argsort()
    is_candidate = compute_containment(boxes) & may_nest & (ranks < ranks[:, None])
    parents = np.where(is_candidate, ranks, -1).argmax(axis=1)
    return np.where(is_candidate.any(axis=1), parents, NO_PARENT)


def find_layout_parents(layouts: Layouts) -> np.ndarray:
    """Return `find_parents` for all pages, as indices into `layouts.boxes`."""
    parents = np.full(len(layouts.boxes), NO_PARENT)
    for page_index in range(len(layouts)):
        rows = layouts.get_box_slice(page_index)
        page_parents = find_parents(layouts.boxes[rows])
        parents[rows] = np.where(page_parents == NO_PARENT, NO_PARENT, page_parents + rows.start)
    return parents


def find_descendants(parents: np.ndarray, box_index: int) -> list[int]:
    """Return the boxes nested in `box_index` at any depth, each after its parent."""
    descendants = []
    for child_index in np.flatnonzero(parents == box_index).tolist():
        descendants += [child_index, *find_descendants(parents, child_index)]
    return descendants


def count_contained_boxes(layouts: Layouts) -> np.ndarray:
    """Return `(P, C, C)`: on each page, the number of boxes of class `i` inside a box of class `j`."""
    class_count = len(layouts.classes)
    counts = np.zeros((len(layouts), class_count, class_count), np.int64)
    for page_index in range(len(layouts)):
        boxes, labels = layouts.page(page_index)
        is_inside_class = compute_containment(boxes) @ (labels[:, None] == np.arange(class_count))
        np.add.at(counts[page_index], labels, is_inside_class)
    return counts


def compute_containment_rates(layouts: Layouts) -> np.ndarray:
    """Return `(C, C)`: the fraction of the boxes of class `i` inside a box of class `j`, or 0 without any."""
    box_counts = np.bincount(layouts.labels, minlength=len(layouts.classes))
    return count_contained_boxes(layouts).sum(axis=0) / box_counts.clip(min=1)[:, None]
