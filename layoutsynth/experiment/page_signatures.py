"""Compact signatures that recognize a page after it was renamed, resized or recompressed."""

import cv2
import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.experiment.page_alignment import MAX_GAIN, resize_to_square

# Signatures are stored, so these three values must not change.
SIGNATURE_SIDE_CELLS = 32  # text is not legible at this size
PIXELS_PER_CELL = 8
SMOOTHING_SIGMA_PIXELS = 1.2  # reduces the effect of the subpixel shifts that resizing causes
SIGNATURE_BYTE_COUNT = SIGNATURE_SIDE_CELLS**2

CANDIDATE_COUNT = 5
MIN_CONTENT_DETAIL_GRAY_LEVELS = 2
MAX_ERROR_GRAY_LEVELS = 24
MAX_RELATIVE_ERROR = 0.35
ROUNDING_NOISE_GRAY_LEVELS = 0.25
MAX_ERROR_TO_NOISE_RATIO = 6
EDGE_ERROR_FRACTION = 0.05  # of a cell's detail, which a subpixel shift may change


def compute_page_signatures(corpus: Corpus) -> np.ndarray:
    """Return the signature of each page, as uint8 `(len(corpus), SIGNATURE_BYTE_COUNT)`."""
    signatures = np.empty((len(corpus), SIGNATURE_BYTE_COUNT), np.uint8)
    for page_index in range(len(corpus)):
        gray = cv2.cvtColor(corpus.load_image(page_index), cv2.COLOR_RGB2GRAY)
        square = resize_to_square(gray, SIGNATURE_SIDE_CELLS * PIXELS_PER_CELL).astype(np.float32)
        smooth = cv2.GaussianBlur(square, (0, 0), SMOOTHING_SIGMA_PIXELS)
        signatures[page_index] = np.rint(resize_to_square(smooth, SIGNATURE_SIDE_CELLS)).ravel()
    return signatures


def match_page_signatures(corpus: Corpus, signatures: np.ndarray) -> np.ndarray:
    """Return whether each page of `corpus` is one of the pages that `signatures` were computed from."""
    is_match = np.zeros(len(corpus), bool)
    if not len(signatures):
        return is_match
    references = _subtract_row_means(signatures)
    squared_norms = np.maximum(np.square(references).sum(axis=1), 1)
    for page_index, query in enumerate(_subtract_row_means(compute_page_signatures(corpus))):
        products = references @ query
        gains = np.clip(products / squared_norms, 1 / MAX_GAIN, MAX_GAIN)
        distances = gains**2 * squared_norms - 2 * gains * products  # squared, less the query's squared norm
        nearest_indices = distances.argsort()[:CANDIDATE_COUNT]
        is_match[page_index] = any(
            _differs_only_by_noise(query, gains[index] * references[index]) for index in nearest_indices
        )
    return is_match


def _subtract_row_means(signatures: np.ndarray) -> np.ndarray:
    return signatures - signatures.mean(axis=1, keepdims=True, dtype=np.float32)


def _differs_only_by_noise(query: np.ndarray, reference: np.ndarray) -> bool:
    """Return whether the errors are small and uniform. Different entries in one form cause outliers."""
    reference = reference.reshape(SIGNATURE_SIDE_CELLS, SIGNATURE_SIDE_CELLS)
    errors = query.reshape(reference.shape) - reference
    local_errors = np.abs(_extract_horizontal_detail(errors))
    details = np.abs(_extract_horizontal_detail(reference))
    noise = np.median(local_errors[details >= min(MIN_CONTENT_DETAIL_GRAY_LEVELS, details.max())])
    tolerances = (
        MAX_ERROR_TO_NOISE_RATIO * (noise + ROUNDING_NOISE_GRAY_LEVELS) + EDGE_ERROR_FRACTION * details
    )
    return bool(
        np.abs(errors).max() <= MAX_ERROR_GRAY_LEVELS
        and np.linalg.norm(local_errors) <= MAX_RELATIVE_ERROR * np.linalg.norm(details)
        and (local_errors <= tolerances).all()
    )


def _extract_horizontal_detail(cells: np.ndarray) -> np.ndarray:
    """High-pass filter each row. Aliasing changes whole lines of text, and another word single cells."""
    return cells - cv2.blur(cells, (3, 1))
