from dataclasses import replace

import numpy as np
import pytest

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.error_analysis import analyze_errors
from layoutsynth.detect.error_types import ErrorType
from layoutsynth.detect.evaluation import evaluate
from layoutsynth.report.error_sections import ERROR_DESCRIPTIONS

CLASSES = ["text", "table"]


def build_corpus(*pages, scores=None):
    """Build pages of full-width boxes, each given as (top, bottom, class name)."""
    layouts = Layouts.from_pages(
        [
            ([[0, top, 100, bottom] for top, bottom, _ in page], [CLASSES.index(box[2]) for box in page])
            for page in pages
        ],
        (100, 1000),
        CLASSES,
    )
    scores = np.ones(len(layouts.labels)) if scores is None else np.array(scores)
    return replace(Corpus.from_layouts(layouts), scores=scores)


def build_text_page(*spans):
    return [(top, bottom, "text") for top, bottom in spans]


@pytest.mark.parametrize(
    ("true_spans", "detected_spans", "expected_errors"),
    [
        ([(0, 100)], [(5, 100)], {}),
        ([(0, 100)], [], {"missed": 1}),
        ([], [(0, 100)], {"spurious": 1}),
        ([(0, 100)], [(200, 300)], {"missed": 1, "spurious": 1}),
        ([(0, 100)], [(60, 160)], {"badly placed": 1}),
        ([(0, 100)], [(0, 100), (0, 100)], {"duplicate": 1}),
        ([(0, 100)], [(0, 100), (10, 30)], {"duplicate": 1}),
        ([(0, 100)], [(0, 30), (35, 65), (70, 100)], {"split": 1}),
        ([(0, 100)], [(0, 60), (65, 100)], {"split": 1}),
        ([(0, 40), (60, 100)], [(0, 100)], {"merged": 1}),
        ([(0, 60), (65, 100)], [(0, 100)], {"merged": 1}),
        ([(0, 100), (10, 30)], [(0, 100)], {"missed": 1}),
    ],
)
def test_errors_are_classified(true_spans, detected_spans, expected_errors):
    analysis = analyze_errors(
        build_corpus(build_text_page(*detected_spans)), build_corpus(build_text_page(*true_spans))
    )
    assert {name: count for name, count in analysis.count_errors().items() if count} == expected_errors


def test_report_describes_every_error_type():
    assert list(ERROR_DESCRIPTIONS) == list(ErrorType)


def test_confusion_matrix_and_worst_page_show_a_wrong_class_and_a_duplicate():
    ground_truth = build_corpus(
        [(0, 100, "text")], [(0, 100, "text"), (200, 300, "table"), (500, 600, "table")]
    )
    detections = build_corpus([(0, 100, "text")], build_text_page((0, 100), (0, 90), (200, 300)))
    analysis = analyze_errors(detections, ground_truth)
    assert analysis.compute_confusion_matrix().tolist() == [[2, 0, 0], [1, 0, 1], [1, 0, 0]]
    assert analysis.compute_precision_and_recall() == (0.5, 0.5)
    pages, captions = analysis.select_worst_pages(1)
    assert pages.file_names == ground_truth.file_names[1:]
    assert pages.layouts.count_boxes_per_class() == {
        "true positive": 1,
        "false positive": 2,
        "false negative": 2,
    }
    assert captions == [
        "label table: wrong class",
        "label table: missed",
        "text 1.00",
        "text 1.00: duplicate",
        "text 1.00: wrong class",
    ]


@pytest.mark.parametrize(
    ("scores", "expected_threshold"), [([0.9, 0.22, 0.12], 0.2), ([0.9, 0.88, 0.72], 0.75), ([1, 1, 0], 0.5)]
)
def test_threshold_maximizes_f1_and_is_nearest_to_the_default(scores, expected_threshold):
    detections = build_corpus(build_text_page((0, 100), (200, 300), (500, 600)), scores=scores)
    analysis = analyze_errors(detections, build_corpus(build_text_page((0, 100), (200, 300))))
    assert analysis.score_threshold == expected_threshold
    assert analysis.compute_precision_and_recall() == (1, 1)


def test_matches_agree_with_pycocotools_despite_crowds():
    rng = np.random.default_rng(0)

    def generate_page():
        tops = rng.uniform(0, 600, 12)
        return list(zip(tops, tops + rng.uniform(40, 200, 12), rng.choice(CLASSES, 12), strict=True))

    ground_truth = replace(build_corpus(*(generate_page() for _ in range(10))), crowd=rng.random(120) < 0.1)
    detections = build_corpus(*(generate_page() for _ in range(10)), scores=rng.random(120))
    results = evaluate(detections, ground_truth).classes.values()
    is_correct = np.concatenate([result.matches.is_correct for result in results])
    assert 0 < is_correct.sum() < len(is_correct) < 120
    expected = is_correct.mean(), is_correct.sum() / sum(result.box_count for result in results)
    assert analyze_errors(detections, ground_truth, 0).compute_precision_and_recall() == pytest.approx(
        expected
    )
