"""Runs that lose their process, a worker or a cluster node, and runs that are cancelled."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from layoutsynth.flows.manifest import read_manifest
from layoutsynth.storage.staging import STAGING_PREFIX
from tests.flows.support import TIMEOUT_SECONDS, is_alive, list_workers, read_json, wait_until
from tests.support import interruptions
from tests.support.forms import write_forms
from tests.support.interruptions import Interruption, interrupt_process, read_output_files, start_command
from tests.support.striped_pages import write_striped_dataset

PARAMETERS = {"generator": "publaynet", "layouts": "spliced", "synthetic_arm": False, "pages": 128}
OPTIONS = (
    "--model publaynet --layouts spliced --no-synthetic-arm --pages 128 "
    "--steps 1 --resolution 96 --on-failed-gate continue"
)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_striped_dataset(tmp_path_factory.mktemp("recovery") / "data", 20, seed=5)


@pytest.fixture(scope="module")
def uninterrupted_run(run_synth, source):
    run_synth(source, source.parent / "run", **PARAMETERS)
    return source.parent / "run"


@pytest.fixture
def arguments(source, quick_parameters, tmp_path):
    return ["run", source, *OPTIONS.split(), "--from", quick_parameters["start"], "--out", tmp_path]


def count_rendered_shards(run_directory):
    return len(list(run_directory.glob(f".*/synthetic/.*/{STAGING_PREFIX}-statistics/0*")))


def test_killed_run_is_marked_as_crashed_and_resumes_despite_a_killed_worker(
    shell, server, run_synth, source, arguments, uninterrupted_run, tmp_path
):
    process = start_command(arguments, shell.environment)  # It starts a temporary server.
    interruptions.wait_until(lambda: count_rendered_shards(tmp_path), process)
    descendants = process.children(recursive=True)
    assert any("layoutsynth.flows.server_process" in descendant.cmdline() for descendant in descendants)
    assert interrupt_process(process, Interruption.KILL_PARENT) == -9
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert not list(tmp_path.glob("[!.]*"))
    [killed_run] = server.find_flow_runs(tmp_path)
    assert killed_run["state_type"] == "RUNNING"

    other_workers = set(list_workers(psutil.Process()))

    def kill_first_worker():
        wait_until(lambda: set(list_workers(psutil.Process())) - other_workers, interval_seconds=0.1)
        [worker] = set(list_workers(psutil.Process())) - other_workers
        worker.kill()

    with ThreadPoolExecutor() as thread_pool:
        kill_future = thread_pool.submit(kill_first_worker)
        run_synth(source, tmp_path, is_serial=False, **PARAMETERS)
        kill_future.result()
    assert "layouts" in read_manifest(tmp_path).reused
    assert read_output_files(tmp_path) == read_output_files(uninterrupted_run)

    killed_run, resumed_run = server.find_flow_runs(tmp_path)
    assert (killed_run["state_type"], resumed_run["state_type"]) == ("CRASHED", "COMPLETED")
    assert "RUNNING" not in {run["state_type"] for run in server.list_records("task_runs", killed_run)}
    assert server.get_completed_progress_titles(resumed_run) == {"Rendering", "Training"}


def test_cluster_renders_the_same_dataset_after_a_node_dies(
    ray_cluster, server, arguments, uninterrupted_run, tmp_path
):
    rebuilt_stages = shutil.ignore_patterns("synthetic", "mixed")
    shutil.copytree(uninterrupted_run, tmp_path, ignore=rebuilt_stages, dirs_exist_ok=True)
    environment = ray_cluster.environment | {"PREFECT_API_URL": server.api_url}
    process = start_command([*arguments, "--ray", ray_cluster.address], environment)
    interruptions.wait_until(lambda: count_rendered_shards(tmp_path), process)
    assert process.poll() is None, process.communicate()[1]
    assert ray_cluster.get_listening_addresses() == {"127.0.0.1"}
    ray_cluster.kill_node()
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, stderr
    assert read_output_files(tmp_path / "synthetic") == read_output_files(uninterrupted_run / "synthetic")
    assert (tmp_path / "detectors" / "mixed" / "weights.safetensors").exists()
    assert "untuned" in read_json(tmp_path / "report.json")
    [flow_run] = server.find_flow_runs(tmp_path)  # The nodes, too, must have the password.
    assert any(": train detectors/" in run["name"] for run in server.list_records("task_runs", flow_run))


def test_cancelled_run_leaves_no_process(serve_command, server, tmp_path):
    write_forms(tmp_path / "forms", 30)
    parameters = {"source": str(tmp_path / "forms"), "out": str(tmp_path / "run"), "generator": "publaynet"}
    flow_run = server.create_deployment_run("lm/pretrain", parameters | {"pages": 1000})
    wait_until(lambda: list_workers(serve_command.process))
    flow_process = list_workers(serve_command.process)[0].parent()
    processes = [flow_process, *flow_process.children(recursive=True)]
    server.post(f"flow_runs/{flow_run['id']}/set_state", {"state": {"type": "CANCELLING"}})
    wait_until(lambda: not any(map(is_alive, processes)))
    assert server.wait_for_final_state(flow_run)["type"] == "CANCELLED"
