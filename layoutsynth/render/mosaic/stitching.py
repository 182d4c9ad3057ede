"""Assembly of one region from the lines of one or more crops."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from layoutsynth.core.boxes import compute_centers
from layoutsynth.core.corpus import CropSource, Word
from layoutsynth.render.image_ops import WHITE, composite_darken, find_ink_rect, pad_box, scale_image
from layoutsynth.render.mosaic.line_detection import extract_lines, find_line_ends
from layoutsynth.render.mosaic.records import Crop
from layoutsynth.render.region import RenderedRegion, Rule
from layoutsynth.render.word_boxes import WordBoxes

_WORDS_DECODER = msgspec.msgpack.Decoder(list[Word] | None)


@dataclass(frozen=True, kw_only=True, slots=True)
class CropSlice:
    """The pixel rows of a crop between two of its line boundaries."""

    crop: Crop
    top: int
    bottom: int
    scale: float

    @property
    def scaled_height(self) -> float:
        return (self.bottom - self.top) * self.scale


class _PositionedSlice(NamedTuple):
    pixels: np.ndarray
    y: int
    words: WordBoxes | None  # already offset by `y`


def scale_crop(crop: Crop, scale_x: float, scale_y: float, include_words: bool) -> RenderedRegion:
    x0, y0, x1, y1 = crop.box
    words = decode_words(crop.words) if include_words else None
    return RenderedRegion(
        scale_image(crop.image.pixels, scale_x, scale_y),
        (x0 * scale_x, y0 * scale_y, x1 * scale_x, y1 * scale_y),
        words=None if words is None else words.transform(0, 0, scale_x, scale_y),
        source=CropSource(crop.file_name, crop.page_box),
    )


def scale_rule(crop: Crop, scale: float) -> Rule | None:
    if crop.rule is None:
        return None
    x, y = crop.rule.rect[:2]
    return Rule(scale_image(crop.rule.image.pixels, scale, scale), round(x * scale), round(y * scale))


def stitch_slices(slices: list[CropSlice], max_width: int, include_words: bool) -> RenderedRegion | None:
    """Stack `slices` vertically, truncating each line to `max_width`. Return None if no ink remains."""
    parts = []
    y = 0.0
    for crop_slice in slices:
        parts.append(_position_slice(crop_slice, y, max_width, include_words))
        y += crop_slice.scaled_height

    min_y = min(part.y for part in parts)
    height = max(part.y + len(part.pixels) for part in parts) - min_y
    width = max(part.pixels.shape[1] for part in parts)
    has_color = any(part.pixels.ndim == 3 for part in parts)
    pixels = np.full((height, width, 3) if has_color else (height, width), WHITE, np.uint8)
    for part in parts:
        composite_darken(pixels, part.pixels, 0, part.y - min_y)
    ink_rect = find_ink_rect(pixels)
    if ink_rect is None:
        return None

    # The box has the padding of the first crop's box, and the pixels cover both the box and the ink.
    first_crop = slices[0].crop
    x0, y0, x1, y1 = pad_box(ink_rect, [offset * slices[0].scale for offset in first_crop.padding])
    left = max(0, min(ink_rect[0] - 1, math.floor(x0)))
    top = max(0, min(ink_rect[1] - 1, math.floor(y0)))
    right = max(ink_rect[2] + 1, math.ceil(x1))
    bottom = max(ink_rect[3] + 1, math.ceil(y1))
    part_words = [part.words for part in parts if part.words is not None]
    has_all_words = len(part_words) == len(parts)
    return RenderedRegion(
        pixels[top:bottom, left:right],
        (x0 - left, y0 - top, x1 - left, y1 - top),
        words=WordBoxes.concatenate(part_words).transform(-left, -min_y - top) if has_all_words else None,
        source=CropSource(first_crop.file_name, first_crop.page_box),
    )


def _position_slice(crop_slice: CropSlice, y: float, max_width: int, include_words: bool) -> _PositionedSlice:
    """Extract and scale the lines of `crop_slice`, so that its top boundary lies at `y`."""
    crop = crop_slice.crop
    scale = crop_slice.scale
    pixels = crop.image.pixels
    words = decode_words(crop.words) if include_words else None
    if round(pixels.shape[1] * scale) > max_width:
        pixels, words = _truncate_lines(crop, words, max(1, math.floor(max_width / scale)))
    pixels, start_row = extract_lines(pixels, crop_slice.top, crop_slice.bottom, crop.glyph_height)
    image_y = round(y - (crop_slice.top - start_row) * scale)
    if words is not None:
        center_ys = compute_centers(words.boxes)[:, 1]
        words = words.filter((center_ys >= crop_slice.top) & (center_ys < crop_slice.bottom))
        words = words.transform(0, -start_row).transform(0, image_y, scale, scale)
    return _PositionedSlice(scale_image(pixels, scale, scale), image_y, words)


def decode_words(encoded_words: msgspec.Raw) -> WordBoxes | None:
    words = _WORDS_DECODER.decode(encoded_words)
    return None if words is None else WordBoxes.from_words(words)


def _truncate_lines(
    crop: Crop, words: WordBoxes | None, max_width: int
) -> tuple[np.ndarray, WordBoxes | None]:
    """Return the pixels and `words` of `crop`, with each line ending at its last word within `max_width`."""
    boundaries = crop.line_boundaries or [0, crop.image.shape[0]]
    line_ends = find_line_ends(crop.image.pixels, boundaries, max_width, crop.glyph_height)
    pixels = crop.image.pixels[:, :max_width].copy()
    for (top, bottom), line_end in zip(pairwise(boundaries), line_ends, strict=True):
        pixels[top:bottom, line_end:] = WHITE
    if words is not None:
        center_xs, center_ys = compute_centers(words.boxes).T
        line_indices = np.searchsorted(boundaries[1:-1], center_ys, "right")
        words = words.filter(center_xs < np.take(line_ends, line_indices))
    return pixels, words
