"""The surfaces that are visible around the sheet. Each function returns a small image to be enlarged."""

import numpy as np
from numpy.random import Generator

from layoutsynth.render.degradation.operations import quantize_levels

WOOD_COLOR = np.array([1, 0.72, 0.46])
DESK_RESOLUTION = 96


def sample_white_background(rng: Generator) -> np.ndarray:
    return quantize_levels(rng.uniform(0.96, 1, (2, 2)))


def sample_black_background(rng: Generator) -> np.ndarray:
    return quantize_levels(rng.uniform(0, 0.12, (3, 3)))


def sample_scanner_background(rng: Generator) -> np.ndarray:
    """Return a black cloth, a gray cradle or a white lid."""
    level = rng.choice([0.03, 0.1, rng.uniform(0.2, 0.8), 0.96])
    return quantize_levels(level + rng.uniform(-0.03, 0.03, (3, 3)))


def sample_desk_background(rng: Generator) -> np.ndarray:
    """Return wood or a plain surface of any color, with a grain in one direction."""
    color = WOOD_COLOR if rng.random() < 0.5 else rng.uniform(0.7, 1, 3)
    grain = rng.normal(1, rng.uniform(0.01, 0.1), (DESK_RESOLUTION, 3, 1))
    desk = quantize_levels(rng.uniform(0.15, 0.85) * grain * color)
    return desk if rng.random() < 0.5 else desk.swapaxes(0, 1).copy()
