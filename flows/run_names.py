"""The names of flow runs and task runs in Prefect's UI."""

from pathlib import PurePath

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
from prefect import runtime

from layoutsynth.flows.config import list_sources

NAME_SEPARATOR = ": "
MAX_LABEL_LENGTH = 60


def get_source_label() -> str:
    """Return a short name for the sources of the current flow run."""
    labels = []
    for source in map(PurePath, list_sources(runtime.flow_run.parameters.get("source"))):
        # Annotation files have generic names, such as train.json.
        labels.append(PurePath(source.parent.name if source.suffix else "", source.name).as_posix())
    return " + ".join(labels)[:MAX_LABEL_LENGTH] or "starter pages"


def get_original_run_name() -> str:
    """Return the name that the user or Prefect gave to the current flow run, without the source."""
    return str(runtime.flow_run.name).removeprefix(get_source_label() + NAME_SEPARATOR)


def format_flow_run_name() -> str:
    return get_source_label() + NAME_SEPARATOR + get_original_run_name()


def format_task_run_name(action: str) -> str:
    """Return a value for `task_run_name`, which Prefect treats as a format string."""
    return (get_source_label() + NAME_SEPARATOR + action).replace("{", "{{").replace("}", "}}")
