"""Build the parts that exams, reports and forms share: the page, the letterhead and the signature."""

from random import Random

from layoutsynth.render.procedural.column_flow import ColumnFlow
from layoutsynth.render.procedural.document_writer import CALLOUT_COLORS, DocumentWriter
from layoutsynth.render.procedural.house_style import sample_house_style
from layoutsynth.render.procedural.plan import PagePlan, sample_page_size
from layoutsynth.render.procedural.running_matter import add_running_matter
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.authors import AFFILIATION_TEMPLATES, AuthorBlock, AuthorLine
from layoutsynth.render.typeset.content.styled_text import DisplayText, FontStyle
from layoutsynth.render.typeset.page_style import ACCENT_COLORS, LetterCase

ORGANIZATION_TEMPLATES = (
    "{Surname} & {Surname} Ltd",
    "{Surname} Institute of {field}",
    "{acronym} {field} {year}",
)


def start_office_page(rng: Random, is_landscape: bool, is_mathematical: bool = False) -> DocumentWriter:
    """Return a writer for the text area of a page in the style of a word processor."""
    plan = PagePlan(
        size=sample_page_size(rng, is_landscape),
        em=rng.choice([10.5, 11.5, 12, 12.5, 13, 14, 15]),
        leading=rng.triangular(1.12, 1.6, 1.2),
        body_font_category=rng.choices(["serif", "sans", "monospace"], [50, 46, 4])[0],
        style={"is_mathematical": is_mathematical, "is_justified": rng.random() < 0.35},
    )
    width, height = plan.size
    margin = rng.uniform(0.055, 0.14) * width
    area = margin, rng.uniform(0.06, 0.1) * height, width - margin, rng.uniform(0.88, 0.93) * height
    add_running_matter(plan, area, rng, header_probability=0.35, is_office_style=True)
    return DocumentWriter(ColumnFlow(plan, [area]), sample_house_style(rng, plan.leading, False), rng)


def add_letterhead(writer: DocumentWriter) -> None:
    """Add a logo beside the name of an organization, which may be on a colored banner."""
    flow = writer.flow
    plan = flow.plan
    rng = writer.rng
    height = rng.uniform(2.6, 5) * plan.em
    top = flow.y
    bottom = top + height
    left = flow.left
    right = flow.right
    if rng.random() < 0.75:
        logo_width = height * rng.uniform(1, 2.2)
        if rng.random() < 0.7:
            plan.add_region("logo", (left, top, left + logo_width, bottom))
            left += logo_width + plan.em
        else:
            plan.add_region("logo", (right - logo_width, top, right, bottom))
            right -= logo_width + plan.em
    has_banner = rng.random() < 0.4
    is_dark = has_banner and rng.random() < 0.55
    if has_banner:
        plan.add_fill((left, top, right, bottom), rng.choice(ACCENT_COLORS if is_dark else CALLOUT_COLORS))
    elif rng.random() < 0.5:
        plan.add_horizontal_rule(flow.left, flow.right, bottom + 0.4 * plan.em, rng.uniform(0.7, 2.5))
    font_scale = rng.choice([1.1, 1.3, 1.6, 2])
    y = top + (height - font_scale * plan.em) / 2
    plan.add_region(
        "header",
        (left + plan.em, y, right - plan.em, y + font_scale * plan.em),
        draw=DisplayText(template=rng.choice(ORGANIZATION_TEMPLATES), uses_accent_color=not is_dark),
        font_scale=font_scale,
        alignment=rng.choice([ALIGN_LEFT, ALIGN_CENTER, ALIGN_RIGHT]),
        is_inverted=is_dark,
    )
    flow.y = bottom + rng.uniform(1.2, 2.6) * plan.em


def add_title(writer: DocumentWriter, template: str) -> None:
    rng = writer.rng
    writer.flow.add_lines(
        "title",
        1,
        draw=DisplayText(template=template, letter_case=rng.choice([LetterCase.TITLE, LetterCase.UPPER])),
        font_scale=rng.choice([1.3, 1.6, 2, 2.4]),
        alignment=rng.choice([ALIGN_LEFT, ALIGN_CENTER]),
    )
    writer.add_gap(rng.uniform(1, 2.2))


def add_address(writer: DocumentWriter, alignment: float = ALIGN_LEFT) -> None:
    plan = writer.flow.plan
    line = AuthorLine(AFFILIATION_TEMPLATES, 1, FontStyle.REGULAR, 1, plan.leading)
    lines = [line._replace(advance_ems=0)] + [line] * writer.rng.randint(1, 4)
    address = AuthorBlock(lines=lines, column_count=1)
    writer.flow.add_block("paragraph", address.height_ems * plan.em, draw=address, alignment=alignment)
    writer.add_gap(writer.rng.uniform(0.8, 2))


def add_short_line(writer: DocumentWriter, template: str, alignment: float = ALIGN_LEFT) -> None:
    text = DisplayText(template=template, font_style=FontStyle.REGULAR, uses_accent_color=False)
    writer.flow.add_lines("paragraph", 1, draw=text, alignment=alignment)
    writer.add_gap(0.8)


def add_signature(writer: DocumentWriter) -> None:
    """Add a signature above a name, with an optional stamp beside it."""
    flow = writer.flow
    rng = writer.rng
    em = flow.plan.em
    alignment = rng.choice([ALIGN_LEFT, ALIGN_LEFT, ALIGN_RIGHT])
    width_fraction = min(rng.uniform(7, 14) * em / flow.width, 1)
    signature = flow.add_block(
        "signature", rng.uniform(2, 4.5) * em, width_fraction=width_fraction, alignment=alignment
    )
    if signature is None:
        return
    left, top, right, _ = signature.box
    if rng.random() < 0.5:
        flow.plan.add_horizontal_rule(left, right, flow.y - 1, 0.8)
    writer.add_gap(0.3)
    add_short_line(writer, "{Surname} {initial}. {Surname}", alignment)
    if rng.random() < 0.45:
        side = rng.uniform(5, 9) * em
        top = min(top, flow.bottom - side)
        x = flow.left + rng.uniform(0.3, 0.5) * flow.width
        flow.plan.add_region("stamp", (x, top, x + side * rng.choice([1, 1, 1.7]), top + side))
        flow.y = max(flow.y, top + side)
