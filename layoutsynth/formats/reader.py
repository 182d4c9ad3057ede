"""Dataset reading: discover the annotation files, parse them, resolve the images, and repair."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats.annotation_files import AnnotationFiles
from layoutsynth.formats.class_mapping import ClassMapping, ClassRenames, assign_known_class_names
from layoutsynth.formats.dataset_format import FileScope
from layoutsynth.formats.discovery import discover_annotations
from layoutsynth.formats.images.blank_pages import drop_unlabeled_pages
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.raw_dataset import RawDataset
from layoutsynth.formats.repair import repair_dataset
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.formats.split_names import SPLIT_FALLBACKS, SPLITS, UNASSIGNED_SPLIT, select_split
from layoutsynth.runtime.gc_tuning import defer_full_gc

logger = logging.getLogger(__name__)


def read_dataset(
    data: str | Path,
    images: Path | None = None,
    classes: ClassRenames | None = None,
    *,
    split: str = "train",
    words: bool = True,
) -> Corpus:
    """Read one split of a dataset in any supported format.

    Args:
        data: An annotation file, a directory or an `hf://` URI.
        images: An additional directory to search for images.
        classes: Maps old class names to new names, or to None to drop the class.
        split: `train`, `val`, `test` or `all`. It is ignored if the dataset has no splits.
        words: If false, words and crop sources may be omitted, which saves memory.
    """
    (corpus,) = read_splits(data, images, classes, split=split, words=words).values()
    return corpus


@defer_full_gc()
def read_splits(
    data: str | Path,
    images: Path | None = None,
    classes: ClassRenames | None = None,
    *,
    split: str | None = None,
    assume_sizes: bool = False,
    words: bool = True,
) -> dict[str, Corpus]:
    """Return each split, all with the same class list. A dataset without splits is returned as `train`.

    With `split`, the result has only that entry. With `assume_sizes`, a page with neither a size nor an
    image gets an estimated size. See `read_dataset` for the other parameters.
    """
    origin = str(data)
    if images and not Path(images).is_dir():
        raise InputError(f"images={images} is not a directory")
    annotation_files = _locate_annotation_files(origin, split)
    first_path = next(iter(annotation_files.paths_by_split.values()))[0]
    directory = Path(data) if Path(data).is_dir() else first_path.parent
    has_file_per_page = annotation_files.dataset_format.file_scope is FileScope.PAGE
    resolver = ImageResolver(directory, Path(images) if images else None, has_file_per_page)
    raw_splits = _read_raw_splits(annotation_files, resolver, words)
    raw_datasets = [raw for _, raw in raw_splits]
    assign_known_class_names(raw_datasets, origin, classes or ())
    class_mapping = _build_class_mapping(raw_datasets, classes or {}, origin)
    splits = _build_splits(raw_splits, class_mapping, origin, assume_sizes)
    if annotation_files.train_includes_val:
        splits = _remove_val_pages_from_train(splits)

    # A split counts even if all of its pages were dropped, so that the others never replace it.
    has_splits = annotation_files.has_splits or any(
        raw.has_empty_split or len(set(raw.splits or ())) > 1 for raw in raw_datasets
    )
    if not has_splits and len(splits) == 1:
        (corpus,) = splits.values()
        return {"train": replace(corpus, origin=origin)}
    if split is None:
        return splits
    splits = _drop_unlabeled_splits(splits)
    if split == "all":
        return {"train": replace(Corpus.concatenate(list(splits.values())), origin=origin)}
    selected_split = select_split(splits, split, origin)
    page_count = len(splits[selected_split])
    logger.info("%s has splits; reading %s (%s pages)", origin, selected_split, f"{page_count:,}")
    return {selected_split: splits[selected_split]}


def _locate_annotation_files(origin: str, split: str | None) -> AnnotationFiles:
    """Return the local files that `split` requires."""
    hub_dataset = None
    if origin.startswith("hf:"):
        from layoutsynth.formats.hub import HubDataset  # slow to import

        hub_dataset = HubDataset.from_uri(origin)
    files = hub_dataset.list_shards() if hub_dataset else discover_annotations(Path(origin))
    if files.has_splits and split in SPLIT_FALLBACKS:
        selected_split = select_split(files.paths_by_split, split, origin)
        # A local `train` split is always read, because it defines the spelling of the classes.
        required_splits = {selected_split} if hub_dataset else {"train", *SPLIT_FALLBACKS[split]}
        if files.train_includes_val and selected_split == "train":
            required_splits.add("val")
        required_paths: dict[str | None, list[Path]] = {
            name: paths for name, paths in files.paths_by_split.items() if name in required_splits
        }
        files = replace(files, paths_by_split=required_paths)
    if hub_dataset:
        files = hub_dataset.download_shards(files)
    return files


def _read_raw_splits(
    annotation_files: AnnotationFiles, resolver: ImageResolver, include_words: bool
) -> list[tuple[str | None, RawDataset]]:
    dataset_format = annotation_files.dataset_format
    has_file_per_page = dataset_format.file_scope is FileScope.PAGE
    read_raw_dataset = dataset_format.read
    if not include_words and dataset_format.read_without_words:
        read_raw_dataset = dataset_format.read_without_words
    raw_splits = []
    for split, paths in annotation_files.paths_by_split.items():
        batches = [paths] if has_file_per_page else [[path] for path in paths]
        for batch in batches:
            raw = read_raw_dataset(batch, resolver)
            if raw.images is None:
                resolver.attach_images(raw, split, annotation_files.name_prefixes)
            _drop_unassigned_pages(raw)
            drop_unlabeled_pages(raw)
            raw_splits.append((split, raw))
    _, first_raw = raw_splits[0]
    first_raw.repairs[RepairKind.UNASSIGNED_PAGES_DROPPED] += annotation_files.unassigned_page_count
    return raw_splits


def _drop_unassigned_pages(raw: RawDataset) -> None:
    page_indices = [index for index, split in enumerate(raw.splits or ()) if split == UNASSIGNED_SPLIT]
    if page_indices:
        raw.drop_pages(page_indices, RepairKind.UNASSIGNED_PAGES_DROPPED)
        logger.warning(
            "Skipped %d pages that are in no split, such as %s; to read them, assign them to one",
            len(page_indices),
            raw.file_names[page_indices[0]],
        )


def _build_class_mapping(raw_datasets: list[RawDataset], renames: ClassRenames, origin: str) -> ClassMapping:
    class_names = [name for raw in raw_datasets for name in raw.classes]
    metadata_columns = (column for raw in raw_datasets for column in raw.page_fields.values())
    metadata_names = {name for column in metadata_columns for metadata in column for name in metadata or ()}
    return ClassMapping(class_names, renames, origin, metadata_names)


def _build_splits(
    raw_splits: list[tuple[str | None, RawDataset]],
    class_mapping: ClassMapping,
    origin: str,
    assume_sizes: bool,
) -> dict[str, Corpus]:
    parts_by_split: dict[str, list[Corpus]] = {split: [] for split in SPLITS}
    for file_split, raw in raw_splits:
        corpus = repair_dataset(raw, class_mapping, origin, assume_sizes)
        declared_splits = raw.splits or [None] * len(corpus)
        page_splits = np.array([declared or file_split or "train" for declared in declared_splits], str)
        for split in SPLITS:
            page_mask = (page_splits == split) & raw.get_page_mask()
            if page_mask.any():
                part = corpus if page_mask.all() else corpus.take(np.flatnonzero(page_mask))
                parts_by_split[split].append(part)
                corpus = replace(corpus, repairs=Counter())  # the repairs of a file are counted once
    splits = {
        split: replace(Corpus.concatenate(parts), origin=f"{origin} ({split})")
        for split, parts in parts_by_split.items()
        if parts
    }
    if not splits:
        raise InputError(f"{origin} has no pages that are labeled and in a split")
    return splits


def _remove_val_pages_from_train(splits: dict[str, Corpus]) -> dict[str, Corpus]:
    if "train" not in splits or "val" not in splits:
        return splits
    train = splits["train"]
    val_names = set(splits["val"].file_names)
    kept_indices = [index for index, name in enumerate(train.file_names) if name not in val_names]
    if not kept_indices:
        raise InputError(f"{train.origin} has only pages that are also in the val split")
    repairs = Counter[str]({RepairKind.HELD_OUT_PAGES_DROPPED_FROM_TRAIN: len(train) - len(kept_indices)})
    return splits | {"train": replace(train.take(kept_indices), repairs=train.repairs + repairs)}


def _drop_unlabeled_splits(splits: dict[str, Corpus]) -> dict[str, Corpus]:
    """Drop splits without boxes. Test sets are often published without annotations, and are not blank."""
    labeled_splits = {name: corpus for name, corpus in splits.items() if len(corpus.layouts.labels)}
    if not labeled_splits:
        return splits
    for name, corpus in splits.items():
        if name not in labeled_splits:
            logger.warning("%s has no boxes; skipped as unlabeled", corpus.origin)
    return labeled_splits
