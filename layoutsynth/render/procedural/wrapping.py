"""Add paragraphs that wrap around a drop capital or a picture."""

from functools import partial
from random import Random

from layoutsynth.render.procedural.book_text import draw_ragged_lines, draw_wrapped_paragraph
from layoutsynth.render.procedural.column_flow import ColumnFlow
from layoutsynth.render.slots import ALIGN_CENTER

MAX_DROP_CAPITAL_WIDTH_FRACTION = 0.35


def add_drop_capital_paragraph(flow: ColumnFlow, rng: Random) -> None:
    plan = flow.plan
    max_line_count = int(MAX_DROP_CAPITAL_WIDTH_FRACTION * flow.width / plan.line_pitch)
    line_count = max(2, min(rng.choice([2, 2, 3, 3, 4, 5, 7]), max_line_count))
    side = plan.compute_text_height(line_count) - 0.2 * plan.em
    draw = partial(draw_wrapped_paragraph, inset_line_count=line_count, left_inset=side + 0.25 * plan.em)
    if paragraph := flow.add_lines("paragraph", line_count + rng.randint(2, 8), draw=draw):
        left, top, _, _ = paragraph.box
        plan.add_region("drop-capital", (left, top, left + side, top + side))


def add_wrapped_picture(flow: ColumnFlow, kind: str, rng: Random) -> None:
    """Add a picture at one side of the column, with a caption and a paragraph beside it, if they fit."""
    plan = flow.plan
    width = rng.uniform(0.3, 0.55) * flow.width
    line_count = max(5, round(width * rng.uniform(0.7, 1.6) / plan.line_pitch))
    full_line_count = rng.choice([0, 2, 3, 5])
    if plan.compute_text_height(line_count + full_line_count) > flow.remaining_height:
        return
    top = flow.y
    bottom = top + plan.compute_text_height(line_count) - 0.5 * plan.em
    is_left = rng.random() < 0.5
    left = flow.left if is_left else flow.right - width
    inset = width + plan.em
    if full_line_count:
        draw = partial(
            draw_wrapped_paragraph,
            inset_line_count=line_count,
            left_inset=inset if is_left else 0,
            right_inset=0 if is_left else inset,
        )
        flow.add_lines("paragraph", line_count + full_line_count, draw=draw)
    else:
        flow.add_lines(
            "paragraph", line_count, width_fraction=1 - inset / flow.width, alignment=1 if is_left else 0
        )
    caption_top = bottom - plan.em
    plan.add_region(kind, (left, top + 0.3 * plan.em, left + width, caption_top - 0.5 * plan.em))
    caption_inset = rng.uniform(0, 0.3) * width
    plan.add_region(
        "caption",
        (left + caption_inset, caption_top, left + width - caption_inset, bottom),
        draw=partial(draw_ragged_lines, prefix_template="Fig. {count}."),
        font_scale=0.75,
        alignment=ALIGN_CENTER,
    )
