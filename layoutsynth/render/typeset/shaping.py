"""Convert a word into positioned glyphs with HarfBuzz, and rasterize them."""

from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import uharfbuzz as hb

from layoutsynth.render.typeset.fonts import MATH_FONT_PATH
from layoutsynth.render.typeset.system_fonts import find_system_font, has_glyph, load_harfbuzz_font
from layoutsynth.render.typeset.writing_systems import (
    JOINING_CONTROLS,
    RIGHT_TO_LEFT_MARK,
    is_right_to_left,
    requires_shaping,
    split_by_direction,
)


class ShapedGlyph(NamedTuple):
    font_path: str
    glyph_id: int
    x: float  # In ems from the origin of the word.
    y: float  # Positive is up.


class ShapedWord(NamedTuple):
    glyphs: list[ShapedGlyph]
    advance: float  # In ems.


@lru_cache(maxsize=32768)
def shape_word(font_path: str, word: str) -> ShapedWord:
    """Shape `word`, with a system font for each script that the font at `font_path` lacks."""
    script_font_path = _select_script_font(font_path, word)

    def select_font(character: str) -> str:
        if character in JOINING_CONTROLS:
            return script_font_path
        paths = [script_font_path] if requires_shaping(character) else [font_path, script_font_path]
        path = next((path for path in [*paths, MATH_FONT_PATH] if has_glyph(path, character)), None)
        return path or find_system_font(character, font_path) or font_path

    segments = [
        ("".join(characters), path, is_reversed)
        for text, is_reversed in split_by_direction(word)
        for path, characters in groupby(text.replace(RIGHT_TO_LEFT_MARK, ""), select_font)
    ]
    if is_right_to_left(word):
        # Adjacent left-to-right segments keep their order.
        spans = [list(span) for _, span in groupby(segments, lambda segment: segment[2])]
        segments = [segment for span in reversed(spans) for segment in (span[::-1] if span[0][2] else span)]

    glyphs = []
    pen_x = 0.0
    for text, path, is_reversed in segments:
        shaped = _shape_segment(text, path, is_reversed)
        glyphs += [glyph._replace(x=pen_x + glyph.x) for glyph in shaped.glyphs]
        pen_x += shaped.advance
    return ShapedWord(glyphs, pen_x)


def rasterize_glyphs(glyphs: list[ShapedGlyph], em: float) -> tuple[np.ndarray, int, int]:
    """Return the coverage of `glyphs`, and the x and y offset of its top-left corner from the origin."""
    rasterizer = hb.RasterDraw()
    for glyph in glyphs:
        font = load_harfbuzz_font(glyph.font_path)
        scale = em / font.face.upem
        rasterizer.transform = (scale, 0, 0, -scale, glyph.x * em, -glyph.y * em)
        rasterizer.draw_glyph(font, glyph.glyph_id)
    image = rasterizer.render()
    extents = image.extents
    rows = np.frombuffer(image.buffer, np.uint8).reshape(extents.height, extents.stride)
    return rows[:, : extents.width], extents.x_origin, extents.y_origin


def _select_script_font(font_path: str, word: str) -> str:
    """Return the font for the first letter of `word` that requires shaping, or else its first such sign."""
    characters = list(filter(requires_shaping, word.replace(RIGHT_TO_LEFT_MARK, "")))
    character = max(characters, key=str.isalpha, default=None)
    if character is None or has_glyph(font_path, character):
        return font_path
    return find_system_font(character, font_path) or font_path


def _shape_segment(text: str, font_path: str, is_reversed: bool) -> ShapedWord:
    font = load_harfbuzz_font(font_path)
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.direction = "rtl" if is_reversed else "ltr"
    buffer.language = "und"  # The default depends on the locale of the process.
    buffer.guess_segment_properties()
    hb.shape(font, buffer)
    units_per_em = font.face.upem
    glyphs = []
    pen_x = 0
    for info, position in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
        x = (pen_x + position.x_offset) / units_per_em
        glyphs.append(ShapedGlyph(font_path, info.codepoint, x, position.y_offset / units_per_em))
        pen_x += position.x_advance
    return ShapedWord(glyphs, pen_x / units_per_em)
