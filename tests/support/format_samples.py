"""A small sample dataset, which the tests write in each format."""

import json

import numpy as np
from PIL import Image

PAGE_SIZE = (200, 400)
PAGES = {
    "a.png": [("title", 20, 20, 180, 60), ("text", 20, 100, 100, 300)],
    "b.png": [("figure", 50, 200, 150, 380), ("text", 10, 40, 190, 160)],
}
SIZE_XML = "<size><width>200</width><height>400</height></size>"


def get_page_annotations(corpus):
    """Return the annotations of `corpus` in the structure of `PAGES`."""
    layouts = corpus.layouts
    return {
        name: [
            (layouts.classes[label], *box.round(2).tolist())
            for box, label in zip(*layouts.page(page), strict=True)
        ]
        for page, name in enumerate(corpus.file_names)
    }


def build_coco_dict():
    classes = ["text", "title", "figure"]
    boxes = [(page, *box) for page, boxes in enumerate(PAGES.values(), 1) for box in boxes]
    return {
        "info": {},
        "images": [
            {"id": record_id, "file_name": name, "width": 200, "height": 400}
            for record_id, name in enumerate(PAGES, 1)
        ],
        "categories": [{"id": record_id, "name": name} for record_id, name in enumerate(classes, 1)],
        "annotations": [
            {
                "id": record_id,
                "image_id": page,
                "category_id": classes.index(name) + 1,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "area": (x1 - x0) * (y1 - y0),
                "iscrowd": 0,
            }
            for record_id, (page, name, x0, y0, x1, y1) in enumerate(boxes, 1)
        ],
    }


def encode_voc(name, boxes):
    part = "<part><name>x</name><bndbox><xmin>1</xmin></bndbox></part>"
    box = "<bndbox><ymin>{2}</ymin><xmin> {1}.0 </xmin><xmax>{3}</xmax><ymax>{4}</ymax></bndbox>"
    objects = "".join(f"<object>{part}<name>{{0}}</name>{box}</object>".format(*row) for row in boxes)
    return f"<annotation><filename>{name}</filename>{SIZE_XML}{objects}</annotation>"


def write_file(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value), "utf-8")
    return path


def create_image(size=PAGE_SIZE, gray_level=0):
    """Return a white image whose top left quadrant has `gray_level`."""
    pixels = np.full((size[1], size[0], 3), 255, np.uint8)
    pixels[: size[1] // 2, : size[0] // 2] = gray_level
    return Image.fromarray(pixels)


def save_images(directory, names=PAGES, gray_level=0):
    directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        create_image(gray_level=gray_level).save(directory / name)


def save_splits(directory, splits=("train", "valid", "test")):
    """Write a Roboflow export. Images have the same names in each split, and the gray levels 0, 1, 2."""
    for gray_level, split in enumerate(splits):
        write_file(directory / split / "_annotations.coco.json", build_coco_dict())
        save_images(directory / split, gray_level=gray_level)
    return directory
