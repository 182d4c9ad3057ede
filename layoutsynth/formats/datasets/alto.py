"""ALTO, as written by eScriptorium, Transkribus and libraries: one XML file per page, with tagged blocks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from layoutsynth.core.corpus import Word
from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import get_xml_text, parse_floats, parse_xml
from layoutsynth.formats.raw_dataset import (
    BoxXYXY,
    RawAnnotation,
    RawDataset,
    RawPage,
    build_raw_dataset,
    read_pages,
)
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.formats.shapes import parse_polygon_box, split_into_words

# The class of a block without a tag. A `ComposedBlock` without one only groups other blocks.
DEFAULT_CLASSES = {
    "TextBlock": "text",
    "Illustration": "illustration",
    "GraphicalElement": "separator",
    "ComposedBlock": "",
}
OPAQUE_CLASS_PATTERN = re.compile("table|illustration", re.IGNORECASE)  # their parts are not regions
BOX_ATTRIBUTES = "HPOS", "VPOS", "WIDTH", "HEIGHT"


def matches_format(path: Path, prefix: bytes) -> bool:
    return re.search(rb"<(\w+:)?alto[\s>]", prefix) is not None


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    repairs: Counter[str] = Counter()
    non_pixel_paths = set()

    def read_page(path: Path) -> RawPage:
        root = parse_xml(path, "alto")
        if get_xml_text(root, "Description/MeasurementUnit") not in ("", "pixel"):
            non_pixel_paths.add(path)
        return _parse_page(root, path, repairs)

    pages = read_pages(read_page, paths)
    if not non_pixel_paths:
        return build_raw_dataset(pages, repairs=repairs)
    for page in pages:
        _normalize_coordinates(page)
        if page.annotation_file in non_pixel_paths:
            page.size = (0, 0)  # ALTO has no resolution, so only the image has the size in pixels
    return build_raw_dataset(pages, grid_size=1, repairs=repairs)


def _parse_page(root: Element, path: Path, repairs: Counter[str]) -> RawPage:
    page_elements = root.findall("Layout/Page")
    if len(page_elements) != 1:
        raise InputError(f"{path}: expected one <Page>, found {len(page_elements)}")
    page = page_elements[0]
    width, height = parse_floats([page.get("WIDTH", "0"), page.get("HEIGHT", "0")], f"{path}, Page")
    label_by_tag_id = {tag.get("ID", ""): tag.get("LABEL", "") for tag in root.iterfind("Tags/*")}
    annotations = []
    for block_number, (block, label) in enumerate(_walk_blocks(page, label_by_tag_id), 1):
        block_name = f"{block.tag} {block.get('ID', block_number)}"
        location = f"{path}, {block_name}"
        if box := _parse_box(block, location):
            words = _parse_words(block, label, location)
            annotations.append(RawAnnotation(label=label, box=box, location=block_name, words=words or None))
        else:  # eScriptorium's container for lines that are in no region
            repairs[RepairKind.REGIONS_WITHOUT_COORDINATES_DROPPED] += 1
    return RawPage(
        annotation_file=path,
        file_name=get_xml_text(root, "Description/sourceImageInformation/fileName") or path.stem,
        annotations=annotations,
        size=(width, height),
    )


def _walk_blocks(page: Element, label_by_tag_id: dict[str, str]) -> Iterator[tuple[Element, str]]:
    """Yield the blocks at any depth in document order, each with its class."""
    stack = list(reversed(page))
    while stack:
        element = stack.pop()
        label = _get_class_name(element, label_by_tag_id) if element.tag in DEFAULT_CLASSES else ""
        if label:
            yield element, label
        if not OPAQUE_CLASS_PATTERN.match(label):
            stack.extend(reversed(element))


def _get_class_name(block: Element, label_by_tag_id: dict[str, str]) -> str:
    labels = filter(None, map(label_by_tag_id.get, block.get("TAGREFS", "").split()))
    return next(labels, "") or block.get("TYPE") or DEFAULT_CLASSES[block.tag]


def _parse_box(element: Element, location: str) -> BoxXYXY | None:
    texts = [element.get(name) for name in BOX_ATTRIBUTES]
    if all(texts):
        x, y, width, height = parse_floats(texts, location)
        return x, y, x + width, y + height
    polygon = element.find("Shape/Polygon")
    if polygon is not None and polygon.get("POINTS"):
        return parse_polygon_box(polygon.attrib["POINTS"], location)
    if any(texts) and element.tag != "String":
        raise InputError(f"{location}: expected all of {', '.join(BOX_ATTRIBUTES)}, found {texts}")
    return None


def _parse_words(block: Element, label: str, location: str) -> list[Word]:
    """Return the words of `block`. eScriptorium writes a whole line as one `String`."""
    xpath = ".//String" if OPAQUE_CLASS_PATTERN.match(label) else "TextLine/String"
    return [
        word
        for string in block.iterfind(xpath)
        if (box := _parse_box(string, location))
        for word in split_into_words(string.get("CONTENT", "").strip(), box)
    ]


def _normalize_coordinates(page: RawPage) -> None:
    width, height = page.size
    if not width or not height:
        raise InputError(f"{page.annotation_file}: converting to pixels requires the Page's WIDTH and HEIGHT")

    def normalize_box(x0: float, y0: float, x1: float, y1: float) -> BoxXYXY:
        return x0 / width, y0 / height, x1 / width, y1 / height

    for annotation in page.annotations:
        annotation.box = normalize_box(*annotation.box)
        if annotation.words:
            annotation.words = [(text, *normalize_box(*box)) for text, *box in annotation.words]


FORMAT = DatasetFormat(
    title="ALTO",
    suffixes=(".xml",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
)
