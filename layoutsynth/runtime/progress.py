"""Progress bars on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

# tqdm's default lock is a semaphore, which a killed worker would leak.
tqdm.set_lock(threading.RLock())

_observer: ContextVar[Callable[[float], None] | None] = ContextVar("progress_observer", default=None)


class _ObservedProgressBar(tqdm):
    def update(self, n: float | None = 1) -> bool | None:
        is_refreshed: bool | None = super().update(n)
        if (observer := _observer.get()) and self.total:
            observer(self.n / self.total)
        return is_refreshed


@contextmanager
def observe_progress(observer: Callable[[float], None]) -> Iterator[None]:
    """Call `observer` with the completed fraction whenever this thread updates a progress bar."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def create_progress_bar(description: str, total: float, unit: str) -> tqdm:
    """Return a bar to `update` in a `with` block. It appears after a delay, and rarely refreshes in logs."""
    is_interactive = sys.stderr.isatty()
    return _ObservedProgressBar(
        desc=description,
        total=total,
        unit=f" {unit}",
        delay=1 if is_interactive else 5,
        mininterval=0.2 if is_interactive else 15,
        maxinterval=60,
        smoothing=0.05,
    )
