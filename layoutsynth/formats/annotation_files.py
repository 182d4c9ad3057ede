"""Assignment of annotation files to splits and to documents, based on their paths."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ANNOTATION_DIRECTORY_PATTERN
from layoutsynth.formats.split_names import SPLITS, includes_validation_pages, infer_splits, remove_split_name

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AnnotationFiles:
    """The annotation files of a dataset.

    Attributes:
        dataset_format: The format of all files.
        paths_by_split: The only key is None if there are no splits.
        has_splits: Whether the dataset has several splits, including any that `paths_by_split` omits.
        train_includes_val: Whether the `train` files are a `trainval` set.
        unassigned_page_count: The number of single-page files that were skipped for having no split.
        name_prefixes: For each directory of single-page files, the directories that identify its document.
    """

    dataset_format: DatasetFormat
    paths_by_split: dict[str | None, list[Path]]
    has_splits: bool = False
    train_includes_val: bool = False
    unassigned_page_count: int = 0
    name_prefixes: Mapping[Path, str] = field(default_factory=dict)


def group_by_split(dataset_format: DatasetFormat, paths: list[Path], root: Path) -> AnnotationFiles:
    """Assign each annotation file to a split, based on its path relative to `root`."""
    has_file_per_page = dataset_format.file_scope is FileScope.PAGE
    # The name of a page is arbitrary, so only its directories indicate the split.
    locations = {path: path.parent if has_file_per_page else path for path in paths}
    parts_by_location = {location: location.relative_to(root).parts for location in set(locations.values())}
    split_by_parts = _infer_location_splits(set(parts_by_location.values()), has_file_per_page)
    split_by_location = {location: split_by_parts[parts] for location, parts in parts_by_location.items()}
    groups = {
        split: group
        for split in (*SPLITS, None)
        if (group := [path for path in paths if split_by_location[locations[path]] == split])
    }
    unassigned_paths = _pop_unassigned_paths(groups)

    train_includes_val = False
    if "train" in groups and "val" in groups:
        train_only_paths = [
            path
            for path in groups["train"]
            if not includes_validation_pages(parts_by_location[locations[path]])
        ]
        train_includes_val = not train_only_paths
        groups["train"] = train_only_paths or groups["train"]
    for group in groups.values():
        if len(group) > 1 and dataset_format.file_scope is FileScope.DATASET:
            raise InputError(f"{group[0]} and {group[1]} each contain a dataset; specify the one to read")
    return AnnotationFiles(
        dataset_format=dataset_format,
        paths_by_split=groups,
        has_splits=len(groups) > 1,
        train_includes_val=train_includes_val,
        unassigned_page_count=len(unassigned_paths) if has_file_per_page else 0,
        name_prefixes=_find_name_prefixes(split_by_location) if has_file_per_page else {},
    )


def _infer_location_splits(
    locations: Collection[tuple[str, ...]], has_file_per_page: bool
) -> dict[tuple[str, ...], str | None]:
    """Return the split of each location. Directories that all share, such as `training/`, come last."""

    def infer_from(start_index: int) -> dict[tuple[str, ...], str | None]:
        names = {
            parts: parts[start_index:] if has_file_per_page else parts[start_index:][::-1]
            for parts in locations
        }
        splits = infer_splits(list(names.values()))
        return {parts: splits[names[parts]] for parts in locations}

    splits = infer_from(_count_shared_parts(locations))
    return splits if any(splits.values()) else infer_from(0)


def _count_shared_parts(paths: Iterable[Sequence[str]]) -> int:
    """Return the number of leading components that all `paths` have in common."""
    columns = zip(*paths, strict=False)
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))


def _pop_unassigned_paths(groups: dict[str | None, list[Path]]) -> list[Path]:
    """Remove the files without a split. They are ambiguous unless `train` and a held-out split exist."""
    if None not in groups or len(groups) == 1:
        return []
    unassigned_paths = groups.pop(None)
    if "train" not in groups or len(groups) == 1:
        assigned_path = next(iter(groups.values()))[0]
        raise InputError(
            f"{assigned_path} belongs to a split but {unassigned_paths[0]} does not; specify one of them, "
            f"or name both after one of {SPLITS}"
        )
    logger.warning(
        "Skipped %d annotation files without a split, such as %s; to read them, name each after a split",
        len(unassigned_paths),
        unassigned_paths[0],
    )
    return unassigned_paths


def _find_name_prefixes(split_by_directory: Mapping[Path, str | None]) -> dict[Path, str]:
    """Return `bookA/` for `export/train/bookA/page`: the directories that are not shared by all pages."""
    parent_count = _count_shared_parts(directory.parts for directory in split_by_directory)
    names_by_directory = {
        directory: [
            name
            for name in remove_split_name(directory.parts[parent_count:], split)
            if not ANNOTATION_DIRECTORY_PATTERN.fullmatch(name)
        ]
        for directory, split in split_by_directory.items()
    }
    shared_count = _count_shared_parts(names_by_directory.values())
    return {
        directory: "".join(f"{name}/" for name in names[shared_count:])
        for directory, names in names_by_directory.items()
    }
