"""Conversion of a layout's overlapping boxes into slots that content can fill without collisions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_pairwise_intersection
from layoutsynth.core.nesting import MIN_CONTAINED_FRACTION
from layoutsynth.render.image_ops import Rect

MAX_OVERFLOW_FRACTION = 0.006  # of the page's longer side: how far content may extend into free space
ALIGNMENT_TOLERANCE_FRACTION = 0.008  # of the page's width
MAX_CHILD_AREA_RATIO = 0.6
MAX_INSET_WIDTH_RATIO = 0.6  # text can flow around a narrow inset, but a wide one would split it

ALIGN_LEFT = 0.0
ALIGN_CENTER = 0.5
ALIGN_RIGHT = 1.0
X_AXIS = 0
Y_AXIS = 1


@dataclass(frozen=True, kw_only=True, slots=True)
class Slot:
    """The area of a page that is assigned to one region."""

    label: int
    box: Rect  # the target extent of the content
    max_bounds: Rect  # the maximum extent; it overlaps only that of a parent or a child
    alignment: float = ALIGN_LEFT  # the fraction of the unused width that lies left of the content
    child_indices: Sequence[int] = ()  # the slots nested in this one

    @property
    def size(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.box
        return x1 - x0, y1 - y0

    @property
    def max_size(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.max_bounds
        return x1 - x0, y1 - y0

    def compute_origin(self, width: int, height: int) -> tuple[int, int]:
        """Return the top-left corner for content of this size, which must fit in `max_bounds`."""
        x = self.box[0] + round((self.size[0] - width) * self.alignment)
        y = self.box[1] + (self.size[1] - height) // 2
        left, top, right, bottom = self.max_bounds
        return max(left, min(x, right - width)), max(top, min(y, bottom - height))


def build_slots(
    boxes: np.ndarray,
    labels: np.ndarray,
    page_size: tuple[int, int],
    is_image_class: np.ndarray,
    is_ancestor: np.ndarray | None = None,
) -> list[Slot]:
    """Return one slot for each box. A region of any width may nest in a class of `is_image_class`.

    Box `j` stays nested in box `i` wherever `is_ancestor[i, j]`.
    """
    rects = _round_to_page(boxes, page_size)
    if is_ancestor is None:
        is_ancestor = np.zeros((len(rects), len(rects)), bool)
    is_parent_of = _resolve_overlaps(rects, is_image_class[labels], is_ancestor)
    max_bounds = _compute_max_bounds(rects, page_size, is_parent_of | is_parent_of.T).astype(int).tolist()
    alignments = _infer_alignments(rects, page_size[0])
    return [
        Slot(
            label=int(labels[index]),
            box=tuple(rect),
            max_bounds=tuple(max_bounds[index]),
            alignment=alignments[index],
            child_indices=np.flatnonzero(is_parent_of[index]).tolist(),
        )
        for index, rect in enumerate(rects.astype(int).tolist())
    ]


def build_plain_slots(boxes: np.ndarray, labels: np.ndarray, page_size: tuple[int, int]) -> list[Slot]:
    """Return one slot for each box, without resolving overlaps."""
    rects = _round_to_page(boxes, page_size).astype(int).tolist()
    return [
        Slot(label=label, box=tuple(rect), max_bounds=tuple(rect))
        for label, rect in zip(labels.tolist(), rects, strict=True)
    ]


def _round_to_page(boxes: np.ndarray, page_size: tuple[int, int]) -> np.ndarray:
    return boxes.round().clip(0, page_size * 2)


def _resolve_overlaps(rects: np.ndarray, is_image: np.ndarray, is_ancestor: np.ndarray) -> np.ndarray:
    """Shrink overlapping `rects` in place, except nested ones. Return their `[parent, child]` matrix."""
    is_parent_of = is_ancestor.copy()
    is_related = is_ancestor | is_ancestor.T
    for first_index, second_index in np.argwhere(compute_pairwise_intersection(rects, rects)).tolist():
        if first_index >= second_index or is_related[first_index, second_index]:
            continue
        smaller_index, larger_index = sorted(
            (first_index, second_index), key=lambda index: compute_areas(rects[index])
        )
        smaller = rects[smaller_index]
        larger = rects[larger_index]
        intersection = compute_pairwise_intersection(smaller[None], larger[None]).item()
        if not intersection:  # already resolved by shrinking an earlier pair
            continue
        is_narrow = smaller[2] - smaller[0] < MAX_INSET_WIDTH_RATIO * (larger[2] - larger[0])
        is_contained = intersection >= MIN_CONTAINED_FRACTION * compute_areas(smaller)
        is_small = compute_areas(smaller) <= MAX_CHILD_AREA_RATIO * compute_areas(larger)
        if is_contained and is_small and (is_narrow or is_image[larger_index]):
            is_parent_of[larger_index, smaller_index] = True
        else:
            _separate_pair(smaller, larger)
    return is_parent_of


def _separate_pair(a: np.ndarray, b: np.ndarray) -> None:
    """Shrink two boxes in place along the axis of least relative overlap. The longer box shrinks more."""

    def compute_relative_overlap(candidate: tuple[np.ndarray, np.ndarray, int]) -> float:
        first, second, axis = candidate
        max_length = max(first[axis + 2] - first[axis], second[axis + 2] - second[axis])
        return (first[axis + 2] - second[axis]) / max_length

    candidates = [(a, b, Y_AXIS), (a, b, X_AXIS), (b, a, Y_AXIS), (b, a, X_AXIS)]
    first, second, axis = min(candidates, key=compute_relative_overlap)
    first_length = first[axis + 2] - first[axis]
    second_length = second[axis + 2] - second[axis]
    boundary = round(np.average([second[axis], first[axis + 2]], weights=[first_length**2, second_length**2]))
    first[axis + 2] = max(boundary, first[axis])
    second[axis] = min(boundary, second[axis + 2])


def _compute_max_bounds(rects: np.ndarray, page_size: tuple[int, int], is_nested: np.ndarray) -> np.ndarray:
    """Expand each box by up to half of the gap to its neighbors."""
    max_gap = 2 * round(MAX_OVERFLOW_FRACTION * max(page_size))
    bounds = rects.copy()
    for axis, cross_axis in ((Y_AXIS, X_AXIS), (X_AXIS, Y_AXIS)):
        starts_before_end = bounds[:, None, cross_axis] < bounds[None, :, cross_axis + 2]
        overlaps_on_cross_axis = starts_before_end & starts_before_end.T
        gaps = (
            bounds[None, :, axis] - bounds[:, None, axis + 2]
        )  # [i, j]: from the end of i to the start of j
        gaps[~overlaps_on_cross_axis | is_nested | (gaps < 0)] = np.inf
        bounds[:, axis] -= gaps.min(axis=0, initial=max_gap) // 2
        bounds[:, axis + 2] += gaps.min(axis=1, initial=max_gap) // 2
    return bounds.clip(0, page_size * 2)


def _infer_alignments(rects: np.ndarray, page_width: int) -> list[float]:
    """Align each box to the vertical edge that it shares with another box, or else center it."""
    edges = rects[:, ::2]
    edges_match = np.abs(edges[:, None] - edges[None]) <= ALIGNMENT_TOLERANCE_FRACTION * page_width
    shares_left, shares_right = (edges_match.sum(axis=1) > 1).T  # each box matches itself
    return np.select([shares_left, shares_right], [ALIGN_LEFT, ALIGN_RIGHT], ALIGN_CENTER).tolist()
