"""Metrics that compare the distributions of classes, positions and sizes."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import wasserstein_distance

from layoutsynth.core.boxes import compute_centers, compute_sizes
from layoutsynth.core.layout_statistics import average_per_page, sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.gate.corruptions import drop_class, shrink_layouts, shuffle_classes
from layoutsynth.metrics.metric import (
    MetricDefinition,
    compute_nearest_real_distance,
    cross_validate,
    define_box_percentage,
    wrap_set_metric,
)
from layoutsynth.metrics.preprocessing import align_classes

NEIGHBOR_COUNT = 3
CENTER_FEATURE_WEIGHT = 0.5


def wasserstein_classes(a: Layouts, b: Layouts) -> float:
    """Return the L1 distance between the class frequencies of two sets, from 0 to 2."""
    a, b = align_classes(a, b)
    return float(np.abs(_compute_class_frequencies(a) - _compute_class_frequencies(b)).sum())


def wasserstein_boxes(a: Layouts, b: Layouts) -> float:
    """Return the mean 1-D Wasserstein distance of the boxes' center x, center y, width and height.

    It is 1 if only one set has boxes, and 0 if neither has.
    """
    if not len(a.labels) or not len(b.labels):
        return 0.0 if len(a.labels) == len(b.labels) else 1.0
    coordinate_pairs = zip(_to_center_size(a).T, _to_center_size(b).T, strict=True)
    return float(np.mean([wasserstein_distance(*pair) for pair in coordinate_pairs]))


def compute_class_deficit(generated: Layouts, real: Layouts) -> float:
    """Return the largest (sqrt(r) - sqrt(g))^2 over the classes that are rarer in `generated` than in `real`.

    r and g are the percentages of real and generated pages with the class, so an absent class scores r.
    The square root stabilizes the variance across rare and common classes.
    """
    generated, real = align_classes(generated, real)
    deficits = np.sqrt(_compute_page_percentages(real)) - np.sqrt(_compute_page_percentages(generated))
    return float(np.max(deficits, initial=0) ** 2)


def compute_label_disagreement(layouts: Layouts, real: Layouts) -> np.ndarray:
    """Return each page's percentage of boxes whose class differs from those of all nearest real boxes."""
    layouts, real = align_classes(layouts, real)
    if not len(real.labels):
        return np.where(layouts.counts > 0, 100.0, 0.0)
    neighbor_ranks = range(1, min(NEIGHBOR_COUNT, len(real.labels)) + 1)
    tree = KDTree(_compute_box_features(real))
    _, neighbor_indices = tree.query(_compute_box_features(layouts), k=neighbor_ranks)
    disagrees = (real.labels[neighbor_indices] != layouts.labels[:, None]).all(axis=1)
    return average_per_page(layouts, np.where(disagrees, 100.0, 0.0))


def _compute_class_frequencies(layouts: Layouts) -> np.ndarray:
    return sum_per_class(layouts).sum(axis=0) / max(len(layouts.labels), 1)


def _compute_page_percentages(layouts: Layouts) -> np.ndarray:
    """Return the percentage of pages that contain each class."""
    return 100 * (sum_per_class(layouts) > 0).mean(axis=0)


def _to_center_size(layouts: Layouts) -> np.ndarray:
    return np.hstack([compute_centers(layouts.normalized_boxes), compute_sizes(layouts.normalized_boxes)])


def _compute_box_features(layouts: Layouts) -> np.ndarray:
    """Return position and size features. The square root separates small sizes as well as large ones."""
    centers = compute_centers(layouts.normalized_boxes)
    sizes = compute_sizes(layouts.normalized_boxes).clip(min=0)
    return np.hstack([CENTER_FEATURE_WEIGHT * centers, np.sqrt(sizes)])


def _sum_wasserstein_distances(a: Layouts, b: Layouts) -> float:
    return wasserstein_classes(a, b) + wasserstein_boxes(a, b)


METRICS = {
    "odd_labels": define_box_percentage(
        "% of boxes atypical of their class", cross_validate(compute_label_disagreement), shuffle_classes
    ),
    "missing_class": MetricDefinition(
        description="largest class deficit, in % of pages",
        compute=wrap_set_metric(compute_class_deficit),
        corruption=drop_class,
        page_scores=compute_nearest_real_distance,
    ),
    "wasserstein": MetricDefinition(
        description="sum of the class and box distances", compute=wrap_set_metric(_sum_wasserstein_distances)
    ),
    "wasserstein_classes": MetricDefinition(
        description="distance of class frequencies", compute=wrap_set_metric(wasserstein_classes)
    ),
    "wasserstein_boxes": MetricDefinition(
        description="distance of positions and sizes",
        compute=wrap_set_metric(wasserstein_boxes),
        corruption=shrink_layouts,
        page_scores=compute_nearest_real_distance,
    ),
}
