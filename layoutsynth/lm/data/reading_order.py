"""Reading order from word boxes: words are linked into lines, lines into blocks, and blocks are XY-cut."""

import numpy as np

from layoutsynth.core.boxes import compute_centers, compute_enclosing_box, compute_sizes

# These lengths are in word heights.
MAX_WORD_GAP = 1.5
MAX_LINE_GAP = 0.7
MAX_ROW_OVERLAP = 0.25
MIN_COLUMN_HEIGHT = 6

MIN_COLUMN_WIDTH_FRACTION = 0.25  # of the width of all text
MIN_COLUMN_LINE_COUNT = 6
MIN_WRAPPED_LINE_WORD_COUNT = 2  # a shorter line ends its block
MIN_WORD_HEIGHT_PIXELS = 1e-3
CHUNK_SIZE = 512  # rows of a pairwise matrix that are in memory at once
NO_SUCCESSOR = -1
X_AXIS = 0
Y_AXIS = 1


def compute_reading_order(boxes: np.ndarray) -> np.ndarray:
    """Return the indices that sort `boxes (N, 4)`, in pixels, for a left-to-right script."""
    if not len(boxes):
        return np.zeros(0, np.int64)
    # Sorting first makes the result independent of the input order, even in ties.
    x0, y0, x1, y1 = boxes.T
    sorted_indices = np.lexsort([y1, x1, x0, y0])
    boxes = boxes[sorted_indices].astype(np.float32)
    heights = compute_word_heights(boxes)
    lines = _collect_chains(_link_words(boxes, heights))
    line_boxes = np.array([compute_enclosing_box(boxes[line]) for line in lines])
    line_heights = np.array([heights[line].mean() for line in lines])
    may_wrap = np.array([len(line) >= MIN_WRAPPED_LINE_WORD_COUNT for line in lines])
    blocks = _collect_chains(_link_lines(line_boxes, line_heights, may_wrap))
    block_boxes = np.array([compute_enclosing_box(line_boxes[block]) for block in blocks])
    block_order = _sort_by_xy_cut(block_boxes, float(np.median(heights)))
    line_order = [line_index for block_index in block_order for line_index in blocks[block_index]]
    return sorted_indices[[word_index for line_index in line_order for word_index in lines[line_index]]]


def compute_word_heights(boxes: np.ndarray) -> np.ndarray:
    """Return the height of each box, raised to a positive minimum so that it can be a divisor."""
    return compute_sizes(boxes)[:, Y_AXIS].clip(min=MIN_WORD_HEIGHT_PIXELS)


def _link_words(boxes: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return each word's right neighbor or NO_SUCCESSOR. A shared neighbor goes to the nearest word."""
    x0, y0, x1, y1 = boxes.T
    center_x, center_y = compute_centers(boxes).T
    successors = np.full(len(boxes), NO_SUCCESSOR)
    distances = np.full(len(boxes), np.inf)
    for start in range(0, len(boxes), CHUNK_SIZE):
        rows = slice(start, start + CHUNK_SIZE)
        candidates = np.flatnonzero((y1 >= y0[rows].min()) & (y0 <= y1[rows].max()))
        overlaps = np.minimum(y1[rows, None], y1[candidates]) - np.maximum(y0[rows, None], y0[candidates])
        gaps = x0[candidates] - x1[rows, None]
        is_same_line = overlaps >= np.minimum(heights[rows, None], heights[candidates]) / 2
        is_to_the_right = center_x[candidates] > center_x[rows, None]
        is_near = gaps <= MAX_WORD_GAP * (heights[rows, None] + heights[candidates]) / 2
        vertical_offsets = abs(center_y[candidates] - center_y[rows, None])
        costs = np.where(is_same_line & is_to_the_right & is_near, gaps + vertical_offsets, np.inf)
        successors[rows] = candidates[costs.argmin(axis=1)]
        distances[rows] = costs.min(axis=1)
    by_distance = np.argsort(distances, kind="stable")
    _, first_occurrences = np.unique(successors[by_distance], return_index=True)
    is_nearest = np.isin(np.arange(len(boxes)), by_distance[first_occurrences])
    return np.where(is_nearest & np.isfinite(distances), successors, NO_SUCCESSOR)


def _link_lines(boxes: np.ndarray, heights: np.ndarray, may_wrap: np.ndarray) -> np.ndarray:
    """Return each line's successor or NO_SUCCESSOR. Only one-to-one vertical neighbors are linked."""
    x0, _, x1, _ = boxes.T
    center_y = compute_centers(boxes)[:, Y_AXIS]
    pairs = []
    for start in range(0, len(boxes), CHUNK_SIZE):
        rows = slice(start, start + CHUNK_SIZE)
        mean_heights = (heights[rows, None] + heights) / 2
        vertical_offsets = center_y - center_y[rows, None]
        is_below = vertical_offsets > mean_heights / 2
        is_near = vertical_offsets <= (1 + MAX_LINE_GAP) * mean_heights
        overlaps_horizontally = (x0 < x1[rows, None]) & (x1 > x0[rows, None])
        pairs.append(np.argwhere(is_below & is_near & overlaps_horizontally) + np.array([start, 0]))
    upper_lines, lower_lines = np.concatenate(pairs).T
    has_one_successor = np.bincount(upper_lines)[upper_lines] == 1
    has_one_predecessor = np.bincount(lower_lines)[lower_lines] == 1
    is_linked = has_one_successor & has_one_predecessor & may_wrap[upper_lines]
    successors = np.full(len(boxes), NO_SUCCESSOR)
    successors[upper_lines[is_linked]] = lower_lines[is_linked]
    return successors


def _collect_chains(successors: np.ndarray) -> list[list[int]]:
    """Return the linked lists that `successors` defines."""
    links = successors.tolist()
    chains = [[head] for head in np.setdiff1d(np.arange(len(links)), successors).tolist()]
    for chain in chains:
        while links[chain[-1]] != NO_SUCCESSOR:
            chain.append(links[chain[-1]])
    return chains


def _sort_by_xy_cut(boxes: np.ndarray, word_height: float) -> list[int]:
    """Return the block indices, column by column for columns of text and otherwise row by row."""
    text_width, _ = compute_sizes(compute_enclosing_box(boxes))
    min_column_size = np.array([MIN_COLUMN_WIDTH_FRACTION * text_width, MIN_COLUMN_HEIGHT * word_height])
    block_order = []
    stack = [np.arange(len(boxes))]
    while stack:
        group = stack.pop()
        if len(group) == 1:
            block_order.append(int(group[0]))
        else:
            stack += reversed(_split_group(boxes, group, min_column_size, word_height))
    return block_order


def _split_group(
    boxes: np.ndarray, group: np.ndarray, min_column_size: np.ndarray, word_height: float
) -> list[np.ndarray]:
    columns = _split_at_widest_gap(boxes, group, X_AXIS, max_overlap=0)
    if columns and all(_is_text_column(boxes[column], min_column_size) for column in columns):
        return columns
    rows = _split_at_widest_gap(boxes, group, Y_AXIS, max_overlap=MAX_ROW_OVERLAP * word_height)
    if rows or columns:
        return rows or columns
    # No gap separates the blocks, so the topmost one comes first.
    topmost = boxes[group, Y_AXIS].argmin()
    return [group[topmost : topmost + 1], np.delete(group, topmost)]


def _split_at_widest_gap(
    boxes: np.ndarray, group: np.ndarray, axis: int, max_overlap: float
) -> list[np.ndarray]:
    """Return the blocks before and after the widest gap along `axis`, or nothing if they overlap too much."""
    group = group[np.argsort(boxes[group, axis], kind="stable")]
    gaps = boxes[group[1:], axis] - np.maximum.accumulate(boxes[group[:-1], axis + 2])
    return np.split(group, [gaps.argmax() + 1]) if gaps.max() > -max_overlap else []


def _is_text_column(block_boxes: np.ndarray, min_column_size: np.ndarray) -> bool:
    """Return whether the blocks span a column's height and include a wide paragraph or many wide lines."""
    min_width, min_height = min_column_size
    widths, heights = compute_sizes(block_boxes).T
    wide_block_heights = heights[widths >= min_width]
    has_paragraph = (wide_block_heights >= min_height / 2).any()
    has_many_lines = len(wide_block_heights) >= MIN_COLUMN_LINE_COUNT
    _, total_height = compute_sizes(compute_enclosing_box(block_boxes))
    return bool((has_paragraph or has_many_lines) and total_height >= min_height)
