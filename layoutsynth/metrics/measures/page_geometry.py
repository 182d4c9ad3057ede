"""Per-page metrics of coverage, overlap and alignment."""

from dataclasses import replace

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_centers, compute_pairwise_intersection
from layoutsynth.core.layout_statistics import (
    average_per_page,
    batch_pages_by_box_count,
    compute_page_coverages,
    compute_page_overlaps,
)
from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.gate.corruptions import jitter_edges, shrink_layouts
from layoutsynth.metrics.metric import (
    MetricDefinition,
    define_box_percentage,
    define_page_mean,
    wrap_page_metric,
    wrap_set_metric,
)

ALIGNMENT_TOLERANCE = 1 / 250  # of the page: one step of the 256-step grid, plus rounding error
MAX_ALIGNMENT_GAP = 1 - 1e-9  # keeps the logarithm finite
# Two boxes collide if their intersection lies between these fractions of the smaller box.
MIN_COLLISION_FRACTION = 0.02
MAX_COLLISION_FRACTION = 0.9
OVERLAP_TOLERANCE = 5  # % of the page, due to loose boxes and occasional nesting


def coverage(layouts: Layouts) -> np.ndarray:
    """Return each page's summed box area, as a percentage of the page."""
    return 100 * compute_page_coverages(layouts)


def overlap(layouts: Layouts) -> np.ndarray:
    """Return each page's summed pairwise intersection area, as a percentage of the page."""
    return 100 * compute_page_overlaps(layouts)


def alignment(layouts: Layouts) -> np.ndarray:
    """Return each page's mean of -100 log(1 - g), where g is a box's minimum alignment gap."""
    min_gaps = compute_alignment_gaps(layouts).min(axis=1).clip(max=MAX_ALIGNMENT_GAP)
    return average_per_page(layouts, -100 * np.log1p(-min_gaps))


def collisions(layouts: Layouts) -> np.ndarray:
    """Return each page's percentage of boxes that partly overlap another, without being nested."""
    has_collision = np.zeros(len(layouts.labels), bool)
    for _, box_indices in batch_pages_by_box_count(layouts, min_box_count=2):
        boxes = layouts.normalized_boxes[box_indices]
        intersections = compute_pairwise_intersection(boxes, boxes)
        areas = compute_areas(boxes)
        smaller_areas = np.minimum(areas[:, None, :], areas[:, :, None])
        is_overlapping = intersections > MIN_COLLISION_FRACTION * smaller_areas
        is_nested = intersections >= MAX_COLLISION_FRACTION * smaller_areas
        has_collision[box_indices] = (is_overlapping & ~is_nested).any(axis=2)
    return 100 * average_per_page(layouts, has_collision)


def misaligned(layouts: Layouts) -> np.ndarray:
    """Return each page's percentage of boxes that are aligned with no other box."""
    is_misaligned = compute_alignment_gaps(layouts).min(axis=1) > ALIGNMENT_TOLERANCE
    return average_per_page(layouts, np.where(is_misaligned, 100.0, 0.0))


def compute_alignment_gaps(layouts: Layouts) -> np.ndarray:
    """Return the distance from each box's 4 edges and 2 center lines to the same line of the nearest box.

    The shape is `(B, 6)` and the unit is a fraction of the page. The only box of a page has gaps of 0.
    """
    coordinates = np.hstack([layouts.normalized_boxes, compute_centers(layouts.normalized_boxes)])
    gaps = np.zeros_like(coordinates)
    for column in range(coordinates.shape[1]):
        order = np.lexsort((coordinates[:, column], layouts.box_page_indices))
        differences = np.full(len(coordinates) + 1, np.inf)
        differences[1:-1] = np.diff(coordinates[order, column])
        differences[layouts.offsets] = np.inf  # page boundaries
        gaps[order, column] = np.minimum(differences[:-1], differences[1:])
    return np.nan_to_num(gaps, posinf=0)


def _compute_coverage_gap(generated: Layouts, real: Layouts) -> float:
    return abs(coverage(generated).mean() - coverage(real).mean())


def _compute_page_coverage_gaps(context: MetricContext) -> np.ndarray:
    return np.abs(coverage(context.generated) - coverage(context.real).mean())


METRICS = {
    "overlap": replace(
        define_page_mean(
            "% of the page in two boxes", wrap_page_metric(overlap), jitter_edges, outlier_quantile=0.8
        ),
        tolerance=OVERLAP_TOLERANCE,
    ),
    "collisions": define_box_percentage(
        "% of boxes that partly overlap another", wrap_page_metric(collisions), jitter_edges
    ),
    "alignment": define_page_mean(
        "gap to the best aligned box", wrap_page_metric(alignment), jitter_edges, outlier_quantile=1
    ),
    "misaligned": define_box_percentage(
        "% of boxes aligned with no other", wrap_page_metric(misaligned), jitter_edges
    ),
    "coverage": define_page_mean("% of the page in boxes", wrap_page_metric(coverage)),
    "coverage_gap": MetricDefinition(
        description="difference from the real coverage",
        compute=wrap_set_metric(_compute_coverage_gap),
        corruption=shrink_layouts,
        page_scores=_compute_page_coverage_gaps,
    ),
}
