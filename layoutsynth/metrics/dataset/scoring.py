"""Scoring of pages with images, such as a rendered dataset."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.metrics.dataset.checks import check_pixels
from layoutsynth.metrics.dataset.pixel_sample import PixelSample, measure_pixels
from layoutsynth.metrics.gate.calibration import MAX_PAGES, Gate
from layoutsynth.metrics.gate.reference_set import RandomStream, create_rng
from layoutsynth.metrics.preprocessing import align_classes
from layoutsynth.metrics.registry import TIDINESS, USUAL
from layoutsynth.metrics.results import MetricResult, Score
from layoutsynth.metrics.scoring import WORST_PAGE_COUNT, judge

MAX_CANDIDATE_PAGE_COUNT = 4000
MAX_MATCHED_PAGE_COUNT = 200
MIN_CANDIDATES_PER_MATCH = 2
# Rendering fits each box to its ink, which changes these metrics although the labels are correct.
EDGE_METRICS = (*TIDINESS, "coverage_gap", "wasserstein_boxes")
# A real layout with new content is a useful page, so only a set that consists mostly of copies fails.
MAX_NEAR_COPY_PERCENTAGE = 50.0


class DatasetGate(Gate):
    """A `Gate` that also has the images of the real pages."""

    def __init__(
        self, real: Corpus, train: Layouts | None = None, *, max_pages: int = MAX_PAGES, seed: int = 0
    ) -> None:
        super().__init__(
            real.without_crowds().layouts, train, documents=real.documents, max_pages=max_pages, seed=seed
        )
        self.real_pages = real

    @cached_property
    def real_pixels(self) -> PixelSample:
        return measure_pixels(self.real_pages, self.seed)


def has_images(corpus: Corpus) -> bool:
    return any(image is not None for image in corpus.images)


def judge_dataset(
    generated: Corpus, gate: DatasetGate, *, metrics: Collection[str] = USUAL, intervals: bool = False
) -> Score:
    """Score the labels and the pixels of `generated`. See `judge` for the arguments.

    Raises:
        InputError: If `generated` or the real pages have no images, or `generated` cannot be scored.
    """
    for corpus in (generated, gate.real_pages):
        if not has_images(corpus):
            raise InputError(f"{corpus.origin} has no images; use judge to score its layouts alone")
    score = _judge_labels(generated.without_crowds().layouts, gate, metrics, intervals)
    pixels = measure_pixels(generated, gate.seed)
    outcomes = check_pixels(pixels, gate.real_pixels)

    failed_outcomes = {name: outcome for name, outcome in outcomes.items() if not outcome.result.passed}
    if failed_outcomes:
        metric_by_page: dict[int, str] = {}
        for name, outcome in failed_outcomes.items():
            ranking = np.argsort(-outcome.page_scores, kind="stable")[
                : WORST_PAGE_COUNT // len(failed_outcomes)
            ]
            metric_by_page |= dict.fromkeys(pixels.page_indices[ranking].tolist(), name)
        score = replace(
            score, worst_pages=list(metric_by_page), worst_page_metrics=list(metric_by_page.values())
        )
    note = (
        f"{', '.join(outcomes)} use {len(pixels.page_indices):,} generated and "
        f"{len(gate.real_pixels.page_indices):,} real pages with images. "
        "A metric by class shows the class, or pair of classes, that deviates most."
    )
    pixel_results = {name: outcome.result for name, outcome in outcomes.items()}
    return replace(score, metrics=score.metrics | pixel_results, notes=[*score.notes, note])


def _judge_labels(layouts: Layouts, gate: Gate, metrics: Collection[str], intervals: bool) -> Score:
    """Report `metrics` on all pages, and gate the pages whose classes match those of real pages."""
    reported = judge(layouts, gate, gated=(), metrics=metrics, intervals=intervals)
    matched_indices = _match_class_frequencies(layouts, gate)
    matched = judge(layouts.take(matched_indices), gate, metrics=())
    results = dict(reported.metrics)
    for name, result in matched.metrics.items():
        all_pages_result = reported.metrics.get(name, result)
        results[name] = replace(
            _relax_threshold(name, result),
            value=all_pages_result.value,
            standard_error=all_pages_result.standard_error,
        )
    note = (
        f"The gate uses the labels of the {len(matched_indices):,} generated pages whose classes best match "
        "those of real pages, because rare classes may be oversampled."
    )
    return replace(
        reported,
        metrics=results,
        notes=[note, *matched.notes],
        page_counts=replace(reported.page_counts, gated=matched.page_counts.gated),
        worst_pages=matched_indices[matched.worst_pages].tolist(),
        worst_page_metrics=matched.worst_page_metrics,
    )


def _match_class_frequencies(layouts: Layouts, gate: Gate) -> np.ndarray:
    """Return the indices of distinct pages that contain the same classes as a sample of real pages."""
    rng = create_rng(gate.seed, RandomStream.CLASS_MATCHING)
    candidate_indices = rng.permutation(len(layouts))[:MAX_CANDIDATE_PAGE_COUNT]
    match_count = np.clip(len(layouts) // MIN_CANDIDATES_PER_MATCH, 1, MAX_MATCHED_PAGE_COUNT)
    real = gate.reference.layouts.take(np.resize(gate.real_indices, match_count))
    real, candidates = align_classes(real, layouts.take(candidate_indices))
    costs = cdist(sum_per_class(real) > 0, sum_per_class(candidates) > 0, "cityblock")
    # Oversampling adds no empty pages, so they keep their frequency and can fail the gate.
    costs[:, np.flatnonzero(candidates.counts[:match_count] == 0)] = -1
    return np.sort(candidate_indices[linear_sum_assignment(costs)[1]])


def _relax_threshold(name: str, result: MetricResult) -> MetricResult:
    """Raise a threshold of layouts that correctly rendered pages can exceed."""
    min_thresholds = dict.fromkeys(EDGE_METRICS, result.corrupted_value or 0.0)
    min_thresholds["near_copies"] = MAX_NEAR_COPY_PERCENTAGE
    return replace(result, threshold=max(result.threshold or 0.0, min_thresholds.get(name, 0.0)))
