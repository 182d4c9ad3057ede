"""Worker processes that are replaced when they die, and that exit with their parent."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from operator import length_hint
from queue import SimpleQueue
from typing import Any

import loky

from layoutsynth.errors import WorkerDiedError
from layoutsynth.runtime.executors import BufferedExecutor

THREAD_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
PARENT_POLL_INTERVAL_SECONDS = 0.2

# loky restarts a worker whose memory has grown, which is normal across stages and loses no task.
warnings.filterwarnings("ignore", "A worker was restarted")


class RestartingProcessPool(BufferedExecutor):
    """A lazily started process pool in which the death of a worker fails only that worker's task.

    It uses loky, which neither forks the caller (unsafe with torch's threads) nor imports its main module.
    """

    def __init__(self, process_count: int | None = None, threads_per_process: int = 1) -> None:
        """Create a pool of `process_count` workers, by default one for each core."""
        self.process_count = process_count or loky.cpu_count()
        self.buffer_size = 2 * self.process_count
        self._threads_per_process = threads_per_process
        self._is_shut_down = False
        self._dispatcher = ThreadPoolExecutor(self.process_count)
        self._workers = [self._create_worker(index) for index in range(self.process_count)]
        self._idle_indices: SimpleQueue[int] = SimpleQueue()
        for index in range(self.process_count):
            self._idle_indices.put(index)

    def submit[Result](self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return self._dispatcher.submit(self._run_on_idle_worker, fn, args, kwargs)

    def map[Result](self, fn: Callable[..., Result], *iterables: Iterable[Any], **_: Any) -> Iterator[Result]:
        """Map in the calling process if only one task can run at a time, which saves a process start."""
        if self.process_count == 1 or 1 in map(length_hint, iterables):
            return map(fn, *iterables)
        return super().map(fn, *iterables)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop the workers. `cancel_futures` also kills those that are running a task."""
        self._is_shut_down = True
        self._dispatcher.shutdown(wait=wait and not cancel_futures, cancel_futures=cancel_futures)
        for worker in self._workers:
            worker.shutdown(kill_workers=cancel_futures)

    def __exit__(self, exception_type: object, *_: object) -> None:
        self.shutdown(cancel_futures=exception_type is not None)

    def _run_on_idle_worker[Result](self, fn: Callable[..., Result], args: tuple, kwargs: dict) -> Result:
        index = self._idle_indices.get()
        try:
            return self._workers[index].submit(fn, *args, **kwargs).result()
        except BrokenProcessPool as error:
            if not self._is_shut_down:
                self._workers[index] = self._create_worker(index)
            raise WorkerDiedError(
                "a worker process was killed, possibly for lack of memory; repeat the command to resume"
            ) from error
        finally:
            self._idle_indices.put(index)

    def _create_worker(self, index: int) -> loky.ProcessPoolExecutor:
        environment = dict.fromkeys(THREAD_LIMIT_VARIABLES, str(self._threads_per_process))
        environment["TQDM_POSITION"] = str(index)
        return loky.ProcessPoolExecutor(
            1, initializer=exit_with_parent, initargs=(os.getpid(),), env=environment
        )


def exit_with_parent(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and terminate this process when `parent_pid` exits."""

    def wait_and_terminate() -> None:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_INTERVAL_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=wait_and_terminate, daemon=True).start()
