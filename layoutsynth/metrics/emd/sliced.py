"""The max-sliced Wasserstein distance between masks: for one pair, and for all pairs by matrix products.

Along one direction, the 2-Wasserstein distance of two point sets is the Euclidean distance between their
quantile functions. Each mask is therefore reduced once to a vector of quantiles, with no loop over pairs.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, reduce

import numpy as np
from scipy.sparse import csc_array
from threadpoolctl import ThreadpoolController

from layoutsynth.metrics.emd.rasterization import CELL_COORDINATES

CELL_SCALE = 1 / 256  # the length of a cell in the published results
DIRECTION_COUNT = 50
ANGLES = np.pi * np.arange(DIRECTION_COUNT) / DIRECTION_COUNT
DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)])  # (2, 50), like POT's `projections`
CELL_PROJECTIONS = CELL_COORDINATES @ DIRECTIONS
# The number of position bins, and of quantile levels. Up to 256, every sum in the products is an integer that
# float32 represents exactly, so equal masks have distance 0 and no result depends on the processor.
BIN_COUNT = 256
ROWS_PER_BLOCK = 256  # keeps a block of the product in the CPU cache
MAX_THREAD_COUNT = 4


def compute_sliced_distance(mask_a: np.ndarray, mask_b: np.ndarray) -> float:
    """Return the distance between two masks, equal to POT's `max_sliced_wasserstein_distance`."""
    projections_a = np.sort(CELL_PROJECTIONS[mask_a].astype(np.float32), axis=0)
    projections_b = np.sort(CELL_PROJECTIONS[mask_b].astype(np.float32), axis=0)
    count_a = len(projections_a)
    count_b = len(projections_b)
    # The levels at which either quantile function steps, in units of 1 / denominator.
    denominator = count_a * count_b
    levels = np.sort(np.concatenate([np.arange(count_a) * count_b, np.arange(count_b) * count_a]))
    step_widths = (np.diff(levels, append=denominator) / denominator).astype(np.float32)
    differences = projections_a[levels // count_b] - projections_b[levels // count_a]
    squared_distances = np.einsum("i,ij,ij->j", step_widths, differences, differences)
    return float(np.sqrt(squared_distances.max())) * CELL_SCALE


def compute_pairwise_sliced_distances(masks_a: np.ndarray, masks_b: np.ndarray) -> np.ndarray:
    """Return the binned sliced distances `(N, M)` of `masks_a (N, 4096)` and `masks_b (M, 4096)`."""
    is_symmetric = masks_a is masks_b
    all_masks = masks_a if is_symmetric else np.vstack([masks_a, masks_b])
    mask_columns = np.ascontiguousarray(all_masks.T, dtype=np.int16)
    compute_for_directions = partial(_compute_max_squared_distances, mask_columns, len(masks_a), len(masks_b))
    # One thread per group of directions parallelizes all of the work, and BLAS threads only the products.
    thread_count = min(os.cpu_count() or 1, MAX_THREAD_COUNT, math.ceil(len(masks_a) / ROWS_PER_BLOCK))
    direction_groups = np.array_split(np.arange(DIRECTION_COUNT), thread_count)
    with _get_blas_controller().limit(limits=1), ThreadPoolExecutor(thread_count) as executor:
        squared_distances = reduce(np.maximum, executor.map(compute_for_directions, direction_groups))
    if is_symmetric:
        squared_distances = np.maximum(squared_distances, squared_distances.T)
    return np.sqrt(squared_distances) * CELL_SCALE


def _compute_max_squared_distances(
    mask_columns: np.ndarray, count_a: int, count_b: int, direction_indices: np.ndarray
) -> np.ndarray:
    """Return the maximum over directions, between the first `count_a` and the last `count_b` masks.

    If those are the same masks, only the blocks on and above the diagonal are filled.
    """
    is_symmetric = mask_columns.shape[1] == count_a
    maxima = np.zeros((count_a, count_b), np.float32)
    # With two extra rows, one product gives |p|^2 + |q|^2 - 2 p.q.
    left = np.ones((BIN_COUNT + 2, count_a), np.float32)
    right = np.ones((BIN_COUNT + 2, count_b), np.float32)
    for direction_index in direction_indices:
        binning_matrix, bin_width = _build_binning_matrix(direction_index)
        quantiles = (_compute_quantiles(binning_matrix @ mask_columns) - BIN_COUNT // 2).astype(np.float32)
        squared_norms = np.einsum("ij,ij->j", quantiles, quantiles)
        left[:-2] = -2 * quantiles[:, :count_a]
        left[-2] = squared_norms[:count_a]
        right[:-2] = quantiles[:, -count_b:]
        right[-1] = squared_norms[-count_b:]
        for start in range(0, count_a, ROWS_PER_BLOCK):
            rows = slice(start, start + ROWS_PER_BLOCK)
            columns = slice(start if is_symmetric else 0, None)
            squared_distances = left[:, rows].T @ right[:, columns]
            squared_distances *= np.float32(bin_width**2 / BIN_COUNT)
            np.maximum(maxima[rows, columns], squared_distances, out=maxima[rows, columns])
    return maxima


@cache
def _build_binning_matrix(direction_index: int) -> tuple[csc_array, float]:
    """Return the matrix that maps a mask to its histogram along a direction, and the bin width."""
    positions = CELL_PROJECTIONS[:, direction_index]
    bin_width = np.ptp(positions) / (BIN_COUNT - 1)
    bin_indices = np.rint((positions - positions.min()) / bin_width).astype(np.int64)
    cell_indices = np.arange(len(positions))
    return csc_array((np.ones(len(positions), np.int16), (bin_indices, cell_indices))), bin_width


def _compute_quantiles(histograms: np.ndarray) -> np.ndarray:
    """Return the bin index at `BIN_COUNT` evenly spaced levels, for each column of `(BIN_COUNT, N)`."""
    mask_count = histograms.shape[1]
    cumulative_counts = _accumulate_rows_in_place(histograms)
    levels = np.rint(cumulative_counts * (np.float32(BIN_COUNT) / cumulative_counts[-1])).astype(np.int32)
    flat_indices = levels * mask_count
    flat_indices += np.arange(mask_count, dtype=np.int32)
    # A quantile's bin index is the number of bins whose cumulative fraction is below its level.
    bins_per_level = np.bincount(flat_indices.ravel(), minlength=(BIN_COUNT + 1) * mask_count).astype(
        np.int16
    )
    return _accumulate_rows_in_place(bins_per_level.reshape(BIN_COUNT + 1, mask_count)[:BIN_COUNT])


def _accumulate_rows_in_place(rows: np.ndarray) -> np.ndarray:
    """Compute `cumsum(axis=0)` by recursive doubling, which is several times faster than NumPy's."""
    for shift in 2 ** np.arange((len(rows) - 1).bit_length()):
        rows[shift:] = rows[shift:] + rows[:-shift]
    return rows


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
