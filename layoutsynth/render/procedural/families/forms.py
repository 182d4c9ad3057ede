"""Plan forms, invoices and receipts."""

from dataclasses import replace
from random import Random

from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.document_writer import CALLOUT_COLORS, DocumentWriter
from layoutsynth.render.procedural.house_style import sample_house_style
from layoutsynth.render.procedural.office_page import (
    add_address,
    add_letterhead,
    add_short_line,
    add_signature,
    add_title,
    start_office_page,
)
from layoutsynth.render.procedural.plan import PagePlan, inset_box, sample_page_size
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_RIGHT
from layoutsynth.render.typeset.content.form_controls import FieldStyle, FormFields

RECEIPT_PROBABILITY = 0.08
INVOICE_PROBABILITY = 0.38
FIELD_HEIGHT_EMS = 1.6
KEY_VALUE_LINES = FormFields(field_style=FieldStyle.PLAIN)
AMOUNT_LINES = FormFields(field_style=FieldStyle.PLAIN, aligns_values_right=True)


def plan_form_page(rng: Random, is_landscape: bool) -> PagePlan:
    if not is_landscape and rng.random() < RECEIPT_PROBABILITY:
        return _plan_receipt(rng)
    writer = start_office_page(rng, is_landscape)
    if rng.random() < 0.7:
        add_letterhead(writer)
    if rng.random() < INVOICE_PROBABILITY:
        _write_invoice(writer)
    else:
        _write_form(writer)
    return writer.flow.plan


def _write_form(writer: DocumentWriter) -> None:
    flow = writer.flow
    plan = flow.plan
    rng = writer.rng
    has_cells = rng.random() < 0.3
    band_color = rng.choice(CALLOUT_COLORS) if rng.random() < 0.5 else None
    row_gap = rng.uniform(0.3, 1.1) * plan.em

    def add_fields() -> None:
        height = FIELD_HEIGHT_EMS * plan.em
        for _ in range(rng.randint(1, 5)):
            if not flow.reserve_height(height + row_gap):
                return
            row = flow.left, flow.y, flow.right, flow.y + height
            for cell in split_into_columns(row, rng.choice([1, 2, 2, 3]), row_gap if has_cells else plan.em):
                if has_cells:
                    plan.add_frame(inset_box(cell, -row_gap / 2), 0.8)
                    plan.add_region("field", cell, draw=KEY_VALUE_LINES)
                else:
                    plan.add_region("field", cell)
            flow.y += height + row_gap
        writer.add_gap(0.5)

    def add_section() -> None:
        writer.add_heading(writer.style.subsection)
        if band_color and not flow.is_full:
            plan.add_fill(inset_box(plan.regions[-1].box, -0.25 * plan.em), band_color)
        writer.add_gap(0.8)
        add_fields()

    def add_checkboxes() -> None:
        writer.add_paragraph(25, is_indented=False)
        writer.add_gap(0.4)
        flow.add_block(
            "checkbox", (1 + 1.5 * rng.choice([0, 0, 1, 2, 4])) * plan.em, indent=rng.uniform(0, 25)
        )
        writer.add_gap(1)

    def add_table() -> None:
        flow.add_block("table", rng.uniform(5, 13) * plan.em)
        writer.add_gap(1.2)

    def add_instructions() -> None:
        writer.add_paragraph(100, is_indented=False)
        writer.add_gap(1)

    if rng.random() < 0.8:
        add_title(writer, rng.choice(["Application form", "{Noun} request", "{Adjective} {noun} record"]))
    weights = {add_section: 3, add_fields: 1.5, add_checkboxes: 2.5, add_table: 0.6, add_instructions: 1}
    reserved_height = rng.uniform(8, 20) * plan.em
    while not flow.is_full and flow.remaining_height > reserved_height:
        rng.choices(list(weights), list(weights.values()))[0]()
    add_signature(writer)


def _write_invoice(writer: DocumentWriter) -> None:
    flow = writer.flow
    rng = writer.rng
    em = flow.plan.em
    add_title(writer, rng.choice(["Invoice", "Tax invoice", "Purchase order", "Statement", "Quotation"]))
    address_box, details_box = split_into_columns((flow.left, flow.y, flow.right, flow.bottom), 2, 5 * em)
    address_writer = replace(writer, flow=ColumnFlow(flow.plan, [address_box]))
    for heading in ["Bill to", "Ship to"][: rng.randint(1, 2)]:
        address_writer.add_heading(writer.style.subsection, heading)
        add_address(address_writer)
    details_flow = ColumnFlow(flow.plan, [details_box])
    _add_field_lines(details_flow, rng.randint(2, 6), KEY_VALUE_LINES)
    flow.y = max(address_writer.flow.y, details_flow.y) + em
    flow.add_block("table", max(rng.uniform(0.2, 0.6) * flow.remaining_height, 4 * em))
    writer.add_gap(1)
    _add_field_lines(flow, rng.randint(1, 4), AMOUNT_LINES, width_fraction=rng.uniform(0.3, 0.45))
    writer.add_gap(2)
    if rng.random() < 0.6:
        writer.add_heading(writer.style.subsection, "Terms")
        writer.add_paragraph(80, is_indented=False)
        writer.add_gap(1.5)
    if rng.random() < 0.6:
        add_signature(writer)


def _plan_receipt(rng: Random) -> PagePlan:
    plan = PagePlan(
        size=sample_page_size(rng, False, aspect_ratio=rng.uniform(1.7, 2.4)),
        em=rng.choice([16, 18, 20]),
        body_font_category="monospace",
        heading_font_category="monospace",
    )
    flow = ColumnFlow(plan, [inset_box((0, 0, *plan.size), rng.uniform(20, 45))])
    writer = DocumentWriter(flow, sample_house_style(rng, plan.leading, False), rng)
    add_title(writer, "{Surname}")
    add_address(writer, ALIGN_CENTER)
    for line_count in (rng.randint(1, 3), rng.randint(4, 12), rng.randint(2, 4)):
        _add_field_lines(flow, line_count, AMOUNT_LINES)
        plan.add_horizontal_rule(flow.left, flow.right, flow.y)
        writer.add_gap(0.6)
    add_short_line(writer, "Thank you", ALIGN_CENTER)
    return plan


def _add_field_lines(
    flow: ColumnFlow, line_count: int, fields: FormFields, width_fraction: float = 1
) -> None:
    """Add one region per line, at the right edge of the column."""
    for _ in range(line_count):
        flow.add_block(
            "field", 1.3 * flow.plan.em, width_fraction=width_fraction, draw=fields, alignment=ALIGN_RIGHT
        )
