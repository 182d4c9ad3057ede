"""The sampling functions: unconditional, class-weighted, spliced, or conditioned on input layouts."""

from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.generator import ALGORITHM_VERSION, Generator
from layoutsynth.diffusion.sampling.conditional_sampler import PartialDiffusion
from layoutsynth.diffusion.sampling.conditions import (
    CompletionConditions,
    ConditionSource,
    FixedConditions,
    SplicedConditions,
    TrainingSetConditions,
)
from layoutsynth.diffusion.sampling.layout_sampler import LayoutSampler, SampleSettings
from layoutsynth.diffusion.tokens import ConditionLevel, check_box_counts
from layoutsynth.diffusion.training_set_statistics import SMALL_DATASET_PAGE_COUNT, TrainingSetStatistics
from layoutsynth.errors import InputError
from layoutsynth.formats.datasets.coco.writer import encode_coco, merge_coco_files, save_json
from layoutsynth.storage.atomic_write import is_stream
from layoutsynth.storage.disk_space import check_disk_space, get_directory_size
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.storage.sharding import ShardTask, run_shards
from layoutsynth.storage.staging import STAGING_PREFIX, lock_staging_directory, open_staging_directory
from layoutsynth.training.thread_pool import open_torch_thread_pool

# The noise is low, so that a layout still fits the unlabeled content of the pages that it was spliced from.
SPLICE_DIFFUSION = PartialDiffusion(initial_sigma=0.08, step_count=4, temperature=0.25)
PREVIEW_PAGE_COUNT = 12
COCO_BYTES_PER_BOX = 130
DEFAULT_SETTINGS = SampleSettings()


def sampler(
    generator: Generator,
    settings: SampleSettings = DEFAULT_SETTINGS,
    seed: int = 0,
    boost: Mapping[str, float] | None = None,
    *,
    balance: bool = False,
    splice: Layouts | None = None,
) -> LayoutSampler:
    """Return a source of new layouts.

    Args:
        boost: For each named class, the factor by which its mean number of boxes per page is multiplied.
        balance: Whether to oversample pages with rare classes. `boost` takes precedence.
        splice: Real pages. If given, the reverse diffusion starts from noised splices of their layouts, and
            nested boxes move with their containers.
    """
    condition_source: ConditionSource
    if splice is None:
        condition_source = _create_training_set_conditions(generator, boost, balance)
        partial_diffusion = None
    else:
        condition_source = _create_spliced_conditions(generator, splice, boost, balance)
        partial_diffusion = SPLICE_DIFFUSION
    return LayoutSampler(
        generator=generator,
        condition_source=condition_source,
        settings=settings,
        seed=seed,
        partial_diffusion=partial_diffusion,
    )


def sample(
    generator: Generator,
    page_count: int,
    settings: SampleSettings = DEFAULT_SETTINGS,
    seed: int = 0,
    boost: Mapping[str, float] | None = None,
) -> Layouts:
    """Return `page_count` new layouts. `sampler` describes `boost`, and has more options."""
    return sampler(generator, settings, seed, boost).take(page_count)


def sample_preview(generator: Generator, device: str, seed: int) -> Layouts:
    return sample(generator, PREVIEW_PAGE_COUNT, SampleSettings(device=device), seed)


def sample_given(
    generator: Generator,
    layouts: Layouts,
    keep: str,
    settings: SampleSettings = DEFAULT_SETTINGS,
    seed: int = 0,
) -> Layouts:
    """Return one new layout for each page of `layouts`. The input boxes come first, in their input order.

    Args:
        keep: `classes` fixes the classes; `sizes` fixes the classes and sizes; `boxes` fixes the input boxes
            and adds new ones.
    """
    layouts = _prepare_input_layouts(layouts, generator)
    condition_source: ConditionSource
    match keep:
        case "boxes":
            condition_source = CompletionConditions(layouts, generator.statistics)
        case "classes":
            condition_source = FixedConditions(layouts, ConditionLevel.CLASS)
        case "sizes":
            condition_source = FixedConditions(layouts, ConditionLevel.SIZE)
        case _:
            raise InputError(f"keep must be 'boxes', 'classes' or 'sizes', not {keep!r}")
    source = LayoutSampler(
        generator=generator, condition_source=condition_source, settings=settings, seed=seed
    )
    return source.take(len(layouts))


def tidy_layouts(
    generator: Generator,
    layouts: Layouts,
    edge_error: float,
    settings: SampleSettings = DEFAULT_SETTINGS,
    seed: int = 0,
) -> Layouts:
    """Return the boxes of `layouts`, aligned like those of the training pages.

    `edge_error` is the standard deviation of the input edges, as a fraction of the page.
    """
    source = LayoutSampler(
        generator=generator,
        condition_source=FixedConditions(_prepare_input_layouts(layouts, generator), ConditionLevel.CLASS),
        settings=settings,
        seed=seed,
        edge_error=edge_error,
    )
    return source.take(len(layouts))


def write_samples(
    source: LayoutSampler, page_count: int, file: Path, executor: Executor | None = None
) -> None:
    """Write `page_count` layouts to `file`, as COCO without images.

    `executor` samples the shards; the default is a thread pool. A call resumes from the shards that an
    interrupted call finished.
    """

    def create_task(page_range: range) -> ShardTask:
        return partial(_sample_and_encode_shard, source, page_range)

    with ExitStack() as stack:
        parent_directory = Path(stack.enter_context(TemporaryDirectory())) if is_stream(file) else file.parent
        staging_path = parent_directory / f"{STAGING_PREFIX}-{file.name}"
        stack.enter_context(lock_staging_directory(staging_path, file))
        cache_key = compute_samples_key(source, page_count)
        shard_directory = stack.enter_context(open_staging_directory(staging_path, cache_key))
        file_bytes = COCO_BYTES_PER_BOX * page_count * source.generator.statistics.box_counts.mean()
        # The shards and the merged file exist at the same time.
        check_disk_space(shard_directory, 2 * file_bytes - get_directory_size(shard_directory))
        executor = executor or stack.enter_context(open_torch_thread_pool())
        page_ranges = source.split_into_shards(page_count)
        shard_paths = run_shards("Sampling", page_ranges, create_task, shard_directory, executor)
        save_json(merge_coco_files(shard_paths, "layouts"), file)


def compute_samples_key(source: LayoutSampler, page_count: int) -> str:
    """Return the cache key of the first `page_count` layouts of `source`."""
    return compute_hash(
        ALGORITHM_VERSION,
        source.generator.compute_hash(),
        source.condition_source,
        source.settings,
        source.seed,
        source.edge_error,
        source.partial_diffusion,
        source.min_shard_size,
        source.max_shard_size,
        page_count,
    )


def _create_training_set_conditions(
    generator: Generator, boost: Mapping[str, float] | None, balance: bool
) -> TrainingSetConditions:
    statistics = generator.statistics
    sampling_weights = statistics.compute_sampling_weights(generator.classes, boost, balance)
    has_fixed_classes = sampling_weights is not None or statistics.page_count < SMALL_DATASET_PAGE_COUNT
    return TrainingSetConditions(
        statistics=statistics,
        classes=generator.classes,
        sampling_weights=sampling_weights,
        level=ConditionLevel.CLASS if has_fixed_classes else ConditionLevel.NONE,
    )


def _create_spliced_conditions(
    generator: Generator, layouts: Layouts, boost: Mapping[str, float] | None, balance: bool
) -> SplicedConditions:
    layouts = _prepare_input_layouts(layouts.take(np.flatnonzero(layouts.counts)), generator)
    if not len(layouts):
        raise InputError("there are no pages with boxes to splice")
    statistics = TrainingSetStatistics.from_layouts(layouts)
    sampling_weights = statistics.compute_sampling_weights(generator.classes, boost, balance)
    if sampling_weights is None:
        sampling_weights = np.ones(len(layouts))
    return SplicedConditions(layouts, sampling_weights)


def _prepare_input_layouts(layouts: Layouts, generator: Generator) -> Layouts:
    """Validate `layouts`, and map its labels to the classes of `generator`."""
    check_box_counts(layouts)
    return layouts.with_classes(generator.classes)


def _sample_and_encode_shard(source: LayoutSampler, page_range: range) -> bytes:
    corpus = Corpus.from_layouts(source.sample_shard(page_range), first_index=page_range.start)
    return b"".join(encode_coco(corpus, None))
