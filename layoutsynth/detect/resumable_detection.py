"""Detection on many files, which survives unreadable pages and resumes after an interruption."""

import logging
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.storage.atomic_write import atomic_output_file
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.storage.sharding import split_into_ranges

PAGES_PER_CHECKPOINT = 64

logger = logging.getLogger(__name__)


def detect_with_checkpoints(
    detect: Callable[[Corpus], Corpus],
    pages: Corpus,
    checkpoint_directory: Path,
    on_error: Callable[[InputError], object],
) -> Corpus:
    """Return the detections on the readable `pages`, which must come from files and must not be empty.

    Args:
        detect: Runs the detector. `checkpoint_directory` must belong to this detector and its settings.
        pages: The result of `read_unlabelled`.
        checkpoint_directory: Stores the detections. Those of unmodified files are reused.
        on_error: Receives the error of each page that cannot be decoded.
    """
    parts = []
    resumed_page_count = 0
    with create_progress_bar("Detecting", len(pages), "pages") as progress_bar:
        for page_indices in split_into_ranges(len(pages), PAGES_PER_CHECKPOINT):
            chunk = pages.take(page_indices)
            with redirect_stderr(StringIO()):  # hides the progress bars of each chunk
                try:
                    detections, is_resumed = _load_or_detect(detect, chunk, checkpoint_directory)
                except InputError:  # an error that no page causes is raised again by the second attempt
                    chunk = _drop_unreadable_pages(chunk, on_error)
                    detections, is_resumed = _load_or_detect(detect, chunk, checkpoint_directory)
            if is_resumed:
                resumed_page_count += len(chunk)
            parts.append(detections)
            progress_bar.update(len(page_indices))
    if resumed_page_count:
        logger.info("Reused the detections of %s pages from an interrupted job", f"{resumed_page_count:,}")
    return Corpus.concatenate(parts)


def _load_or_detect(
    detect: Callable[[Corpus], Corpus], pages: Corpus, directory: Path
) -> tuple[Corpus, bool]:
    """Return the detections on `pages`, and whether they came from a checkpoint."""
    path = directory / f"{_hash_file_versions(pages)}.npz"
    if path.exists():
        with np.load(path) as arrays:
            classes = tuple(arrays["classes"].tolist())
            layouts = Layouts(
                arrays["boxes"], arrays["labels"], arrays["offsets"], pages.layouts.sizes, classes
            )
            return replace(pages, layouts=layouts, scores=arrays["scores"]), True
    detections = detect(pages)
    layouts = detections.layouts
    with atomic_output_file(path) as temporary_path:
        np.savez(
            temporary_path,
            boxes=layouts.boxes,
            labels=layouts.labels,
            offsets=layouts.offsets,
            classes=layouts.classes,
            scores=detections.get_box_field("scores"),
        )
    return detections, False


def _hash_file_versions(pages: Corpus) -> str:
    """Hash the paths, sizes and modification times, because reading each page's PDF would be too slow."""
    paths: list[Path] = [image.path for image in pages.images]  # type: ignore[union-attr]
    statuses = [path.stat() for path in paths if path.exists()]
    versions = [(status.st_size, status.st_mtime_ns) for status in statuses]
    return compute_hash(list(pages.file_names), [str(path) for path in paths], versions)


def _drop_unreadable_pages(pages: Corpus, on_error: Callable[[InputError], object]) -> Corpus:
    readable_indices = []
    for index in range(len(pages)):
        try:
            pages.load_image(index)
        except InputError as error:
            on_error(error)
        else:
            readable_indices.append(index)
    return pages.take(readable_indices)
