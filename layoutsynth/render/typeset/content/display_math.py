"""Draw a displayed formula as LaTeX positions it in a column, with an optional number in the margin."""

from dataclasses import dataclass

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT
from layoutsynth.render.typeset.content.equations import (
    MATH_AXIS_EMS,
    MIN_DISPLAY_ROW_HEIGHT_EMS,
    EquationBuilder,
)
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.glyph_cache import GlyphBitmap

FLUSH_LEFT_INDENT_EMS = 2.2
NUMBER_RESERVE_EMS = 3.2


@dataclass(frozen=True, kw_only=True)
class DisplayMath:
    row_count: int = 1
    width_fraction: float = 0.6
    alignment: float = ALIGN_CENTER
    number_template: str = ""
    number_alignment: float = 1
    numbers_each_row: bool = False
    is_array: bool = False  # A matrix or a list of cases with `row_count` rows.

    def __call__(self, context: TypesetContext) -> None:
        canvas = context.canvas
        em = context.clamp_font_size(context.em)
        builder = EquationBuilder(context, em)
        margin = NUMBER_RESERVE_EMS * em if self.number_template else 0
        left = margin if self.number_alignment == ALIGN_LEFT else 0
        if self.alignment == ALIGN_LEFT:
            left = max(left, FLUSH_LEFT_INDENT_EMS * em)
        max_width = canvas.width - max(margin, left) - (margin if self.alignment == ALIGN_LEFT else 0)
        rows = self._build_rows(context, builder, max(self.width_fraction * max_width, 5 * em))
        width = max(indent + sum(bitmap.advance for bitmap in bitmaps) for indent, bitmaps in rows)
        if self.alignment != ALIGN_LEFT:
            left = max(left, min((canvas.width - width) / 2, left + max_width - width))

        pitch = canvas.height / len(rows)
        baselines = [(index + 0.5) * pitch + MATH_AXIS_EMS * em for index in range(len(rows))]
        for (indent, bitmaps), baseline in zip(rows, baselines, strict=True):
            x = left + indent
            for bitmap in bitmaps:
                canvas.draw_bitmap(bitmap, x, baseline)
                x += bitmap.advance
        if not self.number_template:
            return
        if not self.numbers_each_row:
            baselines = [context.rng.choice([baselines[-1], (baselines[0] + baselines[-1]) / 2])]
        for baseline in baselines:
            number = builder.rasterize_upright(context.text_generator.expand_template(self.number_template))
            canvas.draw_bitmap(number, self.number_alignment * (canvas.width - number.advance), baseline)

    def _build_rows(
        self, context: TypesetContext, builder: EquationBuilder, width: float
    ) -> list[tuple[float, list[GlyphBitmap]]]:
        """Return the indent and the terms of each row."""
        rng = context.rng
        if self.is_array:
            delimiters = rng.choice(["()", "[]", "{", "{"])
            column_count = 2 if delimiters == "{" else rng.randint(1, 4)
            return [(0, [builder.build_array(self.row_count, column_count, delimiters)])]
        pitch = context.canvas.height / self.row_count
        allows_tall_terms = pitch > MIN_DISPLAY_ROW_HEIGHT_EMS * context.em
        is_derivation = not self.numbers_each_row and rng.random() < 0.7
        continuation_indent = min(rng.uniform(1, 6) * context.em, width / 4)
        rows = []
        for index in range(self.row_count):
            is_continuation = is_derivation and index > 0
            indent = continuation_indent if is_continuation else 0
            bitmaps = builder.build_row(
                (width - indent) * (rng.uniform(0.55, 1) if self.row_count > 1 else 1),
                pitch,
                allows_tall_terms=allows_tall_terms and (index == 0 or rng.random() < 0.85),
                is_continuation=is_continuation,
            )
            rows.append((indent, bitmaps))
        return rows
