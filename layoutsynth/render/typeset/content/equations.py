"""Draw display equations by composing glyph bitmaps."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from layoutsynth.render.slots import ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.fonts import MATH_FONT_PATH, MATH_ITALIC_FONT_PATH
from layoutsynth.render.typeset.glyph_cache import (
    GlyphBitmap,
    PositionedBitmap,
    get_font,
    merge_bitmaps,
    rasterize_text,
)
from layoutsynth.render.typeset.line_breaking import SCRIPT_SCALE

MATH_AXIS_EMS = 0.25  # The height of fraction bars and minus signs above the baseline.
MIN_DISPLAY_ROW_HEIGHT_EMS = 1.9  # Only a taller row contains fractions and large operators.
MINUS = "\N{MINUS SIGN}"
RELATION_SIGNS = "===≤≈≡"
OPERATOR_SIGNS = f"+++{MINUS}{MINUS}=·"
DELIMITER_PAIRS = (("(", ")"), ("(", ")"), ("[", "]"), ("{", "}"))
SCRIPT_TEXTS = ("2", "0", "i", "ij", "n", "k", "n+1")


class _ScriptPosition(NamedTuple):
    probability: float
    y_offset_ems: float
    text_prefix: str  # Marks the script in the word annotation, as in LaTeX.


SUBSCRIPT = _ScriptPosition(probability=0.45, y_offset_ems=0.18, text_prefix="_")
SUPERSCRIPT = _ScriptPosition(probability=0.22, y_offset_ems=-0.38, text_prefix="^")


def draw_equation(context: TypesetContext) -> None:
    canvas = context.canvas
    rng = context.rng
    em = context.clamp_font_size(context.em * min(1, canvas.height / context.em / 1.05 + 0.1))
    min_display_height = MIN_DISPLAY_ROW_HEIGHT_EMS * em
    target_pitch = 2.7 * em if canvas.height > min_display_height else 1.5 * em
    row_count = max(1, round(canvas.height / target_pitch))
    pitch = canvas.height / row_count
    builder = EquationBuilder(context, em)
    width = float(canvas.width)

    # A box that is aligned only with the right margin includes the equation number.
    is_numbered = context.alignment == ALIGN_RIGHT or (
        context.alignment == ALIGN_LEFT and width > 20 * em and rng.random() < 0.4
    )
    if is_numbered:
        number_text = context.text_generator.expand_template(rng.choice(["({count})", "({digit}.{count})"]))
        number = builder.rasterize_upright(number_text)
        if width > number.advance + 5 * em:
            baseline = rng.choice([0.5, 1 - 0.5 / row_count]) * canvas.height + MATH_AXIS_EMS * em
            canvas.draw_bitmap(number, width - number.advance, baseline)
            width = (width - number.advance - em) * rng.uniform(0.6, 1)

    continuation_indent = min(rng.uniform(1, 6) * em, width / 4)
    max_row_height = min(pitch + 0.3 * em, context.max_height / row_count - 1)
    for row_index in range(row_count):
        is_continuation = row_index > 0
        x = continuation_indent if is_continuation else 0
        right = x + (width - x) * rng.uniform(0.55, 1) if is_continuation else width
        baseline = (row_index + 0.5) * pitch + MATH_AXIS_EMS * em
        bitmaps = builder.build_row(
            right - x,
            max_row_height,
            allows_tall_terms=pitch > min_display_height,
            is_continuation=is_continuation,
        )
        for bitmap in bitmaps:
            canvas.draw_bitmap(bitmap, x, baseline)
            x += bitmap.advance


class EquationBuilder:
    """A generator of random mathematical expressions at the font size `em`."""

    def __init__(self, context: TypesetContext, em: float) -> None:
        self._rng = context.rng
        self._text_generator = context.text_generator
        self._em = em
        family = context.style.body_family
        self._upright_font = get_font(MATH_FONT_PATH if family.is_sans_serif else family.regular, em)
        self._italic_font = get_font(MATH_ITALIC_FONT_PATH if family.is_sans_serif else family.italic, em)
        self._script_font = self._italic_font.scale_by(SCRIPT_SCALE)

    def build_row(
        self, max_width: float, max_height: float, *, allows_tall_terms: bool, is_continuation: bool
    ) -> list[GlyphBitmap]:
        """Return terms and operators whose total advance is close to `max_width`."""
        rng = self._rng
        axis_height = MATH_AXIS_EMS * self._em
        bitmaps: list[GlyphBitmap] = []
        free_width = max_width
        operator = self._build_operator(rng.choice("==≤+")) if is_continuation else None
        attempt_count = 12 + int(max_width / self._em)
        for _ in range(attempt_count):
            # The second term is always tall, so that the row fills the height of its box.
            is_tall = allows_tall_terms and (len(bitmaps) in (1, 2) or rng.random() < 0.3)
            term = self._build_tall_term() if is_tall else self._build_inline_term()
            additions = [operator, term] if operator else [term]
            required_width = sum(bitmap.advance for bitmap in additions)
            required_height = 2 * max(-term.top - axis_height, term.bottom + axis_height)
            if required_width <= free_width and required_height <= max_height + 1:
                bitmaps += additions
                free_width -= required_width
                if len(bitmaps) == 1:
                    operator = self._build_operator(rng.choice(RELATION_SIGNS))
                elif rng.random() < 0.7:
                    operator = self._build_operator(rng.choice(OPERATOR_SIGNS))
                else:
                    operator = None
            if free_width < self._em:
                break
        return bitmaps

    def rasterize_upright(self, text: str) -> GlyphBitmap:
        return rasterize_text(self._upright_font, text)

    def build_array(self, row_count: int, column_count: int, delimiters: str) -> GlyphBitmap:
        """Return a matrix, or a list of cases if `delimiters` has an opening character only."""
        em = self._em
        pitch_ems = 1.3
        is_matrix = len(delimiters) == 2
        columns = []
        for _ in range(column_count):
            if is_matrix:
                cells = [self._build_matrix_cell() for _ in range(row_count)]
            else:
                cells = [self._build_fraction_operand() for _ in range(row_count)]
            width = max(cell.advance for cell in cells) + (1 if is_matrix else 2) * em
            parts = [
                (cell, (width - cell.advance) / 2, (index - (row_count - 1) / 2) * pitch_ems * em)
                for index, cell in enumerate(cells)
            ]
            columns.append(merge_bitmaps(parts, width, " ".join(cell.text for cell in cells)))
        opening, *closing = [self._stretch_glyph(sign, row_count * pitch_ems) for sign in delimiters]
        return _concatenate(self._build_inline_term(), self._build_operator("="), opening, *columns, *closing)

    def _build_matrix_cell(self) -> GlyphBitmap:
        return self._build_symbol() if self._rng.random() < 0.6 else self.rasterize_upright("0")

    def _build_inline_term(self) -> GlyphBitmap:
        symbols = [self._build_symbol() for _ in range(self._rng.randint(1, 2))]
        match self._rng.randrange(6):
            case 0:
                coefficient = self.rasterize_upright(self._text_generator.expand_template("{digit}"))
                return _concatenate(coefficient, *symbols)
            case 1 | 2:
                argument = self._build_symbol()
                return _concatenate(
                    *symbols, self.rasterize_upright("("), argument, self.rasterize_upright(")")
                )
            case 3:
                opening = self.rasterize_upright(self._rng.choice(["exp(", "log(", "sin(", "("]))
                return _concatenate(opening, *symbols, self.rasterize_upright(")"))
        return _concatenate(*symbols)

    def _build_tall_term(self) -> GlyphBitmap:
        match self._rng.randrange(5):
            case 0:
                large_operator = self._build_large_operator(self._rng.choice("∑∑∫∫∏"))
                return _concatenate(large_operator, self._build_inline_term())
            case 1:
                opening, closing = self._rng.choice(DELIMITER_PAIRS)
                return _concatenate(
                    self._stretch_glyph(opening, height_ems=2.3),
                    self._build_fraction(),
                    self._build_plus_or_minus(),
                    self._build_inline_term(),
                    self._stretch_glyph(closing, height_ems=2.3),
                )
        return self._build_fraction()

    def _build_symbol(self) -> GlyphBitmap:
        """Return an italic letter with an optional subscript and an optional superscript."""
        base = rasterize_text(self._italic_font, self._text_generator.sample_entry("letter"))
        parts: list[PositionedBitmap] = [(base, 0, 0)]
        advance = base.advance
        text = base.text
        for position in (SUBSCRIPT, SUPERSCRIPT):
            if self._rng.random() < position.probability:
                script = rasterize_text(self._script_font, self._rng.choice(SCRIPT_TEXTS))
                parts.append((script, base.advance + 0.05 * self._em, position.y_offset_ems * self._em))
                advance = max(advance, base.advance + script.advance + 0.1 * self._em)
                text += position.text_prefix + script.text
        return merge_bitmaps(parts, advance + 0.04 * self._em, text)

    def _build_fraction(self) -> GlyphBitmap:
        em = self._em
        numerator = self._build_fraction_operand()
        denominator = self._build_fraction_operand()
        width = max(numerator.advance, denominator.advance) + 0.2 * em
        axis_y = -MATH_AXIS_EMS * em
        bar_thickness = 0.055 * em
        bar_height = math.ceil(bar_thickness)
        bar_coverage = np.full((bar_height, round(width)), 255 * bar_thickness / bar_height, np.uint8)
        parts = [
            (numerator, (width - numerator.advance) / 2, axis_y - 0.42 * em),
            (GlyphBitmap(bar_coverage), 0, axis_y),
            (denominator, (width - denominator.advance) / 2, axis_y + 0.95 * em),
        ]
        return merge_bitmaps(parts, width + 0.2 * em, f"({numerator.text})/({denominator.text})")

    def _build_fraction_operand(self) -> GlyphBitmap:
        if self._rng.random() < 0.3:
            return _concatenate(self._build_inline_term(), self._build_plus_or_minus(), self._build_symbol())
        return self._build_inline_term()

    def _build_large_operator(self, sign: str) -> GlyphBitmap:
        """Return a sum, product or integral sign with its limits."""
        em = self._em
        lower_limit = rasterize_text(self._script_font, self._rng.choice(["i=1", "k=0", "n", "0"]))
        upper_limit = rasterize_text(self._script_font, self._rng.choice("nN∞T"))
        parts: list[PositionedBitmap]
        if sign == "∫":
            glyph = self._stretch_glyph(sign, height_ems=2.2)
            parts = [
                (glyph, 0, 0),
                (lower_limit, 0.6 * glyph.advance, glyph.bottom),
                (upper_limit, glyph.advance, glyph.top + 0.5 * em),
            ]
            return merge_bitmaps(parts, glyph.advance + 0.6 * em, sign)
        glyph = self._stretch_glyph(sign, height_ems=1.35)
        parts = [
            (glyph, 0, 0),
            (lower_limit, (glyph.advance - lower_limit.advance) / 2, glyph.bottom + 0.6 * em),
        ]
        if self._rng.random() < 0.5:
            parts.append((upper_limit, (glyph.advance - upper_limit.advance) / 2, glyph.top - 0.15 * em))
        return merge_bitmaps(parts, glyph.advance + 0.2 * em, sign)

    def _stretch_glyph(self, sign: str, height_ems: float) -> GlyphBitmap:
        """Return `sign` scaled to `height_ems` and centered on the math axis."""
        coverage = rasterize_text(get_font(MATH_FONT_PATH, 2.5 * self._em), sign).coverage
        width = max(2, round(coverage.shape[1] * 0.6))
        height = round(height_ems * self._em)
        return GlyphBitmap(
            cv2.resize(coverage, (width, height), interpolation=cv2.INTER_AREA),
            top=round(-(MATH_AXIS_EMS + height_ems / 2) * self._em),
            advance=width + 0.12 * self._em,
            text=sign,
        )

    def _build_plus_or_minus(self) -> GlyphBitmap:
        return self._build_operator(self._rng.choice("+" + MINUS))

    def _build_operator(self, sign: str) -> GlyphBitmap:
        """Return `sign` with a quarter of an em of space on each side."""
        glyph = self.rasterize_upright(sign)
        return merge_bitmaps([(glyph, 0.25 * self._em, 0)], glyph.advance + 0.5 * self._em, sign)


def _concatenate(*bitmaps: GlyphBitmap) -> GlyphBitmap:
    parts = []
    x = 0.0
    for bitmap in bitmaps:
        parts.append((bitmap, x, 0))
        x += bitmap.advance
    return merge_bitmaps(parts, x, "".join(bitmap.text for bitmap in bitmaps))
