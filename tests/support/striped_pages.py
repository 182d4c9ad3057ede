"""A toy dataset that a detector learns in a hundred steps."""

import json

import numpy as np
from PIL import Image

PAGE_WIDTH = 160
PAGE_HEIGHT = 200


def write_striped_dataset(directory, page_count, seed=0, dark_class="figure"):
    """Write a COCO dataset of striped blocks ("text") and dark blocks, with two pages per document."""
    rng = np.random.default_rng(seed)
    (directory / "images").mkdir(parents=True)
    images = []
    annotations = []
    for page in range(page_count):
        pixels = np.full((PAGE_HEIGHT, PAGE_WIDTH), 255, np.uint8)
        top = int(rng.integers(8, 24))
        while (height := int(rng.integers(24, 56))) + top < PAGE_HEIGHT - 8:
            left = int(rng.integers(8, 40))
            width = int(rng.integers(70, 112))
            label = len(annotations) % 2
            stripes = np.where(np.arange(height)[:, None] % 6 < 3, 0, 255)
            pixels[top : top + height, left : left + width] = 60 if label else stripes
            box = {"image_id": page, "category_id": label, "bbox": [left, top, width, height]}
            annotations.append({"id": len(annotations) + 1, **box})
            top += height + int(rng.integers(12, 24))
        name = f"{seed}-{page}.png"
        Image.fromarray(pixels).save(directory / "images" / name)
        size = {"width": PAGE_WIDTH, "height": PAGE_HEIGHT}
        images.append({"id": page, "file_name": name, **size, "document": f"{seed}-{page // 2}"})
    categories = [{"id": 0, "name": "text"}, {"id": 1, "name": dark_class}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (directory / "annotations.json").write_text(json.dumps(coco))
    return directory
