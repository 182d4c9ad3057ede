"""FUNSD: one JSON file per form, with entities that contain their words."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import convert_to_schema, read_json
from layoutsynth.formats.raw_dataset import (
    BoxXYXY,
    RawAnnotation,
    RawDataset,
    RawPage,
    build_raw_dataset,
    read_pages,
)


# The field names of these structs are FUNSD's keys.
class _FunsdWord(msgspec.Struct):
    text: str
    box: BoxXYXY


class _FunsdEntity(msgspec.Struct):
    label: str
    box: BoxXYXY
    words: list[_FunsdWord]


class _FunsdFile(msgspec.Struct):
    form: list[_FunsdEntity]


def matches_format(path: Path, prefix: bytes) -> bool:
    return re.match(rb'\s*\{\s*"form"\s*:\s*\[', prefix) is not None


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    repairs: Counter[str] = Counter()
    pages = read_pages(partial(_read_page, repairs=repairs), paths)
    return build_raw_dataset(pages, repairs=repairs)


def _read_page(path: Path, repairs: Counter[str]) -> RawPage:
    funsd_file = convert_to_schema(read_json(path, repairs), _FunsdFile, path, "FUNSD")
    annotations = [
        RawAnnotation(
            label=entity.label,
            box=entity.box,
            location=f"form[{index}]",
            words=[(word.text, *word.box) for word in entity.words],
        )
        for index, entity in enumerate(funsd_file.form)
    ]
    return RawPage(annotation_file=path, file_name=f"{path.stem}.png", annotations=annotations)


FORMAT = DatasetFormat(
    title="FUNSD",
    suffixes=(".json",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
)
