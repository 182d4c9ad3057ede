"""Effects of the film, the scanner or the camera on the whole image. None of them modifies its argument."""

import cv2
import numpy as np
from numpy.random import Generator

from layoutsynth.render.degradation.operations import (
    LEVELS,
    apply_tone_curve,
    create_gray_color,
    sample_point,
)
from layoutsynth.render.image_ops import to_grayscale
from layoutsynth.render.mosaic.background import add_noise

REFERENCE_LONG_SIDE_PIXELS = 1000
BLUR_SIGMA_RANGE = 0.35, 0.8  # In pixels, at the reference size.
NOISE_STD_RANGE = 1, 7
JPEG_QUALITY_RANGE = 30, 90
# The threshold is high, so that a stroke that covers a third of a pixel remains.
BINARIZATION_THRESHOLD_RANGE = 0.58, 0.76


def blur_image(image: np.ndarray, rng: Generator) -> np.ndarray:
    sigma = rng.uniform(*BLUR_SIGMA_RANGE) * max(image.shape) / REFERENCE_LONG_SIDE_PIXELS
    kernel_size = 2 * max(round(1.8 * sigma), 1) + 1
    return cv2.GaussianBlur(image, (kernel_size, kernel_size), sigma)


def reduce_contrast(image: np.ndarray, rng: Generator) -> np.ndarray:
    black_level = rng.triangular(0, 0.04, 0.26)
    white_level = rng.uniform(0.92, 0.985)
    return apply_tone_curve(image, black_level + (white_level - black_level) * LEVELS)


def increase_contrast(image: np.ndarray, rng: Generator) -> np.ndarray:
    black_point = rng.uniform(0, 0.2)
    white_point = rng.uniform(0.85, 1)
    return apply_tone_curve(image, (LEVELS - black_point) / (white_point - black_point))


def binarize_image(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Threshold with a steep ramp, which resembles a bilevel scan of higher resolution after downsampling."""
    noisy_image = add_noise(to_grayscale(image), rng.uniform(3, 14), rng)
    threshold = rng.uniform(*BINARIZATION_THRESHOLD_RANGE)
    ramp_width = rng.uniform(0.15, 0.9)
    white_point = min(threshold + ramp_width / 2, 0.84)
    return apply_tone_curve(noisy_image, 1 + (LEVELS - white_point) / min(ramp_width, white_point))


def add_sensor_noise(image: np.ndarray, rng: Generator) -> np.ndarray:
    return add_noise(image, rng.uniform(*NOISE_STD_RANGE), rng)


def compress_as_jpeg(image: np.ndarray, rng: Generator) -> np.ndarray:
    _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*JPEG_QUALITY_RANGE))])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED))


def add_speckle(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Add dark dots of one or two pixels, with a log-uniform density."""
    image = image.copy()
    height, width = image.shape[:2]
    dot_count = round(height * width * 10 ** rng.uniform(-4.7, -2.6))
    rows = rng.integers(height, size=dot_count)
    columns = rng.integers(width, size=dot_count)
    level = rng.integers(120)
    for _ in range(3):
        image[rows - rng.integers(2, size=dot_count), columns - rng.integers(2, size=dot_count)] = level
    return image


def add_dust(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a few blobs and fibers."""
    image = image.copy()
    for _ in range(rng.integers(2, 20)):
        steps = rng.normal(0, rng.uniform(0.5, 3), (rng.integers(2, 7), 2))
        vertices = (sample_point(image, rng) + steps.cumsum(axis=0)).astype(np.int32)
        color = create_gray_color(rng.uniform(0, 130))
        cv2.polylines(image, [vertices], False, color, int(rng.integers(1, 3)), cv2.LINE_AA)
    return image


def add_streaks(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Add thin light or dark lines along the direction in which the sheet or the film moves."""
    image = image.copy()
    lines = image if rng.random() < 0.5 else image.swapaxes(0, 1)
    for index in rng.integers(len(lines), size=rng.integers(1, 6)):
        start, stop = np.sort(rng.uniform(-0.5, 1.5, 2).clip(0, 1) * lines.shape[1]).astype(int)
        streak = lines[index : index + rng.integers(1, 3), start:stop]
        opacity = rng.uniform(0.1, 0.55)
        streak[:] = (1 - opacity) * streak + opacity * rng.choice([0, 255])
    return image
