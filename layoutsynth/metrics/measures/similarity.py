"""DocSim and maximum IoU, which match boxes within page pairs and then pages between sets."""

from collections import defaultdict

import numpy as np
from scipy.optimize import linear_sum_assignment

from layoutsynth.core.boxes import compute_areas, compute_centers, compute_pairwise_iou, compute_sizes
from layoutsynth.core.layout_statistics import batch_pages_by_box_count, sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.ragged import take_rows
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.emd.matching import solve_assignment_lazily
from layoutsynth.metrics.metric import MetricDefinition, MetricFunction, SetMetric
from layoutsynth.metrics.preprocessing import align_classes

MAX_MATCHED_BOX_COUNT = 25_000  # per set; the time is quadratic in the box count
MAX_PAIRS_PER_BATCH = 4096
DOCSIM_SIZE_WEIGHT = 2
DOCSIM_LOOKAHEAD = 8
FLOAT32_MARGIN = 1e-5  # relative; keeps an upper bound valid despite rounding


def docsim(a: Layouts, b: Layouts) -> float:
    """Return the mean DocSim (Patil et al., 2020) over the optimal one-to-one matching of two sets of pages.

    Two boxes of one class have weight sqrt(min area) * 2^(-|center difference|_2 - 2 |size difference|_1).
    A page pair scores the weight of its optimal box matching, divided by the larger box count.
    """
    a, b = align_classes(a, b)
    features_a = _compute_box_features(a)
    features_b = _compute_box_features(b)
    max_box_counts = np.maximum.outer(a.counts, b.counts).clip(min=1)

    def compute_costs(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        matched_weights: list[float] = []
        for row in np.unique(rows):  # the pairs are sorted by row
            box_slice_a = a.get_box_slice(row)
            box_indices_b, offsets_b = take_rows(b.offsets, columns[rows == row])
            weights = _compute_weights(features_a[:, box_slice_a, None], features_b[:, None, box_indices_b])
            weights *= a.labels[box_slice_a, None] == b.labels[box_indices_b]
            matched_weights += map(_sum_optimal_matching, np.split(weights, offsets_b[1:-1], axis=1))
        return -np.array(matched_weights) / max_box_counts[rows, columns]

    lower_bounds = -_compute_weight_upper_bounds(a, b) / max_box_counts
    assignment = solve_assignment_lazily(lower_bounds, compute_costs, DOCSIM_LOOKAHEAD)
    return abs(float(assignment.costs.mean()))  # the costs are negated similarities


def max_iou(a: Layouts, b: Layouts) -> float | None:
    """Return the mean IoU of matched boxes (Kikuchi et al., 2021), over the optimal matching of pages.

    Only pages with equal box counts in every class are compared. The result is None if there are none.
    """
    a, b = align_classes(a, b)
    groups_a = _group_pages_by_class_counts(a)
    groups_b = _group_pages_by_class_counts(b)
    mean_ious = []
    for class_counts in sorted(groups_a.keys() & groups_b.keys()):
        labels = np.repeat(np.arange(len(class_counts)), class_counts)
        is_same_class = labels[:, None] == labels
        pages_b = np.array(groups_b[class_counts])
        iou_sums = np.empty((len(groups_a[class_counts]), len(pages_b)))
        for row, boxes in enumerate(groups_a[class_counts]):
            ious_per_page = np.where(is_same_class, compute_pairwise_iou(boxes, pages_b), 0)
            iou_sums[row] = [_sum_optimal_matching(ious) for ious in ious_per_page]
        mean_ious += list(iou_sums[linear_sum_assignment(iou_sums, maximize=True)] / len(labels))
    return float(np.mean(mean_ious)) if mean_ious else None


def get_max_matched_page_count(context: MetricContext) -> int:
    """Return how many pages per set DocSim and maximum IoU use at most."""
    boxes_per_page = max(1, context.generated.counts.mean(), context.real.counts.mean())
    return max(1, int(MAX_MATCHED_BOX_COUNT / boxes_per_page))


def _group_pages_by_class_counts(layouts: Layouts) -> dict[tuple[int, ...], list[np.ndarray]]:
    """Return the boxes of each nonempty page, sorted by class, keyed by its box count per class."""
    boxes = layouts.normalized_boxes[np.lexsort((layouts.labels, layouts.box_page_indices))]
    groups = defaultdict(list)
    for page_index, class_counts in enumerate(sum_per_class(layouts).tolist()):
        if any(class_counts):
            groups[tuple(class_counts)].append(boxes[layouts.get_box_slice(page_index)])
    return groups


def _sum_optimal_matching(weights: np.ndarray) -> float:
    return sum(weights[linear_sum_assignment(weights, maximize=True)].tolist())


def _compute_box_features(layouts: Layouts) -> np.ndarray:
    """Return `(5, B)`: the center x and y, the weighted width and height, and the square root of the area."""
    boxes = layouts.normalized_boxes
    root_areas = np.sqrt(compute_areas(boxes).clip(min=0))
    return np.vstack([compute_centers(boxes).T, DOCSIM_SIZE_WEIGHT * compute_sizes(boxes).T, root_areas])


def _compute_weights(features_a: np.ndarray, features_b: np.ndarray) -> np.ndarray:
    """Return DocSim's weights between box features, which are broadcast after their first axis."""
    x_a, y_a, width_a, height_a, root_area_a = features_a
    x_b, y_b, width_b, height_b, root_area_b = features_b
    exponent = np.sqrt(np.square(x_a - x_b) + np.square(y_a - y_b))
    exponent += np.abs(width_a - width_b)
    exponent += np.abs(height_a - height_b)
    exponent *= -np.log(2).item()
    return np.exp(exponent, out=exponent) * np.minimum(root_area_a, root_area_b)


def _compute_weight_upper_bounds(a: Layouts, b: Layouts) -> np.ndarray:
    """Bound each page pair's matched weight by the sum of each box's maximum weight."""
    bounds = np.zeros((len(a), len(b)))
    for label in range(len(a.classes)):
        batches_b = _batch_box_features(b, label)
        for rows, features_a in _batch_box_features(a, label):
            for columns, features_b in batches_b:
                # The axes are: boxes of a, boxes of b, pages of a, pages of b.
                weights = _compute_weights(features_a[:, :, None, :, None], features_b[:, None, :, None, :])
                bound_from_a = weights.max(axis=1).sum(axis=0)
                bound_from_b = weights.max(axis=0).sum(axis=0)
                bounds[rows[:, None], columns] += np.minimum(bound_from_a, bound_from_b)
    return bounds * (1 + FLOAT32_MARGIN)


def _batch_box_features(layouts: Layouts, label: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return batches of pages with equal `label` counts: indices, and features `(5, boxes, pages)`."""
    layouts = layouts.filter_boxes(layouts.labels == label)
    features = _compute_box_features(layouts).astype(np.float32)
    return [
        (page_indices, np.ascontiguousarray(features[:, box_indices.T]))
        for page_indices, box_indices in batch_pages_by_box_count(layouts, max_pair_count=MAX_PAIRS_PER_BATCH)
    ]


def _wrap_with_page_limit(set_metric: SetMetric) -> MetricFunction:
    def compute(
        context: MetricContext, generated_indices: np.ndarray, real_indices: np.ndarray
    ) -> float | None:
        page_count = get_max_matched_page_count(context)
        return set_metric(*context.take_subsets(generated_indices[:page_count], real_indices[:page_count]))

    return compute


METRICS = {
    "docsim": MetricDefinition(
        description="similarity to matched real pages",
        compute=_wrap_with_page_limit(docsim),
        single_draw=True,
    ),
    "max_iou": MetricDefinition(
        description="IoU with pages of the same classes",
        compute=_wrap_with_page_limit(max_iou),
        single_draw=True,
    ),
}
