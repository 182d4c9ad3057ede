import json
import shutil

import pytest

from layoutsynth.formats import read_dataset, write_dataset
from layoutsynth.formats.unlabelled import read_unlabelled

COCO_WITHOUT_BOXES = {
    "images": [{"id": 1, "file_name": "a.png", "width": 9, "height": 9}],
    "annotations": [],
    "categories": [],
}


@pytest.mark.parametrize("command", ["fit", "train"])
@pytest.mark.parametrize(
    ("file_content", "expected_message"),
    [(None, "data.json"), ('{"images": [', "data.json"), (json.dumps(COCO_WITHOUT_BOXES), "boxes")],
)
def test_invalid_data_exits_2_with_one_line_and_no_output(
    cli, tmp_path, command, file_content, expected_message
):
    if file_content:
        (tmp_path / "data.json").write_text(file_content)
    result = cli(command, tmp_path / "data.json", "--out", tmp_path / "out")
    assert result.status == 2
    assert expected_message in result.err
    assert result.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["fit", "train", "run"])
def test_output_directory_with_foreign_files_is_rejected(cli, dataset_directory, tmp_path, command):
    (tmp_path / "thesis.tex").touch()
    assert "thesis.tex" in cli(command, dataset_directory, "--out", tmp_path).err


@pytest.mark.parametrize("command", ["fit", "train", "run"])
def test_output_directory_that_contains_the_input_is_rejected(cli, tmp_path, command):
    (tmp_path / "data").mkdir()
    assert "would replace the input" in cli(command, tmp_path / "data", "--out", tmp_path).err


def test_output_does_not_replace_a_page_image_or_model_file(
    cli, dataset_directory, generator_directory, tmp_path
):
    data = shutil.copytree(dataset_directory, tmp_path / "data")
    model = shutil.copytree(generator_directory, tmp_path / "model")
    for *arguments, output_path in [
        ("score", "--layouts", data, "--real", data, "--worst", data / "images/0-0.png"),
        ("sample", "--model", model, "--out", model / "model.json"),
        ("detect", model, data, "--out", model / "weights.safetensors"),
    ]:
        original_bytes = output_path.read_bytes()
        assert "would replace" in cli(*arguments, output_path).err
        assert output_path.read_bytes() == original_bytes


def test_output_inside_a_dataset_is_replaceable_and_not_read_as_pages(cli, dataset_directory, tmp_path):
    data = tmp_path / "yolo"
    write_dataset(read_dataset(dataset_directory).take(range(3)), data, "yolo")
    (data / "data.yaml").unlink()
    (data / "classes.txt").write_text("text\nfigure\n")
    for seed in 0, 1:
        options = "--typeset", "TEXT", "--seed", seed, "--out", data / "synthetic"
        assert cli("render", "--layouts", data, "--source", data, *options).status == 0
    assert len(read_dataset(data)) == len(read_unlabelled([data])) == 3
