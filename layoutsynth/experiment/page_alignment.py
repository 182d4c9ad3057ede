"""Affine alignment and comparison of page images. Every image is stretched to a square."""

from typing import NamedTuple

import cv2
import numpy as np

from layoutsynth.core.corpus import Corpus

COMPARISON_SIDE_PIXELS = 384
STROKE_KERNEL = np.ones((7, 7), np.uint8)  # at the comparison size, wider dark areas are not ink
SOLID_AREA_WEIGHT = 1 / 32  # negligible next to strokes, and enough to align a page that has none
BORDER_FRACTION = 0.03  # of each side, where a rotation leaves fill and cropping removes content

ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
ECC_KERNEL_PIXELS = 3

COMPARISON_SIGMA_PIXELS = 0.7  # suppresses aliasing and compression artifacts
COMPARISON_WINDOW = (9, 9)
NOISE_VARIANCE = 100  # in squared gray levels
ALIASING_QUANTILE = 0.2  # low, because the entries of a form may cover most of its content
ALIASING_FACTOR = 200
MAX_GAIN = 1.4
MIN_OVERLAP_FRACTION = 0.5

# A 3 x 3 affine matrix, in coordinates that run from -0.5 to 0.5 across each page.
type Transform = np.ndarray


class PageDifference(NamedTuple):
    """Statistics of the squared error in each window of two pages, relative to the window's variance."""

    median: float  # high for different pages
    maximum: float  # also high for one form with different entries


def load_gray_square(corpus: Corpus, page_index: int) -> np.ndarray:
    """Return a page as uint8 `(COMPARISON_SIDE_PIXELS, COMPARISON_SIDE_PIXELS)`."""
    gray = cv2.cvtColor(corpus.load_image(page_index), cv2.COLOR_RGB2GRAY)
    return resize_to_square(gray, COMPARISON_SIDE_PIXELS)


def resize_to_square(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def extract_ink(gray: np.ndarray, side: int) -> np.ndarray:
    """Return the thin dark strokes of `gray` at size `side`. Shading and borders are attenuated."""
    strokes = cv2.morphologyEx(gray, cv2.MORPH_BLACKHAT, STROKE_KERNEL)
    return resize_to_square(cv2.addWeighted(strokes, 1, cv2.bitwise_not(gray), SOLID_AREA_WEIGHT, 0), side)


def warp_image(image: np.ndarray, transform: Transform) -> np.ndarray:
    """Return the image whose value at each point is that of `image` at the transformed point."""
    matrix = _convert_to_pixel_matrix(transform, len(image))
    return cv2.warpAffine(image, matrix, image.shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def refine_transform(reference: np.ndarray, image: np.ndarray, initial: Transform) -> tuple[Transform, float]:
    """Return the transform that warps `image` onto `reference`, and their correlation after it.

    If the optimization diverges, as it does on blank pages, return `initial` and a correlation of 0.
    """
    interior = _create_interior_mask(len(image))
    matrix = _convert_to_pixel_matrix(initial, len(image))
    try:
        correlation, matrix = cv2.findTransformECCWithMask(
            reference, image, interior, interior, matrix, cv2.MOTION_AFFINE, ECC_CRITERIA, ECC_KERNEL_PIXELS
        )
    except cv2.error:
        return initial, 0.0
    to_pixels = _create_pixel_transform(len(image))
    return np.linalg.inv(to_pixels) @ np.vstack([matrix, [0, 0, 1]]) @ to_pixels, correlation


def compute_difference(reference: np.ndarray, image: np.ndarray, transform: Transform) -> PageDifference:
    """Compare `reference` with `image` after `transform`, apart from their brightness and contrast."""
    interior = _create_interior_mask(len(image))
    is_shared = (interior & warp_image(interior, transform)).astype(bool)
    if is_shared.mean() < MIN_OVERLAP_FRACTION:
        return PageDifference(median=np.inf, maximum=np.inf)
    first = _smooth(reference)
    second = warp_image(_smooth(image), transform)
    first_mean, first_std = _compute_mean_and_std(first, is_shared)
    second_mean, second_std = _compute_mean_and_std(second, is_shared)
    gain = float(np.clip((first_std + 1) / (second_std + 1), 1 / MAX_GAIN, MAX_GAIN))
    first = first - first_mean
    second = (second - second_mean) * gain

    errors = cv2.blur(np.square(first - second) * is_shared, COMPARISON_WINDOW)[is_shared]
    variances = (_compute_local_variance(first) + _compute_local_variance(second))[is_shared]
    has_content = variances >= min(NOISE_VARIANCE, variances.max())
    # Aliasing adds errors wherever there is text, so only an error far above the usual one is a difference.
    aliasing_variance = ALIASING_FACTOR * np.quantile(errors[has_content], ALIASING_QUANTILE)
    return PageDifference(
        median=float(np.median((errors / (variances + NOISE_VARIANCE))[has_content])),
        maximum=float((errors / (variances + NOISE_VARIANCE + aliasing_variance)).max()),
    )


def _smooth(gray: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(gray.astype(np.float32), (0, 0), COMPARISON_SIGMA_PIXELS)


def _compute_mean_and_std(image: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    mean, std = cv2.meanStdDev(image, mask=mask.view(np.uint8))
    return mean.item(), std.item()


def _compute_local_variance(image: np.ndarray) -> np.ndarray:
    return cv2.blur(np.square(image), COMPARISON_WINDOW) - np.square(cv2.blur(image, COMPARISON_WINDOW))


def _create_interior_mask(side: int) -> np.ndarray:
    border = round(BORDER_FRACTION * side)
    return np.pad(np.ones((side - 2 * border,) * 2, np.uint8), border)


def _create_pixel_transform(side: int) -> np.ndarray:
    center = (side - 1) / 2
    return np.array([[side, 0, center], [0, side, center], [0, 0, 1]])


def _convert_to_pixel_matrix(transform: Transform, side: int) -> np.ndarray:
    to_pixels = _create_pixel_transform(side)
    return (to_pixels @ transform @ np.linalg.inv(to_pixels))[:2].astype(np.float32)
