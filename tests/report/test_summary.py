import pytest
from msgspec.structs import replace

from layoutsynth.report.detector_report import summarize_results
from layoutsynth.report.results import GateResult, ScoreDifference
from layoutsynth.report.summary import (
    COPYING_REMEDY,
    CROSS_VALIDATION_ADVICE,
    FITTING_REMEDY,
    GENERATOR_REMEDY,
    MORE_SEEDS_ADVICE,
    RENDERING_REMEDY,
    RETRAIN_ADVICE,
    STARTER_PAGES_WARNING,
    STARTER_REMEDY,
    STEERING_REMEDY,
    describe_final_scores,
    format_verdict,
    list_next_steps,
    select_best_arm,
    select_gate_remedy,
)
from tests.support.report_results import (
    IMPROVEMENT,
    INSIGNIFICANT,
    REGRESSION,
    WITHOUT_INTERVAL,
    build_comparison_results,
)

LARGER_IMPROVEMENT = ScoreDifference(value=0.08, lower_bound=0.02, upper_bound=0.1, by_seed=[0.08])
LARGE_UNCERTAIN_DROP = ScoreDifference(value=-0.19, lower_bound=-0.4, upper_bound=0.01, by_seed=[-0.19])
TIE = ScoreDifference(value=0, lower_bound=0, upper_bound=0, by_seed=[0])


@pytest.mark.parametrize(
    ("difference", "expected_conclusion", "expected_arm"),
    [
        (IMPROVEMENT, "Synthetic pages helped.", "mixed"),
        (INSIGNIFICANT, "Synthetic pages raised the score by 5.0 points, but that is uncertain", "mixed"),
        (WITHOUT_INTERVAL, "30.0 points, but that is uncertain: there are too few test documents", "mixed"),
        (REGRESSION, "Synthetic pages hurt.", "real"),
        (LARGE_UNCERTAIN_DROP, "Synthetic pages lowered the score by 19.0 points", "real"),
        (TIE, "Synthetic pages did not change the score.", "real"),
    ],
)
def test_verdict_agrees_with_the_best_estimate(difference, expected_conclusion, expected_arm):
    verdict = format_verdict(build_comparison_results(difference, REGRESSION))
    assert expected_conclusion in verdict
    assert verdict.endswith(f"detectors/final: the {expected_arm} arm.")


def test_verdict_contains_scores_and_interval():
    verdict = format_verdict(build_comparison_results(IMPROVEMENT, REGRESSION))
    assert (
        "0.550 mAP@0.5 and the real arm 0.500: +5.0 points (95% confidence interval +1.0 to +9.0)" in verdict
    )


def test_best_arm_has_the_highest_score_whatever_its_interval():
    assert select_best_arm(build_comparison_results(IMPROVEMENT, WITHOUT_INTERVAL)) == "synthetic"
    assert select_best_arm(build_comparison_results(LARGER_IMPROVEMENT, IMPROVEMENT)) == "mixed"


def test_verdict_is_about_the_recommended_arm_and_states_a_drop_of_the_mixed_arm():
    verdict = format_verdict(build_comparison_results(REGRESSION, LARGER_IMPROVEMENT))
    assert verdict.startswith("Synthetic pages helped. The synthetic arm scores 0.580")
    assert "For the mixed arm it is -5.0 points" in verdict
    assert verdict.endswith("detectors/final: the synthetic arm.")


@pytest.mark.parametrize(
    ("failed_names", "generator", "expected_remedy"),
    [
        (["overlap"], "publaynet", GENERATOR_REMEDY),
        (["overlap", "steered_overlap"], None, FITTING_REMEDY),
        (["steered_overlap"], None, STEERING_REMEDY),
        (["rendered_blank_boxes"], "publaynet", RENDERING_REMEDY),
        (["near_copies"], None, COPYING_REMEDY),
    ],
)
def test_gate_remedy_depends_on_the_failed_metrics(failed_names, generator, expected_remedy):
    metrics = {"docsim": {}, "doc_emd": {"passed": True}} | {name: {"passed": False} for name in failed_names}
    results = build_comparison_results(IMPROVEMENT)
    settings = results.settings | {"generator": generator}
    results = replace(results, gate=GateResult(passed=False, metrics=metrics), settings=settings)
    assert select_gate_remedy(results) == expected_remedy


def test_gate_remedy_for_starter_pages_does_not_name_the_generator():
    results = build_comparison_results(IMPROVEMENT, uses_starter_pages=True)
    settings = results.settings | {"generator": "publaynet"}
    gate = GateResult(passed=False, metrics={"overlap": {"passed": False}})
    assert select_gate_remedy(replace(results, gate=gate, settings=settings)) == STARTER_REMEDY


def test_warnings_precede_verdict():
    results = build_comparison_results(INSIGNIFICANT, uses_starter_pages=True, failures=["overlap is 3."])
    assert summarize_results(results)[:3] == [
        STARTER_PAGES_WARNING,
        "The generated pages failed the gate: overlap is 3. The run continued.",
        format_verdict(results),
    ]


@pytest.mark.parametrize(
    ("difference", "uses_starter_pages", "expected_next_steps"),
    [
        (INSIGNIFICANT, False, [CROSS_VALIDATION_ADVICE, RETRAIN_ADVICE]),
        (WITHOUT_INTERVAL, False, [CROSS_VALIDATION_ADVICE, RETRAIN_ADVICE]),
        (IMPROVEMENT, False, [MORE_SEEDS_ADVICE, RETRAIN_ADVICE]),
        (replace(IMPROVEMENT, by_seed=[0.04, 0.06]), False, [RETRAIN_ADVICE]),
        (REGRESSION, True, [MORE_SEEDS_ADVICE]),
    ],
)
def test_next_steps_depend_on_significance_and_seed_count(
    difference, uses_starter_pages, expected_next_steps
):
    results = build_comparison_results(difference, uses_starter_pages=uses_starter_pages)
    assert list_next_steps(results) == expected_next_steps


def test_cross_validated_run_recommends_final_detector():
    results = build_comparison_results(INSIGNIFICANT, TIE, fold_count=5, final_page_count=50)
    assert list_next_steps(results) == []
    assert "detectors/final: the mixed arm, retrained on all 50 pages" in format_verdict(results)
    assert "measured before retraining" in describe_final_scores(results)
