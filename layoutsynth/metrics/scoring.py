"""Scoring of generated layouts: each metric's value, its value on real pages, and the gate's result."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.gate.calibration import MAX_PAGES, Gate
from layoutsynth.metrics.gate.reference_set import RandomStream, create_rng
from layoutsynth.metrics.registry import EXACT, GATED, METRICS, USUAL
from layoutsynth.metrics.results import MetricResult, Score, ScoredPageCounts
from layoutsynth.metrics.score_notes import build_notes
from layoutsynth.runtime.progress import create_progress_bar

WORST_PAGE_COUNT = 12
JACKKNIFE_SAMPLE_COUNT = 10


def score(
    generated: Layouts,
    real: Layouts,
    train: Layouts | None = None,
    *,
    seed: int = 0,
    documents: Sequence[str | None] | None = None,
    max_pages: int = MAX_PAGES,
    gated: Collection[str] = GATED,
    metrics: Collection[str] = USUAL,
    intervals: bool = False,
) -> Score:
    """Calibrate a gate on `real`, and score `generated` with it. See `Gate` and `judge` for arguments."""
    gate = Gate(real, train, documents=documents, max_pages=max_pages, seed=seed)
    return judge(generated, gate, gated=gated, metrics=metrics, intervals=intervals)


def judge(
    generated: Layouts,
    gate: Gate,
    *,
    gated: Collection[str] = GATED,
    metrics: Collection[str] = USUAL,
    intervals: bool = False,
) -> Score:
    """Score `generated` with `gate`, which reuses its calibration between calls.

    Args:
        gated: The metrics that can fail.
        metrics: The metrics to report in addition. An empty collection is fastest.
        intervals: Whether to estimate each metric's standard error.

    Raises:
        InputError: If a metric name is unknown, or `generated` cannot be scored.
    """
    _check_metric_names("gated", gated, GATED)
    _check_metric_names("metrics", metrics, METRICS)
    names = [name for name in METRICS if name in gated or name in metrics]
    context, sampled_indices = gate.create_context(generated)
    results = _evaluate_metrics(names, context, gate, gated, intervals)
    metric_by_worst_page = _select_worst_pages(context, results)
    page_count = len(sampled_indices)
    return Score(
        metrics=results,
        notes=build_notes(generated, context, gate, results),
        page_counts=ScoredPageCounts(
            generated=page_count, real=len(gate.real_indices), gated=gate.get_set_size(page_count)
        ),
        worst_pages=sampled_indices[list(metric_by_worst_page)].tolist(),
        worst_page_metrics=list(metric_by_worst_page.values()),
        doc_emd=context.get_doc_emd(np.arange(page_count), gate.real_indices) if "doc_emd" in names else None,
    )


def _check_metric_names(parameter: str, names: Collection[str], valid_names: Collection[str]) -> None:
    if invalid_names := sorted(set(names) - set(valid_names)):
        raise InputError(
            f"{parameter} cannot include {', '.join(invalid_names)}; valid names are {', '.join(valid_names)}"
        )


def _evaluate_metrics(
    names: list[str], context: MetricContext, gate: Gate, gated: Collection[str], intervals: bool
) -> dict[str, MetricResult]:
    def evaluate(name: str) -> MetricResult:
        result = _evaluate_metric(name, context, gate, is_gated=name in gated)
        if intervals:
            result = replace(result, standard_error=_compute_standard_error(name, context, gate))
        return result

    # These are slow and share no cache with Doc-EMD, so they run concurrently with it.
    background_names = [name for name in names if METRICS[name].single_draw and name not in EXACT]
    results = {}
    with create_progress_bar("Scoring", len(names), "metrics") as progress, ThreadPoolExecutor(1) as executor:
        futures = {name: executor.submit(evaluate, name) for name in background_names}
        for name in names:
            results[name] = futures[name].result() if name in futures else evaluate(name)
            progress.update()
    return results


def _evaluate_metric(name: str, context: MetricContext, gate: Gate, is_gated: bool) -> MetricResult:
    metric = METRICS[name]
    page_count = len(context.generated)
    value = metric.compute(context, np.arange(page_count), gate.real_indices)
    value = None if value is None else float(value)
    has_calibrated_size = page_count == len(gate.real_indices) == gate.get_set_size(page_count)
    result = MetricResult(
        description=metric.description,
        value=value,
        gated_value=value if has_calibrated_size else gate.compute_gated_value(name, context),
        real_value=gate.get_real_value(name, page_count),
    )
    if not is_gated:
        return result
    threshold = gate.get_threshold(name, page_count)
    return replace(
        result,
        threshold=threshold.value,
        lower_threshold=threshold.lower_value,
        corrupted_value=threshold.corrupted_value,
    )


def _compute_standard_error(name: str, context: MetricContext, gate: Gate) -> float | None:
    """Estimate the standard error with a jackknife that deletes half of each set.

    A bootstrap would duplicate pages, which several metrics count as a fault.
    """
    generated_count = len(context.generated)
    real_count = len(gate.real_indices)
    if min(generated_count, real_count) < 2:
        return None
    rng = create_rng(gate.seed, RandomStream.JACKKNIFE)
    values = []
    for _ in range(JACKKNIFE_SAMPLE_COUNT):
        generated_indices = rng.permutation(generated_count)[: generated_count // 2]
        real_indices = rng.permutation(real_count)[: real_count // 2]
        value = METRICS[name].compute(context, generated_indices, real_indices)
        if value is not None:
            values.append(value)
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def _select_worst_pages(context: MetricContext, results: Mapping[str, MetricResult]) -> dict[int, str]:
    """Return the worst pages' indices, each with the metric that selected it.

    The rankings of the failed metrics are interleaved, or those of all gated metrics if none failed.
    """
    failed_names = [name for name, result in results.items() if not result.passed]
    gated_names = [name for name, result in results.items() if result.threshold is not None]
    ranked_pages = []
    for name in failed_names or gated_names:
        if compute_page_scores := METRICS[name].page_scores:
            page_scores = compute_page_scores(context)
            count = min(WORST_PAGE_COUNT, np.count_nonzero(page_scores))
            page_indices = np.argsort(-page_scores, kind="stable")[:count].tolist()
            ranked_pages += [(rank, page_index, name) for rank, page_index in enumerate(page_indices)]
    metric_by_page: dict[int, str] = {}
    for _, page_index, name in sorted(ranked_pages, key=lambda entry: entry[0]):
        metric_by_page.setdefault(page_index, name)
    return dict(islice(metric_by_page.items(), WORST_PAGE_COUNT))
