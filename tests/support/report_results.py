"""Builders of run results for report tests."""

from layoutsynth.report.results import (
    ArmResult,
    ClassResult,
    ComparisonResults,
    FinalDetectorResult,
    GateResult,
    PageCounts,
    RecipeSummary,
    ScoreDifference,
)

REAL_MAP50 = 0.5
IMPROVEMENT = ScoreDifference(value=0.05, lower_bound=0.01, upper_bound=0.09, by_seed=[0.05])
REGRESSION = ScoreDifference(value=-0.05, lower_bound=-0.09, upper_bound=-0.01, by_seed=[-0.05])
INSIGNIFICANT = ScoreDifference(value=0.05, lower_bound=-0.01, upper_bound=0.11, by_seed=[0.05])
WITHOUT_INTERVAL = ScoreDifference(value=0.3, lower_bound=None, upper_bound=None, by_seed=[0.3])


def build_comparison_results(
    mixed,
    synthetic=INSIGNIFICANT,
    *,
    uses_starter_pages=False,
    failures=(),
    fold_count=None,
    final_page_count=None,
):
    differences = {"synthetic": synthetic, "mixed": mixed}
    arms = {
        name: _build_arm_result(REAL_MAP50 + difference.value) for name, difference in differences.items()
    }
    return ComparisonResults(
        uses_starter_pages=uses_starter_pages,
        settings={"preset": "small", "folds": fold_count},
        engine="torchvision",
        generator_description="fitted to the training pages",
        page_counts=PageCounts(train=40, test=10, test_documents=5, synthetic=100, final=final_page_count),
        gate=GateResult(passed=not failures, failures=list(failures)),
        notes=[],
        arms={"real": _build_arm_result(REAL_MAP50), **arms},
        differences=differences,
        final=FinalDetectorResult(
            arm_name="mixed",
            map50=0.55,
            lower_bound=0.45,
            upper_bound=0.65,
            score_threshold=0.35,
            precision=0.8,
            recall=4 / 7,
            error_counts={"missed": 5, "spurious": 1, "wrong class": 1},
            classes=["text", "figure"],
            confusion_matrix=[[5, 1, 1], [0, 3, 4], [1, 0, 0]],
        ),
        recipe=RecipeSummary(
            is_spliced=True,
            typeset_fraction=0.85,
            initial_synthetic_fraction=1.0,
            final_synthetic_fraction=0.4,
            step_count=20,
        ),
    )


def _build_arm_result(map50):
    return ArmResult(
        map50=map50,
        map=map50 / 2,
        per_class={
            name: ClassResult(ap50=map50, ap=map50 / 2, box_count=box_count)
            for name, box_count in {"text": 10, "figure": 9}.items()
        },
        untested_classes=["table"],
        train_page_count=40,
        precisions=[1.0, 0.5, 0.0],
        steps=[10, 20],
        losses=[2.0, 1.0],
        map50_by_seed=[map50],
    )
