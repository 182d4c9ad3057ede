"""Output of regions for OCR pipelines: one PAGE or ALTO file per page, beside `images/`.

Both formats lack a class list, splits and crowds, so they are not among the lossless `WRITERS`.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.formats.images.export import export_images
from layoutsynth.formats.limits import COORDINATE_DECIMALS

IMAGE_DIRECTORY_NAME = "images"
PAGE_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
ALTO_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
# The element for each lowercase class name that is not text.
PAGE_REGION_TAGS = {
    "table": "TableRegion",
    "chart": "ChartRegion",
    "map": "MapRegion",
    "separator": "SeparatorRegion",
    **dict.fromkeys(["formula", "equation", "maths"], "MathsRegion"),
    **dict.fromkeys(["figure", "picture", "image", "photo", "photograph", "illustration"], "ImageRegion"),
}
ALTO_BLOCK_TAGS = {
    "TableRegion": "ComposedBlock",
    "SeparatorRegion": "GraphicalElement",
    **dict.fromkeys(["ChartRegion", "MapRegion", "ImageRegion"], "Illustration"),
}
PAGE_TEXT_TYPES = {
    "paragraph",
    "heading",
    "caption",
    "header",
    "footer",
    "page-number",
    "marginalia",
    "footnote",
}
PAGE_CUSTOM_ESCAPE_PATTERN = re.compile(r"[\x00-\x20;:{}\\]")
XML_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f]")


def write_ocr_xml(splits: Mapping[str, Corpus], output_directory: Path, format_name: str) -> None:
    """Write `splits` as `page` or `alto`, in one subdirectory per split if there are several."""
    for split, corpus in splits.items():
        directory = output_directory / split if len(splits) > 1 else output_directory
        directory.mkdir(exist_ok=True)
        corpus = export_images(corpus, directory / IMAGE_DIRECTORY_NAME)
        for page_index, file_name in enumerate(corpus.file_names):
            root = OCR_XML_BUILDERS[format_name](corpus, page_index)
            indent(root)
            path = (directory / file_name).with_suffix(".xml")
            path.write_bytes(tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _build_page_xml(corpus: Corpus, page_index: int) -> Element:
    layouts = corpus.layouts
    width, height = layouts.sizes[page_index].tolist()
    root = Element("PcGts", xmlns=PAGE_NAMESPACE)
    metadata = SubElement(root, "Metadata")
    SubElement(metadata, "Creator").text = "layoutsynth"
    for tag in ("Created", "LastChange"):
        SubElement(metadata, tag).text = datetime.now(UTC).isoformat(timespec="seconds")
    image_name = f"{IMAGE_DIRECTORY_NAME}/{corpus.file_names[page_index]}"
    page = SubElement(root, "Page", imageFilename=image_name, imageWidth=str(width), imageHeight=str(height))
    rows = layouts.get_box_slice(page_index)
    for number, row in enumerate(range(rows.start, rows.stop), 1):
        class_name = layouts.classes[layouts.labels[row]]
        escaped_name = PAGE_CUSTOM_ESCAPE_PATTERN.sub(lambda match: f"\\u{ord(match[0]):04x}", class_name)
        region = SubElement(
            page,
            _get_region_tag(class_name),
            id=f"region_{number}",
            custom=f"structure {{type:{escaped_name};}}",
        )
        if class_name.lower() in PAGE_TEXT_TYPES:
            region.set("type", class_name.lower())
        x0, y0, x1, y1 = _round_box(layouts.boxes[row], width, height)
        coords = SubElement(region, "Coords", points=f"{x0},{y0} {x1},{y0} {x1},{y1} {x0},{y1}")
        if corpus.scores is not None and 0 <= corpus.scores[row] <= 1:
            coords.set("conf", f"{corpus.scores[row]:.4f}")
    return root


def _round_box(box: np.ndarray, width: int, height: int) -> list[int]:
    """Return `box` in whole pixels, which PAGE requires, inside the page and with an area."""
    starts = box[:2].round().clip(0, (width - 1, height - 1))
    ends = box[2:].round().clip(starts + 1, (width, height))
    return np.concatenate([starts, ends]).astype(int).tolist()


def _build_alto(corpus: Corpus, page_index: int) -> Element:
    layouts = corpus.layouts
    width, height = layouts.sizes[page_index].tolist()
    root = Element("alto", xmlns=ALTO_NAMESPACE)
    description = SubElement(root, "Description")
    SubElement(description, "MeasurementUnit").text = "pixel"
    image_name = f"{IMAGE_DIRECTORY_NAME}/{corpus.file_names[page_index]}"
    SubElement(SubElement(description, "sourceImageInformation"), "fileName").text = image_name
    tags = SubElement(root, "Tags")
    for label, class_name in enumerate(layouts.classes):
        SubElement(
            tags, "OtherTag", ID=f"class_{label}", LABEL=XML_CONTROL_CHARACTER_PATTERN.sub(" ", class_name)
        )
    size = {"WIDTH": str(width), "HEIGHT": str(height)}
    page = SubElement(
        SubElement(root, "Layout"), "Page", size, ID="page", PHYSICAL_IMG_NR=str(page_index + 1)
    )
    print_space = SubElement(page, "PrintSpace", size, HPOS="0", VPOS="0")
    boxes, labels = layouts.page(page_index)
    for number, ((x0, y0, x1, y1), label) in enumerate(zip(boxes.tolist(), labels, strict=True), 1):
        tag = ALTO_BLOCK_TAGS.get(_get_region_tag(layouts.classes[label]), "TextBlock")
        block = SubElement(print_space, tag, ID=f"region_{number}", TAGREFS=f"class_{label}")
        for name, value in {"HPOS": x0, "VPOS": y0, "WIDTH": x1 - x0, "HEIGHT": y1 - y0}.items():
            block.set(name, str(round(value, COORDINATE_DECIMALS)))
        if tag == "ComposedBlock":
            block.set("TYPE", "table")
    return root


def _get_region_tag(class_name: str) -> str:
    return PAGE_REGION_TAGS.get(class_name.lower(), "TextRegion")


OCR_XML_BUILDERS: dict[str, Callable[[Corpus, int], Element]] = {"page": _build_page_xml, "alto": _build_alto}
