"""The results of scoring, with their JSON and table forms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from layoutsynth.metrics.emd.distance import DocEMD


@dataclass(frozen=True, kw_only=True)
class MetricResult:
    """The values of one metric. A value is None if it is undefined or was not requested."""

    description: str
    value: float | None  # over all pages, up to `max_pages` per set
    real_value: float | None  # between two disjoint sets of real pages
    gated_value: float | None = None  # `value` at the set size of `real_value` and `threshold`
    threshold: float | None = None  # the highest `gated_value` that passes; None if the metric is not gated
    lower_threshold: float | None = None  # the lowest that passes; None if a low value is no fault
    corrupted_value: float | None = None  # of corrupted real pages
    standard_error: float | None = None  # of `value`
    classes: tuple[str, ...] = ()  # those that the values refer to, for a metric that is gated by class

    @property
    def passed(self) -> bool:
        return not self.is_too_high and not self.is_too_low

    @property
    def is_too_high(self) -> bool:
        if self.gated_value is None or self.threshold is None:
            return False
        return self.gated_value > self.threshold

    @property
    def is_too_low(self) -> bool:
        if self.gated_value is None or self.lower_threshold is None:
            return False
        return self.gated_value < self.lower_threshold

    def to_dict(self) -> dict[str, Any]:
        """Return this metric's entry in `score --json`. The keys are a stored format."""
        entry: dict[str, Any] = {"value": self.value, "judged": self.gated_value, "real": self.real_value}
        if self.threshold is not None:
            entry |= {"limit": self.threshold, "damaged": self.corrupted_value, "passed": self.passed}
        if self.lower_threshold is not None:
            entry["lower_limit"] = self.lower_threshold
        if self.classes:
            entry["classes"] = list(self.classes)
        if self.standard_error is not None:
            entry["spread"] = self.standard_error
        return entry


@dataclass(frozen=True, kw_only=True)
class ScoredPageCounts:
    generated: int
    real: int
    gated: int  # per set, in the comparison with the thresholds

    def to_dict(self) -> dict[str, int]:
        return {"generated": self.generated, "real": self.real, "judged": self.gated}


@dataclass(frozen=True, kw_only=True)
class Score:
    """All metrics of one set of generated pages, and whether it passed the gate."""

    metrics: dict[str, MetricResult]
    notes: list[str]
    page_counts: ScoredPageCounts
    worst_pages: list[int]  # indices of generated pages, worst first
    worst_page_metrics: list[str] = field(default_factory=list)  # the metric that selected each of them
    doc_emd: DocEMD | None = None  # the terms of the metric `doc_emd`, by class

    @property
    def passed(self) -> bool:
        return all(metric.passed for metric in self.metrics.values())

    def failures(self) -> list[str]:
        """Return one sentence per failed metric."""
        return [_describe_failure(name, metric) for name, metric in self.metrics.items() if not metric.passed]

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `score --json`. The keys are a stored format."""
        return {
            "passed": self.passed,
            "metrics": {name: metric.to_dict() for name, metric in self.metrics.items()},
            "doc_emd_by_class": {
                name: {"geometry": geometry, "penalty": penalty}
                for name, geometry, penalty in self._list_class_terms()
            },
            "pages": self.page_counts.to_dict(),
            "failures": self.failures(),
            "worst_pages": self.worst_pages,
            "worst_by": self.worst_page_metrics,
            "notes": self.notes,
        }

    def table(self) -> list[list[str]]:
        """Return a header row and one row per metric."""
        counts = self.page_counts
        gated_title = f"At {counts.gated} pages"
        header = ["Metric", "Value", gated_title, "Real", "Threshold", "Gate", "Description"]
        rows = [header, *(_build_metric_row(name, metric) for name, metric in self.metrics.items())]
        if counts.generated == counts.real == counts.gated:
            redundant_column = header.index(gated_title)
            for row in rows:
                del row[redundant_column]
        return rows

    def build_class_table(self) -> list[list[str]]:
        """Return a header row and one row of Doc-EMD terms per class."""
        rows = [
            [name, _format_number(geometry), _format_number(penalty)]
            for name, geometry, penalty in self._list_class_terms()
        ]
        return [["Class", "Doc-EMD geometry", "Doc-EMD penalty"], *rows]

    def _list_class_terms(self) -> list[tuple[str, float, float]]:
        if self.doc_emd is None:
            return []
        penalties = self.doc_emd.penalty_by_class
        return [
            (name, geometry, penalties[name]) for name, geometry in self.doc_emd.geometry_by_class.items()
        ]


def side_by_side(scores: Mapping[str, Score]) -> list[list[str]]:
    """Return a table with one column per score, and a last column with the first score's real values."""
    first_score = next(iter(scores.values()))
    set_sizes = [f"{score.page_counts.generated} x {score.page_counts.real}" for score in scores.values()]
    real_set_sizes = f"{first_score.page_counts.gated} x {first_score.page_counts.gated}"
    rows = [["Metric", *scores, "Real"], ["pages", *set_sizes, real_set_sizes]]
    # Only the sets with images have the metrics of pixels.
    metrics = first_score.metrics | {
        name: metric
        for score in scores.values()
        for name, metric in score.metrics.items()
        if name not in first_score.metrics
    }
    for name, metric in metrics.items():
        cells = [_format_value_with_failure(score.metrics.get(name)) for score in scores.values()]
        rows.append([name, *cells, _format_number(metric.real_value)])
    rows.append(["gate", *(_format_status(score.passed) for score in scores.values()), ""])
    return rows


def _describe_failure(name: str, metric: MetricResult) -> str:
    if metric.is_too_low:
        violation = f"below the lower threshold of {_format_number(metric.lower_threshold)}"
    else:
        violation = f"above the threshold of {_format_number(metric.threshold)}"
    return (
        f"{name} ({metric.description}) is {_format_number(metric.gated_value)}, {violation}; "
        f"real pages score {_format_number(metric.real_value)}."
    )


def _build_metric_row(name: str, metric: MetricResult) -> list[str]:
    is_gated = metric.threshold is not None
    return [
        name,
        _format_value(metric),
        _format_number(metric.gated_value),
        _format_number(metric.real_value),
        _format_thresholds(metric) if is_gated else "",
        _format_status(metric.passed) if is_gated else "",
        metric.description,
    ]


def _format_thresholds(metric: MetricResult) -> str:
    if not metric.lower_threshold:
        return _format_number(metric.threshold)
    return f"{_format_number(metric.lower_threshold)} to {_format_number(metric.threshold)}"


def _format_status(passed: bool) -> str:
    return "pass" if passed else "FAIL"


def _format_value_with_failure(metric: MetricResult | None) -> str:
    if metric is None:
        return _format_number(None)
    return _format_value(metric) if metric.passed else f"{_format_value(metric)} FAIL"


def _format_value(metric: MetricResult) -> str:
    if metric.standard_error is None:
        return _format_number(metric.value)
    return f"{_format_number(metric.value)} ± {_format_number(metric.standard_error)}"


def _format_number(number: float | None) -> str:
    if number is None:
        return "n/a"
    return f"{number:.4f}" if abs(number) < 1 else f"{number:.2f}"
