"""The deployments `synth/publaynet` and `synth/custom`, and `lm/pretrain` if the `lm` extra is installed."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
from prefect import Flow
from prefect.exceptions import TerminationSignal
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from layoutsynth.diffusion import PRETRAINED_GENERATOR_NAME
from layoutsynth.flows.liveness import mark_killed_runs_as_crashed
from layoutsynth.flows.synth import synth

POLL_INTERVAL_SECONDS = 2


def serve_deployments(on_ready: Callable[[], None]) -> None:
    """Register the deployments, and execute their runs one at a time until interrupted.

    Runs inherit this process's import path and working directory, against which relative paths resolve.
    """
    mark_killed_runs_as_crashed()
    os.environ["PYTHONSAFEPATH"] = "1"  # No file in the working directory may shadow a module in a run.
    # The runner uses a fixed name in the temporary directory, which another user may already own.
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        runner = Runner(limit=1, query_seconds=POLL_INTERVAL_SECONDS)
        _add_deployments(runner)
        on_ready()
        with suppress(KeyboardInterrupt, TerminationSignal):
            asyncio.run(runner.start())
    tempfile.tempdir = None


def _add_deployments(runner: Runner) -> None:
    # `add_flow` passes the flow itself to each run; `prefect.serve` imports it from the working directory.
    def add_deployment(flow: Flow, name: str, description: str, **parameters: Any) -> None:
        runner.add_flow(
            flow,
            name,
            description=description,
            parameters=parameters,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )

    add_deployment(
        synth,
        "publaynet",
        "The pretrained generator, on a PubLayNet directory or else on starter pages.",
        source=os.environ.get("LAYOUTSYNTH_PUBLAYNET") or None,
        generator=PRETRAINED_GENERATOR_NAME,
    )
    add_deployment(synth, "custom", "A generator fitted to the labelled pages in `source`.")
    if find_spec("transformers"):
        from layoutsynth.flows.lm import lm

        add_deployment(lm, "pretrain", "LayoutLM, with and without pre-training on rendered pages.")
