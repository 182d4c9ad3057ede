"""Confidence intervals of scores on test pages, from a bootstrap over their documents."""

from collections.abc import Sequence

from layoutsynth.core.corpus import Corpus
from layoutsynth.experiment.bootstrap import WeightedMetric, compute_paired_bootstrap_interval
from layoutsynth.experiment.splitting import MIN_BOOTSTRAP_DOCUMENT_COUNT, assign_document_indices

type Interval = tuple[float, float] | tuple[None, None]  # None if there are too few documents


def compute_difference_interval(
    baseline: Sequence[WeightedMetric], candidate: Sequence[WeightedMetric], test: Corpus, seed: int
) -> Interval:
    """Return the 95% interval of `candidate` minus `baseline`. Each has one metric per training seed."""
    document_indices = assign_document_indices(test)
    if document_indices.max() + 1 < MIN_BOOTSTRAP_DOCUMENT_COUNT:
        return None, None
    return compute_paired_bootstrap_interval(baseline, candidate, document_indices, seed)


def compute_score_interval(metric: WeightedMetric, test: Corpus, seed: int) -> Interval:
    return compute_difference_interval([lambda _: 0], [metric], test, seed)
