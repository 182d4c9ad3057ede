"""Box geometry. A box is the last axis of an array: x0, y0, x1, y1, with y pointing down."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def compute_sizes[Array: (np.ndarray, Tensor)](boxes: Array) -> Array:
    """Return the width and height of each box, as `(..., 2)`."""
    return boxes[..., 2:] - boxes[..., :2]


def compute_centers[Array: (np.ndarray, Tensor)](boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def compute_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def compute_enclosing_box(boxes: np.ndarray) -> np.ndarray:
    """Return the smallest box that contains all of `boxes (N, 4)`."""
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def compute_pairwise_intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the intersection areas `(..., N, M)` of `a (..., N, 4)` and `b (..., M, 4)`."""
    a, b = a[..., :, None, :], b[..., None, :, :]
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return width.clip(min=0) * height.clip(min=0)


def compute_pairwise_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the intersection over union `(..., N, M)`, which is 0 for two empty boxes."""
    intersection = compute_pairwise_intersection(a, b)
    union = compute_areas(a)[..., :, None] + compute_areas(b)[..., None, :] - intersection
    return np.divide(intersection, union, out=np.zeros(intersection.shape), where=union > 0)
