"""Helpers for the tests of the flows."""

import json
import socket
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from layoutsynth.flows.executors import ExecutorFactory
from layoutsynth.runtime.executors import SerialExecutor

TIMEOUT_SECONDS = 400
MARKUP_CLASS_NAME = "<b>a|b</b> [x](y) *z*"


@dataclass(frozen=True)
class Shell:
    """Runs modules in subprocesses. With -P they import as a console script does."""

    directory: Path
    environment: dict

    def start(self, *arguments, environment=None, **popen_options):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", *map(str, arguments)],
            cwd=self.directory,
            env=self.environment | (environment or {}),
            text=True,
            **popen_options,
        )


class SerialExecutorFactory(ExecutorFactory):
    """Runs all tasks in the test's process, which saves starting workers."""

    core_count = 1

    def open_for_shards(self, title):
        return nullcontext(SerialExecutor())

    def open_for_sampling(self, title):
        return nullcontext(SerialExecutor())

    def open_for_trainings(self, title, training_count):
        return nullcontext(SerialExecutor())


def find_free_api_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}/api"


def read_json(path):
    return json.loads(path.read_text())


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def list_workers(process):
    workers = []
    for descendant in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "popen_loky" in " ".join(descendant.cmdline()):
                workers.append(descendant)
    return workers


def wait_until(condition, interval_seconds=0.5):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(interval_seconds)


class ServerClient:
    """Queries a Prefect server with its password."""

    def __init__(self, api_url, password):
        self.api_url = api_url
        self.password = password
        self.http = httpx.Client(base_url=api_url, auth=tuple(password.split(":")), timeout=TIMEOUT_SECONDS)

    def post(self, path, body=None):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        response = self.http.post(path, json=body)
        # The server sends this status while its database is locked, and Prefect's client retries too.
        while response.status_code == httpx.codes.SERVICE_UNAVAILABLE and time.monotonic() < deadline:
            time.sleep(0.5)
            response = self.http.post(path, json=body)
        return response.raise_for_status().json()

    def create_deployment_run(self, deployment_name, parameters):
        deployment_id = self.http.get(f"deployments/name/{deployment_name}").json()["id"]
        return self.post(f"deployments/{deployment_id}/create_flow_run", {"parameters": parameters})

    def find_flow_runs(self, output_directory):
        """Return the runs whose `out` is `output_directory`, oldest first."""
        flow_runs = self.post("flow_runs/filter", {"sort": "START_TIME_ASC"})
        return [run for run in flow_runs if run["parameters"].get("out") == str(output_directory)]

    def wait_for_final_state(self, flow_run):
        def get_state():
            return self.http.get(f"flow_runs/{flow_run['id']}").json()["state"]

        wait_until(lambda: get_state()["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
        return get_state()

    def list_records(self, collection, flow_run):
        return self.post(f"{collection}/filter", {"flow_runs": {"id": {"any_": [flow_run["id"]]}}})

    def get_artifacts_by_key(self, flow_run):
        return {item["key"]: item for item in self.list_records("artifacts", flow_run) if item["key"]}

    def get_completed_progress_titles(self, flow_run):
        artifacts = self.list_records("artifacts", flow_run)
        return {
            item["description"] for item in artifacts if item["type"] == "progress" and item["data"] == 100
        }

    def format_artifact_url(self, artifact):
        return f"{self.api_url.removesuffix('/api')}/artifacts/artifact/{artifact['id']}"


def increment_algorithm_version(monkeypatch, package):
    """Increment `ALGORITHM_VERSION` of a stage package, in each of its modules that holds the constant."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"layoutsynth.{package}") and hasattr(module, "ALGORITHM_VERSION"):
            monkeypatch.setattr(module, "ALGORITHM_VERSION", module.ALGORITHM_VERSION + 1)
