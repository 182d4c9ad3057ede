import json
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from layoutsynth import Detector, Layouts, evaluate, read_dataset
from layoutsynth.cli.main import main
from layoutsynth.detect.data.transforms import load_page, warp_to_canvas
from layoutsynth.detect.engines.torchvision_engine import TorchvisionEngine
from layoutsynth.detect.modeling import network
from layoutsynth.formats.page_sources import read_page_sources
from tests.support.striped_pages import write_striped_dataset

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")


@pytest.fixture(scope="module")
def export_directory(released_models, tmp_path_factory):
    directory = tmp_path_factory.mktemp("exported")
    detector_directory = released_models / "trained-detector"
    assert main(["export", str(detector_directory), "--format", "onnx", "--out", str(directory)]) == 0
    return directory


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    return write_striped_dataset(tmp_path_factory.mktemp("data"), 4, seed=5)


@pytest.mark.parametrize("size", [(1, 1), (50, 70), (80, 120), (70, 200), (130, 190), (1003, 1301)])
def test_graph_resizes_as_the_detector_does(size):
    from layoutsynth.detect.onnx_export.resizing import build_resizing_model

    canvas = 64, 96
    noise = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
    image = np.array(Image.fromarray(noise).resize(size, Image.Resampling.NEAREST))
    session = onnxruntime.InferenceSession(build_resizing_model(canvas).SerializeToString())
    resized, _ = session.run(None, {"image": image})
    expected = warp_to_canvas(load_page(read_page_sources(image), 0, canvas), canvas)
    assert np.abs(resized[0].transpose(1, 2, 0) - expected).mean() < 1


def test_exported_model_has_the_map_of_the_detector(export_directory, released_models, dataset_directory):
    pages = read_dataset(dataset_directory)
    session = onnxruntime.InferenceSession(export_directory / "model.onnx")
    outputs = [
        session.run(["boxes", "labels", "scores"], {"image": pages.load_image(index)})
        for index in range(len(pages))
    ]
    classes = json.loads((export_directory / "classes.json").read_text())
    layouts = Layouts.from_pages([output[:2] for output in outputs], pages.layouts.sizes, classes)
    exported = replace(pages, layouts=layouts, scores=np.concatenate([output[2] for output in outputs]))
    expected = Detector.load(released_models / "trained-detector").detect(pages)
    expected_map50 = evaluate(expected, pages).map50
    assert expected_map50 > 0.8
    assert evaluate(exported, pages).map50 == pytest.approx(expected_map50, abs=0.005)


def test_graph_matches_the_engine_on_the_same_canvas(
    export_directory, released_models, dataset_directory, monkeypatch
):
    """A difference of one gray level can change which of two similar boxes is suppressed."""
    from layoutsynth.detect.onnx_export.resizing import build_resizing_model

    monkeypatch.setattr(network, "create_autocast", nullcontext)
    detector = Detector.load(released_models / "trained-detector")
    canvas = detector.metadata.canvas
    image = read_dataset(dataset_directory).load_image(0)
    resizing_session = onnxruntime.InferenceSession(build_resizing_model(canvas).SerializeToString())
    canvas_image, _ = resizing_session.run(None, {"image": image})
    with torch.inference_mode():
        [expected] = TorchvisionEngine(detector.network.eval()).detect(torch.from_numpy(canvas_image))
    boxes, scores, labels = onnxruntime.InferenceSession(export_directory / "model.onnx").run(
        None, {"image": image}
    )
    np.testing.assert_array_equal(labels, expected.labels.numpy())
    np.testing.assert_allclose(scores, expected.scores.numpy(), atol=1e-4)
    scale = np.tile(np.divide(image.shape[1::-1], canvas), 2)
    np.testing.assert_allclose(boxes, expected.boxes.numpy() * scale, atol=0.01)


def test_example_runs_without_layoutsynth(export_directory, dataset_directory):
    example_path = export_directory / "example.py"
    command = [sys.executable, "-I", example_path, dataset_directory / "images" / "5-0.png"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"text", "figure"}
    assert "layoutsynth" not in example_path.read_text()
    assert example_path.read_text() in (export_directory / "README.md").read_text()


def test_missing_extra_is_reported(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    result = cli("export", tmp_path / "detector", "--out", tmp_path / "out")
    assert result.status == 2
    assert "[onnx]" in result.err
