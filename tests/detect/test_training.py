from dataclasses import replace
from importlib.util import find_spec

import msgspec
import numpy as np
import pytest
import torch

from layoutsynth.core.boxes import compute_pairwise_iou
from layoutsynth.detect import Detector, TrainSettings, evaluate, train, training
from layoutsynth.detect.data.loader import load_batches
from layoutsynth.detect.data.transforms import augment_page
from layoutsynth.detect.modeling.anchors import fit_anchors, tile_anchors
from layoutsynth.detect.modeling.dense_loss import build_dense_targets
from layoutsynth.detect.presets import PRESETS
from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from layoutsynth.training import checkpoint, loop
from tests.support.striped_pages import write_striped_dataset

needs_detectron2 = pytest.mark.skipif(not find_spec("detectron2"), reason="detectron2 is not installed")
ENGINES = [pytest.param("detectron2", marks=needs_detectron2), "torchvision"]


@pytest.fixture(scope="module", autouse=True)
def use_small_canvases():
    with pytest.MonkeyPatch.context() as patch:
        for name, preset in PRESETS.items():
            config = msgspec.structs.replace(preset.config, pixel_count=20_000, train_proposal_count=32)
            patch.setitem(PRESETS, name, replace(preset, config=config, batch_size=2))
        yield


def train_from_imagenet(*arguments, **options):
    return train(*arguments, start="imagenet", **options)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return read_dataset(write_striped_dataset(tmp_path_factory.mktemp("train"), 30))


@pytest.fixture(scope="module")
def test_pages(tmp_path_factory):
    return read_dataset(write_striped_dataset(tmp_path_factory.mktemp("test"), 10, seed=1))


@pytest.fixture(scope="module", params=ENGINES)
def detector(request, pages, use_small_canvases):
    with_an_empty_page = pages.filter_boxes(pages.layouts.box_page_indices > 0)
    return train_from_imagenet([with_an_empty_page], TrainSettings(steps=120, engine=request.param))[0]


def test_detector_learns_and_survives_round_trip(detector, test_pages, tmp_path):
    detections = detector.detect(test_pages, engine=detector.metadata.engine)
    assert evaluate(detections, test_pages).map50 > 0.85
    detector.save(tmp_path)
    reloaded = Detector.load(tmp_path).detect(test_pages, engine=detector.metadata.engine)
    np.testing.assert_array_equal(reloaded.layouts.boxes, detections.layouts.boxes)


def test_detections_do_not_depend_on_thread_count(detector, test_pages):
    detections, default_count = [], torch.get_num_threads()
    for thread_count in 1, 3, default_count:
        torch.set_num_threads(thread_count)
        detections.append(detector.detect(test_pages).layouts)
    assert detections[0].counts.tolist() == detections[1].counts.tolist()
    np.testing.assert_array_equal(detections[0].boxes, detections[1].boxes)


@needs_detectron2
def test_engines_agree_on_the_same_detector(detector, test_pages):
    first, second = (
        detector.detect(test_pages, 0.5, engine=engine) for engine in ("detectron2", "torchvision")
    )
    assert first.layouts.labels.tolist() == second.layouts.labels.tolist() != []
    np.testing.assert_allclose(first.layouts.boxes, second.layouts.boxes, atol=0.5)


def test_fine_tuning_keeps_known_class_when_adding_another(detector, pages, test_pages):
    renamed = replace(pages, layouts=replace(pages.layouts, classes=("text", "zebra")))
    tuned, _ = train([renamed], TrainSettings(steps=1, learning_rate=1e-9), start=detector)
    assert tuned.metadata.classes == ("text", "zebra")
    assert evaluate(tuned.detect(test_pages), test_pages).classes["text"].ap50 > 0.7


def test_interrupted_training_resumes_to_identical_weights(pages, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "LOGGING_INTERVAL_STEPS", 2)
    monkeypatch.setattr(checkpoint, "CHECKPOINT_INTERVAL_SECONDS", 0)
    settings, compute_loss, calls = TrainSettings(steps=5), training.compute_loss, []
    uninterrupted, _ = train_from_imagenet([pages], settings)

    def compute_loss_until_interrupted(*arguments):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return compute_loss(*arguments)

    monkeypatch.setattr(training, "compute_loss", compute_loss_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        train_from_imagenet([pages], settings, checkpoint=tmp_path / "checkpoint")
    resumed, _ = train_from_imagenet([pages], settings, checkpoint=tmp_path / "checkpoint")
    assert len(calls) == 4 + 3
    torch.testing.assert_close(resumed.network.state_dict(), uninterrupted.network.state_dict())


@pytest.mark.parametrize("engine", ENGINES)
def test_divergence_is_an_input_error(pages, engine):
    with pytest.raises(InputError, match="diverged"):
        train_from_imagenet([pages], TrainSettings(steps=10, learning_rate=1e12, engine=engine))


def test_standard_preset_trains(pages):
    _, history = train([pages], TrainSettings(preset="standard", steps=1))
    assert history.steps == [1] and 0 < history.losses[0] < 10


@pytest.mark.parametrize(
    ("weights", "expected_counts"), [([[0.75, 0.25]] * 2, [15, 15]), ([[0, 1], [1, 0]], [5, 15])]
)
def test_datasets_are_sampled_by_weight(pages, weights, expected_counts):
    blank = pages.filter_boxes(np.zeros(len(pages.layouts.labels), bool))
    stream = load_batches(
        [pages, blank],
        np.array(weights),
        canvas=(64, 64),
        batch_size=2,
        device=torch.device("cpu"),
        seed=0,
        steps=range(20),
    )
    labelled = [len(page.labels) > 0 for _, ground_truth in stream for page in ground_truth]
    assert [sum(labelled[:20]), sum(labelled[20:])] == expected_counts


def test_equal_reference_pages_give_identical_initial_networks(pages, test_pages):
    settings = TrainSettings(steps=1, learning_rate=1e-12)
    text_only = test_pages.filter_boxes(test_pages.layouts.labels == 0)
    first, second = (train_from_imagenet([data], settings, reference=pages)[0] for data in (pages, text_only))
    assert first.metadata == second.metadata
    torch.testing.assert_close(list(first.network.parameters()), list(second.network.parameters()))


def test_checkpoint_of_other_images_is_not_resumed(pages, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "CHECKPOINT_INTERVAL_SECONDS", 0)
    swapped, settings = replace(pages, images=pages.images[::-1]), TrainSettings(steps=1)
    _, first = train_from_imagenet([pages], settings, checkpoint=tmp_path / "checkpoint")
    assert train_from_imagenet([swapped], settings, checkpoint=tmp_path / "checkpoint")[1] != first


def test_dense_target_covers_box_and_marks_edges():
    [[_, cover, left, right, top, bottom]] = build_dense_targets(
        torch.tensor([[[1.5, 0.5, 4.5, 2.5]]]), torch.tensor([[1]]), (6, 3, 6)
    )
    assert cover.sum() == 6 and cover[1].tolist() == [0, 0.5, 1, 1, 0.5, 0]
    assert [left[1].argmax(), right[1].argmax(), top[:, 2].argmax(), bottom[:, 2].argmax()] == [1, 4, 0, 2]


@pytest.mark.parametrize("seed", range(10))
def test_augmented_boxes_follow_pixels_within_canvas(seed):
    pixels = np.full((200, 100), 255, np.uint8)
    pixels[4:120, 30:98] = 0
    warped, [box] = augment_page(
        pixels, np.array([[0.3, 0.02, 0.98, 0.6]]), (96, 160), np.random.default_rng(seed)
    )
    rows, columns = np.nonzero(warped < (int(warped.min()) + int(warped.max())) / 2)
    np.testing.assert_allclose([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], box, atol=1)


def test_anchors_cover_wide_and_thin_regions():
    rng, strides = np.random.default_rng(0), (8, 16, 32)
    sizes = np.exp(rng.uniform(np.log([30, 5]), np.log([250, 200]), (300, 2)))
    corners = rng.uniform(20, 50, sizes.shape)
    levels = [torch.zeros(320 // stride, 320 // stride) for stride in strides]
    anchors = torch.cat(tile_anchors(fit_anchors(sizes, strides, rng), strides, levels)).numpy()
    assert (
        compute_pairwise_iou(np.hstack([corners, corners + sizes]), anchors).max(axis=1) > 0.5
    ).mean() > 0.9
