"""Sharded sampling. A layout depends only on the generator, the conditions, the seed and its index."""

import copy
from dataclasses import dataclass

import numpy as np

from layoutsynth.core.layout_statistics import compute_page_coverages, compute_page_overlaps
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.generator import Generator
from layoutsynth.diffusion.modeling.noise_schedule import create_torch_generator
from layoutsynth.diffusion.sampling.conditional_sampler import ConditionalSampler, PartialDiffusion
from layoutsynth.diffusion.sampling.conditions import ConditionSource, SamplingCondition
from layoutsynth.diffusion.tokens import ConditionLevel
from layoutsynth.errors import InputError
from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.training.device import resolve_device
from layoutsynth.training.thread_pool import open_torch_thread_pool

MIN_SHARD_PAGE_COUNT = 16
MAX_SHARD_PAGE_COUNT = 250
SHARD_BOX_COUNT = 6400
MIN_STEP_COUNT = 2
OVERLAP_REJECTION_QUANTILE = 0.995  # of the training pages; a layout with more overlap is resampled
OVERLAP_TOLERANCE = 1e-9
# Completions often overlap slightly or leave gaps, so they have stricter limits.
COMPLETION_OVERLAP_QUANTILE = 0.8
MISSING_COVERAGE_WEIGHT = 0.03


@dataclass(frozen=True, kw_only=True)
class SampleSettings:
    step_count: int = 12  # the noise levels of the reverse diffusion
    max_resample_count: int = 3  # per layout that overlaps too much, or per completion that covers too little
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.step_count < MIN_STEP_COUNT:
            raise InputError(f"step_count must be at least {MIN_STEP_COUNT}, not {self.step_count}")


@dataclass(frozen=True, kw_only=True)
class LayoutSampler:
    """A deterministic, indexed sequence of layouts."""

    generator: Generator
    condition_source: ConditionSource
    settings: SampleSettings
    seed: int
    edge_error: float | None = None  # see `ConditionalSampler`
    partial_diffusion: PartialDiffusion | None = None
    min_shard_size: int = MIN_SHARD_PAGE_COUNT
    max_shard_size: int = MAX_SHARD_PAGE_COUNT

    def split_into_shards(self, page_count: int) -> list[range]:
        shards = []
        start = 0
        while start < page_count:
            stop = start + self._get_shard_size(start)
            shards.append(range(start, min(stop, page_count)))
            start = stop
        return shards

    def take(self, page_count: int) -> Layouts:
        """Return the first `page_count` layouts."""
        shards = []
        with (
            create_progress_bar("Sampling", page_count, "layouts") as progress_bar,
            open_torch_thread_pool() as executor,
        ):
            for shard in executor.map(self.sample_shard, self.split_into_shards(page_count)):
                shards.append(shard)
                progress_bar.update(len(shard))
        return Layouts.concatenate(shards)

    def sample_shard(self, page_range: range) -> Layouts:
        """Return the layouts in `page_range`, which must start at a shard boundary and end in that shard."""
        rng = np.random.default_rng([self.seed, page_range.start])
        sampler = self._create_conditional_sampler(rng)
        # The complete shard is sampled, so that a layout does not depend on the requested page count.
        complete_range = range(page_range.start, page_range.start + self._get_shard_size(page_range.start))
        condition = self.condition_source.build_condition(complete_range, rng)
        return self._sample_with_rejection(sampler, condition).take(range(len(page_range)))

    def _get_shard_size(self, first_index: int) -> int:
        """Return the shard's page count. It doubles at first, so that few layouts take little time."""
        mean_box_count = self.generator.statistics.box_counts.mean()
        max_size = int(np.clip(SHARD_BOX_COUNT // mean_box_count, 1, self.max_shard_size))
        return min(max(first_index, self.min_shard_size), max_size)

    def _create_conditional_sampler(self, rng: np.random.Generator) -> ConditionalSampler:
        device = resolve_device(self.settings.device)
        network = self.generator.network
        if device.type != "cpu":
            network = copy.deepcopy(network).to(device)
        return ConditionalSampler(
            network=network,
            step_count=self.settings.step_count,
            device=device,
            torch_generator=create_torch_generator(rng),
            edge_error=self.edge_error,
            partial_diffusion=self.partial_diffusion,
        )

    def _compute_defects(self, layouts: Layouts, condition: SamplingCondition) -> np.ndarray:
        """Return `(P,)`: excess overlap plus weighted missing coverage, or 0 for an acceptable page."""
        fixed_boxes = condition.layouts.filter_boxes(condition.levels == ConditionLevel.BOX)
        added_overlaps = compute_page_overlaps(layouts) - compute_page_overlaps(fixed_boxes)
        quantile = OVERLAP_REJECTION_QUANTILE
        missing_coverages = np.zeros(len(layouts))
        if condition.target_coverages is not None:
            quantile = COMPLETION_OVERLAP_QUANTILE
            missing_coverages = (condition.target_coverages - compute_page_coverages(layouts)).clip(min=0)
        max_overlap = float(np.quantile(self.generator.statistics.overlaps, quantile)) + OVERLAP_TOLERANCE
        defects = (added_overlaps - max_overlap).clip(min=0) + MISSING_COVERAGE_WEIGHT * missing_coverages
        return np.where(layouts.counts > fixed_boxes.counts, defects, 0)  # other pages cannot change

    def _sample_with_rejection(self, sampler: ConditionalSampler, condition: SamplingCondition) -> Layouts:
        """Resample the pages with defects, and keep each page's attempt with the smallest one."""
        layouts = sampler.sample_layouts(condition)
        defects = self._compute_defects(layouts, condition)
        for _ in range(self.settings.max_resample_count):
            rejected_indices = np.flatnonzero(defects)
            if not len(rejected_indices):
                break
            rejected_condition = condition.take_pages(rejected_indices)
            resampled_layouts = sampler.sample_layouts(rejected_condition)
            resampled_defects = self._compute_defects(resampled_layouts, rejected_condition)
            is_improved = resampled_defects < defects[rejected_indices]
            improved_indices = rejected_indices[is_improved]
            defects[improved_indices] = resampled_defects[is_improved]
            source_indices = np.arange(len(layouts))
            source_indices[improved_indices] = len(layouts) + np.flatnonzero(is_improved)
            layouts = Layouts.concatenate([layouts, resampled_layouts]).take(source_indices)
        return layouts
