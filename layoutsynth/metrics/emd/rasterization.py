"""The 64 x 64 raster on which Doc-EMD compares pages."""

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.preprocessing import MAX_GRID_COORDINATE, quantize_boxes

RASTER_SIZE = 64  # cells per axis
GRID_STEPS_PER_CELL = (MAX_GRID_COORDINATE + 1) // RASTER_SIZE
# The x and y of each cell, `(4096, 2)`, in row-major order.
CELL_COORDINATES = np.stack(np.meshgrid(np.arange(RASTER_SIZE), np.arange(RASTER_SIZE)), -1).reshape(-1, 2)


def rasterize_class(layouts: Layouts, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the pages with `label`, and masks `(P, 4096)` of the cells that its boxes touch.

    Every box covers at least one cell.
    """
    layouts = layouts.filter_boxes(layouts.labels == label)
    boxes = quantize_boxes(layouts) / GRID_STEPS_PER_CELL
    starts = np.floor(boxes[:, :2]).astype(np.int64)
    ends = np.maximum(np.ceil(boxes[:, 2:]).astype(np.int64), starts + 1)
    page_indices, mask_indices = np.unique(layouts.box_page_indices, return_inverse=True)
    masks = np.zeros((len(page_indices), RASTER_SIZE, RASTER_SIZE), bool)
    for mask_index, x0, y0, x1, y1 in np.column_stack([mask_indices, starts, ends]).tolist():
        masks[mask_index, y0:y1, x0:x1] = True
    return page_indices, masks.reshape(len(page_indices), RASTER_SIZE**2)
