import logging
import os
import shutil
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers already occupy both cores


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep each directory on one worker, which shares its fixtures, and start with the slowest."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
        items.sort(key=lambda item: item.path.parent.name != "flows")


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run a command in this process: `cli("inspect", path, "--json")`."""
    from layoutsynth.cli.main import main

    def run_command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as usage_error:
            status = usage_error.code
        return CommandResult(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def captured_logs(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("layoutsynth"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("layoutsynth"), "handlers", [])
    caplog.set_level(logging.INFO, "layoutsynth")
    return caplog


@pytest.fixture(scope="session")
def released_models(tmp_path_factory):
    """Unpack the models that release 0.1.0 wrote."""
    directory = tmp_path_factory.mktemp("released")
    for archive in Path(__file__).parent.glob("golden/*.tar.xz"):
        shutil.unpack_archive(archive, directory, filter="data")
    return directory


@pytest.fixture(scope="session")
def real_data():
    """Find a real dataset by name in the directories of $LAYOUTSYNTH_TEST_DATA, or skip the test."""
    directories = os.environ.get("LAYOUTSYNTH_TEST_DATA", "").split(os.pathsep)

    def find_dataset(name):
        for directory in filter(None, directories):
            if Path(directory, name).exists():
                return Path(directory, name)
        pytest.skip(f"{name} is in no directory of $LAYOUTSYNTH_TEST_DATA")

    return find_dataset
