"""Alignment of field values, such as a receipt's total, with the words of their page."""

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from layoutsynth.core.ragged import counts_to_offsets
from layoutsynth.lm.choices import WordOrder
from layoutsynth.lm.data.pages import NO_ENTITY, WordPage

# A value may start or end inside a word, as in "DATE:09/02/17" or "BHD(7283-M)".
WORD_PIECE_PATTERN = re.compile(r":|.[^:(]*?(?=[:(]|\.\Z|\Z)", re.S)
MIN_SIMILARITY = 0.8
BOUNDARY_CANDIDATE_COUNT = 4  # word boundaries that are tried at each end of a fuzzy match


class _FuzzyMatch(NamedTuple):
    similarity: float
    word_indices: np.ndarray


def normalize_whitespace(text: str) -> str:
    return " ".join(text.split())


def remove_whitespace(text: str) -> str:
    return "".join(text.split())


def add_field_entities(page: WordPage, fields: Mapping[str, str]) -> WordPage:
    """Return `page` with an entity at each exact match of a value, or else at its best fuzzy match."""
    entity_indices = np.full(len(page.texts), NO_ENTITY)
    entity_classes: list[str] = []
    for name in sorted(fields, key=lambda name: len(fields[name]), reverse=True):
        for word_indices in _find_value(page, fields[name]):
            if (entity_indices[word_indices] == NO_ENTITY).all():
                entity_indices[word_indices] = len(entity_classes)
                entity_classes.append(name)
    return replace(page, entity_indices=entity_indices, entity_classes=entity_classes)


def has_exact_span(page: WordPage, word_order: WordOrder, value: str) -> bool:
    """Return whether consecutive words equal `value`, without which a tagger cannot predict it."""
    return any(
        normalize_whitespace(page.join_text(word_indices)) == normalize_whitespace(value)
        for word_indices in _find_exact_matches(page, word_order, value)
    )


def _find_value(page: WordPage, value: str) -> list[np.ndarray]:
    for word_order in WordOrder:
        if matches := _find_exact_matches(page, word_order, value):
            return matches
    fuzzy_matches = [_find_fuzzy_match(page, word_order, value) for word_order in WordOrder]
    best_match = max(fuzzy_matches, key=attrgetter("similarity"))
    return [best_match.word_indices] if best_match.similarity >= MIN_SIMILARITY else []


def _find_exact_matches(page: WordPage, word_order: WordOrder, value: str) -> list[np.ndarray]:
    """Return the word indices of each span that equals `value`, ignoring case and whitespace."""
    word_indices = page.get_word_indices(word_order)
    page_text, offsets = _build_search_text(page, word_indices)
    query = _to_search_key(value)
    position_by_offset = {offset: position for position, offset in enumerate(offsets.tolist())}
    matches = []
    for match in re.finditer(f"(?={re.escape(query)})", page_text):  # a lookahead finds overlapping matches
        start = match.start()
        stop = start + len(query)
        if start in position_by_offset and stop in position_by_offset:
            matches.append(word_indices[position_by_offset[start] : position_by_offset[stop]])
    return matches


def _find_fuzzy_match(page: WordPage, word_order: WordOrder, value: str) -> _FuzzyMatch:
    """Return the span most similar to `value`, among those near the longest common substring."""
    word_indices = page.get_word_indices(word_order)
    page_text, offsets = _build_search_text(page, word_indices)
    query = _to_search_key(value)
    matcher = SequenceMatcher(None, page_text, query, autojunk=False)
    common_substring = matcher.find_longest_match()
    estimated_start = common_substring.a - common_substring.b
    starts = _find_nearest_boundaries(offsets, estimated_start)
    stops = _find_nearest_boundaries(offsets, estimated_start + len(query))
    best_match = _FuzzyMatch(0.0, word_indices[:0])
    for start, stop in product(starts, stops):
        if start >= stop:
            continue
        matcher.set_seq1(page_text[offsets[start] : offsets[stop]])
        if (similarity := matcher.ratio()) > best_match.similarity:
            best_match = _FuzzyMatch(similarity, word_indices[start:stop])
    return best_match


def _find_nearest_boundaries(offsets: np.ndarray, target_offset: int) -> np.ndarray:
    return np.argsort(abs(offsets - target_offset), kind="stable")[:BOUNDARY_CANDIDATE_COUNT]


def _build_search_text(page: WordPage, word_indices: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the concatenated search keys of the words, and the character offsets of the word boundaries."""
    keys = [_to_search_key(page.texts[index]) for index in word_indices]
    return "".join(keys), counts_to_offsets([len(key) for key in keys])


def _to_search_key(text: str) -> str:
    return remove_whitespace(text).casefold()
