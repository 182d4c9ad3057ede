"""Garbage collector tuning. Full collections rescan every object while the heap grows."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_full_gc() -> Iterator[None]:
    """Make full collections rare. Importing torch and reading words create millions of long-lived objects."""
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(2000, 10, 1000)
    try:
        yield
    finally:
        gc.set_threshold(*previous_thresholds)
