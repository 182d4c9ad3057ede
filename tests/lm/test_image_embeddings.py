import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from safetensors.torch import load_file

from layoutsynth import detect
from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from layoutsynth.lm import Model, TrainSettings, evaluate, finetune, predict
from tests.support.striped_pages import write_striped_dataset
from tests.support.word_pages import build_word_corpus, lay_out_words


@pytest.fixture(scope="module")
def image_tagger(held_out_forms):
    model, _ = finetune(
        held_out_forms.take([0, 1]), "tiny", TrainSettings(step_count=10), image_backbone="imagenet"
    )
    return model


@pytest.mark.parametrize("backbone_source", ["imagenet", "detector"])
def test_pages_with_equal_words_are_classified_by_their_images(backbone_source, train_forms, tmp_path):
    striped_pages = read_dataset(write_striped_dataset(tmp_path / "striped", 2))
    image_backbone = "imagenet"
    if backbone_source == "detector":
        detector, _ = detect.train([striped_pages], detect.TrainSettings(steps=1, resolution=160))
        detector.save(tmp_path)
        image_backbone = tmp_path
    # Exposing only `load` skips the check that an image has the size of its page.
    images = [SimpleNamespace(load=image.load) for image in [*striped_pages.images, *train_forms.images[:2]]]
    words = lay_out_words(["same words"])
    corpus = build_word_corpus(
        *[words] * 4, tags=[["striped"], ["striped"], ["form"], ["form"]], images=images
    )
    model, _ = finetune(corpus, "tiny", TrainSettings(step_count=30), image_backbone=image_backbone)
    model.save(tmp_path / "model")
    assert evaluate(Model.load(tmp_path / "model"), corpus).to_dict()["accuracy"] == 1


def test_word_predictions_depend_on_the_image(image_tagger, held_out_forms):
    corpus = held_out_forms.take([0, 1])
    predictions = predict(image_tagger, corpus)
    assert predict(image_tagger, corpus) == predictions
    assert predict(image_tagger, replace(corpus, images=corpus.images[::-1])) != predictions


def test_missing_images_are_rejected(image_tagger):
    with pytest.raises(InputError, match=r"(?i)missing images"):
        predict(image_tagger, build_word_corpus(lay_out_words(["no pixels"])))


def test_stored_names_match_format_version_1(image_tagger, tmp_path):
    image_tagger.save(tmp_path)
    tensor_names = load_file(tmp_path / "weights.safetensors").keys()
    resnet_names = {name for name in tensor_names if name.startswith("image.resnet.")}
    assert {"image.resnet.conv1.weight", "image.resnet.layer3.1.bn2.running_var"} <= resnet_names
    module_names = "image.project.norm", "image.project.out", "joins.0", "joins.2"
    assert tensor_names - resnet_names == {
        f"{module}.{name}" for module in module_names for name in ("weight", "bias")
    }
    assert json.loads((tmp_path / "model.json").read_text()) == {
        "kind": "language model",
        "format_version": 1,
        "task": "entities",
        "classes": ["answer", "header", "question"],
        "backbone": {"name": "resnet18", "canvas": [576, 768]},
    }
