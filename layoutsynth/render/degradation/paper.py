"""Effects on the paper and its illumination.

They are smooth, so they apply to a blank sheet of reduced resolution, which then multiplies the print.
"""

import cv2
import numpy as np
from numpy.random import Generator

from layoutsynth.render.degradation.operations import (
    LEVELS,
    apply_tone_curve,
    create_gray_color,
    multiply_images,
    quantize_levels,
    sample_noise_field,
    sample_point,
)
from layoutsynth.render.image_ops import WHITE

BROWN_ABSORPTION = np.array([0.45, 0.8, 1.45])  # Of red, green and blue light.


def darken_paper(paper: np.ndarray, rng: Generator) -> np.ndarray:
    return apply_tone_curve(paper, LEVELS * rng.triangular(0.62, 0.97, 1))


def tint_paper(paper: np.ndarray, rng: Generator) -> np.ndarray:
    """Color the paper from ivory to brown."""
    absorption = rng.triangular(0.03, 0.1, 0.3) * BROWN_ABSORPTION * rng.uniform(0.88, 1.12, 3)
    return _multiply_by_color(paper, 1 - absorption - rng.uniform(0, 0.1))


def add_color_cast(paper: np.ndarray, rng: Generator) -> np.ndarray:
    """Simulate an exposure that is too low, with a warm or a cool white balance."""
    warmth = rng.uniform(-0.05, 0.08)
    return _multiply_by_color(paper, rng.uniform(0.72, 0.97) + warmth * np.array([1, 0, -1]))


def add_mottling(paper: np.ndarray, rng: Generator) -> np.ndarray:
    return multiply_images(
        paper, sample_noise_field(paper, int(rng.integers(10, 70)), rng, low=rng.uniform(0.92, 0.99))
    )


def add_uneven_light(paper: np.ndarray, rng: Generator) -> np.ndarray:
    return multiply_images(
        paper, sample_noise_field(paper, int(rng.integers(2, 5)), rng, low=rng.uniform(0.72, 0.98), high=1.03)
    )


def add_vignette(paper: np.ndarray, rng: Generator) -> np.ndarray:
    """Darken each side by its own amount, unevenly along its length."""
    height, width = paper.shape[:2]
    max_opacity = rng.uniform(0.3, 1.2)
    left, right, top, bottom = (
        _compute_falloff(length, rng.uniform(0.015, 0.11), max_opacity * rng.random())
        for length in (width, width, height, height)
    )
    shadow = quantize_levels(1 - np.outer(top * bottom[::-1], left * right[::-1]))
    shadow = multiply_images(shadow, sample_noise_field(paper, 7, rng, low=0.65, high=1.1))
    return multiply_images(paper, cv2.bitwise_not(shadow))


def add_gutter_shadow(paper: np.ndarray, rng: Generator) -> np.ndarray:
    height, width = paper.shape[:2]
    falloff = _compute_falloff(width, rng.uniform(0.01, 0.07), rng.uniform(0.25, 0.85))
    if rng.random() < 0.5:
        falloff = falloff[::-1]
    return multiply_images(paper, np.tile(quantize_levels(falloff), (height, 1)))


def add_stains(paper: np.ndarray, rng: Generator) -> np.ndarray:
    """Add water stains, which are darkest at their outline."""
    field = cv2.addWeighted(
        sample_noise_field(paper, 4, rng), 0.88, sample_noise_field(paper, 20, rng), 0.12, 0
    )
    depth = LEVELS - rng.uniform(0.6, 0.8)
    density = 0.6 * (depth > 0) + 0.5 * np.exp(-((depth / 0.02) ** 2))
    return _absorb_light(paper, apply_tone_curve(field, density * rng.uniform(0.05, 0.2)))


def add_foxing(paper: np.ndarray, rng: Generator) -> np.ndarray:
    density = np.zeros(paper.shape[:2], np.uint8)
    for _ in range(rng.integers(4, 50)):
        radius = int(rng.exponential(1.1))
        cv2.circle(density, sample_point(paper, rng), radius, create_gray_color(rng.uniform(15, 80)), -1)
    return _absorb_light(paper, cv2.GaussianBlur(density, (0, 0), 0.8))


def add_fold(paper: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a horizontal crease near the middle."""
    height, width = paper.shape[:2]
    crease = np.full((height, width), WHITE, np.uint8)
    left_y, right_y = (height * (rng.uniform(0.45, 0.55) + rng.uniform(-0.006, 0.006, 2))).astype(int)
    color = create_gray_color(rng.uniform(170, 240))
    cv2.line(crease, (0, left_y), (width, right_y), color, 1, cv2.LINE_AA)
    return multiply_images(paper, crease)


def add_cast_shadow(paper: np.ndarray, rng: Generator) -> np.ndarray:
    """Add the soft shadow of a hand or a phone, which enters from the bottom or from a side."""
    height, width = paper.shape[:2]
    shadow = np.full((height, width), WHITE, np.uint8)
    center = rng.choice([0, rng.random(), 1]) * width, rng.uniform(0.7, 1.1) * height
    size = rng.uniform(0.4, 1) * width, rng.uniform(0.4, 1.1) * height
    corners = cv2.boxPoints((center, size, rng.uniform(-40, 40))).astype(np.int32)
    cv2.fillConvexPoly(shadow, corners, create_gray_color(rng.uniform(150, 225)))
    kernel_size = (int(rng.integers(5, 25)),) * 2
    return multiply_images(paper, cv2.blur(cv2.blur(shadow, kernel_size), kernel_size))


def _compute_falloff(length: int, decay_fraction: float, opacity: float) -> np.ndarray:
    """Return the brightness at each of `length` pixels from an edge that has a shadow of `opacity`."""
    return (1 - opacity * np.exp(-np.linspace(0, 1, length) / decay_fraction)).clip(0, 1)


def _multiply_by_color(paper: np.ndarray, color: np.ndarray) -> np.ndarray:
    return multiply_images(paper, np.tile(quantize_levels(color), (*paper.shape[:2], 1)))


def _absorb_light(paper: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Darken `paper` by a brown dye of the given `density`, or by a gray one if `paper` has no color."""
    if paper.ndim == 3:
        density = cv2.merge([cv2.convertScaleAbs(density, alpha=factor) for factor in BROWN_ABSORPTION])
    return multiply_images(paper, cv2.bitwise_not(density))
