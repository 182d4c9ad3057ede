"""The drawing surface for one region."""

import math
from itertools import pairwise

import cv2
import numpy as np

from layoutsynth.core.corpus import Word
from layoutsynth.render.image_ops import Rect, crop_view, to_rgb
from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.glyph_cache import GlyphBitmap, SizedFont, rasterize_text
from layoutsynth.render.typeset.reading_order import PlacedBitmap, is_mostly_right_to_left, reorder_words
from layoutsynth.render.typeset.writing_systems import is_right_to_left

type Color = tuple[int, int, int]

DARK_BACKGROUND_THRESHOLD = 130  # Text is white on a background with a lower mean gray level.


class Canvas:
    """A coverage layer for text and rules, over an optional RGB background.

    The origin is the top-left corner of the region's box. Ink may extend `margin` pixels beyond the box.
    """

    def __init__(self, width: int, height: int, margin: int) -> None:
        self.width = width
        self.height = height
        self.margin = margin
        self.ink_color: Color | None = None  # Applies to all text and rules; None means black.
        self.words: list[Word] = []  # Filled by `to_pixels`. Their coordinates include the margin.
        self._pending_bitmaps: list[PlacedBitmap] = []
        self._coverage = np.zeros((height + 2 * margin, width + 2 * margin), np.uint8)
        self._background: np.ndarray | None = None

    def get_background_view(self, x0: float, y0: float, x1: float, y1: float) -> np.ndarray:
        """Return a writable view of a rectangle of the RGB background."""
        if self._background is None:
            self._background = np.full((*self._coverage.shape, 3), 255, np.uint8)
        left, top, right, bottom = (round(edge) + self.margin for edge in (x0, y0, x1, y1))
        return crop_view(self._background, (left, top, right, bottom))

    def draw_bitmap(self, bitmap: GlyphBitmap, x: float, baseline: float) -> None:
        """Draw `bitmap` and record its text as a word. Skip a bitmap that extends beyond the margin."""
        is_white = False
        if self._background is not None:
            background = crop_view(self._background, self._locate_bitmap(bitmap, x, baseline))
            is_white = background.size > 0 and background.mean() < DARK_BACKGROUND_THRESHOLD
        # The final position depends on the direction of the whole region.
        self._pending_bitmaps.append(PlacedBitmap(bitmap, x, baseline, is_white))

    def draw_text(
        self, text: str, font: SizedFont, x: float, baseline: float, alignment: float = ALIGN_LEFT
    ) -> None:
        """Draw one line whose left edge, center or right edge, according to `alignment`, is at `x`."""
        x -= alignment * font.measure_width(text)
        for word, next_word in pairwise([*text.split(), ""]):
            self.draw_bitmap(rasterize_text(font, word), x, baseline)
            x += font.measure_width(word) + font.measure_gap(word, next_word)

    def draw_rotated_text(self, text: str, font: SizedFont, left: float, center_y: float) -> None:
        """Draw one line rotated by 90 degrees counterclockwise."""
        y = center_y + font.measure_width(text) / 2
        words = text.split()[::-1] if is_right_to_left(text) else text.split()
        for word, next_word in pairwise([*words, ""]):
            upright = rasterize_text(font, word)
            rotated = GlyphBitmap(np.rot90(upright.coverage), left=upright.top, top=-upright.right, text=word)
            self.draw_bitmap(rotated, left + 0.75 * font.em, y)
            y -= font.measure_width(word) + font.measure_gap(word, next_word)

    def draw_horizontal_rule(self, x0: float, x1: float, y: float, thickness: float) -> None:
        self._draw_rule((x0, y, x1, y), thickness)

    def draw_vertical_rule(self, x: float, y0: float, y1: float, thickness: float) -> None:
        self._draw_rule((x, y0, x, y1), thickness)

    def to_pixels(self, tone_curve: np.ndarray) -> np.ndarray:
        """Composite the layers on white. `tone_curve` is a lookup table from coverage to gray level."""
        self._paint_pending_bitmaps()
        ink = cv2.LUT(self._coverage, tone_curve)
        if self.ink_color:
            channels = [
                cv2.convertScaleAbs(ink, alpha=1 - level / 255, beta=level) for level in self.ink_color
            ]
            ink = cv2.merge(channels)
        if self._background is None:
            return ink
        return cv2.multiply(self._background, to_rgb(ink), scale=1 / 255)

    def _paint_pending_bitmaps(self) -> None:
        bitmaps = self._pending_bitmaps
        self._pending_bitmaps = []
        if any(is_right_to_left(placed.bitmap.text) for placed in bitmaps):
            is_mirrored = is_mostly_right_to_left(bitmaps)
            bitmaps = reorder_words(bitmaps, self.width, is_mirrored)
            if is_mirrored:
                self._mirror_layers()
        max_y, max_x = self._coverage.shape
        for bitmap, x, baseline, is_white in bitmaps:
            x0, y0, x1, y1 = self._locate_bitmap(bitmap, x, baseline)
            if x0 == x1 or x0 < 0 or y0 < 0 or x1 > max_x or y1 > max_y:
                continue
            if is_white and self._background is not None:
                background = self._background[y0:y1, x0:x1]
                np.maximum(background, bitmap.coverage[..., None], out=background)
            else:
                coverage = self._coverage[y0:y1, x0:x1]
                np.maximum(coverage, bitmap.coverage, out=coverage)
            if bitmap.text:
                self.words.append((bitmap.text, x0, y0, x1, y1))

    def _mirror_layers(self) -> None:
        self._coverage = cv2.flip(self._coverage, 1)
        if self._background is not None:
            self._background = cv2.flip(self._background, 1)

    def _locate_bitmap(self, bitmap: GlyphBitmap, x: float, baseline: float) -> Rect:
        height, width = bitmap.coverage.shape
        x0 = round(x) + bitmap.left + self.margin
        y0 = round(baseline) + bitmap.top + self.margin
        return x0, y0, x0 + width, y0 + height

    def _draw_rule(self, endpoints: tuple[float, float, float, float], thickness: float) -> None:
        """Draw an axis-aligned line, with partial coverage for a fractional `thickness`."""
        pixel_count = math.ceil(thickness)
        left, top, right, bottom = (round(coordinate) + self.margin for coordinate in endpoints)
        rect = left, top, max(right, left + pixel_count), max(bottom, top + pixel_count)
        coverage = crop_view(self._coverage, rect)
        np.maximum(coverage, round(255 * thickness / pixel_count), out=coverage)
