import json
import shutil
from dataclasses import replace

import pytest

from layoutsynth.detect import Detector
from layoutsynth.experiment.page_signatures import compute_page_signatures
from layoutsynth.formats import read_dataset
from tests.support.striped_pages import write_striped_dataset

DETECTION = {"image_id": 0, "category_id": 0, "bbox": [1, 1, 5, 5], "score": 0.5}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_striped_dataset(tmp_path_factory.mktemp("compare") / "pages", 12, seed=11)


@pytest.fixture
def coco(dataset):
    return json.loads((dataset / "annotations.json").read_text())


@pytest.fixture
def write_json(tmp_path):
    def write(name, value):
        (tmp_path / name).write_text(json.dumps(value))
        return tmp_path / name

    return write


@pytest.fixture
def save_detector(released_models, dataset):
    """Provide a function that saves a detector whose training pages are these pages of `dataset`."""

    def save(directory, page_indices):
        signatures = compute_page_signatures(read_dataset(dataset).take(page_indices))
        detector = Detector.load(released_models / "trained-detector")
        replace(detector, training_signatures=signatures).save(directory)
        return directory

    return save


def test_results_list_is_compared_with_a_rescaled_and_renumbered_file(cli, dataset, coco, write_json):
    text_detections = [box | {"score": 0.9} for box in coco["annotations"] if box["category_id"] == 0]
    first = write_json("list.json", text_detections)
    for image in coco["images"]:
        image |= {"id": 50 - image["id"], "width": 320, "height": 400}
        image["file_name"] = f"/scans/{image['file_name']}".replace(".png", ".jpg")
    for box in coco["annotations"]:
        box |= {"image_id": 50 - box["image_id"], "bbox": [2 * value for value in box["bbox"]]}
    second = write_json("file.json", coco)

    result = json.loads(cli("compare", first, second, "--test", dataset, "--json").out)
    assert (result["a"]["map50"], result["b"]["map50"], result["pages"]) == pytest.approx((0.5, 1, 12))
    assert result["difference"] == pytest.approx({"value": 0.5, "low": 0.5, "high": 0.5})
    output = cli("compare", second, first, "--test", dataset, "--rename", "figure=picture").out
    assert "-50.0 points (95% confidence interval -50.0 to -50.0)" in output
    assert "A is better" in output and "picture" in output


def test_training_pages_of_either_detector_are_left_out(cli, dataset, save_detector, tmp_path):
    first = save_detector(tmp_path / "first", [0, 1])
    second = save_detector(tmp_path / "second", [1, 2, 3])
    result = json.loads(cli("compare", first, second, "--test", dataset, "--json").out)
    assert (result["pages"], result["training_pages_left_out"]) == (8, 4)
    assert result["a"]["map50"] > 0.5
    assert result["difference"] == {"value": 0, "low": None, "high": None}  # Four documents remain.

    shutil.rmtree(second)
    result = cli("compare", first, save_detector(second, range(2, 12)), "--test", dataset)
    assert result.status == 2 and "trained on every page" in result.err


@pytest.mark.parametrize(
    ("detections", "expected_message"),
    [
        ([DETECTION | {"image_id": 99}], "image_id 99 is not defined"),
        ([DETECTION | {"category_id": 7}], "category_id 7 is not defined"),
        ([DETECTION | {"bbox": [1, 2]}], "four finite numbers"),
        ({"images": [{"id": 1, "file_name": "other.png"}], "categories": []}, "lists none of the pages"),
        ({"boxes": []}, "is not COCO"),
    ],
)
def test_invalid_detections_are_rejected(cli, dataset, write_json, detections, expected_message):
    path = write_json("detections.json", detections)
    result = cli("compare", path, path, "--test", dataset)
    assert result.status == 2 and expected_message in result.err
