"""Conversion between corner coordinates and COCO's x, y, width, height."""

from collections.abc import Callable

import numpy as np

from layoutsynth.errors import InputError
from layoutsynth.formats.limits import COORDINATE_DECIMALS

MAX_PAGE_OVERSHOOT_RATIO = 1.02
# Boxes are rejected as corners if this many are valid as corners, and this many are invalid as sizes.
MIN_VALID_CORNER_FRACTION = 0.95
MIN_EVIDENCE_FRACTION = 0.1


def xyxy_to_xywh(boxes: np.ndarray) -> np.ndarray:
    xywh = boxes.astype(np.float64).reshape(-1, 4).round(COORDINATE_DECIMALS)
    xywh[:, 2:] -= xywh[:, :2]
    return xywh.round(COORDINATE_DECIMALS)


def xywh_to_xyxy(xywh: np.ndarray) -> np.ndarray:
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def reject_corner_coordinates(
    xywh: np.ndarray,
    page_sizes: np.ndarray,
    describe_annotation: Callable[[int], str],
    declared_areas: np.ndarray | None = None,
) -> None:
    """Raise `InputError` if `xywh` contains corners. `page_sizes` has one row for each box.

    The evidence is a box that exceeds its page when read as a size, or an area that matches its corners.
    """
    x, y, width, height = xywh.T
    max_x, max_y = MAX_PAGE_OVERSHOOT_RATIO * page_sizes.T
    is_valid_as_corners = (width >= x) & (height >= y) & (width <= max_x) & (height <= max_y)
    if not len(xywh) or is_valid_as_corners.mean() < MIN_VALID_CORNER_FRACTION:
        return
    is_evidence = (x + width > max_x) | (y + height > max_y)
    if declared_areas is not None:
        matches_corner_area = np.isclose(declared_areas, (width - x) * (height - y), rtol=1e-3)
        matches_size_area = np.isclose(declared_areas, width * height, rtol=0.05)
        is_evidence |= matches_corner_area & ~matches_size_area
    is_evidence &= is_valid_as_corners
    if is_evidence.mean() >= MIN_EVIDENCE_FRACTION:
        box_index = int(is_evidence.argmax())
        raise InputError(
            f"{describe_annotation(box_index)}: the bbox {xywh[box_index].tolist()}, like others, appears "
            "to be two corners (x0, y0, x1, y1), but COCO uses x, y, width, height; convert them"
        )
