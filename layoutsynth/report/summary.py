"""The text that opens a report: warnings, the verdict and the recommended next steps."""

from layoutsynth.report.results import ComparisonResults, FinalDetectorResult, ScoreDifference

STARTER_PAGES_WARNING = (
    "These are not real pages: layoutsynth typeset them itself, and the gate here compares the generator "
    "with itself. The results show that the pipeline runs, and say nothing about real documents."
)
CONTINUE_ADVICE = "To continue despite the failure, set `on_failed_gate` to continue."
GENERATOR_REMEDY = "The given generator does not match these pages. Unset `generator`, so that one is fitted."
STARTER_REMEDY = "Set another `seed`, or give labelled pages instead of the starter pages."
COPYING_REMEDY = (
    "The layouts copy the training pages. Label more pages, or set `layouts` to free and lower `fit_minutes`."
)
STEERING_REMEDY = (
    "Only the layouts with oversampled classes failed. Lower or unset `boost`, or merge or drop classes with "
    "few boxes."
)
RENDERING_REMEDY = (
    "The layouts passed, but the rendered pages differ from the real ones. Check the labels of the classes "
    "that failed, lower `typeset`, or set `kinds` for those classes."
)
FITTING_REMEDY = (
    "The generator has not learned these layouts. Train it longer with `fit_minutes`, try the other mode of "
    "`layouts`, label more pages, or merge or drop classes with few boxes."
)
CROSS_VALIDATION_ADVICE = (
    "For a narrower confidence interval, cross-validate: set `folds` to 5 and leave `test` unset. That tests "
    "on every labelled page in turn."
)
MORE_SEEDS_ADVICE = (
    "Each arm was trained once, so the confidence intervals exclude the variance between training seeds. "
    "To include it, repeat the run with `seeds` set to 3."
)
RETRAIN_ADVICE = (
    "To train the final detector on the test pages too, set `retrain`. Completed stages are reused."
)


def list_warnings(results: ComparisonResults) -> list[str]:
    """Return the warnings that must be read before any result."""
    warnings = []
    if results.uses_starter_pages:
        warnings.append(STARTER_PAGES_WARNING)
    if not results.gate.passed:
        failures = " ".join(results.gate.failures)
        outcome = "The run continued."
        if not results.arms:
            outcome = f"The run stopped there. {select_gate_remedy(results)} {CONTINUE_ADVICE}"
        warnings.append(f"The generated pages failed the gate: {failures} {outcome}")
    return warnings


def select_gate_remedy(results: ComparisonResults) -> str:
    """Return the likely cause of a failed gate, and its remedy."""
    failed_names = [name for name, metric in results.gate.metrics.items() if metric.get("passed") is False]
    if failed_names and all(name.startswith("steered_") for name in failed_names):
        return STEERING_REMEDY
    if failed_names and all(name.startswith("rendered_") for name in failed_names):
        return RENDERING_REMEDY
    if results.uses_starter_pages:
        return STARTER_REMEDY
    if results.parse_settings().generator:
        return GENERATOR_REMEDY
    return COPYING_REMEDY if failed_names == ["near_copies"] else FITTING_REMEDY


def select_best_arm(results: ComparisonResults) -> str:
    """Return the arm with the highest mAP@0.5, whatever its confidence interval. The real arm wins ties."""
    gains = {"real": 0.0} | {name: difference.value for name, difference in results.differences.items()}
    return max(gains, key=lambda arm_name: gains[arm_name])


def format_conclusion(difference: ScoreDifference) -> str:
    """Return the direction of `difference`, and whether its confidence interval confirms that."""
    if difference.value == 0:
        return "Synthetic pages did not change the score."
    is_gain = difference.value > 0
    if difference.is_significant and difference.is_improvement == is_gain:
        return "Synthetic pages helped." if is_gain else "Synthetic pages hurt."
    change = f"{'raised' if is_gain else 'lowered'} the score by {100 * abs(difference.value):.1f} points"
    reason = "the confidence interval includes zero"
    if difference.lower_bound is None:
        reason = "there are too few test documents for a confidence interval"
    return f"Synthetic pages {change}, but that is uncertain: {reason}."


def format_verdict(results: ComparisonResults) -> str:
    """Return the conclusion about the recommended arm, its scores, and which detector to use.

    If the real arm is recommended, the conclusion is about the mixed arm, which is then no better.
    """
    best_arm = select_best_arm(results)
    compared_arm = "mixed" if best_arm == "real" else best_arm
    difference = results.differences[compared_arm]
    sentences = [
        format_conclusion(difference),
        f"The {compared_arm} arm scores {results.arms[compared_arm].map50:.3f} mAP@0.5 and the real arm "
        f"{results.arms['real'].map50:.3f}: {format_score_difference(difference)}.",
    ]
    if compared_arm != "mixed":
        sentences.append(f"For the mixed arm it is {format_score_difference(results.differences['mixed'])}.")
    final_description = f"the {best_arm} arm"
    if page_count := results.page_counts.final:
        other_data = "" if best_arm in ("real", "mixed") else " together with its synthetic ones"
        final_description += f", retrained on all {page_count:,} pages{other_data}"
    sentences.append(f"Use the detector in detectors/final: {final_description}.")
    return " ".join(sentences)


def format_final_scores(final: FinalDetectorResult) -> str:
    return (
        f"mAP@0.5 is {final.map50:.3f} ({final.describe_interval()}). At the recommended score threshold of "
        f"{final.score_threshold:.2f}, precision is {final.precision:.1%} and recall {final.recall:.1%}."
    )


def describe_final_scores(results: ComparisonResults) -> str:
    """Return which detector the final scores were measured on, and their bias."""
    arm_name = select_best_arm(results)
    seed = " with its first seed" if len(results.arms[arm_name].map50_by_seed) > 1 else ""
    subject = f"the final detector, which is the {arm_name} arm's{seed}, on the test pages"
    if results.page_counts.final:
        subject = (
            f"the {arm_name} arm{seed}, measured before retraining; the final detector was trained on the "
            "test pages too, so they cannot measure it"
        )
    return (
        f"These are the scores of {subject}. The arm and the threshold, which maximizes F1, were selected on "
        "the same test pages, so the scores are slightly optimistic."
    )


def list_next_steps(results: ComparisonResults) -> list[str]:
    next_steps = []
    mixed_difference = results.differences["mixed"]
    has_significant_arm = any(difference.is_significant for difference in results.differences.values())
    if has_significant_arm and len(mixed_difference.by_seed) < 2:
        next_steps.append(MORE_SEEDS_ADVICE)
    if results.uses_starter_pages:
        return next_steps
    if not mixed_difference.is_significant and not results.parse_settings().fold_count:
        next_steps.append(CROSS_VALIDATION_ADVICE)
    if results.page_counts.final is None:
        next_steps.append(RETRAIN_ADVICE)
    return next_steps


def describe_interval_scope(seed_count: int) -> str:
    """Return which sources of variance the confidence intervals cover."""
    if seed_count > 1:
        return (
            f"The scores are means over {seed_count} training seeds. The confidence intervals come from a "
            "paired bootstrap over those documents, and include the variance between seeds. They do not "
            "cover label noise, the choice of training pages or the synthetic sample."
        )
    return (
        "The confidence intervals come from a paired bootstrap over those documents. They do not cover "
        "label noise, the choice of training pages, the synthetic sample, or the variance between training "
        "seeds, which needs several seeds."
    )


def format_score_difference(difference: ScoreDifference) -> str:
    points = f"{100 * difference.value:+.1f} points"
    if difference.lower_bound is None or difference.upper_bound is None:
        return points
    interval = f"{100 * difference.lower_bound:+.1f} to {100 * difference.upper_bound:+.1f}"
    return f"{points} (95% confidence interval {interval})"
