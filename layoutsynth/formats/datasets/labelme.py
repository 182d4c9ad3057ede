"""LabelMe: one JSON file per page, with shapes in pixels and optionally the image itself."""

import base64
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import msgspec

from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.decoding import ImageFile
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import convert_to_schema, polygon_to_box, read_json
from layoutsynth.formats.raw_dataset import (
    BoxXYXY,
    RawAnnotation,
    RawDataset,
    RawPage,
    build_raw_dataset,
    read_pages,
)
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.formats.shapes import ellipse_to_box

NON_REGION_TYPES = "point", "points", "line", "linestrip"
# Either the shapes or the embedded image may fill the prefix.
KEY_PATTERN = re.compile(rb'"image(Path|Data)"\s*:|"shapes"\s*:\s*\[\s*\{[^{}]*"(label|points)"')


class _LabelMeShape(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int | None = None
    shape_type: str | None = None  # absent in old files, which have only polygons


class _LabelMeFile(msgspec.Struct, rename="camel"):
    shapes: list[_LabelMeShape]
    image_path: str | None = None
    image_data: str | None = None  # base64
    image_width: float | None = None
    image_height: float | None = None


@dataclass(frozen=True, slots=True)
class LabelMeImage(ImageFile):
    """The image that is embedded in the annotation file `path`."""

    def open(self) -> BinaryIO:
        return BytesIO(base64.b64decode(_read_file(self.path, Counter()).image_data or ""))

    def __str__(self) -> str:
        return f"the image in {self.path}"


def matches_format(path: Path, prefix: bytes) -> bool:
    return prefix.lstrip().startswith(b"{") and KEY_PATTERN.search(prefix) is not None


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    repairs: Counter[str] = Counter()
    return build_raw_dataset(read_pages(partial(_read_page, repairs=repairs), paths), repairs=repairs)


def _read_file(path: Path, repairs: Counter[str]) -> _LabelMeFile:
    return convert_to_schema(read_json(path, repairs), _LabelMeFile, path, "LabelMe")


def _read_page(path: Path, repairs: Counter[str]) -> RawPage:
    labelme_file = _read_file(path, repairs)
    annotations = []
    for index, shape in enumerate(labelme_file.shapes):
        if shape.shape_type in NON_REGION_TYPES:
            repairs[RepairKind.NON_REGION_SHAPES_DROPPED] += 1
            continue
        label = "" if shape.label is None else str(shape.label)
        box = _parse_box(shape, f"{path}, shapes[{index}]")
        annotations.append(RawAnnotation(label=label, box=box, location=f"shapes[{index}]"))
    return RawPage(
        annotation_file=path,
        file_name=labelme_file.image_path or path.stem,
        annotations=annotations,
        size=(labelme_file.image_width or 0, labelme_file.image_height or 0),
        embedded_image=LabelMeImage(path) if labelme_file.image_data else None,
    )


def _parse_box(shape: _LabelMeShape, location: str) -> BoxXYXY:
    if shape.shape_type != "circle":  # rectangles and masks are given by corners
        return polygon_to_box([x for x, _ in shape.points], [y for _, y in shape.points], location)
    if len(shape.points) != 2:
        raise InputError(f"{location}: expected the center and one point of a circle, found {shape.points}")
    radius = math.dist(*shape.points)
    return ellipse_to_box(shape.points[0], (radius, radius), 0, location)


FORMAT = DatasetFormat(
    title="LabelMe",
    suffixes=(".json",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
)
