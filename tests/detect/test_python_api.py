import json
import shutil
import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from PIL import Image

import layoutsynth
from layoutsynth import Detector, InputError, read_dataset, read_unlabelled
from tests.support.striped_pages import write_striped_dataset


@pytest.fixture(scope="module")
def detector(released_models):
    return Detector.load(released_models / "trained-detector")


@pytest.fixture
def image_path(tmp_path):
    return write_striped_dataset(tmp_path / "data", 1) / "images" / "0-0.png"


def test_import_loads_no_libraries():
    code = "import layoutsynth, sys; assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_resolves():
    assert [getattr(layoutsynth, name).__name__ for name in layoutsynth.__all__] == layoutsynth.__all__
    assert not hasattr(layoutsynth, "missing_name")


def test_call_accepts_paths_images_and_arrays(detector, image_path, tmp_path):
    image = Image.open(image_path)
    image.save(tmp_path / "a.pdf", save_all=True, append_images=[image])
    pages = detector([str(image_path), image, np.array(image.convert("RGB")), tmp_path / "a.pdf"])
    assert [page.name for page in pages] == [
        "0-0.png",
        "image-1",
        "image-2",
        "a.pdf-0001.png",
        "a.pdf-0002.png",
    ]
    assert pages[0].regions == pages[1].regions == pages[2].regions
    expected = read_dataset(tmp_path / "data").layouts
    regions = sorted(pages[0].regions, key=lambda region: region.box[1])
    assert [region.class_name for region in regions] == [expected.classes[label] for label in expected.labels]
    np.testing.assert_allclose([region.box for region in regions], expected.boxes, atol=10)
    assert len(read_unlabelled(str(tmp_path / "a.pdf"))) == 2
    assert detector([]) == []


def test_call_defaults_to_the_stored_threshold(detector, image_path):
    strict_detector = replace(
        detector, metadata=msgspec.structs.replace(detector.metadata, score_threshold=1.0)
    )
    assert not strict_detector(image_path)[0].regions
    assert strict_detector(image_path, min_score=0)[0].regions


@pytest.mark.parametrize(
    "source", [np.zeros((3, 9, 9), np.uint8), np.zeros((9, 9)), Image.new("L", (0, 9)), 7]
)
def test_call_rejects_other_sources(detector, source):
    with pytest.raises(InputError):
        detector(source)


def test_load_takes_a_run_directory(detector, released_models, tmp_path):
    shutil.copytree(released_models / "trained-detector", tmp_path / "detectors" / "mixed")
    with pytest.raises(InputError, match="no final detector"):
        Detector.load(tmp_path)
    (tmp_path / "report.json").write_text(json.dumps({"recommended": "mixed"}))
    assert Detector.load(tmp_path).metadata == detector.metadata
    final_metadata = msgspec.structs.replace(detector.metadata, score_threshold=0.3)
    replace(detector, metadata=final_metadata).save(str(tmp_path / "detectors" / "final"))
    assert Detector.load(str(tmp_path)).metadata == final_metadata
