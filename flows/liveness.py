"""Marks the flow runs of killed processes as crashed. Prefect would show them as running forever."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
from prefect import get_client, runtime
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId, TaskRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from layoutsynth.flows.server_files import create_state_directory, delete_held_file, hold_file, is_held

MARKER_SUFFIX = ".running"
UNFINISHED_STATE_TYPES = ["SCHEDULED", "PENDING", "RUNNING"]
CRASH_MESSAGE = "The process was killed. Repeat the run to resume it."


@contextmanager
def track_flow_run() -> Iterator[None]:
    """Hold a marker file for the current flow run. Only a killed process leaves it behind."""
    with hold_file(create_state_directory() / f"{runtime.flow_run.id}{MARKER_SUFFIX}", ""):
        mark_killed_runs_as_crashed()
        yield


def mark_killed_runs_as_crashed() -> None:
    for marker_path in create_state_directory().glob(f"*{MARKER_SUFFIX}"):
        if is_held(marker_path) or not marker_path.exists():  # A run may have ended since the listing.
            continue
        # A run that this server does not know keeps its marker for another server.
        with get_client(sync_client=True) as client, suppress(ObjectNotFound):
            _mark_as_crashed(client, UUID(marker_path.stem))
            delete_held_file(marker_path)


def _mark_as_crashed(client: SyncPrefectClient, flow_run_id: UUID) -> None:
    flow_state = client.read_flow_run(flow_run_id).state
    task_runs = client.read_task_runs(
        flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id])),
        task_run_filter=TaskRunFilter.model_validate({"state": {"type": {"any_": UNFINISHED_STATE_TYPES}}}),
    )
    for task_run in task_runs:
        client.set_task_run_state(task_run.id, Crashed(message=CRASH_MESSAGE), force=True)
    if not (flow_state and flow_state.is_final()):
        client.set_flow_run_state(flow_run_id, Crashed(message=CRASH_MESSAGE), force=True)
