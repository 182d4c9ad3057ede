"""Measurements of the pixels of a sample of pages."""

from dataclasses import dataclass

import cv2
import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.ink import compute_unlabeled_ink_fraction, detect_ink
from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.gate.reference_set import RandomStream, assign_group_indices, create_rng
from layoutsynth.runtime.progress import create_progress_bar

MAX_PAGE_COUNT = 100
MAX_CROPS_PER_PAGE = 60
MIN_PAGE_SIDE = 800  # pixels; a page is downscaled while its longer side stays above this
MAX_BLANK_INK_FRACTION = 0.001  # of the box
MIN_LINE_INK_RATIO = 0.1  # of a row's ink to the mean of the crop
MIDTONE_LEVELS = (0.25, 0.75)  # between the darkest and the brightest pixel
FEATURE_COUNT = 18


@dataclass(frozen=True, kw_only=True, eq=False)
class PixelSample:
    """`P` sampled pages, and `N` of their boxes."""

    page_indices: np.ndarray  # (P,) in the dataset
    group_indices: np.ndarray  # (P,); the pages of a group are correlated
    layouts: Layouts  # with all boxes
    unlabeled_ink_fractions: np.ndarray  # (P,)
    crops: Layouts  # with the N boxes
    is_blank: np.ndarray  # (N,)
    features: np.ndarray  # (N, FEATURE_COUNT), zero for a blank box


def measure_pixels(corpus: Corpus, seed: int) -> PixelSample:
    """Measure up to `MAX_PAGE_COUNT` of the pages that have images. Crowd boxes only exclude ink."""
    rng = create_rng(seed, RandomStream.PIXEL_SUBSAMPLE)
    candidates = [index for index, image in enumerate(corpus.images) if image is not None]
    page_indices = np.sort(rng.permutation(candidates)[:MAX_PAGE_COUNT])
    pages = corpus.take(page_indices)
    layouts = pages.without_crowds().layouts
    keep_probabilities = MAX_CROPS_PER_PAGE / layouts.counts[layouts.box_page_indices]
    crops = layouts.filter_boxes(rng.random(len(layouts.labels)) < keep_probabilities)

    unlabeled_ink_fractions = np.zeros(len(pages))
    is_blank = np.zeros(len(crops.labels), bool)
    features = np.zeros((len(crops.labels), FEATURE_COUNT))
    with create_progress_bar("Measuring pixels", len(pages), "pages") as progress:
        for index, size in enumerate(layouts.sizes):
            downscale = max(1, min(size.max() // MIN_PAGE_SIDE, size.min()))
            brightness = cv2.cvtColor(pages.load_image(index, downscale), cv2.COLOR_RGB2GRAY)
            labeled_boxes = pages.layouts.page(index)[0] / downscale
            unlabeled_ink_fractions[index] = compute_unlabeled_ink_fraction(brightness, labeled_boxes)
            ink = detect_ink(brightness)
            rects = (crops.page(index)[0] / downscale).round().clip(min=0).astype(int).tolist()
            for row, (x0, y0, x1, y1) in enumerate(rects, start=crops.offsets[index]):
                crop_ink = ink[y0:y1, x0:x1]
                is_blank[row] = np.count_nonzero(crop_ink) <= MAX_BLANK_INK_FRACTION * crop_ink.size
                if not is_blank[row]:
                    features[row] = _compute_crop_features(brightness[y0:y1, x0:x1], crop_ink, ink.shape)
            progress.update()
    return PixelSample(
        page_indices=page_indices,
        group_indices=assign_group_indices(pages.documents),
        layouts=layouts,
        unlabeled_ink_fractions=unlabeled_ink_fractions,
        crops=crops,
        is_blank=is_blank,
        features=features,
    )


def _compute_crop_features(
    brightness: np.ndarray, ink: np.ndarray, page_shape: tuple[int, ...]
) -> list[float]:
    """Describe the size, tone and line structure of a crop, without the padding of a loose box."""
    left, top, width, height = cv2.boundingRect(ink.astype(np.uint8))
    ink = ink[top : top + height, left : left + width]
    brightness = brightness[top : top + height, left : left + width]
    darkest, brightest, *_ = cv2.minMaxLoc(brightness)
    min_midtone, max_midtone = np.interp(MIDTONE_LEVELS, (0, 1), (darkest, brightest))
    ink_count = np.count_nonzero(ink)
    return [
        np.log(width / page_shape[1]),
        np.log(height / page_shape[0]),
        ink_count / ink.size,
        np.count_nonzero((brightness > min_midtone) & (brightness < max_midtone)) / ink.size,
        *_describe_rows(ink, ink_count, page_shape[0]),
        *_describe_rows(ink.T, ink_count, page_shape[1]),
    ]


def _describe_rows(ink: np.ndarray, ink_count: int, page_height: int) -> list[float]:
    row_fractions = np.count_nonzero(ink, axis=1) / ink.shape[1]
    is_in_line = row_fractions > MIN_LINE_INK_RATIO * row_fractions.mean()
    line_edges = np.flatnonzero(np.diff(is_in_line, prepend=False, append=False))
    line_heights = (line_edges[1::2] - line_edges[::2]) / page_height
    return [
        is_in_line.mean(),
        row_fractions.max(),
        row_fractions.std() / row_fractions.mean(),
        np.log(len(line_heights)),
        np.log(line_heights.mean()),
        np.log(line_heights.max()),
        np.count_nonzero(ink[1:] != ink[:-1]) / ink_count,
    ]
