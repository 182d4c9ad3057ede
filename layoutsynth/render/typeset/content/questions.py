"""Draw the stem and the answer options of an exam question."""

import math
from dataclasses import dataclass
from itertools import chain

from layoutsynth.render.typeset.content.equations import EquationBuilder
from layoutsynth.render.typeset.content.lists import format_list_marker
from layoutsynth.render.typeset.content.styled_text import FontStyle, iterate_styled_runs
from layoutsynth.render.typeset.context import ASCENT_EMS, TypesetContext
from layoutsynth.render.typeset.line_breaking import draw_lines

OPTION_MARKER_FORMATS = (
    "({capital})", "({capital})", "{capital})", "{capital}.", "{capital}",
    "({letter})", "{letter})", "({number})",
)  # fmt: skip
NUMERIC_OPTION_TEMPLATES = ("{number}", "{count}", "{number} {unit}", "{page}", "{count} and {count}")


@dataclass(frozen=True, kw_only=True)
class QuestionText:
    number: str = "1."
    hanging_indent_ems: float = 2  # With 0, the number runs into the first line.
    font_style: FontStyle = FontStyle.REGULAR
    number_style: FontStyle = FontStyle.BOLD

    def __call__(self, context: TypesetContext) -> None:
        em = context.clamp_font_size(context.em)
        family = context.style.body_family
        baselines = context.compute_baselines(em, context.style.leading)
        runs = iterate_styled_runs(context, self.font_style, family)
        left = min(self.hanging_indent_ems * em, context.canvas.width / 3)
        if left:
            context.canvas.draw_text(self.number, self.number_style.get_font(family, em), 0, baselines[0])
        else:
            runs = chain(self.number_style.build_runs(self.number, family, em), runs)
        draw_lines(
            context.canvas,
            runs,
            baselines,
            left=left,
            is_justified=context.style.is_justified,
            last_line_fraction=context.rng.uniform(0.5 if len(baselines) == 1 else 0.15, 1),
            end_punctuation=context.rng.choice(["?", "?", ".", ":", "_______."]),
        )


@dataclass(frozen=True, kw_only=True)
class AnswerOptions:
    """Options in a grid of equal cells that covers the canvas."""

    option_count: int = 4
    column_count: int = 1
    max_line_count: int = 1
    marker_format: str = OPTION_MARKER_FORMATS[0]
    hanging_indent_ems: float = 2
    font_style: FontStyle = FontStyle.REGULAR
    fills_width: bool = False

    @property
    def row_count(self) -> int:
        return math.ceil(self.option_count / self.column_count)

    def __call__(self, context: TypesetContext) -> None:
        canvas = context.canvas
        rng = context.rng
        generator = context.text_generator
        em = context.clamp_font_size(context.em)
        family = context.style.body_family
        font = self.font_style.get_font(family, em)
        line_pitch = em * context.style.leading
        text_height = em + (self.max_line_count - 1) * line_pitch
        row_pitch = (canvas.height - text_height) / max(self.row_count - 1, 1)
        column_width = canvas.width / self.column_count
        text_width = max(column_width - (self.hanging_indent_ems + 0.5) * em, 2 * em)
        is_short = not self.fills_width and self.max_line_count == 1 and rng.random() < 0.7
        is_formula = is_short and rng.random() < 0.35
        template = rng.choice([*NUMERIC_OPTION_TEMPLATES, "{noun}", "{Adjective}"])
        width_fraction = 1 if self.fills_width else rng.uniform(0.35, 1)
        builder = EquationBuilder(context, em)
        for index in range(self.option_count):
            row, column = divmod(index, self.column_count)
            baseline = row * row_pitch + ASCENT_EMS * em
            canvas.draw_text(
                format_list_marker(self.marker_format, index), font, column * column_width, baseline
            )
            x = column * column_width + self.hanging_indent_ems * em
            if is_formula:
                width = min(text_width, 16 * width_fraction * em)
                for bitmap in builder.build_row(
                    width, 1.4 * em, allows_tall_terms=False, is_continuation=False
                ):
                    canvas.draw_bitmap(bitmap, x, baseline)
                    x += bitmap.advance
            elif is_short and text_width > 6 * em:
                canvas.draw_text(generator.expand_template(template), font, x, baseline)
            else:
                line_count = rng.randint(max(self.max_line_count - 1, 1), self.max_line_count)
                draw_lines(
                    canvas,
                    iterate_styled_runs(context, self.font_style, family),
                    [baseline + line_index * line_pitch for line_index in range(line_count)],
                    left=x,
                    right=x + text_width,
                    last_line_fraction=width_fraction * rng.uniform(0.7, 1),
                )


def draw_options(context: TypesetContext) -> None:
    """Draw options in a row, a grid or a column, according to the height of the canvas."""
    row_count = min(max(1, int(context.canvas.height / (1.2 * context.em))), 4)
    column_count = max(1, min(4 // row_count, int(context.canvas.width / (6 * context.em))))
    marker_format = context.style.get_page_rng("options").choice(OPTION_MARKER_FORMATS)
    options = AnswerOptions(
        option_count=row_count * column_count,
        column_count=column_count,
        marker_format=marker_format,
        fills_width=True,
    )
    options(context)


def draw_question_text(context: TypesetContext) -> None:
    QuestionText(number=context.text_generator.expand_template("{count}."))(context)
