"""A metric of vertical order, to which distances between sets of pages are almost blind."""

import numpy as np
from scipy.spatial import KDTree

from layoutsynth.core.layout_statistics import average_per_page, batch_pages_by_box_count
from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.gate.corruptions import flip_vertically
from layoutsynth.metrics.metric import cross_validate, define_page_mean
from layoutsynth.metrics.preprocessing import align_classes

GAP_FEATURE_WEIGHT = 3
UNDECIDED_PERCENTAGE = 50.0


def compute_flipped_percentages(layouts: Layouts, real: Layouts) -> np.ndarray:
    """Return each page's percentage of boxes that are nearer to a real box of their class when flipped."""
    layouts, real = align_classes(layouts, real)
    upright_features = _compute_box_features(layouts)
    flipped_features = _compute_box_features(flip_vertically(layouts))
    real_features = _compute_box_features(real)
    percentages = np.full(len(layouts.labels), UNDECIDED_PERCENTAGE)
    for label in np.intersect1d(layouts.labels, real.labels):
        tree = KDTree(real_features[real.labels == label])
        has_label = layouts.labels == label
        upright_distances, _ = tree.query(upright_features[has_label])
        flipped_distances, _ = tree.query(flipped_features[has_label])
        percentages[has_label] = np.where(flipped_distances < upright_distances, 100, 0)
    return average_per_page(layouts, percentages)


def _compute_box_features(layouts: Layouts) -> np.ndarray:
    """Return each box's edges, and its gaps to the nearest box or page edge above and below."""
    gaps = np.zeros((len(layouts.labels), 2))
    for _, box_indices in batch_pages_by_box_count(layouts):
        x0, y0, x1, y1 = np.moveaxis(layouts.normalized_boxes[box_indices], -1, 0)
        shares_columns = (x0[:, :, None] < x1[:, None]) & (x0[:, None] < x1[:, :, None])
        is_below = shares_columns & (y0[:, :, None] > y0[:, None]) & (y1[:, :, None] > y1[:, None])
        pair_gaps = np.where(is_below, y0[:, :, None] - y1[:, None], np.inf)
        gaps[box_indices, 0] = np.minimum(pair_gaps.min(axis=2), y0)
        gaps[box_indices, 1] = np.minimum(pair_gaps.min(axis=1), 1 - y1)
    return np.hstack([layouts.normalized_boxes, GAP_FEATURE_WEIGHT * np.sqrt(gaps.clip(min=0))])


METRICS = {
    "upside_down": define_page_mean(
        "% of boxes more typical when flipped", cross_validate(compute_flipped_percentages), flip_vertically
    )
}
