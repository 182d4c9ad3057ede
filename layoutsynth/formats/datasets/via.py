"""VGG Image Annotator 1 and 2: a JSON export or project file, whose class attribute the user defines."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver, url_to_file_name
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
from layoutsynth.formats.shapes import ellipse_to_box

SCHEMA_TITLE = "a VIA file"
KEY_PATTERN = re.compile(rb'"(_via_settings|_via_img_metadata|shape_attributes|file_attributes)"\s*:')
CLASS_ATTRIBUTE_PATTERN = re.compile("label|class|category|type", re.IGNORECASE)


# The field names and tags of these structs are VIA's keys.
class _Rectangle(msgspec.Struct, tag_field="name", tag="rect"):
    x: float
    y: float
    width: float
    height: float


class _Polygon(msgspec.Struct, tag_field="name", tag="polygon"):
    all_points_x: list[float]
    all_points_y: list[float]


class _Polyline(_Polygon, tag="polyline"):
    """An unclosed polygon."""


class _Circle(msgspec.Struct, tag_field="name", tag="circle"):
    cx: float
    cy: float
    r: float


class _Ellipse(msgspec.Struct, tag_field="name", tag="ellipse"):
    cx: float
    cy: float
    rx: float
    ry: float
    theta: float = 0  # radians


class _Point(msgspec.Struct, tag_field="name", tag="point"):
    pass


class _Region(msgspec.Struct):
    shape_attributes: _Rectangle | _Polygon | _Polyline | _Circle | _Ellipse | _Point
    region_attributes: dict[str, Any] = {}


class _ImageRecord(msgspec.Struct):
    filename: str
    regions: list[_Region] | dict[str, _Region]  # an object in VIA 1

    def list_regions(self) -> list[_Region]:
        return list(self.regions.values()) if isinstance(self.regions, dict) else self.regions


class _AttributeDefinition(msgspec.Struct):
    options: dict[str, str] = {}  # the description of each option id


class _Project(msgspec.Struct):
    images: dict[str, _ImageRecord] = msgspec.field(name="_via_img_metadata")
    attributes: dict[str, dict[str, _AttributeDefinition]] = msgspec.field(name="_via_attributes", default={})


def matches_format(path: Path, prefix: bytes) -> bool:
    return prefix.lstrip().startswith(b"{") and KEY_PATTERN.search(prefix) is not None


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    (path,) = paths
    repairs: Counter[str] = Counter()
    document = read_json(path, repairs)
    if "_via_img_metadata" not in document:  # an export is that part of a project
        document = {"_via_img_metadata": document}
    project = convert_to_schema(document, _Project, path, SCHEMA_TITLE)
    records = list(project.images.values())
    attribute_name = _select_class_attribute(records, path)
    definition = project.attributes.get("region", {}).get(attribute_name, _AttributeDefinition())
    pages = [_parse_page(record, attribute_name, definition.options, path, repairs) for record in records]
    drop_unclassified_boxes(pages, repairs)
    return build_raw_dataset(pages, repairs=repairs)


def _select_class_attribute(records: Sequence[_ImageRecord], path: Path) -> str:
    """Return the only region attribute in use, or else the only one that is named like a class."""
    used_names = {
        name
        for record in records
        for region in record.list_regions()
        for name, value in region.region_attributes.items()
        if _list_values(value)
    }
    candidates = set(filter(CLASS_ATTRIBUTE_PATTERN.fullmatch, used_names))
    candidates = candidates or set(filter(CLASS_ATTRIBUTE_PATTERN.search, used_names)) or used_names
    if len(candidates) > 1:
        raise InputError(
            f"{path}: any of the region attributes {sorted(candidates)} may be the class; "
            "name only that one 'label'"
        )
    return next(iter(candidates), "")


def _list_values(value: Any) -> list[str]:
    """Return the value of a text or dropdown attribute, or the selected options of a checkbox."""
    if isinstance(value, dict):
        return [option for option, is_selected in value.items() if is_selected]
    text = "" if value is None else str(value).strip()
    return [text] if text else []


def _parse_page(
    record: _ImageRecord, attribute_name: str, options: Mapping[str, str], path: Path, repairs: Counter[str]
) -> RawPage:
    annotations = []
    for region_number, region in enumerate(record.list_regions(), 1):
        region_name = f"{record.filename}, region {region_number}"
        box = _parse_box(region, f"{path}, {region_name}")
        if box is None:
            repairs[RepairKind.NON_REGION_SHAPES_DROPPED] += 1
            continue
        for value in _list_values(region.region_attributes.get(attribute_name)) or [""]:
            label = (options.get(value) or value) if value.isdigit() else value
            annotations.append(RawAnnotation(label=label, box=box, location=region_name))
    return RawPage(
        annotation_file=path,
        file_name=url_to_file_name(record.filename) if "://" in record.filename else record.filename,
        annotations=annotations,
        is_unconfirmed=not annotations,
    )


def _parse_box(region: _Region, location: str) -> BoxXYXY | None:
    match region.shape_attributes:
        case _Rectangle(x, y, width, height):
            return x, y, x + width, y + height
        case _Polygon(xs, ys):
            return polygon_to_box(xs, ys, location)
        case _Circle(x, y, radius):
            return ellipse_to_box((x, y), (radius, radius), 0, location)
        case _Ellipse(x, y, radius_x, radius_y, radians):
            return ellipse_to_box((x, y), (radius_x, radius_y), radians, location)
    return None


FORMAT = DatasetFormat(
    title="VIA",
    suffixes=(".json",),
    file_scope=FileScope.DATASET,
    matches_format=matches_format,
    read=read_annotations,
)
