"""Per-page aggregates over boxes."""

from collections.abc import Iterator

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_pairwise_intersection
from layoutsynth.core.layouts import Layouts

MAX_PAIRS_PER_BATCH = 2**17


def compute_page_coverages(layouts: Layouts) -> np.ndarray:
    """Return each page's summed box area, as a fraction of the page."""
    return sum_per_page(layouts, compute_areas(layouts.normalized_boxes))


def compute_page_overlaps(layouts: Layouts) -> np.ndarray:
    """Return each page's summed pairwise intersection area, as a fraction of the page."""
    overlaps = np.zeros(len(layouts))
    for page_indices, box_indices in batch_pages_by_box_count(layouts, min_box_count=2):
        boxes = layouts.normalized_boxes[box_indices]
        overlaps[page_indices] = np.triu(compute_pairwise_intersection(boxes, boxes), 1).sum((1, 2))
    return overlaps


def sum_per_page(layouts: Layouts, box_values: np.ndarray) -> np.ndarray:
    return np.bincount(layouts.box_page_indices, box_values, minlength=len(layouts)).astype(float)


def average_per_page(layouts: Layouts, box_values: np.ndarray) -> np.ndarray:
    """Return the mean of `box_values` on each page, or 0 for a page without boxes."""
    return sum_per_page(layouts, box_values) / layouts.counts.clip(min=1)


def sum_per_class(layouts: Layouts, box_values: np.ndarray | None = None) -> np.ndarray:
    """Return the sum of `box_values` by page and class, as `(P, C)`. The default counts the boxes."""
    page_count = len(layouts)
    class_count = len(layouts.classes)
    cells = layouts.box_page_indices * class_count + layouts.labels
    sums = np.bincount(cells, box_values, minlength=page_count * class_count)
    return sums.reshape(page_count, class_count)


def batch_pages_by_box_count(
    layouts: Layouts, min_box_count: int = 1, max_pair_count: int = MAX_PAIRS_PER_BATCH
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of pages with equal box counts, as page indices `(P,)` and box indices `(P, N)`."""
    for box_count in np.unique(layouts.counts[layouts.counts >= min_box_count]):
        page_indices = np.flatnonzero(layouts.counts == box_count)
        batch_size = max(1, max_pair_count // box_count**2)
        for start in range(0, len(page_indices), batch_size):
            batch = page_indices[start : start + batch_size]
            yield batch, layouts.offsets[batch, None] + np.arange(box_count)
