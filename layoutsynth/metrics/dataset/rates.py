"""Two-sample tests of percentages, with a tolerance and with standard errors clustered by document."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from layoutsynth.metrics.results import MetricResult

CONFIDENCE_LEVEL = 0.999  # one-sided; high, because a gate makes many comparisons
MIN_PAGE_COUNT = 5  # per set, on which a rate is defined
MIN_GROUP_COUNT = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Rates:
    """`K` ratios, by their terms on each of `P` pages."""

    numerators: np.ndarray  # (P, K)
    denominators: np.ndarray  # (P, K)
    group_indices: np.ndarray  # (P,)

    @property
    def totals(self) -> np.ndarray:
        return self.denominators.sum(axis=0).clip(min=1)

    @property
    def values(self) -> np.ndarray:
        return self.numerators.sum(axis=0) / self.totals

    @property
    def page_counts(self) -> np.ndarray:
        return np.count_nonzero(self.denominators, axis=0)

    @property
    def group_counts(self) -> np.ndarray:
        return np.count_nonzero(self._sum_per_group(self.denominators), axis=0)

    def compute_variances(self) -> np.ndarray:
        """Return the cluster-robust variance of each ratio."""
        residuals = self._sum_per_group(self.numerators - self.values * self.denominators) / self.totals
        return np.square(residuals).sum(axis=0) * self.group_counts / (self.group_counts - 1).clip(min=1)

    def _sum_per_group(self, page_values: np.ndarray) -> np.ndarray:
        sums = np.zeros((self.group_indices.max() + 1, page_values.shape[1]))
        np.add.at(sums, self.group_indices, page_values)
        return sums


@dataclass(frozen=True, eq=False)
class RateOutcome:
    result: MetricResult
    page_scores: np.ndarray  # each generated page's contribution to the difference from the real rate


def compute_sampling_margins(generated: Rates, real: Rates, *, is_binomial: bool) -> np.ndarray:
    """Return the differences that sampling can explain, which are infinite for rates on too few pages.

    Args:
        is_binomial: Whether the terms count boxes. A rate of 0 or 1 then still has a variance.
    """
    variances = generated.compute_variances() + real.compute_variances()
    if is_binomial:
        pooled_rates = np.average(
            [generated.values, real.values], weights=[generated.totals, real.totals], axis=0
        )
        binomial_variances = pooled_rates * (1 - pooled_rates) * (1 / generated.totals + 1 / real.totals)
        variances = np.maximum(variances, binomial_variances)
    degrees_of_freedom = (generated.group_counts + real.group_counts - 2).clip(min=1)
    margins = stdtrit(degrees_of_freedom, CONFIDENCE_LEVEL) * np.sqrt(variances)
    has_enough_pages = np.minimum(generated.page_counts, real.page_counts) >= MIN_PAGE_COUNT
    return np.where(has_enough_pages & (real.group_counts >= MIN_GROUP_COUNT), margins, np.inf)


def select_worst_rate(
    generated: Rates,
    real: Rates,
    margins: np.ndarray,
    description: str,
    classes: Sequence[tuple[str, ...]],
    *,
    is_two_sided: bool = True,
) -> RateOutcome:
    """Return the rate whose difference from the real one is largest relative to its margin, in percent.

    Args:
        description: A format string, which takes the rate's entry of `classes`.
    """
    differences = generated.values - real.values
    deviations = np.abs(differences) if is_two_sided else differences
    index = int(np.where(np.isfinite(margins), deviations / margins, -np.inf).argmax())
    value = 100 * float(generated.values[index])
    real_value = 100 * float(real.values[index])
    margin = 100 * float(margins[index])
    result = MetricResult(
        description=description.format(*classes[index]),
        value=value,
        gated_value=value,
        real_value=real_value,
        threshold=min(real_value + margin, 100.0),
        lower_threshold=max(real_value - margin, 0.0) if is_two_sided else None,
        classes=classes[index],
    )
    excesses = generated.numerators[:, index] - real.values[index] * generated.denominators[:, index]
    return RateOutcome(result, np.sign(differences[index]) * excesses)
