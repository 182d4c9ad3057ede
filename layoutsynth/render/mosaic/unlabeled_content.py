"""The unlabeled content of a source page, as the layer that a rendered page starts from.

Fractions are of the page's width or height.
"""

from itertools import pairwise
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached

from layoutsynth.core.boxes import compute_enclosing_box, compute_sizes
from layoutsynth.core.ink import compute_unlabeled_mask
from layoutsynth.render.image_ops import WHITE, Rect, compute_ink_mask, crop_view, expand_boxes
from layoutsynth.render.mosaic.records import UnlabeledContent

MIN_SUBSTANTIAL_INK_FRACTION = 0.0004  # of the unlabeled pixels; a page number is less
JPEG_QUALITY = 95
LAYER_CACHE_BYTES = 256 * 2**20  # per process; it holds a few dozen large pages

# A page is dense if unlabeled content surrounds its regions, and does not only occupy its margins.
PAGE_MARGIN_FRACTION = 0.12
MIN_DENSE_AREA_FRACTION = 0.15  # of the area within the margins
MIN_DENSE_INK_FRACTION = 0.03

MIN_UNLABELED_ROW_FRACTION = 0.95  # adjacent boxes often overlap a column by a few pixels
MIN_PATCH_HEIGHT_FRACTION = 0.06
MIN_PATCH_WIDTH_FRACTION = 0.06
FALLBACK_STRIP_COUNT = 8

MAX_ALIGNMENT_SHIFT_FRACTION = 0.08
MAX_MARGIN_SCALE = 1.5
MAX_SNAP_DISTANCE_FRACTION = 0.04
MAX_SNAP_WIDTH_CHANGE = 0.35  # relative to the box's width
MAX_CLEARANCE_GLYPHS = 1.5


def is_dense_page(ink_mask: np.ndarray, boxes: np.ndarray) -> bool:
    height, width = ink_mask.shape
    x_margin = round(PAGE_MARGIN_FRACTION * width)
    y_margin = round(PAGE_MARGIN_FRACTION * height)
    interior = x_margin, y_margin, width - x_margin, height - y_margin
    is_unlabeled = crop_view(compute_unlabeled_mask(ink_mask.shape, boxes), interior)
    if is_unlabeled.mean() < MIN_DENSE_AREA_FRACTION:
        return False
    return bool(crop_view(ink_mask, interior)[is_unlabeled].mean() >= MIN_DENSE_INK_FRACTION)


def extract_unlabeled_content(ink: np.ndarray, boxes: np.ndarray, is_dense: bool) -> UnlabeledContent:
    """Return `ink` with `boxes` replaced by paper, or on a dense page by other unlabeled content."""
    height, width = ink.shape[:2]
    rects = expand_boxes(boxes, 1).round().clip(0, (width, height) * 2).astype(int)
    is_unlabeled = compute_unlabeled_mask((height, width), rects)
    erased = ink.copy()
    erased[~is_unlabeled] = WHITE
    pixels = erased.copy()
    if is_dense:
        margin = round(PAGE_MARGIN_FRACTION * height)
        is_unlabeled[:margin] = False
        is_unlabeled[height - margin // 2 :] = False
        fallback_patch = _find_fallback_patch(erased, is_unlabeled)
        for rect in rects[compute_sizes(rects).min(axis=1) > 0].tolist():
            _refill_rect(pixels, rect, erased, is_unlabeled, fallback_patch)
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return UnlabeledContent(jpeg.tobytes(), (boxes / ((width, height) * 2)).tolist(), is_dense)


class UnlabeledLayer:
    """The unlabeled content of a source page, warped so that its margins match those of a layout."""

    def __init__(self, content: UnlabeledContent, boxes: np.ndarray, page_size: tuple[int, int]) -> None:
        self.is_dense = content.is_dense
        self._page_width = page_size[0]
        source_boxes = np.array(content.normalized_boxes).reshape(-1, 4)
        source_knots, target_knots = _compute_warp_knots(source_boxes, boxes / (page_size * 2))
        pixels = _decode_layer(content.jpeg)
        for axis in (0, 1):
            pixels = _warp_axis(pixels, axis, source_knots[:, axis], target_knots[:, axis] * page_size[axis])
        self.pixels = pixels
        source_edges = source_boxes[:, ::2].ravel()
        self._column_edges = np.interp(source_edges, source_knots[:, 0], target_knots[:, 0]) * page_size[0]

    def snap_to_columns(self, boxes: np.ndarray) -> np.ndarray:
        """Move vertical edges to nearby ones of the source's boxes, which lie between columns of text."""
        if not self.is_dense or not len(self._column_edges):
            return boxes
        edges = boxes[:, ::2]
        nearest_edges = self._column_edges[np.abs(edges[..., None] - self._column_edges).argmin(axis=-1)]
        is_near = np.abs(nearest_edges - edges) < MAX_SNAP_DISTANCE_FRACTION * self._page_width
        snapped_edges = np.where(is_near, nearest_edges, edges)
        widths = np.diff(edges)
        keeps_width = np.abs(np.diff(snapped_edges) - widths) < MAX_SNAP_WIDTH_CHANGE * widths
        snapped_boxes = boxes.copy()
        snapped_boxes[:, ::2] = np.where(keeps_width, snapped_edges, edges)
        return snapped_boxes

    def clear_rects(self, rects: np.ndarray, glyph_height: float) -> None:
        """Erase `rects`, each extended to the nearby rows and columns that intersect the least ink."""
        ink_mask = compute_ink_mask(self.pixels)
        clearance = max(1, round(MAX_CLEARANCE_GLYPHS * glyph_height))

        def find_offset(rect: Rect, axis: int, direction: int) -> int:
            ink_counts = crop_view(ink_mask, rect).sum(axis=axis)[::direction]
            return int(ink_counts.argmin()) if len(ink_counts) else 0

        for x0, y0, x1, y1 in rects.tolist():
            cleared_rect = (
                x0 - find_offset((x0 - clearance, y0, x0, y1), axis=0, direction=-1),
                y0 - find_offset((x0, y0 - clearance, x1, y0), axis=1, direction=-1),
                x1 + find_offset((x1, y0, x1 + clearance, y1), axis=0, direction=1),
                y1 + find_offset((x0, y1, x1, y1 + clearance), axis=1, direction=1),
            )
            crop_view(self.pixels, cleared_rect)[:] = WHITE


@cached(LRUCache(LAYER_CACHE_BYTES, getsizeof=lambda pixels: pixels.nbytes), lock=Lock())
def _decode_layer(jpeg: bytes) -> np.ndarray:
    """Return pixels that are shared between pages, and must not be modified."""
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_UNCHANGED)  # type: ignore[return-value]


def _refill_rect(
    pixels: np.ndarray, rect: Rect, source: np.ndarray, is_unlabeled: np.ndarray, fallback_patch: np.ndarray
) -> None:
    """Tile `rect` with unlabeled rows from above or below it, which keeps the columns of text aligned."""
    x0, y0, x1, y1 = rect
    page_height, page_width = is_unlabeled.shape
    patch = _find_tallest_patch(source, is_unlabeled, x0, x1)
    if len(patch) < MIN_PATCH_HEIGHT_FRACTION * page_height:
        if x1 - x0 > max(2 * MIN_PATCH_WIDTH_FRACTION * page_width, 1):
            middle = (x0 + x1) // 2
            for half in ((x0, y0, middle, y1), (middle, y0, x1, y1)):
                _refill_rect(pixels, half, source, is_unlabeled, fallback_patch)
            return
        patch = fallback_patch
    if patch.size:
        rows = np.arange(y0, y1) % patch.shape[0]
        columns = np.arange(x1 - x0) % patch.shape[1]
        pixels[y0:y1, x0:x1] = patch[rows][:, columns]


def _find_tallest_patch(pixels: np.ndarray, is_unlabeled: np.ndarray, x0: int, x1: int) -> np.ndarray:
    """Return the longest run of rows that are unlabeled from `x0` to `x1`, which may be empty."""
    is_usable = is_unlabeled[:, x0:x1].sum(axis=1) > MIN_UNLABELED_ROW_FRACTION * (x1 - x0)
    runs = np.flatnonzero(np.diff(is_usable, prepend=False, append=False)).reshape(-1, 2)
    top, bottom = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    return pixels[top:bottom, x0:x1]


def _find_fallback_patch(pixels: np.ndarray, is_unlabeled: np.ndarray) -> np.ndarray:
    """Return the tallest unlabeled patch between the side margins."""
    fractions = np.linspace(PAGE_MARGIN_FRACTION, 1 - PAGE_MARGIN_FRACTION, FALLBACK_STRIP_COUNT + 1)
    edges = (fractions * pixels.shape[1]).astype(int).tolist()
    return max((_find_tallest_patch(pixels, is_unlabeled, x0, x1) for x0, x1 in pairwise(edges)), key=len)


def _compute_warp_knots(source_boxes: np.ndarray, target_boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return corresponding normalized points `(K, 2)`: the corners of the page and of the labeled area."""
    page_corners = np.array([[0.0, 0.0], [1.0, 1.0]])
    if not len(source_boxes) or not len(target_boxes):
        return page_corners, page_corners
    source_margins = np.abs(compute_enclosing_box(source_boxes).reshape(2, 2) - page_corners)
    target_margins = np.abs(compute_enclosing_box(target_boxes).clip(0, 1).reshape(2, 2) - page_corners)
    is_near = np.abs(target_margins - source_margins) < MAX_ALIGNMENT_SHIFT_FRACTION
    limited_margins = target_margins.clip(
        source_margins / MAX_MARGIN_SCALE, source_margins * MAX_MARGIN_SCALE
    )
    target_margins = np.where(is_near, limited_margins, source_margins)
    # The warp is skipped along an axis on which it would distort the labeled area too much.
    size_ratios = (1 - target_margins.sum(axis=0)) / (1 - source_margins.sum(axis=0)).clip(min=1e-6)
    is_moderate = (size_ratios > 1 / MAX_MARGIN_SCALE) & (size_ratios < MAX_MARGIN_SCALE)
    target_margins = np.where(is_moderate, target_margins, source_margins)

    def build_knots(margins: np.ndarray) -> np.ndarray:
        return np.array([page_corners[0], margins[0], 1 - margins[1], page_corners[1]])

    return build_knots(source_margins), build_knots(target_margins)


def _warp_axis(
    pixels: np.ndarray, axis: int, source_fractions: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Resize each interval between `source_fractions` to the one between `targets`. Axis 0 is x."""
    array_axis = 1 - axis
    length = pixels.shape[array_axis]
    source_edges = (source_fractions * length).round().astype(int).tolist()
    target_lengths = np.diff(targets.round().astype(int)).tolist()
    strips = []
    for (start, stop), target_length in zip(pairwise(source_edges), target_lengths, strict=True):
        if target_length > 0:
            first = min(start, length - 1)
            interval = slice(first, max(stop, first + 1))
            strip = pixels[interval] if array_axis == 0 else pixels[:, interval]
            size = (strip.shape[1], target_length) if array_axis == 0 else (target_length, len(strip))
            strips.append(cv2.resize(strip, size, interpolation=cv2.INTER_CUBIC))
    return np.concatenate(strips, axis=array_axis)
