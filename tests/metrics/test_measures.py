from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from layoutsynth import metrics
from layoutsynth.core.layouts import Layouts
from layoutsynth.formats import read_dataset
from layoutsynth.metrics.gate.corruptions import jitter_edges
from layoutsynth.metrics.measures.classifier import compute_page_features
from layoutsynth.metrics.measures.distributions import compute_class_deficit
from tests.support.layouts import build_page, generate_articles


def test_page_metrics_match_manual_calculation():
    colliding = build_page(("a", 0, 0, 50, 40), ("b", 40, 30, 100, 90), size=(100, 100))
    nested = build_page(("a", 0, 0, 100, 100), ("b", 0, 20, 30, 50), size=(100, 200))
    pages = Layouts.concatenate(
        [build_page(), colliding, build_page(("a", 0, 0, 51, 255)), nested, build_page()]
    )
    assert metrics.coverage(pages) == pytest.approx([0, 56, 20, 54.5, 0])
    assert metrics.overlap(pages) == pytest.approx([0, 1, 0, 4.5, 0])
    assert metrics.alignment(pages) == pytest.approx([0, -100 * np.log(0.7), 0, 0, 0])
    assert metrics.collisions(pages).tolist() == [0, 100, 0, 0, 0]
    assert metrics.misaligned(pages).tolist() == [0, 100, 0, 0, 0]


def test_publaynet_coverage_matches_published_value(real_data):
    layouts = read_dataset(real_data("publaynet") / "layouts" / "val.json.gz").layouts
    assert metrics.coverage(layouts).mean() == pytest.approx(56.09, abs=0.5)
    assert metrics.overlap(layouts).mean() == pytest.approx(0.03, abs=0.01)


def test_docsim_matches_manual_calculation():
    a = build_page(("a", 0, 0, 40, 10), size=(100, 100))
    b = build_page(
        ("a", 25, 40, 75, 50), ("b", 0, 0, 40, 10), size=(100, 100)
    )  # centers 0.5 apart, 0.1 wider
    assert metrics.docsim(a, b) == pytest.approx(0.2 * 2 ** (-0.5 - 0.2) / 2)
    assert metrics.docsim(a, build_page()) == 0


def test_set_docsim_matches_exhaustive_assignment():
    def compute_page_docsim(page_a, page_b):
        boxes_a = page_a.normalized_boxes[:, None]
        boxes_b = page_b.normalized_boxes
        sizes_a = boxes_a[..., 2:] - boxes_a[..., :2]
        sizes_b = boxes_b[..., 2:] - boxes_b[..., :2]
        center_offsets = boxes_a[..., :2] + sizes_a / 2 - boxes_b[..., :2] - sizes_b / 2
        weights = np.sqrt(np.minimum(sizes_a.prod(-1), sizes_b.prod(-1)))
        weights *= 2 ** (-np.linalg.norm(center_offsets, axis=-1) - 2 * np.abs(sizes_a - sizes_b).sum(-1))
        weights[page_a.labels[:, None] != page_b.labels] = 0
        return weights[linear_sum_assignment(weights, maximize=True)].sum() / max(weights.shape)

    a, b = generate_articles(45, 0), generate_articles(35, 1)
    scores = np.array([[compute_page_docsim(a.take([i]), b.take([j])) for j in range(35)] for i in range(45)])
    assert metrics.docsim(a, b) == pytest.approx(scores[linear_sum_assignment(scores, maximize=True)].mean())


def test_max_iou_compares_only_pages_with_equal_class_counts():
    a = build_page(("a", 0, 0, 10, 10), ("b", 0, 20, 10, 30))
    b = build_page(("b", 0, 20, 10, 25), ("a", 0, 0, 10, 10))
    assert metrics.max_iou(a, Layouts.concatenate([build_page(("a", 0, 0, 10, 10)), b])) == pytest.approx(
        0.75
    )
    assert metrics.max_iou(a, build_page(("a", 0, 0, 10, 10))) is None


def test_wasserstein_boxes_matches_manual_calculation():
    a = build_page(("a", 0, 0, 20, 20), ("a", 40, 0, 60, 20), size=(100, 100))
    b = build_page(("a", 20, 0, 40, 60), size=(100, 100))
    # Center x moves by 0.2, center y by 0.2, the width by 0 and the height by 0.4.
    assert metrics.wasserstein_boxes(a, b) == pytest.approx(0.8 / 4)
    assert metrics.wasserstein_boxes(a, build_page()) == 1
    assert metrics.wasserstein_boxes(build_page(), build_page()) == 0


def test_class_metrics_match_manual_calculation():
    two_classes = build_page(("a", 0, 0, 9, 9), ("b", 0, 0, 9, 9))
    one_class = build_page(("b", 0, 0, 9, 9))
    assert metrics.wasserstein_classes(two_classes, one_class) == 1
    assert compute_class_deficit(one_class, Layouts.concatenate([two_classes, one_class])) == pytest.approx(
        50
    )
    assert compute_class_deficit(two_classes, one_class) == 0


def build_column(x_offset=0, box_count=4, reverse=False):
    boxes = [("a", 10 + x_offset, 40 * row, 99, 40 * row + 30) for row in range(box_count)]
    return build_page(*sorted(boxes, reverse=reverse))


@pytest.mark.parametrize(
    ("options", "expected", "expected_with_leave_one_out"),
    [
        ({"reverse": True}, True, False),
        ({"x_offset": 5}, True, True),
        ({"x_offset": 6}, False, False),
        ({"box_count": 3}, True, False),
        ({"box_count": 3, "x_offset": 1}, False, False),
        ({"box_count": 5}, False, False),
    ],
)
def test_near_copies_match_definition(options, expected, expected_with_leave_one_out):
    train = Layouts.concatenate([build_column(), build_column(box_count=3)])
    layouts = build_column(**options)
    assert metrics.near_copies(layouts, train).tolist() == [expected]
    assert metrics.near_copies(layouts, train, leave_one_out=True).tolist() == [expected_with_leave_one_out]


def test_leave_one_out_ignores_only_one_identical_page():
    assert metrics.near_copies(build_column(), build_column().take([0, 0]), leave_one_out=True).all()


def test_auc_detects_jitter_but_not_quantization():
    real, held_out = generate_articles(150, 0), generate_articles(150, 1)
    assert metrics.auc(held_out, real) == pytest.approx(0.5, abs=0.1)
    assert metrics.auc(jitter_edges(held_out, np.random.default_rng(0)), real) > 0.95
    assert metrics.auc(held_out.take(range(4)), real) is None
    quantized = replace(real, boxes=np.rint(real.normalized_boxes * 255) / 255 * [600, 800, 600, 800])
    assert np.array_equal(
        compute_page_features(real), compute_page_features(replace(quantized, boxes=quantized.boxes.round(2)))
    )


def test_metrics_ignore_case_of_class_names():
    real = generate_articles(40, 0)
    uppercased = replace(real, classes=tuple(name.upper() for name in real.classes))
    expected = metrics.score(real, real, real).to_dict()
    actual = metrics.score(uppercased, real, real).to_dict()
    assert expected["metrics"]["near_copies"]["value"] > 50
    assert actual["metrics"] == expected["metrics"]
    assert actual["notes"] == expected["notes"]
