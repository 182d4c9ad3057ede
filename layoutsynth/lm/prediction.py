"""Inference with a fine-tuned model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched

import numpy as np
import torch

from layoutsynth.core.boxes import compute_enclosing_box
from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats import check_images
from layoutsynth.lm.bioes import decode_tags, extract_spans
from layoutsynth.lm.choices import Task, WordOrder, parse_choice
from layoutsynth.lm.data.pages import WordPage, normalize_to_grid
from layoutsynth.lm.data.windows import Window
from layoutsynth.lm.image_embeddings import reorder_features
from layoutsynth.lm.model import Model
from layoutsynth.lm.outputs import Entity, PagePrediction
from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.training.device import create_autocast, get_autocast_dtype, resolve_device

PAGES_PER_CHUNK = 64  # the windows of a chunk are batched by length
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 16_384}
SCORE_DECIMALS = 4
BOX_DECIMALS = 2


def predict(
    model: Model, corpus: Corpus, word_order: str = WordOrder.GEOMETRY, device: str = "auto"
) -> list[PagePrediction]:
    """Return a prediction for each page, from the words of all its regions. Their classes are ignored.

    Args:
        word_order: "geometry" sorts the words by their boxes, and "file" keeps their order.
    """
    word_order = parse_choice(WordOrder, word_order, "word_order")
    return predict_pages(model, corpus, model.extract_pages(corpus), word_order, device)


def predict_pages(
    model: Model, corpus: Corpus, pages: Sequence[WordPage], word_order: WordOrder, device: str
) -> list[PagePrediction]:
    """Return a prediction for each of `pages`, which `model.extract_pages(corpus)` returned."""
    if model.metadata.task == Task.PRETRAINING:
        raise InputError("the model is only pre-trained; fine-tune it for a task first")
    if model.image_embeddings:
        check_images(corpus)
    predictions = []
    with (
        create_progress_bar("Predicting", len(pages), "pages") as progress_bar,
        _inference_precision(model, resolve_device(device)),
    ):
        for chunk in batched(enumerate(pages), PAGES_PER_CHUNK):  # noqa: B911 (Python 3.12 has no `strict`)
            log_probabilities = _compute_page_log_probabilities(model, corpus, dict(chunk), word_order)
            for page_index, page in chunk:
                predictions.append(_decode_page(model, page, word_order, log_probabilities[page_index]))
            progress_bar.update(len(chunk))
    return predictions


def decode_entities(
    model: Model, page: WordPage, word_order: WordOrder, log_probabilities: np.ndarray
) -> list[Entity]:
    """Return the entities of `page`, from `log_probabilities (words, tags)` with rows in `word_order`."""
    word_indices = page.get_word_indices(word_order)
    if model.boundary_classifier:
        tags = decode_tags(log_probabilities, model.boundary_classifier.predict_log_odds(page, word_indices))
    else:
        tags = decode_tags(log_probabilities)
    tag_log_probabilities = log_probabilities[np.arange(len(tags)), tags]
    entities = []
    for label, start, stop in extract_spans(tags):
        entity_words = word_indices[start:stop]
        box = compute_enclosing_box(page.boxes[entity_words])
        score = float(np.exp(tag_log_probabilities[start:stop].mean()))
        entity = Entity(
            label=model.metadata.classes[label],
            text=page.join_text(entity_words),
            box=tuple(box.astype(float).round(BOX_DECIMALS).tolist()),
            score=round(score, SCORE_DECIMALS),
            word_indices=tuple(dict.fromkeys(page.source_word_indices[entity_words].tolist())),
        )
        entities.append(entity)
    return entities


@contextmanager
def _inference_precision(model: Model, device: torch.device) -> Iterator[None]:
    """Move `model` to `device` and cast its encoder's weights once, where autocast would for each batch."""
    model.to(device).eval()
    layers = [
        module for module in model.network.layoutlm.encoder.modules() if isinstance(module, torch.nn.Linear)
    ]
    original_data = {parameter: parameter.data for layer in layers for parameter in layer.parameters()}
    try:
        for parameter in original_data:
            parameter.data = parameter.data.to(get_autocast_dtype(device))
        with torch.inference_mode(), create_autocast(device):
            yield
    finally:
        for parameter, data in original_data.items():
            parameter.data = data
        model.cpu()


def _compute_page_log_probabilities(
    model: Model, corpus: Corpus, pages: dict[int, WordPage], word_order: WordOrder
) -> dict[int, np.ndarray]:
    """Return, by page index, a row for each word in `word_order`, or for each window in classification."""
    window_tokenizer = model.window_tokenizer
    page_tokens = window_tokenizer.tokenize_pages(list(pages.values()))
    windows: list[Window] = []
    image_features: list[torch.Tensor] = []
    window_slices = {}
    for (page_index, page), tokens in zip(pages.items(), page_tokens, strict=True):
        word_indices = page.get_word_indices(word_order)
        grid_boxes = normalize_to_grid(page.boxes, page.size)
        spans = window_tokenizer.compute_spans(tokens)
        window_slices[page_index] = slice(len(windows), len(windows) + len(spans))
        windows += [window_tokenizer.build_window(tokens, grid_boxes, word_indices, span) for span in spans]
        if model.image_embeddings:
            page_features = model.image_embeddings.extract_features(corpus, page_index, page)
            image_features += [reorder_features(page_features, word_indices)] * len(spans)
    rows_by_window = _compute_window_log_probabilities(model, windows, image_features)
    return {
        page_index: np.concatenate(rows_by_window[window_slice])
        for page_index, window_slice in window_slices.items()
    }


def _compute_window_log_probabilities(
    model: Model, windows: Sequence[Window], image_features: Sequence[torch.Tensor]
) -> list[np.ndarray]:
    rows_by_window: dict[int, np.ndarray] = {}
    for window_indices in _batch_by_length(windows, TOKENS_PER_BATCH[model.device.type]):
        batch = [windows[index] for index in window_indices]
        batch_features = [image_features[index] for index in window_indices] if image_features else []
        log_probabilities = model(batch, batch_features).log_softmax(1).numpy(force=True)
        if model.metadata.task == Task.CLASSES:
            batch_rows = np.split(log_probabilities, len(batch))
        else:
            batch_rows = _select_primary_words(log_probabilities, batch)
        rows_by_window.update(zip(window_indices, batch_rows, strict=True))
    return [rows_by_window[index] for index in range(len(windows))]


def _select_primary_words(word_rows: np.ndarray, windows: Sequence[Window]) -> list[np.ndarray]:
    """Split `word_rows` by window, and keep a word of an overlap only in the window where it is primary."""
    masks = [window.is_primary[window.is_word_start] for window in windows]
    boundaries = np.cumsum([len(mask) for mask in masks])[:-1]
    return [rows[mask] for rows, mask in zip(np.split(word_rows, boundaries), masks, strict=True)]


def _batch_by_length(windows: Sequence[Window], max_tokens: int) -> Iterator[list[int]]:
    """Yield batches of window indices, longest first, with at most `max_tokens` tokens after padding."""
    lengths = [len(window.token_ids) for window in windows]
    pending_indices = sorted(range(len(windows)), key=lambda index: -lengths[index])
    while pending_indices:
        batch_size = max(1, max_tokens // lengths[pending_indices[0]])
        yield pending_indices[:batch_size]
        del pending_indices[:batch_size]


def _decode_page(
    model: Model, page: WordPage, word_order: WordOrder, log_probabilities: np.ndarray
) -> PagePrediction:
    if model.metadata.task == Task.CLASSES:
        probabilities = torch.from_numpy(log_probabilities.mean(axis=0)).softmax(0)
        label = model.metadata.classes[probabilities.argmax()]
        return PagePrediction(label=label, score=round(float(probabilities.max()), SCORE_DECIMALS))
    entities = decode_entities(model, page, word_order, log_probabilities)
    if model.metadata.task == Task.FIELDS:
        entities = _select_best_per_label(entities)
    return PagePrediction(entities)


def _select_best_per_label(entities: list[Entity]) -> list[Entity]:
    best_by_label = {entity.label: entity for entity in sorted(entities, key=lambda entity: entity.score)}
    return [entity for entity in entities if best_by_label[entity.label] is entity]
