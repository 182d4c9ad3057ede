"""The stored form of a detector."""

from typing import Annotated

import msgspec

from layoutsynth.detect.modeling.anchors import Anchors
from layoutsynth.detect.presets import DetectorConfig
from layoutsynth.storage.output_metadata import OutputKind
from layoutsynth.training.model_io import ModelFormat

SIGNATURES_TENSOR_NAME = "training_signatures"  # absent in version 1
MAX_ANCHORS_PER_LEVEL = 256
MAX_CANVAS_PIXEL_COUNT = 2200**2

CanvasSide = Annotated[int, msgspec.Meta(ge=32, le=8192, multiple_of=32)]


class DetectorMetadata(msgspec.Struct, frozen=True, kw_only=True):
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=10_000)] = msgspec.field(
        name="classes"
    )
    config: DetectorConfig | None = msgspec.field(name="shape")  # None for a transformers model
    canvas: tuple[CanvasSide, CanvasSide] = msgspec.field(name="canvas")
    anchors: Anchors = msgspec.field(name="anchors")
    engine: str = msgspec.field(name="engine")  # the one that trained the detector; either can run it
    # It was trained on many canvases, so fine-tuning may choose another. Absent in version 1.
    is_multiscale: bool = msgspec.field(name="multiscale", default=False)
    # Whether the precision `auto` means int8. Absent in version 1.
    uses_int8: bool = msgspec.field(name="int8", default=False)
    # The score threshold that a run recommended on its test pages. Absent in version 1.
    score_threshold: float | None = msgspec.field(name="score_threshold", default=None)
    # The classes that the picture classifier distinguishes, if there is one. Absent in version 1.
    picture_classes: tuple[str, ...] = msgspec.field(name="picture_classes", default=())

    def __post_init__(self) -> None:
        if self.canvas[0] * self.canvas[1] > MAX_CANVAS_PIXEL_COUNT:
            raise ValueError(f"the canvas {self.canvas} has more than {MAX_CANVAS_PIXEL_COUNT:,} pixels")
        if self.config is None:
            return
        anchor_counts = [len(level) for level in self.anchors]
        if (
            len(anchor_counts) != len(self.config.strides)
            or not 0 < min(anchor_counts) <= max(anchor_counts) <= MAX_ANCHORS_PER_LEVEL
        ):
            raise ValueError(
                f"expected 1 to {MAX_ANCHORS_PER_LEVEL} anchors for each stride, found {anchor_counts}"
            )


DETECTOR_FORMAT = ModelFormat(
    kind=OutputKind.DETECTOR,
    version=2,
    metadata_type=DetectorMetadata,
    tensor_names={
        "backbone": "pyramid",
        "resnet": "resnet",
        "attention": "context",
        "attention.patch_embedding": "context.cells",
        "position_embedding": "place",
        "input_norm": "norm_in",
        "output_norm": "norm_out",
        "layers": "layers",
        "lateral_convs": "lateral",
        "top_conv": "top",
        "output_blocks": "smooth",
        "branches": "branches",
        "rpn_head": "proposals",
        "hidden": "hidden",
        "outputs": "out",
        "box_head": "regions",
        "feature_projection": "pooled_in",
        "box_projection": "box_in",
        "norm": "norm",
        "predictor": "predictor",
        "logits": "logits",
        "deltas": "deltas",
        "dense_head": "cells",
        "picture_classifier": "pictures",
        "encoder": "encoder",
        "patch_projection": "patches",
        "token_offsets": "token_offsets",
    },
)
