"""The results of a run, and the schema of `report.json`. `field(name=...)` gives a stored key."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import mean
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, field

from layoutsynth.core.corpus import Corpus

FORMAT_VERSION = 1
MIN_TEST_BOX_COUNT = 10  # With fewer, one box changes a class's recall by more than 10 points.
PRETRAINING_ARMS = ("without", "with")


class ReportHeader(Struct, frozen=True, kw_only=True):
    """The keys of `report.json` that precede the results."""

    kind: Literal["comparison", "pretraining"]
    format_version: int = FORMAT_VERSION
    created_at: datetime = field(
        name="created", default_factory=lambda: datetime.now().astimezone().replace(microsecond=0)
    )
    summary: list[str]
    # A comparison always has this key, which is null if no detector was trained.
    best_arm: str | msgspec.UnsetType | None = field(name="recommended", default=msgspec.UNSET)


class PageCounts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    train: int
    test: int
    test_documents: int
    synthetic: int | None = None
    final: int | None = None  # training pages of the detector that was retrained on all labelled pages


class ScoreDifference(Struct, frozen=True, kw_only=True):
    """An arm's score minus the baseline's. The 95% confidence interval needs enough test documents."""

    value: float
    lower_bound: float | None = field(name="low")
    upper_bound: float | None = field(name="high")
    by_seed: list[float] = field(default_factory=list)

    @property
    def is_improvement(self) -> bool:
        """Whether the confidence interval lies above zero."""
        return self.lower_bound is not None and self.lower_bound > 0

    @property
    def is_significant(self) -> bool:
        """Whether the confidence interval excludes zero."""
        return self.is_improvement or (self.upper_bound is not None and self.upper_bound < 0)


class ClassResult(Struct, frozen=True, kw_only=True):
    ap50: float
    ap: float
    box_count: int = field(name="boxes")

    @property
    def has_too_few_boxes(self) -> bool:
        return self.box_count < MIN_TEST_BOX_COUNT


class ArmResult(Struct, frozen=True, kw_only=True):
    """One arm's detector on the test pages, averaged over training seeds."""

    map50: float
    map: float
    per_class: dict[str, ClassResult]
    untested_classes: list[str] = field(name="left_out")  # classes without test boxes
    train_page_count: int = field(name="pages")
    precisions: list[float]  # at evenly spaced recalls from 0 to 1, averaged over classes
    steps: list[int]  # the training steps at which `losses` were recorded
    losses: list[float]
    map50_by_seed: list[float] = field(default_factory=list)


class FinalDetectorResult(Struct, frozen=True, kw_only=True):
    """The recommended arm's detector with the first seed, on the test pages and before any retraining."""

    arm_name: str = field(name="arm")
    map50: float
    lower_bound: float | None = field(name="low")  # of the 95% confidence interval of `map50`
    upper_bound: float | None = field(name="high")
    score_threshold: float
    precision: float  # This and the following fields are measured at `score_threshold`.
    recall: float
    error_counts: dict[str, int] = field(name="errors")
    classes: list[str]
    # Rows are the true `classes`, and columns the detected ones. The last of each counts unmatched boxes.
    confusion_matrix: list[list[int]] = field(name="confusion")

    def describe_interval(self) -> str:
        if self.lower_bound is None:
            return "too few test documents for a confidence interval"
        return f"95% confidence interval {self.lower_bound:.3f} to {self.upper_bound:.3f}"


class UntunedResult(Struct, frozen=True, kw_only=True):
    """The initial detector without fine-tuning, on the classes that it can be matched to."""

    map50: float
    map: float
    per_class: dict[str, ClassResult]
    matches: dict[str, str]  # the initial detector's class for each matched class


class GateResult(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The gate's result, with the keys of `Score.to_dict`."""

    passed: bool
    metrics: dict[str, Any] = field(default_factory=dict)
    doc_emd_by_class: dict[str, Any] = field(default_factory=dict)
    page_counts: dict[str, int] = field(name="pages", default_factory=dict)
    failures: list[str] = field(default_factory=list)
    worst_pages: list[int] = field(default_factory=list)
    worst_page_metrics: list[str] = field(name="worst_by", default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_dict(cls, score: dict[str, Any]) -> Self:
        return msgspec.convert(score, cls)


class RecipeSummary(Struct, frozen=True, kw_only=True):
    """How the synthetic pages were generated, and how the mixed arm sampled them."""

    is_spliced: bool = field(name="spliced")
    typeset_fraction: float = field(name="typeset")
    initial_synthetic_fraction: float = field(name="first_share")
    final_synthetic_fraction: float = field(name="last_share")
    step_count: int = field(name="steps")


class ComparisonSettings(Struct, frozen=True, kw_only=True):
    """The parameters of the `synth` flow that the report's text depends on."""

    preset: str
    start_name: str = field(name="start", default="imagenet")
    generator: str | None = None
    fold_count: int | None = field(name="folds")


class ComparisonResults(Struct, frozen=True, kw_only=True):
    """The results of the `synth` flow. `arms` and `differences` are empty if the gate stopped the run."""

    uses_starter_pages: bool = field(name="starter")
    settings: dict[str, Any]  # the flow's parameters, stored verbatim
    engine: str
    generator_description: str = field(name="generator")
    page_counts: PageCounts = field(name="pages")
    gate: GateResult
    notes: list[str]
    arms: dict[str, ArmResult] = field(default_factory=dict)
    differences: dict[str, ScoreDifference] = field(name="gains", default_factory=dict)  # from the real arm
    final: FinalDetectorResult | None = None
    untuned: UntunedResult | None = None
    recipe: RecipeSummary
    stage_seconds: dict[str, float] = field(name="seconds", default_factory=dict)

    def parse_settings(self) -> ComparisonSettings:
        return msgspec.convert(self.settings, ComparisonSettings)


@dataclass(frozen=True, kw_only=True)
class ReportFigures:
    """What a comparison's `report.html` shows in addition to its results."""

    gate_table: list[list[str]]
    generated_layouts: Corpus  # the worst ones, if the gate failed
    real_pages: Corpus
    synthetic_pages: Corpus | None = None
    worst_test_pages: Corpus | None = None  # with the detections of the best arm
    worst_page_captions: Sequence[str] = ()  # one for each box of `worst_test_pages`


class ClassF1(Struct, frozen=True, kw_only=True):
    f1: float
    support: int


class F1Scores(Struct, frozen=True, kw_only=True):
    """The part of one LayoutLM evaluation, in one word order, that the report shows."""

    f1: float
    per_class: dict[str, ClassF1]


class PretrainingSettings(Struct, frozen=True, kw_only=True):
    """The parameters of the `lm` flow that the report's text depends on."""

    initial_model: str = field(name="start")
    tag_regions: bool


class PretrainingResults(Struct, frozen=True, kw_only=True):
    """The results of the `lm` flow."""

    uses_starter_pages: bool = field(name="starter")
    settings: dict[str, Any]  # the flow's parameters, stored verbatim
    page_counts: PageCounts = field(name="pages")
    notes: list[str]
    differences: dict[str, ScoreDifference] = field(name="gains")  # in F1, by word order
    arms: dict[str, list[dict[str, Any]]]  # `LayoutLMMetrics.to_dict` for each seed, stored verbatim

    def parse_settings(self) -> PretrainingSettings:
        return msgspec.convert(self.settings, PretrainingSettings)

    def parse_scores(self, arm_name: str, word_order: str) -> list[F1Scores]:
        """Return each seed's scores. An evaluation has the file order at its top level, and nests others."""
        evaluations = self.arms[arm_name]
        if word_order != "file":
            evaluations = [evaluation[word_order] for evaluation in evaluations]
        return msgspec.convert(evaluations, list[F1Scores])

    def compute_mean_f1(self, arm_name: str, word_order: str) -> float:
        return mean(scores.f1 for scores in self.parse_scores(arm_name, word_order))
