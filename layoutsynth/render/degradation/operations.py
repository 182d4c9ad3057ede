"""Image operations that the effects share. Images are uint8, grayscale or RGB."""

import cv2
import numpy as np
from numpy.random import Generator

from layoutsynth.render.image_ops import WHITE, to_rgb

LEVELS = np.arange(WHITE + 1) / WHITE  # The input of a tone curve.
NOISE_FIELD_RESOLUTION = 128


def sample_noise_field(
    image: np.ndarray, cell_count: int, rng: Generator, low: float = 0, high: float = 1
) -> np.ndarray:
    """Return smooth noise of the size of `image`, from `low` to `high` as fractions of white."""
    cells = quantize_levels(rng.uniform(low, high, (cell_count, cell_count)))
    # Cubic interpolation is smooth but slow, so it only produces an intermediate size.
    field = cv2.resize(cells, (NOISE_FIELD_RESOLUTION, NOISE_FIELD_RESOLUTION), interpolation=cv2.INTER_CUBIC)
    return cv2.resize(field, image.shape[1::-1])


def quantize_levels(levels: np.ndarray) -> np.ndarray:
    """Convert `levels` from the range 0 to 1 to uint8."""
    return (levels.clip(0, 1) * WHITE + 0.5).astype(np.uint8)


def apply_tone_curve(image: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Map each gray level to the value that `curve` has at the same index as in `LEVELS`."""
    return cv2.LUT(image, quantize_levels(curve))


def multiply_images(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.multiply(*match_channels(first, second), scale=1 / WHITE)


def blend_images(first: np.ndarray, second: np.ndarray, second_weight: float) -> np.ndarray:
    if second_weight == 1:
        return second
    first, second = match_channels(first, second)
    return cv2.addWeighted(first, 1 - second_weight, second, second_weight, 0)


def match_channels(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (first, second) if first.ndim == second.ndim else (to_rgb(first), to_rgb(second))


def sample_point(image: np.ndarray, rng: Generator) -> tuple[int, int]:
    return int(rng.integers(image.shape[1])), int(rng.integers(image.shape[0]))


def create_gray_color(level: float) -> tuple[float, float, float]:
    return level, level, level
