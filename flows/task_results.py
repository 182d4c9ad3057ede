"""What tasks return, and how a flow collects it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from layoutsynth.flows.manifest import write_manifest
from layoutsynth.flows.run_directory import RunDirectory, StageResult
from layoutsynth.flows.run_names import format_task_run_name


@dataclass(frozen=True)
class TaskResult[Value]:
    """A task's value, and what the report and the manifest say about the task."""

    value: Value
    stages: Sequence[StageResult] = field(default=(), kw_only=True)
    notes: Sequence[str] = field(default=(), kw_only=True)
    input_hashes: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    task_seconds: Mapping[str, float] = field(default_factory=dict, kw_only=True)


def define_task[**Parameters, Value](
    name: str,
) -> Callable[[Callable[Parameters, TaskResult[Value]]], Callable[Parameters, TaskResult[Value]]]:
    """Return a decorator that makes a function a timed Prefect task. `name` is a stored key of `seconds`."""

    def decorate(
        function: Callable[Parameters, TaskResult[Value]],
    ) -> Callable[Parameters, TaskResult[Value]]:
        # Arguments and results contain the user's pages, so Prefect must not traverse, hash or store them.
        prefect_task: Any = task(name=name, cache_policy=NO_CACHE, persist_result=False)(function)

        @wraps(function)
        def run_task(*args: Parameters.args, **kwargs: Parameters.kwargs) -> TaskResult[Value]:
            start_time = time.monotonic()
            named_task = prefect_task.with_options(task_run_name=format_task_run_name(name))
            result = named_task(*map(quote, args), **{key: quote(value) for key, value in kwargs.items()})
            return replace(result, task_seconds={name: time.monotonic() - start_time})

        return run_task

    return decorate


@dataclass(kw_only=True)
class RunRecord:
    """The accumulated results of a flow's tasks. Only the flow holds it."""

    input_hashes: dict[str, str] = field(default_factory=dict)
    stages: list[StageResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    task_seconds: dict[str, float] = field(default_factory=dict)

    def collect[Value](self, result: TaskResult[Value]) -> Value:
        """Add `result` to the record, and return its value."""
        self.input_hashes.update(result.input_hashes)
        self.stages.extend(result.stages)
        self.notes.extend(result.notes)
        for name, seconds in result.task_seconds.items():
            self.task_seconds[name] = round(self.task_seconds.get(name, 0) + seconds, 1)
        return result.value

    def save(self, run_directory: RunDirectory, settings: dict[str, Any]) -> None:
        """Delete everything in `run_directory` but the recorded stages, and write the manifest."""
        run_directory.remove_unused_stages(self.stages)
        write_manifest(
            run_directory.staging_path,
            settings=settings,
            input_hashes=self.input_hashes,
            task_seconds=self.task_seconds,
            reused_stages=[stage.name for stage in self.stages if stage.is_reused],
        )
