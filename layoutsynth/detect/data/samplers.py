"""The order in which training pages are drawn."""

from collections.abc import Iterator, Sequence

import numpy as np

from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts

REPEAT_FACTOR_THRESHOLD = 0.3  # pages with a class that occurs on a smaller fraction of pages are repeated


def interleave_datasets(
    datasets: Sequence[Layouts], weights: np.ndarray, page_count: int, seed: int
) -> Iterator[tuple[int, int]]:
    """Yield `page_count` pairs of dataset and page index, always from the dataset furthest below its quota.

    `weights (2, D)` holds the sampling fractions at the start and at the end; they change linearly.
    """
    streams = [_sample_with_repeat_factors(layouts, np.random.default_rng([seed, 0])) for layouts in datasets]
    initial_weights, final_weights = weights
    deficits = np.zeros(len(datasets))
    for index in range(page_count):
        deficits += initial_weights + (final_weights - initial_weights) * (index + 0.5) / page_count
        dataset = int(deficits.argmax())
        deficits[dataset] -= 1
        yield dataset, next(streams[dataset])


def _sample_with_repeat_factors(layouts: Layouts, rng: np.random.Generator) -> Iterator[int]:
    """Yield every page once per epoch, and pages with rare classes more often (Gupta et al., LVIS, 2019)."""
    has_class = sum_per_class(layouts) > 0
    class_factors = np.sqrt(REPEAT_FACTOR_THRESHOLD / has_class.mean(axis=0).clip(min=1e-9))
    page_factors = (has_class * class_factors).max(axis=1, initial=1)
    while True:
        repeat_counts = (page_factors + rng.random(len(layouts))).astype(np.int64)
        yield from rng.permutation(np.repeat(np.arange(len(layouts)), repeat_counts)).tolist()
