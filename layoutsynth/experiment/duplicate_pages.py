"""Detection of training pages that are resized, recompressed, darkened or rotated copies of test pages.

A coarse descriptor shortlists test pages. Each candidate is then aligned, and compared window by window.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import cv2
import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.experiment.page_alignment import (
    Transform,
    compute_difference,
    extract_ink,
    load_gray_square,
    refine_transform,
    resize_to_square,
    warp_image,
)
from layoutsynth.experiment.page_names import parse_page_names

THUMBNAIL_SIDE_PIXELS = 96
ALIGNMENT_SIDE_PIXELS = 192
DESCRIPTOR_SIDE_PIXELS = 40
DESCRIPTOR_BACKGROUND_SIGMA_PIXELS = 2
DESCRIPTOR_MARGIN_FRACTION = 1 / 12
CANDIDATE_COUNT = 3
MIN_THUMBNAIL_CORRELATION = 0.8
MAX_MEDIAN_DIFFERENCE = 0.12
MAX_LOCAL_DIFFERENCE = 0.22

ROTATION_DEGREES = (-6, -4.5, -3, -1.5, 1.5, 3, 4.5, 6)
ASPECT_RATIOS = (0.7, 1, 1.4)  # width over height when the page was rotated
ZOOM_FACTORS = (0.92, 0.96, 1, 1.04, 1.08)


def compute_thumbnails(corpus: Corpus) -> np.ndarray:
    """Return the ink of each page, as uint8 `(P, THUMBNAIL_SIDE_PIXELS, THUMBNAIL_SIDE_PIXELS)`."""
    return np.array(
        [extract_ink(load_gray_square(corpus, index), THUMBNAIL_SIDE_PIXELS) for index in range(len(corpus))]
    )


def find_duplicate_pages(training: Corpus, test: Corpus, test_thumbnails: np.ndarray) -> np.ndarray:
    """Return whether each training page duplicates a test page.

    Args:
        test_thumbnails: The result of `compute_thumbnails(test)`.
    """
    index = _PageIndex(test, test_thumbnails)
    sources = [name.roboflow_source for name in parse_page_names([*training.file_names, *test.file_names])]
    test_sources = set(sources[len(training) :]) - {None}
    is_duplicate = [
        source in test_sources or index.contains(load_gray_square(training, page_index))
        for page_index, source in enumerate(sources[: len(training)])
    ]
    return np.array(is_duplicate, bool)


class _PageIndex:
    def __init__(self, corpus: Corpus, thumbnails: np.ndarray) -> None:
        self._corpus = corpus
        self._thumbnails = thumbnails
        self._thumbnail_vectors = _normalize_rows(thumbnails)
        self._descriptors = _normalize_rows(np.array([_compute_descriptor(ink) for ink in thumbnails]))

    def contains(self, gray: np.ndarray) -> bool:
        """Return whether `gray`, a result of `load_gray_square`, is a copy of an indexed page."""
        ink = extract_ink(gray, ALIGNMENT_SIDE_PIXELS)
        for page_index, initial in self._find_candidates(resize_to_square(ink, THUMBNAIL_SIDE_PIXELS)):
            reference = load_gray_square(self._corpus, page_index)
            transform, _ = refine_transform(extract_ink(reference, ALIGNMENT_SIDE_PIXELS), ink, initial)
            difference = compute_difference(reference, gray, transform)
            if difference.median <= MAX_MEDIAN_DIFFERENCE and difference.maximum <= MAX_LOCAL_DIFFERENCE:
                return True
        return False

    def _find_candidates(self, thumbnail: np.ndarray) -> Iterator[tuple[int, Transform]]:
        """Yield the pages that correlate with `thumbnail`, each with the transform that aligns them."""
        transforms = _list_initial_transforms()
        queries = np.array(
            [_compute_descriptor(warp_image(thumbnail, transform)) for transform in transforms]
        )
        similarities = self._descriptors @ _normalize_rows(queries).T
        for page_index in np.argsort(-similarities.max(axis=1))[:CANDIDATE_COUNT].tolist():
            initial = transforms[similarities[page_index].argmax()]
            transform, correlation = refine_transform(self._thumbnails[page_index], thumbnail, initial)
            if correlation < MIN_THUMBNAIL_CORRELATION:
                continue
            # Many copies of one form tie in the descriptor, and only the aligned thumbnail ranks them.
            [aligned] = _normalize_rows(warp_image(thumbnail, transform)[None])
            best_index = int((self._thumbnail_vectors @ aligned).argmax())
            for index in dict.fromkeys([best_index, page_index]):
                yield index, transform


def _compute_descriptor(ink: np.ndarray) -> np.ndarray:
    """Return a high-pass image of `ink`, because all pages of a book share the outline of the text block."""
    margin = round(DESCRIPTOR_MARGIN_FRACTION * len(ink))
    small = resize_to_square(ink[margin:-margin, margin:-margin], DESCRIPTOR_SIDE_PIXELS).astype(np.float32)
    return small - cv2.GaussianBlur(small, (0, 0), DESCRIPTOR_BACKGROUND_SIGMA_PIXELS)


def _normalize_rows(images: np.ndarray) -> np.ndarray:
    """Return one vector per image, such that the dot product of two vectors is their correlation."""
    vectors = images.reshape(len(images), -1).astype(np.float32)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


@cache
def _list_initial_transforms() -> list[Transform]:
    """Return zooms, and rotations with an expanded, an unchanged and a cropped canvas."""
    transforms = [np.diag([zoom, zoom, 1.0]) for zoom in ZOOM_FACTORS]
    for degrees, aspect_ratio in product(ROTATION_DEGREES, ASPECT_RATIOS):
        cosine = np.cos(np.radians(degrees))
        sine = np.sin(np.radians(degrees))
        rotation = np.array([[cosine, -sine / aspect_ratio, 0], [sine * aspect_ratio, cosine, 0], [0, 0, 1]])
        expansion = np.diag(np.abs(rotation).sum(axis=1))
        transforms += [np.linalg.inv(expansion) @ rotation, rotation, rotation @ expansion]
    return transforms
