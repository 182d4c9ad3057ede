"""The `serve` command."""

import shlex
from typing import TYPE_CHECKING

from layoutsynth.cli.options.base import Options
from layoutsynth.flows.launch import serve_flows

if TYPE_CHECKING:
    from layoutsynth.flows.server import PrefectServer


class ServeOptions(Options):
    """The command is configured by environment variables only."""


def run(options: ServeOptions) -> None:
    """Start Prefect's server and UI on this machine, and serve the deployments.

    If PREFECT_API_URL is set, that server is used. LAYOUTSYNTH_PUBLAYNET sets the default source of
    synth/publaynet. Runs are written under runs/ in the working directory.
    """
    serve_flows(on_ready=_print_instructions)


def _print_instructions(server: "PrefectServer") -> None:
    variables = f"PREFECT_API_URL={server.api_url} DO_NOT_TRACK=1"
    print(f"Prefect's UI is at {server.api_url.removesuffix('/api')}")
    if server.password_path:  # The password is not printed, because this output may go to a shared log.
        print(f"Its password is in {server.password_path}")
        variables += f' PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(server.password_path))})"'
    print(
        "In a second terminal:\n\n"
        f"    export {variables}\n"
        "    prefect deployment run synth/publaynet\n"
        "    prefect deployment run synth/custom --param source=DATA\n",
        flush=True,
    )
