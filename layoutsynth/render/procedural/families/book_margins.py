"""Add what surrounds the text of a book page: running heads, page numbers, notes and catchwords."""

from functools import partial
from random import Random

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.book_text import (
    FontStyle,
    draw_book_notes,
    draw_ragged_lines,
    draw_template,
)
from layoutsynth.render.procedural.column_flow import split_into_columns
from layoutsynth.render.procedural.families.book_design import BookDesign, FolioPosition
from layoutsynth.render.procedural.plan import PagePlan
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.text import draw_footnotes

FOLIO_WIDTH_EMS = 3
OUTER_FOLIO_TEMPLATES = ("{count}", "{digit}{digit}{digit}", "{digit}{digit}{digit}", "{digit}")
CENTERED_FOLIO_TEMPLATES = ("{count}", "{digit}{digit}{digit}", "— {count} —", "( {count} )", "[ {count} ]")
HEAD_PREFIX_TEMPLATES = ("", "", "", "{digit}.", "§ {count}.", "II.", "Chap. IV.")
SIGNATURE_MARK_TEMPLATES = (
    "{initial} {digit}",
    "{initial}",
    "{count}*",
    "{count}",
    "{initial}{letter} {digit}",
)


def add_head_line(plan: PagePlan, design: BookDesign, body: Box, outer_side: float, rng: Random) -> None:
    """Add the running head above `body`, with the page number if the design puts it at the top."""
    left, top, right, _ = body
    font_scale = rng.uniform(0.72, 1) if plan.is_modern else rng.uniform(0.75, 1.15)
    gap = rng.uniform(0.7, 2.2) * plan.em
    bottom = top - gap
    line_top = bottom - font_scale * plan.em
    if rng.random() < 0.25:
        plan.add_horizontal_rule(left, right, bottom + 0.4 * gap, rng.uniform(0.6, 1.5))
    line_box = left, line_top, right, bottom
    if design.folio_position is FolioPosition.TOP_CENTER:
        _add_folio(plan, line_box, ALIGN_CENTER, font_scale, rng)
        return
    if design.folio_position is FolioPosition.TOP_OUTER:
        _add_folio(plan, line_box, outer_side, font_scale, rng)
    if rng.random() < 0.1:
        return
    alignment = (
        rng.choice([ALIGN_LEFT, ALIGN_RIGHT]) if plan.is_modern and rng.random() < 0.4 else ALIGN_CENTER
    )
    folio_width = FOLIO_WIDTH_EMS * plan.em
    available_width = right - left - 2 * folio_width
    width = rng.uniform(0.35, 1) * available_width
    x = left + folio_width + alignment * (available_width - width)
    draw_head = partial(
        draw_ragged_lines,
        font_style=rng.choice([FontStyle.REGULAR, FontStyle.REGULAR, FontStyle.ITALIC]),
        is_uppercase=rng.random() < 0.3,
        prefix_template=rng.choice(HEAD_PREFIX_TEMPLATES),
    )
    plan.add_region(
        "header", (x, line_top, x + width, bottom), draw=draw_head, font_scale=font_scale, alignment=alignment
    )


def add_foot_line(plan: PagePlan, design: BookDesign, body: Box, outer_side: float, rng: Random) -> None:
    """Add the page number, or else the catchword and the signature mark, below `body`."""
    left, _, right, bottom = body
    em = plan.em
    if design.folio_position in (FolioPosition.BOTTOM_CENTER, FolioPosition.BOTTOM_OUTER):
        top = bottom + rng.uniform(0.8, 2.2) * em
        is_centered = design.folio_position is FolioPosition.BOTTOM_CENTER
        _add_folio(plan, (left, top, right, top + em), ALIGN_CENTER if is_centered else outer_side, 0.9, rng)
        if not is_centered and rng.random() < 0.4:
            inset = rng.uniform(0.15, 0.35) * (right - left)
            box = left + inset, top, right - inset, top + em
            plan.add_region("footer", box, draw=draw_ragged_lines, font_scale=0.75, alignment=outer_side)
        return
    top = bottom + rng.uniform(0.25, 0.6) * em
    catchword_left = right - 0.28 * (right - left)
    if design.has_catchword:
        draw_catchword = partial(draw_template, template=rng.choice(["{link}", "{noun}", "{Syllable}-"]))
        plan.add_region(
            "footer", (catchword_left, top, right, top + em), draw=draw_catchword, alignment=ALIGN_RIGHT
        )
    if rng.random() < design.signature_mark_probability:
        draw_mark = partial(draw_template, template=rng.choice(SIGNATURE_MARK_TEMPLATES))
        mark_right = catchword_left if design.has_catchword else right - 2 * em
        mark_box = (left + right) / 2 - em, top, mark_right, top + em
        plan.add_region(
            "footer",
            mark_box,
            draw=draw_mark,
            font_scale=0.85,
            alignment=rng.choice([ALIGN_LEFT, ALIGN_RIGHT]),
        )


def add_footnotes(plan: PagePlan, body: Box, rng: Random) -> float:
    """Add a block of footnotes at the bottom of `body`, and return the bottom of the remaining area."""
    left, top, right, bottom = body
    font_scale = rng.uniform(0.72, 0.9)
    leading = min(plan.leading, rng.uniform(1.1, 1.3))
    em = font_scale * plan.em
    height_fraction = rng.choice([0.05, 0.1, 0.2, 0.3, 0.5, 0.75]) * rng.uniform(0.3, 1)
    line_count = 1 + int(height_fraction * (bottom - top) / (em * leading))
    notes_top = bottom - em - (line_count - 1) * em * leading
    column_count = 2 if line_count > 2 and rng.random() < 0.12 else 1
    draw_notes = draw_footnotes if rng.random() < (0.6 if plan.is_modern else 0.15) else draw_book_notes
    for box in split_into_columns((left, notes_top, right, bottom), column_count, em):
        plan.add_region("footnote", box, draw=draw_notes, font_scale=font_scale, style={"leading": leading})
    gap = rng.uniform(0.8, 2) * plan.em
    if rng.random() < 0.65:
        length = rng.choice([0.15, 0.2, 0.3, 1]) * (right - left)
        plan.add_horizontal_rule(left, left + length, notes_top - gap / 2, rng.uniform(0.7, 1.6))
    return notes_top - gap


def add_marginal_notes(plan: PagePlan, margin: Box, alignment: float, rng: Random) -> None:
    left, top, right, bottom = margin
    font_scale = rng.uniform(0.62, 0.8)
    font_style = rng.choice([FontStyle.REGULAR, FontStyle.REGULAR, FontStyle.ITALIC])
    draw_note = partial(draw_ragged_lines, font_style=font_style, min_fill_fraction=0.85)
    max_gap = rng.uniform(0.15, 0.6) * (bottom - top)
    y = top + rng.uniform(0, max_gap)
    while (note_bottom := y + plan.compute_text_height(rng.randint(1, 7), font_scale)) < bottom:
        plan.add_region(
            "marginal-note",
            (left, y, right, note_bottom),
            draw=draw_note,
            font_scale=font_scale,
            alignment=alignment,
        )
        y = note_bottom + rng.uniform(1.5 * plan.em, max_gap)


def _add_folio(plan: PagePlan, line_box: Box, alignment: float, font_scale: float, rng: Random) -> None:
    left, top, right, bottom = line_box
    is_centered = alignment == ALIGN_CENTER
    width = FOLIO_WIDTH_EMS * plan.em * (2 if is_centered else 1)
    x = left + alignment * (right - left - width)
    draw_number = partial(
        draw_template, template=rng.choice(CENTERED_FOLIO_TEMPLATES if is_centered else OUTER_FOLIO_TEMPLATES)
    )
    plan.add_region(
        "page-number",
        (x, top, x + width, bottom),
        draw=draw_number,
        font_scale=font_scale,
        alignment=alignment,
    )
