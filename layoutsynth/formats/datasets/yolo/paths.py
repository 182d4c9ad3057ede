"""The directory conventions that pair YOLO label files with their images."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from layoutsynth.errors import InputError
from layoutsynth.formats.images.resolver import UPLOAD_PREFIX_PATTERN, ImageResolver, normalize_name
from layoutsynth.formats.parsing import read_lines
from layoutsynth.formats.split_names import (
    SPLIT_ALIASES,
    infer_split,
    is_dataset_directory,
    remove_split_name,
)

LABEL_LINE_PATTERN = re.compile(rb"\s*(\xef\xbb\xbf)?\d[\d.]*([ \t]+[-+.\deE]+){4}")
LABEL_SNIFF_BYTE_COUNT = 200
LABEL_SUFFIXES = ".txt", ".TXT"
NON_LABEL_STEMS = {"classes", "readme", "license", "notes", *SPLIT_ALIASES}


class LabelFinder:
    """Finds the label file of an image, even if the export changed the spelling of one of their names."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files_by_key: dict[Path, dict[str, Path | None]] = {}  # per directory; None if ambiguous

    def find_label_file(self, image_path: Path) -> Path:
        """Return the label file of `image_path`, or its conventional path if there is none."""
        locations = replace_directory(image_path, "images", "labels", self._root), image_path
        for location in locations:
            for suffix in LABEL_SUFFIXES:
                if location.with_suffix(suffix).is_file():
                    return location.with_suffix(suffix)
        for location in locations:
            if label_file := self._index_directory(location.parent).get(normalize_name(image_path.stem)):
                return label_file
        return locations[0].with_suffix(LABEL_SUFFIXES[0])

    def _index_directory(self, directory: Path) -> dict[str, Path | None]:
        if directory not in self._files_by_key:
            file_by_key: dict[str, Path | None] = {}
            for path in directory.glob("*.txt", case_sensitive=False):
                for key in {
                    normalize_name(path.stem),
                    normalize_name(UPLOAD_PREFIX_PATTERN.sub("", path.stem)),
                }:
                    file_by_key[key] = None if key in file_by_key else path
            self._files_by_key[directory] = file_by_key
        return self._files_by_key[directory]


def resolve_declared_path(declared_path: str, root: Path) -> Path | None:
    """Return the longest suffix of `declared_path` that has images or labels under `root`."""
    parts = [part for part in declared_path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    declared_split = infer_split(parts[-2:])
    for start in range(max(len(parts), 1)):
        path = root.joinpath(*parts[start:])
        label_path = replace_directory(path, "images", "labels", root)
        if path.exists() or label_path.is_dir() or (path.suffix and label_path.with_suffix(".txt").is_file()):
            # If `val/images` were shortened to `images`, it would include the images of all splits.
            has_lost_split = declared_split is not None and declared_split != infer_split(parts[start:][-2:])
            return None if has_lost_split else path
    return None


def pair_listed_files(list_path: Path, root: Path, resolver: ImageResolver) -> dict[Path, Path | None]:
    """Return the image of each label file, for the images listed in the text file `list_path`."""
    image_by_label_file: dict[Path, Path | None] = {}
    finder = LabelFinder(root)
    for line_number, line in enumerate(read_lines(list_path), 1):
        if not line:
            continue
        image_path = resolve_declared_path(line, list_path.parent) or resolve_declared_path(line, root)
        if image_path is None:
            raise InputError(f"{list_path}, line {line_number}: {line} has no image or labels under {root}")
        is_readable = image_path.is_file() and resolver.is_allowed(image_path)
        image_by_label_file.setdefault(
            finder.find_label_file(image_path), image_path if is_readable else None
        )
    return image_by_label_file


def pair_directory_files(
    image_directory: Path, root: Path, resolver: ImageResolver
) -> dict[Path, Path | None]:
    """Return the image of each label file. The label file of an unlabeled image does not exist."""
    image_by_label_file: dict[Path, Path | None] = {}
    finder = LabelFinder(root)
    if resolver.is_allowed(image_directory):
        for image_path in _walk_images(image_directory, resolver):
            first_path = image_by_label_file.setdefault(finder.find_label_file(image_path), image_path)
            if first_path != image_path:
                raise InputError(f"{first_path} and {image_path} would share one label file; rename one")
    for label_file in walk_label_files(replace_directory(image_directory, "images", "labels", root)):
        if label_file in image_by_label_file:
            continue
        if "labels" in get_relative_parts(label_file, root) or starts_with_label_line(label_file):
            image_by_label_file[label_file] = None
    return dict(sorted(image_by_label_file.items()))


def walk_label_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, file_names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if is_dataset_directory(Path(parent, name))]
        for name in file_names:
            stem = name.partition(".")[0].lower()
            if name.endswith(LABEL_SUFFIXES) and stem and stem not in NON_LABEL_STEMS:
                yield Path(parent, name)


def starts_with_label_line(path: Path) -> bool:
    with path.open("rb") as stream:
        return LABEL_LINE_PATTERN.match(stream.read(LABEL_SNIFF_BYTE_COUNT)) is not None


def get_relative_parts(path: Path, root: Path) -> list[str]:
    return list(Path(os.path.relpath(path, root)).parts)


def replace_directory(path: Path, old_name: str, new_name: str, root: Path) -> Path:
    """Replace the last component `old_name` of `path` below `root`."""
    parts = get_relative_parts(path, root)
    indices = [index for index, part in enumerate(parts) if part == old_name]
    if not indices:
        return path
    parts[indices[-1]] = new_name
    return root.joinpath(*parts)


def get_page_name(path: Path, root: Path, split: str | None) -> str:
    """Return `path` relative to `root`, without the directories that name the split or the file type."""
    *directories, base_name = get_relative_parts(path, root)
    kept_directories = [
        name for name in remove_split_name(directories, split) if name not in ("..", "images", "labels")
    ]
    return "/".join([*kept_directories, base_name])


def _walk_images(directory: Path, resolver: ImageResolver) -> Iterator[Path]:
    listing = resolver.list_directory(directory)
    yield from (directory / name for name in listing.image_names)
    for name in listing.subdirectory_names:
        subdirectory = directory / name
        is_link_cycle = directory.resolve().is_relative_to(subdirectory.resolve())
        if is_dataset_directory(subdirectory) and not is_link_cycle:
            yield from _walk_images(subdirectory, resolver)
