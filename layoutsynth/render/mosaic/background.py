"""Separation of ink from background, and compositing. Crops contain no background, so they leave no seam."""

import math
from functools import cache

import cv2
import numpy as np

from layoutsynth.core.ink import compute_unlabeled_mask
from layoutsynth.render.image_ops import INK_THRESHOLD, WHITE, to_grayscale, to_rgb
from layoutsynth.render.mosaic.records import BackgroundTexture, PackedImage

SAMPLES_PER_LONGER_SIDE = 200
MIN_UNLABELED_FRACTION = 0.02  # below it, the whole page serves as the background sample
BACKGROUND_PERCENTILE = 75
MIN_BACKGROUND_LEVEL = 64
DARK_PAGE_THRESHOLD = 110
WHITE_PAGE_PERCENTILE = 20  # of the unlabeled pixels that are not ink
MIN_BACKGROUND_BRIGHTNESS_RATIO = 0.8  # to the background level
LABELED_PIXEL_WEIGHT = 0.02  # low, because the space between lines is indistinguishable from a light figure
MAD_TO_STD = 1.48  # for Gaussian noise
WHITE_POINT_STD_COUNT = 2.5  # the white point lies this far below the background, which removes its noise
DENSE_WHITE_POINT_STD_COUNT = 1.0  # above the background

SHADING_GRID_SIZE = 12, 16
SHADING_BLUR_SIGMA = 0.7  # in grid cells
SHADING_PRIOR_WEIGHT = 1e-3

MIN_VISIBLE_NOISE_STD = 0.5
NOISE_TILE_SIZE = 512
NOISE_TILE_MEAN = 128
NOISE_TILE_STD = 32


def separate_foreground(
    pixels: np.ndarray, boxes: np.ndarray, is_dense: bool
) -> tuple[np.ndarray, BackgroundTexture]:
    """Return the page as ink on white, and the background texture that was removed.

    A dense page has too little bare paper to distinguish noise from faint ink, so its noise is not removed.
    """
    stride = max(1, max(pixels.shape) // SAMPLES_PER_LONGER_SIDE)
    sample = np.ascontiguousarray(pixels[::stride, ::stride])
    is_unlabeled = _compute_sample_mask(sample.shape[:2], boxes / stride)
    is_inverted = _has_dark_background(to_grayscale(sample), is_unlabeled)
    if is_inverted:
        pixels = WHITE - pixels
        sample = WHITE - sample

    brightness = to_grayscale(sample)
    background_level = max(
        np.percentile(brightness[is_unlabeled], BACKGROUND_PERCENTILE), MIN_BACKGROUND_LEVEL
    )
    if background_level >= WHITE - 1 and _is_uniform_white(brightness[is_unlabeled]):
        return pixels, BackgroundTexture(is_inverted=is_inverted)
    is_bright = brightness > MIN_BACKGROUND_BRIGHTNESS_RATIO * background_level
    is_background = cv2.erode(is_bright.astype(np.uint8), np.ones((2, 2), np.uint8)).view(bool)
    if not (is_background & is_unlabeled).any():
        return pixels, BackgroundTexture(is_inverted=is_inverted)

    shading = _estimate_shading(sample, is_background * np.where(is_unlabeled, 1, LABELED_PIXEL_WEIGHT))
    residuals = brightness.astype(int) - to_grayscale(cv2.resize(shading, brightness.shape[::-1]))
    noise_std = MAD_TO_STD * float(np.median(np.abs(residuals[is_background & is_unlabeled])))
    if is_dense:
        white_point = (shading + DENSE_WHITE_POINT_STD_COUNT * noise_std).clip(1, WHITE).astype(np.uint8)
        texture = BackgroundTexture(PackedImage.from_pixels(white_point), is_inverted=is_inverted)
    else:
        white_point = (shading - WHITE_POINT_STD_COUNT * noise_std - 1).clip(1).astype(np.uint8)
        texture = BackgroundTexture(PackedImage.from_pixels(shading), noise_std, is_inverted)
    ink = cv2.divide(pixels, cv2.resize(white_point, pixels.shape[1::-1]), scale=WHITE)
    return ink, texture


def composite_on_background(
    texture: BackgroundTexture, ink: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    page = ink
    if texture.shading is not None:
        background = cv2.resize(texture.shading.pixels, ink.shape[1::-1])
        if texture.noise_std >= MIN_VISIBLE_NOISE_STD:
            background = add_noise(background, texture.noise_std, rng)
        if ink.ndim != background.ndim:
            ink = to_rgb(ink)
            background = to_rgb(background)
        page = cv2.multiply(ink, background, scale=1 / WHITE)
    return WHITE - page if texture.is_inverted else page


def add_noise(pixels: np.ndarray, std: float, rng: np.random.Generator) -> np.ndarray:
    """Add grayscale Gaussian noise from a cached tile, because sampling it would cost more than the page."""
    tile = np.roll(_get_noise_tile(), rng.integers(NOISE_TILE_SIZE, size=2), axis=(0, 1))
    height, width = pixels.shape[:2]
    repetitions = math.ceil(height / NOISE_TILE_SIZE), math.ceil(width / NOISE_TILE_SIZE)
    noise = np.tile(tile, repetitions)[:height, :width]
    if pixels.ndim == 3:
        noise = to_rgb(noise)
    weight = std / NOISE_TILE_STD
    return cv2.addWeighted(pixels, 1, noise, weight, -NOISE_TILE_MEAN * weight)


@cache
def _get_noise_tile() -> np.ndarray:
    rng = np.random.default_rng(0)
    noise = rng.normal(NOISE_TILE_MEAN, NOISE_TILE_STD, (NOISE_TILE_SIZE, NOISE_TILE_SIZE))
    return noise.round().clip(0, WHITE).astype(np.uint8)


def _compute_sample_mask(shape: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    mask = compute_unlabeled_mask(shape, boxes)
    return np.ones(shape, bool) if mask.mean() < MIN_UNLABELED_FRACTION else mask


def _has_dark_background(brightness: np.ndarray, is_unlabeled: np.ndarray) -> bool:
    # A dark figure or a black scanner border lowers only one of the two levels.
    page_level = np.median(brightness)
    unlabeled_level = np.percentile(brightness[is_unlabeled], BACKGROUND_PERCENTILE)
    return bool(max(page_level, unlabeled_level) < DARK_PAGE_THRESHOLD)


def _is_uniform_white(brightness: np.ndarray) -> bool:
    return bool(np.percentile(brightness[brightness > INK_THRESHOLD], WHITE_PAGE_PERCENTILE) >= WHITE - 2)


def _estimate_shading(sample: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted local mean on a coarse grid. It tends to the global mean where weights are zero."""

    def smooth_to_grid(values: np.ndarray) -> np.ndarray:
        grid = cv2.resize(values.astype(np.float32), SHADING_GRID_SIZE, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(grid, (0, 0), SHADING_BLUR_SIGMA)

    if sample.ndim == 3:
        weights = np.repeat(weights[..., None], 3, axis=2)
    global_mean = np.average(sample, axis=(0, 1), weights=weights)
    weighted_sum = smooth_to_grid(sample * weights) + SHADING_PRIOR_WEIGHT * global_mean
    total_weight = smooth_to_grid(weights) + SHADING_PRIOR_WEIGHT
    return (weighted_sum / total_weight).round().astype(np.uint8)
