"""Precision, recall and F1 of exact matches between predictions and ground truth."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np


class Scores(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The JSON schema of the scores for one word order or class. Those of other tasks are `None`."""

    f1: float | None = msgspec.field(name="f1", default=None)
    precision: float | None = msgspec.field(name="precision", default=None)
    recall: float | None = msgspec.field(name="recall", default=None)
    support: int | None = msgspec.field(name="support", default=None)
    word_f1: float | None = msgspec.field(name="word_f1", default=None)  # macro average over classes
    f1_ignoring_spaces: float | None = msgspec.field(name="f1_ignoring_spaces", default=None)
    f1_where_attainable: float | None = msgspec.field(name="f1_where_attainable", default=None)
    max_recall: float | None = msgspec.field(name="ceiling", default=None)  # for a perfect tagger
    accuracy: float | None = msgspec.field(name="accuracy", default=None)
    per_class: "dict[str, Scores] | None" = msgspec.field(name="per_class", default=None)

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class ScoredItem(NamedTuple):
    """An entity, field or page class. A prediction is correct if it equals an item of the ground truth."""

    label: str
    page_index: int
    content: Any  # hashable: word indices, a text, or None


class MatchCounts(NamedTuple):
    """The numerator and denominator of F1, for each page."""

    true_positive_counts: np.ndarray
    item_counts: np.ndarray  # ground truth and predictions together


@dataclass(frozen=True)
class ItemComparison:
    ground_truth: list[ScoredItem]
    predictions: list[ScoredItem]

    @cached_property
    def true_positives(self) -> list[ScoredItem]:
        return list((Counter(self.ground_truth) & Counter(self.predictions)).elements())

    @property
    def f1(self) -> float:
        return 2 * len(self.true_positives) / max(1, len(self.ground_truth) + len(self.predictions))

    @property
    def precision(self) -> float:
        return len(self.true_positives) / max(1, len(self.predictions))

    @property
    def recall(self) -> float:
        return len(self.true_positives) / max(1, len(self.ground_truth))

    def transform_items(
        self, transform: Callable[[list[ScoredItem]], Iterable[ScoredItem]]
    ) -> "ItemComparison":
        """Return the comparison after applying `transform` to both the ground truth and the predictions."""
        return ItemComparison(list(transform(self.ground_truth)), list(transform(self.predictions)))

    def select_label(self, label: str) -> "ItemComparison":
        return self.transform_items(lambda items: (item for item in items if item.label == label))

    def compute_scores(self, **task_scores: Any) -> Scores:
        """Return F1, precision, recall and support, together with `task_scores`."""
        return Scores(
            f1=self.f1,
            precision=self.precision,
            recall=self.recall,
            support=len(self.ground_truth),
            **task_scores,
        )

    def compute_class_scores(self) -> dict[str, Scores]:
        labels = sorted({item.label for item in self.ground_truth + self.predictions})
        return {label: self.select_label(label).compute_scores() for label in labels}

    def count_per_page(self, page_count: int) -> MatchCounts:
        def count_items(items: list[ScoredItem]) -> np.ndarray:
            return np.bincount([item.page_index for item in items], minlength=page_count)

        return MatchCounts(
            count_items(self.true_positives), count_items(self.ground_truth + self.predictions)
        )
