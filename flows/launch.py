"""Run or serve the flows from a terminal, with a Prefect server that is started if necessary.

Prefect and torch are imported inside the functions: bad input is then reported without their import time,
and the flow modules are imported while the server starts.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from layoutsynth.flows.config import LayoutLMRunConfig, SynthConfig

if TYPE_CHECKING:
    from layoutsynth.flows.server import PrefectServer
    from layoutsynth.report.pretraining_report import PretrainingResults
    from layoutsynth.report.results import ComparisonResults


def run_synth(config: SynthConfig) -> "ComparisonResults":
    config.check()
    _disable_console_logging()
    from layoutsynth.flows.server import open_prefect_server

    with open_prefect_server(with_ui=False) as server:
        from layoutsynth.flows.synth import synth

        with server.connect():
            return synth(**config.to_parameters())


def run_lm(config: LayoutLMRunConfig) -> "PretrainingResults":
    config.check()
    _disable_console_logging()
    from layoutsynth.flows.server import open_prefect_server

    with open_prefect_server(with_ui=False) as server:
        from layoutsynth.flows.lm import lm

        with server.connect():
            return lm(**config.to_parameters())


def serve_flows(on_ready: Callable[["PrefectServer"], None]) -> None:
    """Serve the deployments until interrupted. `on_ready` receives the server once they are registered."""
    from layoutsynth.flows.server import open_prefect_server

    with open_prefect_server(with_ui=True) as server:
        from layoutsynth.flows.deployments import serve_deployments

        with server.connect():
            serve_deployments(lambda: on_ready(server))


def _disable_console_logging() -> None:
    """Keep Prefect from printing a traceback for bad input. Its server still receives every record."""
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
