"""SROIE: one file of transcribed lines per receipt, with its fields as JSON in `entities/` or `key/`."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from layoutsynth.core.corpus import NON_ENTITY_CLASS
from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import parse_floats, parse_page_fields, polygon_to_box, read_json
from layoutsynth.formats.raw_dataset import (
    RawAnnotation,
    RawDataset,
    RawPage,
    build_raw_dataset,
    read_pages,
)
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.formats.shapes import split_into_words

FIELD_PATH_TEMPLATES = "entities/{}.txt", "entities/{}.json", "key/{}.txt", "key/{}.json"
COORDINATE_COUNT = 8


def matches_format(path: Path, prefix: bytes) -> bool:
    return re.match(rb"\s*(-?[\d.]+ *, *){8}", prefix) is not None


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    repairs: Counter[str] = Counter()
    pages = read_pages(partial(_read_page, repairs=repairs), paths)
    fields = [_read_fields(path, repairs) for path in paths]
    if any(fields) and None in fields:
        raise InputError(
            f"{paths[fields.index(None)]} has no field file in entities/, unlike the other receipts"
        )
    return build_raw_dataset(pages, estimate_sizes=True, repairs=repairs, page_fields={"fields": fields})


def _read_page(path: Path, repairs: Counter[str]) -> RawPage:
    content = path.read_text("utf-8-sig", errors="replace")  # the published dataset has a GBK-encoded comma
    repairs[RepairKind.UNDECODABLE_BYTES_REPLACED] += content.count("\N{REPLACEMENT CHARACTER}")
    annotations = []
    for line_number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        location = f"{path}, line {line_number}"
        *coordinate_texts, transcript = line.split(",", COORDINATE_COUNT)
        if len(coordinate_texts) != COORDINATE_COUNT:
            raise InputError(
                f"{location}: expected {COORDINATE_COUNT} coordinates and a transcript, comma-separated"
            )
        coordinates = parse_floats(coordinate_texts, location)
        box = polygon_to_box(coordinates[::2], coordinates[1::2], location)
        words = split_into_words(transcript.strip(), box)
        annotations.append(
            RawAnnotation(label=NON_ENTITY_CLASS, box=box, location=f"line {line_number}", words=words)
        )
    return RawPage(annotation_file=path, file_name=f"{path.stem}.jpg", annotations=annotations)


def _read_fields(annotation_file: Path, repairs: Counter[str]) -> dict[str, str] | None:
    split_directory = annotation_file.absolute().parent.parent
    for template in FIELD_PATH_TEMPLATES:
        path = split_directory / template.format(annotation_file.stem)
        if path.is_file():
            fields = parse_page_fields(read_json(path, repairs, parse_float=str))
            if fields is None:
                raise InputError(f'{path}: expected a JSON object, such as {{"total": "5.80"}}')
            return fields
    return None


FORMAT = DatasetFormat(
    title="SROIE",
    suffixes=(".txt",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
)
