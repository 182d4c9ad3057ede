"""Dataset writing: annotations and images, in any writable format."""

from collections.abc import Mapping
from pathlib import Path

from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetWriter
from layoutsynth.formats.registry import FORMATS, WRITERS


def write_dataset(corpus: Corpus, output_directory: Path, format_name: str) -> None:
    """Write `corpus` into an existing directory, such as one that `atomic_output_directory` yields."""
    write_splits({"train": corpus}, output_directory, format_name)


def write_splits(splits: Mapping[str, Corpus], output_directory: Path, format_name: str) -> None:
    """Write `splits`, which must have the same class list, into an existing directory."""
    get_writer(format_name)(splits, output_directory)


def get_writer(format_name: str) -> DatasetWriter:
    dataset_format = FORMATS.get(format_name)
    if dataset_format is None or dataset_format.write is None:
        raise InputError(f"cannot write the format {format_name!r}; expected one of {', '.join(WRITERS)}")
    return dataset_format.write
