import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
import httpx
import psutil
import pytest
import torch
from huggingface_hub.constants import HF_HUB_CACHE
from playwright.sync_api import sync_playwright
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import temporary_settings

from layoutsynth.flows.synth import synth
from layoutsynth.runtime.gc_tuning import defer_full_gc
from tests.flows.support import (
    MARKUP_CLASS_NAME,
    TIMEOUT_SECONDS,
    SerialExecutorFactory,
    ServerClient,
    Shell,
    find_free_api_url,
)
from tests.support.striped_pages import write_striped_dataset

SHADOWING_MODULES = ("secrets.py", "numpy.py", "layoutsynth/__init__.py")
SINGLE_CORE_ENVIRONMENT = {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1"}  # Each worker imports torch.


@dataclass(frozen=True)
class ServeCommand:
    api_url: str
    process: psutil.Process
    instructions: str


@dataclass(frozen=True, kw_only=True)
class InterruptedRun:
    """A run with a temporary server, which received Ctrl-C."""

    exit_status: int
    stderr: str
    descendants: list
    command_lines: str
    password: str
    status_by_password: dict


@pytest.fixture(scope="session")
def shell(tmp_path_factory):
    """Provide a shell with its own Prefect home, in a directory whose modules fail if they are imported."""
    directory = tmp_path_factory.mktemp("shell")
    for name in SHADOWING_MODULES:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(f"raise SystemExit('{name} was imported from the working directory')")
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "LAYOUTSYNTH"))
    }
    home = directory / "prefect"
    home.mkdir()
    (home / "prefect.db").touch(0o644)
    return Shell(directory, inherited | SINGLE_CORE_ENVIRONMENT | {"PREFECT_HOME": str(home)})


@pytest.fixture(scope="session")
def first_starts(shell):
    """Start `serve` and `run` at once on an empty database. `serve` must exit with its server on Ctrl-C."""
    api_url = find_free_api_url()
    (shell.directory / "runner_storage").touch()  # It blocks that name, as another user's directory would.
    environment = {"PREFECT_API_URL": api_url, "TMPDIR": str(shell.directory)}
    with shell.start("layoutsynth", "serve", environment=environment, stdout=subprocess.PIPE) as process:
        try:
            interrupted_run = run_until_interrupted(shell)
            lines = takewhile(lambda line: "synth/custom" not in line, process.stdout)
            yield ServeCommand(api_url, psutil.Process(process.pid), "".join(lines)), interrupted_run
        finally:
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)
            process.send_signal(signal.SIGINT)
            process.wait(TIMEOUT_SECONDS)
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{api_url}/health")


def run_until_interrupted(shell):
    write_striped_dataset(shell.directory / "interrupted-pages", 20)
    # Neither the configured server nor the proxy is running.
    environment = {"PREFECT_API_URL": find_free_api_url(), "http_proxy": find_free_api_url(), "no_proxy": ""}
    arguments = "layoutsynth", "run", "interrupted-pages", "--out", "interrupted"
    options = {"environment": environment, "stderr": subprocess.PIPE, "start_new_session": True}
    with shell.start(*arguments, **options) as process:
        try:
            assert any("test pages" in line for line in process.stderr)
            descendants = psutil.Process(process.pid).children(recursive=True)
            command_lines = " ".join(word for descendant in descendants for word in descendant.cmdline())
            [port] = {
                connection.laddr.port
                for descendant in descendants
                for connection in descendant.net_connections()
                if connection.status == "LISTEN"
            }
            password = (shell.directory / f"prefect/layoutsynth/password-{port}").read_text()
            url = f"http://127.0.0.1:{port}/api/artifacts/filter"
            credentials = {"none": None, "wrong": ("layoutsynth", "0"), "stored": tuple(password.split(":"))}
            statuses = {name: httpx.post(url, auth=auth).status_code for name, auth in credentials.items()}
        finally:
            os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    return InterruptedRun(
        exit_status=process.returncode,
        stderr=stderr,
        descendants=descendants,
        command_lines=command_lines,
        password=password,
        status_by_password=statuses,
    )


@pytest.fixture(scope="session")
def serve_command(first_starts):
    return first_starts[0]


@pytest.fixture(scope="session")
def interrupted_run(first_starts):
    return first_starts[1]


@pytest.fixture(scope="session")
def server(serve_command):
    password_path = re.search("password is in (.+)", serve_command.instructions)[1]
    return ServerClient(serve_command.api_url, Path(password_path).read_text())


@pytest.fixture(scope="session")
def connect_in_process(shell, server):
    """Provide a context manager in which flows run in this process, by default with serial executors."""

    @contextmanager
    def connect(is_serial=True):
        settings = {
            "api.url": server.api_url,
            "api.auth_string": server.password,
            "home": shell.directory / "prefect",
        }
        thread_count = torch.get_num_threads()
        torch.set_num_threads(1)  # Results then equal those of a worker.
        with (
            temporary_settings(settings),
            pytest.MonkeyPatch.context() as monkeypatch,
            defer_full_gc(),
            ExitStack() as exit_stack,
        ):
            exit_stack.callback(torch.set_num_threads, thread_count)
            monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
            if is_serial:
                for module_name in ("synth", "lm"):
                    target = f"layoutsynth.flows.{module_name}.open_executors"
                    monkeypatch.setattr(target, lambda *_: nullcontext(SerialExecutorFactory()))
            yield

    return connect


@pytest.fixture(scope="session")
def quick_parameters(released_models):
    detector_path = str(released_models / "trained-detector")
    return {"start": detector_path, "resolution": 96, "steps": 1, "on_failed_gate": "continue"}


@pytest.fixture(scope="session")
def run_synth(connect_in_process, quick_parameters):
    def run(source, output_directory, is_serial=True, **parameters):
        with connect_in_process(is_serial):
            sources = list(map(str, source)) if isinstance(source, list) else str(source)
            return synth(source=sources, out=str(output_directory), **quick_parameters | parameters)

    return run


@pytest.fixture(scope="session")
def baseline_parameters(quick_parameters):
    synthesis = {"fit_minutes": 0.01, "pages": 10, "typeset": 0.2, "boost": {"text": 1.2}}
    return quick_parameters | synthesis | {"generator": None, "steps": 2, "seeds": 2}


@pytest.fixture(scope="session")
def baseline_source(shell):
    return write_striped_dataset(shell.directory / "pages", 50, seed=7, dark_class=MARKUP_CLASS_NAME)


@pytest.fixture(scope="session")
def baseline_flow_run(shell, serve_command, server, baseline_source, baseline_parameters):
    """Run a deployment with the lines that `serve` has printed."""
    export_line, run_line = serve_command.instructions.splitlines()[-2:]
    parameters = baseline_parameters | {"source": baseline_source.name}  # relative to where `serve` started
    options = shlex.join(["--flow-run-name", "baseline", "--params", json.dumps(parameters)])
    script = f"{export_line}\n{run_line} {options}"
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["sh", "-c", script], env=shell.environment | {"PATH": search_path}, check=True)
    [flow_run] = server.post("flow_runs/filter", {"flow_runs": {"name": {"like_": "baseline"}}})
    state = server.wait_for_final_state(flow_run)
    assert state["type"] == "COMPLETED", state["message"]
    return flow_run


@pytest.fixture(scope="session")
def baseline_run(baseline_flow_run, shell):
    return shell.directory / "runs" / "baseline"


@pytest.fixture
def small_disk(monkeypatch):
    """Report 1 GB of free disk space."""
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e9))


@pytest.fixture(scope="module")
def browser(server):
    """Provide a page that is logged in to the UI. It blocks other hosts, and lists them in `blocked_urls`."""
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        pytest.skip("no Chromium is installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.blocked_urls = []

        def block_request(route):
            page.blocked_urls.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:", "data:")), block_request)
        page.goto(server.api_url.removesuffix("/api"))
        password_input = page.locator("input[type=password]")
        password_input.fill(server.password)
        password_input.press("Enter")
        password_input.wait_for(state="detached")
        yield page


@dataclass(frozen=True)
class RayCluster:
    address: str
    environment: dict
    process: psutil.Popen

    def get_listening_addresses(self):
        addresses = set()
        for process in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                connections = process.net_connections()
                addresses |= {
                    connection.laddr.ip for connection in connections if connection.status == "LISTEN"
                }
        return {address.removeprefix("::ffff:") for address in addresses}

    def kill_node(self):
        print(file=self.process.stdin, flush=True)


@pytest.fixture
def ray_cluster(shell):
    with TemporaryDirectory() as home:  # Ray's socket paths must be short.
        # Without this file, the head queries the cloud providers' metadata addresses.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = shell.environment | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # This keeps Ray on loopback on any system.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": home,
            "RAY_worker_niceness": "0",  # Otherwise a busy machine starves the nodes.
        }
        node_environment = environment | {"HOME": home, "HF_HUB_CACHE": HF_HUB_CACHE}
        command = [sys.executable, Path(__file__).with_name("cluster.py")]
        with psutil.Popen(
            command, env=node_environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            address = next(line.split()[1] for line in process.stdout if line.startswith("head "))
            yield RayCluster(address, environment, process)
