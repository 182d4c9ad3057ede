"""Gate thresholds, calibrated between the values of real pages and those of corrupted pages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.gate.corruptions import shuffle_boxes_across_pages
from layoutsynth.metrics.gate.reference_set import IndexPair, RandomStream, ReferenceSet, create_rng
from layoutsynth.metrics.metric import MetricDefinition
from layoutsynth.metrics.registry import METRICS

MAX_PAGES = 1000  # per set, by default
MIN_REAL_PAGE_COUNT = 4
MAX_BOXES_PER_PAGE = 2000  # memory is quadratic in the box count
THRESHOLD_STD_COUNT = 4  # minimum distance from the real value to a threshold, in standard deviations
MAX_LOWER_THRESHOLD_RATIO = 0.5  # to the real value
MIN_LOWER_THRESHOLD_RATIO = 0.1
MAX_TOLERANCE_RATIO = 10  # to the real value
THRESHOLD_EPSILON = 1e-6  # absorbs floating-point rounding
# The rule of three: N pages without an outlier bound the outlier rate by 3 / N, at 95% confidence.
MAX_UNOBSERVED_OUTLIER_COUNT = 3

# Small sets have more variance and cost less, so a fixed budget of pages gives them more draws.
SPLIT_PAGE_BUDGET = 8000
MIN_SPLIT_COUNT = 10
MAX_SPLIT_COUNT = 50
CORRUPTED_PAGE_BUDGET = 400
MAX_CORRUPTED_SPLIT_COUNT = 4
MAX_REAL_SUBSET_COUNT = 4  # of a gated value, unless covering the generated pages takes more


@dataclass(frozen=True, kw_only=True)
class GateThreshold:
    real_value: float
    null_threshold: float  # an upper bound on the value of uncorrupted pages
    corrupted_value: float
    lower_value: float | None  # None if the metric has no lower threshold

    @property
    def value(self) -> float:
        return max((self.real_value + self.corrupted_value) / 2, self.null_threshold)

    @property
    def is_insensitive(self) -> bool:
        """Whether the variance among real pages masks the corruption."""
        return self.corrupted_value <= self.null_threshold


class Gate:
    """Thresholds that are calibrated on first use, and then shared by any number of generated sets.

    Args:
        real: The real pages to compare with, which must not be copied.
        train: The generator's training pages, which must not be copied either. They may overlap with `real`.
        documents: The document name of each page of `real`.
        max_pages: The maximum number of pages per set. Larger sets are subsampled.
        seed: The seed of all subsamples and corruptions.
    """

    def __init__(
        self,
        real: Layouts,
        train: Layouts | None = None,
        *,
        documents: Sequence[str | None] | None = None,
        max_pages: int = MAX_PAGES,
        seed: int = 0,
    ) -> None:
        _check_layouts(real, "real", MIN_REAL_PAGE_COUNT)
        if not len(real.labels):
            raise InputError("the real pages have no boxes; give labelled pages")
        if train is not None and not len(train):
            raise InputError("train has no pages; give the generator's training pages, or omit train")
        if documents is not None and len(documents) != len(real):
            raise InputError(f"real has {len(real)} pages, but documents has {len(documents)} entries")
        if max_pages < 1:
            raise InputError(f"max_pages must be at least 1, not {max_pages}")
        self.real_page_count = len(real)
        self.max_pages = max_pages
        self.seed = seed
        max_reference_size = max(2 * max_pages, MIN_REAL_PAGE_COUNT)
        self.reference = ReferenceSet(
            real, train, documents=documents, max_page_count=max_reference_size, seed=seed
        )
        # The pages of the reference set that generated pages are compared with.
        self.real_indices = np.arange(min(len(self.reference), max_pages))
        self._real_context = MetricContext(
            self.reference.layouts,
            self.reference.layouts,
            self.reference,
            source_indices=np.arange(len(self.reference)),
        )
        self._thresholds: dict[tuple[str, int], GateThreshold] = {}
        self._real_values: dict[tuple[str, int], float | None] = {}

    def create_context(self, generated: Layouts) -> tuple[MetricContext, np.ndarray]:
        """Return the context of a shuffled subsample of `generated`, and the subsample's page indices."""
        _check_layouts(generated, "generated", min_page_count=1)
        rng = create_rng(self.seed, RandomStream.GENERATED_SUBSAMPLE)
        page_indices = rng.permutation(len(generated))[: self.max_pages]
        real = self.reference.layouts.take(self.real_indices)
        return MetricContext(generated.take(page_indices), real, self.reference), page_indices

    def get_set_size(self, generated_count: int) -> int:
        """Return the pages per set at which values are compared. Calibration needs two disjoint real sets."""
        return min(generated_count, len(self.reference) // 2)

    def compute_gated_value(self, name: str, context: MetricContext) -> float | None:
        """Return a metric's mean over subsets of the calibrated size, to compare with its threshold."""
        metric = METRICS[name]
        generated_indices = np.arange(len(context.generated))
        if metric.is_page_mean:
            return _average_metric(metric, context, [(generated_indices, self.real_indices)])
        set_size = self.get_set_size(len(generated_indices))
        generated_subset_count = math.ceil(len(generated_indices) / set_size)
        real_subset_count = min(math.ceil(len(self.real_indices) / set_size), MAX_REAL_SUBSET_COUNT)
        draw_count = 1 if metric.single_draw else max(generated_subset_count, real_subset_count)
        generated_subsets = np.resize(generated_indices, (draw_count, set_size))
        real_subsets = np.resize(self.real_indices, (draw_count, set_size))
        return _average_metric(metric, context, list(zip(generated_subsets, real_subsets, strict=True)))

    def get_real_value(self, name: str, generated_count: int) -> float | None:
        """Return a metric's value between sets of real pages, as a baseline for `generated_count` pages."""
        set_size = self.get_set_size(generated_count)
        if (name, set_size) not in self._real_values:
            metric = METRICS[name]
            splits = self._select_real_value_splits(metric, set_size)
            self._real_values[name, set_size] = _average_metric(metric, self._real_context, splits)
        return self._real_values[name, set_size]

    def get_threshold(self, name: str, generated_count: int) -> GateThreshold:
        """Return a gated metric's threshold for a set of `generated_count` pages."""
        if (name, generated_count) not in self._thresholds:
            metric = METRICS[name]
            real_value = self.get_real_value(name, generated_count) or 0.0
            real_values, null_margin = self._sample_null_distribution(metric, generated_count)
            tolerance = min(metric.tolerance or 0, MAX_TOLERANCE_RATIO * real_value)
            null_threshold = max(real_value + null_margin, real_value + tolerance, real_values.max())
            self._thresholds[name, generated_count] = GateThreshold(
                real_value=real_value,
                corrupted_value=self._score_corrupted(metric, real_value, generated_count),
                null_threshold=float(null_threshold + self._compute_outlier_margin(metric))
                + THRESHOLD_EPSILON,
                lower_value=_compute_lower_threshold(metric, real_value, null_margin),
            )
        return self._thresholds[name, generated_count]

    def _sample_splits(self, set_size: int) -> list[IndexPair]:
        """Return pairs of disjoint real sets, which are the same on every call."""
        rng = create_rng(self.seed, RandomStream.SPLITS)
        split_count = np.clip(SPLIT_PAGE_BUDGET // set_size, MIN_SPLIT_COUNT, MAX_SPLIT_COUNT)
        return [self.reference.sample_split(set_size, rng) for _ in range(split_count)]

    def _select_real_value_splits(self, metric: MetricDefinition, set_size: int) -> list[IndexPair]:
        if metric.is_page_mean:
            return [(np.arange(len(self.reference)), self.real_indices)]
        if metric.splits_by_page:  # the reference set is already shuffled
            return [(np.arange(set_size), np.arange(set_size, 2 * set_size))]
        splits = self._sample_splits(set_size)
        return splits[:1] if metric.single_draw else splits

    def _sample_null_distribution(
        self, metric: MetricDefinition, generated_count: int
    ) -> tuple[np.ndarray, float]:
        """Return the values of real splits, and a bound on the deviation of `generated_count` real pages."""
        set_size = self.get_set_size(generated_count)
        reference_size = len(self.reference)
        splits = self._sample_splits(set_size)
        values = np.array([metric.compute(self._real_context, first, second) for first, second in splits])
        if metric.is_reference_free:
            # The variance of subsets would be too low, since they overlap. A new set differs from the
            # real value as two disjoint real sets differ from each other.
            opposite_values = np.array(
                [metric.compute(self._real_context, second, first) for first, second in splits]
            )
            variance = np.mean((values - opposite_values) ** 2)
        else:
            variance = values.var(ddof=1)
        if metric.is_page_mean:  # the mean is over all generated pages, not over `set_size` of them
            variance *= (1 / generated_count + 1 / reference_size) / (1 / set_size + 1 / reference_size)
        return values, THRESHOLD_STD_COUNT * math.sqrt(variance)

    def _compute_outlier_margin(self, metric: MetricDefinition) -> float:
        """Return how much outlier pages that are too rare for the reference set could add to a mean."""
        if metric.outlier_quantile is None or metric.page_scores is None:
            return 0.0
        rng = create_rng(self.seed, RandomStream.CORRUPTION)
        shuffled = shuffle_boxes_across_pages(self.reference.layouts, rng)
        page_scores = metric.page_scores(MetricContext(shuffled, self.reference.layouts, self.reference))
        outlier_rate = MAX_UNOBSERVED_OUTLIER_COUNT / len(self.reference)
        return outlier_rate * np.quantile(page_scores, metric.outlier_quantile)

    def _score_corrupted(self, metric: MetricDefinition, real_value: float, generated_count: int) -> float:
        if metric.estimate_corrupted_value is not None:
            return metric.estimate_corrupted_value(self.reference, real_value)
        if metric.corruption is None:
            raise ValueError(f"the metric {metric.description!r} is not gated, so it has no threshold")
        set_size = self.get_set_size(generated_count)
        split_count = np.clip(CORRUPTED_PAGE_BUDGET // set_size, 1, MAX_CORRUPTED_SPLIT_COUNT)
        rng = create_rng(self.seed, RandomStream.CORRUPTION)
        all_indices = np.arange(set_size)
        values = []
        for source_indices, real_indices in self._sample_splits(set_size)[:split_count]:
            corrupted = metric.corruption(self.reference.layouts.take(source_indices), rng)
            real = self.reference.layouts.take(real_indices)
            context = MetricContext(corrupted, real, self.reference, source_indices)
            values.append(metric.compute(context, all_indices, all_indices) or 0)
        return float(np.mean(values))


def _compute_lower_threshold(metric: MetricDefinition, real_value: float, null_margin: float) -> float | None:
    if metric.tolerance is None:
        return None
    # A few dissimilar documents give a margin above the real value, which would let a value of 0 pass.
    threshold = np.clip(
        real_value - null_margin,
        MIN_LOWER_THRESHOLD_RATIO * real_value,
        MAX_LOWER_THRESHOLD_RATIO * real_value,
    )
    return max(0.0, min(float(threshold), real_value - metric.tolerance))


def _average_metric(
    metric: MetricDefinition, context: MetricContext, subsets: list[IndexPair]
) -> float | None:
    """Return the mean of `metric` over `subsets`, or None if it is undefined for any of them."""
    values = [metric.compute(context, *indices) for indices in subsets]
    return None if None in values else float(np.mean(np.array(values)))


def _check_layouts(layouts: Layouts, set_name: str, min_page_count: int) -> None:
    if len(layouts) < min_page_count:
        raise InputError(f"scoring needs {min_page_count} or more {set_name} pages, but got {len(layouts)}")
    if layouts.counts.max() > MAX_BOXES_PER_PAGE:
        raise InputError(
            f"{set_name} page {layouts.counts.argmax() + 1} has {layouts.counts.max():,} boxes, but scoring "
            f"supports at most {MAX_BOXES_PER_PAGE:,} per page; label regions instead of words, "
            "or remove the page"
        )
