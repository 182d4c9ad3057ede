"""Convert a layout of an article in broad classes, such as PubLayNet's, into a plan with exact kinds."""

from random import Random

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.render.procedural.plan import DEFAULT_LONG_SIDE_PIXELS, PagePlan
from layoutsynth.render.slots import build_slots
from layoutsynth.render.typeset.content import headings, lists, text
from layoutsynth.render.typeset.content.registry import find_kind_by_name
from layoutsynth.render.typeset.content_selection import ContentSelector
from layoutsynth.render.typeset.context import DrawContent

MAX_HEADING_HEIGHT_EMS = 2.5
KINDS_BY_DRAW_FUNCTION: dict[DrawContent, str] = {
    text.draw_figure_caption: "caption",
    text.draw_table_caption: "caption",
    text.draw_table_note: "footnote",
    text.draw_sidebar: "marginal-note",
    headings.draw_author_block: "author",
    headings.draw_heading: "heading",
    lists.draw_references: "reference",
}


def plan_layout_page(layouts: Layouts, rng: Random) -> PagePlan:
    """Plan a random page of `layouts`. A class whose name denotes no kind is typeset as paragraphs."""
    page_index = rng.randrange(len(layouts))
    boxes, labels = layouts.page(page_index)
    scale = DEFAULT_LONG_SIDE_PIXELS / layouts.sizes[page_index].max()
    width, height = (layouts.sizes[page_index] * scale).round().astype(int).tolist()
    plan = PagePlan(size=(width, height), em=rng.uniform(10.8, 13), leading=rng.uniform(1.15, 1.33))
    kinds_by_label = [find_kind_by_name(name) or "paragraph" for name in layouts.classes]
    slots = build_slots(boxes * scale, labels, plan.size, np.zeros(len(kinds_by_label), bool))
    selector = ContentSelector(slots, kinds_by_label, plan.em, rng)
    nested_indices = {index for slot in slots for index in slot.child_indices}
    for slot in (slot for index, slot in enumerate(slots) if index not in nested_indices):
        broad_kind = selector.get_kind(slot)
        is_rotated = selector.is_rotated(slot)
        is_title = broad_kind == "title" and slot.size[1] > MAX_HEADING_HEIGHT_EMS * plan.em
        if is_rotated or is_title:
            plan.add_region(broad_kind, slot.box, alignment=slot.alignment, is_rotated=is_rotated)
            continue
        draw = selector.select_content(slot, *selector.find_neighbors(slot))
        plan.add_region(
            KINDS_BY_DRAW_FUNCTION.get(draw, broad_kind), slot.box, draw=draw, alignment=slot.alignment
        )
    return plan
