"""The task that applies the gate to the rendered pages, before any training."""

import logging
from dataclasses import replace

from layoutsynth.core.corpus import Corpus
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.flows.tasks.synthesis import GateOutcome, SynthesisPlan
from layoutsynth.metrics import DatasetGate, judge_dataset

logger = logging.getLogger(__name__)

METRIC_PREFIX = "rendered_"


@define_task("score rendered")
def score_rendered_pages(
    plan: SynthesisPlan, synthetic_pages: Corpus, layout_outcome: GateOutcome
) -> TaskResult[GateOutcome]:
    """Judge `synthetic_pages` against the real pages, and add their metrics to `layout_outcome`."""
    gate = DatasetGate(plan.real_pages, plan.real_layouts, seed=plan.execution.seed)
    rendered_score = judge_dataset(synthetic_pages, gate, metrics=())
    logger.info("The rendered pages %s the gate.", "passed" if rendered_score.passed else "failed")
    return TaskResult(merge_outcomes(layout_outcome, GateOutcome(rendered_score, synthetic_pages)))


def merge_outcomes(layout_outcome: GateOutcome, rendered_outcome: GateOutcome) -> GateOutcome:
    """Return the metrics and notes of both outcomes, with the worst pages of the first one that failed."""
    layout_score = layout_outcome.score
    rendered_score = rendered_outcome.score
    rendered_metrics = {METRIC_PREFIX + name: result for name, result in rendered_score.metrics.items()}
    rendered_notes = [
        f"Rendered pages: {note}" for note in rendered_score.notes if note not in layout_score.notes
    ]
    score = replace(
        layout_score,
        metrics=layout_score.metrics | rendered_metrics,
        notes=layout_score.notes + rendered_notes,
    )
    if rendered_score.passed or not layout_score.passed:
        return GateOutcome(score, layout_outcome.layouts)
    worst_page_metrics = [METRIC_PREFIX + name for name in rendered_score.worst_page_metrics]
    score = replace(score, worst_pages=rendered_score.worst_pages, worst_page_metrics=worst_page_metrics)
    return GateOutcome(score, rendered_outcome.layouts)
