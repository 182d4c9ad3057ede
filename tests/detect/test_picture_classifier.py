from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import Detector, TrainSettings, class_matching, train
from layoutsynth.detect.adaptation import adapt_detector
from layoutsynth.detect.data.transforms import collate_images, load_page, warp_to_canvas
from layoutsynth.detect.engines.base import Detections
from layoutsynth.detect.engines.torchvision_engine import TorchvisionEngine
from layoutsynth.detect.modeling import crop_encoder, network
from layoutsynth.detect.picture_training import find_picture_classes
from layoutsynth.formats import read_dataset
from layoutsynth.render import RenderSettings, render
from layoutsynth.runtime.executors import SerialExecutor

CPU = torch.device("cpu")
BOXES = [
    [40, 40, 280, 250],
    [330, 40, 570, 250],
    [40, 300, 570, 480],
    [40, 530, 280, 740],
    [330, 530, 570, 740],
]
LABELS = [0, 1, 2, 1, 0]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pictures")
    layouts = Layouts.from_pages([(BOXES, LABELS)] * 4, (612, 792), ["a", "b", "c"])
    settings = RenderSettings(content_kinds={"a": "map", "b": "photograph", "c": "paragraph"})
    render(layouts, directory, settings=settings, executor=SerialExecutor())
    return read_dataset(directory)


@pytest.fixture(scope="module")
def detector(pages):
    return adapt_detector(Detector.load("base"), pages.take(range(3)), 288, "torchvision", CPU)


def test_pictures_are_recognized_without_class_names(detector):
    assert detector.metadata.picture_classes == ("a", "b")


def test_single_picture_class_needs_no_classifier(detector, pages):
    affinities = torch.tensor([[0.9, 0, 0.1], [0.2, 0.1, 0.7], [0, 0, 1]])
    assert find_picture_classes(pages.layouts, affinities, detector.metadata) == ()


@torch.no_grad()
def test_ambiguous_pictures_get_their_true_class_and_other_scores_are_kept(detector, pages):
    canvas = detector.metadata.canvas
    image = collate_images([warp_to_canvas(load_page(pages, 3, canvas), canvas)], CPU)
    page_boxes = torch.tensor(pages.layouts.normalized_boxes[-5:] * np.tile(canvas, 2)).float()
    # Boxes 0 and 1 favor the wrong class, box 2 is text, and box 3 has the wrong class but no competitor.
    box_indices = [0, 0, 1, 1, 2, 3]
    labels = torch.tensor([1, 0, 0, 1, 2, 0])
    scores = torch.tensor([0.6, 0.3, 0.5, 0.2, 0.45, 0.4])
    result = detector.picture_classifier.eval()(image, Detections(page_boxes[box_indices], labels, scores))
    assert result.labels[:4].tolist() == [0, 1, 2, 0]
    torch.testing.assert_close(result.boxes[:4], page_boxes[:4])
    torch.testing.assert_close(result.scores[2:4], scores[4:])
    assert result.scores.sum().item() == pytest.approx(scores.sum().item(), abs=0.02)


def test_classifier_is_stored_with_the_detector(detector, tmp_path):
    detector.save(tmp_path)
    reloaded = Detector.load(tmp_path)
    assert reloaded.metadata == detector.metadata
    expected_weights = detector.picture_classifier.state_dict()
    torch.testing.assert_close(reloaded.picture_classifier.state_dict(), expected_weights, atol=0, rtol=0)
    assert replace(detector, picture_classifier=None).compute_hash() != detector.compute_hash()


def test_fine_tuning_continues_from_the_stored_classifier(detector, pages, monkeypatch):
    monkeypatch.delattr(crop_encoder.CropEncoder, "load_pretrained_weights")
    weight = detector.picture_classifier.logits.weight
    tuned = adapt_detector(detector, pages.take([3]), None, "torchvision", CPU)
    assert (tuned.picture_classifier.logits.weight - weight).norm() < 0.3 * weight.norm()


def test_pages_of_the_classifier_are_signed(detector, pages, monkeypatch):
    monkeypatch.setattr(class_matching, "MAX_PAGE_COUNT", 1)
    tuned, _ = train(
        [pages.take([0])], TrainSettings(steps=1), reference=pages.take(range(3)), start=detector
    )
    assert tuned.find_training_pages(pages).tolist() == [True, True, True, False]


@torch.no_grad()
def test_encoder_matches_the_reference_implementation(detector, monkeypatch):
    transformers = pytest.importorskip("transformers")
    from layoutsynth.storage.downloads import download_model

    monkeypatch.setattr(crop_encoder, "create_autocast", nullcontext)
    directory = download_model(crop_encoder.REPOSITORY, ["config.json", "model.safetensors"])
    crops = 255 * torch.rand(2, 3, 112, 112, generator=torch.Generator().manual_seed(0))
    pixel_values = (crops - network.IMAGENET_MEAN) / network.IMAGENET_STD
    expected = transformers.Dinov2Model.from_pretrained(directory)(pixel_values).pooler_output
    features = detector.picture_classifier.encoder.eval()(crops)[:, : crop_encoder.WIDTH]
    torch.testing.assert_close(features, expected, atol=0.1, rtol=0)


def test_exported_graph_matches_with_and_without_ambiguous_pictures(detector, pages, monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime")
    from layoutsynth.detect.onnx_export.resizing import build_resizing_model
    from layoutsynth.detect.onnx_export.writer import build_onnx_model

    for module in network, crop_encoder:
        monkeypatch.setattr(module, "create_autocast", nullcontext)
    encoder = detector.picture_classifier.encoder
    monkeypatch.setattr(encoder, "layers", encoder.layers[:1])  # tracing all twelve is slow
    session = onnxruntime.InferenceSession(build_onnx_model(detector).SerializeToString())
    resizer = onnxruntime.InferenceSession(build_resizing_model(detector.metadata.canvas).SerializeToString())
    page = pages.load_image(3)
    blend = (page // 2 + page[:, ::-1] // 2).astype(np.uint8)  # each picture is half a map
    is_rescored = []
    for image in blend, np.full_like(page, 255):
        canvas_image = torch.from_numpy(resizer.run(None, {"image": image})[0])
        with torch.inference_mode():
            [detections] = TorchvisionEngine(detector.network.eval()).detect(canvas_image)
            expected = detector.picture_classifier(canvas_image, detections)
        scores = session.run(["scores"], {"image": image})[0]
        np.testing.assert_allclose(scores, expected.scores.numpy(), atol=1e-3)
        is_rescored.append(not torch.equal(expected.scores, detections.scores))
    assert is_rescored == [True, False]
