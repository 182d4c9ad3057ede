"""Conversions that make two sets of layouts comparable."""

import numpy as np

from layoutsynth.core.class_names import deduplicate_class_names
from layoutsynth.core.layouts import Layouts

MAX_GRID_COORDINATE = 255  # of the 256-step grid


def align_classes(*layout_sets: Layouts) -> list[Layouts]:
    """Return the sets with one class list: the classes that any of them uses, sorted by name."""
    names = sorted(name for layouts in layout_sets for name in layouts.get_used_classes())
    classes = deduplicate_class_names(names)
    return [layouts.with_classes(classes) for layouts in layout_sets]


def quantize_boxes(layouts: Layouts) -> np.ndarray:
    """Return the boxes `(B, 4)` in integer grid coordinates, from 0 to 255."""
    return np.rint(layouts.normalized_boxes.clip(0, 1) * MAX_GRID_COORDINATE).astype(np.int64)
