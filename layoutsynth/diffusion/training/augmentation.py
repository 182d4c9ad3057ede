"""Geometric augmentation of layouts. Edges that are equal on a page remain equal."""

import numpy as np

from layoutsynth.core.layouts import Layouts

RIGID_HEIGHT = 0.03  # as a fraction of the page; gaps and single text lines are shorter
HEIGHT_LOG_STD = 0.35


def jitter_heights(
    layouts: Layouts,
    rng: np.random.Generator,
    rigid_height: float = RIGID_HEIGHT,
    log_std: float = HEIGHT_LOG_STD,
) -> np.ndarray:
    """Return normalized boxes `(B, 4)` with randomly redistributed heights, as if the text lengths differed.

    Each interval between consecutive horizontal edges keeps `rigid_height`, and its excess is scaled by a
    log-normal factor with `log_std`. The total height of each page's content is preserved.
    """
    edges = layouts.normalized_boxes[:, 1::2].ravel()
    page_indices = np.repeat(layouts.box_page_indices, 2)
    order = np.lexsort([edges, page_indices])  # `page_indices` is invariant under this permutation
    is_first_edge = np.diff(page_indices, prepend=-1) != 0
    intervals = np.diff(edges[order], prepend=0)
    excess_heights = np.where(is_first_edge, 0, (intervals - rigid_height).clip(min=0))

    jittered_heights = excess_heights * rng.lognormal(0, log_std, len(excess_heights))
    page_totals = np.bincount(page_indices, excess_heights)
    jittered_totals = np.bincount(page_indices, jittered_heights).clip(min=1e-12)
    jittered_heights *= (page_totals / jittered_totals)[page_indices]

    shifts = np.zeros(len(edges))
    shifts[order] = np.cumsum(jittered_heights - excess_heights)  # each page's changes sum to zero
    boxes = layouts.normalized_boxes.copy()
    boxes[:, 1::2] += shifts.reshape(-1, 2)
    return boxes


def jitter_margins(
    normalized_boxes: np.ndarray, layouts: Layouts, max_shifts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `normalized_boxes (B, 4)`, scaled and translated so that each page's margins change.

    Each margin moves by at most `max_shifts (P,)`, as a fraction of the box that encloses the page's content.
    `layouts` assigns the boxes to pages, each of which must have a box.
    """
    start_offsets = layouts.offsets[:-1]
    content_min = np.minimum.reduceat(normalized_boxes[:, :2], start_offsets)
    content_max = np.maximum.reduceat(normalized_boxes[:, 2:], start_offsets)
    content_sizes = (content_max - content_min).clip(min=1e-6)
    shift_limits = content_sizes * max_shifts[:, None]
    new_min = (content_min + shift_limits * rng.uniform(-1, 1, content_min.shape)).clip(0, 1)
    new_max = (content_max + shift_limits * rng.uniform(-1, 1, content_max.shape)).clip(0, 1)
    scales = (new_max - new_min) / content_sizes
    translations = new_min - content_min * scales
    page_indices = layouts.box_page_indices
    return normalized_boxes * np.tile(scales, 2)[page_indices] + np.tile(translations, 2)[page_indices]
