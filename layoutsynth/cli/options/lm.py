"""The options that the `lm` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from layoutsynth.cli.options.base import Options
from layoutsynth.cli.options.common import DeviceOption, SeedOption
from layoutsynth.cli.options.dataset import DATA_ARGUMENT, DatasetOptions, SplitOption
from layoutsynth.cli.path_guards import check_dataset_not_replaced
from layoutsynth.core.options import InputLocation, ModelLocation, Option, OutputPath
from layoutsynth.flows.config import Count, PositiveNumber, PretrainingConfig

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.lm import TrainSettings

ModelArgument = Annotated[
    ModelLocation,
    Option(positional=True, metavar="MODEL"),
    Field(description="A model directory that `lm finetune` wrote."),
]


class OcrOptions(Options):
    language: Annotated[str, Option(help_group="OCR")] = Field(
        "eng", description="Tesseract's language code, such as deu or eng+fra."
    )
    force_ocr: Annotated[bool, Option(flag="--ocr", help_group="OCR")] = Field(
        False, description="Use Tesseract even if a PDF has a text layer."
    )


class WordDatasetOptions(DatasetOptions, OcrOptions):
    data: Annotated[InputLocation, DATA_ARGUMENT] = Field(
        description="Pages with words, or a directory with one subdirectory of pages per class."
    )
    split: SplitOption = "train"

    def read_pages(self) -> "Corpus":
        from layoutsynth.core.corpus import Corpus
        from layoutsynth.formats import read_dataset
        from layoutsynth.formats.class_directories import read_class_directories
        from layoutsynth.formats.class_mapping import map_dropped_classes_to_other
        from layoutsynth.formats.discovery import AnnotationsNotFoundError
        from layoutsynth.formats.words import with_found_words

        try:
            class_mapping = map_dropped_classes_to_other(self.classes)
            corpus = read_dataset(self.data, self.images, class_mapping, split=self.split)
        except AnnotationsNotFoundError:
            splits = read_class_directories(Path(self.data), self.classes, self.split)
            corpus = with_found_words(
                Corpus.concatenate(list(splits.values())), self.language, self.force_ocr
            )
        check_dataset_not_replaced(self, self.data, [corpus])
        return corpus


class TrainingOptions(WordDatasetOptions):
    output_directory: Annotated[OutputPath, Option(flag="--out", metavar="MODEL")] = Field(
        description="The directory of the new model."
    )
    initial_model: Annotated[ModelLocation, Option(flag="--from", metavar="MODEL")] = Field(
        "base", description=PretrainingConfig.model_fields["start"].description
    )
    epoch_count: Annotated[PositiveNumber | None, Option(flag="--epochs", metavar="N")] = Field(
        None, description="Stop after this many epochs."
    )
    step_count: Annotated[Count | None, Option(flag="--steps", metavar="N")] = Field(
        None, description="Stop after this many steps."
    )
    minutes: Annotated[PositiveNumber | None, Option(metavar="M")] = Field(
        None, description="Stop after this many minutes."
    )
    learning_rate: Annotated[PositiveNumber | None, Option(metavar="RATE")] = Field(
        None, description="Peak learning rate (default: higher for a narrower network)."
    )
    batch_size: Annotated[Count, Option(flag="--batch", metavar="N")] = Field(
        4, description="Token windows per step."
    )
    seed: SeedOption
    device: DeviceOption

    def to_train_settings(self) -> "TrainSettings":
        from layoutsynth.lm import TrainSettings

        return TrainSettings(
            step_count=self.step_count,
            epoch_count=self.epoch_count,
            minutes=self.minutes,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            device=self.device,
        )
