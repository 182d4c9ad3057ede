"""The pixels and annotation of one region, before it is composited on its page."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np

from layoutsynth.core.boxes import compute_areas
from layoutsynth.core.corpus import CropSource
from layoutsynth.render.image_ops import (
    INK_THRESHOLD,
    WHITE,
    Box,
    Rect,
    composite_darken,
    compute_ink_mask,
    compute_overlap_mask,
    crop_view,
    erase_ink,
    find_connected_components,
    find_ink_rect,
    pad_box,
    to_grayscale,
)
from layoutsynth.render.word_boxes import WordBoxes

MAX_GLYPH_AREA_FRACTION = 0.02  # of the region's area
MIN_REMAINING_INK_FRACTION = 0.3


class Rule(NamedTuple):
    """An unlabeled horizontal line above a region. The offsets are from the origin of the region's box."""

    pixels: np.ndarray
    x_offset: int
    y_offset: int


@dataclass(slots=True)
class RenderedRegion:
    """A region whose `box` and `words` are relative to `pixels`, whose origin is at `(x, y)` on the page."""

    pixels: np.ndarray
    box: Box
    _: KW_ONLY
    words: WordBoxes | None = None
    source: CropSource | None = None
    rule: Rule | None = None
    x: int = 0
    y: int = 0

    @property
    def rect(self) -> Rect:
        """The extent of `pixels` in page coordinates."""
        return self.x, self.y, self.x + self.pixels.shape[1], self.y + self.pixels.shape[0]

    @property
    def page_box(self) -> Box:
        """`box` in page coordinates."""
        x0, y0, x1, y1 = self.box
        return x0 + self.x, y0 + self.y, x1 + self.x, y1 + self.y

    def compute_padding(self) -> Box:
        """Return the offset of each coordinate of `box` from the bounding rectangle of the ink."""
        x0, y0, x1, y1 = find_ink_rect(self.pixels) or self.box
        return self.box[0] - x0, self.box[1] - y0, self.box[2] - x1, self.box[3] - y1

    def fit_box_to_ink(self, padding: Box) -> "RenderedRegion | None":
        """Return a copy whose box is the ink's rectangle plus `padding`, or None if there is no ink."""
        ink_rect = find_ink_rect(self.pixels)
        return None if ink_rect is None else replace(self, box=pad_box(ink_rect, padding))

    def erase_rect(self, page_rect: Rect) -> "RenderedRegion | None":
        """Return a copy without the content in `page_rect`, or None if too little ink remains.

        Glyphs and words that `page_rect` intersects are erased entirely.
        """
        x0, y0, x1, y1 = page_rect
        local_rect = x0 - self.x, y0 - self.y, x1 - self.x, y1 - self.y
        pixels = self.pixels.copy()
        index_map, component_rects, _ = find_connected_components(compute_ink_mask(pixels))
        is_glyph = compute_areas(component_rects) < MAX_GLYPH_AREA_FRACTION * index_map.size
        is_intersected_glyph = is_glyph & compute_overlap_mask(component_rects, local_rect)
        erase_ink(pixels, is_intersected_glyph[index_map] & (index_map > 0))
        crop_view(pixels, local_rect)[:] = WHITE
        words = None if self.words is None else _erase_words(pixels, self.words, local_rect)
        if compute_ink_mask(pixels).sum() < MIN_REMAINING_INK_FRACTION * compute_ink_mask(self.pixels).sum():
            return None
        region = replace(self, pixels=pixels, words=words).fit_box_to_ink(self.compute_padding())
        if region:
            _erase_pale_pixels_outside(pixels, region.box)
        return region


def _erase_pale_pixels_outside(pixels: np.ndarray, box: Box) -> None:
    """Erase the antialiased edges and shading that a box fitted to the remaining ink no longer covers."""
    is_erased = to_grayscale(pixels) >= INK_THRESHOLD
    x0, y0, x1, y1 = box
    crop_view(is_erased, (math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)))[:] = False
    pixels[is_erased] = WHITE


def draw_rules(page: np.ndarray, regions: list[RenderedRegion], occupied_rects: np.ndarray) -> None:
    """Draw the rule of each region, unless it would overlap one of `occupied_rects`."""
    for region in regions:
        if region.rule is None:
            continue
        x = round(region.x + region.box[0] + region.rule.x_offset)
        y = round(region.y + region.box[1] + region.rule.y_offset)
        height, width = region.rule.pixels.shape[:2]
        if not compute_overlap_mask(occupied_rects, (x, y - 1, x + width, y + height)).any():
            composite_darken(page, to_grayscale(region.rule.pixels), x, y)


def _erase_words(pixels: np.ndarray, words: WordBoxes, rect: Rect) -> WordBoxes:
    """Erase the words that overlap `rect` from `pixels`, and return the words that still have ink."""
    word_rects = words.boxes.astype(int) + np.array([0, 0, 1, 1])
    for word_rect in word_rects[compute_overlap_mask(words.boxes, rect)].tolist():
        crop_view(pixels, word_rect)[:] = WHITE
    # Erasing a word can also erase an adjacent subscript.
    darkest_values = [crop_view(pixels, word_rect).min(initial=WHITE) for word_rect in word_rects.tolist()]
    return words.filter(np.array(darkest_values) < INK_THRESHOLD)
