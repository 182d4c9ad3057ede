import os
import signal
from itertools import count, islice

import pytest

from layoutsynth.errors import WorkerDiedError
from layoutsynth.runtime.executors import ThreadPool
from layoutsynth.runtime.process_pool import RestartingProcessPool


def test_dead_worker_is_replaced():
    with RestartingProcessPool(1) as pool:
        with pytest.raises(WorkerDiedError):
            pool.submit(signal.raise_signal, signal.SIGKILL).result()
        assert pool.submit(os.getppid).result() == os.getpid()


def test_map_consumes_its_input_lazily():
    numbers = count()
    with ThreadPool(2) as pool:
        assert list(islice(pool.map(str, islice(numbers, 1000)), 3)) == ["0", "1", "2"]
    assert next(numbers) == 3 + pool.buffer_size
