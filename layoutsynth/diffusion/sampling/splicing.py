"""Layouts that are spliced from real pages. The reverse diffusion starts from them, with added noise.

From a few dozen pages, a network learns neither the position nor the size of a rare class. Splicing preserves
both, and varies the surrounding boxes. All lengths are fractions of the page.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from layoutsynth.core.boxes import compute_centers, compute_sizes
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.training.augmentation import jitter_heights, jitter_margins

MAX_SPLICE_COUNT = 2  # per page
CANDIDATE_COUNT = 24  # the pages that are tried for each splice
MAX_CUT_DISTANCE = 0.15  # between the two cuts that are joined
MAX_WIDTH_RATIO = 1.3  # between the content widths of the two pages
CUT_OVERLAP_TOLERANCE = 0.002
LINE_HEIGHT = 0.017

HEIGHT_LOG_STD = 0.6
WIDTH_LOG_STD = 0.2
MAX_MARGIN_SHIFT = 0.05
CENTERING_TOLERANCE = 0.02
MAX_CENTERED_WIDTH_FRACTION = 0.97  # of the content width; a wider box counts as justified


@dataclass(frozen=True)
class _SortedPage:
    boxes: np.ndarray  # (N, 4): normalized, and sorted by top edge
    labels: np.ndarray  # (N,)

    @cached_property
    def cumulative_bottoms(self) -> np.ndarray:
        return np.maximum.accumulate(self.boxes[:, 3])

    @cached_property
    def cut_indices(self) -> np.ndarray:
        """The indices of the boxes that start below all previous boxes."""
        return 1 + np.flatnonzero(self.boxes[1:, 1] >= self.cumulative_bottoms[:-1] - CUT_OVERLAP_TOLERANCE)

    @cached_property
    def horizontal_bounds(self) -> np.ndarray:
        return np.array([self.boxes[:, 0].min(), self.boxes[:, 2].max()])

    @cached_property
    def content_width(self) -> float:
        return np.ptp(self.horizontal_bounds)


def splice_layouts(
    real_layouts: Layouts, sampling_weights: np.ndarray, page_count: int, rng: np.random.Generator
) -> Layouts:
    """Return `page_count` layouts, spliced from pages that are sampled with `sampling_weights (P,)`.

    Every page of `real_layouts` must have a box.
    """
    shape = 1 + MAX_SPLICE_COUNT * CANDIDATE_COUNT, page_count
    sampled_indices = rng.choice(len(real_layouts), shape, p=sampling_weights / sampling_weights.sum())
    base_indices = sampled_indices[0]
    candidate_indices = sampled_indices[1:].T.reshape(page_count, MAX_SPLICE_COUNT, CANDIDATE_COUNT)
    real_pages = {index: _sort_page(real_layouts, index) for index in np.unique(sampled_indices).tolist()}

    pages = []
    for base_index, candidates_per_splice in zip(base_indices, candidate_indices, strict=True):
        page = real_pages[base_index]
        splice_count = rng.integers(MAX_SPLICE_COUNT + 1)
        for indices in candidates_per_splice[:splice_count]:
            page = _splice_with_first_compatible(page, (real_pages[index] for index in indices), rng)
        pages.append((_jitter_centered_widths(page, rng), page.labels))

    layouts = Layouts.from_pages(pages, (1, 1), real_layouts.classes)
    boxes = jitter_heights(layouts, rng, rigid_height=LINE_HEIGHT, log_std=HEIGHT_LOG_STD)
    boxes = jitter_margins(boxes, layouts, np.full(page_count, MAX_MARGIN_SHIFT), rng)
    return replace(layouts, sizes=real_layouts.sizes[base_indices]).with_normalized_boxes(boxes)


def _sort_page(layouts: Layouts, page_index: int) -> _SortedPage:
    box_slice = layouts.get_box_slice(page_index)
    boxes = layouts.normalized_boxes[box_slice]
    order = boxes[:, 1].argsort(kind="stable")
    return _SortedPage(boxes[order], layouts.labels[box_slice][order])


def _splice_with_first_compatible(
    page: _SortedPage, candidates: Iterable[_SortedPage], rng: np.random.Generator
) -> _SortedPage:
    """Return `page` spliced above or below the first compatible candidate, or unchanged if there is none."""
    for candidate in candidates:
        if rng.random() < 0.5:
            spliced_page = _splice_pages(page, candidate, rng)
        else:
            spliced_page = _splice_pages(candidate, page, rng)
        if spliced_page is not None:
            return spliced_page
    return page


def _splice_pages(upper: _SortedPage, lower: _SortedPage, rng: np.random.Generator) -> _SortedPage | None:
    """Join the top of `upper` to the bottom of `lower`, cutting both below boxes of the same class.

    Returns:
        The spliced page, or None if the pages are incompatible.
    """
    widths = upper.content_width, lower.content_width
    if upper is lower or max(widths) > MAX_WIDTH_RATIO * min(widths):
        return None
    upper_last_indices = upper.cut_indices - 1
    lower_last_indices = lower.cut_indices - 1
    has_same_class = upper.labels[upper_last_indices, None] == lower.labels[lower_last_indices]
    shifts = upper.cumulative_bottoms[upper_last_indices, None] - lower.cumulative_bottoms[lower_last_indices]
    cut_pairs = np.argwhere(has_same_class & (np.abs(shifts) < MAX_CUT_DISTANCE))
    if not len(cut_pairs):
        return None
    upper_cut, lower_cut = cut_pairs[rng.integers(len(cut_pairs))]
    upper_slice = slice(upper.cut_indices[upper_cut])
    lower_slice = slice(lower.cut_indices[lower_cut], None)
    shift = shifts[upper_cut, lower_cut]

    lower_boxes = lower.boxes[lower_slice].copy()
    lower_boxes[:, ::2] = np.interp(lower_boxes[:, ::2], lower.horizontal_bounds, upper.horizontal_bounds)
    lower_boxes[:, 1::2] += shift
    boxes = _reduce_content_height(np.vstack([upper.boxes[upper_slice], lower_boxes]), shift)
    if boxes is None:
        return None
    return _SortedPage(boxes, np.concatenate([upper.labels[upper_slice], lower.labels[lower_slice]]))


def _reduce_content_height(boxes: np.ndarray, reduction: float) -> np.ndarray | None:
    """Move the last edge up by `reduction`, by resizing only the intervals taller than a text line.

    Returns:
        The boxes `(N, 4)`, or None if those intervals would change by half or more.
    """
    edges, edge_indices = np.unique(boxes[:, 1::2], return_inverse=True)
    excess_heights = (np.diff(edges, prepend=edges[0]) - LINE_HEIGHT).clip(min=0)
    if excess_heights.sum() <= 2 * abs(reduction):
        return None
    edges -= reduction * excess_heights.cumsum() / excess_heights.sum()
    resized_boxes = boxes.copy()
    resized_boxes[:, 1::2] = edges[edge_indices].reshape(-1, 2)
    return resized_boxes


def _jitter_centered_widths(page: _SortedPage, rng: np.random.Generator) -> np.ndarray:
    """Return the boxes `(N, 4)`, with random widths for the centered boxes that are alone in their row."""
    boxes = page.boxes.copy()
    box_count = len(boxes)
    widths = compute_sizes(boxes)[:, 0]
    content_center = page.horizontal_bounds.mean()
    is_row_boundary = np.isin(np.arange(box_count + 1), [0, *page.cut_indices, box_count])
    is_alone_in_row = is_row_boundary[:-1] & is_row_boundary[1:]
    is_centered = np.abs(compute_centers(boxes)[:, 0] - content_center) < CENTERING_TOLERANCE
    is_narrow = widths < MAX_CENTERED_WIDTH_FRACTION * page.content_width
    is_jittered = is_alone_in_row & is_centered & is_narrow
    half_widths = np.minimum(widths * rng.lognormal(0, WIDTH_LOG_STD, box_count), page.content_width) / 2
    boxes[is_jittered, 0] = content_center - half_widths[is_jittered]
    boxes[is_jittered, 2] = content_center + half_widths[is_jittered]
    return boxes
