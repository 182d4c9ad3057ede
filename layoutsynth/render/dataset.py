"""Rendering of layouts into a dataset on disk, in resumable shards."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL.Image import Image

from layoutsynth.core.corpus import Corpus, format_page_names
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.formats import check_images
from layoutsynth.formats.limits import check_pixel_count
from layoutsynth.formats.sharded_writer import ShardedDatasetWriter
from layoutsynth.formats.writer import get_writer
from layoutsynth.render.class_policy import add_crop_properties, build_class_policies
from layoutsynth.render.containers import learn_class_nesting
from layoutsynth.render.content_inference import apply_content_choice, infer_content_kinds
from layoutsynth.render.cost_estimate import CostEstimate, estimate_render_cost
from layoutsynth.render.dataset_card import format_dataset_card
from layoutsynth.render.mosaic.crop_index import build_crop_index, select_source_pages
from layoutsynth.render.mosaic.crop_store import EXTRACTION_ALGORITHM_VERSION
from layoutsynth.render.page_renderer import PageRenderer
from layoutsynth.render.settings import RenderSettings
from layoutsynth.render.shard_renderer import RenderStatistics, render_in_memory, render_shard
from layoutsynth.render.summary import summarize_rendering
from layoutsynth.render.typeset.resources import TypesetResources
from layoutsynth.runtime.process_pool import RestartingProcessPool
from layoutsynth.storage.disk_space import check_disk_space, format_byte_count, get_directory_size
from layoutsynth.storage.hashing import compute_hash, hash_corpus
from layoutsynth.storage.output_directory import build_if_stale, check_output_directory
from layoutsynth.storage.output_metadata import OutputKind
from layoutsynth.storage.sharding import ShardTask, run_shards, split_into_ranges
from layoutsynth.storage.staging import STAGING_PREFIX

logger = logging.getLogger(__name__)

ALGORITHM_VERSION = 3  # increment whenever the same inputs produce different pages
TARGET_SHARD_COUNT = 40
MIN_PAGES_PER_SHARD = 32
MAX_PAGES_PER_SHARD = 250
CONTACT_SHEET_PAGE_COUNT = 12
CONTACT_SHEET_JPEG_QUALITY = 90
MAX_JPEG_SIDE_PIXELS = 65_500
MIN_LOGGED_CPU_SECONDS = 120
DEFAULT_SETTINGS = RenderSettings()


def render(
    layouts: Layouts,
    out: Path,
    source: Corpus | None = None,
    settings: RenderSettings = DEFAULT_SETTINGS,
    seed: int = 0,
    *,
    format: str = "coco",
    executor: Executor | None = None,
    draw_contact_sheet: Callable[[Corpus], Image] | None = None,
    crop_directory: Path | None = None,
) -> bool:
    """Write one page for each layout into the directory `out`, with annotations and a dataset card.

    `read_render_summary` returns what was cropped and typeset, and the warnings.
    Regions are cropped from `source`, or typeset if it is None. Repeating an interrupted call resumes it.

    Args:
        format: The dataset format to write.
        executor: Runs the shards, by default in one process per core. The output does not depend on it.
        draw_contact_sheet: Draws the first pages into an image that is saved with the dataset.
        crop_directory: Caches the crops of `source` for later calls.

    Returns:
        True if pages were rendered, False if `out` was up to date.
    """
    get_writer(format)  # rejects an unknown format
    check_output_directory(out, OutputKind.SYNTHETIC_DATASET)
    if crop_directory and crop_directory.resolve().is_relative_to(out.resolve()):
        raise InputError(
            f"crop_directory {crop_directory} is inside the output directory {out}; choose one outside it"
        )
    _check_page_sizes(layouts)
    build_class_policies(layouts, source, settings)  # rejects missing classes before any image is read
    source_sample = None
    source_key = None
    if source is not None:
        source_sample = select_source_pages(source, settings.max_source_pages, seed)
        check_images(source_sample)
        source_name = Path(source.origin).name
        source_key = EXTRACTION_ALGORITHM_VERSION, hash_corpus(source_sample), len(source), source_name
    cost = estimate_render_cost(len(layouts), layouts.sizes, source_sample, settings)

    def write_dataset(directory: Path) -> None:
        _check_cost(cost, directory)
        store_directory = crop_directory or directory / f"{STAGING_PREFIX}-crops"
        with nullcontext(executor) if executor else RestartingProcessPool() as pool:
            renderer = build_page_renderer(layouts, source_sample, settings, seed, store_directory, pool)
            statistics = render_pages(renderer, layouts, directory, format, pool)
            if draw_contact_sheet:
                # In a worker, because on macOS FAISS cannot share a process with the caller's torch.
                first_layouts = layouts.take(range(min(CONTACT_SHEET_PAGE_COUNT, len(layouts))))
                first_pages, _ = pool.submit(render_in_memory, renderer, 0, first_layouts).result()
                contact_sheet = draw_contact_sheet(first_pages)
                contact_sheet.save(directory / "contact-sheet.jpg", quality=CONTACT_SHEET_JPEG_QUALITY)
        summary = summarize_rendering(statistics, layouts, renderer)
        summary.save(directory)
        card = format_dataset_card(summary, statistics, len(layouts), source, renderer)
        (directory / "README.md").write_text(card, encoding="utf-8")
        for warning in summary.warnings:
            logger.warning("%s", warning)

    has_contact_sheet = draw_contact_sheet is not None
    resource_contents = _read_resource_files(settings)
    cache_key = compute_hash(
        ALGORITHM_VERSION, layouts, source_key, settings, resource_contents, seed, format, has_contact_sheet
    )
    return build_if_stale(out, OutputKind.SYNTHETIC_DATASET, cache_key, write_dataset)


def build_page_renderer(
    layouts: Layouts,
    source: Corpus | None,
    settings: RenderSettings,
    seed: int,
    crop_directory: Path,
    executor: Executor,
) -> PageRenderer:
    """Extract the crops of `source` into `crop_directory`, and return a renderer that reads them."""
    settings = settings.canonicalize_class_names(layouts.classes)
    policies = build_class_policies(layouts, source, settings)
    resources = None
    if source is None or any(policy.typeset_fraction for policy in policies):
        resources = TypesetResources.load(settings.font_paths, settings.text_path)
    crop_index = None
    source_layouts = None
    if source is not None:
        source_layouts = source.without_crowds().layouts
        source_labels = {policy.source_label for policy in policies}
        crop_index = build_crop_index(source, source_labels, crop_directory, settings.plain_mosaic, executor)
        policies = [
            add_crop_properties(policy, source_layouts, crop_index.get_class_rows(policy.source_label))
            for policy in policies
        ]
    choices = []
    if resources:
        choices = infer_content_kinds(layouts, policies, settings, resources, source_layouts, crop_index)
        policies = list(map(apply_content_choice, policies, choices))
        resources = replace(resources, kinds_by_label=[choice.kind for choice in choices])
    may_nest = learn_class_nesting(layouts, source_layouts, policies)
    return PageRenderer(
        class_policies=policies,
        content_choices=choices,
        may_nest=np.zeros_like(may_nest) if settings.plain_mosaic else may_nest,
        crop_index=crop_index,
        typeset_resources=resources,
        settings=settings,
        seed=seed,
    )


def render_pages(
    renderer: PageRenderer, layouts: Layouts, output_directory: Path, format: str, executor: Executor
) -> RenderStatistics:
    """Write pages and annotations into `output_directory`, skipping the shards that are already complete."""
    pages_per_shard = int(
        np.clip(len(layouts) // TARGET_SHARD_COUNT, MIN_PAGES_PER_SHARD, MAX_PAGES_PER_SHARD)
    )
    shards = split_into_ranges(len(layouts), pages_per_shard)
    optional_fields = []
    if renderer.settings.include_words:
        optional_fields.append("words")
    if renderer.crop_index:
        optional_fields.append("source")
    writer = ShardedDatasetWriter(output_directory, format, len(shards), optional_fields)

    def create_task(shard: range) -> ShardTask:
        return partial(render_shard, renderer, writer, shards.index(shard), shard.start, layouts.take(shard))

    def is_complete(shard: range) -> bool:
        return writer.has_images(format_page_names(shard))

    statistics_directory = output_directory / f"{STAGING_PREFIX}-statistics"
    statistics_paths = run_shards(
        "Rendering", shards, create_task, statistics_directory, executor, is_complete
    )
    writer.finish()
    return RenderStatistics.merge_files(statistics_paths)


def _read_resource_files(settings: RenderSettings) -> list[bytes]:
    """Return the content of the text and font files that `settings` names."""
    roots = [Path(path) for path in (settings.text_path, *settings.font_paths) if path]
    paths = [path for root in roots for path in (root, *sorted(root.rglob("*")))]
    return [path.read_bytes() for path in paths if path.is_file()]


def _check_page_sizes(layouts: Layouts) -> None:
    if not len(layouts):
        raise InputError("there are no layouts to render")
    for width, height in np.unique(layouts.sizes, axis=0).tolist():
        check_pixel_count(width, height, "a layout's page")
        if not 1 <= min(width, height) <= max(width, height) <= MAX_JPEG_SIDE_PIXELS:
            raise InputError(
                f"a layout's page is {width} x {height}; "
                f"each side must be 1 to {MAX_JPEG_SIDE_PIXELS:,} pixels"
            )


def _check_cost(cost: CostEstimate, staging_directory: Path) -> None:
    """Check the disk space for the remaining work, and log the estimate if it is long."""
    check_disk_space(staging_directory, cost.disk_bytes - get_directory_size(staging_directory))
    if cost.cpu_seconds > MIN_LOGGED_CPU_SECONDS:
        disk_size = format_byte_count(cost.disk_bytes)
        logger.info("Expect about %.0f CPU minutes and %s.", cost.cpu_seconds / 60, disk_size)
