import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import evaluate
from layoutsynth.errors import InputError
from layoutsynth.experiment import bootstrap
from layoutsynth.formats import write_coco


def build_ground_truth(pages, boxes, seed=0):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 900, (pages, boxes, 2))
    all_boxes = np.concatenate([corners, corners + rng.uniform(20, 90, corners.shape)], axis=-1).round(1)
    layouts = Layouts.from_pages(
        list(zip(all_boxes, rng.integers(2, size=(pages, boxes)), strict=True)), (1000, 1000), "abc"
    )
    return Corpus.from_layouts(layouts)


def simulate_detections(ground_truth, error, seed=1):
    rng, boxes = np.random.default_rng(seed), ground_truth.layouts.boxes
    moved = (boxes + np.tile(rng.normal(0, error, (len(boxes), 2)), 2)).round(1)
    return replace(
        ground_truth,
        layouts=replace(ground_truth.layouts, boxes=moved),
        scores=rng.random(len(boxes)),
        crowd=None,
    )


def test_metrics_match_pycocotools_on_written_files(tmp_path):
    ground_truth = build_ground_truth(12, 8)
    ground_truth = replace(ground_truth, crowd=np.arange(96) % 10 == 0)
    detections = simulate_detections(ground_truth, 8)
    write_coco(ground_truth, tmp_path / "ground_truth.json")
    write_coco(detections, tmp_path / "detections.json")
    coco = COCO(tmp_path / "ground_truth.json")
    reference = COCOeval(
        coco, coco.loadRes(json.loads((tmp_path / "detections.json").read_text())["annotations"]), "bbox"
    )
    reference.evaluate(), reference.accumulate(), reference.summarize()
    metrics = evaluate(detections, ground_truth)
    assert 0.2 < metrics.map50 < 0.9
    assert (metrics.map, metrics.map50) == pytest.approx(reference.stats[:2])
    assert metrics.skipped_classes == ["c"]


def test_recall_is_not_capped_on_crowded_pages():
    ground_truth = build_ground_truth(1, 300)
    assert evaluate(simulate_detections(ground_truth, 0), ground_truth).map50 == pytest.approx(1)


def test_classes_are_matched_by_name():
    ground_truth = build_ground_truth(3, 5)
    detections = simulate_detections(ground_truth, 0)
    assert evaluate(
        replace(detections, layouts=detections.layouts.with_classes("CBA")), ground_truth
    ).map == pytest.approx(1)
    with pytest.raises(InputError, match="rename the classes"):
        evaluate(
            replace(detections, layouts=replace(detections.layouts, classes=("x", "y", "z"))), ground_truth
        )


def test_no_detections_score_zero():
    ground_truth = build_ground_truth(3, 5)
    empty = evaluate(simulate_detections(ground_truth, 0).filter_boxes(np.zeros(15, bool)), ground_truth)
    assert empty.map50 == empty.compute_weighted_map50(np.ones(3)) == 0


def test_page_weights_equal_page_repetition():
    ground_truth = build_ground_truth(6, 8)
    detections, page_weights = simulate_detections(ground_truth, 9), np.array([2, 0, 1, 3, 0, 1])
    repeated = np.repeat(np.arange(6), page_weights)
    expected = evaluate(detections.take(repeated), ground_truth.take(repeated)).map50
    assert evaluate(detections, ground_truth).compute_weighted_map50(page_weights) == pytest.approx(expected)


def compute_interval(first, second, documents):
    return bootstrap.compute_paired_bootstrap_interval(
        *([metrics.compute_weighted_map50 for metrics in side] for side in (first, second)), documents
    )


def test_interval_separates_real_difference_from_variance(monkeypatch):
    monkeypatch.setattr(bootstrap, "BOOTSTRAP_SAMPLE_COUNT", 300)
    ground_truth, documents = build_ground_truth(40, 6), np.arange(40) // 2
    noisy = [evaluate(simulate_detections(ground_truth, 9, seed), ground_truth) for seed in range(60)]
    accurate = evaluate(simulate_detections(ground_truth, 4), ground_truth)
    low, high = compute_interval(noisy[:1], [accurate], documents)
    assert 0 < low < accurate.map50 - noisy[0].map50 < high
    null_intervals = [
        compute_interval([a], [b], documents) for a, b in zip(noisy[::2], noisy[1::2], strict=True)
    ]
    assert sum(low < 0 < high for low, high in null_intervals) >= 26


def test_seed_variance_widens_interval(monkeypatch):
    monkeypatch.setattr(bootstrap, "BOOTSTRAP_SAMPLE_COUNT", 200)
    ground_truth, documents = build_ground_truth(40, 6), np.arange(40) // 2
    noisy, baseline, accurate = (
        evaluate(simulate_detections(ground_truth, jitter), ground_truth) for jitter in (10, 9, 4)
    )
    assert compute_interval([baseline] * 3, [accurate] * 3, documents) == pytest.approx(
        compute_interval([baseline], [accurate], documents)
    )
    low, high = compute_interval([baseline] * 3, [accurate, accurate, noisy], documents)
    assert low < 0 < (2 * accurate.map50 + noisy.map50) / 3 - baseline.map50 < high
