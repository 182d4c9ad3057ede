"""Sampling conditions, and the sources that build one for each shard."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from layoutsynth.core.layout_statistics import compute_page_coverages
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.ragged import counts_to_offsets, take_rows
from layoutsynth.diffusion.sampling.splicing import splice_layouts
from layoutsynth.diffusion.tokens import MAX_BOXES_PER_PAGE, ConditionLevel
from layoutsynth.diffusion.training_set_statistics import TrainingSetStatistics

REFERENCE_CANDIDATE_COUNT = 8  # the training pages that are sampled for each page to complete


@dataclass(frozen=True)
class SamplingCondition:
    layouts: Layouts  # fixes the page sizes, the box counts, and the attributes that `levels` selects
    levels: np.ndarray  # (B,): the `ConditionLevel` of each box
    target_coverages: np.ndarray | None = None  # (P,): only for completions

    @classmethod
    def from_level(cls, layouts: Layouts, level: ConditionLevel) -> Self:
        return cls(layouts, np.full(len(layouts.labels), level))

    def take_pages(self, page_indices: np.ndarray) -> Self:
        box_indices, _ = take_rows(self.layouts.offsets, page_indices)
        coverages = None if self.target_coverages is None else self.target_coverages[page_indices]
        return replace(
            self,
            layouts=self.layouts.take(page_indices),
            levels=self.levels[box_indices],
            target_coverages=coverages,
        )


class ConditionSource(Protocol):
    """A picklable dataclass. Its fields identify it in cache keys, so no two sources have the same ones."""

    def build_condition(self, page_range: range, rng: np.random.Generator) -> SamplingCondition: ...


@dataclass(frozen=True, kw_only=True)
class TrainingSetConditions:
    """The page sizes and class counts of randomly sampled training pages."""

    statistics: TrainingSetStatistics
    classes: tuple[str, ...]
    sampling_weights: np.ndarray | None
    level: ConditionLevel

    def build_condition(self, page_range: range, rng: np.random.Generator) -> SamplingCondition:
        page_count = len(page_range)
        page_indices = self.statistics.sample_page_indices(page_count, rng, self.sampling_weights)
        class_counts = self.statistics.class_counts[page_indices]
        class_indices = np.tile(np.arange(len(self.classes)), page_count)
        labels = np.repeat(class_indices, class_counts.ravel())
        layouts = Layouts(
            boxes=np.zeros((len(labels), 4)),
            labels=labels,
            offsets=counts_to_offsets(class_counts.sum(axis=1)),
            sizes=self.statistics.page_sizes[page_indices].astype(np.int64),
            classes=self.classes,
        )
        return SamplingCondition.from_level(layouts, self.level)


@dataclass(frozen=True)
class SplicedConditions:
    """Layouts that are spliced from real pages, with their classes fixed."""

    real_layouts: Layouts
    sampling_weights: np.ndarray

    def build_condition(self, page_range: range, rng: np.random.Generator) -> SamplingCondition:
        layouts = splice_layouts(self.real_layouts, self.sampling_weights, len(page_range), rng)
        return SamplingCondition.from_level(layouts, ConditionLevel.CLASS)


@dataclass(frozen=True)
class FixedConditions:
    """Input layouts, with the same condition level for every box."""

    layouts: Layouts
    level: ConditionLevel

    def build_condition(self, page_range: range, rng: np.random.Generator) -> SamplingCondition:
        return SamplingCondition.from_level(_take_existing_pages(self.layouts, page_range), self.level)


@dataclass(frozen=True)
class CompletionConditions:
    """Input layouts with their boxes fixed, followed by unconditioned boxes for the uncovered area.

    Their number is a reference page's box count, scaled to the fraction of its coverage that the input lacks.
    """

    layouts: Layouts
    statistics: TrainingSetStatistics

    def build_condition(self, page_range: range, rng: np.random.Generator) -> SamplingCondition:
        layouts = _take_existing_pages(self.layouts, page_range)
        reference_indices = self._sample_reference_pages(layouts, rng)
        target_coverages = self.statistics.coverages[reference_indices]
        missing_fractions = 1 - compute_page_coverages(layouts) / target_coverages.clip(min=1e-6)
        added_counts = np.ceil(self.statistics.box_counts[reference_indices] * missing_fractions)
        added_counts = added_counts.astype(np.int64).clip(0, MAX_BOXES_PER_PAGE - layouts.counts)
        insertion_indices = np.repeat(layouts.offsets[1:], added_counts)
        extended_layouts = replace(
            layouts,
            boxes=np.insert(layouts.boxes, insertion_indices, 0, axis=0),
            labels=np.insert(layouts.labels, insertion_indices, 0),
            offsets=counts_to_offsets(layouts.counts + added_counts),
        )
        fixed_levels = np.full(len(layouts.labels), ConditionLevel.BOX)
        levels = np.insert(fixed_levels, insertion_indices, ConditionLevel.NONE)
        return SamplingCondition(extended_layouts, levels, target_coverages)

    def _sample_reference_pages(self, layouts: Layouts, rng: np.random.Generator) -> np.ndarray:
        """Return `(P,)`: the first sampled training page with more boxes and more coverage than the input."""
        page_count = len(layouts)
        statistics = self.statistics
        candidate_indices = statistics.sample_page_indices(REFERENCE_CANDIDATE_COUNT * page_count, rng)
        candidate_indices = candidate_indices.reshape(REFERENCE_CANDIDATE_COUNT, page_count)
        coverages = compute_page_coverages(layouts)
        has_more_boxes = statistics.box_counts[candidate_indices] > layouts.counts
        has_more_coverage = statistics.coverages[candidate_indices] > coverages
        first_matches = (has_more_boxes & has_more_coverage).argmax(axis=0)
        return candidate_indices[first_matches, np.arange(page_count)]


def _take_existing_pages(layouts: Layouts, page_range: range) -> Layouts:
    """Return the pages in `page_range`, which may extend beyond the last page."""
    return layouts.take(range(page_range.start, min(page_range.stop, len(layouts))))
