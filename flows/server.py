"""Find Prefect's server, or start one on loopback that requires a password."""

import ipaddress
import logging
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
import httpx
from filelock import BaseFileLock, FileLock
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from layoutsynth.errors import InputError
from layoutsynth.flows.server_files import (
    create_state_directory,
    get_password_path,
    hold_file,
    is_held,
    restrict_database_permissions,
)

logger = logging.getLogger(__name__)

LOOPBACK_HOST = "127.0.0.1"
DEFAULT_API_URL = f"http://{LOOPBACK_HOST}:4200/api"
ANY_FREE_PORT = 0
SERVER_START_TIMEOUT_SECONDS = 180
POLL_INTERVAL_SECONDS = 0.3
DRAIN_TIMEOUT_SECONDS = 10
REPORTED_LINE_COUNT = 5


@dataclass(frozen=True)
class PrefectServer:
    """A running server. One that layoutsynth has started stores `password` in the file `password_path`."""

    api_url: str
    password: str | None = field(default=None, repr=False)
    password_path: Path | None = None

    def connect(self) -> AbstractContextManager[object]:
        """Make this Prefect's server within the block."""
        credentials = {"api.auth_string": self.password} if self.password else {}
        return temporary_settings({"api.url": self.api_url, **credentials})  # type: ignore[dict-item]


@dataclass(frozen=True, kw_only=True)
class ChildServer(PrefectServer):
    """A server that this process has started."""

    process: subprocess.Popen
    log_path: Path
    start_lock: BaseFileLock

    def connect(self) -> AbstractContextManager[object]:
        """Wait until the server answers, and make it Prefect's server within the block."""
        deadline = time.monotonic() + SERVER_START_TIMEOUT_SECONDS
        while not self._is_healthy():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise _create_start_error(self.log_path)
            time.sleep(POLL_INTERVAL_SECONDS)
        self.start_lock.release()
        return super().connect()

    def _is_healthy(self) -> bool:
        try:  # Prefect's client would retry for a minute if the process has exited.
            return httpx.get(f"{self.api_url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False


def get_configured_api_url() -> str | None:
    return get_current_settings().api.url


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def open_prefect_server(with_ui: bool) -> Iterator[PrefectServer]:
    """Yield the configured server if it is running, and otherwise start one that lasts as long as the block.

    A new server with a UI listens at the configured or default port, and one without on any free port.
    It is yielded while it starts, so that the caller can do its imports before `PrefectServer.connect`.
    """
    # Servers that start at once would migrate the same database, and one of them would fail.
    start_lock = FileLock(create_state_directory() / "server-start.lock")
    start_lock.acquire()
    try:
        if server := _find_running_server(with_ui):
            start_lock.release()
            yield server
        else:
            with _start_server(with_ui, start_lock) as server:
                yield server
    finally:
        start_lock.release()


def _find_running_server(with_ui: bool) -> PrefectServer | None:
    configured_url = get_configured_api_url()
    if not configured_url and not with_ui:
        return None
    api_url = configured_url or DEFAULT_API_URL
    password_path = get_password_path(_get_port(api_url))
    if is_loopback(api_url) and is_held(password_path):
        return PrefectServer(api_url, password_path.read_text("utf-8"), password_path)
    # Any other server at the default address may be another user's.
    if configured_url and _is_configured_server_running(configured_url):
        return PrefectServer(configured_url)
    return None


def _is_configured_server_running(api_url: str) -> bool:
    """Return whether the server answers. Raise `InputError` if it is unusable, or remote and not running."""
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            if is_loopback(api_url):
                return False
            raise InputError(
                f"Prefect's server at {api_url} does not answer ({error}); start it, or unset PREFECT_API_URL"
            )
        try:
            client.read_flow_runs(limit=1)
        except httpx.HTTPStatusError as status_error:
            raise InputError(
                f"Prefect's server at {api_url} answers with status {status_error.response.status_code}; "
                "set PREFECT_API_AUTH_STRING to its password, or unset PREFECT_API_URL"
            ) from None
    return True


@contextmanager
def _start_server(with_ui: bool, start_lock: BaseFileLock) -> Iterator[ChildServer]:
    settings = get_current_settings().server.api
    password = f"layoutsynth:{secrets.token_hex()}"
    if settings.auth_string:
        password = settings.auth_string.get_secret_value()
    host = settings.host if with_ui else LOOPBACK_HOST
    requested_port = _get_port(get_configured_api_url() or DEFAULT_API_URL) if with_ui else ANY_FREE_PORT
    # With -P and this process's import path, no file in the working directory can shadow a module.
    command = [sys.executable, "-P", "-m", "layoutsynth.flows.server_process"]
    command += [str(os.getpid()), host, str(requested_port)]
    environment = os.environ | {
        "PREFECT_HOME": str(get_current_settings().home),
        "PREFECT_SERVER_API_AUTH_STRING": password,  # Unlike its arguments, other users cannot read this.
        "PREFECT_SERVER_UI_ENABLED": str(with_ui),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    restrict_database_permissions()
    with TemporaryDirectory() as log_directory:
        log_path = Path(log_directory, "server.log")
        with _run_server_process(command, environment, log_path) as (process, port):
            password_path = get_password_path(port)
            with hold_file(password_path, password):
                try:
                    yield ChildServer(
                        f"http://{LOOPBACK_HOST}:{port}/api",
                        password,
                        password_path,
                        process=process,
                        log_path=log_path,
                        start_lock=start_lock,
                    )
                finally:
                    if process.poll() is not None and not start_lock.is_locked:
                        logger.error("Prefect's server exited early:\n%s", _read_last_messages(log_path))
                    APILogWorker.drain_all(timeout=DRAIN_TIMEOUT_SECONDS)
                    EventsWorker.drain_all(timeout=DRAIN_TIMEOUT_SECONDS)


@contextmanager
def _run_server_process(
    command: list[str], environment: dict[str, str], log_path: Path
) -> Iterator[tuple[subprocess.Popen, int]]:
    """Yield the server's process, and the port that it has bound."""
    with (
        log_path.open("wb") as log_file,
        subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log_file,
            start_new_session=True,  # It must outlive Ctrl-C, to record the final state of each run.
        ) as process,
    ):
        try:
            assert process.stdout
            port = process.stdout.readline()
            if not port:
                process.wait()
                raise _create_start_error(log_path)
            yield process, int(port)
        finally:
            process.terminate()
            process.wait()


def _get_port(api_url: str) -> int:
    return urlsplit(api_url).port or 80


def _create_start_error(log_path: Path) -> InputError:
    return InputError(
        "Prefect's server did not start (PREFECT_API_URL sets its port). "
        f"Its output ends with:\n{_read_last_messages(log_path)}"
    )


def _read_last_messages(log_path: Path) -> str:
    """Return the end of the server's output, without the indented frames of tracebacks."""
    lines = log_path.read_text("utf-8", errors="replace").splitlines()
    messages = [line for line in lines if line[:1].strip() and not line.startswith("Traceback")]
    return "\n".join(messages[-REPORTED_LINE_COUNT:])
