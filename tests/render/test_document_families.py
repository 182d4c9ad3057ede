"""Articles, exams, reports and forms: their plans, and the content kinds that they introduce."""

from random import Random

import pytest

from layoutsynth.render.procedural import ProceduralPages
from layoutsynth.render.procedural.registry import FAMILIES

PLAN_COUNT = 200
EXPECTED_KINDS = {
    "articles": {"title", "author", "abstract", "heading", "list", "equation", "reference", "footnote"},
    "exams": {"question-text", "options", "figure", "code"},
    "reports": {"table", "list", "signature", "logo"},
    "forms": {"field", "checkbox", "table", "stamp"},
}


def plan_pages(family_name):
    return [FAMILIES[family_name].plan_page(Random(seed), False) for seed in range(PLAN_COUNT)]


@pytest.mark.parametrize("family_name", EXPECTED_KINDS)
def test_family_plans_its_kinds(family_name):
    kinds = {region.kind for plan in plan_pages(family_name) for region in plan.regions}
    assert EXPECTED_KINDS[family_name] <= kinds


def test_article_regions_do_not_overlap():
    for plan in plan_pages("articles"):
        # The boxes of the margin lines are wider than their text.
        boxes = [region.box for region in plan.regions if region.kind != "page-number"]
        for index, (left, top, right, bottom) in enumerate(boxes):
            for x0, y0, x1, y1 in boxes[:index]:
                assert min(right, x1) - max(left, x0) < 1 or min(bottom, y1) - max(top, y0) < 1


def test_every_question_has_a_stem_on_the_page():
    for plan in plan_pages("exams"):
        for group in plan.groups:
            if group.kind == "question":
                assert group.children[0].kind == "question-text"
                assert all(child in plan.regions for child in group.children)
                assert max(child.box[3] for child in group.children) < plan.size[1]


@pytest.mark.parametrize("family_name", EXPECTED_KINDS)
def test_rendered_boxes_have_positive_size(family_name):
    pages = ProceduralPages(0, None)
    for index in range(3):
        _, boxes, _ = pages.render_page(index, False, FAMILIES[family_name])
        assert len(boxes) > 0
        assert (boxes[:, 2:] > boxes[:, :2]).all()
