"""PAGE XML, as written by Transkribus, eScriptorium, Aletheia and OCR-D: one file per page, with polygons."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from layoutsynth.core.corpus import Word
from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import get_xml_text, parse_floats, parse_xml, polygon_to_box
from layoutsynth.formats.raw_dataset import (
    BoxXYXY,
    RawAnnotation,
    RawDataset,
    RawPage,
    build_raw_dataset,
    read_pages,
)
from layoutsynth.formats.repair_kinds import RepairKind

STRUCTURE_TYPE_PATTERN = re.compile(r"structure\s*\{(?:[^}]*;)?\s*type\s*:([^;}]*)")
UNICODE_ESCAPE_PATTERN = re.compile(r"\\u([0-9a-cefA-CEF][0-9a-fA-F]{3})")  # Transkribus escapes spaces


def matches_format(path: Path, prefix: bytes) -> bool:
    return re.search(rb"<(\w+:)?PcGts\b", prefix) is not None


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    repairs: Counter[str] = Counter()
    return build_raw_dataset(read_pages(partial(_read_page, repairs=repairs), paths), repairs=repairs)


def _read_page(path: Path, repairs: Counter[str]) -> RawPage:
    page_elements = parse_xml(path, "PcGts").findall("Page")
    if len(page_elements) != 1:
        raise InputError(f"{path}: expected one <Page>, found {len(page_elements)}")
    page = page_elements[0]
    width, height = parse_floats([page.get("imageWidth", "0"), page.get("imageHeight", "0")], f"{path}, Page")
    annotations = []
    for region_number, region in enumerate(_walk_regions(page), 1):
        if not _has_coordinates(region):  # eScriptorium's container for lines that are in no region
            repairs[RepairKind.REGIONS_WITHOUT_COORDINATES_DROPPED] += 1
            continue
        region_name = f"{region.tag} {region.get('id', region_number)}"
        location = f"{path}, {region_name}"
        words = _parse_words(region, location)
        annotations.append(
            RawAnnotation(
                label=_get_class_name(region),
                box=_parse_box(region, location),
                location=region_name,
                words=words or None,
            )
        )
    return RawPage(
        annotation_file=path,
        file_name=page.get("imageFilename") or path.stem,
        annotations=annotations,
        size=(width, height),
    )


def _walk_regions(page: Element) -> Iterator[Element]:
    """Yield the regions at any depth in document order, except table cells."""
    stack = list(reversed(page))
    while stack:
        element = stack.pop()
        if element.tag.endswith("Region"):
            yield element
            if element.tag != "TableRegion":
                stack.extend(reversed(element))


def _get_class_name(region: Element) -> str:
    match = STRUCTURE_TYPE_PATTERN.search(region.get("custom", ""))
    if match and (structure_type := match[1].strip()):
        return UNICODE_ESCAPE_PATTERN.sub(lambda escape: chr(int(escape[1], 16)), structure_type)
    region_type = region.tag.removesuffix("Region").lower()
    if region_type in ("text", "custom"):
        return region.get("type") or region_type
    return region_type


def _parse_words(region: Element, location: str) -> list[Word]:
    xpath = ".//Word" if region.tag == "TableRegion" else "TextLine/Word"
    return [
        (text, *_parse_box(word, location))
        for word in region.iterfind(xpath)
        if (text := get_xml_text(word, "TextEquiv/Unicode")) and _has_coordinates(word)
    ]


def _has_coordinates(element: Element) -> bool:
    coords = element.find("Coords")
    return coords is not None and (len(coords) > 0 or bool(coords.get("points", "").strip()))


def _parse_box(element: Element, location: str) -> BoxXYXY:
    coords = element.find("Coords")
    assert coords is not None
    # Schemas before 2013 have one child element per point.
    child_values = [point.get(axis) for point in coords.iterfind("Point") for axis in ("x", "y")]
    attribute_values = coords.get("points", "").replace(",", " ").split()
    coordinates = parse_floats(child_values or attribute_values, location)
    return polygon_to_box(coordinates[::2], coordinates[1::2], location)


FORMAT = DatasetFormat(
    title="PAGE XML",
    suffixes=(".xml",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
)
