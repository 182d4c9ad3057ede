import pytest
import torch

from layoutsynth.errors import InputError
from layoutsynth.flows import cost_estimate
from layoutsynth.flows.config import SynthConfig
from layoutsynth.flows.run_directory import RunDirectory
from layoutsynth.flows.synth import create_synthesis_plan
from layoutsynth.formats import read_dataset
from tests.support.striped_pages import write_striped_dataset


@pytest.mark.parametrize(("dtype", "expected_minutes"), [(torch.bfloat16, 11), (torch.float32, 31)])
def test_estimate_depends_on_bfloat16(dtype, expected_minutes, tmp_path, monkeypatch, captured_logs):
    monkeypatch.setattr(cost_estimate, "get_autocast_dtype", lambda _: dtype)
    config = SynthConfig(
        output={"out": str(tmp_path)},
        fitting={"generator": "publaynet"},
        execution={"device": "cpu"},
        synthesis={"pages": 10},
        comparison={"synthetic_arm": False},
    )
    pages = read_dataset(write_striped_dataset(tmp_path / "pages", 2))
    plan = create_synthesis_plan(config, pages, RunDirectory(tmp_path, tmp_path))
    workload = cost_estimate.DetectorWorkload(
        step_count=1000, canvas_pixel_count=150_000, test_page_count=10, has_final_training=False
    )
    cost = cost_estimate.estimate_run_cost(config, [plan], workload)
    cost_estimate.log_run_cost(config, cost, core_count=1)
    assert f" {expected_minutes} min on one core." in captured_logs.text


def test_estimate_with_degradation_includes_the_pages_of_the_gate(tmp_path):
    pages = read_dataset(write_striped_dataset(tmp_path / "pages", 2))

    def estimate_seconds(**synthesis):
        plan = create_synthesis_plan(
            SynthConfig(synthesis=synthesis), pages, RunDirectory(tmp_path, tmp_path)
        )
        return cost_estimate.estimate_dataset_cost(plan).cpu_seconds

    assert estimate_seconds(pages=100, wear=0.5) == estimate_seconds(pages=200)


def test_disk_check_subtracts_only_what_an_interrupted_run_has_written(tmp_path, small_disk):
    run_directory = RunDirectory(tmp_path / "staging", tmp_path)
    run_directory.staging_path.mkdir()
    (tmp_path / "previous").write_bytes(bytes(1000))
    (run_directory.staging_path / "linked").hardlink_to(tmp_path / "previous")
    with pytest.raises(InputError, match="of disk"):
        cost_estimate.check_run_disk_space(run_directory, 1e9 + 500)
    (run_directory.staging_path / "written").write_bytes(bytes(1000))
    cost_estimate.check_run_disk_space(run_directory, 1e9 + 500)
