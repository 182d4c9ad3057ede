import errno
import os
import signal
import socket
import sys
from unittest import mock

import pytest
import ray
from prefect import flow
from prefect_ray.context import RemoteOptionsContext
from ray._private.utils import check_version_info

from layoutsynth.errors import InputError
from layoutsynth.flows.executors import open_executors
from layoutsynth.formats import read_dataset
from tests.flows.support import find_free_api_url
from tests.support.striped_pages import write_striped_dataset


def test_executor_retries_only_transient_errors(connect_in_process, tmp_path):
    pages = read_dataset(write_striped_dataset(tmp_path / "pages", 2))
    (tmp_path / "pages" / "images" / "0-0.png").write_bytes(b"corrupt")

    def fail_write(error_code):
        raise OSError(error_code, os.strerror(error_code))

    def read_with_stale_handle():
        with mock.patch("pathlib.Path.open", side_effect=OSError(errno.ESTALE, "Stale file handle")):
            pages.load_image(1)

    failures = {
        "killed worker": lambda: os.kill(os.getpid(), signal.SIGKILL),
        "stale file handle": read_with_stale_handle,
        "full disk": lambda: fail_write(errno.ENOSPC),
        "corrupt image": lambda: pages.load_image(0),
    }

    def fail_once(fail, log_path):
        with log_path.open("a") as log_file:
            log_file.write("x")
        if log_path.read_text() == "x":
            fail()

    @flow
    def run_tasks():
        with open_executors("cpu") as executors, executors.open_for_shards("task") as executor:
            futures = {
                name: executor.submit(fail_once, fail, tmp_path / name) for name, fail in failures.items()
            }
            futures["killed worker"].result()
            futures["stale file handle"].result()
            with pytest.raises(OSError, match="No space"):
                futures["full disk"].result()
            with pytest.raises(InputError, match=r"0-0\.png"):
                futures["corrupt image"].result()

    with connect_in_process():
        run_tasks()
    attempt_counts = {name: len((tmp_path / name).read_text()) for name in failures}
    assert attempt_counts == {"killed worker": 2, "stale file handle": 2, "full disk": 1, "corrupt image": 1}


def test_unreachable_cluster_is_rejected():
    address = find_free_api_url().removeprefix("http://").removesuffix("/api")
    with pytest.raises(InputError, match="no Ray cluster answers"), open_executors("cpu", address):
        pass


def test_shards_never_share_a_worker_with_other_work(connect_in_process):
    def describe_worker():
        return os.getpid(), "torch" in sys.modules

    @flow
    def describe_workers():
        with open_executors("cpu") as executors:
            contexts = {
                "sampling": executors.open_for_sampling("Sampling"),
                "duplicates": executors.open_for_shards("Duplicates"),
                "rendering": executors.open_for_shards("Rendering"),
                "training": executors.open_for_trainings("Training", 1),
            }
            workers = {}
            for name, context in contexts.items():
                with context as executor:
                    workers[name] = executor.submit(describe_worker).result()
            return workers

    with connect_in_process():
        workers = describe_workers()
    rendering_pid, has_torch = workers.pop("rendering")
    assert not has_torch
    assert rendering_pid not in {pid for pid, _ in workers.values()}


@pytest.fixture
def listening_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_cluster_of_another_version_is_rejected(listening_address, monkeypatch):
    metadata = {"ray_version": "2.0.0", "python_version": "3.9.0"}
    monkeypatch.setattr(ray, "init", lambda *_, **__: check_version_info(metadata, "this node"))
    with pytest.raises(InputError, match=r"Ray: 2\.0\.0"), open_executors("cpu", listening_address):
        pass


def test_gpu_workers_are_reused_for_sampling(listening_address, monkeypatch):
    monkeypatch.setattr(ray, "init", mock.Mock())
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 2, "GPU": 1})
    with open_executors("auto", listening_address) as executors, executors.open_for_sampling("Sampling"):
        options = RemoteOptionsContext.get().current_remote_options
    assert options["num_gpus"] == 1
    assert ray.remote(**options)(lambda: None)._max_calls == 0  # unlimited
