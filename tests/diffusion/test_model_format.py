import json

import pytest
from safetensors.numpy import load_file

from layoutsynth.assets import ASSETS
from layoutsynth.diffusion import PRETRAINED_GENERATOR_NAME, Generator
from layoutsynth.diffusion.model_format import TENSOR_NAMES
from layoutsynth.errors import InputError


def test_tensor_names_map_every_module_attribute(pretrained_generator):
    parts = {part for name in pretrained_generator.network.state_dict() for part in name.split(".")}
    attribute_names = {part for part in parts if not part.isdigit()}
    assert attribute_names - TENSOR_NAMES.keys() == {"weight", "bias"}
    assert len(set(TENSOR_NAMES.values())) == len(TENSOR_NAMES)


def test_save_writes_released_keys_and_tensor_names(pretrained_generator, tmp_path):
    pretrained_generator.save(tmp_path)
    released_directory = ASSETS / PRETRAINED_GENERATOR_NAME
    expected_metadata = json.loads((released_directory / "model.json").read_text())
    assert json.loads((tmp_path / "model.json").read_text()) == expected_metadata
    expected_tensors = load_file(released_directory / "weights.safetensors")
    assert load_file(tmp_path / "weights.safetensors").keys() == expected_tensors.keys()


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("weights.safetensors", "truncated", "corrupt"),
        ("model.json", '{"kind": "generator", "format_version": 99}', "version 99"),
    ],
)
def test_corrupt_or_newer_model_is_rejected(
    pretrained_generator, tmp_path, file_name, content, expected_message
):
    pretrained_generator.save(tmp_path)
    (tmp_path / file_name).write_text(content)
    with pytest.raises(InputError, match=f"(is|has format) {expected_message}"):
        Generator.load(tmp_path)
