"""Recorded outputs. Record one again only when its stage's algorithm version is raised.

The typeset page and the shipped generator's layouts are those of version 3 of their stages. The others are
those of release 0.1.0.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from layoutsynth.core.layouts import Layouts
from layoutsynth.detect import Detector
from layoutsynth.diffusion import Generator, SampleSettings, sampler
from layoutsynth.formats import read_dataset
from layoutsynth.render import render
from tests.support.json_keys import find_missing_keys
from tests.support.striped_pages import write_striped_dataset

DIRECTORY = Path(__file__).parent
EXPECTED = json.loads((DIRECTORY / "outputs.json").read_text())


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


@pytest.fixture(scope="module")
def train_directory(tmp_path_factory):
    return write_striped_dataset(tmp_path_factory.mktemp("train"), 30)


@pytest.fixture(scope="module")
def test_directory(tmp_path_factory):
    return write_striped_dataset(tmp_path_factory.mktemp("test"), 4, seed=1)


def assert_layouts_match(layouts, name, tolerance_pixels):
    assert list(layouts.classes) == EXPECTED[name]["classes"]
    assert layouts.counts.tolist() == EXPECTED[name]["counts"]
    assert layouts.labels.tolist() == EXPECTED[name]["labels"]
    np.testing.assert_allclose(layouts.boxes, EXPECTED[name]["boxes"], atol=tolerance_pixels)


def assert_rendering_matches(directory, name):
    corpus = read_dataset(directory)
    assert_layouts_match(corpus.layouts, name, tolerance_pixels=1)
    actual = np.asarray(Image.fromarray(corpus.load_image(0)).convert("L").reduce(2), float)
    expected = np.asarray(Image.open(DIRECTORY / f"{name}.png"), float)
    assert np.abs(actual - expected).mean() < 1


def test_shipped_generator_samples_recorded_layouts():
    assert_layouts_match(sampler(Generator.load()).take(12), "sampled", tolerance_pixels=4)


def test_stored_generator_samples_recorded_layouts(released_models):
    generator = Generator.load(released_models / "generator")
    source = replace(sampler(generator, SampleSettings(step_count=24)), min_shard_size=250)
    assert_layouts_match(source.take(12), "stored_generator", tolerance_pixels=4)


def test_stored_detector_returns_recorded_detections(released_models, test_directory):
    detector = Detector.load(released_models / "trained-detector")
    detections = detector.detect(read_dataset(test_directory), min_score=0.5, device="cpu")
    assert_layouts_match(detections.layouts, "detections", tolerance_pixels=0.5)
    np.testing.assert_allclose(detections.scores, EXPECTED["detections"]["scores"], atol=0.002)


def test_typeset_page_matches_recording(tmp_path):
    boxes = [
        [50, 50, 560, 75], [50, 95, 295, 330], [315, 95, 560, 300],
        [315, 320, 560, 480], [50, 350, 295, 480], [50, 500, 560, 740],
    ]  # fmt: skip
    classes = ["text", "title", "list", "table", "figure"]
    render(Layouts.from_pages([(boxes, [1, 0, 4, 0, 2, 3])], (612, 792), classes), tmp_path)
    assert_rendering_matches(tmp_path, "typeset")


def test_mosaic_page_matches_recording(train_directory, test_directory, tmp_path):
    render(read_dataset(test_directory).layouts, tmp_path, read_dataset(train_directory))
    assert_rendering_matches(tmp_path, "mosaic")


def test_commands_print_released_json_keys(cli, released_models, train_directory, test_directory):
    commands = {
        "inspect": [train_directory],
        "evaluate": [released_models / "trained-detector", test_directory],
        "score": ["--layouts", test_directory, "--real", train_directory, "--train", train_directory],
    }
    for name, arguments in commands.items():
        assert not find_missing_keys(name, json.loads(cli(name, *arguments, "--json").out))
