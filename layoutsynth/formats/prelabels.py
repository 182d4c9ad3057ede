"""Export of detections and their images, for manual correction in CVAT or Label Studio."""

from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import msgspec
import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.formats.datasets.coco.bbox import xyxy_to_xywh
from layoutsynth.formats.images.export import ImageFormats, export_images

SCORE_DECIMALS = 4


def write_prelabels(detections: Corpus, output_directory: Path, final_directory_name: str) -> None:
    """Write into `output_directory`, which may be staged. Image URLs use `final_directory_name`."""
    detections = export_images(detections, output_directory / "images", formats=ImageFormats.BROWSER)
    classes = detections.layouts.classes
    cvat_labels = [{"name": name, "type": "rectangle", "attributes": []} for name in classes]
    tasks = [
        _build_label_studio_task(detections, index, final_directory_name) for index in range(len(detections))
    ]
    _write_xml(_build_cvat_annotations(detections), output_directory / "cvat.xml")
    (output_directory / "cvat-labels.json").write_bytes(msgspec.json.encode(cvat_labels))
    (output_directory / "label-studio.json").write_bytes(msgspec.json.encode(tasks))
    _write_xml(_build_label_studio_config(classes), output_directory / "label-studio.xml")


def _build_cvat_annotations(detections: Corpus) -> Element:
    """Return the detections in the format "CVAT 1.1"."""
    layouts = detections.layouts
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    labels = SubElement(task, "labels")
    for name in layouts.classes:
        SubElement(SubElement(labels, "label"), "name").text = name
    for page_index, (width, height) in enumerate(layouts.sizes.tolist()):
        file_name = detections.file_names[page_index]
        image = SubElement(
            root, "image", id=str(page_index), name=file_name, width=str(width), height=str(height)
        )
        for box, label in zip(*layouts.page(page_index), strict=True):
            x0, y0, x1, y1 = (f"{coordinate:.2f}" for coordinate in box)
            corners = {"xtl": x0, "ytl": y0, "xbr": x1, "ybr": y1}
            SubElement(
                image, "box", corners, label=layouts.classes[label], occluded="0", source="auto", z_order="0"
            )
    return root


def _build_label_studio_task(detections: Corpus, page_index: int, directory_name: str) -> dict[str, Any]:
    layouts = detections.layouts
    rows = layouts.get_box_slice(page_index)
    page_width, page_height = layouts.sizes[page_index].tolist()
    scores = detections.get_box_field("scores")[rows].round(SCORE_DECIMALS).tolist()
    percent_boxes = xyxy_to_xywh(100 * layouts.normalized_boxes[rows].clip(0, 1)).tolist()
    class_names = [layouts.classes[label] for label in layouts.labels[rows]]
    results = [
        {
            "id": f"region-{index}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": page_width,
            "original_height": page_height,
            "score": scores[index],
            "value": {
                "x": x,
                "y": y,
                "width": width,
                "height": height,
                "rotation": 0,
                "rectanglelabels": [class_names[index]],
            },
        }
        for index, (x, y, width, height) in enumerate(percent_boxes)
    ]
    # With the minimum as the page score, sorting by score lists the least confident pages first.
    prediction = {
        "model_version": "layoutsynth",
        "score": float(np.min(scores, initial=1)),
        "result": results,
    }
    image_url = "/data/local-files/?d=" + quote(
        f"{directory_name}/images/{detections.file_names[page_index]}"
    )
    return {"data": {"image": image_url}, "predictions": [prediction]}


def _build_label_studio_config(classes: tuple[str, ...]) -> Element:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    labels = SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in classes:
        SubElement(labels, "Label", value=name)
    return view


def _write_xml(root: Element, path: Path) -> None:
    indent(root)
    ElementTree(root).write(path, "utf-8")
