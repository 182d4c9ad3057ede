"""Reading of YOLO datasets, starting from a `data.yaml` or a class list."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from layoutsynth.errors import InputError
from layoutsynth.formats.datasets.yolo.config import YoloConfig, is_data_yaml, is_yaml, read_config
from layoutsynth.formats.datasets.yolo.paths import (
    get_page_name,
    get_relative_parts,
    pair_directory_files,
    pair_listed_files,
    replace_directory,
    resolve_declared_path,
    starts_with_label_line,
    walk_label_files,
)
from layoutsynth.formats.images.decoding import ImageFile
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import (
    parse_floats,
    polygon_to_box,
    read_lines,
)
from layoutsynth.formats.raw_dataset import RawAnnotation, RawDataset, RawPage, build_raw_dataset, read_pages
from layoutsynth.formats.repair import MAX_NORMALIZED_COORDINATE
from layoutsynth.formats.split_names import SPLITS, UNASSIGNED_SPLIT, infer_splits, mark_unassigned_pages

MAX_QUOTED_CHARACTERS = 80

logger = logging.getLogger(__name__)


class _PageSource(NamedTuple):
    image_path: Path | None
    split: str | None


def matches_format(path: Path, prefix: bytes) -> bool:
    if is_yaml(path):
        return is_data_yaml(prefix)
    return any(map(starts_with_label_line, walk_label_files(path.parent)))


def select_config_files(paths: list[Path]) -> list[Path]:
    """Prefer YAML files to class lists, and ignore those in a subdirectory of another."""
    paths = [path for path in paths if is_yaml(path)] or paths
    directories = {path.parent for path in paths}
    return [path for path in paths if directories.isdisjoint(path.parent.parents)]


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    (config_path,) = paths
    config = read_config(config_path)
    sources, has_empty_split = _find_pages(config, config_path, resolver)
    images: list[ImageFile | None] = []

    def read_page(label_file: Path) -> RawPage:
        image_path, split = sources[label_file]
        file_name = get_page_name(image_path or label_file.with_suffix(""), config_path.parent, split)
        if not image_path and resolver.image_directory:
            search_directories = resolver.get_search_directories(resolver.image_directory, split)
            if match := resolver.find_image(file_name, search_directories):
                file_name, image_path = match
        images.append(ImageFile(image_path) if image_path else None)
        has_label_file = label_file.is_file()
        lines = read_lines(label_file) if has_label_file else []
        annotations = [
            _parse_line(line, config, label_file, line_number)
            for line_number, line in enumerate(lines, 1)
            if line
        ]
        return RawPage(
            annotation_file=label_file,
            file_name=file_name,
            annotations=annotations,
            is_unconfirmed=not has_label_file,
        )

    pages = read_pages(read_page, list(sources))
    _reject_renamed_files(pages, images)
    classes = [config.class_names[index] for index in sorted(config.class_names)]
    splits = [source.split for source in sources.values()]
    return build_raw_dataset(
        pages, classes, grid_size=1, images=images, splits=splits, has_empty_split=has_empty_split
    )


def _reject_renamed_files(pages: Sequence[RawPage], images: Sequence[ImageFile | None]) -> None:
    """Reject a label file without an image next to an image without a label file: they may be one page."""
    unlabeled_images = {
        page.annotation_file.parent: image
        for page, image in zip(pages, images, strict=True)
        if page.is_unconfirmed
    }
    for page, image in zip(pages, images, strict=True):
        if image is None and (unlabeled_image := unlabeled_images.get(page.annotation_file.parent)):
            raise InputError(
                f"{page.annotation_file} has no image, and {unlabeled_image} has no label file; "
                "give each label file the name of its image, or remove it"
            )


def _find_pages(
    config: YoloConfig, config_path: Path, resolver: ImageResolver
) -> tuple[dict[Path, _PageSource], bool]:
    """Return the image and the split of each label file, and whether a declared split has no pages."""
    if not config.entries_by_split:
        return _find_undeclared_pages(config_path.parent, resolver), False
    images_by_split = {
        split: _pair_split_files(config, split, config_path, resolver)
        for split in (*SPLITS, UNASSIGNED_SPLIT)
        if split in config.entries_by_split
    }
    train_files = images_by_split.get("train", {}).keys()
    sources: dict[Path, _PageSource] = {}
    for split, image_by_label_file in images_by_split.items():
        # A page in two splits is held out, unless `val` repeats all of `train` only because it is required.
        takes_precedence = split != UNASSIGNED_SPLIT and bool(train_files - image_by_label_file.keys())
        for label_file, image_path in image_by_label_file.items():
            if label_file not in sources or (takes_precedence and sources[label_file].split == "train"):
                sources[label_file] = _PageSource(image_path, split)
    return sources, not all(images_by_split.values())


def _find_undeclared_pages(root: Path, resolver: ImageResolver) -> dict[Path, _PageSource]:
    image_directory = replace_directory(root, "labels", "images", resolver.root)
    image_by_label_file = pair_directory_files(image_directory, resolver.root, resolver)
    name_lists = [tuple(get_relative_parts(path, resolver.directory)[:-1]) for path in image_by_label_file]
    split_by_names = infer_splits(set(name_lists))
    splits = mark_unassigned_pages([split_by_names[names] for names in name_lists])
    return {
        label_file: _PageSource(image_path, split)
        for (label_file, image_path), split in zip(image_by_label_file.items(), splits, strict=True)
    }


def _pair_split_files(
    config: YoloConfig, split: str, config_path: Path, resolver: ImageResolver
) -> dict[Path, Path | None]:
    root = config_path.parent
    image_by_label_file: dict[Path, Path | None] = {}
    for entry in config.entries_by_split[split]:
        path = resolve_declared_path(f"{config.base_path}/{entry}", root)
        if path is None:
            message = f"{config_path}: {split} is {entry}, which is not under {root}"
            if split == "train":
                raise InputError(f"{message}; correct the path")
            logger.warning("%s; skipped that split. Correct the path to read it", message)
            continue
        pair_files = pair_listed_files if path.is_file() else pair_directory_files
        image_by_label_file |= pair_files(path, root, resolver)
    return image_by_label_file


def _parse_line(line: str, config: YoloConfig, path: Path, line_number: int) -> RawAnnotation:
    class_names = config.class_names
    location = f"{path}, line {line_number}"
    class_index, *values = parse_floats(line.split(), location)
    if class_index not in class_names:
        raise InputError(
            f"{location}: the class {class_index:g} is not a zero-based index of the {len(class_names)} names"
        )
    if config.has_keypoints:
        values = values[:4]
    if len(values) < 4:
        raise InputError(f"{location}: expected a class and at least 4 numbers, found {line!r}")
    has_score = len(values) % 2 == 1
    score = values.pop() if has_score else None
    is_score_valid = score is None or 0 <= score <= 1
    if not is_score_valid or any(abs(value) > MAX_NORMALIZED_COORDINATE for value in values):
        raise InputError(
            f"{location}: expected normalized values from 0 to 1, found {line[:MAX_QUOTED_CHARACTERS]!r}"
        )
    if len(values) == 4:
        center_x, center_y, width, height = values
        box = center_x - width / 2, center_y - height / 2, center_x + width / 2, center_y + height / 2
    else:
        box = polygon_to_box(values[::2], values[1::2], location)
    return RawAnnotation(
        label=class_names[int(class_index)], box=box, location=f"line {line_number}", score=score
    )
