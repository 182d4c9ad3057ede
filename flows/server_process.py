"""Prefect's server in a process that exits with its parent. The arguments are PARENT_PID, HOST and PORT.

The process prints its port once it has bound it, so the parent never connects to another program instead.
"""

import socket
import sys

import layoutsynth.flows.prefect_environment  # noqa: F401
from layoutsynth.runtime.process_pool import exit_with_parent


def run_server(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    print(listener.getsockname()[1], flush=True)
    sys.stdout = sys.stderr  # The parent reads only the port from the pipe.

    # The parent waits for the port, so these slow imports come after it.
    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.Server(uvicorn.Config(create_app(final=True), log_level="warning")).run([listener])


if __name__ == "__main__":
    exit_with_parent(int(sys.argv[1]))
    run_server(sys.argv[2], int(sys.argv[3]))
