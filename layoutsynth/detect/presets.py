"""The detector architectures and their default training settings."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

# The bounds reject a corrupt `model.json` before any memory is allocated for it.
StageCount = Annotated[int, msgspec.Meta(ge=0, le=4)]
ProposalCount = Annotated[int, msgspec.Meta(ge=1, le=4000)]


class DetectorConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The architecture and input size, as stored under `shape` in `model.json`."""

    backbone: Literal["resnet18", "resnet50"] = msgspec.field(name="backbone")
    stage_count: StageCount = msgspec.field(name="stages")
    frozen_stage_count: StageCount = msgspec.field(name="frozen_stages")
    strides: Annotated[tuple[Literal[4, 8, 16, 32], ...], msgspec.Meta(min_length=1, max_length=4)] = (
        msgspec.field(name="strides")
    )
    channel_count: Annotated[int, msgspec.Meta(ge=8, le=512, multiple_of=8)] = msgspec.field(name="channels")
    head_width: Annotated[int, msgspec.Meta(ge=1, le=4096)] = msgspec.field(name="head_width")
    pixel_count: int = msgspec.field(name="pixels")  # of the canvas that every page is resized to
    train_proposal_count: ProposalCount = msgspec.field(name="proposals")  # per page, for the second stage
    test_proposal_count: ProposalCount = msgspec.field(name="detecting_proposals")
    attention_depth: Annotated[int, msgspec.Meta(ge=0, le=16)] = msgspec.field(
        name="attention_depth", default=2
    )


@dataclass(frozen=True, kw_only=True)
class Preset:
    config: DetectorConfig
    imagenet_repository: str  # on the Hugging Face hub
    batch_size: int
    step_count: int
    learning_rate: float


PRESETS = {
    "small": Preset(
        config=DetectorConfig(
            backbone="resnet18",
            stage_count=3,
            frozen_stage_count=1,
            strides=(8, 16, 32),
            channel_count=64,
            head_width=256,
            pixel_count=150_000,
            train_proposal_count=96,
            test_proposal_count=300,
        ),
        imagenet_repository="timm/resnet18.a1_in1k",
        batch_size=2,
        step_count=2000,
        learning_rate=2e-3,
    ),
    "standard": Preset(
        config=DetectorConfig(
            backbone="resnet50",
            stage_count=4,
            frozen_stage_count=1,
            strides=(4, 8, 16, 32),
            channel_count=256,
            head_width=1024,
            pixel_count=600_000,
            train_proposal_count=512,
            test_proposal_count=1000,
        ),
        imagenet_repository="timm/resnet50.a1_in1k",
        batch_size=8,
        step_count=10_000,
        learning_rate=1e-3,
    ),
}

PRETRAINING_CONFIG = msgspec.structs.replace(PRESETS["small"].config, head_width=384, attention_depth=4)
