"""The cost function that orders the candidate crops for a box.

Scales are natural logarithms, relative to the ratio of the widths of the target and source pages.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from layoutsynth.render.mosaic.crop_index import CropIndex
from layoutsynth.render.mosaic.features import FONT_SIZE_FEATURE_INDEX, FONT_SIZE_WEIGHT
from layoutsynth.render.mosaic.records import CropType, is_splittable

MAX_TEXT_SCALE = 1.15
MAX_IMAGE_SCALE = 2.5

WIDTH_ERROR_WEIGHT = 14
OTHER_DOCUMENT_DISTANCE = 0.5  # added to the style distance
CONCATENATION_COST = 1.5  # appending lines is more visible than removing them
MIN_CONCATENATED_LOG_SHORTFALL = 0.08
WIDTH_OVERFLOW_COST = 6  # the lines would be truncated
HEIGHT_OVERFLOW_COST = 100  # the crop would be rejected
ERASED_REGION_COST = 5
SAME_POSITION_COST = 4  # without it, the layout of a source page would reproduce that page
MAX_SAME_POSITION_DISTANCE = 0.012  # in page widths
LOG_HEIGHTS_PER_PAGE_WIDTH = 20  # converts a height difference into that distance
NON_PARAGRAPH_COST = 1000  # only a paragraph can continue a paragraph


def _build_type_table(*, indivisible: float, image: float, rows: float, paragraph: float) -> np.ndarray:
    """Return an array that is indexed by `CropType`."""
    table = np.empty(len(CropType))
    table[CropType.INDIVISIBLE] = indivisible
    table[CropType.IMAGE] = image
    table[CropType.ROWS] = rows
    table[CropType.PARAGRAPH] = paragraph
    return table


MAX_LOG_SCALES = np.log(
    _build_type_table(
        indivisible=MAX_TEXT_SCALE, image=MAX_IMAGE_SCALE, rows=MAX_TEXT_SCALE, paragraph=MAX_TEXT_SCALE
    )
)
HEIGHT_SHORTFALL_WEIGHTS = _build_type_table(indivisible=8, image=8, rows=8, paragraph=2.5)
HEIGHT_EXCESS_WEIGHTS = _build_type_table(indivisible=8, image=8, rows=2, paragraph=0.7)
STYLE_DISTANCE_WEIGHTS = _build_type_table(indivisible=1.2, image=0.3, rows=1.2, paragraph=2.2)

type Ranking = Iterator[tuple[int, float]]  # the row index and log scale of each candidate, best first


@dataclass(frozen=True, kw_only=True, slots=True)
class CropQuery:
    """A box to fill. Lengths are in pixels of the target page."""

    label: int  # a class index of the source
    size: tuple[float, float]
    max_size: tuple[float, float]
    top: float


def rank_crops(
    crop_index: CropIndex,
    queries: Sequence[CropQuery],
    style_row: np.void,
    page_width: int,
    candidate_count: int,
    rng: np.random.Generator,
    *,
    is_continuation: bool = False,
) -> list[Ranking]:
    """Retrieve `candidate_count` crops for each query, and order them by cost.

    Args:
        style_row: The page row or crop row whose style and document the crops should match.
        is_continuation: Whether the crop continues a paragraph. Otherwise, Gumbel noise is added to the
            costs, which samples from their softmax.
    """
    sizes = np.array([query.size for query in queries])
    max_sizes = np.array([query.max_size for query in queries])
    tops = np.array([query.top for query in queries])
    labels = [query.label for query in queries]
    row_indices = crop_index.search_crops(
        labels, sizes / page_width, style_row["style_features"], candidate_count
    )
    candidates = crop_index.crop_table.take(row_indices)
    crop_types = candidates["crop_type"]

    # The scales at which each candidate would match the box, and reach its maximum bounds.
    log_crop_sizes = np.log(candidates["size"] * page_width)
    width_scales, height_scales = (np.log(sizes)[:, None] - log_crop_sizes).transpose(2, 0, 1)
    max_width_scales, max_height_scales = (np.log(max_sizes)[:, None] - log_crop_sizes).transpose(2, 0, 1)
    max_height_scales[is_splittable(crop_types)] = np.inf
    scale_limits = MAX_LOG_SCALES[crop_types]
    scales = np.minimum(width_scales, max_height_scales).clip(-scale_limits, scale_limits)

    is_paragraph = crop_types == CropType.PARAGRAPH
    height_shortfalls = height_scales - scales
    top_distances = np.abs((tops / page_width)[:, None] - candidates["top"])
    position_distances = top_distances + np.abs(height_scales) / LOG_HEIGHTS_PER_PAGE_WIDTH

    costs = WIDTH_ERROR_WEIGHT * np.abs(width_scales - scales)
    costs += np.maximum(
        HEIGHT_SHORTFALL_WEIGHTS[crop_types] * height_shortfalls,
        HEIGHT_EXCESS_WEIGHTS[crop_types] * -height_shortfalls,
    )
    costs += STYLE_DISTANCE_WEIGHTS[crop_types] * _compute_style_distances(candidates, scales, style_row)
    costs[is_paragraph & (height_shortfalls > MIN_CONCATENATED_LOG_SHORTFALL)] += CONCATENATION_COST
    costs[max_width_scales < scales] += WIDTH_OVERFLOW_COST
    costs[max_height_scales < scales] += HEIGHT_OVERFLOW_COST
    costs[candidates["has_erased_region"]] += ERASED_REGION_COST
    costs[position_distances < MAX_SAME_POSITION_DISTANCE] += SAME_POSITION_COST
    if is_continuation:
        costs[~is_paragraph] += NON_PARAGRAPH_COST
    else:
        costs -= rng.gumbel(size=costs.shape)

    order = np.arange(len(queries))[:, None], costs.argsort(axis=1, kind="stable")
    return list(map(zip, row_indices[order].tolist(), scales[order].tolist()))


def _compute_style_distances(
    candidates: np.ndarray, log_scales: np.ndarray, style_row: np.void
) -> np.ndarray:
    differences = candidates["style_features"] - style_row["style_features"]
    differences[..., FONT_SIZE_FEATURE_INDEX] += FONT_SIZE_WEIGHT * log_scales
    is_same_document = candidates["document_hash"] == style_row["document_hash"]
    return np.linalg.norm(differences, axis=2) + np.where(is_same_document, 0.0, OTHER_DOCUMENT_DISTANCE)
