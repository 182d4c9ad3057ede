"""Position the sheet in the image with a homography, and move boxes with their ink."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from layoutsynth.render.image_ops import compute_ink_mask, crop_view

BOX_CORNER_COLUMNS = [[0, 1], [2, 1], [2, 3], [0, 3]]
PIXEL_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
FALLBACK_FACTORS = 1, 0.5, 0.25


@dataclass(frozen=True, kw_only=True)
class GeometryLimits:
    """The maximum distortion. Margins and corner offsets are fractions of the image's size."""

    skew_degrees: float
    margin: float = 0  # The background that is visible on each side of the sheet.
    corner_offset: float = 0  # Independent for each corner, which gives perspective.


def sample_homography(
    size: tuple[int, int],
    outlines: Sequence[np.ndarray],
    limits: GeometryLimits,
    strength: float,
    rng: Generator,
) -> np.ndarray:
    """Return a matrix `(3, 3)` that keeps all points of `outlines` inside an image of `size`."""
    corners = get_box_corners(np.array([0, 0, *size], np.float64))
    # Each side has its own margin, but they are similar enough to keep the aspect ratio of the glyphs.
    margins = limits.margin * rng.random() * rng.uniform(0.3, 1, 4)
    targets = get_box_corners(np.array([0, 0, 1, 1]) + margins * [1, 1, -1, -1])
    targets += rng.uniform(-1, 1, (4, 2)) * limits.corner_offset
    angle = rng.triangular(-1, 0, 1) * limits.skew_degrees
    rotation = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1)
    offsets = (targets * size) @ rotation[:, :2].T + rotation[:, 2] - corners

    points = np.concatenate([np.empty((0, 2)), *outlines])
    for factor in FALLBACK_FACTORS:
        moved_corners = corners + strength * factor * offsets
        homography = cv2.getPerspectiveTransform(corners.astype(np.float32), moved_corners.astype(np.float32))
        moved_points = transform_points(points, homography)
        if ((moved_points >= 0) & (moved_points <= size)).all():
            return homography
    return np.eye(3)


def warp_onto_background(page: np.ndarray, background: np.ndarray, homography: np.ndarray) -> np.ndarray:
    # OpenCV puts the center of the first pixel at 0, whereas boxes put it at 0.5.
    to_box_coordinates = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = np.linalg.inv(to_box_coordinates) @ homography @ to_box_coordinates
    return cv2.warpPerspective(page, matrix, page.shape[1::-1], background, borderMode=cv2.BORDER_TRANSPARENT)


def compute_ink_outline(pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the convex hull `(N, 2)` of the ink inside `box`, stretched to touch all sides of `box`.

    The bounds of a rotated hull are tighter than those of a rotated box, whose corners may be blank.
    """
    x0, y0, x1, y1 = box.round().astype(int).tolist()
    crop = crop_view(pixels, (x0, y0, x1, y1))
    if not crop.size:
        return get_box_corners(box)
    mask = compute_ink_mask(crop).view(bool)
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return get_box_corners(box)
    lefts = mask.argmax(axis=1)[rows]
    rights = mask.shape[1] - 1 - cv2.flip(mask.view(np.uint8), 1).view(bool).argmax(axis=1)[rows]
    row_ends = np.column_stack([lefts, rows, rights, rows]).reshape(-1, 2)
    hull_pixels = cv2.convexHull(row_ends.astype(np.int32))
    hull = (hull_pixels + PIXEL_CORNERS).reshape(-1, 2)
    return box[:2] + (hull - hull.min(axis=0)) / np.ptp(hull, axis=0) * (box[2:] - box[:2])


def get_box_corners(boxes: np.ndarray) -> np.ndarray:
    """Return the corners `(..., 4, 2)` of `boxes (..., 4)`."""
    return boxes[..., BOX_CORNER_COLUMNS]


def transform_points(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    projected = points @ homography[:, :2].T + homography[:, 2]
    return projected[..., :2] / projected[..., 2:]


def compute_transformed_bounds(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """Return the bounding boxes `(..., 4)` of `points (..., N, 2)` after the transform."""
    points = transform_points(points, homography)
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)
