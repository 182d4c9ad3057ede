"""The `lm pretrain` command."""

from typing import Literal

from pydantic import Field

from layoutsynth.cli.options.lm import TrainingOptions
from layoutsynth.storage.output_directory import (
    CHECKPOINT_FILE_NAME,
    atomic_output_directory,
    check_output_directory,
)
from layoutsynth.storage.output_metadata import OutputKind


class PretrainOptions(TrainingOptions):
    objectives: tuple[Literal["words", "page", "regions"], ...] = Field(
        ("words", "page", "regions"),
        description="Masked word prediction, page classification, and region tagging of each word.",
    )


def run(options: PretrainOptions) -> None:
    """Pre-train a LayoutLM on pages with words, such as those that `render` writes.

    By default it trains for 6 epochs. The default learning rate is 5e-5 for base and 1e-3 for tiny.
    """
    check_output_directory(options.output_directory, OutputKind.LANGUAGE_MODEL)
    from layoutsynth.lm import pretrain

    corpus = options.read_pages()
    # The cache key is constant, because the checkpoint has its own key.
    with atomic_output_directory(
        options.output_directory, OutputKind.LANGUAGE_MODEL, "pretrain"
    ) as directory:
        model, history = pretrain(
            corpus,
            options.initial_model,
            options.to_train_settings(),
            options.seed,
            objectives=options.objectives,
            checkpoint_path=directory / CHECKPOINT_FILE_NAME,
        )
        model.save(directory)
    print(f"Wrote {options.output_directory}: {history}")
