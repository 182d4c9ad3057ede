"""Assignment of a page's glyphs to its boxes, because real boxes clip glyphs and overlap each other."""

from typing import NamedTuple

import numpy as np

from layoutsynth.core.boxes import (
    compute_areas,
    compute_enclosing_box,
    compute_pairwise_intersection,
    compute_sizes,
)
from layoutsynth.render.image_ops import (
    WHITE,
    compute_ink_mask,
    compute_overlap_mask,
    crop_view,
    erase_ink,
    expand_boxes,
    find_connected_components,
    round_outward,
)

GLYPH_THRESHOLD = 160  # darker than `INK_THRESHOLD`, so that antialiased edges do not connect glyphs

# The estimate of the typical glyph. Fractions are of the page's width.
MIN_GLYPH_HEIGHT_FRACTION = 0.004
MAX_GLYPH_HEIGHT_FRACTION = 0.05
DEFAULT_GLYPH_HEIGHT_FRACTION = 0.009
MIN_GLYPH_HEIGHT_PIXELS = 2.0
DEFAULT_INK_DENSITY = 0.4
MIN_SAMPLE_GLYPH_COUNT = 20
MIN_SAMPLE_CONTAINMENT = 0.5

# The assignment of components to boxes. `_GLYPHS` means multiples of the typical glyph height.
MAX_COMPONENT_HEIGHT_GLYPHS = 4
MAX_COMPONENT_WIDTH_GLYPHS = 15
MIN_ASSIGNED_CONTAINMENT = 0.3
BOX_AREA_PENALTY = 0.05
ADJACENCY_MARGIN_GLYPHS = 0.3
MIN_ADJACENT_CONTAINMENT = 0.9
ADJACENCY_SCORE = 0.1
UNASSIGNED = -1

MIN_ERASED_OVERLAP_FRACTION = 0.25
BORDER_SAMPLE_OFFSET_PIXELS = 2


class Segment(NamedTuple):
    pixels: np.ndarray
    origin: tuple[int, int]  # in page coordinates
    has_erased_region: bool


class InkSegmenter:
    """Extracts the pixels of each box of one page.

    Attributes:
        glyph_height: The typical height of a glyph, in pixels.
        ink_density: The median fraction of a glyph's rectangle that is ink, a measure of font weight.
    """

    def __init__(self, ink: np.ndarray, boxes: np.ndarray) -> None:
        self._ink = ink
        self._boxes = boxes
        components = find_connected_components(compute_ink_mask(ink, GLYPH_THRESHOLD))
        self._index_map = components.index_map
        self._component_rects = components.rects
        # [i, j]: the fraction of component i that lies in box j.
        containment = (
            compute_pairwise_intersection(components.rects, boxes)
            / compute_areas(components.rects).clip(1)[:, None]
        )
        is_labeled = (containment > MIN_SAMPLE_CONTAINMENT).any(axis=1)
        self.glyph_height, self.ink_density = _estimate_glyph_style(
            components.rects[is_labeled], components.pixel_counts[is_labeled], page_width=ink.shape[1]
        )
        max_glyph_size = (
            np.array([MAX_COMPONENT_WIDTH_GLYPHS, MAX_COMPONENT_HEIGHT_GLYPHS]) * self.glyph_height
        )
        self._is_glyph = (compute_sizes(components.rects) < max_glyph_size).all(axis=1)
        self._is_glyph[0] = False  # the background
        self._assigned_box_indices = self._assign_components(containment)
        # [i, j]: the fraction of box j that lies in box i.
        self._box_coverage = compute_pairwise_intersection(boxes, boxes) / compute_areas(boxes).clip(1)

    def extract_box(self, box_index: int) -> Segment:
        """Return the unmodified pixels of a box."""
        rect = round_outward(self._boxes[box_index])
        return Segment(crop_view(self._ink, rect), rect[:2], has_erased_region=False)

    def extract_assigned_ink(self, box_index: int) -> Segment:
        """Return the pixels of a box, with its glyphs complete and the content of other regions erased."""
        box = self._boxes[box_index]
        is_assigned = self._is_glyph & (self._assigned_box_indices == box_index)
        rect = round_outward(compute_enclosing_box(np.vstack([self._component_rects[is_assigned], box])))
        origin_offset = np.tile(rect[:2], 2)
        pixels = crop_view(self._ink, rect).copy()
        index_map = crop_view(self._index_map, rect)
        is_other_glyph = self._is_glyph & ~is_assigned
        if (is_other_glyph & compute_overlap_mask(self._component_rects, rect)).any():
            erase_ink(pixels, is_other_glyph[index_map])
        if rect != round_outward(box):
            is_outside_box = np.ones(index_map.shape, bool)
            crop_view(is_outside_box, round_outward(box - origin_offset))[:] = False
            pixels[is_outside_box & (index_map > 0) & ~is_assigned[index_map]] = WHITE

        has_erased_region = False
        for other_index in np.flatnonzero(self._box_coverage[box_index]).tolist():
            if other_index == box_index:
                continue
            fraction_of_other = self._box_coverage[box_index, other_index]
            fraction_of_box = self._box_coverage[other_index, box_index]
            if max(fraction_of_other, fraction_of_box) > MIN_ERASED_OVERLAP_FRACTION:
                has_erased_region = True
            if fraction_of_other >= fraction_of_box:  # the other box is the smaller one
                other_rect = round_outward(self._boxes[other_index] - origin_offset)
                is_erased = ~is_assigned[crop_view(index_map, other_rect)]
                crop_view(pixels, other_rect)[is_erased] = self._compute_border_color(other_index)
        return Segment(pixels, rect[:2], has_erased_region)

    def extract_unassigned_ink(self) -> np.ndarray:
        """Return the page without the glyphs of its boxes, parts of which may lie outside those boxes."""
        pixels = self._ink.copy()
        erase_ink(pixels, (self._is_glyph & (self._assigned_box_indices != UNASSIGNED))[self._index_map])
        return pixels

    def _assign_components(self, containment: np.ndarray) -> np.ndarray:
        """Return the index of each component's box, or `UNASSIGNED`.

        That is the box that contains most of it, and the smaller box in a tie. A component outside all boxes
        goes to an adjacent one, because a faint glyph splits into parts and a box can miss one of them.
        """
        containment_scores = (
            containment.round(1) - BOX_AREA_PENALTY * compute_areas(self._boxes) / self._ink.size
        )
        expanded_boxes = expand_boxes(self._boxes, ADJACENCY_MARGIN_GLYPHS * self.glyph_height)
        min_areas = MIN_ADJACENT_CONTAINMENT * compute_areas(self._component_rects)[:, None]
        is_adjacent = compute_pairwise_intersection(self._component_rects, expanded_boxes) > min_areas
        adjacency_scores = np.where(is_adjacent, ADJACENCY_SCORE, 0.0)
        scores = np.where(containment > MIN_ASSIGNED_CONTAINMENT, containment_scores, adjacency_scores)
        unassigned_scores = np.zeros((len(scores), 1))
        return np.hstack([unassigned_scores, scores]).argmax(axis=1) + UNASSIGNED

    def _compute_border_color(self, box_index: int) -> np.ndarray:
        """Return the median color just outside a box."""
        rect = round_outward(expand_boxes(self._boxes[box_index], BORDER_SAMPLE_OFFSET_PIXELS))
        patch = crop_view(self._ink, rect)
        return np.median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), axis=0)


def _estimate_glyph_style(
    rects: np.ndarray, pixel_counts: np.ndarray, page_width: int
) -> tuple[float, float]:
    """Return the typical glyph height and ink density of the components with these `rects`."""
    heights = compute_sizes(rects)[:, 1]
    is_glyph = (heights > MIN_GLYPH_HEIGHT_FRACTION * page_width) & (
        heights < MAX_GLYPH_HEIGHT_FRACTION * page_width
    )
    glyph_count = is_glyph.sum()
    if glyph_count < MIN_SAMPLE_GLYPH_COUNT:
        return max(DEFAULT_GLYPH_HEIGHT_FRACTION * page_width, MIN_GLYPH_HEIGHT_PIXELS), DEFAULT_INK_DENSITY
    middle_quintiles = np.sort(heights[is_glyph])[glyph_count // 5 : 4 * glyph_count // 5]
    ink_densities = pixel_counts[is_glyph] / compute_areas(rects[is_glyph])
    return max(float(middle_quintiles.mean()), MIN_GLYPH_HEIGHT_PIXELS), float(np.median(ink_densities))
