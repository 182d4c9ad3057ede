"""Plan the pages of a book in a given design."""

from functools import partial
from random import Random

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.book_text import FontStyle, draw_ragged_lines, draw_template, draw_verse
from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.families.book_design import BookDesign, BookElement
from layoutsynth.render.procedural.families.book_margins import (
    add_foot_line,
    add_footnotes,
    add_head_line,
    add_marginal_notes,
)
from layoutsynth.render.procedural.plan import Group, PagePlan, inset_box
from layoutsynth.render.procedural.wrapping import add_drop_capital_paragraph, add_wrapped_picture
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT

TITLE_PAGE_PROBABILITY = 0.04
CHAPTER_OPENING_PROBABILITY = 0.14
CHAPTER_END_PROBABILITY = 0.08
REFERENCE_PAGE_PROBABILITY = 0.04
SECTION_NUMBER_TEMPLATES = ("§ {count}.", "§. {digit}{count}.", "{count}.", "XIV.", "III.", "Chapter {digit}")


def add_book_pages(plan: PagePlan, design: BookDesign, is_double_page: bool, rng: Random) -> None:
    width, height = plan.size
    outer_sides = [ALIGN_LEFT, ALIGN_RIGHT] if is_double_page else [rng.choice([ALIGN_LEFT, ALIGN_RIGHT])]
    page_width = width / len(outer_sides)
    inner_margin = rng.uniform(0.04, 0.13) * page_width
    outer_margin = (
        rng.uniform(0.2, 0.27) * page_width
        if design.has_marginal_notes
        else rng.uniform(0.06, 0.18) * page_width
    )
    top = max(rng.uniform(0.07, 0.14) * height, 4.2 * plan.em)
    bottom = height - max(rng.uniform(0.06, 0.16) * height, 3.8 * plan.em)
    for page_index, outer_side in enumerate(outer_sides):
        left = page_index * page_width + (outer_margin if outer_side == ALIGN_LEFT else inner_margin)
        right = left + page_width - inner_margin - outer_margin
        body = left, top, right, bottom
        if rng.random() < TITLE_PAGE_PROBABILITY:
            _add_title_page(plan, body, rng)
            continue
        _add_text_page(plan, design, body, outer_side, rng)
        if design.has_marginal_notes:
            note_width = 0.7 * outer_margin
            x = left - 0.6 * plan.em - note_width if outer_side == ALIGN_LEFT else right + 0.6 * plan.em
            add_marginal_notes(
                plan, (x, top, x + note_width, bottom), rng.choice([ALIGN_LEFT, 1 - outer_side]), rng
            )
    if is_double_page and rng.random() < 0.7:
        gray_level = rng.randint(40, 200)
        plan.add_vertical_rule(page_width, 0, height, rng.uniform(1, 4), (gray_level,) * 3)


def _add_text_page(plan: PagePlan, design: BookDesign, body: Box, outer_side: float, rng: Random) -> None:
    left, top, right, bottom = body
    is_opening = rng.random() < CHAPTER_OPENING_PROBABILITY
    if is_opening:
        top = _add_chapter_head(ColumnFlow(plan, [body]), design, rng)
    else:
        add_head_line(plan, design, body, outer_side, rng)
    add_foot_line(plan, design, body, outer_side, rng)
    if rng.random() < design.footnote_probability:
        bottom = add_footnotes(plan, (left, top, right, bottom), rng)
    elif not is_opening and rng.random() < CHAPTER_END_PROBABILITY:
        bottom = top + rng.uniform(0.25, 0.75) * (bottom - top)
        if not plan.is_modern:
            tailpiece_flow = ColumnFlow(plan, [(left, bottom + 2 * plan.em, right, body[3])])
            tailpiece_flow.add_block(
                "ornament",
                rng.uniform(1, 5) * plan.em,
                width_fraction=rng.uniform(0.2, 0.5),
                alignment=ALIGN_CENTER,
            )

    gutter = rng.uniform(1, 2) * plan.em
    columns = split_into_columns((left, top, right, bottom), design.column_count, gutter)
    if design.column_count > 1 and rng.random() < 0.5:
        plan.add_vertical_rule((left + right) / 2, top, bottom)
    is_reference_page = rng.random() < REFERENCE_PAGE_PROBABILITY
    for column in columns:
        first_index = len(plan.regions)
        flow = ColumnFlow(plan, [column])
        if is_reference_page:
            flow.add_block(rng.choice(["reference", "list"]), flow.remaining_height, font_scale=0.88)
        else:
            if is_opening and column is columns[0] and rng.random() < design.drop_capital_probability:
                add_drop_capital_paragraph(flow, rng)
            _fill_column(flow, design, rng)
        children = plan.regions[first_index:]
        if any(child.kind == "paragraph" for child in children):
            plan.groups.append(Group(kind="text-block", children=children))


def _fill_column(flow: ColumnFlow, design: BookDesign, rng: Random) -> None:
    plan = flow.plan
    elements = list(design.element_weights)
    weights = list(design.element_weights.values())
    while not flow.is_full:
        has_space = flow.remaining_height > 7 * plan.line_pitch
        element = rng.choices(elements, weights)[0] if has_space else BookElement.PARAGRAPH
        match element:
            case BookElement.PARAGRAPH:
                flow.add_text("paragraph", 2 + round(rng.expovariate(1 / design.mean_paragraph_line_count)))
            case BookElement.SECTION:
                _add_section(flow, design, rng)
            case BookElement.WRAPPED_PICTURE:
                add_wrapped_picture(flow, rng.choice(design.picture_kinds), rng)
            case _:
                flow.add_space(0.6 * plan.em)
                _add_display(flow, element, design, rng)
                flow.add_space(0.6 * plan.em)
        flow.add_space(design.paragraph_gap_ems * plan.em)


def _add_display(flow: ColumnFlow, element: BookElement, design: BookDesign, rng: Random) -> None:
    """Add an element that is set off from the running text. At least five lines must remain."""
    plan = flow.plan
    max_line_count = int(flow.remaining_height / plan.line_pitch) - 1
    line_count = min(rng.randint(3, 10), max_line_count)
    match element:
        case BookElement.VERSE:
            width_fraction = min(20 * plan.em / flow.width, 0.85)
            flow.add_lines(
                "paragraph",
                line_count,
                width_fraction=width_fraction,
                draw=draw_verse,
                alignment=ALIGN_CENTER,
            )
        case BookElement.QUOTATION:
            flow.add_lines("paragraph", line_count, indent=1.5 * plan.em, font_scale=0.88)
        case BookElement.LIST:
            flow.add_lines("list", line_count, indent=rng.choice([0, plan.em]))
        case BookElement.TABLE:
            flow.add_lines(
                "table",
                min(2 * line_count, max_line_count),
                width_fraction=rng.uniform(0.75, 1),
                alignment=ALIGN_CENTER,
            )
        case BookElement.EQUATION:
            flow.add_lines("equation", 2, width_fraction=rng.uniform(0.5, 0.8), alignment=ALIGN_RIGHT)
        case BookElement.ORNAMENT:
            flow.add_block(
                "ornament",
                rng.uniform(0.6, 1.6) * plan.em,
                width_fraction=rng.uniform(0.15, 0.5),
                alignment=ALIGN_CENTER,
            )
        case BookElement.PICTURE:
            _add_picture(flow, rng.choice(design.picture_kinds), rng)


def _add_picture(flow: ColumnFlow, kind: str, rng: Random) -> None:
    plan = flow.plan
    width_fraction = rng.uniform(0.45, 1)
    height = min(
        width_fraction * flow.width * rng.uniform(0.5, 1.4), flow.remaining_height - 3 * plan.line_pitch
    )
    add_caption = partial(
        flow.add_lines,
        "caption",
        rng.choice([1, 1, 2]),
        width_fraction=rng.uniform(0.3, 0.9),
        draw=partial(draw_ragged_lines, prefix_template=rng.choice(["Fig. {count}.", "Fig. {count}.", ""])),
        font_scale=rng.uniform(0.7, 0.88),
        alignment=ALIGN_CENTER,
    )
    add_image = partial(flow.add_block, kind, height, width_fraction=width_fraction, alignment=ALIGN_CENTER)
    is_caption_above = rng.random() < 0.2
    for add_part in (add_caption, add_image) if is_caption_above else (add_image, add_caption):
        add_part()
        flow.add_space(0.3 * plan.em)


def _add_section(flow: ColumnFlow, design: BookDesign, rng: Random) -> None:
    em = flow.plan.em
    flow.add_space(rng.uniform(0.5, 1.3) * em)
    is_number_only = rng.random() < 0.25
    if is_number_only:
        draw_number = partial(
            draw_template, template=rng.choice(SECTION_NUMBER_TEMPLATES), font_style=design.heading_style
        )
        flow.add_lines("heading", 1, width_fraction=0.5, draw=draw_number, alignment=design.heading_alignment)
    else:
        _add_heading(flow, design, "heading", rng.uniform(0.95, 1.3), rng)
    flow.add_space(rng.uniform(0.2, 0.7) * em)
    if (
        flow.remaining_height > 15 * flow.plan.line_pitch
        and rng.random() < design.drop_capital_probability / 2
    ):
        add_drop_capital_paragraph(flow, rng)
    else:
        flow.add_text("paragraph", rng.randint(3, 12))


def _add_heading(flow: ColumnFlow, design: BookDesign, kind: str, font_scale: float, rng: Random) -> None:
    line_count = rng.choice([1, 1, 2])
    draw_heading = partial(
        draw_ragged_lines,
        font_style=design.heading_style,
        is_heading=True,
        is_uppercase=rng.random() < 0.25,
        min_fill_fraction=0.4,
        prefix_template=rng.choice(["", "", "{digit}.", "§ {count}."]),
    )
    width_fraction = rng.uniform(0.45 if line_count == 1 else 0.8, 1)
    flow.add_lines(
        kind,
        line_count,
        width_fraction=width_fraction,
        draw=draw_heading,
        font_scale=font_scale,
        alignment=design.heading_alignment,
    )


def _add_chapter_head(flow: ColumnFlow, design: BookDesign, rng: Random) -> float:
    """Add a headpiece or blank space, a chapter number and a title. Return the top of the text."""
    em = flow.plan.em
    if not flow.plan.is_modern and rng.random() < 0.55:
        flow.add_block("ornament", rng.uniform(0.06, 0.3) * flow.width)
        flow.add_space(1.5 * em)
    else:
        flow.y += rng.uniform(0, 0.18) * flow.remaining_height
    if rng.random() < 0.65:
        draw_number = partial(
            draw_template, template=rng.choice(["CHAPTER {count}", "Chapter {digit}", "IV.", "{digit}"])
        )
        flow.add_lines(
            "heading", 1, draw=draw_number, font_scale=rng.uniform(1, 1.8), alignment=design.heading_alignment
        )
        flow.add_space(rng.uniform(0.6, 1.5) * em)
    _add_heading(flow, design, "title", rng.uniform(1.35, 2.1), rng)
    return flow.y + rng.uniform(1, 3) * em


def _add_title_page(plan: PagePlan, body: Box, rng: Random) -> None:
    if not plan.is_modern and rng.random() < 0.3:
        plan.add_frame(inset_box(body, -plan.em), 2)
    flow = ColumnFlow(plan, [body])
    flow.y += rng.uniform(0.02, 0.15) * flow.remaining_height

    def add_centered_lines(kind: str, line_count: int, font_scale: float) -> None:
        draw = partial(
            draw_ragged_lines,
            font_style=rng.choice(list(FontStyle)),
            is_uppercase=rng.random() < 0.4,
            min_fill_fraction=0.5,
        )
        width_fraction = 1 if kind == "title" else rng.uniform(0.5, 0.9)
        flow.add_lines(
            kind,
            line_count,
            width_fraction=width_fraction,
            draw=draw,
            font_scale=font_scale,
            alignment=ALIGN_CENTER,
        )
        flow.add_space(rng.uniform(1, 3) * plan.em)

    add_centered_lines("title", rng.randint(1, 3), rng.uniform(1.7, 2.8))
    add_centered_lines("paragraph", rng.randint(1, 5), 1)
    add_centered_lines("author", rng.randint(1, 2), 1.25)
    side = rng.uniform(0.15, 0.4) * flow.width
    flow.add_block(
        "logo" if plan.is_modern else "ornament",
        side,
        width_fraction=side / flow.width,
        alignment=ALIGN_CENTER,
    )
    if rng.random() < 0.3:
        plan.add_region(
            "stamp", (flow.right - 0.28 * flow.width, flow.y - 0.2 * flow.width, flow.right, flow.y)
        )
    flow.y = max(flow.y, flow.bottom - 4 * plan.line_pitch)
    add_centered_lines("paragraph", rng.randint(1, 3), 0.9)
