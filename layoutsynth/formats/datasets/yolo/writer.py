"""Writing of YOLO datasets in the Ultralytics layout."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

from layoutsynth.core.boxes import compute_centers, compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.formats.images.export import export_images

LINE_TEMPLATE = "{:.0f} {:.9f} {:.9f} {:.9f} {:.9f}\n"

logger = logging.getLogger(__name__)


def write_splits(splits: Mapping[str, Corpus], output_directory: Path) -> None:
    for split, corpus in splits.items():
        if corpus.crowd is not None and corpus.crowd.any():
            logger.warning("YOLO does not support crowd regions; dropped %d", corpus.crowd.sum())
            corpus = corpus.without_crowds()
        corpus = export_images(corpus, output_directory / "images" / split)
        _write_label_files(corpus, output_directory / "labels" / split)
    classes = corpus.layouts.classes
    image_directories = {split: f"images/{split}" for split in splits}
    # Ultralytics requires `train` and `val`. It selects weights on `val`, so `test` must not replace it.
    config = {
        "train": image_directories.get("train"),
        "val": image_directories.get("train"),
        **image_directories,
        "nc": len(classes),
        "names": dict(enumerate(classes)),
    }
    (output_directory / "data.yaml").write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")


def _write_label_files(corpus: Corpus, label_directory: Path) -> None:
    layouts = corpus.layouts
    boxes = layouts.normalized_boxes
    rows = np.column_stack([layouts.labels, compute_centers(boxes), compute_sizes(boxes)])
    label_directory.mkdir(parents=True, exist_ok=True)
    for page_index, file_name in enumerate(corpus.file_names):
        lines = [LINE_TEMPLATE.format(*row) for row in rows[layouts.get_box_slice(page_index)].tolist()]
        (label_directory / f"{Path(file_name).stem}.txt").write_text("".join(lines))
