"""The command `layoutsynth run`."""

import subprocess

import pytest

from layoutsynth.storage.output_directory import atomic_output_directory
from layoutsynth.storage.output_metadata import OutputKind
from tests.flows.support import TIMEOUT_SECONDS, is_alive, read_json, wait_until
from tests.support.striped_pages import write_striped_dataset


@pytest.fixture(scope="module")
def failed_run_stderr(shell, server):
    """Fail the gate with only the server's address, and no password."""
    write_striped_dataset(shell.directory / "stripes", 60)  # PubLayNet's layouts are unlike these.
    with atomic_output_directory(shell.directory / "failed", OutputKind.RUN) as previous_run:
        (previous_run / "detectors").mkdir()
        (previous_run / "detectors" / "real").touch()
    arguments = "layoutsynth", "run", "stripes", "--model", "publaynet", "--pages", 50, "--out", "failed"
    environment = {"PREFECT_API_URL": server.api_url}
    with shell.start(*arguments, environment=environment, stderr=subprocess.PIPE) as process:
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 3, stderr
    return stderr


def test_two_first_starts_at_once_both_get_a_server(interrupted_run, server):
    assert "Prefect's server" not in interrupted_run.stderr
    [flow_run] = server.find_flow_runs("interrupted")
    assert flow_run["state_type"] == "CRASHED"


def test_temporary_server_requires_its_own_password(interrupted_run, server):
    assert interrupted_run.status_by_password == {"none": 401, "wrong": 401, "stored": 200}
    assert interrupted_run.password != server.password
    assert interrupted_run.password.partition(":")[2] not in interrupted_run.command_lines


def test_interrupted_run_exits_with_all_its_processes(interrupted_run, shell):
    assert "server_process" in interrupted_run.command_lines
    wait_until(lambda: not any(map(is_alive, interrupted_run.descendants)))
    assert interrupted_run.exit_status == 130 and "Traceback" not in interrupted_run.stderr
    assert not list(shell.directory.glob("interrupted/[!.]*"))


def test_failed_gate_stops_the_run_and_writes_the_report(failed_run_stderr, shell):
    assert "failed the gate" in failed_run_stderr and "on_failed_gate" in failed_run_stderr
    assert "Traceback" not in failed_run_stderr and "ERROR" not in failed_run_stderr
    run_directory = shell.directory / "failed"
    report = read_json(run_directory / "failed-gate" / "report.json")
    assert report["gate"]["passed"] is False and report["arms"] == {}
    assert "failed the gate" in (run_directory / "failed-gate" / "report.html").read_text()
    assert not list(run_directory.rglob("synthetic"))
    assert (run_directory / "detectors" / "real").exists()


def test_exit_reports_no_leaked_objects(failed_run_stderr, interrupted_run):
    assert "nanobind" not in failed_run_stderr + interrupted_run.stderr


def test_bad_input_inside_the_flow_exits_with_a_message(cli, connect_in_process, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL"
    )  # The command would leave it set.
    (write_striped_dataset(tmp_path / "incomplete", 20) / "images" / "0-3.png").unlink()
    with connect_in_process():
        result = cli("run", tmp_path / "incomplete", "--out", tmp_path / "rejected")
    assert result.status == 2 and "0-3.png" in result.err.partition("layoutsynth: ")[2]
    assert not (tmp_path / "rejected").exists()
