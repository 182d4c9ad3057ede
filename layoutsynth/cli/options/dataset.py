"""The options of every command that reads a dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from layoutsynth.cli.options.base import Options
from layoutsynth.cli.path_guards import check_dataset_not_replaced
from layoutsynth.core.options import InputLocation, InputPath, Option
from layoutsynth.flows.config import DataConfig

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus

HELP_GROUP = "reading data"

SplitName = Literal["train", "val", "test", "all"]
SplitOption = Annotated[
    SplitName,
    Option(help_group=HELP_GROUP),
    Field(description="The split to read, if the dataset has splits."),
]
DATA_ARGUMENT = Option(positional=True, metavar="DATA")


class DatasetOptions(Options):
    images: Annotated[InputPath | None, Option(metavar="DIR", help_group=HELP_GROUP)] = Field(
        None, description=DataConfig.model_fields["images"].description
    )
    classes: Annotated[dict[str, str | None], Option(class_mapping=True, help_group=HELP_GROUP)]

    def read_dataset(self, location: str | Path, split: str = "train", words: bool = False) -> "Corpus":
        """Read one split of a dataset, and check that no output of the command would replace its files."""
        from layoutsynth.formats import read_dataset

        corpus = read_dataset(location, self.images, self.classes, split=split, words=words)
        check_dataset_not_replaced(self, location, [corpus])
        return corpus


class AllSplitsOptions(DatasetOptions):
    """The options of a command that reads every split of one dataset."""

    data: Annotated[InputLocation, DATA_ARGUMENT] = Field(
        description="A dataset's file or directory, or an hf:// address."
    )
    split: Annotated[SplitName | None, Option(help_group=HELP_GROUP)] = Field(
        None, description="The only split to read (default: each split)."
    )

    def read_splits(self, *, words: bool, assume_sizes: bool = False) -> dict[str, "Corpus"]:
        from layoutsynth.formats import read_splits

        splits = read_splits(
            self.data, self.images, self.classes, split=self.split, assume_sizes=assume_sizes, words=words
        )
        check_dataset_not_replaced(self, self.data, splits.values())
        return splits
