"""The options of the commands that run a flow, where they differ from the flow's settings."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from layoutsynth.core.options import Option, PathRole
from layoutsynth.flows.config import OutputConfig


class RunOutputOptions(OutputConfig):
    """The flow has a default run directory, but the command line requires one."""

    out: Annotated[str, PathRole.OUTPUT, Option(metavar="DIR")] = Field(description="The run directory.")

    @property
    def report_path(self) -> Path:
        return Path(self.out, "report.html").absolute()
