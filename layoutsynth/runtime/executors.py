"""Executors whose `map` submits only a few tasks ahead, which bounds the memory of a long stage."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any


class BufferedExecutor(Executor):
    """An executor whose `map` runs at most `buffer_size` tasks ahead of its consumer.

    Python 3.13's `Executor.map` has no `buffersize`, and consumes its whole input at once.
    """

    buffer_size = 0

    def map[Result](self, fn: Callable[..., Result], *iterables: Iterable[Any], **_: Any) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        try:
            for arguments in zip(*iterables, strict=False):
                pending.append(self.submit(fn, *arguments))
                if len(pending) > self.buffer_size:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


class SerialExecutor(BufferedExecutor):
    """Runs each task in the calling thread, which receives its exception directly."""

    def submit[Result](self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


class ThreadPool(BufferedExecutor, ThreadPoolExecutor):
    """A thread pool that discards its queued tasks when its `with` block ends."""

    def __init__(self, thread_count: int, initializer: Callable[[], object] | None = None) -> None:
        super().__init__(thread_count, initializer=initializer)
        self.buffer_size = 2 * thread_count

    def __exit__(self, *_: object) -> None:
        self.shutdown(cancel_futures=True)
