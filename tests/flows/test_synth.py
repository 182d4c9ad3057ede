"""Runs of `synth` in this process: stored keys, stage caching and the kinds of comparison."""

import errno
import json
import shutil

import pytest
import torch
from PIL import Image, ImageOps

from layoutsynth.detect import Detector
from layoutsynth.errors import InputError
from layoutsynth.flows.manifest import read_manifest
from layoutsynth.formats import read_dataset
from layoutsynth.formats.images.decoding import ImageFile
from layoutsynth.render.mosaic.extraction import extract_crops
from tests.flows.support import MARKUP_CLASS_NAME, increment_algorithm_version, read_json
from tests.support.json_keys import find_missing_keys
from tests.support.striped_pages import write_striped_dataset

QUICK = {"generator": "publaynet", "layouts": "spliced", "synthetic_arm": False, "pages": 4}
DETECTOR_STAGES = {
    f"{parent}/{arm}" for parent in ("detectors", "seeds/1") for arm in ("real", "synthetic", "mixed")
}
TWO_TRAININGS = {"seeds": 1, "synthetic_arm": False}
DIFFUSION_STAGES = {"generator", "gate/plain", "gate/steered", "layouts"}
ALL_STAGES = {"repeats/real", "synthetic", *DIFFUSION_STAGES, *DETECTOR_STAGES}


@pytest.fixture
def run_copy(baseline_run, tmp_path):
    return shutil.copytree(baseline_run, tmp_path / "run")


def test_outputs_have_the_released_keys(baseline_run):
    report_text = (baseline_run / "report.json").read_text().replace(MARKUP_CLASS_NAME, "figure")
    assert not find_missing_keys("report.json", json.loads(report_text))
    missing_keys = find_missing_keys("manifest.json", read_json(baseline_run / "manifest.json"))
    assert missing_keys <= {"versions.ray", "versions.transformers"}  # These packages are optional.
    history = read_json(baseline_run / "detectors" / "real" / "history.json")
    assert not find_missing_keys("history.json", history)
    assert history.keys() == {"steps", "losses"}


def test_manifest_describes_the_run(baseline_run):
    manifest = read_manifest(baseline_run)
    assert manifest.settings["pages"] == 10
    assert manifest.seeds == {"data": 0, "trainings": [0, 1]}
    assert manifest.inputs.keys() == {"generator", "source"}
    assert manifest.reused == []
    assert manifest.seconds["render"] > 0


@pytest.mark.parametrize(
    ("package", "expected_rebuilt_stages", "expected_reused_stages"),
    [
        ("detect", {"detectors/real", "detectors/mixed"}, ALL_STAGES - DETECTOR_STAGES),
        ("render", {"synthetic"}, {"repeats/real", *DIFFUSION_STAGES, "detectors/real", "detectors/mixed"}),
        ("diffusion", DIFFUSION_STAGES, {"repeats/real", "detectors/real"}),
    ],
)
def test_new_algorithm_version_rebuilds_its_stages(
    run_synth,
    baseline_source,
    baseline_parameters,
    run_copy,
    monkeypatch,
    package,
    expected_rebuilt_stages,
    expected_reused_stages,
):
    increment_algorithm_version(monkeypatch, package)
    run_synth(baseline_source, run_copy, **baseline_parameters | TWO_TRAININGS)
    reused_stages = set(read_manifest(run_copy).reused)
    assert not reused_stages & expected_rebuilt_stages
    assert reused_stages >= expected_reused_stages


def test_changed_steps_keep_the_pages_and_an_edited_label_rebuilds_all(
    run_synth, baseline_source, baseline_parameters, run_copy, tmp_path
):
    source = shutil.copytree(baseline_source, tmp_path / "moved" / baseline_source.name)
    parameters = baseline_parameters | TWO_TRAININGS | {"steps": 1}
    run_synth(source, run_copy, **parameters)
    assert set(read_manifest(run_copy).reused) == ALL_STAGES - DETECTOR_STAGES

    coco = read_json(source / "annotations.json")
    test_names = {image["file_name"] for image in read_json(run_copy / "test.json")["images"]}
    train_id = next(image["id"] for image in coco["images"] if image["file_name"] not in test_names)
    next(box for box in coco["annotations"] if box["image_id"] == train_id)["bbox"][2] -= 1
    (source / "annotations.json").write_text(json.dumps(coco))
    run_synth(source, run_copy, **parameters)
    assert read_manifest(run_copy).reused == []
    assert not (run_copy / "detectors" / "synthetic").exists()


def test_final_training_includes_the_unused_split(run_synth, tmp_path):
    for seed, (split_name, page_count) in enumerate({"train": 8, "valid": 2, "test": 2}.items()):
        directory = write_striped_dataset(tmp_path / "data" / split_name, page_count, seed)
        annotation_path = directory / "annotations.json"  # All splits get the same file names.
        annotation_path.write_text(annotation_path.read_text().replace(f'"{seed}-', '"'))
        for image_path in (directory / "images").iterdir():
            image_path.rename(image_path.with_name(image_path.name.removeprefix(f"{seed}-")))
    page_counts = run_synth(tmp_path / "data", tmp_path / "run", **QUICK, retrain=True).page_counts
    assert (page_counts.train, page_counts.test, page_counts.final) == (8, 2, 12)


def test_gate_judges_the_pages_before_degradation(run_synth, tmp_path):
    source = write_striped_dataset(tmp_path / "data", 12)
    run_directory = tmp_path / "run"

    def run_with_degradation(wear):
        run_synth(source, run_directory, **QUICK, wear=wear, steps=1)
        page_bytes = min((run_directory / "synthetic" / "images").iterdir()).read_bytes()
        return read_json(run_directory / "report.json")["gate"]["metrics"], page_bytes

    clean_metrics, clean_page = run_with_degradation(wear=0)
    degraded_metrics, degraded_page = run_with_degradation(wear=1)
    assert degraded_page != clean_page
    assert "rendered_unlabeled_ink" in degraded_metrics
    assert degraded_metrics == clean_metrics


def test_cross_validation_tests_every_page_and_other_datasets_are_arms(run_synth, tmp_path):
    source = write_striped_dataset(tmp_path / "data", 20)
    other_arms = {"other": str(write_striped_dataset(tmp_path / "other", 6, seed=3))}
    run_directory = tmp_path / "run"
    run_synth(source, run_directory, **QUICK, folds=2, other_arms=other_arms, format="parquet")
    report = read_json(run_directory / "report.json")
    assert report["pages"] == {"train": 10, "test": 20, "test_documents": 10, "synthetic": 4, "final": 20}
    assert any("20 by their document key, into 10" in note for note in report["notes"])
    assert report["arms"]["other"]["pages"] == 6
    assert report["gains"].keys() == {"mixed", "other"}
    assert [entry.name for entry in (run_directory / "detectors").iterdir()] == ["final"]
    assert list(run_directory.glob("folds/2/synthetic/data/*.parquet"))


def test_run_that_exceeds_the_disk_is_rejected_before_fitting(
    run_synth, baseline_source, tmp_path, small_disk
):
    with pytest.raises(InputError, match="of disk"):
        run_synth(baseline_source, tmp_path, pages=10**7)
    assert not list(tmp_path.rglob("generator"))


def test_training_pages_of_the_initial_detector_are_not_tested(run_synth, baseline_run, tmp_path):
    detector_path = baseline_run / "detectors" / "real"
    held_out_names = {image["file_name"] for image in read_json(baseline_run / "test.json")["images"]}
    write_striped_dataset(tmp_path / "data" / "train", 8, seed=1)
    write_striped_dataset(tmp_path / "data" / "test", 50, seed=7)  # the pages of the baseline run
    results = run_synth(tmp_path / "data", tmp_path / "run", **QUICK, start=str(detector_path))
    assert {image["file_name"] for image in read_json(tmp_path / "run/test.json")["images"]} == held_out_names
    assert "Test pages that the initial detector was trained on were left out: 40." in results.notes

    # The test set was given, so the final detector is the recommended arm's, with a threshold.
    final, arm = (
        Detector.load(tmp_path / "run/detectors" / name) for name in ("final", results.final.arm_name)
    )
    assert results.page_counts.final is None
    assert (final.metadata.score_threshold, arm.metadata.score_threshold) == (
        results.final.score_threshold,
        None,
    )
    assert all(map(torch.equal, final.network.parameters(), arm.network.parameters()))


def test_stale_file_handle_is_retried_and_a_changed_image_is_not_cached(run_synth, tmp_path, monkeypatch):
    source = write_striped_dataset(tmp_path / "data", 10)
    open_image = ImageFile.open
    read_errors = [OSError(errno.ESTALE, "Stale file handle")]

    def open_or_fail(image):
        if read_errors:
            raise read_errors.pop()
        return open_image(image)

    def invert_images():
        for path in (source / "images").iterdir():
            ImageOps.invert(Image.open(path)).save(path)

    def invert_and_extract(*arguments):
        invert_images()
        return extract_crops(*arguments)

    monkeypatch.setattr(ImageFile, "open", open_or_fail)
    with monkeypatch.context() as patch:
        patch.setattr("layoutsynth.render.mosaic.crop_store.extract_crops", invert_and_extract)
        with pytest.raises(InputError, match="modified while it was in use"):
            run_synth(source, tmp_path / "run", **QUICK)
    assert not read_errors

    invert_images()  # This restores the content, and so the cache keys of the failed run.
    run_synth(source, tmp_path / "run", **QUICK)
    reused_stages = read_manifest(tmp_path / "run").reused
    assert "layouts" in reused_stages and "synthetic" not in reused_stages
    pages = read_dataset(tmp_path / "run" / "synthetic")
    assert all(pages.load_image(index).mean() > 128 for index in range(len(pages)))
