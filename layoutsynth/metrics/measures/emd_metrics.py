"""Doc-EMD and its terms as metrics, and a diversity metric based on its distances."""

from collections.abc import Callable

import numpy as np

from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.emd.distance import DocEMD, Method
from layoutsynth.metrics.gate.corruptions import clear_pages
from layoutsynth.metrics.metric import MetricDefinition, MetricFunction, compute_nearest_real_distance


def _wrap_doc_emd(method: Method, get_term: Callable[[DocEMD], float]) -> MetricFunction:
    def compute(context: MetricContext, generated_indices: np.ndarray, real_indices: np.ndarray) -> float:
        return get_term(context.get_doc_emd(generated_indices, real_indices, method))

    return compute


def _compute_diversity(
    context: MetricContext, generated_indices: np.ndarray, real_indices: np.ndarray
) -> float:
    nearest_indices = context.distances.matrix[np.ix_(generated_indices, real_indices)].argmin(axis=1)
    return 100 * len(np.unique(nearest_indices)) / min(len(generated_indices), len(real_indices))


METRICS = {
    "doc_emd": MetricDefinition(
        description="distance to matched real pages",
        compute=_wrap_doc_emd("sliced", lambda distance: distance.value),
        corruption=clear_pages,
        page_scores=compute_nearest_real_distance,
    ),
    "doc_emd_geometry": MetricDefinition(
        description="transport cost term", compute=_wrap_doc_emd("sliced", lambda distance: distance.geometry)
    ),
    "doc_emd_penalty": MetricDefinition(
        description="unmatched class term", compute=_wrap_doc_emd("sliced", lambda distance: distance.penalty)
    ),
    "doc_emd_exact": MetricDefinition(
        description="Doc-EMD by exact transport",
        compute=_wrap_doc_emd("exact", lambda distance: distance.value),
        single_draw=True,
    ),
    "doc_emd_exact_geometry": MetricDefinition(
        description="transport cost term",
        compute=_wrap_doc_emd("exact", lambda distance: distance.geometry),
        single_draw=True,
    ),
    "doc_emd_exact_penalty": MetricDefinition(
        description="unmatched class term",
        compute=_wrap_doc_emd("exact", lambda distance: distance.penalty),
        single_draw=True,
    ),
    "diversity": MetricDefinition(
        description="% of pages with a distinct nearest real page", compute=_compute_diversity
    ),
}
