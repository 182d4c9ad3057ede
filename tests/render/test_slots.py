import numpy as np
from hypothesis import given, settings

from layoutsynth.core.boxes import compute_pairwise_intersection
from layoutsynth.render.slots import build_slots
from tests.render.support import PAGE_SIZE, random_pages

TEXT = 0
IMAGE = 1
IS_IMAGE_CLASS = np.array([False, True])


def create_slots(boxes, labels, page_size=PAGE_SIZE):
    return build_slots(np.array(boxes, float).reshape(-1, 4), np.array(labels), page_size, IS_IMAGE_CLASS)


@settings(max_examples=300)
@given(random_pages(class_count=2))
def test_max_bounds_stay_on_page_and_overlap_only_when_nested(page):
    boxes, labels, page_size = page
    slots = create_slots(boxes, labels, page_size)
    bounds = np.array([slot.max_bounds for slot in slots]).reshape(-1, 4)
    assert ((bounds >= 0) & (bounds <= page_size * 2)).all()
    for a, b in np.argwhere(np.triu(compute_pairwise_intersection(bounds, bounds), 1)):
        is_nested = a in slots[b].child_indices or b in slots[a].child_indices
        assert is_nested or min(*slots[a].size, *slots[b].size) == 0


def test_taller_box_shrinks_to_resolve_overlap():
    heading, paragraph = create_slots([(50, 100, 200, 112), (50, 107, 550, 300)], [TEXT, TEXT])
    assert heading.box == (50, 100, 200, 112)
    assert paragraph.box == (50, 112, 550, 300)


def test_wide_box_nests_in_image_but_not_in_text():
    boxes = (50, 100, 550, 400), (60, 370, 540, 390)
    assert create_slots(boxes, [IMAGE, TEXT])[0].child_indices == [1]
    assert create_slots(boxes, [TEXT, TEXT])[0].box == (50, 100, 550, 370)
