"""Plan pages and spreads of modern magazines."""

from functools import partial
from random import Random

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.book_text import FontStyle, draw_ragged_lines, draw_template
from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.column_grid import ColumnGrid, GridBlock
from layoutsynth.render.procedural.plan import Group, PagePlan, inset_box, sample_page_size
from layoutsynth.render.procedural.wrapping import add_drop_capital_paragraph
from layoutsynth.render.slots import ALIGN_LEFT, ALIGN_RIGHT

SIDEBAR_COLORS = ((235, 235, 235), (252, 243, 214), (222, 235, 247), (226, 240, 226), (250, 228, 222))
PICTURE_KINDS = ("photograph",) * 7 + ("figure", "drawing", "map")


def plan_magazine_page(rng: Random, is_landscape: bool) -> PagePlan:
    width, height = sample_page_size(rng, is_landscape, rng.uniform(1.42, 1.55) if is_landscape else None)
    plan = PagePlan(
        size=(width, height),
        em=height / rng.uniform(76, 94),
        leading=rng.uniform(1.18, 1.42),
        style={"is_justified": rng.random() < 0.5, "indent_ems": rng.uniform(0.8, 1.5)},
    )
    margin = rng.uniform(0.035, 0.065) * height
    content_box = margin, rng.uniform(0.065, 0.1) * height, width - margin, rng.uniform(0.915, 0.94) * height
    outer_sides = [ALIGN_LEFT, ALIGN_RIGHT] if is_landscape else [rng.choice([ALIGN_LEFT, ALIGN_RIGHT])]
    for box, outer_side in zip(
        split_into_columns(content_box, len(outer_sides), 2 * margin), outer_sides, strict=True
    ):
        _add_margin_lines(plan, box, outer_side, rng)
        _add_page_body(plan, box, rng)
    return plan


def _add_margin_lines(plan: PagePlan, box: Box, outer_side: float, rng: Random) -> None:
    left, top, right, bottom = box
    em = plan.em
    if rng.random() < 0.65:
        flow = ColumnFlow(plan, [(left, top - 3.5 * em, right, top)])
        draw_section = partial(
            draw_ragged_lines, font_style=FontStyle.BOLD, is_heading=True, is_uppercase=True
        )
        flow.add_lines(
            "header",
            1,
            width_fraction=rng.uniform(0.15, 0.4),
            draw=draw_section,
            font_scale=rng.uniform(0.9, 1.5),
            alignment=outer_side,
        )
        if rng.random() < 0.5:
            plan.add_horizontal_rule(left, right, top - 1.5 * em, rng.randint(1, 3))
    y = bottom + 2 * em
    draw_number = partial(draw_template, template="{count}", font_style=FontStyle.BOLD)
    number_left = left + outer_side * (right - left - 2 * em)
    plan.add_region(
        "page-number", (number_left, y, number_left + 2 * em, y + em), draw=draw_number, alignment=outer_side
    )
    footer_flow = ColumnFlow(plan, [(left + 3 * em, y + 0.1 * em, right - 3 * em, y + 2 * em)])
    footer_flow.add_lines(
        "footer",
        1,
        width_fraction=rng.uniform(0.2, 0.45),
        draw=draw_ragged_lines,
        font_scale=0.8,
        alignment=rng.choice([outer_side, 1 - outer_side]),
    )


def _add_page_body(plan: PagePlan, box: Box, rng: Random) -> None:
    left, top, right, bottom = box
    is_opening = rng.random() < 0.5
    if is_opening:
        top = _add_article_head(ColumnFlow(plan, [box]), rng)
    grid = ColumnGrid(
        (left, top, right, bottom),
        rng.choice([2, 3, 3, 3, 4]),
        round(rng.uniform(1.2, 2) * plan.em),
        plan.line_pitch,
    )
    if not is_opening and rng.random() < 0.35:
        row_count = round(rng.choice([0.25, 0.33, 0.5, 1]) * grid.row_count)
        span = rng.randint(1, grid.column_count)
        block = GridBlock(grid.column_count - span, grid.row_count - row_count, span, row_count)
        x0, y0, x1, y1 = grid.occupy_block(block)
        plan.add_region("advertisement", (x0, y0 + plan.em, x1, y1))
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        span = rng.randint(1, grid.column_count)
        if picture_box := grid.allocate_box(span, grid.count_rows(span, rng.uniform(0.7, 1.7)) + 4, rng):
            _add_picture(ColumnFlow(plan, [picture_box]), rng)
    if rng.random() < 0.45 and (
        sidebar_box := grid.allocate_box(rng.randint(1, 2), rng.randint(12, 26), rng)
    ):
        _add_sidebar(plan, sidebar_box, rng)
    columns = list(grid.iterate_free_boxes())
    if columns:
        _add_article_text(ColumnFlow(plan, columns), is_opening, rng)
    if rng.random() < 0.2:
        for x, rule_top, rule_bottom in grid.iterate_gutter_lines():
            plan.add_vertical_rule(x, rule_top, rule_bottom, 0.5)


def _add_article_head(flow: ColumnFlow, rng: Random) -> float:
    """Add a photograph, a headline, a summary and a byline, and return the top of the text."""
    em = flow.plan.em
    if rng.random() < 0.5:
        flow.add_block("photograph", rng.uniform(0.25, 0.48) * flow.remaining_height)
        flow.add_space(1.5 * em)
    flow.add_block("headline", rng.uniform(3.5, 10) * em, width_fraction=rng.uniform(0.65, 1))
    if rng.random() < 0.7:
        flow.add_space(em)
        draw_summary = partial(
            draw_ragged_lines, font_style=rng.choice(list(FontStyle)), min_fill_fraction=0.8
        )
        flow.add_lines(
            "abstract",
            rng.randint(2, 3),
            width_fraction=rng.uniform(0.6, 1),
            draw=draw_summary,
            font_scale=rng.uniform(1.2, 1.6),
        )
    if rng.random() < 0.7:
        flow.add_space(em)
        draw_byline = partial(
            draw_template, template="By {Surname} {Surname}", font_style=rng.choice(list(FontStyle))
        )
        flow.add_lines("author", 1, width_fraction=0.4, draw=draw_byline)
    return flow.y + 1.8 * em


def _add_picture(flow: ColumnFlow, rng: Random) -> None:
    plan = flow.plan
    caption_line_count = rng.randint(0, 3)
    flow.y += 0.4 * plan.em
    flow.add_block(
        rng.choice(PICTURE_KINDS), flow.remaining_height - (caption_line_count + 1.2) * plan.line_pitch
    )
    if caption_line_count:
        flow.add_space(0.3 * plan.em)
        draw_caption = partial(
            draw_ragged_lines, font_style=rng.choice(list(FontStyle)), min_fill_fraction=0.8
        )
        flow.add_lines(
            "caption", caption_line_count, draw=draw_caption, font_scale=0.85, font_category="sans"
        )


def _add_sidebar(plan: PagePlan, box: Box, rng: Random) -> None:
    left, top, right, bottom = box
    frame = left, top + 0.5 * plan.em, right, bottom - plan.em
    first_index = len(plan.regions)
    flow = ColumnFlow(plan, [inset_box(frame, plan.em)])
    draw_bold = partial(draw_ragged_lines, font_style=FontStyle.BOLD, is_heading=True)
    is_pull_quote = rng.random() < 0.3
    if is_pull_quote:
        flow.add_block("paragraph", flow.remaining_height, draw=draw_bold, font_scale=rng.uniform(1.4, 1.9))
    else:
        flow.add_lines("heading", 1, draw=draw_bold, font_scale=1.3)
        flow.add_space(0.6 * plan.em)
        flow.add_block(
            rng.choice(["paragraph", "list", "table"]),
            flow.remaining_height,
            font_scale=0.9,
            font_category="sans",
        )
    is_tinted = rng.random() < 0.7
    plan.groups.append(
        Group(
            kind="callout",
            children=plan.regions[first_index:],
            frame_thickness=0 if is_tinted else 1,
            fill_color=rng.choice(SIDEBAR_COLORS) if is_tinted else None,
            min_box=frame,
        )
    )


def _add_article_text(flow: ColumnFlow, is_opening: bool, rng: Random) -> None:
    plan = flow.plan
    if is_opening and rng.random() < 0.7:
        add_drop_capital_paragraph(flow, rng)
    while not flow.is_full:
        flow.add_text("paragraph", rng.randint(4, 16))
        if rng.random() < 0.18 and flow.remaining_height > 6 * plan.line_pitch:
            flow.add_space(plan.line_pitch)
            draw_heading = partial(draw_ragged_lines, font_style=FontStyle.BOLD, is_heading=True)
            flow.add_lines(
                "heading",
                rng.choice([1, 1, 2]),
                width_fraction=rng.uniform(0.6, 1),
                draw=draw_heading,
                font_scale=1.1,
            )
