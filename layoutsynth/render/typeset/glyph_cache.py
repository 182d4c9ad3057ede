"""Rasterize text from cached glyph bitmaps.

Drawing a page of text with Pillow takes longer than all other rendering steps together. Each glyph is
therefore rasterized once, supersampled, and downsampled at each subpixel offset. The result is unhinted, like
a rendered PDF. Scripts other than Latin and Greek are shaped and rasterized word by word instead.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from layoutsynth.render.typeset.fonts import MATH_FONT_PATH, load_glyph_advances
from layoutsynth.render.typeset.shaping import rasterize_glyphs, shape_word
from layoutsynth.render.typeset.writing_systems import has_space_between, is_unspaced, requires_shaping

SUPERSAMPLING_FACTOR = 4
SIZE_BIT_COUNT = 6
MIN_FONT_SIZE_PIXELS = 2
MIN_SPACE_WIDTH_EMS = 0.24
MISSING_GLYPH_ADVANCE_EMS = 0.5
IDEOGRAPH_SCALE = 0.88  # Ideographs fill the whole em, so lines would touch at the leading of Latin text.


class GlyphBitmap(NamedTuple):
    """One or more rasterized glyphs, with the top-left corner at `(left, top)` from the baseline origin."""

    coverage: np.ndarray  # From 0 (no ink) to 255.
    left: int = 0
    top: int = 0
    advance: float = 0
    text: str = ""
    font: "SizedFont | None" = None  # Set if the bitmap is exactly `text` in this font.

    @property
    def right(self) -> int:
        return self.left + self.coverage.shape[1]

    @property
    def bottom(self) -> int:
        return self.top + len(self.coverage)


type PositionedBitmap = tuple[GlyphBitmap, float, float]  # A bitmap and the x and y offset of its origin.


def merge_bitmaps(
    parts: Iterable[PositionedBitmap], advance: float, text: str, font: "SizedFont | None" = None
) -> GlyphBitmap:
    """Composite `parts` into one bitmap that has the given `advance`, `text` and `font`."""
    layers = []
    for bitmap, x, y in parts:
        height, width = bitmap.coverage.shape
        if height and width:
            x0 = bitmap.left + round(x)
            y0 = bitmap.top + round(y)
            layers.append((bitmap.coverage, x0, y0, x0 + width, y0 + height))
    if not layers:
        return GlyphBitmap(np.zeros((0, 0), np.uint8), advance=advance, text=text, font=font)
    coverages, lefts, tops, rights, bottoms = zip(*layers, strict=True)
    left = min(lefts)
    top = min(tops)
    if len(layers) == 1:
        return GlyphBitmap(coverages[0], left, top, advance, text, font)
    coverage = np.zeros((max(bottoms) - top, max(rights) - left), np.uint8)
    for layer, x0, y0, x1, y1 in layers:
        target = coverage[y0 - top : y1 - top, x0 - left : x1 - left]
        np.maximum(target, layer, out=target)
    return GlyphBitmap(coverage, left, top, advance, text, font)


class SizedFont:
    """One font at one size. Create it with `get_font`, which shares the glyph cache between pages."""

    def __init__(self, path: str, supersampled_size: int) -> None:
        self.path = path
        self.em = supersampled_size / SUPERSAMPLING_FACTOR
        self._freetype_font = ImageFont.FreeTypeFont(
            path, supersampled_size, layout_engine=ImageFont.Layout.BASIC
        )
        self._advances = _load_advances_with_fallback(path)
        self._supersampled_glyphs: dict[str, GlyphBitmap] = {}
        self._glyphs: dict[tuple[str, int], GlyphBitmap] = {}
        self.space_width = max(self.measure_width(" "), MIN_SPACE_WIDTH_EMS * self.em)

    def scale_by(self, factor: float) -> "SizedFont":
        """Return the same font at `factor` times the size."""
        return get_font(self.path, self.em * factor)

    def measure_width(self, text: str) -> float:
        if text.isascii() or not requires_shaping(text):
            return sum(map(self._advances.__getitem__, text)) * self.em
        if " " not in text:
            return shape_word(self.path, text).advance * self.get_shaped_em(text)
        words = text.split(" ")
        return sum(map(self.measure_width, words)) + sum(self.measure_gap(*pair) for pair in pairwise(words))

    def get_shaped_em(self, word: str) -> float:
        return self.em * IDEOGRAPH_SCALE if is_unspaced(word) else self.em

    def measure_gap(self, first_word: str, second_word: str) -> float:
        """Return the width of the space between two words, which is 0 in Chinese and Japanese."""
        return self._advances[" "] * self.em if has_space_between(first_word, second_word) else 0

    def get_glyph(self, character: str, subpixel_offset: int) -> GlyphBitmap:
        """Return the bitmap of `character`, shifted to the right by `subpixel_offset` subpixels."""
        key = character, subpixel_offset
        if key not in self._glyphs:
            self._glyphs[key] = self._downsample_glyph(character, subpixel_offset)
        return self._glyphs[key]

    def _downsample_glyph(self, character: str, subpixel_offset: int) -> GlyphBitmap:
        if character not in self._supersampled_glyphs:
            self._supersampled_glyphs[character] = self._rasterize_glyph(character)
        glyph = self._supersampled_glyphs[character]
        glyph = glyph._replace(left=glyph.left + subpixel_offset)
        factor = SUPERSAMPLING_FACTOR
        # Pad each edge to the boundary of an output pixel.
        padded = cv2.copyMakeBorder(
            glyph.coverage,
            top=glyph.top % factor,
            bottom=-glyph.bottom % factor,
            left=glyph.left % factor,
            right=-glyph.right % factor,
            borderType=cv2.BORDER_CONSTANT,
        )
        coverage = cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        x, y, width, height = cv2.boundingRect(coverage)
        return GlyphBitmap(
            coverage[y : y + height, x : x + width],
            left=glyph.left // factor + x,
            top=glyph.top // factor + y,
            advance=self.measure_width(character),
        )

    def _rasterize_glyph(self, character: str) -> GlyphBitmap:
        has_glyph = character in load_glyph_advances(self.path)
        sized_font = self if has_glyph else get_font(MATH_FONT_PATH, self.em)
        font = sized_font._freetype_font
        left, top, right, bottom = map(int, font.getbbox(character, anchor="ls"))
        image = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
        ImageDraw.Draw(image).text((-left, -top), character, fill=255, font=font, anchor="ls")
        return GlyphBitmap(np.asarray(image), left=left, top=top)


def get_font(path: str, em: float) -> SizedFont:
    """Return the cached font for `path`, with the size `em` rounded to a whole number of subpixels."""
    size = round(max(em, MIN_FONT_SIZE_PIXELS) * SUPERSAMPLING_FACTOR)
    # Large sizes are rounded down further, so that pages share their display fonts too.
    dropped_bit_count = max(0, size.bit_length() - SIZE_BIT_COUNT)
    return _load_sized_font(path, size >> dropped_bit_count << dropped_bit_count)


@lru_cache(maxsize=65_536)
def rasterize_text(font: SizedFont, text: str) -> GlyphBitmap:
    if requires_shaping(text):
        coverage, left, top = rasterize_glyphs(shape_word(font.path, text).glyphs, font.get_shaped_em(text))
        x, y, width, height = cv2.boundingRect(coverage)
        return GlyphBitmap(
            coverage[y : y + height, x : x + width],
            left=left + x,
            top=top + y,
            advance=font.measure_width(text),
            text=text,
            font=font,
        )
    parts = []
    pen_x = 0.0
    for character in text:
        x, subpixel_offset = divmod(round(pen_x * SUPERSAMPLING_FACTOR), SUPERSAMPLING_FACTOR)
        glyph = font.get_glyph(character, subpixel_offset)
        parts.append((glyph, x, 0))
        pen_x += glyph.advance
    return merge_bitmaps(parts, pen_x, text, font)


@lru_cache(maxsize=3072)
def _load_sized_font(path: str, supersampled_size: int) -> SizedFont:
    return SizedFont(path, supersampled_size)


@cache
def _load_advances_with_fallback(font_path: str) -> defaultdict[str, float]:
    """Return the font's advance widths, with the math font as the fallback, as in rasterization."""
    advances = load_glyph_advances(MATH_FONT_PATH) | load_glyph_advances(font_path)
    return defaultdict(lambda: MISSING_GLYPH_ADVANCE_EMS, advances)
