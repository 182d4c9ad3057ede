"""Evaluation on labeled pages, in both word orders."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from layoutsynth.core.class_names import find_class_indices
from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.lm.choices import Task, WordOrder
from layoutsynth.lm.data.labels import get_page_classes, get_page_fields, get_task_classes
from layoutsynth.lm.data.pages import WordPage
from layoutsynth.lm.field_matching import has_exact_span, normalize_whitespace, remove_whitespace
from layoutsynth.lm.model import Model
from layoutsynth.lm.outputs import PagePrediction
from layoutsynth.lm.prediction import predict_pages
from layoutsynth.lm.scores import ItemComparison, MatchCounts, ScoredItem, Scores


@dataclass(frozen=True, kw_only=True)
class LayoutLMMetrics:
    task: Task
    page_count: int
    scores_by_order: dict[WordOrder, Scores]
    match_counts_by_order: dict[WordOrder, MatchCounts]

    def to_dict(self) -> dict[str, Any]:
        """Return the scores in file order, as papers do, with those of the geometric order nested."""
        return {
            "task": self.task.value,
            "pages": self.page_count,
            **self.scores_by_order[WordOrder.FILE].to_dict(),
            "geometry": self.scores_by_order[WordOrder.GEOMETRY].to_dict(),
        }

    def compute_weighted_f1(self, word_order: WordOrder, page_weights: np.ndarray) -> float:
        """Return the F1 with each page counted `page_weights` times, as in a bootstrap resample."""
        counts = self.match_counts_by_order[word_order]
        true_positive_count = counts.true_positive_counts @ page_weights
        return float(2 * true_positive_count / max(1, counts.item_counts @ page_weights))


def evaluate(model: Model, corpus: Corpus, device: str = "auto") -> LayoutLMMetrics:
    """Score the predictions of `model` against the labels of `corpus`, in each word order."""
    task = model.metadata.task
    classes = model.metadata.classes
    if task != Task.PRETRAINING:  # `predict_pages` rejects that task
        _check_shared_classes(corpus, task, classes)
    pages = model.extract_pages(corpus)
    scores_by_order = {}
    match_counts_by_order = {}
    for word_order in WordOrder:
        predictions = predict_pages(model, corpus, pages, word_order, device)
        if task == Task.ENTITIES:
            comparison, scores = score_entities(pages, predictions, word_order, classes)
        elif task == Task.FIELDS:
            comparison, scores = _score_fields(corpus, pages, predictions, word_order, classes)
        else:
            comparison, scores = _score_page_classes(corpus, predictions, classes)
        scores_by_order[word_order] = scores
        match_counts_by_order[word_order] = comparison.count_per_page(len(pages))
    return LayoutLMMetrics(
        task=task,
        page_count=len(corpus),
        scores_by_order=scores_by_order,
        match_counts_by_order=match_counts_by_order,
    )


def score_entities(
    pages: Sequence[WordPage],
    predictions: Sequence[PagePrediction],
    word_order: WordOrder,
    classes: Sequence[str],
) -> tuple[ItemComparison, Scores]:
    """Compare entities by class and exact word set. Only those contiguous in `word_order` are attainable."""
    ground_truth = []
    contiguous_count = 0
    for page_index, page in enumerate(pages):
        word_positions = np.argsort(page.get_word_indices(word_order))
        for entity_index, label in enumerate(_canonicalize_names(page.entity_classes, classes)):
            word_indices = page.get_entity_words(entity_index)
            ground_truth.append(ScoredItem(label, page_index, frozenset(word_indices.tolist())))
            if np.ptp(word_positions[word_indices]) + 1 == len(word_indices):
                contiguous_count += 1
    predicted_items = [
        ScoredItem(entity.label, page_index, frozenset(entity.word_indices))
        for page_index, prediction in enumerate(predictions)
        for entity in prediction.entities
    ]
    comparison = ItemComparison(ground_truth, predicted_items)
    word_comparison = comparison.transform_items(_split_into_words)
    word_f1_values = [
        word_comparison.select_label(label).f1 for label in {item.label for item in ground_truth}
    ]
    return comparison, comparison.compute_scores(
        word_f1=fmean(word_f1_values) if word_f1_values else 0.0,
        max_recall=contiguous_count / max(1, len(ground_truth)),
        per_class=comparison.compute_class_scores(),
    )


def _score_fields(
    corpus: Corpus,
    pages: Sequence[WordPage],
    predictions: Sequence[PagePrediction],
    word_order: WordOrder,
    classes: Sequence[str],
) -> tuple[ItemComparison, Scores]:
    """Compare fields by exact text. Only values that equal a span of the page's words are attainable."""
    ground_truth = [
        ScoredItem(label, page_index, normalize_whitespace(value))
        for page_index, fields in enumerate(get_page_fields(corpus))
        for label, value in zip(_canonicalize_names(fields, classes), fields.values(), strict=True)
    ]
    predicted_items = [
        ScoredItem(entity.label, page_index, normalize_whitespace(entity.text))
        for page_index, prediction in enumerate(predictions)
        for entity in prediction.entities
    ]
    unattainable_fields = {
        (item.label, item.page_index)
        for item in ground_truth
        if not has_exact_span(pages[item.page_index], word_order, item.content)
    }

    def remove_spaces(items: list[ScoredItem]) -> list[ScoredItem]:
        return [item._replace(content=remove_whitespace(item.content)) for item in items]

    def select_attainable(items: list[ScoredItem]) -> list[ScoredItem]:
        return [item for item in items if (item.label, item.page_index) not in unattainable_fields]

    comparison = ItemComparison(ground_truth, predicted_items)
    return comparison, comparison.compute_scores(
        f1_ignoring_spaces=comparison.transform_items(remove_spaces).f1,
        f1_where_attainable=comparison.transform_items(select_attainable).f1,
        max_recall=1 - len(unattainable_fields) / max(1, len(ground_truth)),
        per_class=comparison.compute_class_scores(),
    )


def _score_page_classes(
    corpus: Corpus, predictions: Sequence[PagePrediction], classes: Sequence[str]
) -> tuple[ItemComparison, Scores]:
    true_labels = _canonicalize_names(get_page_classes(corpus), classes)
    comparison = ItemComparison(
        [ScoredItem(label, page_index, None) for page_index, label in enumerate(true_labels)],
        [
            ScoredItem(prediction.label or "", page_index, None)
            for page_index, prediction in enumerate(predictions)
        ],
    )
    return comparison, Scores(accuracy=comparison.recall, per_class=comparison.compute_class_scores())


def _check_shared_classes(corpus: Corpus, task: Task, model_classes: Sequence[str]) -> None:
    corpus_classes = get_task_classes(corpus, task)
    if all(index < 0 for index in find_class_indices(corpus_classes, model_classes)):
        raise InputError(
            f"the model's classes ({', '.join(model_classes)}) include none of {corpus.origin} "
            f"({', '.join(corpus_classes)}); rename the dataset's classes to match"
        )


def _split_into_words(entities: list[ScoredItem]) -> Iterator[ScoredItem]:
    for entity in entities:
        for word_index in entity.content:
            yield entity._replace(content=word_index)


def _canonicalize_names(names: Iterable[str], classes: Sequence[str]) -> list[str]:
    """Return `names` with the spelling that they have in `classes`. Other names are unchanged."""
    names = list(names)
    indices = find_class_indices(names, classes)
    return [classes[index] if index >= 0 else name for name, index in zip(names, indices, strict=True)]
