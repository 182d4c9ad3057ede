import torch

from layoutsynth.core.boxes import compute_pairwise_iou
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import Detector, TrainSettings, train
from layoutsynth.formats import read_dataset
from layoutsynth.render import render
from layoutsynth.runtime.executors import SerialExecutor
from tests.support.striped_pages import write_striped_dataset


def test_base_detects_a_paragraph_and_a_table_without_training(cli, tmp_path):
    boxes = [[70, 80, 540, 240], [110, 290, 500, 470], [70, 520, 540, 700]]
    layouts = Layouts.from_pages([(boxes, [0, 1, 0])], (612, 792), ["paragraph", "table"])
    render(layouts, tmp_path / "pages", executor=SerialExecutor())
    output_path = tmp_path / "detections.json"
    assert cli("detect", "base", tmp_path / "pages" / "images", "--out", output_path).status == 0
    expected = read_dataset(tmp_path / "pages").layouts
    detected = read_dataset(output_path).layouts
    ious = compute_pairwise_iou(expected.boxes, detected.boxes)
    assert ious.max(axis=1).min() > 0.7
    names = [detected.classes[label] for label in detected.labels[ious.argmax(axis=1)]]
    assert names == ["paragraph", "table", "paragraph"]


def test_only_the_pretrained_detector_defaults_to_int8(tmp_path):
    pages = read_dataset(write_striped_dataset(tmp_path / "pages", 2))
    detector, _ = train([pages], TrainSettings(steps=1, resolution=64))
    assert Detector.load("base").metadata.uses_int8
    assert not detector.metadata.uses_int8


def test_training_starts_from_base_even_beside_a_detector_of_that_name(tmp_path, monkeypatch):
    base = Detector.load("base")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "model.json").touch()
    pages = read_dataset(write_striped_dataset(tmp_path / "pages", 2))
    settings = TrainSettings(steps=1, learning_rate=1e-9, resolution=96, classify_pictures=False)
    detector, _ = train([pages], settings)
    torch.testing.assert_close(detector.network.backbone.state_dict(), base.network.backbone.state_dict())
