"""Operations on uint8 images of ink (foreground) on white: grayscale `(H, W)` or RGB `(H, W, 3)`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from layoutsynth.core.boxes import compute_pairwise_intersection

WHITE = 255
INK_THRESHOLD = 200  # darker pixels are foreground
MAX_GRAY_CHANNEL_DIFFERENCE = 2
MIN_CUBIC_SCALE = 0.75  # cubic interpolation keeps strokes sharp, but aliases below this scale

Rect = tuple[int, int, int, int]  # x0, y0, x1, y1 in integer pixels
Box = tuple[float, float, float, float]


class ConnectedComponents(NamedTuple):
    """The components of a mask. Component 0 is the background."""

    index_map: np.ndarray  # (H, W): the component of each pixel
    rects: np.ndarray  # (N, 4)
    pixel_counts: np.ndarray  # (N,)


def to_grayscale(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def drop_redundant_channels(pixels: np.ndarray) -> np.ndarray:
    """Return a single channel if the image has no color, which makes later steps cheaper."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(pixels)
    channel_difference = max(cv2.norm(red, green, cv2.NORM_INF), cv2.norm(blue, green, cv2.NORM_INF))
    return green if channel_difference <= MAX_GRAY_CHANNEL_DIFFERENCE else pixels


def compute_ink_mask(pixels: np.ndarray, threshold: int = INK_THRESHOLD) -> np.ndarray:
    """Return a uint8 mask that is 1 where `pixels` is darker than `threshold`."""
    _, mask = cv2.threshold(to_grayscale(pixels), threshold - 1, 1, cv2.THRESH_BINARY_INV)
    return mask


def find_ink_rect(pixels: np.ndarray, threshold: int = INK_THRESHOLD) -> Rect | None:
    """Return the bounding rectangle of the ink, or None if there is no ink."""
    x, y, width, height = cv2.boundingRect(compute_ink_mask(pixels, threshold))
    return (x, y, x + width, y + height) if width else None


def pad_box(rect: Rect, padding: Sequence[float]) -> Box:
    """Add `padding` to the four coordinates. Return `rect` itself if the result would be empty."""
    x0, y0, x1, y1 = (edge + offset for edge, offset in zip(rect, padding, strict=True))
    return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else rect


def round_outward(box: np.ndarray) -> Rect:
    return math.floor(box[0]), math.floor(box[1]), math.ceil(box[2]), math.ceil(box[3])


def expand_boxes(boxes: np.ndarray, margin: float) -> np.ndarray:
    return boxes + np.array([-1, -1, 1, 1]) * margin


def compute_overlap_mask(boxes: np.ndarray, rect: Rect) -> np.ndarray:
    """Return whether each of `boxes (N, 4)` overlaps `rect`."""
    return compute_pairwise_intersection(boxes, np.array([rect]))[:, 0] > 0


def crop_view(pixels: np.ndarray, rect: Rect) -> np.ndarray:
    """Return a view of the part of `rect` that lies inside the image."""
    x0, y0, x1, y1 = rect
    return pixels[max(y0, 0) : max(y1, 0), max(x0, 0) : max(x1, 0)]


def scale_image(pixels: np.ndarray, scale_x: float, scale_y: float) -> np.ndarray:
    """Scale by exactly these factors, because resizing to a rounded size would distort a line of text."""
    if scale_x == scale_y == 1:
        return pixels
    interpolation = cv2.INTER_AREA if min(scale_x, scale_y) < MIN_CUBIC_SCALE else cv2.INTER_CUBIC
    height, width = pixels.shape[:2]
    return cv2.resize(
        pixels, None, fx=max(scale_x, 1 / width), fy=max(scale_y, 1 / height), interpolation=interpolation
    )


def composite_darken(page: np.ndarray, pixels: np.ndarray, x: int, y: int) -> None:
    """Draw `pixels` on `page` with its origin at `(x, y)`, keeping the darker value of each pixel."""
    target = crop_view(page, (x, y, x + pixels.shape[1], y + pixels.shape[0]))
    if target.size:
        visible = pixels[max(-y, 0) :, max(-x, 0) :][: target.shape[0], : target.shape[1]]
        cv2.min(target, to_rgb(visible) if page.ndim == 3 else visible, target)


def find_connected_components(mask: np.ndarray) -> ConnectedComponents:
    _, index_map, statistics, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    origins = statistics[:, :2]
    sizes = statistics[:, 2:4]
    return ConnectedComponents(index_map, np.hstack([origins, origins + sizes]), statistics[:, 4])


def erase_ink(pixels: np.ndarray, mask: np.ndarray) -> None:
    """Set the masked pixels to white, with a one-pixel border that covers their antialiased edges."""
    pixels[cv2.dilate(mask.astype(np.uint8), np.ones((3, 3), np.uint8)).view(bool)] = WHITE
