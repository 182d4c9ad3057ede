"""Selection of a page's background and crops, and fitting of each crop to its slot."""

import math
from bisect import bisect
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from layoutsynth.render.mosaic.crop_index import CropIndex
from layoutsynth.render.mosaic.ranking import CropQuery, Ranking, rank_crops
from layoutsynth.render.mosaic.records import Crop, CropType
from layoutsynth.render.mosaic.stitching import CropSlice, scale_crop, scale_rule, stitch_slices
from layoutsynth.render.mosaic.whole_crops import WholeCropComposer
from layoutsynth.render.region import RenderedRegion
from layoutsynth.render.slots import Slot

NEIGHBOR_COUNT = 32
PAGE_DISTANCE_WEIGHT = 40  # the inverse temperature with which a background is sampled
MAX_ATTEMPTS_PER_SLOT = 3
UNIT_SCALE_TOLERANCE = 0.015  # resampling blurs text, so a scale this close to 1 is replaced by 1
MAX_CONTINUATION_COUNT = 8
CONTINUATION_WIDTH_TOLERANCE = 0.02
LAST_LINE_REMOVAL_COST_PIXELS = 2

# In line pitches.
MAX_SHORTFALL_LINES = 0.6
MAX_EXCESS_LINES = 0.5
MIN_CONTINUATION_LINES = 1.6


class CropMatch(NamedTuple):
    row: np.void  # of the crop table
    crop: Crop
    scale: float


class MosaicComposer:
    """Fills the slots of one page, using each crop at most once.

    Crops are chosen to match the style of the background's page, and therefore each other.
    """

    def __init__(
        self,
        crop_index: CropIndex,
        boxes: np.ndarray,
        page_size: tuple[int, int],
        include_words: bool,
        rng: np.random.Generator,
    ) -> None:
        self._crop_index = crop_index
        self._page_width = page_size[0]
        self._include_words = include_words
        self._rng = rng
        self._used_row_indices: set[int] = set()
        row_indices, squared_distances = crop_index.search_pages(boxes, page_size, NEIGHBOR_COUNT)
        costs = PAGE_DISTANCE_WEIGHT * np.sqrt(squared_distances) - rng.gumbel(size=len(row_indices))
        row_index = row_indices[costs.argmin()]
        self._page_row = crop_index.page_table[row_index]
        self.background = crop_index.read_background(row_index)
        self.whole_crops = WholeCropComposer(crop_index, self._page_row, page_size[0], include_words, rng)

    def fill_slots(self, source_labels: list[int], slots: list[Slot]) -> list[RenderedRegion | None]:
        """Return a region within the `max_bounds` of each slot, or None where no crop of its class fits."""
        if not slots:
            return []
        if self._crop_index.plain_mosaic:
            return list(map(self._stretch_nearest_crop, source_labels, slots))
        queries = [
            CropQuery(label=label, size=slot.size, max_size=slot.max_size, top=slot.box[1])
            for label, slot in zip(source_labels, slots, strict=True)
        ]
        rankings = rank_crops(
            self._crop_index, queries, self._page_row, self._page_width, NEIGHBOR_COUNT, self._rng
        )
        return list(map(self._fill_slot, queries, slots, rankings))

    def _stretch_nearest_crop(self, label: int, slot: Slot) -> RenderedRegion:
        """Return the crop nearest in size, resized to exactly the slot's box."""
        width, height = slot.size
        sizes = np.array([slot.size]) / self._page_width
        row_indices = self._crop_index.search_crops(
            [label], sizes, self._page_row["style_features"], neighbor_count=1
        )
        crop = self._crop_index.read_crop(row_indices.item())
        crop_height, crop_width = crop.image.shape[:2]
        region = scale_crop(crop, width / crop_width, height / crop_height, self._include_words)
        return replace(region, box=(0, 0, width, height), x=slot.box[0], y=slot.box[1])

    def _fill_slot(self, query: CropQuery, slot: Slot, ranking: Ranking) -> RenderedRegion | None:
        max_width, max_height = slot.max_size
        for _ in range(MAX_ATTEMPTS_PER_SLOT):
            match = self._take_unused_crop(ranking, query) or self._search_unused_crop(query, self._page_row)
            if match is None:
                return None
            region = self._fit_crop(match, slot)
            if region is None:
                continue
            height, width = region.pixels.shape[:2]
            if width <= max_width and height <= max_height:
                region.x, region.y = slot.compute_origin(width, height)
                region.rule = scale_rule(match.crop, match.scale)
                return region
        return None

    def _search_unused_crop(
        self, query: CropQuery, style_row: np.void, is_continuation: bool = False
    ) -> CropMatch | None:
        """Rank enough candidates that some are unused, if the class has any, and take the best of those."""
        candidate_count = NEIGHBOR_COUNT + len(self._used_row_indices)
        (ranking,) = rank_crops(
            self._crop_index,
            [query],
            style_row,
            self._page_width,
            candidate_count,
            self._rng,
            is_continuation=is_continuation,
        )
        return self._take_unused_crop(ranking, query)

    def _take_unused_crop(self, ranking: Ranking, query: CropQuery) -> CropMatch | None:
        """Consume `ranking` up to its first unused crop, and mark that crop as used."""
        max_width, max_height = query.max_size
        for row_index, log_scale in ranking:
            if row_index in self._used_row_indices:
                continue
            self._used_row_indices.add(row_index)
            crop = self._crop_index.read_crop(row_index)
            scale = math.exp(log_scale) * self._page_width / crop.page_width
            height, width = crop.image.shape[:2]
            fits_unscaled = width <= max_width and (crop.line_boundaries or height <= max_height)
            if fits_unscaled and abs(scale - 1) < UNIT_SCALE_TOLERANCE:
                scale = 1.0
            return CropMatch(self._crop_index.crop_table[row_index], crop, scale)
        return None

    def _fit_crop(self, match: CropMatch, slot: Slot) -> RenderedRegion | None:
        """Scale a crop, and append, remove or truncate lines so that it approximates the slot's size."""
        row, crop, scale = match
        crop_height, crop_width = crop.image.shape[:2]
        scaled_height = crop_height * scale
        target_height = slot.size[1]
        max_width, max_height = slot.max_size
        full_slice = CropSlice(crop=crop, top=0, bottom=crop_height, scale=scale)
        slices = [full_slice]
        if crop.line_boundaries:
            line_pitch = scaled_height / (len(crop.line_boundaries) - 1)
            is_too_short = target_height - scaled_height > MAX_SHORTFALL_LINES * line_pitch
            if is_too_short and row["crop_type"] == CropType.PARAGRAPH:
                slices = self._append_lines(full_slice, row, slot, line_pitch)
            elif scaled_height > min(target_height + MAX_EXCESS_LINES * line_pitch, max_height):
                slices = self._select_lines(match, target_height, max_height, is_continuation=False)
        if slices == [full_slice] and round(crop_width * scale) <= max_width:
            return scale_crop(crop, scale, scale, self._include_words)
        if row["crop_type"] == CropType.IMAGE:
            return None
        return stitch_slices(slices, max_width, self._include_words)

    def _select_lines(
        self, match: CropMatch, target_height: float, max_height: float, is_continuation: bool
    ) -> list[CropSlice]:
        """Remove a random run of inner lines, which preserves the indent and the short last line.

        A continuation omits the first line, and may also omit all lines before the last.
        """
        _, crop, scale = match
        boundaries = crop.line_boundaries[1:] if is_continuation else crop.line_boundaries
        line_count = len(boundaries) - 1
        random_row = boundaries[0] + self._rng.random() * target_height / scale
        split_line = max(1, min(bisect(boundaries, random_row) - 1, line_count - 1))
        min_leading_line_count = 0 if is_continuation else 1
        candidates = [range(start, line_count - 1) for start in range(min_leading_line_count, split_line)]
        candidates += [range(split_line, stop) for stop in range(split_line, line_count)]
        if not is_continuation:
            candidates.append(range(1, line_count))

        def compute_cost(removed_lines: range) -> tuple[bool, float]:
            removed_height = boundaries[removed_lines.stop] - boundaries[removed_lines.start]
            height = (boundaries[-1] - boundaries[0] - removed_height) * scale
            last_line_cost = LAST_LINE_REMOVAL_COST_PIXELS if removed_lines.stop == line_count else 0
            overflows = height > max_height - 1
            return overflows, abs(height - target_height) + last_line_cost

        removed_lines = min(candidates, key=compute_cost, default=range(0))
        spans = [(boundaries[0], boundaries[-1])]
        if removed_lines:
            spans = [
                (boundaries[0], boundaries[removed_lines.start]),
                (boundaries[removed_lines.stop], boundaries[-1]),
            ]
        return [
            CropSlice(crop=crop, top=top, bottom=bottom, scale=scale) for top, bottom in spans if top < bottom
        ]

    def _append_lines(
        self, first_slice: CropSlice, first_row: np.void, slot: Slot, line_pitch: float
    ) -> list[CropSlice]:
        """Extend a paragraph with similar crops, omitting the short and indented lines at each junction."""
        width = first_slice.crop.image.shape[1] * first_slice.scale
        slices = [first_slice]
        for _ in range(MAX_CONTINUATION_COUNT):
            last_slice = replace(slices[-1], bottom=slices[-1].crop.line_boundaries[-2])
            kept_slices = [*slices[:-1], last_slice]
            used_height = sum(crop_slice.scaled_height for crop_slice in kept_slices)
            remaining_height = slot.size[1] - used_height
            max_remaining_height = slot.max_size[1] - used_height
            if remaining_height < MIN_CONTINUATION_LINES * line_pitch or last_slice.bottom <= last_slice.top:
                break
            query = CropQuery(
                label=int(first_row["label"]),
                size=(width, remaining_height + line_pitch),
                max_size=(slot.max_size[0], max_remaining_height),
                top=slot.box[1] + used_height,
            )
            match = self._search_unused_crop(query, first_row, is_continuation=True)
            if match is None or match.row["crop_type"] != CropType.PARAGRAPH:
                break
            if abs(match.crop.image.shape[1] * match.scale / width - 1) > CONTINUATION_WIDTH_TOLERANCE:
                break
            new_slices = self._select_lines(
                match, remaining_height, max_remaining_height, is_continuation=True
            )
            slices = kept_slices + new_slices
        return slices
