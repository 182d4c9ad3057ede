"""Extraction of unlabeled marks from a source page, and their transfer to a rendered page.

Constants ending in `_GLYPHS` are multiples of the page's typical glyph height.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from layoutsynth.core.boxes import compute_enclosing_box
from layoutsynth.render.image_ops import (
    WHITE,
    Rect,
    composite_darken,
    compute_ink_mask,
    compute_overlap_mask,
    crop_view,
    expand_boxes,
    find_connected_components,
    scale_image,
)
from layoutsynth.render.mosaic.records import PackedImage, PageBackground, UnlabeledMark

MAX_MARK_COUNT = 24
MAX_TEXT_MARKS_PER_ZONE = 5  # more suggest content whose label is missing
SOURCE_BOX_MARGIN_GLYPHS = 0.3
TARGET_BOX_MARGIN_GLYPHS = 0.6
CLUSTER_X_RADIUS_GLYPHS = 1.5
CLUSTER_Y_RADIUS_GLYPHS = 0.7
MIN_SOLID_FRACTION = 0.7  # of a cluster's ink, in its largest connected component
MAX_SHADOW_EDGE_DISTANCE_FRACTION = 0.01  # of the page's width
MAX_SPECK_SIZE_GLYPHS = 0.5
MAX_TEXT_HEIGHT_GLYPHS = 5
MIN_RULE_LENGTH_GLYPHS = 4
MAX_SOLID_RULE_THICKNESS_GLYPHS = 0.6
MAX_DASHED_RULE_THICKNESS_GLYPHS = 0.3
MAX_RULE_SLOPE = 0.015
MAX_RULE_OVERHANG_GLYPHS = 2
MAX_RULE_DISTANCE_GLYPHS = 4


class InkCluster(NamedTuple):
    rect: Rect  # in page coordinates
    pixels: np.ndarray
    is_solid: bool  # one connected component contains most of its ink


def find_marks(ink: np.ndarray, boxes: np.ndarray, glyph_height: float) -> list[UnlabeledMark]:
    """Return rules, specks and shadows in the margins, and short text lines above or below the content.

    Other unlabeled ink is omitted, because it may be content whose label is missing.
    """
    if not len(boxes):
        return []
    height, width = ink.shape[:2]
    labeled_rects = expand_boxes(boxes, SOURCE_BOX_MARGIN_GLYPHS * glyph_height + 1).round().astype(int)
    unlabeled_ink = ink.copy()
    for rect in labeled_rects.tolist():
        crop_view(unlabeled_ink, rect)[:] = WHITE
    left, top, right, bottom = compute_enclosing_box(labeled_rects).clip(0, (width, height) * 2).tolist()
    margin_zones = [
        (0, 0, width, top),
        (0, bottom, width, height),
        (0, top, left, bottom),
        (right, top, width, bottom),
    ]
    content_zone = left, top, right, bottom

    marks = []
    for zone in (*margin_zones, content_zone):
        zone_marks = []
        for cluster in _find_clusters(unlabeled_ink, zone, glyph_height):
            x0, y0, x1, y1 = cluster.rect
            edge_distance = min(x0, y0, width - x1, height - y1)
            is_shadow = cluster.is_solid and edge_distance < MAX_SHADOW_EDGE_DISTANCE_FRACTION * width
            is_speck = zone in margin_zones and max(x1 - x0, y1 - y0) < MAX_SPECK_SIZE_GLYPHS * glyph_height
            is_isolated = not compute_overlap_mask(expand_boxes(labeled_rects, 1), cluster.rect).any()
            is_graphic = is_shadow or (is_isolated and (is_speck or _is_rule(cluster, glyph_height)))
            is_margin_text = (y1 < top or y0 > bottom) and y1 - y0 < MAX_TEXT_HEIGHT_GLYPHS * glyph_height
            if is_graphic or is_margin_text:
                image = PackedImage.from_pixels(cluster.pixels)
                zone_marks.append(UnlabeledMark(image, cluster.rect, is_text=not is_graphic))
        graphic_marks = [mark for mark in zone_marks if not mark.is_text]
        text_mark_count = len(zone_marks) - len(graphic_marks)
        marks += graphic_marks if text_mark_count > MAX_TEXT_MARKS_PER_ZONE else zone_marks
    return sorted(marks, key=lambda mark: len(mark.image.data), reverse=True)[:MAX_MARK_COUNT]


def pop_rule_above(
    marks: list[UnlabeledMark], box: np.ndarray, content_top: float, glyph_height: float
) -> UnlabeledMark | None:
    """Remove from `marks` a rule just above `box`, such as a footnote's, and return it relative to `box`.

    A rule above `content_top` belongs to the page header, and stays in `marks`.
    """
    max_overhang = MAX_RULE_OVERHANG_GLYPHS * glyph_height
    for mark in marks:
        x0, y0, x1, y1 = mark.rect
        is_rule = not mark.is_text and x1 - x0 > MIN_RULE_LENGTH_GLYPHS * glyph_height
        is_aligned = box[0] - max_overhang < x0 and x1 < box[2] + max_overhang
        is_just_above = 0 < box[1] - y1 < MAX_RULE_DISTANCE_GLYPHS * glyph_height
        if is_rule and is_aligned and is_just_above and y0 > content_top:
            marks.remove(mark)
            x = round(box[0])
            y = round(box[1])
            return UnlabeledMark(mark.image, (x0 - x, y0 - y, x1 - x, y1 - y), is_text=False)
    return None


def draw_marks(page: np.ndarray, background: PageBackground, occupied_rects: np.ndarray) -> None:
    """Draw the marks of `background` that are not close to any of `occupied_rects`."""
    scale_x = page.shape[1] / background.size[0]
    scale_y = page.shape[0] / background.size[1]
    margin = TARGET_BOX_MARGIN_GLYPHS * background.glyph_height * scale_x + 1
    region_rects = expand_boxes(occupied_rects, margin)
    # Text between the regions would look like a region whose label is missing.
    content_rects = compute_enclosing_box(region_rects)[None] if len(region_rects) else region_rects
    for mark in background.marks:
        pixels = scale_image(mark.image.pixels, scale_x, scale_x if mark.is_text else scale_y)
        height, width = pixels.shape[:2]
        x = round(mark.rect[0] * scale_x)
        y = round(mark.rect[1] * scale_y)
        excluded_rects = content_rects if mark.is_text else region_rects
        if not compute_overlap_mask(excluded_rects, (x, y, x + width, y + height)).any():
            composite_darken(page, pixels, x, y)


def _is_rule(cluster: InkCluster, glyph_height: float) -> bool:
    thickness, length = sorted(cluster.pixels.shape[:2])
    thickness_glyphs = (
        MAX_SOLID_RULE_THICKNESS_GLYPHS if cluster.is_solid else MAX_DASHED_RULE_THICKNESS_GLYPHS
    )
    max_thickness = thickness_glyphs * glyph_height + MAX_RULE_SLOPE * length
    return length > MIN_RULE_LENGTH_GLYPHS * glyph_height and thickness < max_thickness


def _find_clusters(ink: np.ndarray, zone: Rect, glyph_height: float) -> Iterator[InkCluster]:
    """Yield the groups of nearby connected components in `zone`."""
    zone_pixels = crop_view(ink, zone)
    if not zone_pixels.size:
        return
    zone_mask = compute_ink_mask(zone_pixels)
    x, y, width, height = cv2.boundingRect(zone_mask)
    if not width:
        return
    x = max(x - 1, 0)
    y = max(y - 1, 0)
    search_rect = x, y, x + width + 2, y + height + 2
    pixels = crop_view(zone_pixels, search_rect)
    mask = crop_view(zone_mask, search_rect)
    x_radius = round(CLUSTER_X_RADIUS_GLYPHS * glyph_height)
    y_radius = round(CLUSTER_Y_RADIUS_GLYPHS * glyph_height)
    kernel = np.ones((2 * y_radius + 1, 2 * x_radius + 1), np.uint8)
    index_map, rects, _ = find_connected_components(cv2.dilate(mask, kernel))
    for cluster_index, rect in enumerate(rects[1:].tolist(), start=1):
        is_member = crop_view(index_map, rect) == cluster_index
        cluster_mask = crop_view(mask, rect) * is_member
        left, top, width, height = cv2.boundingRect(cluster_mask)
        # One extra pixel on each side includes the antialiased edges.
        tight_rect = max(left - 1, 0), max(top - 1, 0), left + width + 1, top + height + 1
        cluster_pixels = crop_view(crop_view(pixels, rect), tight_rect).copy()
        cluster_pixels[~crop_view(is_member, tight_rect)] = WHITE
        pixel_counts = find_connected_components(cluster_mask).pixel_counts[1:]
        x0 = zone[0] + x + rect[0] + tight_rect[0]
        y0 = zone[1] + y + rect[1] + tight_rect[1]
        yield InkCluster(
            rect=(x0, y0, x0 + cluster_pixels.shape[1], y0 + cluster_pixels.shape[0]),
            pixels=cluster_pixels,
            is_solid=pixel_counts.max() / pixel_counts.sum() > MIN_SOLID_FRACTION,
        )
