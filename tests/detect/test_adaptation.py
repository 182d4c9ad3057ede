from dataclasses import replace

import msgspec
import numpy as np
import pytest
import torch

from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import Detector, TrainSettings, evaluate
from layoutsynth.detect.adaptation import adapt_detector, choose_resolution
from layoutsynth.detect.class_matching import match_classes
from layoutsynth.detect.modeling.anchors import adapt_anchors, assign_anchors
from layoutsynth.detect.presets import PRESETS
from layoutsynth.detect.settings import plan_training
from layoutsynth.formats import read_dataset
from tests.support.striped_pages import write_striped_dataset

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def source(released_models):
    return Detector.load(released_models / "trained-detector")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return read_dataset(write_striped_dataset(tmp_path_factory.mktemp("pages"), 6, seed=2))


def rename_classes(corpus, classes):
    return replace(corpus, layouts=replace(corpus.layouts, classes=classes))


def test_classes_are_matched_by_response_even_against_their_names(source, pages):
    assert match_classes(source, rename_classes(pages, ("figure", "b"))) == {"figure": "text", "b": "figure"}


@pytest.mark.parametrize("resolution", [None, 150])
def test_adapted_detector_finds_renamed_classes_without_training(source, pages, resolution):
    renamed = rename_classes(pages, ("a", "b"))
    adapted = adapt_detector(source, renamed.take([0, 1, 2]), resolution, "torchvision", CPU)
    unseen = renamed.take([3, 4, 5])
    assert evaluate(adapted.detect(unseen), unseen).map50 > 0.9


def test_resolution_overrides_the_canvas_of_a_multiscale_detector(source, pages):
    multiscale = replace(source, metadata=msgspec.structs.replace(source.metadata, is_multiscale=True))
    for resolution, expected_side in (256, 256), (None, choose_resolution(pages.layouts)):
        canvas = adapt_detector(multiscale, pages.take([0]), resolution, "torchvision", CPU).metadata.canvas
        assert np.prod(canvas) == pytest.approx(expected_side**2, rel=0.1)


def test_small_boxes_get_a_higher_resolution():
    small, large = (Layouts.from_pages([([0, 0, side, side], [0])], (100, 100), "a") for side in (5, 50))
    assert choose_resolution(small) > choose_resolution(large)


def test_anchors_are_dropped_and_added_for_the_box_sizes():
    strides = (8,)
    anchors = assign_anchors(np.array([[20.0, 20], [200, 20]]), strides)
    [adapted] = adapt_anchors(anchors, np.array([[22.0, 22], [20, 300]]), strides)
    np.testing.assert_allclose(adapted, [[-10, -10, 10, 10], [-10, -150, 10, 150]])


def test_fine_tuning_grows_with_the_page_count_and_follows_the_detectors_preset(source):
    few, many = (plan_training(TrainSettings(), source, page_count) for page_count in (10, 1000))
    assert few.step_count < many.step_count
    config = PRESETS["standard"].config
    anchors = assign_anchors(np.array([[20.0, 20]]), config.strides)
    standard = Detector.create_untrained(
        msgspec.structs.replace(source.metadata, config=config, anchors=anchors)
    )
    plan = plan_training(TrainSettings(), standard, 10)
    assert plan.batch_size == PRESETS["standard"].batch_size
    assert plan.learning_rate < few.learning_rate
