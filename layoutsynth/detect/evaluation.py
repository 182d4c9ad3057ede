"""Average precision, computed by pycocotools."""

import io
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from layoutsynth.core.boxes import compute_areas, compute_sizes
from layoutsynth.core.class_names import get_class_key
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError

RECALLS = np.linspace(0, 1, 101)


class Matches(NamedTuple):
    """One class's detections at IoU 0.5, the most confident first."""

    page_indices: np.ndarray
    is_correct: np.ndarray
    box_counts: np.ndarray  # ground-truth boxes on each page


@dataclass(frozen=True)
class ClassResult:
    box_count: int
    ap50: float
    ap: float
    precisions: np.ndarray  # at `RECALLS`, for IoU 0.5
    matches: Matches


@dataclass(frozen=True)
class DetectionMetrics:
    classes: dict[str, ClassResult]
    skipped_classes: list[str]  # classes with no test boxes

    @property
    def map50(self) -> float:
        return float(np.mean([result.ap50 for result in self.classes.values()]))

    @property
    def map(self) -> float:
        return float(np.mean([result.ap for result in self.classes.values()]))

    def to_dict(self) -> dict[str, Any]:
        per_class = {
            name: {"ap50": c.ap50, "ap": c.ap, "boxes": c.box_count} for name, c in self.classes.items()
        }
        return {
            "map50": self.map50,
            "map": self.map,
            "per_class": per_class,
            "left_out": self.skipped_classes,
        }

    def compute_weighted_map50(self, page_weights: np.ndarray) -> float:
        """Return mAP@0.5 with each test page counted `page_weights` times."""
        aps = []
        for pages, is_correct, box_counts in (result.matches for result in self.classes.values()):
            if total := box_counts @ page_weights:
                true_positives, positives = (
                    np.cumsum(page_weights[pages] * is_correct),
                    np.cumsum(page_weights[pages]),
                )
                interpolated_precisions = np.maximum.accumulate(
                    (true_positives / positives.clip(min=1))[::-1]
                )[::-1]
                aps.append(
                    np.append(interpolated_precisions, 0)[
                        np.searchsorted(true_positives / total, RECALLS)
                    ].mean()
                )
        return float(np.mean(aps)) if aps else np.nan


def evaluate(detections: Corpus, ground_truth: Corpus) -> DetectionMetrics:
    """Compare detections with the ground truth of the same pages. An undetected class scores 0."""
    counts = ground_truth.without_crowds().layouts.count_boxes_per_class()
    names = [name for name, count in counts.items() if count]
    if not names:
        raise InputError(f"{ground_truth.origin} has no boxes to evaluate on")
    if not set(map(get_class_key, names)) & set(map(get_class_key, detections.layouts.classes)):
        raise InputError(
            f"{ground_truth.origin} has the classes {names}, and the detector "
            f"{list(detections.layouts.classes)}; rename the classes so that they match"
        )
    with redirect_stdout(io.StringIO()):
        coco = COCOeval(_to_coco(ground_truth, names), _to_coco(detections, names), "bbox")
        # COCO's default limit of 100 detections would cap the recall on crowded pages.
        coco.params.maxDets = [max(100, int(detections.layouts.counts.max()))]
        coco.params.areaRng, coco.params.areaRngLbl = [[0, np.inf]], ["all"]
        coco.evaluate()
        coco.accumulate()
    classes = {}
    for label, name in enumerate(names):
        precisions = coco.eval["precision"][:, :, label, 0, 0]
        matches = _collect_matches(coco.evalImgs[label * len(ground_truth) : (label + 1) * len(ground_truth)])
        ap50, ap = float(precisions[0].mean()), float(precisions.mean())
        classes[name] = ClassResult(counts[name], ap50, ap, precisions[0], matches)
    all_classes = Layouts.concatenate([ground_truth.layouts, detections.layouts]).classes
    return DetectionMetrics(classes, sorted(set(all_classes) - set(names)))


def _to_coco(corpus: Corpus, names: list[str]) -> COCO:
    layouts = corpus.layouts
    label_by_key = {get_class_key(name): label for label, name in enumerate(names)}
    ids = [label_by_key.get(get_class_key(name), -1) for name in layouts.classes]
    columns = {
        "id": np.arange(1, len(layouts.labels) + 1),  # pycocotools takes id 0 for "no match"
        "image_id": layouts.box_page_indices,
        "category_id": np.array(ids, np.int64)[layouts.labels],
        "bbox": np.hstack([layouts.boxes[:, :2], compute_sizes(layouts.boxes)]),
        "area": compute_areas(layouts.boxes),
        "iscrowd": corpus.get_box_field("crowd"),
        "score": corpus.get_box_field("scores"),
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    coco = COCO()
    coco.dataset = {
        "images": [{"id": page} for page in range(len(corpus))],
        "categories": [{"id": label} for label in range(len(names))],
        "annotations": [dict(zip(columns, row, strict=True)) for row in rows],
    }
    coco.createIndex()
    return coco


def _collect_matches(pages: list[dict[str, Any] | None]) -> Matches:
    boxes, rows = np.zeros(len(pages)), [np.zeros((0, 3))]
    for index, page in enumerate(pages):
        if page:
            boxes[index] = np.count_nonzero(np.asarray(page["gtIgnore"]) == 0)
            columns = [page["dtScores"], np.full(len(page["dtScores"]), index), page["dtMatches"][0] > 0]
            rows.append(np.column_stack(columns)[~page["dtIgnore"][0].astype(bool)])
    table = np.concatenate(rows)
    table = table[np.argsort(-table[:, 0], kind="stable")]
    return Matches(table[:, 1].astype(np.int64), table[:, 2], boxes)
