"""Files that each released format version wrote must open in every later release. Never regenerate them."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from layoutsynth.detect import Detector
from layoutsynth.diffusion import Generator
from layoutsynth.errors import InputError
from layoutsynth.flows.manifest import read_manifest
from layoutsynth.lm import Model, predict
from layoutsynth.storage.output_metadata import OutputKind, is_edited, read_output_metadata
from tests.support.word_pages import build_word_corpus, lay_out_words

RUN_DIRECTORY = Path(__file__).with_name("run")

for_each_model = pytest.mark.parametrize(
    ("model_name", "model_class"), [("generator", Generator), ("detector", Detector), ("tagger", Model)]
)


def read_model_metadata(directory):
    return json.loads((directory / "model.json").read_text())


def assert_contains(actual, expected):
    for key, value in expected.items():
        if isinstance(value, dict):
            assert_contains(actual[key], value)
        else:
            assert actual[key] == value, key


@for_each_model
def test_saving_a_released_model_preserves_tensors_and_metadata(
    released_models, tmp_path, model_name, model_class
):
    released_directory = released_models / model_name
    model_class.load(released_directory).save(tmp_path)
    weights_paths = list(released_directory.glob("*.safetensors"))
    assert weights_paths
    for path in weights_paths:
        torch.testing.assert_close(load_file(tmp_path / path.name), load_file(path), rtol=0, atol=0)
    released_metadata = read_model_metadata(released_directory)
    del released_metadata["format_version"]  # a model is saved in the current version
    assert_contains(read_model_metadata(tmp_path), released_metadata)


@for_each_model
def test_later_format_version_is_rejected(released_models, tmp_path, model_name, model_class):
    metadata = read_model_metadata(released_models / model_name)
    (tmp_path / "model.json").write_text(json.dumps(metadata | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade layoutsynth"):
        model_class.load(tmp_path)


def test_released_tagger_predicts_the_recorded_entities(released_models):
    words = lay_out_words(["Name:"], 50, 200) + lay_out_words(["green river"], 470, 200)
    [prediction] = predict(Model.load(released_models / "tagger"), build_word_corpus(words))
    entities = [(entity.label, entity.text) for entity in prediction.entities]
    assert entities == [("question", "Name:"), ("answer", "green river")]


def test_released_manifest_is_readable():
    manifest = read_manifest(RUN_DIRECTORY)
    assert manifest.settings["preset"] == "small"
    assert manifest.seeds["trainings"] == [0]
    assert set(manifest.inputs) == {"generator", "source"}
    assert manifest.seconds["render"] > 0


def test_released_output_metadata_is_readable():
    metadata = read_output_metadata(RUN_DIRECTORY)
    assert metadata.kind == OutputKind.RUN
    assert metadata.is_complete(RUN_DIRECTORY)
    assert not is_edited(RUN_DIRECTORY, "manifest.json", [metadata])
