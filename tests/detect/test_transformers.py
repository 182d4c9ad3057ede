import numpy as np
import pytest
import torch

from layoutsynth.core.boxes import compute_pairwise_iou
from layoutsynth.detect import Detector, TrainSettings, evaluate, train
from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from tests.support.striped_pages import write_striped_dataset

transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def initial_directory(tmp_path_factory):
    """Write a tiny RT-DETRv2 with random weights, as plain transformers stores it."""
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=16,
        hidden_sizes=[16, 32, 32, 32],
        depths=[1, 1, 1, 1],
        layer_type="basic",
        out_indices=[2, 3, 4],
    )
    config = transformers.RTDetrV2Config(
        backbone_config=backbone, freeze_backbone_batch_norms=False,
        id2label={0: "table", 1: "text", 2: "code"},
        encoder_in_channels=[32] * 3, decoder_in_channels=[32] * 3, encoder_hidden_dim=32, d_model=32,
        encoder_ffn_dim=64, decoder_ffn_dim=64, encoder_attention_heads=2, decoder_attention_heads=2,
        decoder_layers=2, num_queries=10, num_denoising=10,
    )  # fmt: skip
    directory = tmp_path_factory.mktemp("rt-detr")
    torch.manual_seed(0)
    transformers.RTDetrV2ForObjectDetection(config).save_pretrained(directory)
    transformers.RTDetrImageProcessor(size={"height": 96, "width": 64}).save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return read_dataset(write_striped_dataset(tmp_path_factory.mktemp("pages"), 46))


@pytest.fixture(scope="module")
def trained_directory(initial_directory, pages, tmp_path_factory):
    settings = TrainSettings(steps=150, learning_rate=3e-3, device="cpu")
    detector, _ = train([pages.take(range(40))], settings, start=initial_directory)
    directory = tmp_path_factory.mktemp("trained")
    detector.save(directory)
    return directory


def test_random_model_learns_the_users_classes(trained_directory, pages):
    detector = Detector.load(trained_directory)
    assert detector.metadata.classes == ("figure", "text")
    assert detector.find_training_pages(pages).tolist() == [True] * 40 + [False] * 6
    test_pages = pages.take(range(40, 46))
    assert evaluate(detector.detect(test_pages), test_pages).map50 > 0.7


def test_trained_model_gives_the_same_result_in_plain_transformers(trained_directory, pages):
    page = pages.take([45])
    processor = transformers.AutoImageProcessor.from_pretrained(trained_directory)
    model = transformers.AutoModelForObjectDetection.from_pretrained(trained_directory)
    with torch.no_grad():
        outputs = model(**processor(page.load_image(0), return_tensors="pt"))
    [expected] = processor.post_process_object_detection(outputs, 0, [page.layouts.sizes[0][::-1].tolist()])
    detections = Detector.load(trained_directory).detect(page)
    best = int(expected["scores"].argmax())
    ious = compute_pairwise_iou(expected["boxes"][best, None].numpy(), detections.layouts.boxes)[0]
    labels = detections.layouts.labels[
        (ious > 0.9) & (detections.scores > float(expected["scores"][best]) - 0.15)
    ]
    assert [detections.layouts.classes[label] for label in labels] == [
        model.config.id2label[int(expected["labels"][best])]
    ]


def test_class_with_the_same_name_keeps_its_weights(initial_directory):
    source = Detector.load(initial_directory).network
    adapted = source.copy_for_classes(("Text", "zebra"))
    name = "model.model.enc_score_head.weight"
    np.testing.assert_array_equal(adapted.state_dict()[name][0], source.state_dict()[name][1])


def test_model_of_another_task_is_rejected(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="as a transformers object detector"):
        Detector.load(tmp_path)
