import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from layoutsynth import Detector, read_dataset
from layoutsynth.detect import resumable_detection
from layoutsynth.report.contact_sheet import draw_contact_sheet


@pytest.fixture
def detector_directory(released_models):
    return released_models / "trained-detector"


@pytest.fixture
def scan_directory(dataset_directory, tmp_path):
    (tmp_path / "scans").mkdir()
    for index in range(3):
        shutil.copy(dataset_directory / "images" / f"0-{index}.png", tmp_path / "scans")
    return tmp_path / "scans"


def test_unreadable_files_are_listed_after_writing_the_others(
    cli, detector_directory, scan_directory, tmp_path
):
    (scan_directory / "broken.pdf").write_text("not a page")
    (scan_directory / "letter.docx").write_text("not a page")
    (scan_directory / "notes.txt").write_text("not a page")
    os.truncate(scan_directory / "0-1.png", 100)  # its header is intact
    output_path = tmp_path / "found.json"
    result = cli(
        "detect", detector_directory, scan_directory, scan_directory / "absent.png", "--out", output_path
    )
    assert result.status == 2
    assert "not processed (4)" in result.err
    assert all(
        name in result.err for name in ["broken.pdf", "letter.docx", "notes.txt", "0-1.png", "absent.png"]
    )
    assert list(read_dataset(output_path).file_names) == ["0-0.png", "0-2.png"]


def test_job_without_readable_pages_writes_nothing(cli, detector_directory, scan_directory, tmp_path):
    os.truncate(scan_directory / "0-1.png", 100)
    result = cli("detect", detector_directory, scan_directory / "0-1.png", "--out", tmp_path / "found.json")
    assert result.status == 2
    assert "0-1.png" in result.err
    assert list(tmp_path.iterdir()) == [scan_directory]


def test_coco_finds_the_pages_of_images_pdfs_and_tiffs(cli, detector_directory, scan_directory, tmp_path):
    pages = [Image.open(scan_directory / f"0-{index}.png") for index in range(2)]
    pages[0].save(scan_directory / "a.pdf")
    pages[0].save(scan_directory / "fax.tif", save_all=True, append_images=[pages[1].crop((0, 0, 150, 190))])
    output_path = tmp_path / "results" / "found.json"
    (output_path.parent / "images").mkdir(parents=True)
    pages[1].save(output_path.parent / "images" / "0-0.png")  # another page with the same name
    assert cli("detect", detector_directory, scan_directory, "--out", output_path).status == 0
    detections = read_dataset(output_path)
    assert list(detections.file_names[3:]) == ["a.pdf-0001.png", "fax.tif-0001.png", "fax.tif-0002.png"]
    assert all(detections.images)
    assert detections.layouts.counts.all()
    np.testing.assert_array_equal(detections.load_image(0)[..., 0], pages[0])
    np.testing.assert_array_equal(detections.load_image(5)[..., 0], np.array(pages[1])[:190, :150])


@pytest.mark.parametrize(
    ("name", "options"), [("scans/found.json", []), ("found.json", ["--no-save-images"])]
)
def test_images_are_saved_only_if_needed(cli, detector_directory, scan_directory, tmp_path, name, options):
    assert cli("detect", detector_directory, scan_directory, "--out", tmp_path / name, *options).status == 0
    assert not list(tmp_path.rglob("found-images"))


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [([], ["0-1.png", "0-2.png"]), (["--min-score", 0.9], ["0-0.png", "0-1.png", "0-2.png"])],
)
def test_interrupted_job_resumes(
    cli, detector_directory, scan_directory, tmp_path, monkeypatch, options, expected_names
):
    command = "detect", detector_directory, scan_directory, "--out"
    monkeypatch.setattr(resumable_detection, "PAGES_PER_CHECKPOINT", 1)
    cli(*command, tmp_path / "expected.json", *options)
    detect = Detector.detect
    detected_names = []

    def interrupt_once(self, pages, **settings):
        detected_names.extend(pages.file_names)
        if len(detected_names) == 3:
            raise KeyboardInterrupt
        return detect(self, pages, **settings)

    monkeypatch.setattr(Detector, "detect", interrupt_once)
    assert cli(*command, tmp_path / "found.json").status == 130
    os.utime(scan_directory / "0-1.png", (0, 0))
    assert cli(*command, tmp_path / "found.json", *options).status == 0
    assert detected_names[3:] == expected_names
    assert json.loads((tmp_path / "found.json").read_bytes()) == json.loads(
        (tmp_path / "expected.json").read_bytes()
    )
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("format_name", ["page", "alto"])
def test_ocr_formats_hold_the_detections(cli, detector_directory, scan_directory, tmp_path, format_name):
    command = "detect", detector_directory, scan_directory, "--out"
    cli(*command, tmp_path / "found.json")
    assert cli(*command, tmp_path / "regions", "--format", format_name).status == 0
    regions = read_dataset(tmp_path / "regions")
    assert all(regions.images)
    np.testing.assert_allclose(
        regions.layouts.boxes, read_dataset(tmp_path / "found.json").layouts.boxes, atol=0.51
    )


@pytest.mark.parametrize(("flag", "format_name"), [("--to", "page"), ("--format", "alto")])
def test_convert_writes_ocr_formats(cli, dataset_directory, tmp_path, flag, format_name):
    renames = {"text": "body; {1} <é>"}
    options = "--rename", f"text={renames['text']}", flag, format_name, "--out", tmp_path
    assert cli("convert", dataset_directory, *options).status == 0
    expected = read_dataset(dataset_directory, classes=renames)
    converted = read_dataset(tmp_path)
    assert all(converted.images)
    np.testing.assert_array_equal(converted.layouts.boxes, expected.layouts.boxes)
    np.testing.assert_array_equal(
        converted.layouts.with_classes(expected.layouts.classes).labels, expected.layouts.labels
    )


def test_box_labels_show_the_score(dataset_directory):
    pages = read_dataset(dataset_directory)
    scored_pages = [
        replace(pages, scores=np.full(len(pages.layouts.labels), score)) for score in (0.25, 0.75)
    ]
    drawings = {
        draw_contact_sheet(corpus, [0], label_boxes=True).tobytes() for corpus in [pages, *scored_pages]
    }
    assert len(drawings | {draw_contact_sheet(pages, [0]).tobytes()}) == 4
