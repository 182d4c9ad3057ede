from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from layoutsynth.lm.bioes import EntitySpan, build_tag_names, decode_tags, encode_tags, extract_spans

TAG_NAMES = build_tag_names(["a", "b"])


def get_tag_names(tags):
    return [TAG_NAMES[tag] for tag in tags]


def is_valid_sequence(tags):
    open_label = None
    for name in get_tag_names(tags):
        prefix, _, label = name.partition("-")
        if open_label != (label if prefix in "IE" else None):
            return False
        open_label = label if prefix in "BI" else None
    return open_label is None


@cache
def list_valid_sequences(word_count):
    return list(filter(is_valid_sequence, product(range(len(TAG_NAMES)), repeat=word_count)))


def test_adjacent_entities_of_one_class_are_separate_spans():
    tags = encode_tags(np.array([0, 0, 0, 1, -1, 2, 2, 0]), [1, 1, 0])
    assert get_tag_names(tags) == ["B-b", "I-b", "E-b", "S-b", "O", "B-a", "E-a", "S-b"]
    assert extract_spans(tags) == [
        EntitySpan(1, 0, 3),
        EntitySpan(1, 3, 4),
        EntitySpan(0, 5, 7),
        EntitySpan(1, 7, 8),
    ]


@given(st.integers(0, 4), st.integers(0, 10**6))
def test_decoding_matches_exhaustive_search(word_count, seed):
    scores = np.random.default_rng(seed).normal(size=(word_count, len(TAG_NAMES)))
    positions = range(word_count)
    expected_score = max(scores[positions, tags].sum() for tags in list_valid_sequences(word_count))
    decoded_tags = decode_tags(scores)
    assert is_valid_sequence(decoded_tags)
    assert scores[positions, decoded_tags].sum() == pytest.approx(expected_score)


def test_continuation_log_odds_move_boundaries_without_creating_entities():
    scores = np.full((4, len(TAG_NAMES)), -9.0)
    scores[:2, TAG_NAMES.index("S-a")] = 0
    scores[2:, TAG_NAMES.index("O")] = 0
    scores[[0, 2], TAG_NAMES.index("B-a")] = -1
    scores[[1, 3], TAG_NAMES.index("E-a")] = -1
    assert get_tag_names(decode_tags(scores, np.array([9, -9, 9]))) == ["B-a", "E-a", "O", "O"]
