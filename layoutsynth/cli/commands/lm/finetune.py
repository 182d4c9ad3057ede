"""The `lm finetune` command."""

from typing import Annotated, Literal

from pydantic import Field

from layoutsynth.cli.options.lm import TrainingOptions
from layoutsynth.core.options import ModelLocation, Option
from layoutsynth.storage.output_directory import (
    CHECKPOINT_FILE_NAME,
    atomic_output_directory,
    check_output_directory,
)
from layoutsynth.storage.output_metadata import OutputKind


class FinetuneOptions(TrainingOptions):
    task: Literal["entities", "fields", "classes"] | None = Field(
        None, description="The task (default: inferred from the labels)."
    )
    image_backbone: Annotated[ModelLocation | None, Option(flag="--image-embeddings", metavar="DETECTOR")] = (
        Field(None, description="Add image features from the backbone of this detector, or from `imagenet`.")
    )


def run(options: FinetuneOptions) -> None:
    """Fine-tune a LayoutLM to tag entities, extract fields or classify pages.

    By default it trains for 3 to 30 epochs, more for fewer pages. The default learning rate of base is 1e-4.
    """
    check_output_directory(options.output_directory, OutputKind.LANGUAGE_MODEL)
    from layoutsynth.lm import Task, finetune

    corpus = options.read_pages()
    # The cache key is constant, because the checkpoint has its own key.
    with atomic_output_directory(
        options.output_directory, OutputKind.LANGUAGE_MODEL, "finetune"
    ) as directory:
        model, history = finetune(
            corpus,
            options.initial_model,
            options.to_train_settings(),
            options.seed,
            task=Task(options.task) if options.task else None,
            image_backbone=options.image_backbone,
            checkpoint_path=directory / CHECKPOINT_FILE_NAME,
        )
        model.save(directory)
    print(f"Wrote {options.output_directory}, for {model.metadata.task}: {history}")
