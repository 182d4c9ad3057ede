import shutil

import pytest

from layoutsynth.errors import InputError
from layoutsynth.flows.lm import lm
from layoutsynth.flows.manifest import read_manifest
from tests.flows.support import increment_algorithm_version, read_json
from tests.support.forms import write_forms

PARAMETERS = {"pages": 6, "minutes": 0.005, "steps": 2, "fit_minutes": 0.005}
MODEL_STAGES = {"models/pretrained", "models/without", "models/with"}


@pytest.fixture(scope="module")
def run_lm(connect_in_process, tmp_path_factory):
    source = tmp_path_factory.mktemp("lm") / "forms"
    write_forms(source, 30)

    def run(output_directory, **parameters):
        with connect_in_process():
            lm(source=str(source), out=str(output_directory), **PARAMETERS | parameters)
        return output_directory

    return run


@pytest.fixture(scope="module")
def run_directory(run_lm, tmp_path_factory):
    return run_lm(tmp_path_factory.mktemp("run"))


def test_models_are_reused_until_the_algorithm_version_changes(run_lm, run_directory, tmp_path, monkeypatch):
    run_copy = shutil.copytree(run_directory, tmp_path / "run")
    reused_stages = set(read_manifest(run_lm(run_copy)).reused)
    assert reused_stages >= MODEL_STAGES
    increment_algorithm_version(monkeypatch, "lm")
    assert set(read_manifest(run_lm(run_copy)).reused) == reused_stages - MODEL_STAGES


def test_run_that_exceeds_the_disk_is_rejected_before_fitting(run_lm, tmp_path, small_disk):
    with pytest.raises(InputError, match="of disk"):
        run_lm(tmp_path, pages=10**7)
    assert not list(tmp_path.rglob("generator"))


def test_flow_renders_pretrains_and_compares(server, run_directory, browser):
    report = read_json(run_directory / "report.json")
    assert report["pages"] == {"train": 24, "test": 6, "test_documents": 6}
    [baseline_f1] = [scores["geometry"]["f1"] for scores in report["arms"]["without"]]
    [pretrained_f1] = [scores["geometry"]["f1"] for scores in report["arms"]["with"]]
    assert report["gains"]["geometry"]["value"] == pretrained_f1 - baseline_f1
    models = run_directory / "models"
    assert (models / "with/model.safetensors").read_bytes() != (
        models / "without/model.safetensors"
    ).read_bytes()
    assert {path.name for path in models.iterdir()} == {"pretrained", "without", "with"}
    [flow_run] = server.find_flow_runs(run_directory)
    artifact = server.get_artifacts_by_key(flow_run)["lm-comparison"]
    browser.goto(server.format_artifact_url(artifact))
    browser.get_by_text(f"F1 from {baseline_f1:.3f} to {pretrained_f1:.3f}").first.wait_for()
