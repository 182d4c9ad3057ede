"""Reading of another tool's detections: a COCO file with scores, or a bare COCO results list."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from layoutsynth.core.class_names import deduplicate_class_names, find_class_indices, get_class_key
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.formats.class_mapping import ClassRenames
from layoutsynth.formats.datasets.coco.bbox import xywh_to_xyxy
from layoutsynth.formats.datasets.coco.schema import CocoBaseAnnotation, CocoFile
from layoutsynth.formats.discovery import discover_annotations
from layoutsynth.formats.images.export import flatten_file_names
from layoutsynth.formats.parsing import convert_to_schema, read_json
from layoutsynth.formats.split_names import select_split

logger = logging.getLogger(__name__)

DEFAULT_SCORE = 1.0

type Annotation = CocoBaseAnnotation[Any]


def read_detections(
    path: Path,
    pages: Corpus,
    dataset: str | Path,
    *,
    split: str = "test",
    classes: ClassRenames | None = None,
) -> Corpus:
    """Return `pages` with their annotations replaced by the detections in `path`.

    Pages are matched by file name, and boxes are scaled to their size.

    Args:
        dataset: Where `pages` were read from. Its `split` defines the ids of a bare results list.
        classes: Maps the file's class names to new names, or to None to drop the class.
    """
    coco_file = _read_coco_file(path, dataset, split)
    renames = {get_class_key(old_name): new_name for old_name, new_name in (classes or {}).items()}
    names_by_id = {
        str(category.id): renames.get(get_class_key(str(category.name)), str(category.name))
        for category in coco_file.categories
    }
    class_names = deduplicate_class_names(filter(None, names_by_id.values()))
    annotations_by_id: dict[str, list[Annotation]] = {str(image.id): [] for image in coco_file.images}
    for index, annotation in enumerate(coco_file.annotations):
        location = f"{path}, detection {index}"
        if str(annotation.image_id) not in annotations_by_id:
            raise InputError(f"{location}: its image_id {annotation.image_id!r} is not defined")
        if str(annotation.category_id) not in names_by_id:
            raise InputError(f"{location}: its category_id {annotation.category_id!r} is not defined")
        bbox = annotation.bbox or ()
        if len(bbox) != 4 or not np.isfinite([*bbox, annotation.score or 0]).all():
            raise InputError(f"{location}: expected a bbox of four finite numbers and a finite score")
        if names_by_id[str(annotation.category_id)]:
            annotations_by_id[str(annotation.image_id)].append(annotation)

    image_indices = match_file_names(pages.file_names, [image.file_name for image in coco_file.images])
    _check_matches(image_indices, path, pages)
    page_boxes: list[tuple[np.ndarray, list[int]]] = []
    scores = []
    for image_index, (width, height) in zip(image_indices, pages.layouts.sizes.tolist(), strict=True):
        if image_index is None:
            page_boxes.append((np.zeros((0, 4)), []))
            continue
        image = coco_file.images[image_index]
        annotations = annotations_by_id[str(image.id)]
        scale = np.tile([width / (image.width or width), height / (image.height or height)], 2)
        boxes = xywh_to_xyxy(np.reshape([annotation.bbox for annotation in annotations], (-1, 4)))
        names = [names_by_id[str(annotation.category_id)] or "" for annotation in annotations]
        page_boxes.append((boxes * scale, find_class_indices(names, class_names)))
        scores += [DEFAULT_SCORE if item.score is None else item.score for item in annotations]
    layouts = Layouts.from_pages(page_boxes, pages.layouts.sizes, class_names)
    return replace(pages, layouts=layouts, scores=np.array(scores), crowd=None, words=None, sources=None)


def match_file_names(file_names: Sequence[str], other_names: Sequence[str]) -> list[int | None]:
    """Return the index in `other_names` of each file name, or None if it is absent or ambiguous.

    If there is no equal name, one matches that differs by its extension or its directories.
    """
    indices: list[int | None] = [None] * len(file_names)
    for get_key in (str, get_flattened_stem, _get_stem):
        keys = list(map(get_key, file_names))
        other_keys = list(map(get_key, other_names))
        key_counts = Counter(keys) | Counter(other_keys)  # the larger of each pair
        used_indices = set(indices)
        index_by_key = {
            key: index
            for index, key in enumerate(other_keys)
            if key_counts[key] == 1 and index not in used_indices
        }
        indices = [
            index_by_key.get(key) if index is None else index
            for key, index in zip(keys, indices, strict=True)
        ]
    return indices


def _get_stem(file_name: str) -> str:
    return PureWindowsPath(file_name).stem  # It splits at either kind of slash.


def get_flattened_stem(file_name: str) -> str:
    [flattened_name] = flatten_file_names([file_name], set())
    return _get_stem(flattened_name)


def _read_coco_file(path: Path, dataset: str | Path, split: str) -> CocoFile[Annotation]:
    document = read_json(path, Counter())
    if isinstance(document, list):
        try:
            dataset_path = _find_annotation_file(dataset, split)
            dataset_file = convert_to_schema(
                read_json(dataset_path, Counter()), CocoFile[Any], dataset_path, "COCO"
            )
        except InputError as error:
            raise InputError(
                f"{path} is a bare list of detections, so the test dataset must be the COCO file that "
                f"defines its ids: {error}"
            ) from None
        document = {
            "images": dataset_file.images,
            "categories": dataset_file.categories,
            "annotations": document,
        }
    coco_file: CocoFile[Annotation] = convert_to_schema(document, CocoFile[Annotation], path, "COCO")
    return coco_file


def _find_annotation_file(dataset: str | Path, split: str) -> Path:
    files = discover_annotations(Path(dataset))
    if not files.has_splits:
        return next(iter(files.paths_by_split.values()))[0]
    if split == "all":
        raise InputError(f"{dataset} has one file per split, and `split` is all")
    return files.paths_by_split[select_split(files.paths_by_split, split, dataset)][0]


def _check_matches(image_indices: list[int | None], path: Path, pages: Corpus) -> None:
    if None not in image_indices:
        return
    missing_count = image_indices.count(None)
    example = pages.file_names[image_indices.index(None)]
    if missing_count == len(pages):
        raise InputError(f"{path} lists none of the pages of {pages.origin}, such as {example}")
    logger.warning(
        "%s does not list %d test pages, such as %s; they count as pages without detections.",
        path,
        missing_count,
        example,
    )
