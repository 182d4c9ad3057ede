"""Start a command in a subprocess, interrupt it, and read what it wrote."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from enum import Enum
from pathlib import Path

import psutil

from layoutsynth.storage.output_metadata import METADATA_FILE_NAME
from layoutsynth.storage.staging import STAGING_PREFIX

LOCK_FILE_NAME = f"{STAGING_PREFIX}-lock"
FILES_WITH_TIMINGS = ("report.html", "report.json", "manifest.json")
EXIT_TIMEOUT_SECONDS = 300
POLL_INTERVAL_SECONDS = 0.01


class Interruption(Enum):
    CTRL_C = "SIGINT to every process"
    KILL_ALL = "SIGKILL to every process"
    KILL_PARENT = "SIGKILL to the parent"
    KILL_WORKER = "SIGKILL to one worker"


def start_command(arguments, environment=None):
    return psutil.Popen(
        [sys.executable, "-m", "layoutsynth", *map(str, arguments)],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_to_completion(arguments, output_directory):
    """Run a command with `--out output_directory`, and return the files that it wrote."""
    process = start_command([*arguments, "--out", output_directory])
    _, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return read_output_files(output_directory)


def interrupt_command(arguments, lock_path, delay_seconds, interruption, environment=None):
    """Start a command, interrupt it `delay_seconds` after it creates `lock_path`, and return its status."""
    lock_path.unlink(missing_ok=True)
    process = start_command(arguments, environment)
    wait_until(lock_path.exists, process)
    with suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
        process.wait(delay_seconds)
    return interrupt_process(process, interruption)


def wait_until(condition, process):
    """Block until `condition()` is true or `process` has exited."""
    while not condition() and process.poll() is None:
        time.sleep(POLL_INTERVAL_SECONDS)


def interrupt_process(process, interruption):
    """Signal `process` or its descendants, wait for all of them to exit, and return its exit status."""
    is_ctrl_c = interruption is Interruption.CTRL_C
    with suppress(psutil.NoSuchProcess):
        for target in _select_targets(process, interruption):
            target.send_signal(signal.SIGINT if is_ctrl_c else signal.SIGKILL)
    # This returns when every process that shares the pipe has exited.
    _, stderr = process.communicate(timeout=EXIT_TIMEOUT_SECONDS)
    # A worker that is still starting has no SIGINT handler yet, so it may print a traceback.
    if not is_ctrl_c:
        assert "Traceback" not in stderr, stderr
    return process.returncode


def read_output_files(directory: Path) -> dict[str, bytes]:
    """Return the content of each file by relative path, except for files that depend on timings."""
    excluded = {path for name in FILES_WITH_TIMINGS for path in directory.rglob(name)}
    excluded |= {path.with_name(METADATA_FILE_NAME) for path in excluded}  # It has their checksums.
    paths = (path for path in directory.rglob("*") if path.is_file() and path not in excluded)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def _select_targets(process, interruption):
    descendants = process.children(recursive=True)
    match interruption:
        case Interruption.KILL_PARENT:
            return [process]
        case Interruption.KILL_WORKER:
            workers = (child for child in descendants if "popen_loky" in " ".join(child.cmdline()))
            return [next(workers, process)]
        case _:
            return [process, *descendants]
