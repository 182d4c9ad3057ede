"""Executors that run shards and trainings as Prefect tasks, in local processes or on a Ray cluster."""

import logging
import math
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from operator import length_hint
from typing import Any, Protocol, runtime_checkable
from urllib.parse import urlsplit

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
import loky
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from layoutsynth.errors import InputError
from layoutsynth.flows.artifacts import ProgressArtifact
from layoutsynth.flows.retries import RETRY_DELAYS_SECONDS, is_retryable_task_error
from layoutsynth.flows.run_names import format_task_run_name
from layoutsynth.runtime.executors import BufferedExecutor
from layoutsynth.runtime.process_pool import RestartingProcessPool
from layoutsynth.training.device import resolve_device

RAY_CONNECT_TIMEOUT_SECONDS = 10
UNLIMITED_CALLS = 0


@runtime_checkable
class DescribedWork(Protocol):
    """The first argument of a call, if it names the call's task run."""

    def describe_work(self) -> str: ...


class PrefectTaskExecutor(BufferedExecutor):
    """Runs each call as a Prefect task named `title`, with retries. `map` shows its progress in the UI."""

    def __init__(
        self, task_runner: TaskRunner, title: str, buffer_size: int, process_pool: Executor | None = None
    ) -> None:
        """Create an executor whose tasks pass their call on to `process_pool`, if there is one."""
        self.buffer_size = buffer_size
        self._task_runner = task_runner
        self._title = title
        self._process_pool = process_pool
        self._task = _run_task.with_options(name=title)

    def submit[Result](self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        # Prefect searches containers and dataclasses for futures, which is slow, but not a `partial`.
        call = partial(fn, *args, **kwargs)
        if self._process_pool:
            call = partial(_run_in_pool, self._process_pool, call)
        named_task = self._task
        if args and isinstance(args[0], DescribedWork):
            named_task = self._task.with_options(task_run_name=format_task_run_name(args[0].describe_work()))
        return _TaskFuture(self._task_runner.submit(named_task, {"call": call}))

    def map[Result](self, fn: Callable[..., Result], *iterables: Iterable[Any], **_: Any) -> Iterator[Result]:
        task_count = max(map(length_hint, iterables))
        results = super().map(fn, *iterables)
        return _report_progress(results, task_count, self._title) if task_count else results


class ExecutorFactory(ABC):
    """Opens an executor for each kind of work. `title` names its tasks in Prefect's UI."""

    core_count: int

    @abstractmethod
    def open_for_shards(self, title: str) -> AbstractContextManager[Executor]:
        """Open an executor for many small tasks on the CPU."""

    @abstractmethod
    def open_for_sampling(self, title: str) -> AbstractContextManager[Executor]:
        """Open an executor for many small tasks on the device."""

    @abstractmethod
    def open_for_trainings(self, title: str, training_count: int) -> AbstractContextManager[Executor]:
        """Open an executor for `training_count` long tasks on the device."""


class LocalExecutorFactory(ExecutorFactory):
    """Uses processes on this machine.

    Shards never share a worker with other work: on macOS, FAISS and torch each bring an OpenMP runtime, and
    a process that loads both crashes.
    """

    def __init__(self, device: str, exit_stack: ExitStack) -> None:
        self.core_count = loky.cpu_count()
        self._is_on_cpu = resolve_device(device).type == "cpu"
        # Workers start on first use, and are kept because importing torch is slow.
        self._create_torch_executor = exit_stack.enter_context(_open_process_pool(self.core_count))

    def open_for_shards(self, title: str) -> AbstractContextManager[Executor]:
        return _open_dedicated_executor(title, self.core_count, threads_per_process=1)

    def open_for_sampling(self, title: str) -> AbstractContextManager[Executor]:
        if self._is_on_cpu:
            return self._create_torch_executor(title)
        return _open_dedicated_executor(title, process_count=1, threads_per_process=1)

    def open_for_trainings(self, title: str, training_count: int) -> AbstractContextManager[Executor]:
        # One training cannot saturate several cores, so three on two cores finish sooner in parallel.
        round_count = max(1, training_count // self.core_count)
        process_count = math.ceil(training_count / round_count) if self._is_on_cpu else 1
        if self._is_on_cpu and process_count == self.core_count:
            return self._create_torch_executor(title)
        return _open_dedicated_executor(title, process_count, max(1, self.core_count // process_count))


class RayExecutorFactory(ExecutorFactory):
    """Uses the nodes of the Ray cluster whose head is at `address`."""

    def __init__(self, address: str, device: str, exit_stack: ExitStack) -> None:
        if not find_spec("prefect_ray"):
            raise InputError("running on Ray requires an extra: pip install 'layoutsynth[ray]'")
        import ray
        from prefect_ray import RayTaskRunner
        from ray.exceptions import RayError

        try:
            _check_ray_address(address)
        except (OSError, ValueError) as error:
            raise InputError(f"no Ray cluster answers at {address}: {error}") from None
        try:
            ray.init(address, logging_level=logging.WARNING, log_to_driver=False)
        except (OSError, ValueError, RuntimeError, RayError) as error:  # such as a version mismatch
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
        exit_stack.callback(ray.shutdown)
        self._task_runner = exit_stack.enter_context(RayTaskRunner())
        resources = ray.cluster_resources()
        self.core_count = int(resources.get("CPU", 1))
        self._gpus_per_device_task = 1 if device != "cpu" and "GPU" in resources else 0

    def open_for_shards(self, title: str) -> AbstractContextManager[Executor]:
        return self._open_executor(title, gpu_count=0)

    def open_for_sampling(self, title: str) -> AbstractContextManager[Executor]:
        if not self._gpus_per_device_task:
            return self.open_for_shards(title)
        # By default Ray starts a process for each GPU task. A reused process stays on its first GPU, so a
        # runtime environment of its own keeps trainings out of it.
        runtime_environment = {"env_vars": {"LAYOUTSYNTH_WORKER": "sampling"}}
        return self._open_executor(
            title, gpu_count=1, max_calls=UNLIMITED_CALLS, runtime_env=runtime_environment
        )

    def open_for_trainings(self, title: str, training_count: int) -> AbstractContextManager[Executor]:
        return self._open_executor(title, self._gpus_per_device_task)

    @contextmanager
    def _open_executor(self, title: str, gpu_count: int, **options: Any) -> Iterator[Executor]:
        from prefect_ray.context import remote_options

        with remote_options(num_cpus=1, num_gpus=gpu_count, **options):
            yield PrefectTaskExecutor(self._task_runner, title, 2 * self.core_count)


@contextmanager
def open_executors(device: str, ray_address: str | None = None) -> Iterator[ExecutorFactory]:
    with ExitStack() as exit_stack:
        if ray_address:
            yield RayExecutorFactory(ray_address, device, exit_stack)
        else:
            yield LocalExecutorFactory(device, exit_stack)


class _TaskFuture[Result](Future[Result]):
    """Adapts a Prefect future. Only `result` is forwarded, because `BufferedExecutor.map` needs no more."""

    def __init__(self, prefect_future: PrefectFuture[Result]) -> None:
        super().__init__()
        self._prefect_future = prefect_future

    def result(self, timeout: float | None = None) -> Result:
        return self._prefect_future.result(timeout)


def _should_retry(_task: Any, _task_run: Any, state: Any) -> bool:
    return is_retryable_task_error(state.result(raise_on_failure=False))


@task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_DELAYS_SECONDS),
    retry_delay_seconds=RETRY_DELAYS_SECONDS,
    retry_condition_fn=_should_retry,
)
def _run_task(call: Callable[[], Any]) -> Any:
    return call()


def _run_in_pool[Result](process_pool: Executor, call: Callable[[], Result]) -> Result:
    return process_pool.submit(call).result()


def _report_progress[Result](results: Iterator[Result], task_count: int, title: str) -> Iterator[Result]:
    artifact = ProgressArtifact(title)
    for completed_count, result in enumerate(results, 1):
        artifact.update(completed_count / task_count)
        yield result


@contextmanager
def _open_process_pool(
    process_count: int, threads_per_process: int = 1
) -> Iterator[Callable[[str], Executor]]:
    """Yield a function that returns an executor with the given title on a new process pool."""
    # The pool exits first, which frees the threads that wait for it. An extra thread hides task overhead.
    with (
        ThreadPoolTaskRunner[Any](process_count + 1) as task_runner,
        RestartingProcessPool(process_count, threads_per_process) as pool,
    ):
        yield lambda title: PrefectTaskExecutor(task_runner, title, pool.buffer_size, pool)


@contextmanager
def _open_dedicated_executor(title: str, process_count: int, threads_per_process: int) -> Iterator[Executor]:
    with _open_process_pool(process_count, threads_per_process) as create_executor:
        yield create_executor(title)


def _check_ray_address(address: str) -> None:
    """Fail at once if nothing listens at `address`. Ray would retry for minutes."""
    head = urlsplit(address if "//" in address else f"//{address}")
    if not head.port:
        raise InputError(f"expected the HOST:PORT of a Ray cluster's head, found {address!r}")
    socket.create_connection((head.hostname, head.port), RAY_CONNECT_TIMEOUT_SECONDS).close()
