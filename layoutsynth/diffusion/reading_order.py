"""Reading order by recursive XY-cut. In this order, most boxes lie directly below their predecessor."""

import numpy as np

from layoutsynth.core.boxes import compute_sizes

X_AXIS = 0
Y_AXIS = 1
# Boxes are inset before cutting, so that boxes which only touch are separable.
INSET_FRACTION = 0.4
MAX_INSET_BINS = 1.5

type _Boxes = list[list[float]]  # lists are faster than arrays at these sizes
type _Group = list[int]  # box indices


def compute_reading_order(boxes: np.ndarray) -> list[int]:
    """Return the indices of one page's `boxes (N, 4)`, given in bins: top to bottom, column by column."""
    insets = np.minimum(compute_sizes(boxes) * INSET_FRACTION, MAX_INSET_BINS)
    inset_boxes = boxes + np.hstack([insets, -insets])
    return _sort_group(inset_boxes.tolist(), list(range(len(boxes))))


def _sort_group(boxes: _Boxes, group: _Group) -> _Group:
    if len(group) < 2:
        return group
    subgroups = _split_at_gaps(boxes, group, X_AXIS)
    if len(subgroups) == 1:
        subgroups = _merge_multicolumn_rows(boxes, _split_at_gaps(boxes, group, Y_AXIS))
    if len(subgroups) == 1:
        return sorted(group, key=lambda index: (boxes[index][Y_AXIS], boxes[index][X_AXIS]))
    return [index for subgroup in subgroups for index in _sort_group(boxes, subgroup)]


def _split_at_gaps(boxes: _Boxes, group: _Group, axis: int) -> list[_Group]:
    """Split `group` at every gap in the projection of its boxes onto `axis`."""
    subgroups: list[_Group] = []
    max_end = -np.inf
    for index in sorted(group, key=lambda index: boxes[index][axis]):
        if boxes[index][axis] > max_end:
            subgroups.append([])
        subgroups[-1].append(index)
        max_end = max(max_end, boxes[index][axis + 2])
    return subgroups


def _merge_multicolumn_rows(boxes: _Boxes, rows: list[_Group]) -> list[_Group]:
    """Undo the horizontal cuts that exist only because adjacent columns have gaps at the same height."""
    merged_rows = rows[:1]
    for row in rows[1:]:
        combined_row = merged_rows[-1] + row
        if len(_split_at_gaps(boxes, combined_row, X_AXIS)) > 1:
            merged_rows[-1] = combined_row
        else:
            merged_rows.append(row)
    return merged_rows
