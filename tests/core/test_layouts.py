import numpy as np
import pytest

from layoutsynth.core.boxes import compute_pairwise_iou
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError

A, B, C = [0, 0, 10, 10], [5, 0, 15, 10], [20, 20, 40, 30]
PAGES = Layouts.from_pages([([A, B], [0, 1]), ([], []), ([C], [1])], (100, 50), ["text", "table"])


def test_take_reorders_and_repeats_pages():
    taken = PAGES.take([2, 1, 0, 2])
    assert taken.boxes.tolist() == [C, A, B, C]
    assert taken.counts.tolist() == [1, 0, 2, 1]


def test_filter_boxes_keeps_every_page():
    assert PAGES.filter_boxes(PAGES.labels == 0).counts.tolist() == [1, 0, 0]


def test_concatenate_matches_classes_by_name():
    other = Layouts.from_pages([([A, B], [0, 1])], (10, 10), ["table", "figure"])
    assert Layouts.concatenate([PAGES, other]).count_boxes_per_class() == {"text": 1, "table": 3, "figure": 1}


def test_used_class_is_never_dropped_silently():
    with pytest.raises(InputError, match="table"):
        PAGES.with_classes(["text"])


def test_box_fields_follow_their_boxes():
    scored = Corpus(PAGES, ["a", "b", "c"], [None] * 3, [None] * 3, scores=np.array([0.1, 0.2, 0.3]))
    joined = Corpus.concatenate([scored.take([2, 0]), Corpus.from_layouts(PAGES.take([2]))])
    np.testing.assert_array_equal(joined.scores, [0.3, 0.1, 0.2, np.nan])


def test_pairwise_iou_matches_manual_values():
    np.testing.assert_allclose(compute_pairwise_iou(np.array([A]), np.array([A, B, C])), [[1, 1 / 3, 0]])
