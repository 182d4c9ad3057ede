import pickle
from dataclasses import replace

import numpy as np
import pytest

from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion import SampleSettings, compute_samples_key, sampler, write_samples
from layoutsynth.formats import read_dataset
from layoutsynth.runtime.executors import SerialExecutor


class CountingExecutor(SerialExecutor):
    """Counts its completed tasks, and raises `KeyboardInterrupt` instead of exceeding `max_task_count`."""

    def __init__(self, max_task_count=None):
        self.max_task_count = max_task_count
        self.task_count = 0

    def submit(self, function, /, *args, **kwargs):
        if self.task_count == self.max_task_count:
            raise KeyboardInterrupt
        self.task_count += 1
        return super().submit(function, *args, **kwargs)


def test_interrupted_sampling_resumes_to_identical_file(pretrained_generator, tmp_path):
    source = replace(sampler(pretrained_generator, SampleSettings(step_count=2)), max_shard_size=4)
    resumed_path = tmp_path / "resumed.json"
    uninterrupted_path = tmp_path / "uninterrupted.json"
    with pytest.raises(KeyboardInterrupt):
        write_samples(source, 14, resumed_path, CountingExecutor(max_task_count=3))
    assert not resumed_path.exists()

    executor = CountingExecutor()
    write_samples(source, 14, resumed_path, executor)
    write_samples(source, 14, uninterrupted_path)
    assert executor.task_count == 1
    assert set(tmp_path.iterdir()) == {resumed_path, uninterrupted_path}
    assert resumed_path.read_bytes() == uninterrupted_path.read_bytes()
    np.testing.assert_allclose(read_dataset(resumed_path).layouts.boxes, source.take(14).boxes, atol=1e-3)


def test_samples_key_depends_on_every_input(pretrained_generator, monkeypatch):
    real_layouts = Layouts.from_pages([([[0, 0, 9, 9]], [0])], (612, 792), ["text"])
    source = sampler(pretrained_generator)
    other_sources = [
        sampler(pretrained_generator, seed=1),
        sampler(pretrained_generator, SampleSettings(step_count=8)),
        sampler(pretrained_generator, boost={"table": 2}),
        sampler(pretrained_generator, balance=True),
        sampler(pretrained_generator, splice=real_layouts),
        replace(source, max_shard_size=4),
    ]
    key = compute_samples_key(source, 10)
    assert compute_samples_key(pickle.loads(pickle.dumps(source)), 10) == key

    keys = [key, compute_samples_key(source, 11)]
    keys += [compute_samples_key(other_source, 10) for other_source in other_sources]
    monkeypatch.setattr("layoutsynth.diffusion.sampling.api.ALGORITHM_VERSION", -1)
    keys.append(compute_samples_key(source, 10))
    assert len(set(keys)) == len(keys)
