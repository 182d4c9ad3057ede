"""Plan office documents: reports, letters, contents pages, manuals, statutes and résumés."""

from dataclasses import replace
from random import Random

from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.document_writer import DocumentWriter
from layoutsynth.render.procedural.office_page import (
    add_address,
    add_letterhead,
    add_short_line,
    add_signature,
    add_title,
    start_office_page,
)
from layoutsynth.render.procedural.plan import PagePlan
from layoutsynth.render.procedural.running_matter import add_footnotes
from layoutsynth.render.slots import ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.entries import draw_table_of_contents
from layoutsynth.render.typeset.content.styled_text import FontStyle, TextBlock

RESUME_HEADINGS = ("Education", "Experience", "Skills", "Awards", "Languages", "Projects")


def plan_report_page(rng: Random, is_landscape: bool) -> PagePlan:
    writer = start_office_page(rng, is_landscape)
    weights = {
        _write_report: 5,
        _write_financial_statement: 2,
        _write_manual: 2,
        _write_statute: 1.5,
        _write_contents: 0.7,
        _write_letter: 0 if is_landscape else 3,
        _write_resume: 0 if is_landscape else 0.8,
    }
    rng.choices(list(weights), list(weights.values()))[0](writer)
    return writer.flow.plan


def _start_columns(writer: DocumentWriter) -> DocumentWriter:
    """Return a writer for the rest of the page, in one or more columns above optional footnotes."""
    flow = writer.flow
    rng = writer.rng
    area = flow.left, flow.y, flow.right, flow.bottom
    if rng.random() < 0.15:
        area = add_footnotes(flow.plan, area, rng)
    is_wide = flow.width > 60 * flow.plan.em
    column_count = rng.choice([1, 2, 2, 3] if is_wide else [1, 1, 1, 2])
    return replace(
        writer, flow=ColumnFlow(flow.plan, split_into_columns(area, column_count, 2 * flow.plan.em))
    )


def _write_report(writer: DocumentWriter) -> None:
    if writer.rng.random() < 0.25:
        add_letterhead(writer)
    if writer.rng.random() < 0.3:
        add_title(writer, "{Adjective} {noun} report {year}")
    writer = _start_columns(writer)
    writer.fill_columns(
        {
            writer.add_paragraph: 4,
            writer.add_section: 3,
            writer.add_introduced_list: 1.3,
            writer.add_figure: 1.2,
            writer.add_table: 1,
            writer.add_callout: 0.4,
        }
    )


def _write_financial_statement(writer: DocumentWriter) -> None:
    flow = writer.flow

    def add_statement() -> None:
        writer.add_heading(writer.style.section)
        height = min(writer.rng.uniform(8, 45) * flow.plan.em, flow.remaining_height)
        if height > 4 * flow.plan.em:
            flow.add_block("table", height)
        writer.add_gap(1.2)

    add_statement()
    writer.fill_columns({add_statement: 1, writer.add_paragraph: 1.5})


def _write_manual(writer: DocumentWriter) -> None:
    writer.fill_columns(
        {
            lambda: writer.add_paragraph(90): 3,
            writer.add_section: 2,
            writer.add_code: writer.rng.choice([0.3, 3]),
            writer.add_introduced_list: 2,
            writer.add_callout: 0.8,
            writer.add_figure: 0.8,
            writer.add_table: 0.5,
        }
    )


def _write_statute(writer: DocumentWriter) -> None:
    """Write numbered paragraphs, as in laws, contracts and patents."""
    writer = _start_columns(writer)
    clause = TextBlock(
        prefix=writer.rng.choice(["[{page}]", "({digit})", "{digit}.{digit}", "Article {count}."]),
        prefix_style=writer.rng.choice([FontStyle.BOLD, FontStyle.REGULAR]),
        indent_ems=writer.style.indent_ems,
    )

    def add_clause() -> None:
        writer.add_gap(max(writer.style.paragraph_gap_ems, 0.3))
        writer.add_text_block(clause, writer.sample_line_count(130))

    writer.fill_columns({add_clause: 6, writer.add_section: 1.5, writer.add_introduced_list: 1})


def _write_contents(writer: DocumentWriter) -> None:
    writer.add_heading(replace(writer.style.section, font_scale=1.6), "Contents")
    writer.add_gap(1)
    height = writer.rng.uniform(0.4, 1) * writer.flow.remaining_height
    writer.flow.add_block("list", height, draw=draw_table_of_contents)


def _write_letter(writer: DocumentWriter) -> None:
    rng = writer.rng
    if rng.random() < 0.8:
        add_letterhead(writer)
    if rng.random() < 0.4:
        add_address(writer, ALIGN_RIGHT)
    add_short_line(writer, "{digit} March {year}", rng.choice([ALIGN_LEFT, ALIGN_RIGHT]))
    add_address(writer)
    if rng.random() < 0.4:
        writer.add_heading(writer.style.subsection, "Subject: {adjective} {noun} {link} {nouns}")
    add_short_line(writer, "Dear {Surname},")
    for _ in range(rng.randint(2, 5)):
        writer.add_paragraph(140)
        if rng.random() < 0.1:
            writer.add_list()
    writer.add_gap(1)
    add_short_line(writer, rng.choice(["Sincerely,", "Yours faithfully,", "Kind regards,"]))
    add_signature(writer)


def _write_resume(writer: DocumentWriter) -> None:
    flow = writer.flow
    add_title(writer, "{Surname} {Surname}")
    add_address(writer)
    for heading in RESUME_HEADINGS:
        writer.add_heading(writer.style.section, heading)
        if flow.is_full:
            return
        flow.plan.add_horizontal_rule(flow.left, flow.right, flow.y, 0.7)
        writer.add_gap(0.5)
        for _ in range(writer.rng.randint(1, 2)):
            writer.add_text_block(TextBlock(prefix="{year} {Surname} Ltd."), 1)
            writer.add_list()
