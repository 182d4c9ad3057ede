"""Types of the options that several commands share. Flow settings are reused from `flows/config.py`."""

from typing import Annotated, Literal

from pydantic import Field

from layoutsynth.core.options import InputLocation, ModelLocation, Option, PathRole
from layoutsynth.flows.config import (
    DetectorTrainingConfig,
    EngineName,
    ExecutionConfig,
    PresetName,
    SynthesisConfig,
)

SeedOption = Annotated[int, ExecutionConfig.model_fields["seed"]]
DeviceOption = Annotated[str, ExecutionConfig.model_fields["device"]]
EngineOption = Annotated[EngineName, DetectorTrainingConfig.model_fields["engine"]]
PresetOption = Annotated[PresetName, DetectorTrainingConfig.model_fields["preset"]]
StartOption = Annotated[str | None, PathRole.MODEL, DetectorTrainingConfig.model_fields["start"]]
ResolutionOption = Annotated[int | None, DetectorTrainingConfig.model_fields["resolution"]]
ClassifyPicturesOption = Annotated[bool, DetectorTrainingConfig.model_fields["classify_pictures"]]
ContentKindsOption = Annotated[dict[str, str] | None, SynthesisConfig.model_fields["kinds"]]

JsonOption = Annotated[
    bool, Option(flag="--json"), Field(default=False, description="Print the result as JSON.")
]
PrecisionOption = Annotated[
    Literal["auto", "int8", "float"],
    Field(
        default="auto",
        description="int8 is faster on an x86 CPU. auto selects it for a pre-trained detector, such as base.",
    ),
]
DetectorArgument = Annotated[
    ModelLocation,
    Option(positional=True, metavar="DETECTOR"),
    Field(description="base, a detector's or a run's directory, or a transformers detector's name or path."),
]
FilesArgument = Annotated[
    list[InputLocation],
    Option(positional=True, metavar="FILE"),
    Field(description="Images, PDFs, or directories of them."),
]
