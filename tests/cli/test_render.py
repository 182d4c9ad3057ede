import json

import pytest
from PIL import Image


@pytest.fixture
def layouts_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    boxes = [60, 60, 480, 100], [60, 200, 480, 200]
    coco = {
        "categories": [{"id": 1, "name": "text"}, {"id": 2, "name": "c2"}],
        "images": [{"id": 1, "file_name": "1.jpg", "width": 612, "height": 792}],
        "annotations": [
            {"id": index, "image_id": 1, "category_id": index, "bbox": box}
            for index, box in enumerate(boxes, start=1)
        ],
    }
    (tmp_path / "gen.json").write_text(json.dumps(coco))
    return "gen.json"


def read_annotations(directory):
    return json.loads((directory / "annotations.json").read_text())["annotations"]


def test_layouts_without_a_source_are_typeset_into_the_default_directory(cli, layouts_path, tmp_path):
    status, stdout, stderr = cli("render", "--layouts", layouts_path)
    assert (status, stdout) == (0, "Wrote 1 pages to synthetic\n")
    assert "'c2' as paragraph" in stderr
    assert Image.open(tmp_path / "synthetic/images/000000.jpg").size == (612, 792)
    assert Image.open(tmp_path / "synthetic/contact-sheet.jpg").width > 300
    assert read_annotations(tmp_path / "synthetic")[0]["words"]
    assert cli("render", "--layouts", layouts_path, "--wear").status == 0  # It replaces the first output.


def test_cropping_and_typesetting_are_selected_by_class(cli, layouts_path, tmp_path):
    cli("render", "--layouts", layouts_path, "--out", "real")
    options = "--typeset", "c2", "--kind", "c2=table", "--no-words", "--out", "mixed"
    assert cli("render", "--layouts", layouts_path, "--source", "real", *options).status == 0
    cropped, typeset = read_annotations(tmp_path / "mixed")
    assert cropped["source"]["file_name"] == "000000.jpg"
    assert not typeset.get("source")
    assert not typeset.get("words")


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--source", "real", "--drop", "c2"], "['c2']"),
        (["--source", "gen.json"], "Missing images"),
        (["--format", "bmp"], "expected one of"),
        (["--kind", "table"], "CLASS=KIND"),
        (["--out", "foreign"], "did not write"),
        (["--source", "real", "--out", "real"], "would replace"),
        (["--layouts", "real/annotations.json", "--out", "real"], "would replace"),
    ],
)
def test_invalid_input_exits_2(cli, layouts_path, tmp_path, options, expected_message):
    cli("render", "--layouts", layouts_path, "--out", "real")
    (tmp_path / "foreign").mkdir()
    (tmp_path / "foreign/notes.txt").write_text("notes")
    status, _, stderr = cli("render", "--layouts", layouts_path, *options)
    assert status == 2
    assert expected_message in stderr
    assert not (tmp_path / "synthetic").exists()
