"""Measurement of the ink on a page, relative to the brightness of its paper."""

import cv2
import numpy as np

from layoutsynth.core.corpus import Corpus

HISTOGRAM_STRIDE = 4
PAPER_PERCENTILE = 90
MAX_INK_BRIGHTNESS_RATIO = 0.7  # to the paper
MAX_DARK_PAPER_LEVEL = 110  # of 255
DARK_PAPER_PERCENTILE = 75


def detect_ink(pixels: np.ndarray) -> np.ndarray:
    """Return `(H, W)`: whether each pixel of a grayscale or RGB page is ink. Ink is light on dark paper."""
    brightness = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if np.percentile(_subsample(brightness), DARK_PAPER_PERCENTILE) < MAX_DARK_PAPER_LEVEL:
        brightness = cv2.bitwise_not(brightness)
    paper_level = np.percentile(_subsample(brightness), PAPER_PERCENTILE)
    return brightness < int(MAX_INK_BRIGHTNESS_RATIO * paper_level)


def compute_unlabeled_mask(shape: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    """Return a mask of `shape` (height, width) that is true outside all `boxes (N, 4)`."""
    mask = np.ones(shape, bool)
    for x0, y0, x1, y1 in boxes.round().clip(min=0).astype(int).tolist():
        mask[y0:y1, x0:x1] = False
    return mask


def compute_unlabeled_ink_fraction(pixels: np.ndarray, boxes: np.ndarray) -> float:
    """Return the fraction of the pixels outside all `boxes (N, 4)` that are ink, or 0 if there are none."""
    is_unlabeled = compute_unlabeled_mask(pixels.shape[:2], boxes)
    return np.count_nonzero(detect_ink(pixels) & is_unlabeled) / max(np.count_nonzero(is_unlabeled), 1)


def measure_unlabeled_ink(corpus: Corpus) -> np.ndarray:
    """Return `compute_unlabeled_ink_fraction` for each page of `corpus`, which must have images."""
    return np.array(
        [
            compute_unlabeled_ink_fraction(corpus.load_image(page_index), corpus.layouts.page(page_index)[0])
            for page_index in range(len(corpus))
        ]
    )


def _subsample(brightness: np.ndarray) -> np.ndarray:
    return brightness[::HISTOGRAM_STRIDE, ::HISTOGRAM_STRIDE]
