"""Label Studio's COCO export, which has one image record per annotation and per unannotated task."""

from pathlib import Path
from typing import Any

import numpy as np

from layoutsynth.formats.raw_dataset import RawDataset
from layoutsynth.formats.repair_kinds import RepairKind

EXPORT_FILE_NAME = "result.json"


def is_label_studio_export(path: Path, info: Any) -> bool:
    if not info or not isinstance(info, dict):
        return path.name == EXPORT_FILE_NAME
    return info.get("contributor") == "Label Studio"


def select_annotated_records(raw: RawDataset) -> None:
    """Keep one record per image, and mark those without boxes as possibly unlabeled."""
    has_boxes = np.bincount(raw.box_page_indices, minlength=len(raw.file_names)) > 0
    # The latest annotation of a task is listed first. One with boxes takes precedence.
    index_by_name: dict[str, int] = {}
    redundant_indices = []
    for page_index in np.argsort(~has_boxes, kind="stable").tolist():
        if index_by_name.setdefault(raw.file_names[page_index], page_index) != page_index:
            redundant_indices.append(page_index)
    raw.drop_pages(redundant_indices, RepairKind.REDUNDANT_PAGES_DROPPED)
    raw.unconfirmed_page_indices = [index for index in index_by_name.values() if not has_boxes[index]]
