"""Reading of COCO files, including the deviations that common annotation tools produce."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from layoutsynth.core.class_names import get_class_key
from layoutsynth.errors import InputError
from layoutsynth.formats.box_fields import build_box_fields
from layoutsynth.formats.datasets.coco.bbox import reject_corner_coordinates, xywh_to_xyxy
from layoutsynth.formats.datasets.coco.label_studio import is_label_studio_export, select_annotated_records
from layoutsynth.formats.datasets.coco.schema import (
    BoxXYWH,
    CocoAnnotation,
    CocoBaseAnnotation,
    CocoCategory,
    CocoFile,
    CocoId,
    CocoSource,
    CvatAttributes,
    parse_crop_source,
)
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import (
    convert_to_schema,
    parse_json,
    parse_page_metadata,
    polygon_to_box,
    read_json_bytes,
)
from layoutsynth.formats.raw_dataset import RawDataset
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.formats.split_names import parse_declared_splits

INTEGER_ID_PATTERN = re.compile(r"\s*(0|-?[1-9][0-9]{0,30})\s*")
BACKGROUND_CLASS_KEYS = {"", "__background__", "_background_"}
EMPTY_POLYGON_JSON = b"[[]]"
MAX_EMPTY_POLYGON_BYTES = 40  # including whitespace


def matches_format(path: Path, prefix: bytes) -> bool:
    keys = b"images|annotations"
    # Thousands of categories may fill the prefix, but a small file of only categories is not a dataset.
    if path.stat().st_size > len(prefix) + len(codecs.BOM_UTF8):
        keys += b"|categories"
    return (
        prefix.lstrip().startswith(b"{") and re.search(rb'"(%b)"\s*:\s*\[\s*[{\]]' % keys, prefix) is not None
    )


def read_annotations(
    paths: Sequence[Path], resolver: ImageResolver, include_words: bool = True
) -> RawDataset:
    (path,) = paths
    repairs: Counter[str] = Counter()
    coco_file = _decode_file(path, CocoAnnotation if include_words else CocoBaseAnnotation, repairs)
    images = coco_file.images
    annotations = coco_file.annotations
    categories = _sort_categories(coco_file.categories)
    # The closure keeps only the encoded ids, so that the annotation objects can be freed.
    encoded_ids = msgspec.json.encode([annotation.id for annotation in annotations])

    def describe_annotation(index: int) -> str:
        return _format_location(path, index, msgspec.json.decode(encoded_ids)[index])

    image_index = _index_by_id([(image.id, image.file_name) for image in images], path, "images", repairs)
    image_ids = _normalize_ids([annotation.image_id for annotation in annotations], repairs)
    box_page_indices = _resolve_ids(image_ids, image_index, "image_id", describe_annotation)
    category_index = _index_by_id(
        [(category.id, category.name) for category in categories], path, "categories", repairs
    )
    category_ids = _normalize_ids([annotation.category_id for annotation in annotations], repairs)
    labels = _resolve_ids(category_ids, category_index, "category_id", describe_annotation)
    del image_ids, category_ids  # lowers peak memory
    classes, labels = _drop_root_categories(categories, labels, repairs)

    xywh = _read_boxes(annotations, path, repairs)
    declared_areas = np.array([annotation.area for annotation in annotations], np.float64)
    rotations = _read_rotations(annotations)
    box_fields = _read_box_fields(annotations, include_words)
    _count_annotation_defects(annotations, repairs)
    annotations.clear()  # lowers peak memory, which these objects dominate

    sizes = np.array([(image.width or 0, image.height or 0) for image in images], np.float64).reshape(-1, 2)
    reject_corner_coordinates(xywh, sizes[box_page_indices], describe_annotation, declared_areas)
    is_redundant = np.array([bool(image.precedence) for image in images], bool)
    if coco_file.info is None:
        repairs[RepairKind.INFO_MISSING] += 1
    repairs[RepairKind.AREAS_MISSING] += int(np.isnan(declared_areas).sum())
    repairs[RepairKind.REDUNDANT_PAGES_DROPPED] += int(is_redundant.sum())
    repairs[RepairKind.PAGE_SIZES_MISSING] += int((sizes == 0).any(axis=1).sum())
    raw = RawDataset(
        file_names=[image.file_name or str(image.id) for image in images],
        annotation_files=[path] * len(images),
        sizes=sizes,
        boxes=xywh_to_xyxy(xywh),
        box_page_indices=box_page_indices,
        labels=labels,
        classes=classes,
        describe_annotation=describe_annotation,
        documents=[
            image.doclaynet_document if image.document is None else str(image.document) for image in images
        ],
        splits=parse_declared_splits([image.split for image in images], path),
        rotations=rotations,
        page_mask=~is_redundant,
        box_fields=box_fields,
        page_fields=parse_page_metadata((image.tags for image in images), (image.fields for image in images)),
        repairs=repairs,
    )
    if is_label_studio_export(path, coco_file.info):
        select_annotated_records(raw)
    return raw


def _decode_file(path: Path, annotation_type: Any, repairs: Counter[str]) -> CocoFile[Any]:
    """Decode strictly, which is fast, and fall back to a parser that accepts NaN and quoted numbers."""
    data = read_json_bytes(path, repairs)
    try:
        return msgspec.json.decode(data, type=CocoFile[annotation_type[msgspec.Raw]])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        document = parse_json(data, path)
    coco_file = convert_to_schema(document, CocoFile[annotation_type[Any]], path, "COCO")
    annotations = document.get("annotations", ())
    numeric_values = chain(
        (image.get(key) for image in document["images"] for key in ("width", "height")),
        (annotation.get(key) for annotation in annotations for key in ("area", "iscrowd", "score")),
        (value for annotation in annotations for value in annotation.get("bbox") or ()),
    )
    repairs[RepairKind.NUMBERS_AS_STRINGS] += sum(isinstance(value, str) for value in numeric_values)
    return coco_file


def _format_location(path: Path, index: int, annotation_id: CocoId | None) -> str:
    return f"{path}, annotations[{index}] (id {annotation_id})"


def _normalize_id(record_id: Any) -> Any:
    if isinstance(record_id, str) and INTEGER_ID_PATTERN.fullmatch(record_id):
        return int(record_id)
    return record_id


def _normalize_ids(ids: list[Any], repairs: Counter[str]) -> list[Any]:
    """Convert ids such as "7" to integers."""
    if str not in set(map(type, ids)):
        return ids
    repairs[RepairKind.IDS_AS_STRINGS] += sum(isinstance(record_id, str) for record_id in ids)
    return list(map(_normalize_id, ids))


def _index_by_id(
    ids_and_names: Sequence[tuple[CocoId, str | int]], path: Path, section: str, repairs: Counter[str]
) -> dict[CocoId, int]:
    index_by_id: dict[CocoId, int] = {}
    for index, record_id in enumerate(_normalize_ids([record_id for record_id, _ in ids_and_names], repairs)):
        first_index = index_by_id.setdefault(record_id, index)
        if first_index != index:
            names = f"{ids_and_names[first_index][1]} and {ids_and_names[index][1]}"
            raise InputError(f"{path}: two {section} have the id {record_id!r}: {names}; ids must be unique")
    return index_by_id


def _resolve_ids(
    ids: list[CocoId], index_by_id: dict[CocoId, int], key: str, describe_annotation: Callable[[int], str]
) -> np.ndarray:
    try:
        return np.fromiter(map(index_by_id.__getitem__, ids), np.int64, len(ids))
    except KeyError as error:
        index = ids.index(error.args[0])
        raise InputError(f"{describe_annotation(index)}: its {key} {ids[index]!r} is not defined") from None


def _sort_categories(categories: list[CocoCategory]) -> list[CocoCategory]:
    """Sort by id if all ids are numeric."""
    if any(isinstance(_normalize_id(category.id), str) for category in categories):
        return categories
    return sorted(categories, key=lambda category: _normalize_id(category.id))


def _drop_root_categories(
    categories: list[CocoCategory], labels: np.ndarray, repairs: Counter[str]
) -> tuple[list[str], np.ndarray]:
    """Drop unused categories that are not classes: Roboflow's parent category, and the background."""
    is_used = np.bincount(labels, minlength=len(categories)) > 0
    keys = [get_class_key(str(category.name)) for category in categories]
    used_keys = {keys[index] for index in np.flatnonzero(is_used)}
    parent_keys = {
        get_class_key(str(category.supercategory))
        for category in categories
        if category.supercategory and category.supercategory != str(category.name)
    }
    redundant_keys = BACKGROUND_CLASS_KEYS | used_keys | parent_keys
    is_kept = is_used | np.array([key not in redundant_keys for key in keys], bool)
    kept_categories = [categories[index] for index in np.flatnonzero(is_kept)]
    repairs[RepairKind.ROOT_CATEGORIES_DROPPED] += len(categories) - len(kept_categories)
    repairs[RepairKind.CATEGORY_IDS_RENUMBERED] += sum(
        _normalize_id(category.id) != new_id for new_id, category in enumerate(kept_categories, 1)
    )
    new_labels = np.cumsum(is_kept) - 1
    return [str(category.name) for category in kept_categories], new_labels[labels]


def _read_boxes(annotations: list[Any], path: Path, repairs: Counter[str]) -> np.ndarray:
    """Return x, y, width and height. A missing `bbox` is computed from the polygon."""
    bboxes = [annotation.bbox for annotation in annotations]
    for index, bbox in enumerate(bboxes):
        if bbox and len(bbox) == 4:
            continue
        location = _format_location(path, index, annotations[index].id)
        if bbox:
            raise InputError(f"{location}: expected a bbox of 4 numbers, found {len(bbox)}")
        bboxes[index] = _segmentation_to_bbox(annotations[index].segmentation, location)
        repairs[RepairKind.BOXES_FROM_POLYGONS] += 1
    return np.fromiter(chain.from_iterable(bboxes), np.float64, 4 * len(bboxes)).reshape(-1, 4)


def _read_rotations(annotations: list[Any]) -> np.ndarray | None:
    attributes = [annotation.attributes for annotation in annotations]
    if not any(attributes):
        return None
    return np.array(
        [(entry.rotation or 0) if isinstance(entry, CvatAttributes) else 0 for entry in attributes],
        np.float64,
    )


def _read_box_fields(annotations: list[Any], include_words: bool) -> dict[str, np.ndarray]:
    box_fields = build_box_fields(crowd=[annotation.is_crowd for annotation in annotations])
    box_fields |= build_box_fields(scores=[annotation.score for annotation in annotations])
    if include_words:
        box_fields |= build_box_fields(words=[annotation.words for annotation in annotations])
        sources = [annotation.source for annotation in annotations]
        if any(sources):
            crop_sources = [
                parse_crop_source(source.file_name, source.bbox) if isinstance(source, CocoSource) else None
                for source in sources
            ]
            box_fields |= build_box_fields(sources=crop_sources)
    return box_fields


def _count_annotation_defects(annotations: list[Any], repairs: Counter[str]) -> None:
    ids = _normalize_ids([annotation.id for annotation in annotations if annotation.id is not None], repairs)
    repairs[RepairKind.ANNOTATION_IDS_ZERO] += ids.count(0)
    repairs[RepairKind.ANNOTATION_IDS_DUPLICATED] += len(ids) - len(set(ids))
    repairs[RepairKind.ISCROWD_MISSING] += [annotation.is_crowd for annotation in annotations].count(None)
    repairs[RepairKind.EMPTY_POLYGONS] += sum(
        _is_empty_polygon(annotation.segmentation) for annotation in annotations
    )


def _is_empty_polygon(segmentation: Any) -> bool:
    if type(segmentation) is not msgspec.Raw:
        return segmentation == [[]]
    if not len(EMPTY_POLYGON_JSON) <= len(segmentation) < MAX_EMPTY_POLYGON_BYTES:
        return False
    return b"".join(bytes(segmentation).split()) == EMPTY_POLYGON_JSON


def _segmentation_to_bbox(segmentation: Any, location: str) -> BoxXYWH:
    try:
        if isinstance(segmentation, msgspec.Raw):
            segmentation = msgspec.json.decode(segmentation)
        polygons = msgspec.convert(segmentation, list[list[float] | float], strict=False)
    except msgspec.ValidationError:
        polygons = []
    # Some tools write one flat list of coordinates instead of a list of polygons.
    coordinates = [value for entry in polygons for value in (entry if isinstance(entry, list) else [entry])]
    if not coordinates:
        raise InputError(f"{location}: expected a bbox or a polygon, found neither")
    x0, y0, x1, y1 = polygon_to_box(coordinates[::2], coordinates[1::2], location)
    return x0, y0, x1 - x0, y1 - y0
