"""A detector's score threshold, and its errors at that threshold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_pairwise_intersection
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.error_types import MATCH_IOU, ErrorType, PageBoxes, PageErrors, match_by_class

DEFAULT_SCORE_THRESHOLD = 0.5
SCORE_THRESHOLDS = (np.arange(1, 20) / 20).tolist()  # A finer grid would overfit a few test pages.
OUTCOMES = ("true positive", "false positive", "false negative")


@dataclass(frozen=True, kw_only=True)
class ErrorAnalysis:
    """The detections that score at least `score_threshold`, matched one to one with the ground truth."""

    score_threshold: float
    classes: Sequence[str]
    ground_truth: Corpus
    pages: list[PageErrors]

    def count_errors(self) -> dict[ErrorType, int]:
        counts = Counter(error for page in self.pages for error in page.errors)
        return {error_type: counts[error_type] for error_type in ErrorType}

    def compute_confusion_matrix(self) -> np.ndarray:
        """Return counts by true class (rows) and detected class. The last index means no match."""
        matrix = np.zeros((len(self.classes) + 1, len(self.classes) + 1), np.int64)
        for page in self.pages:
            for true_label, detected_label in page.iterate_label_pairs(len(self.classes)):
                matrix[true_label, detected_label] += 1
        return matrix

    def compute_precision_and_recall(self) -> tuple[float, float]:
        """Return both over the boxes of all classes. Without detections, the precision is 0."""
        correct_count = sum(len(page.correct_pairs) for page in self.pages)
        detection_count = sum(len(page.boxes.labels) for page in self.pages)
        box_count = sum(len(page.boxes.true_labels) for page in self.pages)
        return correct_count / max(1, detection_count), correct_count / max(1, box_count)

    def select_worst_pages(self, page_count: int) -> tuple[Corpus, list[str]]:
        """Return the pages with the most errors, whose classes are `OUTCOMES`, and a caption for each box."""
        page_indices = np.argsort([-len(page.errors) for page in self.pages], kind="stable")[:page_count]
        outcome_pages = []
        captions = []
        for page_index in page_indices:
            rows = list(self._describe_boxes(self.pages[page_index]))
            outcome_pages.append(([row[0] for row in rows], [OUTCOMES.index(row[1]) for row in rows]))
            captions += [row[2] for row in rows]
        pages = self.ground_truth.take(page_indices)
        layouts = Layouts.from_pages(outcome_pages, pages.layouts.sizes, OUTCOMES)
        return Corpus(layouts, pages.file_names, pages.documents, pages.images), captions

    def _describe_boxes(self, page: PageErrors) -> Iterator[tuple[np.ndarray, str, str]]:
        """Yield the box, outcome and caption of each false negative and each detection."""
        boxes = page.boxes
        for index, error in page.box_errors.items():
            caption = f"label {self.classes[boxes.true_labels[index]]}: {error}"
            yield boxes.true_boxes[index], "false negative", caption
        for index, box in enumerate(boxes.boxes):
            caption = f"{self.classes[boxes.labels[index]]} {boxes.scores[index]:.2f}"
            if index in page.detection_errors:
                yield box, "false positive", f"{caption}: {page.detection_errors[index]}"
            else:
                yield box, "true positive", caption


def analyze_errors(
    detections: Corpus, ground_truth: Corpus, score_threshold: float | None = None
) -> ErrorAnalysis:
    """Classify the errors at `score_threshold`, which by default is the one with the highest F1."""
    combined = Layouts.concatenate([ground_truth.layouts, detections.layouts])  # It aligns the labels.
    pages = [_read_page(combined, detections, ground_truth, index) for index in range(len(ground_truth))]
    if score_threshold is None:
        score_threshold = _select_score_threshold(pages)
    return ErrorAnalysis(
        score_threshold=score_threshold,
        classes=combined.classes,
        ground_truth=ground_truth,
        pages=[PageErrors(page.take_detections(page.scores >= score_threshold)) for page in pages],
    )


def _read_page(combined: Layouts, detections: Corpus, ground_truth: Corpus, page_index: int) -> PageBoxes:
    """Return one page. As in COCO's metrics, unmatched detections inside a crowd box are ignored."""
    true_boxes, true_labels = combined.page(page_index)
    boxes, labels = combined.page(len(ground_truth) + page_index)
    is_crowd = ground_truth.take([page_index]).get_box_field("crowd")
    scores = detections.take([page_index]).get_box_field("scores")
    page = PageBoxes(
        true_boxes=true_boxes[~is_crowd],
        true_labels=true_labels[~is_crowd],
        boxes=boxes,
        labels=labels,
        scores=scores,
    ).take_detections(np.argsort(-scores, kind="stable"))
    intersections = compute_pairwise_intersection(page.boxes, true_boxes[is_crowd])
    is_inside = intersections >= MATCH_IOU * compute_areas(page.boxes)[:, None]
    is_kept = ~(is_inside & (page.labels[:, None] == true_labels[is_crowd])).any(axis=1)
    is_kept[list(match_by_class(page))] = True
    return page.take_detections(is_kept)


def _select_score_threshold(pages: Sequence[PageBoxes]) -> float:
    """Return the threshold with the highest F1. Of several, return the one nearest to the default."""
    scores = np.concatenate([page.scores for page in pages])
    # Matching goes by descending score, so a threshold does not change the matches above it.
    correct_scores = np.concatenate([page.scores[list(match_by_class(page))] for page in pages])
    box_count = sum(len(page.true_labels) for page in pages)

    def compute_f1(threshold: float) -> float:
        detection_count = np.count_nonzero(scores >= threshold)
        return (
            2 * int(np.count_nonzero(correct_scores >= threshold)) / max(1, box_count + int(detection_count))
        )

    return max(
        SCORE_THRESHOLDS,
        key=lambda threshold: (compute_f1(threshold), -abs(threshold - DEFAULT_SCORE_THRESHOLD)),
    )
