"""Plan scientific articles."""

from dataclasses import replace
from random import Random

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.document_writer import DocumentWriter
from layoutsynth.render.procedural.house_style import HeadingFormat, sample_house_style
from layoutsynth.render.procedural.plan import PagePlan, sample_page_size
from layoutsynth.render.procedural.running_matter import add_footnotes, add_running_matter
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT
from layoutsynth.render.typeset.content.authors import sample_author_block
from layoutsynth.render.typeset.content.entries import draw_table_of_contents
from layoutsynth.render.typeset.content.styled_text import DisplayText, FontStyle, TextBlock
from layoutsynth.render.typeset.content.text import draw_abstract
from layoutsynth.render.typeset.page_style import LetterCase

FIRST_PAGE_PROBABILITY = 0.18
BIBLIOGRAPHY_PROBABILITY = 0.13
FLOAT_PAGE_PROBABILITY = 0.05
ABSTRACT_PREFIXES = ("Abstract.", "Abstract.", "Abstract:", "Abstract\N{EM DASH}", "ABSTRACT")
KEYWORD_PREFIXES = ("Keywords:", "Key words.", "Index Terms\N{EM DASH}", "PACS numbers:", "MSC {year}:")


def plan_article_page(rng: Random, is_landscape: bool) -> PagePlan:
    column_count = 2 if rng.random() < 0.36 else 1
    is_mathematical = rng.random() < 0.78
    is_double_spaced = column_count == 1 and rng.random() < 0.16
    plan = PagePlan(
        size=sample_page_size(rng, is_landscape),
        em=rng.choice(
            [11, 11.5, 12, 12.5] if column_count == 2 else [11.5, 12, 12.5, 13, 13.5, 14, 14.5, 15]
        ),
        leading=rng.uniform(1.4, 2) if is_double_spaced else rng.triangular(1.12, 1.36, 1.2),
        style={"is_mathematical": is_mathematical, "is_justified": is_mathematical or rng.random() < 0.75},
    )
    area = _sample_text_area(plan, column_count, rng)
    style = sample_house_style(rng, plan.leading, is_mathematical)
    writer = DocumentWriter(ColumnFlow(plan, [area]), style, rng)
    is_first_page = rng.random() < FIRST_PAGE_PROBABILITY
    add_running_matter(plan, area, rng, header_probability=0.2 if is_first_page else 0.42)

    has_column_abstract = is_first_page and column_count == 2 and rng.random() < 0.45
    if is_first_page:
        _add_title_and_authors(writer)
        if not has_column_abstract:
            _add_abstract(writer, min(rng.uniform(0.72, 1.1), 1))
    elif rng.random() < FLOAT_PAGE_PROBABILITY:
        for _ in range(rng.randint(1, 3)):
            _add_float(writer)
        return plan
    elif rng.random() < 0.22:
        _add_float(writer)

    left, _, right, bottom = area
    if writer.flow.is_full or writer.flow.remaining_height < 12 * plan.em:
        return plan
    columns = split_into_columns(
        (left, writer.flow.y, right, bottom), column_count, rng.uniform(1, 2.4) * plan.em
    )
    if rng.random() < (0.55 if is_first_page else 0.12):
        index = 0 if is_first_page else rng.randrange(column_count)
        columns[index] = add_footnotes(plan, columns[index], rng)
    if is_first_page and column_count == 1 and rng.random() < 0.25:
        return plan
    if not is_first_page and rng.random() < 0.07:
        x0, y0, x1, y1 = columns[-1]
        columns[-1] = x0, y0, x1, y0 + rng.uniform(0.25, 0.8) * (y1 - y0)
    writer = replace(writer, flow=ColumnFlow(plan, columns))
    if has_column_abstract:
        _add_abstract(writer, rng.choice([1, 1, 0.85]))
    if is_first_page:
        _add_introduction(writer)
    elif rng.random() < BIBLIOGRAPHY_PROBABILITY:
        _add_bibliography(writer)
        return plan
    elif column_count == 2 and rng.random() < 0.25:
        _add_float(writer)
    _add_body(writer, is_mathematical)
    return plan


def _sample_text_area(plan: PagePlan, column_count: int, rng: Random) -> Box:
    page_width, page_height = plan.size
    if column_count == 2:
        width = rng.uniform(0.76, 0.88) * page_width
        top = rng.uniform(0.06, 0.11) * page_height
        bottom = rng.uniform(0.87, 0.94) * page_height
    else:
        width = rng.triangular(0.54, 0.84, 0.75) * page_width
        top = rng.triangular(0.06, 0.17, 0.09) * page_height
        bottom = rng.triangular(0.77, 0.94, 0.9) * page_height
    left = (page_width - width) * rng.choice([0.5, 0.5, rng.uniform(0.35, 0.65)])
    return left, top, left + width, bottom


def _add_float(writer: DocumentWriter) -> None:
    if writer.rng.random() < 0.68:
        writer.add_figure()
    else:
        writer.add_table()


def _add_title_and_authors(writer: DocumentWriter) -> None:
    rng = writer.rng
    flow = writer.flow
    plan = flow.plan
    alignment = ALIGN_CENTER if rng.random() < 0.78 else ALIGN_LEFT
    line_count = rng.choice([1, 1, 2, 2, 2, 3])
    font_scale = rng.choice([1.1, 1.2, 1.2, 1.45, 1.45, 1.7, 1.7, 2, 2.3])
    is_bold = font_scale < 1.3 or rng.random() < 0.5
    title = DisplayText(
        template="{Adjective} {noun}",
        font_style=FontStyle.BOLD if is_bold else FontStyle.REGULAR,
        letter_case=rng.choice(
            list(LetterCase) if font_scale < 1.3 else [LetterCase.SENTENCE, LetterCase.TITLE]
        ),
        line_count=line_count,
        last_line_fraction=rng.uniform(0.55 if line_count == 1 else 0.25, 0.98),
    )
    flow.y += rng.choice([0, rng.uniform(0, 7)]) * plan.em
    has_rules = rng.random() < 0.1
    if has_rules:
        plan.add_horizontal_rule(flow.left, flow.right, flow.y, rng.uniform(1, 4))
        writer.flow.y += 1.5 * plan.em
    height = font_scale * plan.em * (1 + (line_count - 1) * rng.uniform(1.15, 1.45))
    width_fraction = rng.uniform(0.8, 1)
    flow.add_block(
        "title", height, width_fraction=width_fraction, draw=title, font_scale=font_scale, alignment=alignment
    )
    if has_rules:
        writer.add_gap(1.2)
        plan.add_horizontal_rule(flow.left, flow.right, flow.y)
    writer.add_gap(rng.triangular(0.8, 4.5, 1.4))
    authors = sample_author_block(rng, min(plan.leading, 1.7), allows_columns=alignment == ALIGN_CENTER)
    flow.add_block("author", authors.height_ems * plan.em, draw=authors, alignment=alignment)
    writer.add_gap(rng.triangular(1, 5, 1.8))


def _add_abstract(writer: DocumentWriter, width_fraction: float) -> None:
    rng = writer.rng
    flow = writer.flow
    font_scale = rng.choice([0.8, 0.9, 0.9, 0.9, 1, 1])
    block = TextBlock(last_line_fraction=rng.uniform(0.15, 1), indent_ems=rng.choice([0, 1.5]))
    has_rules = rng.random() < 0.1
    if has_rules:
        flow.plan.add_horizontal_rule(flow.left, flow.right, flow.y, 0.7)
        flow.y += flow.plan.em
    if rng.random() < 0.55:
        is_flush = width_fraction == 1 and rng.random() < 0.5
        heading = HeadingFormat(
            text=DisplayText(letter_case=LetterCase.UPPER if rng.random() < 0.15 else LetterCase.SENTENCE),
            font_scale=rng.choice([0.9, 1, 1.2]),
            alignment=ALIGN_LEFT if is_flush else ALIGN_CENTER,
        )
        writer.add_gap(-0.5 * writer.style.heading_gap_ems)
        writer.add_heading(heading, "Abstract")
        writer.add_gap(0.2)
    elif rng.random() < 0.65:
        block = replace(
            block,
            prefix=rng.choice(ABSTRACT_PREFIXES),
            prefix_style=rng.choice([FontStyle.BOLD, FontStyle.BOLD, FontStyle.SMALL_CAPS]),
            body_style=rng.choice([FontStyle.REGULAR] * 6 + [FontStyle.BOLD, FontStyle.ITALIC]),
            indent_ems=0,
        )
    width_ems = width_fraction * flow.width / (font_scale * flow.plan.em)
    line_count = 2 + int(rng.triangular(50, 750, 330) / width_ems)
    height = min(flow.plan.compute_text_height(line_count, font_scale), flow.remaining_height)
    flow.add_block(
        "abstract",
        height,
        width_fraction=width_fraction,
        draw=draw_abstract if rng.random() < 0.2 else block,
        font_scale=font_scale,
        alignment=ALIGN_CENTER,
    )
    for prefix in rng.sample(KEYWORD_PREFIXES, rng.choice([0, 0, 0, 1, 1, 2])):
        writer.add_gap(rng.uniform(0.5, 1.2))
        keywords = TextBlock(
            prefix=prefix,
            prefix_style=rng.choice([FontStyle.BOLD, FontStyle.ITALIC]),
            last_line_fraction=rng.uniform(0.4, 1),
        )
        flow.add_lines(
            "paragraph",
            rng.randint(1, 2),
            width_fraction=width_fraction,
            draw=keywords,
            font_scale=font_scale,
            alignment=ALIGN_CENTER,
        )
    if has_rules and not flow.is_full:
        flow.plan.add_horizontal_rule(flow.left, flow.right, flow.y + 0.6 * flow.plan.em, 0.7)
    writer.add_gap(rng.uniform(1.4, 3))


def _add_introduction(writer: DocumentWriter) -> None:
    if writer.rng.random() < 0.05:
        writer.add_heading(writer.style.section, "Contents")
        writer.flow.add_lines("list", writer.rng.randint(5, 14), draw=draw_table_of_contents)
    if writer.rng.random() < 0.88:
        section = writer.style.section
        text = replace(section.text, template="Introduction")
        writer.add_heading(replace(section, text=text))
    writer.add_paragraph(300, is_indented=False)


def _add_bibliography(writer: DocumentWriter) -> None:
    rng = writer.rng
    if rng.random() < 0.55:
        for _ in range(rng.randint(0, 3)):
            writer.add_paragraph()
        if rng.random() < 0.55:
            writer.add_heading(writer.style.section, "Acknowledgments")
            writer.add_paragraph(120, is_indented=False)
        if rng.random() < 0.85:
            writer.add_heading(writer.style.section, "References")
            writer.add_gap(0.5 * writer.style.paragraph_gap_ems)
        else:
            writer.add_gap(3)
    writer.add_references(rng.uniform(0.08, 2.2) * writer.flow.plan.size[1])


def _add_body(writer: DocumentWriter, is_mathematical: bool) -> None:
    rng = writer.rng
    math_weight = rng.choice([0, 1.5, 5, 15, 40]) if is_mathematical else rng.choice([0, 0, 0.5])
    writer.fill_columns(
        {
            writer.add_paragraph: 6,
            writer.add_section: 2 + 0.08 * math_weight,
            writer.add_run_in_paragraph: rng.choice([0, 0, 1.5]),
            writer.add_derivation: math_weight,
            writer.add_theorem: math_weight * rng.choice([0, 0, 1]),
            writer.add_introduced_list: 0.75 + 0.04 * math_weight,
            writer.add_figure: 0.4,
            writer.add_table: 0.25,
            writer.add_code: 0.06,
        }
    )
