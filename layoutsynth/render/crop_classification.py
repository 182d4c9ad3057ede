"""Heuristics that infer the content kind of a class from its crops, positions and adjacent boxes.

Lengths are fractions of the page's width or height, unless a name gives another unit.
"""

from collections.abc import Collection

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_sizes
from layoutsynth.core.layouts import Layouts
from layoutsynth.render.mosaic.line_detection import Direction
from layoutsynth.render.mosaic.records import CropType

# Boxes that are examined per class.
NEIGHBOR_SAMPLE_SIZE = 200
SIZE_SAMPLE_SIZE = 2_000

# Pixel statistics.
MIN_TABLE_RULE_COUNT = 2
MIN_IMAGE_TABLE_RULE_COUNT = 3
MAX_PLOT_INK_FRACTION = 0.15  # photographs, engravings and cartoons have more
MIN_PLOT_FRACTION = 0.2  # of the crops of a class
MAX_EQUATION_FILL_FRACTION = 0.85
MIN_EQUATION_LINE_HEIGHT_GLYPHS = 3.2
MAX_AUTHOR_FILL_FRACTION = 0.93
MIN_HANGING_INDENT_FRACTION = 0.2
MIN_LIST_LINE_COUNT = 2
MAX_TITLE_LINE_COUNT = 4

# Sizes and positions.
OUTLIER_PERCENTILE = 10
MIN_FIGURE_HEIGHT = 0.1
MIN_TABLE_HEIGHT = 0.06
MIN_REFERENCE_HEIGHT = 0.2
MAX_MARGIN_LINE_HEIGHT = 0.025
MAX_PAGE_NUMBER_WIDTH = 0.06
MIN_HEADER_CENTER_DISTANCE = 0.38
MAX_HEADING_HEIGHT = 0.02
MAX_HEADING_WIDTH = 0.35
MIN_FOOTNOTE_TOP = 0.55
MIN_FOOTNOTE_BOTTOM = 0.8
MAX_ABSTRACT_TOP = 0.5
MIN_TITLE_WIDTH = 0.3

# Relations to other boxes. Fractions are of the class's boxes.
MAX_CAPTION_GAP = 0.045
MAX_TITLE_GAP = 0.12
MAX_NEIGHBOR_OVERLAP = 0.005
MIN_BELOW_TITLE_FRACTION = 0.5
MIN_CAPTION_ADJACENCY_FRACTION = 0.6
MIN_TITLE_COOCCURRENCE_FRACTION = 0.6
MIN_TOPMOST_TITLE_FRACTION = 0.6
MAX_TITLES_PER_PAGE = 1.2
MAX_TITLES_PER_DATASET_PAGE = 0.5


def infer_types_from_crops(source: Layouts, crop_table: np.ndarray) -> dict[int, str | None]:
    """Return the content kind of each label that has crops. None means text without distinctive features."""
    labels = np.unique(crop_table["label"]).tolist()
    class_rows = {label: crop_table[crop_table["label"] == label] for label in labels}
    content_kinds = {label: _infer_type_from_pixels(rows) for label, rows in class_rows.items()}

    def find_labels(*expected_types: str | None) -> list[int]:
        return [label for label in labels if content_kinds[label] in expected_types]

    if not find_labels(None):
        return content_kinds
    class_areas = np.bincount(source.labels, compute_areas(source.normalized_boxes), len(source.classes))
    body_label = max(find_labels(None), key=lambda label: class_areas[label])
    content_kinds[body_label] = "paragraph"

    # Large centered text has the pixel statistics of an equation.
    for label in find_labels(None, "equation"):
        if _is_title_class(source, label, class_rows[label]):
            content_kinds[label] = "title"
    title_labels = find_labels("title")
    for label in find_labels(None, "equation"):
        below_title_fraction = _compute_adjacent_fraction(
            source, label, title_labels, [Direction.UP], MAX_TITLE_GAP
        )
        if below_title_fraction >= MIN_BELOW_TITLE_FRACTION:
            has_short_lines = np.median(class_rows[label]["fill_fraction"]) < MAX_AUTHOR_FILL_FRACTION
            content_kinds[label] = "author" if has_short_lines else "abstract"

    captioned_labels = find_labels("figure", "table")
    for label in find_labels(None):
        boxes = source.normalized_boxes[source.labels == label]
        caption_fraction = _compute_adjacent_fraction(
            source, label, captioned_labels, list(Direction), MAX_CAPTION_GAP
        )
        is_on_title_pages = (
            _compute_cooccurrence(source, label, title_labels) >= MIN_TITLE_COOCCURRENCE_FRACTION
        )
        if caption_fraction > MIN_CAPTION_ADJACENCY_FRACTION:
            content_kinds[label] = "caption"
        elif is_on_title_pages and np.median(boxes[:, 1]) < MAX_ABSTRACT_TOP:
            content_kinds[label] = "abstract"
        else:
            content_kinds[label] = _infer_type_from_indents(
                boxes, class_rows[label]
            ) or _infer_type_from_position(boxes)
    return content_kinds


def infer_types_from_sizes(layouts: Layouts) -> list[str]:
    """Return the content kind of each class, from its boxes alone."""
    box_counts = np.bincount(layouts.labels, minlength=1)
    content_kinds = []
    for label in range(len(layouts.classes)):
        box_indices = np.flatnonzero(layouts.labels == label)[:SIZE_SAMPLE_SIZE]
        if not len(box_indices):
            content_kinds.append("paragraph")
            continue
        boxes = layouts.boxes[box_indices] / np.tile(layouts.sizes[layouts.box_page_indices[box_indices]], 2)
        # The most frequent class is text, and so is any class that is sometimes only a few lines high.
        is_most_frequent = box_counts[label] == box_counts.max()
        min_height = np.percentile(compute_sizes(boxes)[:, 1], OUTLIER_PERCENTILE)
        if is_most_frequent or min_height <= MIN_TABLE_HEIGHT:
            content_kinds.append(_infer_type_from_position(boxes) or "paragraph")
        else:
            content_kinds.append("figure" if min_height > MIN_FIGURE_HEIGHT else "table")
    return content_kinds


def is_text_class(crop_rows: np.ndarray) -> bool:
    """Return whether the crops are lines of text, and not figures, tables or equations."""
    return _infer_type_from_pixels(crop_rows) is None


def includes_plots(crop_rows: np.ndarray) -> bool:
    """Return whether enough of the crops of a figure class are as sparse as plots and diagrams."""
    return bool(np.mean(crop_rows["ink_fraction"] < MAX_PLOT_INK_FRACTION) >= MIN_PLOT_FRACTION)


def _infer_type_from_pixels(crop_rows: np.ndarray) -> str | None:
    rule_count = np.median(crop_rows["rule_count"])
    is_mostly_images = (crop_rows["crop_type"] == CropType.IMAGE).mean() > 0.5
    if is_mostly_images:
        return "table" if rule_count >= MIN_IMAGE_TABLE_RULE_COUNT else "figure"
    if rule_count >= MIN_TABLE_RULE_COUNT:
        return "table"
    is_sparse = np.median(crop_rows["fill_fraction"]) < MAX_EQUATION_FILL_FRACTION
    has_tall_lines = np.median(crop_rows["max_line_height"]) > MIN_EQUATION_LINE_HEIGHT_GLYPHS
    return "equation" if is_sparse and has_tall_lines else None


def _infer_type_from_position(normalized_boxes: np.ndarray) -> str | None:
    width, height = np.median(compute_sizes(normalized_boxes), axis=0)
    min_center_distance = np.percentile(np.abs(normalized_boxes[:, 1] - 0.5), OUTLIER_PERCENTILE)
    if height < MAX_MARGIN_LINE_HEIGHT and width < MAX_PAGE_NUMBER_WIDTH:
        return "page-number"
    if height < MAX_MARGIN_LINE_HEIGHT and min_center_distance > MIN_HEADER_CENTER_DISTANCE:
        return "header"
    if height < MAX_HEADING_HEIGHT and width < MAX_HEADING_WIDTH:
        return "heading"
    _, top, _, bottom = np.median(normalized_boxes, axis=0)
    return "footnote" if top > MIN_FOOTNOTE_TOP and bottom > MIN_FOOTNOTE_BOTTOM else None


def _infer_type_from_indents(normalized_boxes: np.ndarray, crop_rows: np.ndarray) -> str | None:
    if crop_rows["hanging_indent_fraction"].mean() < MIN_HANGING_INDENT_FRACTION:
        return None
    if np.median(crop_rows["line_count"]) < MIN_LIST_LINE_COUNT:
        return None
    return "reference" if compute_sizes(normalized_boxes)[:, 1].mean() > MIN_REFERENCE_HEIGHT else "list"


def _is_title_class(source: Layouts, label: int, crop_rows: np.ndarray) -> bool:
    """Return whether the class has a few wide lines, once at the top of a page, on a minority of pages."""
    box_indices = np.flatnonzero(source.labels == label)
    page_indices = source.box_page_indices[box_indices]
    box_tops = source.boxes[box_indices[:NEIGHBOR_SAMPLE_SIZE], 1]
    content_tops = [
        source.boxes[source.get_box_slice(page_index), 1].min()
        for page_index in page_indices[:NEIGHBOR_SAMPLE_SIZE]
    ]
    is_topmost = np.mean(box_tops <= content_tops) > MIN_TOPMOST_TITLE_FRACTION
    is_wide = np.median(compute_sizes(source.normalized_boxes[box_indices])[:, 0]) > MIN_TITLE_WIDTH
    has_few_lines = np.median(crop_rows["line_count"]) <= MAX_TITLE_LINE_COUNT
    max_box_count = MAX_TITLES_PER_PAGE * len(set(page_indices))
    is_rare = len(box_indices) < max_box_count < MAX_TITLES_PER_DATASET_PAGE * len(source)
    return bool(is_topmost and is_wide and has_few_lines and is_rare)


def _compute_cooccurrence(source: Layouts, label: int, other_labels: list[int]) -> float:
    """Return the fraction of the boxes of `label` whose page has a box of `other_labels`."""
    page_indices = source.box_page_indices[np.isin(source.labels, other_labels)]
    return float(np.isin(source.box_page_indices[source.labels == label], page_indices).mean())


def _compute_adjacent_fraction(
    source: Layouts, label: int, other_labels: Collection[int], directions: list[Direction], max_gap: float
) -> float:
    """Return the fraction of `label` boxes with a neighbor of `other_labels` in one of `directions`."""
    has_neighbor = [
        any(
            _find_neighbor_label(source, box_index, direction, max_gap) in other_labels
            for direction in directions
        )
        for box_index in np.flatnonzero(source.labels == label)[:NEIGHBOR_SAMPLE_SIZE]
    ]
    return float(np.mean(has_neighbor))


def _find_neighbor_label(source: Layouts, box_index: int, direction: Direction, max_gap: float) -> int | None:
    """Return the label of the nearest box in `direction`, or None if there is none within `max_gap`."""
    page_slice = source.get_box_slice(source.box_page_indices[box_index])
    x0, y0, x1, y1 = source.normalized_boxes[box_index]
    lefts, tops, rights, bottoms = source.normalized_boxes[page_slice].T
    gaps = tops - y1 if direction is Direction.DOWN else y0 - bottoms
    is_candidate = (lefts < x1) & (x0 < rights) & (gaps > -MAX_NEIGHBOR_OVERLAP)
    gaps = np.where(is_candidate, gaps, np.inf)
    return int(source.labels[page_slice][gaps.argmin()]) if gaps.min() < max_gap else None
