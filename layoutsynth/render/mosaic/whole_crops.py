"""Crops that are stretched to a box whole, with the regions nested in them and their labels."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from layoutsynth.core.boxes import (
    compute_areas,
    compute_centers,
    compute_pairwise_intersection,
    compute_sizes,
)
from layoutsynth.core.corpus import CropSource
from layoutsynth.core.nesting import compute_containment
from layoutsynth.render.image_ops import WHITE, composite_darken, crop_view, round_outward, to_rgb
from layoutsynth.render.mosaic.crop_index import CropIndex
from layoutsynth.render.mosaic.records import Crop, encode_class_set
from layoutsynth.render.mosaic.stitching import decode_words, scale_crop
from layoutsynth.render.region import RenderedRegion
from layoutsynth.render.word_boxes import WordBoxes

CANDIDATE_COUNT = 48
REPLACEMENT_PROBABILITY = 0.7  # of each nested region that has a similar one on another page
MAX_REPLACED_OVERLAP_FRACTION = 0.25  # of the smaller of two boxes, neither of which contains the other
MAX_NESTING_DEPTH = 8

# Scales are natural logarithms. Distortion is the difference between those of the width and the height.
SCALE_TOLERANCE = 0.3
DISTORTION_TOLERANCE = 0.2
MAX_REPLACEMENT_SCALE = 0.45
MAX_REPLACEMENT_DISTORTION = 0.35
MAX_DISTORTION = 0.5  # a crop that would exceed it does not fill its box

STYLE_DISTANCE_WEIGHT = 0.3
CLASS_MISMATCH_COST = 6  # for each class that is nested in only one of the box and the crop
OVERLAPPED_CROP_COST = 3
REUSE_COST = 10


class LabeledRegion(NamedTuple):
    source_label: int
    region: RenderedRegion


class WholeCropComposer:
    """Fills boxes of one page with whole crops, and replaces nested regions by similar ones."""

    def __init__(
        self,
        crop_index: CropIndex,
        style_row: np.void,
        page_width: int,
        include_words: bool,
        rng: np.random.Generator,
    ) -> None:
        self._crop_index = crop_index
        self._style_features = style_row["style_features"]
        self._page_width = page_width
        self._include_words = include_words
        self._rng = rng
        self._used_row_indices: list[int] = []

    def fill_box(
        self, label: int, box: np.ndarray, nested_labels: Collection[int], is_container: bool
    ) -> list[LabeledRegion]:
        """Return the region for `box`, followed by those nested in it. Labels are the source's.

        The crop is a container if `is_container`, and preferably one that contains `nested_labels`.
        """
        row_indices, costs, _ = self._rank_candidates(label, box, nested_labels, is_container)
        return self._compose(int(row_indices[costs.argmin()]), box, depth=0)

    def _rank_candidates(
        self, label: int, box: np.ndarray, nested_labels: Collection[int], is_container: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return row indices, their randomized costs, and whether each could replace a nested region."""
        size = compute_sizes(box) / self._page_width
        row_indices = np.unique(
            self._crop_index.search_crops(
                [label], size[None], self._style_features, CANDIDATE_COUNT, is_container=is_container
            )
        )
        rows = self._crop_index.crop_table[row_indices]
        log_scales = np.log(size / rows["size"])
        scales = np.abs(log_scales).max(axis=1)
        distortions = np.abs(log_scales[:, 0] - log_scales[:, 1])
        mismatch_counts = np.bitwise_count(rows["nested_classes"] ^ encode_class_set(nested_labels))
        is_used = np.equal.outer(row_indices, self._used_row_indices).any(axis=1)

        costs = (scales / SCALE_TOLERANCE) ** 2 + (distortions / DISTORTION_TOLERANCE) ** 2
        costs += STYLE_DISTANCE_WEIGHT * np.linalg.norm(rows["style_features"] - self._style_features, axis=1)
        costs += CLASS_MISMATCH_COST * mismatch_counts.astype(float)
        costs[rows["has_erased_region"]] += OVERLAPPED_CROP_COST
        costs[is_used] += REUSE_COST
        costs -= self._rng.gumbel(size=len(costs))
        has_similar_size = (scales < MAX_REPLACEMENT_SCALE) & (distortions < MAX_REPLACEMENT_DISTORTION)
        is_similar = has_similar_size & (mismatch_counts == 0) & ~is_used & ~rows["has_erased_region"]
        return row_indices, costs, is_similar

    def _compose(self, row_index: int, box: np.ndarray, depth: int) -> list[LabeledRegion]:
        self._used_row_indices.append(row_index)
        label = int(self._crop_index.crop_table[row_index]["label"])
        regions = self._stretch_crop(label, self._crop_index.read_crop(row_index), box)
        if len(regions) == 1 or depth == MAX_NESTING_DEPTH:
            return regions

        boxes = np.array([region.page_box for _, region in regions])
        is_inside = compute_containment(boxes)
        is_kept = np.ones(len(regions), bool)
        added_regions = []
        for index in _find_replaceable_indices(boxes, is_inside):
            if not is_kept[index] or self._rng.random() >= REPLACEMENT_PROBABILITY:
                continue
            nested_indices = np.flatnonzero(is_inside[:, index])
            if not is_kept[nested_indices].all():
                continue
            nested_labels = [regions[nested_index].source_label for nested_index in nested_indices]
            replacement = self._find_replacement(regions[index].source_label, boxes[index], nested_labels)
            if replacement is None:
                continue
            new_regions = self._compose(replacement, boxes[index], depth + 1)
            is_kept[[index, *nested_indices]] = False
            containers = [regions[outer].region for outer in np.flatnonzero(is_inside[index] & is_kept)]
            _paste_replacement(regions[0].region, containers, boxes[index], new_regions[0].region)
            added_regions += new_regions
        return [regions[index] for index in np.flatnonzero(is_kept)] + added_regions

    def _find_replacement(self, label: int, box: np.ndarray, nested_labels: list[int]) -> int | None:
        is_container = bool(nested_labels)
        if not self._crop_index.has_crops(label, is_container=is_container):
            return None
        row_indices, costs, is_similar = self._rank_candidates(label, box, nested_labels, is_container)
        return int(row_indices[is_similar][costs[is_similar].argmin()]) if is_similar.any() else None

    def _stretch_crop(self, label: int, crop: Crop, box: np.ndarray) -> list[LabeledRegion]:
        """Return the region of `crop` in `box`, and its nested regions, whose pixels are views of it."""
        scales = compute_sizes(box) / compute_sizes(np.array(crop.box))
        scale_x, scale_y = scales.clip(max=scales.min() * math.exp(MAX_DISTORTION)).tolist()
        container = scale_crop(crop, scale_x, scale_y, self._include_words)
        container.x = round(box[0] - container.box[0])
        container.y = round(box[1] - container.box[1])
        if crop.nested_boxes:  # replacements are drawn on these pixels
            pixels = container.pixels
            container.pixels = (to_rgb(pixels) if self._crop_index.has_color else pixels).copy()
        regions = [LabeledRegion(label, container)]
        for nested in crop.nested_boxes:
            scaled_box = np.multiply(nested.box, (scale_x, scale_y) * 2)
            rect = round_outward(scaled_box)
            x, y = rect[:2]
            words = decode_words(nested.words) if self._include_words else None
            region = RenderedRegion(
                crop_view(container.pixels, rect),
                tuple((scaled_box - (x, y, x, y)).tolist()),
                words=None if words is None else words.transform(-x, -y, scale_x, scale_y),
                source=CropSource(crop.file_name, nested.page_box),
                x=container.x + x,
                y=container.y + y,
            )
            if region.pixels.size:
                regions.append(LabeledRegion(nested.label, region))
        return regions


def _find_replaceable_indices(boxes: np.ndarray, is_inside: np.ndarray) -> list[int]:
    """Return the nested boxes whose pixels belong to no other box but their descendants, largest first."""
    areas = compute_areas(boxes)
    overlap_fractions = compute_pairwise_intersection(boxes, boxes) / np.minimum.outer(areas, areas)
    is_related = is_inside | is_inside.T | np.eye(len(boxes), dtype=bool)
    has_partial_overlap = ((overlap_fractions > MAX_REPLACED_OVERLAP_FRACTION) & ~is_related).any(axis=0)
    covers_larger_box = (is_inside & (areas[:, None] > areas)).any(axis=0)
    covers_container = is_inside[0]
    is_replaceable = ~(has_partial_overlap | covers_larger_box | covers_container)
    return [index for index in np.argsort(-areas, kind="stable").tolist() if index and is_replaceable[index]]


def _paste_replacement(
    outermost: RenderedRegion, containers: list[RenderedRegion], box: np.ndarray, replacement: RenderedRegion
) -> None:
    """Replace the pixels of `outermost` and the words of `containers` in `box`, in page coordinates."""
    local_rect = (box - (outermost.x, outermost.y) * 2).round().astype(int).tolist()
    crop_view(outermost.pixels, local_rect)[:] = WHITE
    composite_darken(
        outermost.pixels, replacement.pixels, replacement.x - outermost.x, replacement.y - outermost.y
    )
    for container in containers:
        if container.words is None:
            continue
        centers = compute_centers(container.words.boxes) + np.array([container.x, container.y])
        is_replaced = ((centers >= box[:2]) & (centers < box[2:])).all(axis=1)
        if not is_replaced.any():  # the source lists these words only in the nested region
            continue
        word_indices = np.arange(len(is_replaced))
        parts = [container.words.filter(word_indices < is_replaced.argmax())]
        if replacement.words is not None:
            parts.append(
                replacement.words.transform(replacement.x - container.x, replacement.y - container.y)
            )
        parts.append(container.words.filter((word_indices > is_replaced.argmax()) & ~is_replaced))
        container.words = WordBoxes.concatenate(parts)
