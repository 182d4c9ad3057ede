"""Label Studio's JSON and JSON-MIN exports: a list of tasks, with regions in percent of the image size."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import IMAGE_SUFFIXES, ImageResolver, url_to_file_name
from layoutsynth.formats.parsing import convert_to_schema, polygon_to_box, read_json
from layoutsynth.formats.raw_dataset import (
    BoxXYXY,
    RawAnnotation,
    RawDataset,
    RawPage,
    build_raw_dataset,
    drop_unclassified_boxes,
)
from layoutsynth.formats.repair_kinds import RepairKind

SCHEMA_TITLE = "a Label Studio export"
GRID_SIZE = 100
UNLOADED_IMAGE_SIDE = 1  # the `original_width` of a result that was saved before its image was loaded
REGION_KEYS = {"original_width", "x", "points", "vertices", "rle"}
UNSUPPORTED_TYPE_PREFIXES = "brush", "ellipse", "bitmask"
REPEATER_INDEX_PATTERN = re.compile(r"\d+$")
TASK_KEY_PATTERN = re.compile(rb'"(annotations|completions|annotation_id|original_width)"')
EXPORT_KEY_PATTERN = re.compile(
    rb'"(original_width|annotation_id|was_cancelled|completed_by|total_annotations|result|data)"\s*:'
)


# The field names of these structs are Label Studio's keys.
class Point(msgspec.Struct):
    x: float
    y: float


class Vertex(Point, rename="camel"):
    control_point1: Point | None = None
    control_point2: Point | None = None


class ResultValue(msgspec.Struct):
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    vertices: list[Vertex] | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    vectorlabels: list[str] = []
    labels: list[str] = []


class AnnotationResult(msgspec.Struct):
    type: str = ""
    original_width: float | None = None
    original_height: float | None = None
    item_index: int | None = None  # the page index in a task with a list of images
    from_name: str = ""
    to_name: str = ""  # ends with the page index in a task with a `Repeater`
    value: ResultValue = msgspec.field(default_factory=ResultValue)


class TaskAnnotation(msgspec.Struct):
    """One annotator's results for a task."""

    result: list[AnnotationResult] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class LabelingTask(msgspec.Struct):
    data: dict[str, Any]
    id: str | int | None = None
    annotations: list[TaskAnnotation] = []
    completions: list[TaskAnnotation] = []  # the key of `annotations` before version 1.0


def matches_format(path: Path, prefix: bytes) -> bool:
    is_array = prefix.lstrip().startswith(b"[")
    return is_array and bool(TASK_KEY_PATTERN.search(prefix) and EXPORT_KEY_PATTERN.search(prefix))


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    (path,) = paths
    repairs: Counter[str] = Counter()
    rows = convert_to_schema(read_json(path, repairs), list[dict[str, Any]], path, SCHEMA_TITLE)
    tasks = convert_to_schema(_group_rows_into_tasks(rows), list[LabelingTask], path, SCHEMA_TITLE)
    pages: list[RawPage] = []
    for task_number, task in enumerate(tasks, 1):
        annotations = [entry for entry in task.annotations + task.completions if not entry.was_cancelled]
        if not annotations:  # an unannotated page is not a blank page
            repairs[RepairKind.UNLABELED_TASKS_DROPPED] += 1
            continue
        repairs[RepairKind.REDUNDANT_PAGES_DROPPED] += len(annotations) - 1
        selected = max(reversed(annotations), key=lambda entry: (entry.ground_truth, entry.updated_at or ""))
        task_name = f"task {task_number if task.id is None else task.id}"
        pages += _read_task_pages(task, selected.result, path, task_name)
    drop_unclassified_boxes(pages, repairs)
    return build_raw_dataset(pages, grid_size=GRID_SIZE, repairs=repairs)


def _group_rows_into_tasks(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Rebuild tasks from JSON-MIN, which has one flat row per annotation. Complete tasks pass through."""
    tasks: dict[object, dict[str, Any]] = {}
    for index, row in enumerate(rows):
        if isinstance(row.get("data"), dict):
            tasks[index] = row
            continue
        results = [
            _build_result(value, column_name)
            for column_name, cell in row.items()
            if isinstance(cell, list)
            for value in cell
            if isinstance(value, dict) and not REGION_KEYS.isdisjoint(value)
        ]
        task_key = str(row.get("id", index))
        task = tasks.setdefault(task_key, {"id": row.get("id"), "data": row, "annotations": []})
        if results or row.get("annotation_id"):
            task["annotations"].append({"result": results, "updated_at": row.get("updated_at")})
    return list(tasks.values())


def _build_result(value: dict[str, Any], column_name: str) -> dict[str, Any]:
    """Restore the result around a JSON-MIN `value`. Its label key, such as `brushlabels`, is its type."""
    result_type = next((key for key in value if key.endswith("labels")), "")
    return {"type": result_type, "from_name": column_name, **value, "value": value}


def _read_task_pages(
    task: LabelingTask, results: list[AnnotationResult], path: Path, task_name: str
) -> Iterator[RawPage]:
    location = f"{path}, {task_name}"
    data_key, image_names = _find_image_names(task, location)
    has_repeater = isinstance(task.data[data_key], list) and isinstance(task.data[data_key][0], dict)
    results_by_page: list[list[AnnotationResult]] = [[] for _ in image_names]
    for result in filter(_is_region, results):
        page_index = _get_page_index(result, len(image_names), has_repeater, location)
        results_by_page[page_index].append(result)
    for image_name, page_results in zip(image_names, results_by_page, strict=True):
        size = _get_page_size(page_results)
        labels_by_box: dict[BoxXYXY, list[str]] = {}  # a shape and its labels may be separate results
        for region_number, result in enumerate(page_results, 1):
            value = result.value
            box = _parse_box(result, size, f"{location}, region {region_number}")
            labels_by_box.setdefault(box, []).extend(
                value.rectanglelabels + value.polygonlabels + value.vectorlabels + value.labels
            )
        annotations = [
            RawAnnotation(label=label, box=box, location=task_name)
            for box, labels in labels_by_box.items()
            for label in labels or [""]
        ]
        document = task_name if len(image_names) > 1 else None
        yield RawPage(
            annotation_file=path, file_name=image_name, annotations=annotations, size=size, document=document
        )


def _is_region(result: AnnotationResult) -> bool:
    """Return False for a choice, a note, a relation or a keypoint."""
    value = result.value
    if result.type.startswith(("rectangle", "polygon", "vector", *UNSUPPORTED_TYPE_PREFIXES)):
        return True
    has_vertices = value.points is not None or value.vertices is not None
    return has_vertices or value.height is not None or bool(value.rectanglelabels)


def _get_page_index(result: AnnotationResult, page_count: int, has_repeater: bool, location: str) -> int:
    page_index = result.item_index
    if page_index is None and page_count == 1:
        return 0
    if page_index is None:
        # JSON-MIN keeps only `from_name`, whose number is a page index only inside a `Repeater`.
        match = REPEATER_INDEX_PATTERN.search(result.to_name or (result.from_name if has_repeater else ""))
        if not match:
            raise InputError(
                f"{location}: a region has no item_index, so its page among {page_count} is unknown; "
                "export the project as JSON, because JSON-MIN omits it"
            )
        page_index = int(match[0])
    if not 0 <= page_index < page_count:
        raise InputError(f"{location}: the page index {page_index} is out of range for {page_count} images")
    return page_index


def _get_page_size(results: list[AnnotationResult]) -> tuple[float, float]:
    for result in results:
        width = result.original_width or 0
        height = result.original_height or 0
        if min(width, height) > UNLOADED_IMAGE_SIDE:
            return width, height
    return 0, 0


def _find_image_names(task: LabelingTask, location: str) -> tuple[str, list[str]]:
    """Return the key of the images in the task's data, and their names."""
    names_by_key = {}
    for key, value in task.data.items():
        urls = [_get_url(item) for item in (value if isinstance(value, list) else [value])]
        if urls and all(urls) and (key == "image" or _is_image_url(urls[0])):
            names_by_key[key] = list(map(url_to_file_name, urls))
    if "image" in names_by_key:
        return "image", names_by_key["image"]
    if len(names_by_key) != 1:
        raise InputError(f"{location}: expected one image in its data, found {list(names_by_key) or 'none'}")
    return names_by_key.popitem()


def _get_url(item: Any) -> str:
    """Return `item` if it is a string, or the image of an object that a `Repeater` displays."""
    if isinstance(item, dict):
        return next((value for value in item.values() if isinstance(value, str) and _is_image_url(value)), "")
    return item if isinstance(item, str) else ""


def _is_image_url(url: str) -> bool:
    return Path(url_to_file_name(url)).suffix.lower() in IMAGE_SUFFIXES


def _parse_box(result: AnnotationResult, page_size: tuple[float, float], location: str) -> BoxXYXY:
    value = result.value
    if result.type.startswith(UNSUPPORTED_TYPE_PREFIXES):
        raise InputError(f"{location}: expected rectangles, polygons or vectors, found {result.type}")
    if value.points is not None:
        return polygon_to_box([x for x, _ in value.points], [y for _, y in value.points], location)
    if value.vertices is not None:
        # A Bezier curve lies within the bounding box of its end points and control points.
        points = [
            point
            for vertex in value.vertices
            for point in (vertex, vertex.control_point1, vertex.control_point2)
            if point
        ]
        return polygon_to_box([point.x for point in points], [point.y for point in points], location)
    if value.x is None or value.y is None or value.width is None or value.height is None:
        raise InputError(f"{location}: expected x, y, width and height, or points")
    if not value.rotation:
        return value.x, value.y, value.x + value.width, value.y + value.height
    if not all(page_size) or not math.isfinite(value.rotation):
        raise InputError(
            f"{location}: a rotated box requires a finite angle, original_width and original_height"
        )
    # The rotation is clockwise about the first corner, in pixels rather than in percent.
    cos = math.cos(math.radians(value.rotation))
    sin = math.sin(math.radians(value.rotation))
    aspect_ratio = page_size[0] / page_size[1]
    corner_offsets = [(dx, dy) for dx in (0, value.width) for dy in (0, value.height)]
    xs = [value.x + dx * cos - dy * sin / aspect_ratio for dx, dy in corner_offsets]
    ys = [value.y + dx * sin * aspect_ratio + dy * cos for dx, dy in corner_offsets]
    return polygon_to_box(xs, ys, location)


FORMAT = DatasetFormat(
    title="Label Studio",
    suffixes=(".json",),
    file_scope=FileScope.DATASET,
    matches_format=matches_format,
    read=read_annotations,
)
