"""Pascal VOC: one XML file per page. Coordinates are zero-based, as in labelImg and CVAT."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.export import ImageFormats, export_images
from layoutsynth.formats.images.resolver import IMAGE_SUFFIXES, ImageResolver, normalize_name
from layoutsynth.formats.limits import COORDINATE_DECIMALS
from layoutsynth.formats.parsing import get_xml_text, parse_floats, parse_xml, parse_xml_size, read_lines
from layoutsynth.formats.raw_dataset import RawAnnotation, RawDataset, RawPage, build_raw_dataset, read_pages
from layoutsynth.formats.split_names import SPLITS, UNASSIGNED_SPLIT, infer_plain_split

CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")
IMAGE_DIRECTORY_NAME = "JPEGImages"
IMAGE_SET_DIRECTORY = Path("ImageSets", "Main")
LABEL_MAP_FILE_NAME = "labelmap.txt"  # written by CVAT
LABEL_MAP_HEADER = "# label:color_rgb:parts:actions"


class _ImageSetEntry(NamedTuple):
    position: int
    split: str


def matches_format(path: Path, prefix: bytes) -> bool:
    is_annotation = b"<annotation>" in prefix or b"<annotation " in prefix
    return is_annotation and b"<layout" not in prefix


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    annotation_directories = dict.fromkeys(_find_annotation_directory(path, resolver) for path in paths)
    listed_entries: dict[str, _ImageSetEntry] = {}
    classes: list[str] = []
    for directory in filter(None, annotation_directories):
        listed_entries |= _read_image_sets(directory)
        classes += _read_label_map(directory.parent / LABEL_MAP_FILE_NAME)
    unlisted_entry = _ImageSetEntry(position=sys.maxsize, split=UNASSIGNED_SPLIT)
    entries = {}
    for path in paths:
        key = path.absolute().with_suffix("").as_posix()
        entries[path] = listed_entries.get(key) or listed_entries.get(_normalize_key(key), unlisted_entry)
    sorted_paths = sorted(paths, key=lambda path: entries[path].position)
    pages = read_pages(_read_page, sorted_paths)
    if not any(annotation.label == "background" for page in pages for annotation in page.annotations):
        classes = [name for name in classes if name != "background"]
    splits = [entries[path].split for path in sorted_paths] if listed_entries else None
    return build_raw_dataset(pages, classes, splits=splits)


def _find_annotation_directory(path: Path, resolver: ImageResolver) -> Path | None:
    """Return the `Annotations` ancestor of `path`, whose siblings are the image sets and the label map."""
    for directory in path.absolute().parents:
        if directory.name.lower() == "annotations":
            return directory if directory.parent.is_relative_to(resolver.root.absolute()) else None
    return None


def _read_label_map(path: Path) -> list[str]:
    if not path.is_file():
        return []
    return [line.rsplit(":", 3)[0] for line in read_lines(path) if line and line != LABEL_MAP_HEADER]


def _read_image_sets(annotation_directory: Path) -> dict[str, _ImageSetEntry]:
    """Return the entries by annotation path without suffix. A page in several splits is held out."""
    image_sets = sorted(
        (SPLITS.index(split), path)
        for path in (annotation_directory.parent / IMAGE_SET_DIRECTORY).glob("*.txt")
        if (split := infer_plain_split(path.name))
    )
    stems = [
        (stem, SPLITS[split_index])
        for split_index, path in image_sets
        for stem in read_lines(path, strip_characters="")
        if stem.strip()
    ]
    exact_entries = {}
    normalized_entries = {}
    for position, (stem, split) in enumerate(stems):
        entry = _ImageSetEntry(position, split)
        exact_entries[f"{annotation_directory.as_posix()}/{stem}"] = entry
        normalized_entries[_normalize_key(f"{annotation_directory.as_posix()}/{stem}")] = entry
    return normalized_entries | exact_entries


def _normalize_key(key: str) -> str:
    """Remove the differences between a listed name and a file name, such as spaces and an image suffix."""
    key = "/".join(part.strip() for part in normalize_name(key).replace("\\", "/").split("/"))
    stem, dot, extension = key.rpartition(".")
    return stem.rstrip() if dot + extension in IMAGE_SUFFIXES else key


def _read_page(path: Path) -> RawPage:
    root = parse_xml(path, "annotation")
    annotations = [
        _parse_object(element, path, f"object {number}")
        for number, element in enumerate(root.iterfind("object"), 1)
    ]
    return RawPage(
        annotation_file=path,
        file_name=get_xml_text(root, "filename") or path.stem,
        annotations=annotations,
        size=parse_xml_size(root, path),
        document=get_xml_text(root, "document") or None,
    )


def _parse_object(element: Element, path: Path, object_name: str) -> RawAnnotation:
    location = f"{path}, {object_name}"
    if element.find("bndbox") is None:
        raise InputError(f"{location}: expected a <bndbox>, found none")
    x0, y0, x1, y1 = parse_floats((get_xml_text(element, f"bndbox/{tag}") for tag in CORNER_TAGS), location)
    score_text = get_xml_text(element, "score")
    rotation_text = get_xml_text(element, "attributes/attribute[name='rotation']/value")
    score, rotation = parse_floats([score_text or "0", rotation_text or "0"], location)
    return RawAnnotation(
        label=get_xml_text(element, "name"),
        box=(x0, y0, x1, y1),
        location=object_name,
        crowd=get_xml_text(element, "iscrowd") == "1",
        score=score if score_text else None,
        rotation=rotation,
    )


def write_splits(splits: Mapping[str, Corpus], output_directory: Path) -> None:
    annotation_directory = output_directory / "Annotations"
    image_set_directory = output_directory / IMAGE_SET_DIRECTORY
    annotation_directory.mkdir(exist_ok=True)
    image_set_directory.mkdir(parents=True, exist_ok=True)
    used_stems: set[str] = set()
    for split, corpus in splits.items():
        # torchvision and detectron2 open `STEM.jpg`, whatever `<filename>` is.
        corpus = export_images(
            corpus, output_directory / IMAGE_DIRECTORY_NAME, used_stems, ImageFormats.JPG_ONLY
        )
        stems = [Path(name).stem for name in corpus.file_names]
        for page_index, stem in enumerate(stems):
            (annotation_directory / f"{stem}.xml").write_bytes(_encode_page(corpus, page_index))
        _write_lines(image_set_directory / f"{split}.txt", stems)
    label_lines = [f"{name}:::" for name in corpus.layouts.classes]
    _write_lines(output_directory / LABEL_MAP_FILE_NAME, [LABEL_MAP_HEADER, *label_lines])


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _encode_page(corpus: Corpus, page_index: int) -> bytes:
    width, height = corpus.layouts.sizes[page_index]
    root = Element("annotation")
    _add_children(
        root,
        {
            "folder": IMAGE_DIRECTORY_NAME,
            "filename": corpus.file_names[page_index],
            "document": corpus.documents[page_index],
        },
    )
    _add_children(SubElement(root, "size"), {"width": width, "height": height, "depth": 3})
    rows = corpus.layouts.get_box_slice(page_index)
    root.extend([_build_object(corpus, box_index) for box_index in range(rows.start, rows.stop)])
    indent(root)
    return tostring(root, "utf-8") + b"\n"


def _build_object(corpus: Corpus, box_index: int) -> Element:
    layouts = corpus.layouts
    is_crowd = corpus.crowd is not None and corpus.crowd[box_index]
    element = Element("object")
    class_name = layouts.classes[layouts.labels[box_index]]
    # VOC evaluation ignores a difficult box, as COCO evaluation ignores a crowd.
    _add_children(
        element, {"name": class_name, "pose": "Unspecified", "truncated": 0, "difficult": int(is_crowd)}
    )
    if is_crowd:
        _add_children(element, {"iscrowd": 1})
    if corpus.scores is not None and not np.isnan(corpus.scores[box_index]):
        _add_children(element, {"score": corpus.scores[box_index]})
    coordinates = [
        f"{value:.{COORDINATE_DECIMALS}f}".rstrip("0").rstrip(".") for value in layouts.boxes[box_index]
    ]
    _add_children(SubElement(element, "bndbox"), dict(zip(CORNER_TAGS, coordinates, strict=True)))
    return element


def _add_children(parent: Element, values_by_tag: Mapping[str, object]) -> None:
    for tag, value in values_by_tag.items():
        if value is not None:
            SubElement(parent, tag).text = str(value)


FORMAT = DatasetFormat(
    title="Pascal VOC",
    suffixes=(".xml",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
    write=write_splits,
    image_directory=IMAGE_DIRECTORY_NAME,
)
