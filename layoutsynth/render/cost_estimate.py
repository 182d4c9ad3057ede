"""Estimates of the disk space and CPU time that rendering needs."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.render.settings import RenderSettings

SAMPLE_PAGE_COUNT = 6

# Measured on papers and books, with one core.
TYPESET_BYTES_PER_PIXEL = 0.25
DEGRADATION_BYTES_PER_PIXEL = 0.1
CROP_BYTES_PER_SOURCE_PIXEL = 0.45
LABEL_BYTES_PER_PAGE = 3_000
WORD_BYTES_PER_PAGE = 25_000
EXTRACTION_SECONDS_PER_SOURCE_PIXEL = 18e-9
MOSAIC_SECONDS_PER_PIXEL = 5e-9
TYPESET_SECONDS_PER_PIXEL = 30e-9

ANNOTATION_COPY_COUNT = 2  # the shards and the merged file exist at the same time


class CostEstimate(NamedTuple):
    disk_bytes: float
    cpu_seconds: float


def estimate_render_cost(
    page_count: int, page_sizes: np.ndarray, source: Corpus | None, settings: RenderSettings
) -> CostEstimate:
    """Estimate the cost of `page_count` pages whose area is the mean of `page_sizes (N, 2)`."""
    pixel_count = page_count * page_sizes.prod(axis=1).mean()
    if source is None:
        source_pixel_count = 0.0
        bytes_per_pixel = TYPESET_BYTES_PER_PIXEL
        typeset_fraction = 1.0
    else:
        source_page_count = min(len(source), settings.max_source_pages)
        source_pixel_count = source_page_count * source.layouts.sizes.prod(axis=1).mean()
        bytes_per_pixel = _measure_jpeg_bytes_per_pixel(source, settings.jpeg_quality)
        typeset_fraction = max([settings.default_typeset_fraction, *settings.typeset.values()])

    image_bytes = pixel_count * (
        bytes_per_pixel + DEGRADATION_BYTES_PER_PIXEL * settings.degradation_strength
    )
    word_bytes_per_page = WORD_BYTES_PER_PAGE if settings.include_words else 0
    annotation_bytes = ANNOTATION_COPY_COUNT * page_count * (LABEL_BYTES_PER_PAGE + word_bytes_per_page)
    seconds_per_pixel = MOSAIC_SECONDS_PER_PIXEL + TYPESET_SECONDS_PER_PIXEL * typeset_fraction
    return CostEstimate(
        disk_bytes=image_bytes + annotation_bytes + CROP_BYTES_PER_SOURCE_PIXEL * source_pixel_count,
        cpu_seconds=pixel_count * seconds_per_pixel
        + EXTRACTION_SECONDS_PER_SOURCE_PIXEL * source_pixel_count,
    )


def _measure_jpeg_bytes_per_pixel(source: Corpus, jpeg_quality: int) -> float:
    byte_count = 0
    pixel_count = 0
    for page_index in range(0, len(source), math.ceil(len(source) / SAMPLE_PAGE_COUNT)):
        _, jpeg = cv2.imencode(
            ".jpg", source.load_image(page_index), [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality]
        )
        byte_count += len(jpeg)
        pixel_count += source.layouts.sizes[page_index].prod()
    return byte_count / pixel_count
