"""The `train` command."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from layoutsynth.cli.options.common import (
    ClassifyPicturesOption,
    DeviceOption,
    EngineOption,
    PresetOption,
    ResolutionOption,
    SeedOption,
    StartOption,
)
from layoutsynth.cli.options.dataset import DATA_ARGUMENT, DatasetOptions, SplitOption
from layoutsynth.core.options import InputLocation, Option, OutputPath
from layoutsynth.flows.config import Count, PositiveNumber
from layoutsynth.storage.output_directory import (
    CHECKPOINT_FILE_NAME,
    atomic_output_directory,
    check_output_directory,
)
from layoutsynth.storage.output_metadata import OutputKind

Weights = Annotated[tuple[NonNegativeFloat, ...] | None, Option(metavar="W")]


class TrainOptions(DatasetOptions):
    data: Annotated[list[InputLocation], DATA_ARGUMENT] = Field(
        description="Labelled pages. Classes are matched across datasets by name."
    )
    output_directory: Annotated[OutputPath, Option(flag="--out", metavar="DETECTOR")] = Field(
        description="The directory of the new detector."
    )
    weights: Weights = Field(None, description="Sampling weight of each dataset (default: equal).")
    last_weights: Weights = Field(
        None, description="Sampling weights at the last step. Those in between are interpolated linearly."
    )
    start: StartOption
    resolution: ResolutionOption
    learning_rate: Annotated[PositiveNumber | None, Option(metavar="RATE")] = Field(
        None, description="Peak learning rate (default: by the initial weights and the number of pages)."
    )
    preset: PresetOption
    steps: Annotated[Count | None, Option(metavar="N")] = Field(
        None,
        description="Number of training steps (default: by the initial weights and the number of pages).",
    )
    classify_pictures: ClassifyPicturesOption
    engine: EngineOption
    device: DeviceOption
    seed: SeedOption
    split: SplitOption = "train"


def run(options: TrainOptions) -> None:
    """Train a Faster R-CNN on one or more datasets."""
    check_output_directory(options.output_directory, OutputKind.DETECTOR)
    datasets = [options.read_dataset(location, options.split) for location in options.data]
    from layoutsynth.detect import TrainSettings, train

    settings = TrainSettings(
        preset=options.preset.value,
        steps=options.steps,
        learning_rate=options.learning_rate,
        resolution=options.resolution,
        classify_pictures=options.classify_pictures,
        engine=options.engine.value,
        device=options.device,
    )
    # The cache key is constant, because the checkpoint has its own key.
    with atomic_output_directory(options.output_directory, OutputKind.DETECTOR, "train") as directory:
        detector, history = train(
            datasets,
            settings,
            options.seed,
            weights=options.weights,
            last_weights=options.last_weights,
            start=options.start,
            checkpoint=directory / CHECKPOINT_FILE_NAME,
        )
        detector.save(directory)
    print(f"Wrote {options.output_directory}, trained with {detector.metadata.engine}: {history}")
