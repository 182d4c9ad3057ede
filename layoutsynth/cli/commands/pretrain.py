"""The `pretrain` command."""

import math
from typing import Annotated

from pydantic import Field

from layoutsynth.cli.options.base import Options
from layoutsynth.cli.options.common import DeviceOption, SeedOption
from layoutsynth.core.options import InputPath, Option, OutputPath
from layoutsynth.flows.config import Count, PositiveNumber
from layoutsynth.storage.output_directory import CHECKPOINT_FILE_NAME, atomic_output_directory
from layoutsynth.storage.output_metadata import OutputKind

DIFFUSION_LAYOUT_COUNT = 2000


class PretrainOptions(Options):
    output_directory: Annotated[OutputPath, Option(flag="--out", metavar="DETECTOR")] = Field(
        description="The directory of the new detector."
    )
    steps: Annotated[Count, Option(metavar="N")] = Field(3200, description="Number of training steps.")
    minutes: Annotated[PositiveNumber | None, Option(metavar="M")] = Field(
        None, description="Time limit in minutes. The learning rate decays to whichever limit comes first."
    )
    batch_size: Annotated[int, Option(flag="--batch", metavar="N")] = Field(
        4, ge=1, le=1024, description="Pages per step."
    )
    resolution: Annotated[int, Option(metavar="SIDE")] = Field(
        480,
        ge=128,
        le=2048,
        description="Train on canvases of 0.5 to 1.2 times this side, and detect at 0.72 times.",
    )
    font_paths: Annotated[tuple[InputPath, ...], Option(flag="--fonts", metavar="PATH")] = Field(
        (), description="Font files, or directories of them, to typeset with."
    )
    device: DeviceOption
    seed: SeedOption


def run(options: PretrainOptions) -> None:
    """Pre-train a detector on procedural pages that are rendered on the fly, as `base` was."""
    # The cache key is constant, because the checkpoint has its own key.
    with atomic_output_directory(options.output_directory, OutputKind.DETECTOR, "pretrain") as directory:
        from layoutsynth.detect.pretraining import PretrainSettings, pretrain
        from layoutsynth.diffusion import Generator, SampleSettings, sample
        from layoutsynth.render.procedural import ProceduralPages

        settings = PretrainSettings(
            steps=options.steps,
            minutes=options.minutes or math.inf,
            batch_size=options.batch_size,
            resolution=options.resolution,
            device=options.device,
        )
        layout_count = min(DIFFUSION_LAYOUT_COUNT, options.steps * options.batch_size)
        layouts = sample(Generator.load(), layout_count, SampleSettings(device=options.device), options.seed)
        pages = ProceduralPages(options.seed, layouts, options.font_paths)
        detector, history = pretrain(pages, settings, options.seed, directory / CHECKPOINT_FILE_NAME)
        detector.save(directory, half_precision=True)
    print(f"Wrote {options.output_directory}: {history}")
