"""Page-level parallelism for torch, whose operations on one page are too small to use several cores."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial

import torch

from layoutsynth.runtime.executors import ThreadPool


@contextmanager
def open_torch_thread_pool(max_thread_count: int = 4) -> Iterator[Executor]:
    """Yield a pool of single-core threads. Beyond `max_thread_count`, threads only contend for the GIL."""
    core_count = torch.get_num_threads()
    try:
        with ThreadPool(min(core_count, max_thread_count), partial(torch.set_num_threads, 1)) as pool:
            yield pool
    finally:
        torch.set_num_threads(core_count)
