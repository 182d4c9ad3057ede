import msgspec
import numpy as np
import pytest
import torch

from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import Detector
from layoutsynth.detect.data.transforms import load_network_input
from layoutsynth.detect.modeling.network import DetectorModel
from layoutsynth.detect.modeling.quantization import Int8Conv2d, quantize_network, supports_int8
from layoutsynth.detect.presets import PRESETS
from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from layoutsynth.render import render
from layoutsynth.runtime.executors import SerialExecutor

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not supports_int8(CPU), reason="int8 requires an x86 CPU")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("quantization") / "pages"
    boxes = [[70, 80, 540, 240], [110, 290, 500, 470], [70, 520, 540, 700]]
    layouts = Layouts.from_pages([(boxes, [0, 1, 0]), ([], [])], (612, 792), ["paragraph", "table"])
    render(layouts, directory, executor=SerialExecutor())
    return read_dataset(directory)


def compute_relative_error(actual, expected):
    return float((actual - expected).norm() / expected.norm())


def test_int8_detections_match_the_float_ones_and_leave_the_detector_unchanged(pages):
    detector = Detector.load("base")
    initial_hash = detector.compute_hash()
    quantized = detector.detect(pages, min_score=0.7)
    exact = detector.detect(pages, min_score=0.7, precision="float")
    assert exact.layouts.counts[0] >= 3
    assert not np.array_equal(quantized.scores, exact.scores)
    actual_boxes, expected_boxes = (
        np.sort(corpus.layouts.page(0)[0], axis=0) for corpus in (quantized, exact)
    )
    np.testing.assert_allclose(actual_boxes, expected_boxes, atol=4)
    assert detector.compute_hash() == initial_hash


def test_detections_of_a_page_do_not_depend_on_the_other_pages(pages):
    detector = Detector.load("base")
    alone = detector.detect(pages.take([0]))
    np.testing.assert_array_equal(detector.detect(pages).take([0]).scores, alone.scores)


def test_quantized_network_is_reused_until_its_weights_change():
    network = Detector.load("base").network
    quantized_network = quantize_network(network)
    assert quantize_network(network) is quantized_network
    network.backbone.resnet.layer2[0].conv1.weight.data *= 2
    assert quantize_network(network) is not quantized_network


def test_unavailable_precision_is_rejected(pages, monkeypatch):
    detector = Detector.load("base")
    with pytest.raises(InputError, match="choose from auto, float, int8"):
        detector.detect(pages, precision="int4")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    with pytest.raises(InputError, match=r"choose from auto, float$"):
        detector.detect(pages, precision="int8")
    np.testing.assert_array_equal(
        detector.detect(pages).scores, detector.detect(pages, precision="float").scores
    )


@torch.inference_mode()
def test_bottleneck_blocks_are_quantized(pages):
    torch.manual_seed(0)
    config = msgspec.structs.replace(PRESETS["standard"].config, stage_count=2, strides=(4, 8, 32))
    network = DetectorModel(config, [np.zeros((1, 4))] * 3, class_count=2).eval()
    quantized_resnet = quantize_network(network).backbone.resnet
    assert sum(isinstance(module, torch.nn.Conv2d) for module in quantized_resnet.modules()) == 1  # the stem
    images = load_network_input(pages, [0], (64, 96), CPU)
    assert compute_relative_error(quantized_resnet(images), network.backbone.resnet(images)) < 0.1


@pytest.mark.parametrize("value", [0, 1e-3, 1e4])
@torch.inference_mode()
def test_largest_weights_do_not_overflow_on_a_constant_input(value):
    conv = torch.nn.Conv2d(32, 16, 3, padding=1)
    torch.nn.init.ones_(conv.weight)
    norm = torch.nn.BatchNorm2d(16).eval()
    x = torch.full((1, 32, 8, 8), float(value))
    assert compute_relative_error(Int8Conv2d(conv, norm)(x), norm(conv(x))) < 1e-4
