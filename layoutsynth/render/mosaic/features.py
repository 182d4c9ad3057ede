"""The feature vectors by which crops and page backgrounds are retrieved."""

import math

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_enclosing_box, compute_pairwise_intersection
from layoutsynth.render.image_ops import WHITE, to_grayscale
from layoutsynth.render.mosaic.records import OCCUPANCY_GRID_SIZE, PageBackground

# The style features are weighted so that a difference of 1 is clearly visible.
FONT_SIZE_WEIGHT = 8
LEADING_WEIGHT = 6
INK_DENSITY_WEIGHT = 8
BRIGHTNESS_WEIGHT = 5
INVERSION_WEIGHT = 10
FONT_SIZE_FEATURE_INDEX = 0
LEADING_FEATURE_INDEX = 1

COLUMN_WIDTH_WEIGHT = 0.5
OCCUPANCY_WEIGHT = 1.0  # the distance between a full and an empty page
DEFAULT_CONTENT_BOX = 0.1, 0.1, 0.9, 0.9  # normalized, for a page without boxes


def compute_style_features(background: PageBackground, ink_density: float) -> list[float]:
    """Return the font size, leading, font weight, background brightness and polarity of a page."""
    shading = background.texture.shading
    brightness = 1 if shading is None else to_grayscale(shading.pixels).mean() / WHITE
    return [
        FONT_SIZE_WEIGHT * math.log(background.glyph_height / background.size[0]),
        LEADING_WEIGHT * math.log(background.line_pitch / background.glyph_height),
        INK_DENSITY_WEIGHT * ink_density,
        BRIGHTNESS_WEIGHT * brightness,
        INVERSION_WEIGHT if background.texture.is_inverted else 0,
    ]


def compute_line_pitch_glyphs(style_features: np.ndarray) -> float:
    """Return the line pitch that `style_features` encode, in glyph heights."""
    return math.exp(style_features[LEADING_FEATURE_INDEX] / LEADING_WEIGHT)


def compute_layout_features(boxes: np.ndarray, page_size: tuple[int, int]) -> np.ndarray:
    """Return the margins, column width and aspect ratio of a page."""
    width, height = page_size
    if not len(boxes):
        boxes = np.array([DEFAULT_CONTENT_BOX]) * (page_size * 2)
    content_box = compute_enclosing_box(boxes) / (page_size * 2)
    largest_box = boxes[compute_areas(boxes).argmax()]
    column_width = (largest_box[2] - largest_box[0]) / width
    return np.array([*content_box, COLUMN_WIDTH_WEIGHT * column_width, math.log(height / width)], np.float32)


def compute_occupancy_features(boxes: np.ndarray, page_size: tuple[int, int]) -> np.ndarray:
    """Return the fraction of each cell of a grid on the page that `boxes` cover."""
    rows, columns = np.divmod(np.arange(OCCUPANCY_GRID_SIZE**2), OCCUPANCY_GRID_SIZE)
    cells = np.column_stack([columns, rows, columns + 1, rows + 1])
    grid_boxes = boxes / (page_size * 2) * OCCUPANCY_GRID_SIZE
    coverages = compute_pairwise_intersection(cells, grid_boxes).sum(axis=1).clip(max=1)
    return (coverages * OCCUPANCY_WEIGHT / OCCUPANCY_GRID_SIZE).astype(np.float32)
