"""The definition of a metric, and adapters that build one from a function of layouts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.gate.corruptions import Corruption
from layoutsynth.metrics.gate.reference_set import ReferenceSet

# Takes the context, indices of generated pages and indices of real pages. None means undefined.
type MetricFunction = Callable[[MetricContext, np.ndarray, np.ndarray], float | None]
type PageMetric = Callable[[MetricContext], np.ndarray]  # one value per generated page
type SetMetric = Callable[[Layouts, Layouts], float | None]


@dataclass(frozen=True, kw_only=True)
class MetricDefinition:
    """How a metric is computed and calibrated. A gated metric has an upper threshold.

    Attributes:
        corruption: The fault that the metric must detect. Setting it adds the metric to the gate.
        estimate_corrupted_value: An alternative to `corruption`, which derives the value of corrupted
            pages from the reference set and the value of real pages.
        page_scores: Each page's contribution to a failure, which selects the worst pages.
        is_reference_free: The value does not depend on the real pages.
        is_page_mean: The value is a mean over pages, so it is unbiased at any page count.
        outlier_quantile: For a mean that a few outlier pages can dominate, the quantile of `page_scores`
            on randomly recombined pages that stands for an outlier.
        tolerance: A difference from the real value that is usual between documents, unless the real value is
            near 0. Setting it adds a lower threshold. Otherwise a low value is no fault, as for a distance.
        single_draw: The metric is slow, so it is evaluated on one subset and not averaged over several.
        splits_by_page: The two real sets of the real value are drawn by page, not by document.
    """

    description: str
    compute: MetricFunction
    corruption: Corruption | None = None
    estimate_corrupted_value: Callable[[ReferenceSet, float], float] | None = None
    page_scores: PageMetric | None = None
    is_reference_free: bool = False
    is_page_mean: bool = False
    outlier_quantile: float | None = None
    tolerance: float | None = None
    single_draw: bool = False
    splits_by_page: bool = False

    @property
    def is_gated(self) -> bool:
        return self.corruption is not None or self.estimate_corrupted_value is not None


def define_page_mean(
    description: str,
    page_metric: PageMetric,
    corruption: Corruption | None = None,
    outlier_quantile: float | None = None,
) -> MetricDefinition:
    """Define a metric as the mean of `page_metric` over the generated pages."""

    def get_page_values(context: MetricContext) -> np.ndarray:
        return context.get_cached(page_metric)

    def compute_mean(context: MetricContext, generated_indices: np.ndarray, _: np.ndarray) -> float:
        return get_page_values(context)[generated_indices].mean()

    return MetricDefinition(
        description=description,
        compute=compute_mean,
        corruption=corruption,
        page_scores=get_page_values,
        is_reference_free=True,
        is_page_mean=True,
        outlier_quantile=outlier_quantile,
    )


def define_box_percentage(
    description: str, page_metric: PageMetric, corruption: Corruption
) -> MetricDefinition:
    """Define a metric as the mean over pages of a percentage of boxes.

    Pages are ranked by their count of faulty boxes. By percentage, pages with two boxes would rank worst.
    """

    def weight_by_box_count(context: MetricContext) -> np.ndarray:
        return context.get_cached(page_metric) * context.generated.counts

    return replace(define_page_mean(description, page_metric, corruption), page_scores=weight_by_box_count)


def wrap_page_metric(compute: Callable[[Layouts], np.ndarray]) -> PageMetric:
    return lambda context: compute(context.generated)


def cross_validate(compute: Callable[[Layouts, Layouts], np.ndarray]) -> PageMetric:
    """Compare each page with one half of the reference set, which excludes a real page's own document."""

    def compute_page_values(context: MetricContext) -> np.ndarray:
        reference = context.reference
        if context.source_indices is None:
            fold_indices = np.arange(len(context.generated)) % 2
        else:
            fold_indices = reference.fold_indices[context.source_indices]
        page_values = np.zeros(len(context.generated))
        for fold in (0, 1):
            page_indices = np.flatnonzero(fold_indices == fold)
            real = reference.layouts.take(np.flatnonzero(reference.fold_indices != fold))
            page_values[page_indices] = compute(context.generated.take(page_indices), real)
        return page_values

    return compute_page_values


def wrap_set_metric(set_metric: SetMetric) -> MetricFunction:
    def compute(
        context: MetricContext, generated_indices: np.ndarray, real_indices: np.ndarray
    ) -> float | None:
        return set_metric(*context.take_subsets(generated_indices, real_indices))

    return compute


def compute_nearest_real_distance(context: MetricContext) -> np.ndarray:
    """Return each generated page's Doc-EMD to the nearest real page."""
    return context.distances.matrix.min(axis=1)
