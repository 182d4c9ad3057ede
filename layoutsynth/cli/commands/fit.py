"""The `fit` command."""

from typing import Annotated

from pydantic import Field

from layoutsynth.cli.options.common import DeviceOption, SeedOption
from layoutsynth.cli.options.dataset import DATA_ARGUMENT, DatasetOptions, SplitOption
from layoutsynth.core.options import InputLocation, ModelLocation, Option, OutputPath
from layoutsynth.flows.config import Count, PositiveNumber
from layoutsynth.storage.output_directory import (
    CHECKPOINT_FILE_NAME,
    atomic_output_directory,
    check_output_directory,
)
from layoutsynth.storage.output_metadata import OutputKind


class FitOptions(DatasetOptions):
    data: Annotated[InputLocation, DATA_ARGUMENT] = Field(
        description="Labelled pages. Their images are not required."
    )
    output_directory: Annotated[OutputPath, Option(flag="--out", metavar="MODEL")] = Field(
        description="The directory of the new generator."
    )
    base_generator: Annotated[ModelLocation | None, Option(flag="--from", metavar="MODEL")] = Field(
        None, description="Fine-tune this generator: a directory, or publaynet for the pretrained one."
    )
    auxiliary_data: Annotated[InputLocation | None, Option(flag="--auxiliary", metavar="DATA")] = Field(
        None, description="More pages with the same classes, which are learned from but not imitated."
    )
    minutes: Annotated[PositiveNumber | None, Option(metavar="M")] = Field(
        None, description="Time limit in minutes (default: 20, or 5 with --from)."
    )
    step_count: Annotated[Count | None, Option(flag="--steps", metavar="N")] = Field(
        None, description="Train exactly this many steps, without early stopping."
    )
    learning_rate: Annotated[PositiveNumber | None, Option(metavar="RATE")] = Field(
        None, description="Peak learning rate."
    )
    dropout: Annotated[float, Option(metavar="P")] = Field(
        0, ge=0, lt=1, description="Dropout probability, for trainings of many epochs."
    )
    calibrate_classes: bool = Field(
        False, description="Afterwards, sample 10,000 layouts to match the frequency of each class."
    )
    seed: SeedOption
    device: DeviceOption
    split: SplitOption = "train"


def run(options: FitOptions) -> None:
    """Train a layout generator on labelled pages, or fine-tune one."""
    check_output_directory(options.output_directory, OutputKind.GENERATOR)
    layouts = options.read_dataset(options.data, options.split).without_crowds().layouts
    auxiliary_layouts = None
    if options.auxiliary_data:
        auxiliary_layouts = (
            options.read_dataset(options.auxiliary_data, options.split).without_crowds().layouts
        )
    from layoutsynth.diffusion import FitSettings, Generator, fit, sample_preview
    from layoutsynth.report.training_plots import save_fitting_plots

    base_generator = Generator.load(options.base_generator) if options.base_generator else None
    settings = FitSettings(
        minutes=options.minutes,
        step_count=options.step_count,
        learning_rate=options.learning_rate,
        dropout=options.dropout,
        calibrate_classes=options.calibrate_classes,
    )
    # The cache key is constant: the checkpoint has its own key, and a resumed run may extend the budget.
    with atomic_output_directory(options.output_directory, OutputKind.GENERATOR, "fit") as directory:
        generator, history = fit(
            layouts,
            settings,
            base_generator=base_generator,
            auxiliary_layouts=auxiliary_layouts,
            seed=options.seed,
            device=options.device,
            checkpoint_path=directory / CHECKPOINT_FILE_NAME,
        )
        generator.save(directory)
        samples = sample_preview(generator, options.device, options.seed)
        save_fitting_plots(directory, history.steps, history.losses, history.validation_losses, samples)
    print(f"Wrote {options.output_directory}: {history}")
