"""Near-copies: pages with equal box counts that differ by at most one grid step on average."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from layoutsynth.core.class_names import deduplicate_class_names
from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.gate.corruptions import duplicate_pages
from layoutsynth.metrics.gate.reference_set import ReferenceSet
from layoutsynth.metrics.metric import MetricDefinition, define_page_mean
from layoutsynth.metrics.preprocessing import quantize_boxes

MIN_COPY_BOX_COUNT = 4  # pages with fewer boxes are near-copies by coincidence
EXACT_COPY_GRID_SIZE = 10_000  # finer than a pixel
CORRUPTED_COPY_FRACTION = 0.25  # of the pages in the corrupted set of `near_copies`
VALUES_PER_BOX = 5  # the label and four coordinates


def near_copies(layouts: Layouts, train: Layouts, *, leave_one_out: bool = False) -> np.ndarray:
    """Return a mask of the pages that are near-copies of a page of `train`.

    The label, x0, y0, x1 and y1 are each sorted within a page, and differ by at most 1 on average.
    A page with one to three boxes must be an exact copy, and an empty page is never a copy.
    `leave_one_out` ignores one identical training page, for pages that may themselves be in `train`.
    """
    layouts = layouts.with_classes(deduplicate_class_names(train.classes + layouts.classes))
    is_copy = np.zeros(len(layouts), bool)
    for box_count in np.intersect1d(layouts.counts[layouts.counts > 0], train.counts):
        if box_count >= MIN_COPY_BOX_COUNT:
            quantize = quantize_boxes
            radius = box_count * VALUES_PER_BOX + 0.5  # the bound is exclusive, and distances are integers
        else:
            quantize = _quantize_boxes_finely
            radius = 0.5
        page_indices, signatures = _compute_signatures(layouts, box_count, quantize)
        _, train_signatures = _compute_signatures(train, box_count, quantize)
        tree = KDTree(train_signatures, leafsize=64, balanced_tree=False)
        distances, _ = tree.query(signatures, k=2, p=1, distance_upper_bound=radius)
        nearest, second_nearest = distances.T
        if leave_one_out:
            nearest = np.where(nearest == 0, second_nearest, nearest)
        is_copy[page_indices] = nearest < radius
    return is_copy


def score_copied_pages(context: MetricContext) -> np.ndarray:
    """Return 100 per near-copy of a real page or a training page, and 0 per other page."""
    masks = [
        near_copies(context.generated, source, leave_one_out=context.source_indices is not None)
        for source in context.reference.copy_sources
    ]
    return np.where(np.any(masks, axis=0), 100.0, 0.0)


def _quantize_boxes_finely(layouts: Layouts) -> np.ndarray:
    return np.rint(layouts.normalized_boxes * EXACT_COPY_GRID_SIZE).astype(np.int64)


def _compute_signatures(
    layouts: Layouts, box_count: int, quantize: Callable[[Layouts], np.ndarray] = quantize_boxes
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of pages with `box_count` boxes, and an order-invariant vector per page."""
    page_indices = np.flatnonzero(layouts.counts == box_count)
    pages = layouts.take(page_indices)
    values = np.column_stack([pages.labels, quantize(pages)])
    sorted_values = np.sort(values.reshape(len(pages), box_count, VALUES_PER_BOX), axis=1)
    return page_indices, sorted_values.reshape(len(pages), box_count * VALUES_PER_BOX).astype(float)


def _find_duplicate_pairs(context: MetricContext) -> np.ndarray:
    """Return a mask `(P, P)` of the generated pages that are near-copies of each other, at any box count."""
    layouts = context.generated
    is_duplicate = np.zeros((len(layouts), len(layouts)), bool)
    for box_count in np.unique(layouts.counts):
        page_indices, signatures = _compute_signatures(layouts, box_count)
        distances = cdist(signatures, signatures, "cityblock")
        is_duplicate[np.ix_(page_indices, page_indices)] = distances <= signatures.shape[1]
    return is_duplicate


def _compute_duplicate_percentage(
    context: MetricContext, generated_indices: np.ndarray, _: np.ndarray
) -> float:
    is_duplicate = context.get_cached(_find_duplicate_pairs)[generated_indices][:, generated_indices]
    duplicates_earlier_page = np.tril(is_duplicate, -1).any(axis=1)
    return 100 * duplicates_earlier_page.mean()


def _count_duplicates_per_page(context: MetricContext) -> np.ndarray:
    return context.get_cached(_find_duplicate_pairs).sum(axis=1) - 1  # each page matches itself


def _estimate_value_with_copies(reference: ReferenceSet, real_value: float) -> float:
    """Return the expected `near_copies` of real pages of which some are replaced with copies."""
    copied_pages = reference.layouts if reference.train is None else reference.train
    # Rounding hides the copies of pages with fewer boxes.
    detectable_percentage = 100 * (copied_pages.counts >= MIN_COPY_BOX_COUNT).mean()
    return float((1 - CORRUPTED_COPY_FRACTION) * real_value + CORRUPTED_COPY_FRACTION * detectable_percentage)


METRICS = {
    "repeats": MetricDefinition(
        description="% of pages that duplicate another",
        compute=_compute_duplicate_percentage,
        corruption=duplicate_pages,
        page_scores=_count_duplicates_per_page,
        is_reference_free=True,
    ),
    "near_copies": replace(
        define_page_mean("% of pages that copy a real or training page", score_copied_pages),
        estimate_corrupted_value=_estimate_value_with_copies,
    ),
}
