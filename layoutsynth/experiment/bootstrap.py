"""Confidence intervals for the difference between two scores."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

BOOTSTRAP_SAMPLE_COUNT = 1000

type WeightedMetric = Callable[[np.ndarray], float]  # maps the multiplicity of each test page to a score


def compute_paired_bootstrap_interval(
    first: Sequence[WeightedMetric], second: Sequence[WeightedMetric], groups: np.ndarray, seed: int = 0
) -> tuple[float, float]:
    """Return a 95% interval of `second` minus `first`, from a paired bootstrap over the `groups` of pages.

    Each side has one metric per training seed. With several seeds, their variance widens the interval.
    """
    group_count = groups.max() + 1
    pairs = list(zip(first, second, strict=True))

    def compute_differences(page_weights: np.ndarray) -> np.ndarray:
        return np.array([after(page_weights) - before(page_weights) for before, after in pairs])

    rng = np.random.default_rng(seed)
    samples = rng.multinomial(group_count, np.full(group_count, 1 / group_count), BOOTSTRAP_SAMPLE_COUNT)
    differences = [compute_differences(sample[groups]).mean() for sample in samples]
    # Plain percentiles are too narrow for few groups, so they are expanded (Hesterberg, 2015).
    tail = ndtr(np.sqrt(group_count / (group_count - 1)) * stdtrit(group_count - 1, 0.025))
    bounds = np.nanquantile(differences, [tail, 1 - tail])
    seed_differences = compute_differences(np.ones_like(groups))
    seed_variance = seed_differences.var(ddof=1) / len(pairs) if len(pairs) > 1 else 0
    if seed_variance:
        # The two variances add, with Welch's degrees of freedom.
        degrees_of_freedom = (np.nanvar(differences) + seed_variance) ** 2 / (
            seed_variance**2 / (len(pairs) - 1)
        )
        half_width = stdtrit(degrees_of_freedom, 0.975) * np.sqrt(seed_variance)
        mean = seed_differences.mean()
        bounds = mean + np.hypot(bounds - mean, half_width) * [-1, 1]
    low, high = bounds.tolist()
    return low, high
