"""Per-page statistics of the training set, from which sampling takes page sizes and box counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from layoutsynth.core.class_names import canonicalize_class_keys
from layoutsynth.core.layout_statistics import compute_page_coverages, compute_page_overlaps, sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError

MAX_STORED_PAGE_COUNT = 10_000
# With fewer pages, the network memorizes them and does not learn which classes co-occur.
SMALL_DATASET_PAGE_COUNT = 2000

BALANCING_EXPONENT = 0.5
MIN_CLASS_FREQUENCY = 0.01  # bounds the weight of a page with a very rare class

BOOST_MAX_ITERATIONS = 2000
BOOST_STEP_SIZE = 0.3
BOOST_LOG_TOLERANCE = 1e-3
EPSILON = 1e-12


@dataclass(frozen=True, kw_only=True)
class TrainingSetStatistics:
    page_sizes: np.ndarray  # (P, 2)
    class_counts: np.ndarray  # (P, C)
    coverages: np.ndarray  # (P,): summed box area, as a fraction of the page
    overlaps: np.ndarray  # (P,): summed pairwise intersection area, as a fraction of the page

    @classmethod
    def from_layouts(
        cls, layouts: Layouts, rng: np.random.Generator | None = None
    ) -> "TrainingSetStatistics":
        """Compute the statistics of all pages or, with `rng`, of at most `MAX_STORED_PAGE_COUNT` pages."""
        if rng and len(layouts) > MAX_STORED_PAGE_COUNT:
            layouts = layouts.take(rng.choice(len(layouts), MAX_STORED_PAGE_COUNT, replace=False))
        return cls(
            page_sizes=layouts.sizes.astype(np.int32),
            class_counts=sum_per_class(layouts).astype(np.int16),
            coverages=compute_page_coverages(layouts).astype(np.float32),
            overlaps=compute_page_overlaps(layouts).astype(np.float32),
        )

    @property
    def page_count(self) -> int:
        return len(self.page_sizes)

    @property
    def box_counts(self) -> np.ndarray:
        return self.class_counts.sum(axis=1, dtype=np.int64)

    def sample_page_indices(
        self, sample_count: int, rng: np.random.Generator, sampling_weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Sample pages systematically, so that each page's count is within one of its expectation."""
        if sampling_weights is None:
            sampling_weights = np.ones(self.page_count)
        order = rng.permutation(self.page_count)
        cumulative_weights = np.cumsum(sampling_weights[order])
        quantiles = (np.arange(sample_count) + rng.random()) / sample_count
        positions = np.searchsorted(cumulative_weights, quantiles * cumulative_weights[-1])
        return rng.permutation(order[positions])

    def compute_sampling_weights(
        self, classes: Sequence[str], boost: Mapping[str, float] | None, balance: bool
    ) -> np.ndarray | None:
        """Return page weights `(P,)`, or `None` for uniform sampling. `boost` overrides `balance`."""
        if boost:
            return self.compute_boost_weights(classes, boost)
        if balance:
            return self.compute_balancing_weights()
        return None

    def compute_balancing_weights(self) -> np.ndarray:
        """Return page weights `(P,)` that grow with the inverse frequency of each page's rarest class."""
        has_class = self.class_counts > 0
        class_frequencies = has_class.mean(axis=0).clip(min=MIN_CLASS_FREQUENCY)
        return (has_class / class_frequencies).max(axis=1, initial=1) ** BALANCING_EXPONENT

    def compute_boost_weights(self, classes: Sequence[str], factors: Mapping[str, float]) -> np.ndarray:
        """Return page weights `(P,)` that multiply each class's mean boxes per page by its factor.

        Raises:
            InputError: If a class is unknown, or no weights reach `factors`.
        """
        factors = canonicalize_class_keys(factors, classes, "the generator has")
        class_indices = [classes.index(name) for name in factors]
        counts = self.class_counts[:, class_indices].astype(np.float64)
        target_means = counts.mean(axis=0) * list(factors.values())
        # Weights of the form (1 + count) ** exponent are distributed over many pages, whereas exponential
        # weights would concentrate on the page with the highest count.
        exponents = np.zeros(len(factors))
        for _ in range(BOOST_MAX_ITERATIONS):
            logits = np.log1p(counts) @ exponents
            weights = np.exp(logits - logits.max())
            weights /= weights.sum()
            log_errors = np.log(target_means / (weights @ counts + EPSILON))
            if np.abs(log_errors).max() < BOOST_LOG_TOLERANCE:
                return weights
            exponents += BOOST_STEP_SIZE * log_errors
        raise InputError(_describe_unreachable_boost(factors, counts))


def _describe_unreachable_boost(factors: Mapping[str, float], counts: np.ndarray) -> str:
    max_ratios = counts.max(axis=0) / counts.mean(axis=0).clip(min=EPSILON)
    max_factors = dict(zip(factors, max_ratios.round(1).tolist(), strict=True))
    for name, factor in factors.items():
        if factor > max_factors[name]:
            return (
                f"boost factor {factor:g} for class {name!r} cannot be reached by reweighting the training "
                f"pages; the maximum is {max_factors[name]}"
            )
    return (
        f"boost factors {dict(factors)} cannot be reached by reweighting the training pages; "
        f"the maximum for each class alone is {max_factors}"
    )
