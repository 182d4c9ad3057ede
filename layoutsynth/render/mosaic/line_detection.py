"""Detection of the text lines of a crop, and splitting between lines or words that keeps glyphs intact.

Constants ending in `_GLYPHS` are multiples of `glyph_height`, the height of a typical glyph in pixels.
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from layoutsynth.render.image_ops import (
    INK_THRESHOLD,
    WHITE,
    compute_ink_mask,
    erase_ink,
    find_connected_components,
)

PEAK_SEARCH_RADIUS_GLYPHS = 2
MIN_INK_TO_PEAK_RATIO = 0.25  # above zero, because no row is empty in a skewed scan or a ruled table
MAX_DIACRITIC_HEIGHT_GLYPHS = 0.6
MIN_WORD_GAP_GLYPHS = 0.4
MAX_WORD_GAP_GLYPHS = 1.5
MAX_FULL_LINE_SHORTFALL_GLYPHS = 2
MAX_RULE_THICKNESS_GLYPHS = 0.5
MIN_RULE_WIDTH_FRACTION = 0.93
LINE_PITCH_TOLERANCE = 0.3  # relative to the median pitch
MIN_REGULAR_PITCH_FRACTION = 0.7


class Direction(IntEnum):
    UP = -1
    DOWN = 1


class Run(NamedTuple):
    """A half-open range of consecutive rows or columns."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


@dataclass(frozen=True, kw_only=True)
class LineStatistics:
    boundaries: list[int]  # the pixel rows between lines, with 0 and the image height
    max_line_height: int  # in pixels
    fill_fraction: float  # of the width, for the median line
    has_regular_pitch: bool
    rule_count: int  # thin horizontal lines that span the width
    hanging_indent_fraction: float  # of the lines after the first: indented, and below a full line

    @property
    def line_count(self) -> int:
        return len(self.boundaries) - 1


def detect_lines(ink_mask: np.ndarray, glyph_height: float) -> LineStatistics:
    """Segment `ink_mask`, which must not be empty, into lines by its horizontal projection profile."""
    profile = cv2.reduce(ink_mask, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F)
    bands, tallest_runs = _find_line_bands(profile, glyph_height)
    boundaries = [0]
    for upper, lower in pairwise(tallest_runs):
        gap_profile = profile[upper.end : lower.start, 0]
        valley = _get_longest_run(_find_runs(gap_profile == gap_profile.min()))
        boundaries.append(upper.end + (valley.start + valley.end) // 2)
    boundaries.append(len(ink_mask))

    line_columns = np.maximum.reduceat(ink_mask, boundaries[:-1], axis=0)  # [line, column] is 1 for ink
    word_gap_kernel = np.ones((1, max(2, round(MAX_WORD_GAP_GLYPHS * glyph_height))), np.uint8)
    fill_fractions = cv2.morphologyEx(line_columns, cv2.MORPH_CLOSE, word_gap_kernel).mean(axis=1)
    full_width_runs = _find_runs(profile.ravel() > MIN_RULE_WIDTH_FRACTION * ink_mask.shape[1])
    rules = [run for run in full_width_runs if run.length < MAX_RULE_THICKNESS_GLYPHS * glyph_height]
    return LineStatistics(
        boundaries=boundaries,
        max_line_height=max(band.length for band in bands),
        fill_fraction=float(np.median(fill_fractions)),
        has_regular_pitch=_has_regular_pitch(boundaries),
        rule_count=len(rules),
        hanging_indent_fraction=_compute_hanging_indent_fraction(line_columns, glyph_height),
    )


def extract_lines(pixels: np.ndarray, top: int, bottom: int, glyph_height: float) -> tuple[np.ndarray, int]:
    """Return the lines between the boundaries `top` and `bottom`, and the row at which the result starts.

    A glyph that crosses a boundary is assigned entirely to the side that contains its center.
    """
    crosses_top = _has_ink_across(pixels, top)
    crosses_bottom = _has_ink_across(pixels, bottom)
    if not (crosses_top or crosses_bottom):
        return pixels[top:bottom], top
    radius = round(glyph_height)
    start = max(top - radius, 0) if crosses_top else top
    end = bottom + radius if crosses_bottom else bottom
    lines = pixels[start:end].copy()
    if crosses_top:
        _erase_beyond_boundary(lines, top - start, Direction.UP, radius)
    if crosses_bottom:
        _erase_beyond_boundary(lines, bottom - start, Direction.DOWN, radius)
    return lines, start


def find_line_ends(
    pixels: np.ndarray, boundaries: list[int], max_width: int, glyph_height: float
) -> list[int]:
    """Return, for each line, the end column of its last word that fits in `max_width`."""
    min_gap_width = max(2, MIN_WORD_GAP_GLYPHS * glyph_height)
    trailing_gap = np.ones(round(glyph_height) + 2, bool)
    line_ends = []
    for columns in np.maximum.reduceat(compute_ink_mask(pixels), boundaries[:-1], axis=0):
        gaps = _find_runs(np.append(columns == 0, trailing_gap))
        word_ends = [gap.start for gap in gaps if gap.length >= min_gap_width and gap.start < max_width]
        line_ends.append(word_ends[-1] + 1 if word_ends else 0)
    return line_ends


def _find_line_bands(profile: np.ndarray, glyph_height: float) -> tuple[list[Run], list[Run]]:
    """Return the rows of each line, and the tallest run of ink rows within each."""
    kernel = np.ones((max(2, round(PEAK_SEARCH_RADIUS_GLYPHS * glyph_height)), 1), np.uint8)
    peak_above = cv2.dilate(profile, kernel, anchor=(0, len(kernel) - 1))
    peak_below = cv2.dilate(profile, kernel, anchor=(0, 0))
    is_ink_row = (profile > MIN_INK_TO_PEAK_RATIO * np.minimum(peak_above, peak_below)).ravel()
    is_ink_row[profile.argmax()] = True

    bands: list[Run] = []
    tallest_runs: list[Run] = []
    for run in _find_runs(is_ink_row):
        # Diacritics and rules are merged into the adjacent line.
        is_adjacent = bands and run.start - bands[-1].end < glyph_height
        if is_adjacent and min(run.length, bands[-1].length) < MAX_DIACRITIC_HEIGHT_GLYPHS * glyph_height:
            bands[-1] = Run(bands[-1].start, run.end)
            tallest_runs[-1] = _get_longest_run([tallest_runs[-1], run])
        else:
            bands.append(run)
            tallest_runs.append(run)
    return bands, tallest_runs


def _has_regular_pitch(boundaries: list[int]) -> bool:
    pitches = np.diff(boundaries[1:-1])
    if len(pitches) < 2:
        return True
    is_near_median = np.abs(pitches / np.median(pitches) - 1) < LINE_PITCH_TOLERANCE
    return bool(is_near_median.mean() > MIN_REGULAR_PITCH_FRACTION)


def _compute_hanging_indent_fraction(line_columns: np.ndarray, glyph_height: float) -> float:
    left_gaps = line_columns.argmax(axis=1)
    right_gaps = line_columns[:, ::-1].argmax(axis=1)
    is_indented = left_gaps > glyph_height + left_gaps.min()
    is_full = right_gaps < MAX_FULL_LINE_SHORTFALL_GLYPHS * glyph_height
    is_hanging = is_indented[1:] & is_full[:-1]  # a paragraph indent follows a short line
    return float(is_hanging.sum() / max(len(is_hanging), 1))


def _has_ink_across(pixels: np.ndarray, boundary: int) -> bool:
    """Return whether both of the rows next to `boundary` contain ink."""
    if not 0 < boundary < len(pixels):
        return False
    return bool(max(pixels[boundary - 1].min(), pixels[boundary].min()) < INK_THRESHOLD)


def _erase_beyond_boundary(pixels: np.ndarray, boundary: int, direction: Direction, radius: int) -> None:
    """Erase the ink within `radius` of `boundary` that belongs to the adjacent line in `direction`."""
    strip_top = max(boundary - radius, 0)
    strip = pixels[strip_top : boundary + radius]
    index_map, rects, _ = find_connected_components(compute_ink_mask(strip))
    component_centers = strip_top + (rects[:, 1] + rects[:, 3]) / 2
    is_component_beyond = direction * (component_centers - boundary) > 0
    spans_strip = rects[:, 3] - rects[:, 1] == len(strip)  # the background, and a table's vertical rules
    erase_ink(strip, (is_component_beyond & ~spans_strip)[index_map] & (index_map > 0))
    row_centers = strip_top + np.arange(len(strip)) + 0.5
    is_row_beyond = direction * (row_centers - boundary) > 0
    strip[spans_strip[index_map] & is_row_beyond[:, None]] = WHITE


def _find_runs(mask: np.ndarray) -> list[Run]:
    """Return the runs of true values in a one-dimensional boolean `mask`."""
    return [Run(*match.span()) for match in re.finditer(b"\x01+", mask.tobytes())]


def _get_longest_run(runs: list[Run]) -> Run:
    return max(runs, key=lambda run: run.length)
