"""BIOES tags. Tag 0 is O, and the class with index `label` has the tags `1 + 4 * label + TagPrefix`."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from layoutsynth.lm.data.pages import NO_ENTITY

OUTSIDE_TAG = 0


class TagPrefix(IntEnum):
    BEGIN = 0
    INSIDE = 1
    END = 2
    SINGLE = 3


class EntitySpan(NamedTuple):
    label: int
    start: int
    stop: int


def build_tag_names(classes: Sequence[str]) -> list[str]:
    return ["O", *(f"{prefix}-{name}" for name in classes for prefix in "BIES")]


def encode_tags(entity_indices: np.ndarray, entity_labels: Sequence[int]) -> np.ndarray:
    """Return the tag of each word. An entity that other words interrupt is tagged as several spans."""
    is_boundary = np.diff(entity_indices, prepend=NO_ENTITY, append=NO_ENTITY) != 0
    is_first = is_boundary[:-1]
    is_last = is_boundary[1:]
    prefixes = np.select(
        [is_first & is_last, is_first, is_last],
        [TagPrefix.SINGLE, TagPrefix.BEGIN, TagPrefix.END],
        TagPrefix.INSIDE,
    )
    is_entity = entity_indices != NO_ENTITY
    labels = np.array(entity_labels, np.int64)[entity_indices[is_entity]]
    tags = np.full(len(entity_indices), OUTSIDE_TAG, np.int64)
    tags[is_entity] = 1 + len(TagPrefix) * labels + prefixes[is_entity]
    return tags


def decode_tags(log_probabilities: np.ndarray, continuation_log_odds: np.ndarray | float = 0) -> np.ndarray:
    """Return the most probable valid tag sequence, by the Viterbi algorithm.

    Args:
        log_probabilities: The score of each tag for each word, as `(words, tags)`.
        continuation_log_odds: For each word but the first, the score added if it continues an entity.
    """
    word_count, tag_count = log_probabilities.shape
    all_tags = np.arange(tag_count)
    labels, prefixes = _split_tags(all_tags)
    is_unfinished = np.isin(prefixes, [TagPrefix.BEGIN, TagPrefix.INSIDE])
    is_continuation = np.isin(prefixes, [TagPrefix.INSIDE, TagPrefix.END])[:, None]
    # The matrices are indexed by [tag, previous tag].
    is_allowed = np.where(is_continuation, is_unfinished & (labels[:, None] == labels), ~is_unfinished)
    transition_scores = np.where(is_allowed, 0, -np.inf)
    word_log_odds = np.zeros(word_count)
    word_log_odds[1:] = continuation_log_odds

    best_scores = np.where(all_tags == OUTSIDE_TAG, 0, -np.inf)
    backpointers = []
    for emission_scores, log_odds in zip(log_probabilities, word_log_odds.tolist(), strict=True):
        path_scores = transition_scores + best_scores + np.where(is_continuation, log_odds, 0)
        # O after O agrees with either outcome. Otherwise, closely spaced words would be favored as entities.
        path_scores[OUTSIDE_TAG, OUTSIDE_TAG] += max(log_odds, 0)
        backpointers.append(path_scores.argmax(axis=1))
        best_scores = path_scores[all_tags, backpointers[-1]] + emission_scores

    tags = np.zeros(word_count, np.int64)
    tag = (transition_scores[OUTSIDE_TAG] + best_scores).argmax()
    for position in reversed(range(word_count)):
        tags[position] = tag
        tag = backpointers[position][tag]
    return tags


def extract_spans(tags: np.ndarray) -> list[EntitySpan]:
    """Return the entities of the valid sequence `tags`."""
    labels, prefixes = _split_tags(tags)
    is_entity = tags != OUTSIDE_TAG
    starts = np.flatnonzero(is_entity & np.isin(prefixes, [TagPrefix.BEGIN, TagPrefix.SINGLE]))
    stops = np.flatnonzero(is_entity & np.isin(prefixes, [TagPrefix.END, TagPrefix.SINGLE])) + 1
    return list(map(EntitySpan, labels[starts].tolist(), starts.tolist(), stops.tolist()))


def _split_tags(tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the label and the prefix of each tag. O has the label -1 and the prefix SINGLE."""
    return np.divmod(tags - 1, len(TagPrefix))
