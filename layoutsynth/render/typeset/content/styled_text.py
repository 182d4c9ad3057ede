"""Draw text in an explicit format. Unlike the default content of a kind, it need not fill its box."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice

from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.content.headings import DISPLAY_LEADING_EMS, apply_case
from layoutsynth.render.typeset.context import ASCENT_EMS, TypesetContext
from layoutsynth.render.typeset.fonts import FontFamily
from layoutsynth.render.typeset.glyph_cache import SizedFont, get_font
from layoutsynth.render.typeset.line_breaking import TextRun, draw_lines, parse_markup, split_into_runs
from layoutsynth.render.typeset.page_style import LetterCase

SMALL_CAPITAL_SCALE = 0.78
# A shifted run follows the previous run without a space. This shift is too small to move a glyph.
JOINING_SHIFT_PIXELS = 0.001
FORMULA_OPERATORS = "===++\N{MINUS SIGN}\N{MINUS SIGN}≤∈<>·"
FORMULA_OPERANDS = (
    "{symbol}", "{symbol}", "{symbol}", "{digit}", "{digit}{letter}", "({letter}, {letter})",
    "{initial}({letter})", "|{letter}|", "[0, {digit}]", "{letter}/{digit}",
)  # fmt: skip


class FontStyle(Enum):
    REGULAR = auto()
    BOLD = auto()
    ITALIC = auto()
    SMALL_CAPS = auto()

    def get_font(self, family: FontFamily, em: float) -> SizedFont:
        paths = {FontStyle.BOLD: family.bold, FontStyle.ITALIC: family.italic}
        return get_font(paths.get(self, family.regular), em)

    def build_runs(self, text: str, family: FontFamily, em: float) -> list[TextRun]:
        font = self.get_font(family, em)
        if self is not FontStyle.SMALL_CAPS or not text.isascii():
            return split_into_runs(text, font)
        small_font = font.scale_by(SMALL_CAPITAL_SCALE)
        runs = []
        for word in text.split():
            if word.istitle() and word[1:].islower():
                runs += [TextRun(word[0], font), TextRun(word[1:].upper(), small_font, JOINING_SHIFT_PIXELS)]
            else:
                runs.append(TextRun(word.upper(), small_font if word.islower() else font))
        return runs


@dataclass(frozen=True, kw_only=True)
class TextBlock:
    """One paragraph with as many lines as fit the canvas."""

    prefix: str = ""  # A template of `TextGenerator`, such as "Theorem {digit}.".
    prefix_style: FontStyle = FontStyle.BOLD
    body_style: FontStyle = FontStyle.REGULAR
    indent_ems: float = 0
    last_line_fraction: float = 1
    end_punctuation: str = "."
    formula_probability: float = 0  # Per word.
    alignment: float = ALIGN_LEFT
    uses_caption_font: bool = False
    has_end_mark: bool = False  # The square that ends a proof.

    def __call__(self, context: TypesetContext) -> None:
        style = context.style
        em = context.clamp_font_size(context.em)
        family = style.caption_family if self.uses_caption_font else style.body_family
        baselines = context.compute_baselines(em, style.leading)
        prefix = context.text_generator.expand_template(self.prefix)
        runs = chain(
            self.prefix_style.build_runs(prefix, family, em),
            iterate_styled_runs(context, self.body_style, family, self.formula_probability),
        )
        draw_lines(
            context.canvas,
            runs,
            baselines,
            indent=self.indent_ems * em,
            is_justified=style.is_justified and self.alignment == ALIGN_LEFT,
            alignment=self.alignment,
            last_line_fraction=self.last_line_fraction,
            end_punctuation=self.end_punctuation,
        )
        if self.has_end_mark and self.last_line_fraction < 0.9:
            side = 0.65 * em
            draw_rectangle(context, context.canvas.width - side - 1, baselines[-1] - side, side, side)


@dataclass(frozen=True, kw_only=True)
class DisplayText:
    """A heading, a title or a label in the heading font, aligned as the context specifies."""

    template: str = ""  # A random heading if empty.
    number: str = ""  # A template for the section number.
    number_gap_ems: float = 0.5
    font_style: FontStyle = FontStyle.BOLD
    letter_case: LetterCase = LetterCase.SENTENCE
    line_count: int = 1
    last_line_fraction: float | None = None  # None draws one phrase, which suits a single line only.
    uses_accent_color: bool = True

    def __call__(self, context: TypesetContext) -> None:
        canvas = context.canvas
        generator = context.text_generator
        em = context.clamp_font_size(context.em)
        family = context.style.heading_family
        if self.uses_accent_color:
            canvas.ink_color = context.style.accent_color
        runs = self.font_style.build_runs(generator.expand_template(self.number), family, em)
        if runs:
            space_count = round(self.number_gap_ems * em / runs[-1].font.space_width)
            runs[-1] = runs[-1]._replace(text=runs[-1].text + " " * max(space_count - 1, 0))
        text = generator.expand_template(self.template) or generator.generate_heading()
        runs += self.font_style.build_runs(apply_case(text, self.letter_case), family, em)
        if self.last_line_fraction is None:
            draw_single_line(context, runs, ASCENT_EMS * em)
            return
        pitch = DISPLAY_LEADING_EMS * em
        if self.line_count > 1:
            pitch = (canvas.height - em) / (self.line_count - 1)
        draw_lines(
            canvas,
            chain(runs, self._iterate_continuation(context, em)),
            [ASCENT_EMS * em + index * pitch for index in range(self.line_count)],
            alignment=context.alignment,
            last_line_fraction=self.last_line_fraction,
            end_punctuation="",
        )

    def _iterate_continuation(self, context: TypesetContext, em: float) -> Iterator[TextRun]:
        generator = context.text_generator
        while True:
            text = generator.generate_phrase()
            if not generator.custom_words:
                text = f"{generator.sample_entry('link')} {text.lower()}"
            text = apply_case(text, self.letter_case)
            yield from self.font_style.build_runs(text, context.style.heading_family, em)


def iterate_styled_runs(
    context: TypesetContext, font_style: FontStyle, family: FontFamily, formula_probability: float = 0
) -> Iterator[TextRun]:
    """Yield infinite running text, with an inline formula after a word at `formula_probability`."""
    rng = context.rng
    generator = context.text_generator
    em = context.clamp_font_size(context.em)
    text_family = family._replace(regular=font_style.get_font(family, em).path)
    words = generator.iterate_words()
    while True:
        word_count = 1 + int(rng.expovariate(formula_probability)) if formula_probability else None
        yield from parse_markup(islice(words, word_count), text_family, em)
        template = rng.choice(FORMULA_OPERANDS)
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            template += f" {rng.choice(FORMULA_OPERATORS)} {rng.choice(FORMULA_OPERANDS)}"
        yield from parse_markup(generator.expand_template(template).split(" "), family, em)


def draw_single_line(context: TypesetContext, runs: list[TextRun], baseline: float) -> None:
    """Draw the longest prefix of `runs` that fits the canvas, aligned as the context specifies."""
    canvas = context.canvas
    positioned_runs: list[tuple[TextRun, float]] = []
    width = 0.0
    for run in runs:
        x = width + run.font.space_width if positioned_runs and not run.is_script else width
        if positioned_runs and x + run.width > canvas.width:
            break
        positioned_runs.append((run, x))
        width = x + run.width
    left = context.alignment * (canvas.width - width)
    for run, x in positioned_runs:
        canvas.draw_text(run.text, run.font, left + x, baseline - run.baseline_shift)


def draw_rectangle(context: TypesetContext, left: float, top: float, width: float, height: float) -> None:
    thickness = 0.6 * context.style.pixels_per_point
    for y in (top, top + height):
        context.canvas.draw_horizontal_rule(left, left + width + thickness, y, thickness)
    for x in (left, left + width):
        context.canvas.draw_vertical_rule(x, top, top + height, thickness)
