"""Plan exam papers and textbook pages."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import count
from random import Random

from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.document_writer import DocumentWriter
from layoutsynth.render.procedural.office_page import add_letterhead, add_title, start_office_page
from layoutsynth.render.procedural.plan import Group, PagePlan, Region
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_RIGHT
from layoutsynth.render.typeset.content.display_math import DisplayMath
from layoutsynth.render.typeset.content.questions import OPTION_MARKER_FORMATS, AnswerOptions, QuestionText
from layoutsynth.render.typeset.content.styled_text import DisplayText, FontStyle

TEXTBOOK_PROBABILITY = 0.17
NUMBER_FORMATS = ("{}.", "{}.", "{}", "{})", "Q.{}", "Q.{}", "Q{}.")
SECTION_TEMPLATES = (
    "Section {initial}",
    "Part {digit}",
    "Questions {digit} to {count} carry {digit} marks each",
)
BAR_COLOR = (205, 205, 205)
BADGE_COLOR = (30, 30, 30)
RULE_THICKNESS_PIXELS = 0.8
BAR_HEIGHT_EMS = 1.4


class Separator(Enum):
    SPACE = auto()
    RULE = auto()
    FRAME = auto()
    GRID = auto()  # A table with a column for the numbers and a row for each option.
    BAR = auto()  # A gray bar above the stem, which holds the number.


@dataclass(frozen=True, kw_only=True)
class ExamFormat:
    separator: Separator
    number_format: str
    stem: QuestionText
    options: AnswerOptions
    options_probability: float
    option_gap_ems: float
    question_gap_ems: float
    has_answer_lines: bool
    has_marks: bool


def plan_exam_page(rng: Random, is_landscape: bool) -> PagePlan:
    writer = start_office_page(rng, is_landscape, is_mathematical=rng.random() < 0.4)
    flow = writer.flow
    plan = flow.plan
    is_textbook = rng.random() < TEXTBOOK_PROBABILITY
    if not is_textbook and rng.random() < 0.55:
        add_letterhead(writer)
    if rng.random() < 0.12:
        add_title(writer, "{Adjective} {field}")
    if not is_textbook and rng.random() < 0.15:
        writer.add_callout()
    column_count = 2 if rng.random() < 0.38 else 1
    gutter = rng.uniform(1.6, 3) * plan.em
    columns = split_into_columns((flow.left, flow.y, flow.right, flow.bottom), column_count, gutter)
    if column_count == 2 and rng.random() < 0.55:
        plan.add_vertical_rule(columns[0][2] + gutter / 2, flow.y, flow.bottom, RULE_THICKNESS_PIXELS)
    writer = replace(writer, flow=ColumnFlow(plan, columns))
    exam_format = _sample_exam_format(rng, column_count)
    numbers = count(rng.randint(1, 60))

    def add_question() -> None:
        _add_question(writer, exam_format, next(numbers))

    def add_passage() -> None:
        writer.add_heading(writer.style.subsection, rng.choice(SECTION_TEMPLATES))
        for _ in range(rng.randint(0, 3)):
            writer.add_paragraph()
        writer.add_gap(1)

    if is_textbook:
        writer.fill_columns(
            {
                writer.add_paragraph: 4,
                writer.add_section: 1.5,
                writer.add_callout: 1.5,
                writer.add_derivation: rng.choice([0, 2]),
                writer.add_code: rng.choice([0, 2]),
                writer.add_figure: 1,
                writer.add_introduced_list: 0.7,
                add_question: 1.5,
            }
        )
    elif rng.random() < 0.15:
        for _ in range(rng.randint(1, 2)):
            add_question()
    else:
        writer.fill_columns({add_question: 12, add_passage: 1, writer.add_callout: 0.4})
    return plan


def _sample_exam_format(rng: Random, column_count: int) -> ExamFormat:
    separator = rng.choices(list(Separator), [9, 1.5, 1.5, 6, 1] if column_count == 1 else [9, 2, 1, 0.5, 6])[
        0
    ]
    is_grid = separator is Separator.GRID
    indent_ems = rng.uniform(3.2, 4.5)
    if not is_grid:
        indent_ems = rng.choice([0, 2.6, 2.6, 3, 3.5])
    font_style = FontStyle.BOLD if rng.random() < 0.12 else FontStyle.REGULAR
    return ExamFormat(
        separator=separator,
        number_format=rng.choice(NUMBER_FORMATS),
        stem=QuestionText(
            hanging_indent_ems=0 if separator is Separator.BAR else indent_ems,
            font_style=font_style,
            number_style=rng.choice([FontStyle.BOLD, font_style]),
        ),
        options=AnswerOptions(
            option_count=rng.choice([4, 4, 4, 4, 4, 5, 3]),
            marker_format=rng.choice(OPTION_MARKER_FORMATS),
            hanging_indent_ems=indent_ems if is_grid else rng.uniform(1.7, 2.6),
        ),
        options_probability=rng.choice([0, 0.6, 0.9, 1, 1, 1]),
        option_gap_ems=rng.uniform(0.7, 2.2) if is_grid else rng.triangular(0, 1.4, 0.3),
        question_gap_ems=rng.triangular(0.8, 6, 1.2),
        has_answer_lines=not is_grid and rng.random() < 0.5,
        has_marks=not is_grid and rng.random() < 0.25,
    )


def _add_question(writer: DocumentWriter, exam_format: ExamFormat, number: int) -> None:
    """Lay out a question below the cursor, or in the next column if it does not fit."""
    flow = writer.flow
    plan = flow.plan
    writer.add_gap(0.5)
    while flow.reserve_height(4 * plan.em):
        region_count = len(plan.regions)
        fill_count = len(plan.fills)
        top = flow.y
        group, bottom = _lay_out_question(writer, exam_format, number)
        if bottom <= flow.bottom:
            plan.groups.append(group)
            flow.y = bottom + exam_format.question_gap_ems * plan.em
            return
        del plan.regions[region_count:]
        del plan.fills[fill_count:]
        if top > flow.top or flow.remaining_height < 30 * plan.em:
            flow.advance_column()


def _lay_out_question(writer: DocumentWriter, exam_format: ExamFormat, number: int) -> tuple[Group, float]:
    """Add the regions of a question in a column of unlimited height. Return its group and its bottom."""
    outer = writer.flow
    plan = outer.plan
    rng = writer.rng
    em = plan.em
    separator = exam_format.separator
    has_frame = separator in (Separator.FRAME, Separator.GRID)
    padding = 0.5 * em if has_frame else 0
    right = outer.right - padding - (2.5 * em if exam_format.has_marks else 0)
    flow = ColumnFlow(plan, [(outer.left + padding, outer.y + padding, right, outer.y + 3 * plan.size[1])])
    stem = replace(exam_format.stem, number=exam_format.number_format.format(number))
    first_index = len(plan.regions)
    if separator is Separator.BAR:
        _add_number_bar(flow, number)
        stem = replace(stem, number="")
    indent = stem.hanging_indent_ems * em
    flow.add_lines("question-text", min(writer.sample_line_count(rng.choice([35, 80])), 10), draw=stem)
    if rng.random() < 0.36:
        flow.add_space(rng.uniform(0.4, 1.2) * em)
        _add_exhibit(flow, indent, rng)
        if rng.random() < 0.4:
            flow.add_space(0.7 * em)
            continuation = replace(stem, number="")
            flow.add_lines("question-text", rng.randint(1, 2), draw=continuation)
    if exam_format.has_marks:
        box = right + 0.5 * em, flow.y - plan.line_pitch, outer.right, flow.y - plan.line_pitch + em
        plan.add_region("marginal-note", box, draw=DisplayText(template="[{digit}]"), alignment=ALIGN_RIGHT)

    if rng.random() < exam_format.options_probability:
        _add_options(flow, exam_format, rng)
    elif exam_format.has_answer_lines:
        for _ in range(rng.randint(1, 6)):
            flow.y += 1.9 * em
            plan.add_horizontal_rule(flow.left + indent, flow.right, flow.y, 0.5)
    elif separator is Separator.GRID:
        flow.y += rng.uniform(0, 3) * em

    bottom = flow.y + padding
    box = outer.left, outer.y, outer.right, bottom
    if has_frame:
        plan.add_frame(box, RULE_THICKNESS_PIXELS)
    if separator is Separator.GRID:
        plan.add_vertical_rule(flow.left + indent - 0.4 * em, outer.y, bottom, RULE_THICKNESS_PIXELS)
    if separator is Separator.RULE:
        plan.add_horizontal_rule(outer.left, outer.right, bottom + 0.4 * em, RULE_THICKNESS_PIXELS)
    min_box = box if has_frame else None
    if separator is Separator.BAR:
        min_box = flow.left, outer.y, flow.right, outer.y + em
    return Group(kind="question", children=plan.regions[first_index:], min_box=min_box), bottom


def _add_number_bar(flow: ColumnFlow, number: int) -> None:
    plan = flow.plan
    bottom = flow.y + BAR_HEIGHT_EMS * plan.em
    badge_right = flow.left + 2.2 * plan.em
    plan.add_fill((flow.left, flow.y, flow.right, bottom), BAR_COLOR)
    plan.add_fill((flow.left, flow.y, badge_right, bottom), BADGE_COLOR)
    plan.add_region(
        "question-text",
        (flow.left, flow.y, badge_right, bottom),
        draw=DisplayText(template=str(number), uses_accent_color=False),
        alignment=ALIGN_CENTER,
        is_inverted=True,
        is_labeled=False,
    )
    flow.y = bottom + 0.6 * plan.em


def _add_exhibit(flow: ColumnFlow, indent: float, rng: Random) -> Region | None:
    """Add the figure, equation, table or listing that a question refers to."""
    em = flow.plan.em
    kind = rng.choices(["figure", "equation", "table", "code"], [10, 5, 2.5, 1])[0]
    if kind == "equation":
        equation = DisplayMath(width_fraction=rng.uniform(0.25, 0.7))
        return flow.add_block(kind, rng.choice([1.5, 2.7]) * em, indent=indent, draw=equation)
    width_fraction = min(rng.uniform(12, 28) * em / flow.width, 1)
    height = rng.uniform(6, 17) * em if kind == "figure" else rng.uniform(4, 10) * em
    return flow.add_block(kind, height, width_fraction=width_fraction, indent=indent, alignment=ALIGN_CENTER)


def _add_options(flow: ColumnFlow, exam_format: ExamFormat, rng: Random) -> None:
    plan = flow.plan
    em = plan.em
    is_grid = exam_format.separator is Separator.GRID
    is_narrow = flow.width < 30 * em
    options = exam_format.options
    if exam_format.separator not in (Separator.GRID, Separator.BAR):
        column_counts = [1, 1, 2] if is_narrow else [1, 1, 1, 2, options.option_count]
        options = replace(options, column_count=rng.choice(column_counts))
    if options.column_count == 1 and rng.random() < (0.35 if is_narrow else 0.12):
        options = replace(options, max_line_count=rng.choice([2, 2, 3]))
    gap = exam_format.option_gap_ems * em + plan.line_pitch - em
    row_pitch = plan.compute_text_height(options.max_line_count) + gap
    flow.add_space(rng.uniform(0.3, 1.1) * em + (gap / 2 if is_grid else 0))
    if is_grid:
        for row in range(options.row_count):
            y = flow.y - gap / 2 + row * row_pitch
            plan.add_horizontal_rule(flow.left - 0.5 * em, flow.right + 0.5 * em, y, RULE_THICKNESS_PIXELS)
    indent = 0 if is_grid else exam_format.stem.hanging_indent_ems * em
    flow.add_block("options", options.row_count * row_pitch - gap, indent=indent, draw=options)
