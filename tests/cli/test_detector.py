import json
import os
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from layoutsynth.cli.main import main
from layoutsynth.formats import read_dataset
from tests.support.striped_pages import write_striped_dataset


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    """Return fewer pages than the shared dataset has, because detection is slow."""
    return write_striped_dataset(tmp_path_factory.mktemp("data"), 4)


@pytest.fixture(scope="module")
def detector_directory(dataset_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("detector")
    options = ["--weights", "2", "1", "--steps", "2", "--resolution", "160", "--out", str(directory)]
    assert main(["train", str(dataset_directory), str(dataset_directory), *options]) == 0
    return directory


def test_evaluate_leaves_out_and_counts_training_pages(cli, detector_directory, dataset_directory, tmp_path):
    rejection = cli("evaluate", detector_directory, dataset_directory, "--json")
    assert (rejection.status, rejection.out) == (2, "")
    assert "trained on all 4 pages" in rejection.err
    # The same seed gives the same first four pages.
    result = json.loads(cli("evaluate", detector_directory, write_striped_dataset(tmp_path, 7), "--json").out)
    assert (result["pages"], result["training_pages_left_out"]) == (3, 4)
    assert set(result["per_class"]) == {"text", "figure"}
    assert result["map50"] == pytest.approx(sum(entry["ap50"] for entry in result["per_class"].values()) / 2)


def test_detect_reads_images_directories_and_pdfs(cli, detector_directory, dataset_directory, tmp_path):
    (tmp_path / "scans").mkdir()
    page = Image.open(dataset_directory / "images" / "0-0.png")
    page.save(tmp_path / "scans" / "a.jpg")
    page.save(tmp_path / "b.pdf", save_all=True, append_images=[page.rotate(90, expand=True)])
    options = "--min-score", 0.05, "--out", tmp_path / "detections.json", "--draw", tmp_path / "drawn"
    assert cli("detect", detector_directory, tmp_path / "scans", tmp_path / "b.pdf", *options).status == 0
    coco = COCO(tmp_path / "detections.json")
    pages = [(page["file_name"], page["width"], page["height"]) for page in coco.imgs.values()]
    assert pages == [("scans/a.jpg", 160, 200), ("b.pdf-0001.png", 320, 400), ("b.pdf-0002.png", 400, 320)]
    assert min(box["score"] for box in coco.anns.values()) >= 0.05
    assert len(list((tmp_path / "drawn").rglob("*.jpg"))) == 3


@pytest.mark.parametrize("name", ["broken.pdf", "broken.png"])
def test_error_names_the_unreadable_file(cli, detector_directory, tmp_path, name):
    (tmp_path / name).write_text("not a page")
    result = cli("detect", detector_directory, tmp_path / name, "--out", tmp_path / "detections.json")
    assert result.status == 2
    assert name in result.err


def test_generator_is_rejected_as_a_detector(cli, dataset_directory):
    from layoutsynth.assets import ASSETS

    assert "contains a generator" in cli("evaluate", ASSETS / "publaynet", dataset_directory).err


def test_detect_replaces_detections_but_not_annotations(cli, detector_directory, dataset_directory, tmp_path):
    labels = (dataset_directory / "annotations.json").read_bytes()
    assert (
        cli(
            "detect", detector_directory, dataset_directory, "--out", dataset_directory / "annotations.json"
        ).status
        == 2
    )
    assert (dataset_directory / "annotations.json").read_bytes() == labels
    for _ in range(2):
        assert (
            cli(
                "detect",
                detector_directory,
                dataset_directory,
                "--min-score",
                0,
                "--out",
                tmp_path / "detections.json",
            ).status
            == 0
        )


def test_detect_does_not_replace_invalid_annotations(cli, detector_directory, dataset_directory, tmp_path):
    labels = json.loads((dataset_directory / "annotations.json").read_bytes())
    labels["images"][1]["id"] = labels["images"][0]["id"]
    output_path = tmp_path / "labels.json"
    output_path.write_text(json.dumps(labels))
    assert cli("detect", detector_directory, dataset_directory, "--out", output_path).status == 2
    assert json.loads(output_path.read_bytes()) == labels


def test_detect_accepts_non_utf8_file_names(cli, detector_directory, tmp_path):
    Image.new("L", (50, 50)).save(tmp_path / os.fsdecode(b"caf\xe9.png"))
    assert cli("detect", detector_directory, tmp_path, "--out", tmp_path / "detections.json").status == 0


def test_prelabels_equal_the_detections_in_both_formats(cli, detector_directory, dataset_directory, tmp_path):
    page = Image.open(dataset_directory / "images" / "0-0.png")
    page.save(tmp_path / "a #1.tif")
    page.save(tmp_path / "b.pdf")
    output_path = tmp_path / "to correct"
    options = "--min-score", 0.05, "--out", tmp_path / "detections.json", "--prelabels", output_path
    assert cli("detect", detector_directory, tmp_path / "a #1.tif", tmp_path / "b.pdf", *options).status == 0
    detections = read_dataset(tmp_path / "detections.json").layouts
    assert sorted(file.name for file in (output_path / "images").iterdir()) == ["a #1.png", "b.pdf-0001.png"]

    # Accepting the predictions unchanged turns them into Label Studio annotations.
    tasks = json.loads((output_path / "label-studio.json").read_text())
    assert tasks[0]["data"]["image"] == "/data/local-files/?d=to%20correct/images/a%20%231.png"
    (output_path / "accepted.json").write_text(
        json.dumps([task | {"annotations": task["predictions"]} for task in tasks])
    )
    accepted = read_dataset(output_path / "accepted.json")
    assert all(accepted.images)
    assert len(detections.labels)
    assert accepted.layouts.count_boxes_per_class() == {
        name: count for name, count in detections.count_boxes_per_class().items() if count
    }
    np.testing.assert_allclose(np.sort(accepted.layouts.boxes, 0), np.sort(detections.boxes, 0), atol=0.01)

    boxes = list(ElementTree.parse(output_path / "cvat.xml").iter("box"))
    assert [box.get("label") for box in boxes] == [detections.classes[label] for label in detections.labels]
    corners = [[float(box.get(edge)) for edge in ("xtl", "ytl", "xbr", "ybr")] for box in boxes]
    np.testing.assert_allclose(corners, detections.boxes, atol=0.01)
