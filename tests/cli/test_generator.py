import json

import pytest
from pycocotools.coco import COCO

from tests.support.striped_pages import write_striped_dataset


def read_box_sizes(coco_path):
    return [annotation["bbox"][2:] for annotation in json.loads(coco_path.read_text())["annotations"]]


def test_fit_writes_the_model_and_its_plots(generator_directory):
    expected_names = {"model.json", "weights.safetensors", "loss.png", "samples.png", ".layoutsynth"}
    assert {path.name for path in generator_directory.iterdir()} == expected_names


def test_samples_have_the_page_size_and_classes_of_the_training_set(cli, generator_directory, tmp_path):
    output_path = tmp_path / "samples.json"
    assert (
        cli("sample", "--model", generator_directory, "-n", 5, "--steps", 2, "--out", output_path).status == 0
    )
    coco = COCO(output_path)
    assert [(page["width"], page["height"]) for page in coco.imgs.values()] == [(160, 200)] * 5
    assert {category["name"] for category in coco.cats.values()} == {"text", "figure"}


def test_keep_sizes_preserves_the_given_box_sizes(cli, dataset_directory, tmp_path):
    output_path = tmp_path / "samples.json"
    assert cli("sample", "--given", dataset_directory, "--keep", "sizes", "--out", output_path).status == 0
    assert read_box_sizes(output_path) == read_box_sizes(dataset_directory / "annotations.json")


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--keep", "boxes"], "--given"),
        (["--boost", "table"], "CLASS=FACTOR"),
        (["--model", "nowhere"], "nowhere is not a generator"),
        (["--device", "cuda:99"], "cuda:99"),
        (["-n", "0"], "argument -n: invalid value '0'"),
        (["--steps", "1"], "[step_count: --steps]"),
    ],
)
def test_invalid_sampling_options_exit_2(cli, tmp_path, options, expected_message):
    result = cli("sample", *options, "--out", tmp_path / "samples.json")
    assert result.status == 2
    assert expected_message in result.err


def test_given_annotations_are_not_replaced(cli, tmp_path):
    annotations_path = write_striped_dataset(tmp_path, 2) / "annotations.json"
    original_bytes = annotations_path.read_bytes()
    assert cli("sample", "--given", tmp_path, "--keep", "classes", "--out", annotations_path).status == 2
    assert annotations_path.read_bytes() == original_bytes


def test_procedural_layouts_have_content_kinds_as_classes(cli, tmp_path):
    path = tmp_path / "layouts.json"
    assert cli("sample", "--model", "procedural", "-n", 12, "--out", path).status == 0
    summary = json.loads(cli("inspect", path, "--json").out)
    assert summary["pages"] == 12
    assert summary["classes"]["paragraph"] > 0
    assert cli("sample", "--model", "procedural", "--balance", "--out", path).status == 2
