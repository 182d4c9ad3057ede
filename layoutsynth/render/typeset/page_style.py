"""Sample the fonts, sizes and conventions that all regions of one page share."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from random import Random
from typing import NamedTuple

import numpy as np

from layoutsynth.render.image_ops import Rect
from layoutsynth.render.typeset.canvas import Color
from layoutsynth.render.typeset.fonts import FontFamily

TYPICAL_GLYPH_HEIGHT_EMS = 0.48
US_LETTER_AREA_SQUARE_POINTS = 612 * 792
MIN_LEADING_EMS = 1.1
MAX_LEADING_EMS = 2.4
MIN_WIDE_COLUMN_FRACTION = 0.55  # Relative to the page width.
BODY_SIZE_CANDIDATE_COUNT = 4
WIDE_COLUMN_FONT_SIZES_POINTS = (9.5, 10, 10, 10, 10.5, 11, 12)
NARROW_COLUMN_FONT_SIZES_POINTS = (8.5, 9, 9, 9.5, 9.5, 10, 10)
HEADING_SCALES = (1, 1, 1, 1.05, 1.1, 1.2, 1.3)
# Mathematical papers mostly use Computer Modern or Times, which these bundled families resemble.
MATHEMATICAL_FAMILY_SUFFIXES = ("Modern", "News")
ACCENT_COLORS = (
    (0, 70, 140),
    (20, 100, 170),
    (150, 25, 35),
    (0, 110, 110),
    (200, 80, 20),
    (40, 110, 50),
    (90, 50, 130),
)


class LetterCase(Enum):
    SENTENCE = auto()
    TITLE = auto()
    UPPER = auto()


HEADING_CASES = (LetterCase.SENTENCE,) * 4 + (LetterCase.TITLE,) * 3 + (LetterCase.UPPER,)


class SourceStyle(NamedTuple):
    """Properties of the crops on the same page, which typeset content must match. Lengths are in pixels."""

    glyph_height: float
    line_pitch: float
    has_color: bool


class BodySize(NamedTuple):
    em: float
    leading: float  # The distance between baselines, in ems.


@dataclass(frozen=True, kw_only=True)
class PageStyle:
    pixels_per_point: float  # Assumes that the page has the area of US Letter.
    em: float  # The font size of body text, in pixels.
    leading: float  # The distance between baselines, in ems.
    body_family: FontFamily
    heading_family: FontFamily  # Also for running heads.
    caption_family: FontFamily  # Also for tables.
    figure_family: FontFamily
    small_text_scale: float  # The font size of captions, tables and notes, relative to body text.
    is_justified: bool
    indent_ems: float
    heading_scale: float
    heading_case: LetterCase
    has_numbered_headings: bool
    is_mathematical: bool  # Whether the text has inline math and follows LaTeX conventions.
    allows_color_figures: bool
    accent_color: Color | None
    tone_curve: np.ndarray  # Maps coverage to gray level, because rasterizers differ in stroke weight.
    style_seed: int

    def get_page_rng(self, topic: str) -> Random:
        """Return an RNG that yields the same sequence for `topic` in every region of the page."""
        return Random(f"{self.style_seed} {topic}")


def sample_page_style(
    *,
    page_size: tuple[int, int],
    paragraph_boxes: list[Rect],
    font_families: list[FontFamily],
    source_style: SourceStyle | None,
    mathematical_probability: float,
    rng: Random,
) -> PageStyle:
    """Sample a style whose body size matches `source_style`, or else the heights of `paragraph_boxes`."""
    page_width, page_height = page_size
    pixels_per_point = math.sqrt(page_width * page_height / US_LETTER_AREA_SQUARE_POINTS)
    if source_style:
        body_size = _match_body_size(source_style)
    else:
        body_size = _fit_body_size(paragraph_boxes, page_width, pixels_per_point, rng)

    serif_families = [family for family in font_families if not family.is_sans_serif] or font_families
    sans_family = rng.choice([family for family in font_families if family.is_sans_serif] or font_families)
    sans_body_probability = 0.04 if source_style else 0.15
    body_family = sans_family if rng.random() < sans_body_probability else rng.choice(serif_families)
    is_mathematical = rng.random() < mathematical_probability
    if is_mathematical:
        preferred = [
            family for family in serif_families if family.name.endswith(MATHEMATICAL_FAMILY_SUFFIXES)
        ]
        body_family = rng.choice(preferred or serif_families)
    same_family_probability = 0.9 if is_mathematical else 0.45
    heading_family = body_family if rng.random() < same_family_probability else sans_family
    gamma = rng.uniform(0.7, 1.1)
    allows_accent = not source_style and not is_mathematical
    return PageStyle(
        pixels_per_point=pixels_per_point,
        em=body_size.em,
        leading=body_size.leading,
        body_family=body_family,
        heading_family=heading_family,
        caption_family=rng.choice([body_family, heading_family, heading_family]),
        figure_family=sans_family,
        small_text_scale=rng.uniform(0.8, 0.98 if is_mathematical else 0.92),
        is_justified=rng.random() < 0.88,
        indent_ems=_sample_indent_ems(paragraph_boxes, body_size, rng),
        heading_scale=rng.choice(HEADING_SCALES),
        heading_case=rng.choice(HEADING_CASES),
        has_numbered_headings=rng.random() < (0.85 if is_mathematical else 0.35),
        is_mathematical=is_mathematical,
        allows_color_figures=source_style.has_color if source_style else True,
        accent_color=rng.choice(ACCENT_COLORS) if allows_accent and rng.random() < 0.2 else None,
        tone_curve=_build_tone_curve(gamma, max_darkness=rng.choice([255, 255, 224])),
        style_seed=rng.getrandbits(32),
    )


def _match_body_size(source_style: SourceStyle) -> BodySize:
    em = source_style.glyph_height / TYPICAL_GLYPH_HEIGHT_EMS
    leading = min(max(source_style.line_pitch / em, MIN_LEADING_EMS), MAX_LEADING_EMS)
    return BodySize(em, leading)


def _fit_body_size(boxes: list[Rect], page_width: int, pixels_per_point: float, rng: Random) -> BodySize:
    """Sample several body sizes, and return the one whose lines best fit the paragraph `boxes`."""
    sizes = [(x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes]
    total_area = sum(width * height for width, height in sizes)
    wide_area = sum(
        width * height for width, height in sizes if width > MIN_WIDE_COLUMN_FRACTION * page_width
    )
    has_wide_column = wide_area > total_area / 2
    candidates = [
        _sample_body_size(has_wide_column, pixels_per_point, rng) for _ in range(BODY_SIZE_CANDIDATE_COUNT)
    ]
    heights = [height for _, height in sizes]
    return min(candidates, key=lambda candidate: _compute_line_count_error(candidate, heights))


def _sample_body_size(has_wide_column: bool, pixels_per_point: float, rng: Random) -> BodySize:
    points = rng.choice(WIDE_COLUMN_FONT_SIZES_POINTS if has_wide_column else NARROW_COLUMN_FONT_SIZES_POINTS)
    is_double_spaced = has_wide_column and rng.random() < 0.08
    leading = rng.uniform(1.5, 2) if is_double_spaced else rng.uniform(1.14, 1.36)
    return BodySize(points * pixels_per_point, leading)


def _compute_line_count_error(body_size: BodySize, heights: list[int]) -> float:
    """Return the total distance of `heights` from integer line counts, in lines."""
    em, leading = body_size
    line_counts = [(height - em) / (em * leading) for height in heights]
    return sum(abs(count - round(count)) for count in line_counts)


def _sample_indent_ems(paragraph_boxes: list[Rect], body_size: BodySize, rng: Random) -> float:
    """Sample the first-line indent, which is usually 0 if the layout separates paragraphs by extra space."""
    em, leading = body_size
    gaps = [
        lower_top - upper_bottom
        for upper_left, _, _, upper_bottom in paragraph_boxes
        for lower_left, lower_top, _, _ in paragraph_boxes
        if abs(upper_left - lower_left) < em and 0 <= lower_top - upper_bottom < 2 * em
    ]
    line_gap = em * (leading - 1)
    if not gaps:
        no_indent_probability = 0.2
    elif sum(gaps) / len(gaps) > line_gap + 0.4 * em:
        no_indent_probability = 0.7
    else:
        no_indent_probability = 0.03
    return 0 if rng.random() < no_indent_probability else rng.uniform(0.8, 2)


def _build_tone_curve(gamma: float, max_darkness: int) -> np.ndarray:
    coverage = (np.arange(256) / 255) ** gamma
    return (255 - coverage * max_darkness).round().astype(np.uint8)
