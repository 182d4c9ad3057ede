"""Anchors fitted to the data. Standard anchors stop at 2:1, and half of all page regions are far wider."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from layoutsynth.core.boxes import compute_pairwise_iou, compute_sizes

CLUSTER_COUNT = 14
MAX_BOX_COUNT = 20_000
KMEANS_ITERATION_COUNT = 30
MIN_SIDE_IN_STRIDES = 2.5  # an anchor shifted by one cell then still overlaps itself by more than half
MAX_ROWS_PER_CELL = 3
MIN_RELEVANT_IOU = 0.35
MIN_COVERING_IOU = 0.4
MAX_ADDED_ANCHOR_COUNT = 4

type Box = tuple[float, float, float, float]
type Anchors = tuple[tuple[Box, ...], ...]  # for each level, boxes relative to the center of a cell


def fit_anchors(sizes: np.ndarray, strides: tuple[int, ...], rng: np.random.Generator) -> Anchors:
    """Cluster the box `sizes (N, 2)`, in canvas pixels, into anchors."""
    return assign_anchors(_cluster_sizes(rng.permutation(sizes)[:MAX_BOX_COUNT], CLUSTER_COUNT), strides)


def adapt_anchors(anchors: Anchors, sizes: np.ndarray, strides: tuple[int, ...]) -> Anchors:
    """Drop the anchors that resemble none of the box `sizes`, and add some for sizes that none covers."""
    sizes = sizes[:: 1 + len(sizes) // MAX_BOX_COUNT]
    boxes = np.hstack([-sizes / 2, sizes / 2])
    anchor_sizes = np.unique(compute_sizes(np.concatenate(anchors)).round(6), axis=0)
    ious = compute_pairwise_iou(boxes, np.hstack([-anchor_sizes / 2, anchor_sizes / 2]))
    kept_sizes = anchor_sizes[ious.max(axis=0) >= MIN_RELEVANT_IOU]
    uncovered_sizes = sizes[ious.max(axis=1) < MIN_COVERING_IOU]
    if len(uncovered_sizes):
        kept_sizes = np.vstack([kept_sizes, _cluster_sizes(uncovered_sizes, MAX_ADDED_ANCHOR_COUNT)])
    return assign_anchors(kept_sizes, strides)


def find_nearest_anchors(boxes: tuple[Box, ...], candidates: tuple[Box, ...]) -> np.ndarray:
    return compute_pairwise_iou(np.array(boxes), np.array(candidates)).argmax(axis=1)


def assign_anchors(sizes: np.ndarray, strides: tuple[int, ...]) -> Anchors:
    """Put an anchor of each of `sizes (N, 2)` on the coarsest pyramid level that can locate it."""
    levels: list[list[Box]] = [[] for _ in strides]
    for width, height in sizes.tolist():
        max_stride = min(width, height) / MIN_SIDE_IN_STRIDES
        level = max(0, int(np.searchsorted(strides, max_stride, side="right")) - 1)
        # A text line can be thinner than the finest cell, so its anchor is repeated at several heights.
        row_count = min(MAX_ROWS_PER_CELL, int(np.ceil(1.5 * strides[level] / height)))
        offsets = ((np.arange(row_count) + 0.5) / row_count - 0.5) * strides[level]
        for offset in offsets.tolist():
            levels[level].append((-width / 2, offset - height / 2, width / 2, offset + height / 2))
    return tuple(
        tuple(boxes or [(-2 * stride, -2 * stride, 2 * stride, 2 * stride)])
        for boxes, stride in zip(levels, strides, strict=True)
    )


def tile_anchors(anchors: Anchors, strides: tuple[int, ...], levels: list[Tensor]) -> list[Tensor]:
    """Return each level's anchors at every cell, ordered by row, column and anchor."""
    return [
        _tile_level(boxes, stride, tuple(level.shape[-2:]), level.device)
        for boxes, stride, level in zip(anchors, strides, levels, strict=True)
    ]


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # the cached tensor may be used in a later training
def _tile_level(boxes: tuple[Box, ...], stride: int, shape: tuple[int, ...], device: torch.device) -> Tensor:
    ys, xs = ((torch.arange(count) + 0.5) * stride for count in shape)
    centers = torch.cartesian_prod(ys, xs).flip(1).repeat(1, 2)
    return (centers[:, None] + torch.tensor(boxes)).flatten(0, 1).to(device)


def _cluster_sizes(sizes: np.ndarray, cluster_count: int) -> np.ndarray:
    """Run k-means on log sizes from a farthest-point initialization, so that rare shapes keep an anchor."""
    points = np.log(sizes.clip(min=2))
    centers = np.median(points, axis=0, keepdims=True)
    inliers = points.clip(*np.quantile(points, [0.005, 0.995], axis=0))
    for _ in range(cluster_count - 1):
        farthest = _compute_distances(inliers, centers).min(axis=1).argmax()
        centers = np.vstack([centers, inliers[farthest]])
    for _ in range(KMEANS_ITERATION_COUNT):
        assignments = _compute_distances(points, centers).argmin(axis=1)
        centers = np.array(
            [points[assignments == cluster].mean(axis=0) for cluster in np.unique(assignments)]
        )
    return np.exp(centers)


def _compute_distances(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return np.abs(points[:, None] - centers).sum(axis=-1)
