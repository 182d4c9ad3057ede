"""CVAT for images 1.1: one XML file with an `<image>` element for every page of a task or project."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import get_xml_text, parse_floats, parse_xml
from layoutsynth.formats.raw_dataset import BoxXYXY, RawAnnotation, RawDataset, RawPage, build_raw_dataset
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.formats.shapes import ellipse_to_box, parse_polygon_box
from layoutsynth.formats.split_names import parse_declared_splits

DEFAULT_SUBSET = "default"
NON_REGION_TYPES = "points", "polyline", "skeleton", "cuboid", "tag"


def matches_format(path: Path, prefix: bytes) -> bool:
    return re.search(rb"<annotations[\s>]", prefix) is not None and b"<annotation>" not in prefix


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    (path,) = paths
    root = parse_xml(path, "annotations")
    if root.find("track") is not None:
        raise InputError(f"{path} contains video tracks; export it as 'CVAT for images'")
    repairs: Counter[str] = Counter()
    images = root.findall("image")
    pages = [_parse_page(image, path, repairs) for image in images]
    classes = [
        get_xml_text(label, "name")
        for label in root.iterfind("meta/*/labels/label")
        if get_xml_text(label, "type") not in NON_REGION_TYPES
    ]
    subsets = [None if image.get("subset") == DEFAULT_SUBSET else image.get("subset") for image in images]
    return build_raw_dataset(pages, classes, splits=parse_declared_splits(subsets, path), repairs=repairs)


def _parse_page(image: Element, path: Path, repairs: Counter[str]) -> RawPage:
    file_name = image.get("name", "")
    width, height = parse_floats([image.get("width", "0"), image.get("height", "0")], f"{path}, {file_name}")
    annotations = []
    for shape_number, shape in enumerate(image, 1):
        if shape.tag not in NON_REGION_TYPES:
            annotations.append(_parse_shape(shape, path, f"{file_name}, shape {shape_number}"))
        elif shape.tag != "tag":
            repairs[RepairKind.NON_REGION_SHAPES_DROPPED] += 1
    return RawPage(
        annotation_file=path,
        file_name=file_name,
        annotations=annotations,
        size=(width, height),
        is_unconfirmed=not annotations,
    )


def _parse_shape(shape: Element, path: Path, shape_name: str) -> RawAnnotation:
    location = f"{path}, {shape_name}"
    (rotation,) = parse_floats([shape.get("rotation", "0")], location)
    return RawAnnotation(
        label=shape.get("label", ""),
        box=_parse_box(shape, rotation, location),
        location=shape_name,
        rotation=rotation if shape.tag == "box" else 0,
    )


def _parse_box(shape: Element, rotation_degrees: float, location: str) -> BoxXYXY:
    match shape.tag:
        case "box":
            x0, y0, x1, y1 = parse_floats(map(shape.get, ("xtl", "ytl", "xbr", "ybr")), location)
            return x0, y0, x1, y1
        case "polygon":
            return parse_polygon_box(shape.get("points", ""), location)
        case "ellipse":
            x, y, radius_x, radius_y = parse_floats(map(shape.get, ("cx", "cy", "rx", "ry")), location)
            return ellipse_to_box((x, y), (radius_x, radius_y), math.radians(rotation_degrees), location)
        case "mask":
            x, y, width, height = parse_floats(map(shape.get, ("left", "top", "width", "height")), location)
            return x, y, x + width, y + height
    raise InputError(f"{location}: expected a box, polygon, ellipse or mask, found <{shape.tag}>")


FORMAT = DatasetFormat(
    title="CVAT XML",
    suffixes=(".xml",),
    file_scope=FileScope.DATASET,
    matches_format=matches_format,
    read=read_annotations,
)
