"""Ragged arrays, stored flat: row `i` is `values[offsets[i]:offsets[i + 1]]`."""

import numpy as np
from numpy.typing import ArrayLike


def counts_to_offsets(counts: ArrayLike) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def take_rows(offsets: np.ndarray, rows: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the values in `rows`, and the offsets that group those values."""
    rows = np.asarray(rows, dtype=np.int64)
    starts = offsets[:-1][rows]
    counts = offsets[1:][rows] - starts
    new_offsets = counts_to_offsets(counts)
    indices = np.repeat(starts - new_offsets[:-1], counts) + np.arange(new_offsets[-1])
    return indices, new_offsets
