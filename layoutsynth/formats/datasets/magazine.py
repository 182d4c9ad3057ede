"""The Magazine layout dataset: one XML file per page, with a polygon for each element."""

from collections.abc import Sequence
from pathlib import Path

from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import get_xml_text, parse_floats, parse_xml, parse_xml_size, polygon_to_box
from layoutsynth.formats.raw_dataset import RawAnnotation, RawDataset, RawPage, build_raw_dataset, read_pages


def matches_format(path: Path, prefix: bytes) -> bool:
    return b"<annotation" in prefix and b"<layout" in prefix


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    return build_raw_dataset(read_pages(_read_page, paths))


def _read_page(path: Path) -> RawPage:
    root = parse_xml(path, "annotation")
    if root.find("layout") is None:
        raise InputError(f"{path}: expected a <layout>, as in the other files of its directory")
    annotations = []
    for element_number, element in enumerate(root.iterfind("layout/element"), 1):
        element_name = f"element {element_number}"
        location = f"{path}, {element_name}"
        xs = parse_floats(element.get("polygon_x", "").split(), location)
        ys = parse_floats(element.get("polygon_y", "").split(), location)
        box = polygon_to_box(xs, ys, location)
        annotations.append(RawAnnotation(label=element.get("label", ""), box=box, location=element_name))
    return RawPage(
        annotation_file=path,
        file_name=get_xml_text(root, "filename") or path.stem,
        annotations=annotations,
        size=parse_xml_size(root, path),
    )


FORMAT = DatasetFormat(
    title="Magazine XML",
    suffixes=(".xml",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
)
