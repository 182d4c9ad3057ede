"""The classification of the errors on one page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_pairwise_intersection, compute_pairwise_iou

MATCH_IOU = 0.5
MIN_BADLY_PLACED_IOU = 0.1
MIN_CONTAINED_FRACTION = 0.8  # of a part's area, inside the box that was split or the detection that merges
MAX_PART_OVERLAP_FRACTION = 0.5


class ErrorType(StrEnum):
    """The values are keys of `report.json`."""

    MISSED = "missed"
    SPURIOUS = "spurious"
    WRONG_CLASS = "wrong class"
    SPLIT = "split"
    MERGED = "merged"
    BADLY_PLACED = "badly placed"
    DUPLICATE = "duplicate"


@dataclass(frozen=True, kw_only=True)
class PageBoxes:
    """The ground truth of one page, and its detections by descending score. Labels index one class list."""

    true_boxes: np.ndarray
    true_labels: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

    def take_detections(self, rows: np.ndarray) -> "PageBoxes":
        return replace(self, boxes=self.boxes[rows], labels=self.labels[rows], scores=self.scores[rows])


def match_by_class(page: PageBoxes) -> dict[int, int]:
    """Return the index of the true box of each correct detection, matched one to one as in COCO's metrics."""
    ious = compute_pairwise_iou(page.boxes, page.true_boxes)
    return _match_greedily(ious, (page.labels[:, None] == page.true_labels) & (ious >= MATCH_IOU))


class PageErrors:
    """The errors on one page. Each false positive and each false negative belongs to exactly one error.

    Attributes:
        correct_pairs: The index of the true box, by the index of a correct detection.
        detection_errors: The error type of each false positive, by index.
        box_errors: The error type of each false negative, by index.
    """

    def __init__(self, boxes: PageBoxes) -> None:
        self.boxes = boxes
        self.correct_pairs = match_by_class(boxes)
        self.errors: list[ErrorType] = []
        self.detection_errors: dict[int, ErrorType] = {}
        self.box_errors: dict[int, ErrorType] = {}
        self._is_detection_unmatched = ~np.isin(np.arange(len(boxes.labels)), list(self.correct_pairs))
        correct_box_indices = list(self.correct_pairs.values())
        self._is_box_unmatched = ~np.isin(np.arange(len(boxes.true_labels)), correct_box_indices)

        # The matrices have one row per detection and one column per true box.
        self._ious = compute_pairwise_iou(boxes.boxes, boxes.true_boxes)
        is_same_class = boxes.labels[:, None] == boxes.true_labels
        max_areas = compute_pairwise_intersection(boxes.boxes, boxes.true_boxes) / MIN_CONTAINED_FRACTION
        is_inside_box = is_same_class & (compute_areas(boxes.boxes)[:, None] <= max_areas)
        contains_box = is_same_class & (compute_areas(boxes.true_boxes) <= max_areas)

        self._confused_pairs = self._add_pairs(ErrorType.WRONG_CLASS, self._ious >= MATCH_IOU)
        self._add_merges(contains_box)
        self._add_splits(is_inside_box)
        is_repeated = ((self._ious >= MATCH_IOU) | is_inside_box) & ~self._is_box_unmatched
        for index in np.flatnonzero(self._is_detection_unmatched & is_repeated.any(axis=1)).tolist():
            self._add_error(ErrorType.DUPLICATE, [index], [])
        self._add_pairs(ErrorType.BADLY_PLACED, is_same_class & (self._ious >= MIN_BADLY_PLACED_IOU))
        for index in np.flatnonzero(self._is_detection_unmatched).tolist():
            self._add_error(ErrorType.SPURIOUS, [index], [])
        for index in np.flatnonzero(self._is_box_unmatched).tolist():
            self._add_error(ErrorType.MISSED, [], [index])

    def iterate_label_pairs(self, no_match_label: int) -> Iterator[tuple[int, int]]:
        """Yield the true and the detected label of each match at `MATCH_IOU`, and of each unmatched box."""
        pairs = self.correct_pairs | self._confused_pairs
        for index, label in enumerate(self.boxes.labels.tolist()):
            yield (int(self.boxes.true_labels[pairs[index]]) if index in pairs else no_match_label), label
        for label in np.delete(self.boxes.true_labels, list(pairs.values())).tolist():
            yield label, no_match_label

    def _add_pairs(self, error_type: ErrorType, is_candidate: np.ndarray) -> dict[int, int]:
        is_available = self._is_detection_unmatched[:, None] & self._is_box_unmatched
        pairs = _match_greedily(self._ious, is_candidate & is_available)
        for detection_index, box_index in pairs.items():
            self._add_error(error_type, [detection_index], [box_index])
        return pairs

    def _add_merges(self, contains_box: np.ndarray) -> None:
        """Find detections that span several boxes. One of those may be large enough to count as correct."""
        for index, is_contained in enumerate(contains_box):
            if index in self.detection_errors:
                continue
            candidates = np.flatnonzero(is_contained & self._is_box_unmatched).tolist()
            if index in self.correct_pairs:
                candidates.append(self.correct_pairs[index])
            parts = _select_disjoint_boxes(self.boxes.true_boxes, candidates)
            if len(parts) > 1:
                self._add_error(ErrorType.MERGED, [index], parts)

    def _add_splits(self, is_inside_box: np.ndarray) -> None:
        """Find boxes with several partial detections. One of those may count as correct."""
        detection_by_box = {box_index: index for index, box_index in self.correct_pairs.items()}
        for index, is_inside in enumerate(is_inside_box.T):
            if index in self.box_errors:
                continue
            candidates = np.flatnonzero(is_inside & self._is_detection_unmatched).tolist()
            if index in detection_by_box:
                candidates.append(detection_by_box[index])
            parts = _select_disjoint_boxes(self.boxes.boxes, candidates)
            if len(parts) > 1:
                self._add_error(ErrorType.SPLIT, parts, [index])

    def _add_error(
        self, error_type: ErrorType, detection_indices: Iterable[int], box_indices: Iterable[int]
    ) -> None:
        self.errors.append(error_type)
        for index in detection_indices:
            if self._is_detection_unmatched[index]:
                self._is_detection_unmatched[index] = False
                self.detection_errors[index] = error_type
        for index in box_indices:
            if self._is_box_unmatched[index]:
                self._is_box_unmatched[index] = False
                self.box_errors[index] = error_type


def _match_greedily(ious: np.ndarray, is_candidate: np.ndarray) -> dict[int, int]:
    """Match each row in turn with the remaining candidate column of highest IoU."""
    remaining_ious = np.where(is_candidate, ious, 0)
    pairs = {}
    for row in np.flatnonzero(is_candidate.any(axis=1)).tolist():
        if remaining_ious[row].any():
            pairs[row] = int(remaining_ious[row].argmax())
            remaining_ious[:, pairs[row]] = 0
    return pairs


def _select_disjoint_boxes(boxes: np.ndarray, indices: list[int]) -> list[int]:
    """Return `indices` without the boxes that lie mostly inside a larger one of them."""
    areas = compute_areas(boxes)
    selected: list[int] = []
    for index in sorted(indices, key=lambda index: -areas[index]):
        intersections = compute_pairwise_intersection(boxes[[index]], boxes[selected])
        if (intersections < MAX_PART_OVERLAP_FRACTION * areas[index]).all():
            selected.append(index)
    return selected
