"""The exact earth mover's distance between two masks, and pairwise lower bounds on it."""

import os
import sys
from functools import cache
from types import ModuleType

import numpy as np
from scipy.spatial.distance import cdist

from layoutsynth.metrics.emd.rasterization import CELL_COORDINATES, RASTER_SIZE

CELL_CENTERS = (CELL_COORDINATES + 0.5) / RASTER_SIZE  # as fractions of the page
MAX_SOLVER_ITERATIONS = 10**8
FLOAT64_MARGIN = 1e-9  # relative; keeps a lower bound valid despite rounding
# Small integer slopes project many cells onto each position, which keeps the distribution functions short.
PERPENDICULAR_AXES = [((x, y), (-y, x)) for x, y in [(1, 0), (3, 1), (2, 1), (1, 1), (1, 2), (1, 3)]]
POT_BACKEND_VARIABLES = {
    "torch": "POT_BACKEND_DISABLE_PYTORCH",
    "jax": "POT_BACKEND_DISABLE_JAX",
    "tensorflow": "POT_BACKEND_DISABLE_TENSORFLOW",
    "cupy": "POT_BACKEND_DISABLE_CUPY",
}


def compute_exact_distance(mask_a: np.ndarray, mask_b: np.ndarray) -> float:
    """Return the earth mover's distance between uniform distributions on the cells of two masks."""
    # Shared mass does not move, so the solver receives only the difference.
    mass_difference = mask_a * float(mask_b.sum()) - mask_b * float(mask_a.sum())
    is_source = mass_difference > 0
    is_sink = mass_difference < 0
    if not is_source.any():
        return 0.0
    moved_mass = mass_difference[is_source].sum()
    cost, solver_log = import_pot().emd2(
        mass_difference[is_source] / moved_mass,
        -mass_difference[is_sink] / moved_mass,
        cdist(CELL_CENTERS[is_source], CELL_CENTERS[is_sink]),
        numItermax=MAX_SOLVER_ITERATIONS,
        log=True,
    )
    if solver_log["warning"] is not None:
        raise RuntimeError(f"the transport solver did not converge: {solver_log['warning']}")
    return float(cost * moved_mass / (mask_a.sum() * mask_b.sum()))


def compute_lower_bounds(masks_a: np.ndarray, masks_b: np.ndarray) -> np.ndarray:
    """Return lower bounds `(N, M)` on the exact distances of `masks_a (N, 4096)` and `masks_b (M, 4096)`.

    Any transport plan moves mass along an axis by at least the 1-D distance on that axis. By Minkowski's
    inequality, it costs at least the Euclidean norm of two such distances on perpendicular axes.
    """

    def compute_axis_distances(axis: tuple[int, int]) -> np.ndarray:
        return cdist(_compute_scaled_cdfs(masks_a, axis), _compute_scaled_cdfs(masks_b, axis), "cityblock")

    bounds = [
        np.hypot(compute_axis_distances(first_axis), compute_axis_distances(second_axis))
        for first_axis, second_axis in PERPENDICULAR_AXES
    ]
    return np.max(bounds, axis=0) * (1 - FLOAT64_MARGIN)


@cache
def import_pot() -> ModuleType:
    """Import POT without the deep learning libraries that it would load only for their array types."""
    variables = [
        variable
        for module_name, variable in POT_BACKEND_VARIABLES.items()
        if module_name not in sys.modules and variable not in os.environ
    ]
    os.environ.update(dict.fromkeys(variables, "1"))
    try:
        import ot
    finally:
        for variable in variables:
            del os.environ[variable]
    return ot


def _compute_scaled_cdfs(masks: np.ndarray, axis: tuple[int, int]) -> np.ndarray:
    """Return each mask's distribution function along `axis`, times the spacing of its positions."""
    positions = CELL_COORDINATES @ axis
    is_at_or_below = positions[:, None] <= np.arange(positions.min(), positions.max())
    masses = masks / masks.sum(axis=1, keepdims=True)
    return masses @ is_at_or_below / (np.hypot(*axis) * RASTER_SIZE)
