"""Add the content around the text area: running heads, footers, page numbers and footnotes."""

from random import Random

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.plan import PagePlan
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.entries import EntryList
from layoutsynth.render.typeset.content.headings import RUNNING_HEAD_TEMPLATES
from layoutsynth.render.typeset.content.styled_text import DisplayText, FontStyle, TextBlock
from layoutsynth.render.typeset.content.text import draw_footnotes
from layoutsynth.render.typeset.page_style import LetterCase

PAGE_NUMBER_TEMPLATES = ("{digit}", "{count}", "{count}", "{page}")
OFFICE_PAGE_NUMBER_TEMPLATES = ("{count}", "Page {digit} of {count}", "- {count} -", "Page {count}")
MARGIN_TEXT_WIDTH_FRACTION = 0.68


def add_running_matter(
    plan: PagePlan, area: Box, rng: Random, *, header_probability: float, is_office_style: bool = False
) -> None:
    """Add a page number and optional lines of text above and below `area`."""
    left, top, right, bottom = area
    em = plan.em
    header_top = max(top - rng.uniform(2.4, 4) * em, 0.6 * em)
    footer_top = min(bottom + rng.uniform(1.4, 3.2) * em, plan.size[1] - 1.8 * em)
    has_header = rng.random() < header_probability
    has_footer = rng.random() < (0.5 if is_office_style else 0.12)
    is_number_in_header = not is_office_style and rng.random() < (0.75 if has_header else 0.15)
    number_alignment = rng.choice([ALIGN_LEFT, ALIGN_RIGHT, ALIGN_RIGHT])
    if not is_number_in_header and not has_footer and rng.random() < 0.8:
        number_alignment = ALIGN_CENTER
    if rng.random() < 0.93:
        number = DisplayText(
            template=rng.choice(OFFICE_PAGE_NUMBER_TEMPLATES if is_office_style else PAGE_NUMBER_TEMPLATES),
            font_style=FontStyle.REGULAR,
            uses_accent_color=False,
        )
        y = header_top if is_number_in_header else footer_top
        x = left + number_alignment * (right - left - 7 * em)
        plan.add_region("page-number", (x, y, x + 7 * em, y + em), draw=number, alignment=number_alignment)

    def add_margin_text(kind: str, y: float) -> None:
        alignment = rng.choice([ALIGN_CENTER, 1 - number_alignment])
        width = min(MARGIN_TEXT_WIDTH_FRACTION * (right - left), right - left - 10 * em)
        if is_office_style:
            width -= 4 * em
        x = left + alignment * (right - left - width)
        text = DisplayText(
            template=rng.choice(RUNNING_HEAD_TEMPLATES),
            font_style=rng.choice([FontStyle.REGULAR, FontStyle.ITALIC, FontStyle.SMALL_CAPS]),
            letter_case=LetterCase.UPPER if rng.random() < 0.25 else LetterCase.SENTENCE,
        )
        plan.add_region(
            kind, (x, y, x + width, y + em), draw=text, alignment=alignment, font_scale=rng.choice([0.8, 0.9])
        )

    if has_header:
        add_margin_text("header", header_top)
        if rng.random() < 0.25:
            plan.add_horizontal_rule(left, right, header_top + 1.35 * em, 0.7)
    if has_footer:
        add_margin_text("footer", footer_top)
        if rng.random() < 0.3:
            plan.add_horizontal_rule(left, right, footer_top - 0.4 * em, 0.7)


def add_footnotes(plan: PagePlan, column: Box, rng: Random) -> Box:
    """Add footnotes at the bottom of `column`, and return the rest of it."""
    left, top, right, bottom = column
    font_scale = rng.choice([0.8, 0.8, 0.9])
    line_count = rng.choice([1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8])
    notes_top = bottom - font_scale * plan.em * (1.2 * line_count - 0.2)
    box = left, notes_top, right, bottom
    region = plan.add_region("footnote", box, font_scale=font_scale, style={"leading": 1.2})
    if line_count == 1:
        region.draw = TextBlock(
            prefix=rng.choice("*†¹²"),
            prefix_style=FontStyle.REGULAR,
            indent_ems=rng.choice([0, 1.2]),
            last_line_fraction=rng.uniform(0.3, 1),
        )
    elif rng.random() < 0.35:
        region.draw = EntryList(
            line_counts=[rng.choice([1, 1, 2]) for _ in range(line_count)],
            marker_format=rng.choice("*†"),
            marker_gap_ems=0.15,
            has_hanging_indent=rng.random() < 0.3,
        )
    else:
        region.draw = draw_footnotes
        region.font_scale = 1  # `draw_footnotes` reduces the size itself.
    if rng.random() < 0.88:
        length = (right - left) * rng.choice([0.15, 0.2, 0.4, 0.4, 0.4, 1])
        plan.add_horizontal_rule(left, left + length, notes_top - rng.uniform(0.35, 0.8) * plan.em, 0.7)
    return left, top, right, notes_top - rng.uniform(1.3, 2.2) * plan.em
