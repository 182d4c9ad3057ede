"""Predictions, and their conversion to JSON and to a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts


@dataclass(frozen=True, kw_only=True)
class Entity:
    label: str
    text: str
    box: tuple[float, ...]  # x0, y0, x1, y1 in page pixels
    score: float  # the geometric mean of the probabilities of its tags
    word_indices: tuple[int, ...]  # indices among the page's non-blank words


@dataclass(frozen=True)
class PagePrediction:
    """The entities of a page, the best entity for each of its fields, or its class with a probability."""

    entities: Sequence[Entity] = ()
    label: str | None = None
    score: float | None = None


def predictions_to_json(predictions: Sequence[PagePrediction], corpus: Corpus) -> list[dict[str, Any]]:
    """Return one record for each page. The keys are a public format."""
    records = []
    page_sizes = corpus.layouts.sizes.tolist()
    for prediction, file_name, (width, height) in zip(
        predictions, corpus.file_names, page_sizes, strict=True
    ):
        record = {"file_name": file_name, "width": width, "height": height}
        if prediction.label is None:
            record["entities"] = [
                {"label": entity.label, "text": entity.text, "box": entity.box, "score": entity.score}
                for entity in prediction.entities
            ]
        else:
            record |= {"class": prediction.label, "score": prediction.score}
        records.append(record)
    return records


def predictions_to_corpus(
    predictions: Sequence[PagePrediction], corpus: Corpus, classes: Sequence[str]
) -> Corpus:
    """Return `corpus` with one region for each entity. A classified page is a single region."""
    regions_by_page = []
    for prediction, page_size in zip(predictions, corpus.layouts.sizes.tolist(), strict=True):
        if prediction.label is None:
            boxes = [entity.box for entity in prediction.entities]
            labels = [classes.index(entity.label) for entity in prediction.entities]
        else:
            boxes = [(0, 0, *page_size)]
            labels = [classes.index(prediction.label)]
        regions_by_page.append((boxes, labels))
    layouts = Layouts.from_pages(regions_by_page, corpus.layouts.sizes, classes)
    return replace(corpus, layouts=layouts, crowd=None, scores=None, words=None, sources=None)
