"""A classifier two-sample test: how well a model separates generated pages from real ones."""

from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from layoutsynth.core.boxes import compute_areas, compute_sizes
from layoutsynth.core.layout_statistics import average_per_page, batch_pages_by_box_count, sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.measures.page_geometry import alignment, compute_alignment_gaps, coverage, overlap
from layoutsynth.metrics.metric import MetricDefinition
from layoutsynth.metrics.preprocessing import MAX_GRID_COORDINATE, align_classes, quantize_boxes

FOLD_COUNT = 5
SHAPE_FEATURE_COUNT = 30
FEATURE_DECIMALS = 9  # hides rounding errors that depend on the order of the boxes
SKLEARN_SEED_LIMIT = 2**32


def auc(generated: Layouts, real: Layouts, seed: int = 0) -> float | None:
    """Return the five-fold ROC AUC of gradient-boosted trees, which is 0.5 for indistinguishable sets.

    The result is None if either set has fewer than five pages.
    """
    # scikit-learn is slow to import, and callers of the other metrics do not need it.
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    min_set_size = min(len(generated), len(real))
    if min_set_size < FOLD_COUNT:
        return None
    features = compute_page_features(Layouts.concatenate(align_classes(generated, real)))
    is_generated = np.arange(len(features)) < len(generated)
    seed %= SKLEARN_SEED_LIMIT
    classifier = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=50,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(min_set_size // 5, 1, 20)),
        early_stopping=False,
        random_state=seed,
    )
    folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed).split(features, is_generated)
    fold_aucs = []
    # With so few rows, synchronizing threads costs more than they save.
    with ThreadpoolController().select(user_api="openmp").limit(limits=1):
        for train_indices, test_indices in folds:
            classifier.fit(features[train_indices], is_generated[train_indices])
            logits = classifier.decision_function(features[test_indices])
            fold_aucs.append(roc_auc_score(is_generated[test_indices], logits))
    return float(np.mean(fold_aucs))


def compute_page_features(layouts: Layouts) -> np.ndarray:
    """Return a feature vector per page, which does not depend on the order of its boxes.

    All boxes are quantized first. Otherwise the classifier would detect the generator's quantization.
    """
    boxes = quantize_boxes(layouts).astype(float)
    layouts = replace(layouts, boxes=boxes, sizes=np.full_like(layouts.sizes, MAX_GRID_COORDINATE))
    shape_features = np.zeros((len(layouts), SHAPE_FEATURE_COUNT))
    for page_indices, box_indices in batch_pages_by_box_count(layouts):
        shape_features[page_indices] = _compute_shape_features(boxes[box_indices]) / MAX_GRID_COORDINATE
    columns = [
        overlap(layouts),
        coverage(layouts),
        alignment(layouts),
        layouts.counts,
        sum_per_class(layouts),
        sum_per_class(layouts, compute_areas(layouts.normalized_boxes)),
        *(average_per_page(layouts, gaps) for gaps in compute_alignment_gaps(layouts).T),
        shape_features,
    ]
    return np.column_stack(columns).round(FEATURE_DECIMALS)


def _compute_shape_features(boxes: np.ndarray) -> np.ndarray:
    """Return statistics `(P, 30)` of the edges, sizes, gaps and margins of `boxes (P, N, 4)`."""
    sizes = compute_sizes(boxes)
    min_edges = boxes.min(axis=1)
    max_edges = boxes.max(axis=1)
    distinct_edge_counts = 1 + np.count_nonzero(np.diff(np.sort(boxes, axis=1), axis=1), axis=1)
    gaps = _compute_vertical_gaps(boxes)
    gaps[np.isnan(gaps).all(axis=1)] = -MAX_GRID_COORDINATE  # marks a page without vertical neighbors
    top_left = min_edges[:, :2]
    bottom_right = max_edges[:, 2:]
    margin_asymmetry = top_left - (MAX_GRID_COORDINATE - bottom_right)
    content_size = bottom_right - top_left
    return np.column_stack(
        [
            min_edges,
            max_edges,
            boxes.std(axis=1),
            *(statistic(sizes, axis=1) for statistic in (np.min, np.median, np.max)),
            distinct_edge_counts / boxes.shape[1] * MAX_GRID_COORDINATE,
            *(statistic(gaps, axis=1) for statistic in (np.nanmin, np.nanmedian, np.nanmax, np.nanstd)),
            margin_asymmetry,
            content_size,
        ]
    )


def _compute_vertical_gaps(boxes: np.ndarray) -> np.ndarray:
    """Return the gap from each box to the next one below that overlaps it horizontally, or NaN."""
    left, top, right, bottom = np.moveaxis(boxes[:, :, None], -1, 0)
    other_left, other_top, other_right, _ = np.moveaxis(boxes[:, None], -1, 0)
    is_below = (other_top > top) & (other_left < right) & (other_right > left)
    return np.fmin.reduce(np.where(is_below, other_top - bottom, np.nan), axis=2)


def _compute_auc(
    context: MetricContext, generated_indices: np.ndarray, real_indices: np.ndarray
) -> float | None:
    return auc(*context.take_subsets(generated_indices, real_indices), context.reference.seed)


METRICS = {
    "auc": MetricDefinition(
        description="a classifier's AUC; 0.5 is chance level",
        compute=_compute_auc,
        single_draw=True,
        splits_by_page=True,  # in a split by document, the classifier would recognize the documents
    )
}
