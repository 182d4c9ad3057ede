import pickle
from random import Random

import numpy as np
import pytest

from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.render.image_ops import crop_view, find_ink_rect, to_grayscale
from layoutsynth.render.procedural import ProceduralPages, sample_procedural_layouts
from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.layout_conversion import plan_layout_page
from layoutsynth.render.procedural.plan import Group, PagePlan
from layoutsynth.render.procedural.plan_renderer import render_plan
from layoutsynth.render.procedural.registry import CLASSES, FAMILIES
from layoutsynth.render.procedural.styles import PageStyler
from layoutsynth.render.typeset.content.registry import find_kind_by_name
from layoutsynth.render.typeset.fitting import CONTENT_THRESHOLD
from layoutsynth.render.typeset.resources import TypesetResources
from tests.render.support import render_page


@pytest.fixture(scope="module")
def pages():
    return ProceduralPages(0, None)


def test_each_class_name_denotes_its_own_kind():
    assert tuple(map(find_kind_by_name, CLASSES)) == CLASSES


@pytest.mark.parametrize("family_name", FAMILIES)
def test_each_family_renders_boxes_inside_the_page(pages, family_name):
    family = FAMILIES[family_name]
    is_landscape = family.landscape_weight > family.portrait_weight
    image, boxes, labels = pages.render_page(1, is_landscape, family)
    height, width = image.shape[:2]
    assert image.dtype == np.uint8
    assert (width > height) == is_landscape
    assert len(boxes) == len(labels) > 0
    assert (boxes[:, :2] >= 0).all()
    assert (boxes[:, :2] < boxes[:, 2:]).all()
    assert (boxes[:, 2:] <= (width, height)).all()


def test_page_depends_only_on_seed_and_index(pages):
    expected_image, expected_boxes, _ = pages.render_page(3, False)
    other_image, _, _ = pages.render_page(4, False)
    image, boxes, _ = pickle.loads(pickle.dumps(pages)).render_page(3, False)
    assert np.array_equal(image, expected_image)
    assert np.array_equal(boxes, expected_boxes)
    assert not np.array_equal(other_image, expected_image)


def test_boxes_are_tight_and_a_group_encloses_its_children():
    plan = PagePlan(size=(400, 300), em=12)
    children = [
        plan.add_region("paragraph", (40, 40, 360, 110)),
        plan.add_region("list", (60, 140, 300, 220)),
    ]
    plan.groups.append(Group(kind="text-block", children=children))
    rng = Random(0)
    page = render_plan(plan, PageStyler(plan, TypesetResources.load((), None), rng), rng)
    assert page.kinds == ["paragraph", "list", "text-block"]
    assert page.boxes[-1] == find_ink_rect(page.pixels, CONTENT_THRESHOLD)
    for x0, y0, x1, y1 in page.boxes:
        pixels = crop_view(page.pixels, (x0, y0, x1, y1))
        assert find_ink_rect(pixels, CONTENT_THRESHOLD) == (0, 0, x1 - x0, y1 - y0)


def test_text_continues_in_the_next_column():
    plan = PagePlan(size=(220, 100), em=10, leading=1.2)
    flow = ColumnFlow(plan, split_into_columns((0, 0, 220, 100), 2, 20))
    assert [region.box for region in flow.add_text("paragraph", 11)] == [(0, 0, 100, 94), (120, 0, 220, 34)]
    assert flow.add_block("figure", 80) is None
    assert flow.is_full


def test_sampled_layouts_are_reproducible_and_inside_their_pages():
    layouts = sample_procedural_layouts(200, seed=1)
    assert len(layouts) == 200
    assert layouts.counts.min() > 0
    assert 0 <= layouts.normalized_boxes.min() <= layouts.normalized_boxes.max() <= 1
    assert np.array_equal(sample_procedural_layouts(1, seed=1).boxes, layouts.page(0)[0])


def test_page_count_must_be_positive():
    with pytest.raises(InputError, match="page_count"):
        sample_procedural_layouts(0, seed=0)


def test_broad_classes_are_converted_to_the_kind_that_is_drawn():
    boxes = [(60, 60, 540, 260), (60, 268, 540, 290), (60, 340, 200, 352), (60, 360, 540, 600)]
    layouts = Layouts.from_pages([(boxes, [2, 0, 1, 0])], (612, 792), ("text", "title", "figure"))
    plan = plan_layout_page(layouts, Random(0))
    assert [region.kind for region in plan.regions] == ["figure", "caption", "heading", "paragraph"]


def test_render_draws_a_group_around_its_children(create_renderer):
    renderer = create_renderer(classes=("text-block", "paragraph"))
    boxes = [(55, 95, 545, 405), (60, 100, 540, 200), (60, 300, 540, 400)]
    page = render_page(renderer, boxes, [0, 1, 1])
    group, upper, lower = (np.array(annotation.box) for annotation in page.annotations)
    assert group[:2] == pytest.approx(np.minimum(upper, lower)[:2] - 5)
    assert group[2:] == pytest.approx(np.maximum(upper, lower)[2:] + 5)
    assert to_grayscale(page.pixels)[210:290].min() == 255
