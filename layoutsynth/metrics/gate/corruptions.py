"""Corruptions of real pages, which give the gate the metric values of faulty layouts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts

type Corruption = Callable[[Layouts, Generator], Layouts]

MAX_JITTER_FRACTION = 0.02  # of the page
SHRINK_FACTOR = 0.8
MIN_COMMON_CLASS_FRACTION = 0.1  # of the pages
EMPTY_PAGE_INTERVAL = 4


def jitter_edges(layouts: Layouts, rng: Generator) -> Layouts:
    """Move every edge by up to `MAX_JITTER_FRACTION` of the page."""
    offsets = rng.uniform(-MAX_JITTER_FRACTION, MAX_JITTER_FRACTION, layouts.boxes.shape)
    corners = (layouts.normalized_boxes + offsets).clip(0, 1).reshape(-1, 2, 2)
    return layouts.with_normalized_boxes(np.sort(corners, axis=1).reshape(-1, 4))


def shuffle_classes(layouts: Layouts, rng: Generator) -> Layouts:
    """Shuffle the labels within each page."""
    order = np.lexsort((rng.random(len(layouts.labels)), layouts.box_page_indices))
    return replace(layouts, labels=layouts.labels[order])


def shuffle_boxes_across_pages(layouts: Layouts, rng: Generator) -> Layouts:
    """Assign the boxes to random pages, and keep each page's box count."""
    order = rng.permutation(len(layouts.labels))
    shuffled = layouts.with_normalized_boxes(layouts.normalized_boxes[order])
    return replace(shuffled, labels=layouts.labels[order])


def shrink_layouts(layouts: Layouts, rng: Generator) -> Layouts:
    """Scale each layout by `SHRINK_FACTOR` about the top left corner."""
    return replace(layouts, boxes=SHRINK_FACTOR * layouts.boxes)


def flip_vertically(layouts: Layouts, rng: Generator | None = None) -> Layouts:
    x0, y0, x1, y1 = layouts.normalized_boxes.T
    return layouts.with_normalized_boxes(np.column_stack([x0, 1 - y1, x1, 1 - y0]))


def drop_class(layouts: Layouts, rng: Generator) -> Layouts:
    """Remove the least frequent of the common classes."""
    page_fractions = (sum_per_class(layouts) > 0).mean(axis=0)
    is_common = page_fractions >= min(MIN_COMMON_CLASS_FRACTION, page_fractions.max())
    dropped_label = np.where(is_common, page_fractions, np.inf).argmin()
    return layouts.filter_boxes(layouts.labels != dropped_label)


def clear_pages(layouts: Layouts, rng: Generator) -> Layouts:
    """Remove all boxes from one page in every `EMPTY_PAGE_INTERVAL`."""
    return layouts.filter_boxes(layouts.box_page_indices % EMPTY_PAGE_INTERVAL > 0)


def duplicate_pages(layouts: Layouts, rng: Generator) -> Layouts:
    """Replace half of the pages with duplicates of the others."""
    return layouts.take(np.arange(len(layouts)) // 2)
