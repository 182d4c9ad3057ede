"""Page signatures, which identify the training pages of a generator in order to exclude them from tests."""

import numpy as np
from scipy.spatial import KDTree

from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.tokens import MAX_BIN

TOLERANCE_BINS = 1.0  # matches a page whose coordinates were rounded differently
STRICT_TOLERANCE_BINS = 0.02  # for pages with few boxes, which often resemble each other
MIN_DISTINCTIVE_BOX_COUNT = 4
BOX_COUNT_WEIGHT = 10  # exceeds the tolerance, so that pages with different box counts never match


def compute_signatures(layouts: Layouts) -> np.ndarray:
    """Return `(P, 9)` for the pages with boxes: box count, and the mean and std of each edge."""
    has_boxes = layouts.counts > 0
    box_counts = layouts.counts[has_boxes, None]
    start_offsets = layouts.offsets[:-1][has_boxes]
    edges = layouts.normalized_boxes * MAX_BIN
    means = np.add.reduceat(edges, start_offsets) / box_counts
    mean_squares = np.add.reduceat(edges**2, start_offsets) / box_counts
    stds = np.sqrt((mean_squares - means**2).clip(min=0))
    return np.hstack([BOX_COUNT_WEIGHT * box_counts, means, stds]).astype(np.float32)


def match_signatures(layouts: Layouts, signatures: np.ndarray) -> np.ndarray:
    """Return a mask `(P,)` of the pages whose signature is within tolerance of one of `signatures`."""
    nearest_distances, _ = KDTree(signatures).query(compute_signatures(layouts), p=np.inf)
    distances = np.full(len(layouts), np.inf)
    distances[layouts.counts > 0] = nearest_distances
    is_distinctive = layouts.counts >= MIN_DISTINCTIVE_BOX_COUNT
    return distances <= np.where(is_distinctive, TOLERANCE_BINS, STRICT_TOLERANCE_BINS)
