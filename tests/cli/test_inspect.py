import json

import pytest
from PIL import Image

from tests.support.format_samples import build_coco_dict, create_image, save_splits, write_file


def test_json_counts_every_split_and_repair(cli, tmp_path):
    data = build_coco_dict()
    data["annotations"][0]["bbox"] = [180, 60, -160, -40]
    write_file(save_splits(tmp_path) / "test" / "_annotations.coco.json", data)
    create_image().convert("L").save(tmp_path / "train" / "a.png")
    summary = json.loads(cli("inspect", tmp_path, "--json").out)
    assert (summary["pages"], summary["boxes"]) == (6, 12)
    assert summary["classes"] == {"text": 6, "title": 3, "figure": 3}
    assert summary["repairs"] == {"backwards_boxes_flipped": 1, "images_grey": 1}
    assert summary["splits"]["val"]["pages"] == 2
    assert summary["shapes"]["title"] == {"width": [80] * 3, "height": [10] * 3, "aspect": [4] * 3}


def test_summary_and_contact_sheet_need_no_images(cli, tmp_path):
    options = "--merge", "text, title=body", "--drop", "figure", "--sheet", tmp_path / "sheet.png"
    status, stdout, _ = cli("inspect", write_file(tmp_path / "x.json", build_coco_dict()), *options)
    assert status == 0
    assert "none found" in stdout
    assert "figure" not in stdout
    assert ["body", "3"] in [line.split()[:2] for line in stdout.splitlines()]
    assert Image.open(tmp_path / "sheet.png").width > 600


def test_missing_images_are_listed_and_size_mismatches_exit_2(cli, tmp_path):
    (save_splits(tmp_path, ["train"]) / "train" / "a.png").unlink()
    status, stdout, _ = cli("inspect", tmp_path)
    assert status == 0
    assert "Missing images (1):\n  a.png" in stdout
    create_image((400, 200)).save(tmp_path / "train" / "b.png")
    status, _, stderr = cli("inspect", tmp_path)
    assert status == 2
    assert "b.png is 400 x 200" in stderr


@pytest.mark.parametrize(
    "options",
    [
        ("--rename", "text"),
        ("--rename", "text=a", "--drop", "text"),
        ("--sheet", "x.pdf"),
        ("--images", "nowhere"),
    ],
)
def test_invalid_options_exit_2(cli, tmp_path, options):
    assert cli("inspect", write_file(tmp_path / "x.json", build_coco_dict()), *options)[:2] == (2, "")


def test_contact_sheet_does_not_replace_a_page_image(cli, tmp_path):
    save_splits(tmp_path)
    assert cli("inspect", tmp_path, "--sheet", tmp_path / "train" / "a.png").status == 2


def test_nesting_is_reported_without_images_and_unlabeled_ink_with_them(cli, tmp_path):
    data = {
        "images": [{"id": 1, "file_name": "a.png", "width": 100, "height": 100}],
        "categories": [{"id": 1, "name": "block"}, {"id": 2, "name": "line"}],
        "annotations": [
            {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 100, 50]},
            {"id": 2, "image_id": 1, "category_id": 2, "bbox": [10, 10, 50, 10]},
        ],
    }
    path = write_file(tmp_path / "x.json", data)
    summary = json.loads(cli("inspect", path, "--json").out)
    assert (summary["nesting"], summary["unlabelled_ink"]) == ({"line": {"block": 1}}, None)
    image = Image.new("RGB", (100, 100), "white")
    image.paste("black", (0, 45, 100, 55))
    image.save(tmp_path / "a.png")
    assert json.loads(cli("inspect", path, "--json").out)["unlabelled_ink"] == 0.1
    assert ["line", "block", "100%"] in [line.split() for line in cli("inspect", path).out.splitlines()]
