"""Pages as sequences of words, each with a box and an entity index."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from layoutsynth.core.class_names import get_class_key
from layoutsynth.core.corpus import NON_ENTITY_CLASS, Corpus, Word
from layoutsynth.errors import InputError
from layoutsynth.lm.choices import WordOrder
from layoutsynth.lm.data.reading_order import compute_reading_order
from layoutsynth.runtime.progress import create_progress_bar

GRID_SIZE = 1000  # LayoutLM's coordinates are integers from 0 to this value
NO_ENTITY = -1
MAX_WORDS_PER_PAGE = 50_000
BLANK_PATTERN = re.compile(r"[\s\x00-\x1f\x7f\xad\u200b-\u200f\u2060\ufeff]*")
# A page is rejected if its invalid boxes exceed both the count and the fraction.
TOLERATED_INVALID_BOX_COUNT = 5
MAX_INVERTED_FRACTION = 0.5
MAX_OFF_PAGE_FRACTION = 0.25


@dataclass(frozen=True, eq=False, kw_only=True)
class WordPage:
    """A page with `N` words."""

    texts: list[str]
    boxes: np.ndarray  # (N, 4) in pixels, with sorted corners and clipped to the page
    size: np.ndarray  # width and height in pixels
    entity_indices: np.ndarray  # (N,) indices into `entity_classes`, or NO_ENTITY
    entity_classes: list[str]
    source_word_indices: np.ndarray  # (N,) the index of each word before `split_words`

    @cached_property
    def _reading_order(self) -> np.ndarray:
        return compute_reading_order(self.boxes)

    def get_word_indices(self, word_order: WordOrder) -> np.ndarray:
        """Return the indices of all words, sorted in `word_order`."""
        if word_order == WordOrder.GEOMETRY:
            return self._reading_order
        return np.arange(len(self.texts))

    def get_entity_words(self, entity_index: int) -> np.ndarray:
        return np.flatnonzero(self.entity_indices == entity_index)

    def join_text(self, word_indices: np.ndarray) -> str:
        """Return the text of these words, without spaces between the pieces of one source word."""
        boundaries = np.flatnonzero(np.diff(self.source_word_indices[word_indices])) + 1
        source_words = np.split(word_indices, boundaries)
        return " ".join("".join(self.texts[index] for index in pieces) for pieces in source_words)

    def split_words(self, piece_pattern: re.Pattern[str]) -> "WordPage":
        """Split each word into the matches of `piece_pattern`, and its box in proportion to their lengths."""
        pieces = [
            (word_index, *match.span())
            for word_index, text in enumerate(self.texts)
            for match in piece_pattern.finditer(text)
        ]
        if len(pieces) == len(self.texts):
            return self
        word_indices, starts, stops = np.array(pieces).T
        boxes = self.boxes[word_indices]
        lefts = boxes[:, 0].copy()
        text_lengths = np.array([len(text) for text in self.texts])
        character_widths = (boxes[:, 2] - lefts) / text_lengths[word_indices]
        boxes[:, 0] = lefts + starts * character_widths
        boxes[:, 2] = lefts + stops * character_widths
        return replace(
            self,
            texts=[self.texts[word_index][start:stop] for word_index, start, stop in pieces],
            boxes=boxes,
            entity_indices=self.entity_indices[word_indices],
            source_word_indices=word_indices,
        )


def extract_word_pages(corpus: Corpus) -> list[WordPage]:
    """Return the non-blank words of each page. A region is an entity unless it has `NON_ENTITY_CLASS`."""
    words_by_region = corpus.get_box_field("words")
    pages = []
    with create_progress_bar("Reading words", len(corpus), "pages") as progress_bar:
        for page_index in range(len(corpus)):
            page_regions = words_by_region[corpus.layouts.get_box_slice(page_index)]
            pages.append(_build_word_page(corpus, page_index, page_regions))
            progress_bar.update()
    return pages


def check_has_words(corpus: Corpus) -> None:
    if corpus.words is None or not any(corpus.words):
        raise InputError(f"{corpus.origin} has no `words` in its annotations, which LayoutLM requires")


def normalize_to_grid(boxes: np.ndarray, page_size: np.ndarray) -> np.ndarray:
    return (GRID_SIZE * boxes / np.tile(page_size, 2)).clip(0, GRID_SIZE).astype(np.int64)


def _build_word_page(corpus: Corpus, page_index: int, words_by_region: np.ndarray) -> WordPage:
    _, labels = corpus.layouts.page(page_index)
    words: list[Word] = []
    entity_indices: list[int] = []
    entity_classes: list[str] = []
    for region_words, label in zip(words_by_region, labels.tolist(), strict=True):
        visible_words = [word for word in region_words or () if not BLANK_PATTERN.fullmatch(word[0])]
        if not visible_words:
            continue
        class_name = corpus.layouts.classes[label]
        entity_index = NO_ENTITY
        if get_class_key(class_name) != NON_ENTITY_CLASS:
            entity_index = len(entity_classes)
            entity_classes.append(class_name)
        words += visible_words
        entity_indices += [entity_index] * len(visible_words)
    page_name = f"{corpus.origin}: {corpus.file_names[page_index]}"
    if len(words) > MAX_WORDS_PER_PAGE:
        raise InputError(
            f"{page_name} has {len(words):,} words; the maximum is {MAX_WORDS_PER_PAGE:,} per page"
        )
    page_size = corpus.layouts.sizes[page_index]
    corners = np.array([word[1:] for word in words], np.float32).reshape(-1, 2, 2)
    _validate_corners(corners, page_size, page_name)
    return WordPage(
        texts=[word[0].strip().encode(errors="replace").decode() for word in words],  # no lone surrogates
        boxes=np.sort(corners, axis=1).clip(0, page_size).reshape(-1, 4).astype(np.float32),
        size=page_size,
        entity_indices=np.array(entity_indices, np.int32),
        entity_classes=entity_classes,
        source_word_indices=np.arange(len(words), dtype=np.int32),
    )


def _validate_corners(corners: np.ndarray, page_size: np.ndarray, page_name: str) -> None:
    """Reject `corners (N, 2, 2)` that use another convention or unit. A few invalid boxes are tolerated."""
    word_count = len(corners)
    if np.isnan(corners).any():
        raise InputError(f"{page_name} has a word whose box contains NaN; repair or remove it")
    is_inverted = (corners[:, 0] > corners[:, 1]).any(axis=1)
    if is_inverted.sum() > max(TOLERATED_INVALID_BOX_COUNT, MAX_INVERTED_FRACTION * word_count):
        raise InputError(
            f"{page_name}: most word boxes are inverted; expected x0, y0, x1, y1 from the top left"
        )
    is_off_page = (corners.min(axis=1) > page_size).any(axis=1) | (corners.max(axis=1) < 0).any(axis=1)
    exceeds_page = is_off_page.sum() > max(TOLERATED_INVALID_BOX_COUNT, MAX_OFF_PAGE_FRACTION * word_count)
    is_normalized = word_count > 1 and 0 < corners.max() <= 1
    if exceeds_page or is_normalized:
        max_x, max_y = corners.max(axis=(0, 1))
        raise InputError(
            f"{page_name} is {page_size[0]} x {page_size[1]} pixels, but its word boxes extend to "
            f"{max_x:g} x {max_y:g}; expected coordinates in page pixels"
        )
