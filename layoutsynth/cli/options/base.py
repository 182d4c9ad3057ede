"""The base class of every command's options."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    # Validators are built on first use, so that startup pays only for the command that runs.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
