import numpy as np
import pytest

from layoutsynth.core.ink import compute_unlabeled_ink_fraction
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.nesting import NO_PARENT, compute_containment_rates, find_layout_parents

NESTED_PAGE = [(20, 20, 30, 30), (0, 0, 100, 100), (10, 10, 50, 52), (90, 90, 120, 120)], [2, 0, 1, 2]
EQUAL_PAGE = [(0, 0, 50, 50), (0, 0, 50, 50)], [0, 1]
LAYOUTS = Layouts.from_pages([NESTED_PAGE, ([], []), EQUAL_PAGE], (200, 200), ["area", "block", "line"])


def test_parent_is_smallest_container_and_equal_boxes_form_no_cycle():
    assert find_layout_parents(LAYOUTS).tolist() == [2, NO_PARENT, 1, NO_PARENT, NO_PARENT, 4]


def test_containment_rates_count_all_ancestors_and_equal_boxes():
    assert compute_containment_rates(LAYOUTS).tolist() == [[0, 0.5, 0], [1, 0, 0], [0.5, 0.5, 0]]


@pytest.mark.parametrize(("paper_level", "ink_level"), [(255, 0), (170, 90), (20, 230)])
def test_unlabeled_ink_is_relative_to_paper_and_excludes_boxes(paper_level, ink_level):
    pixels = np.full((100, 100), paper_level, np.uint8)
    pixels[10:20] = ink_level
    pixels[60:65] = ink_level
    assert compute_unlabeled_ink_fraction(pixels, np.array([[0, 0, 100, 50]])) == 0.1
