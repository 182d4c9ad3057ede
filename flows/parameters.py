"""What the flows share in defining their parameters."""

import logging
from collections.abc import Callable
from functools import wraps
from inspect import cleandoc
from typing import Any

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
from prefect import Flow, get_run_logger
from prefect.states import Completed

from layoutsynth.diffusion import PRETRAINED_GENERATOR_NAME
from layoutsynth.flows.config import FlowConfig
from layoutsynth.flows.liveness import track_flow_run
from layoutsynth.flows.retries import retry_storage_errors
from layoutsynth.flows.run_names import format_flow_run_name, get_original_run_name
from layoutsynth.flows.server import get_configured_api_url, open_prefect_server

logging.getLogger("layoutsynth").setLevel(logging.INFO)  # Prefect's UI then shows the stages' messages.


class PrivateServerFlow(Flow):
    """A flow that never uses Prefect's own temporary server, which has no password."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if get_configured_api_url():
            return super().__call__(*args, **kwargs)
        with open_prefect_server(with_ui=False) as server, server.connect():
            return super().__call__(*args, **kwargs)


def define_flow[**Parameters, Result](
    name: str, config_type: type[FlowConfig], summarize: Callable[[Result], list[str]]
) -> Callable[[Callable[Parameters, Result]], Flow[Parameters, Result]]:
    """Return a decorator that makes a function a flow, with the parameter descriptions of `config_type`.

    The paragraphs from `summarize` go to the run's log, and are the message of its final state.
    """

    def decorate(function: Callable[Parameters, Result]) -> Flow[Parameters, Result]:
        # Prefect's UI takes the descriptions from the docstring's Args section.
        lines = [f"    {key}: {field.description}" for key, field in config_type.list_settings().items()]
        function.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), "", "Args:", *lines])

        @wraps(function)
        def run_flow(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
            with track_flow_run():
                result = retry_storage_errors(lambda: function(*args, **kwargs))
            paragraphs = summarize(result)
            for paragraph in paragraphs:
                get_run_logger().info("%s", paragraph)
            return Completed(message=" ".join(paragraphs), data=result)  # The caller receives `result`.

        return PrivateServerFlow(
            run_flow, name=name, flow_run_name=format_flow_run_name, persist_result=False
        )

    return decorate


def resolve_defaults[ConfigType: FlowConfig](config: ConfigType) -> ConfigType:
    """Return `config` with the defaults that depend on the flow run or on other settings."""
    out = config.output.out or f"runs/{get_original_run_name()}"
    generator = config.fitting.generator
    if not generator and not config.data.source:
        generator = PRETRAINED_GENERATOR_NAME  # The starter pages come from it, so fitting adds nothing.
    output = config.output.model_copy(update={"out": out})
    fitting = config.fitting.model_copy(update={"generator": generator})
    return config.model_copy(update={"output": output, "fitting": fitting})
