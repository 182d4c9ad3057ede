"""The tasks that score each arm's detections, compare it with the real arm, and analyze its errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import DetectionMetrics, evaluate
from layoutsynth.detect.error_analysis import ErrorAnalysis, analyze_errors
from layoutsynth.experiment.bootstrap import WeightedMetric
from layoutsynth.experiment.intervals import compute_difference_interval, compute_score_interval
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.flows.tasks.detector_training import TrainingResult
from layoutsynth.report.results import ArmResult, ClassResult, FinalDetectorResult, ScoreDifference

CURVE_DECIMAL_COUNT = 4


@dataclass(frozen=True)
class ArmComparison:
    """The results by arm name."""

    arms: dict[str, ArmResult]
    differences: dict[str, ScoreDifference]  # from the real arm
    detections: dict[str, Corpus]  # with the first seed


@define_task("compare")
def compare_arms(trainings: Sequence[TrainingResult], test: Corpus, seed: int) -> TaskResult[ArmComparison]:
    """Compare the arms on `test`, which holds the test pages of all folds in order."""
    arms = {}
    detections = {}
    metrics = {}
    for arm_name in dict.fromkeys(training.arm_name for training in trainings):
        arm_trainings = [training for training in trainings if training.arm_name == arm_name]
        detections_by_seed = _concatenate_fold_predictions(arm_trainings)
        evaluations = [evaluate(seed_detections, test) for seed_detections in detections_by_seed]
        arms[arm_name] = _average_over_seeds(evaluations, arm_trainings)
        detections[arm_name] = detections_by_seed[0]
        metrics[arm_name] = [evaluation.compute_weighted_map50 for evaluation in evaluations]
    real_metrics = metrics.pop("real")
    differences = {
        arm_name: compute_score_difference(real_metrics, arm_metrics, test, seed)
        for arm_name, arm_metrics in metrics.items()
    }
    return TaskResult(ArmComparison(arms, differences, detections))


@define_task("analyze errors")
def analyze_arm(
    arm_name: str, detections: Corpus, test: Corpus, seed: int
) -> TaskResult[tuple[FinalDetectorResult, ErrorAnalysis]]:
    """Select a score threshold for the recommended arm, and measure its `detections`."""
    metrics = evaluate(detections, test)
    lower_bound, upper_bound = compute_score_interval(metrics.compute_weighted_map50, test, seed)
    analysis = analyze_errors(detections, test)
    precision, recall = analysis.compute_precision_and_recall()
    result = FinalDetectorResult(
        arm_name=arm_name,
        map50=metrics.map50,
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        score_threshold=analysis.score_threshold,
        precision=precision,
        recall=recall,
        error_counts={error_type.value: count for error_type, count in analysis.count_errors().items()},
        classes=list(analysis.classes),
        confusion_matrix=analysis.compute_confusion_matrix().tolist(),
    )
    return TaskResult((result, analysis))


def compute_score_difference(
    baseline: Sequence[WeightedMetric], candidate: Sequence[WeightedMetric], test: Corpus, seed: int
) -> ScoreDifference:
    """Return `candidate` minus `baseline`, each of which has one metric for each training seed."""
    lower_bound, upper_bound = compute_difference_interval(baseline, candidate, test, seed)
    unit_weights = np.ones(len(test), np.int64)
    differences = [
        candidate_metric(unit_weights) - baseline_metric(unit_weights)
        for baseline_metric, candidate_metric in zip(baseline, candidate, strict=True)
    ]
    return ScoreDifference(
        value=float(np.mean(differences)),
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        by_seed=differences,
    )


def _concatenate_fold_predictions(trainings: Sequence[TrainingResult]) -> list[Corpus]:
    """Return the detections on the test pages of all folds, for each seed."""
    folds_by_seed: dict[int, list[Corpus]] = {}
    for training in trainings:
        assert training.detections is not None
        folds_by_seed.setdefault(training.seed, []).append(training.detections)
    return [Corpus.concatenate(folds) for folds in folds_by_seed.values()]


def _average_over_seeds(evaluations: list[DetectionMetrics], trainings: list[TrainingResult]) -> ArmResult:
    per_class = {
        name: ClassResult(
            ap50=float(np.mean([evaluation.classes[name].ap50 for evaluation in evaluations])),
            ap=float(np.mean([evaluation.classes[name].ap for evaluation in evaluations])),
            box_count=result.box_count,
        )
        for name, result in evaluations[0].classes.items()
    }
    precisions = [result.precisions for evaluation in evaluations for result in evaluation.classes.values()]
    losses = [training.history.losses for training in trainings]
    return ArmResult(
        map50=float(np.mean([evaluation.map50 for evaluation in evaluations])),
        map=float(np.mean([evaluation.map for evaluation in evaluations])),
        per_class=per_class,
        untested_classes=evaluations[0].skipped_classes,
        train_page_count=round(np.mean([training.train_page_count for training in trainings])),
        precisions=np.mean(precisions, axis=0).round(CURVE_DECIMAL_COUNT).tolist(),
        steps=trainings[0].history.steps,
        losses=np.mean(losses, axis=0).round(CURVE_DECIMAL_COUNT).tolist(),
        map50_by_seed=[evaluation.map50 for evaluation in evaluations],
    )
