"""The interface that each dataset format implements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from layoutsynth.core.corpus import Corpus
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.raw_dataset import RawDataset

type DatasetReader = Callable[[Sequence[Path], ImageResolver], RawDataset]
type DatasetWriter = Callable[[Mapping[str, Corpus], Path], None]


class FileScope(Enum):
    """What one annotation file describes."""

    DATASET = auto()
    SHARD = auto()
    PAGE = auto()


@dataclass(frozen=True, kw_only=True)
class DatasetFormat:
    """How to detect, read and write one format.

    Attributes:
        title: The name used in messages.
        suffixes: The lowercase endings of the annotation file names.
        file_scope: With `PAGE`, `read` receives all files of a split. Otherwise it receives one file.
        matches_format: Identifies an annotation file from its path and its first bytes.
        read: Parses annotation files, without repairing them.
        write: Writes splits into an output directory.
        image_directory: Where `write` puts the images of a dataset without splits.
        writes_words: Whether `write` stores words.
        read_without_words: A variant of `read` that uses less memory.
        select_files: Selects the files to read, if `matches_format` also accepts redundant ones.
    """

    title: str
    suffixes: tuple[str, ...]
    file_scope: FileScope
    matches_format: Callable[[Path, bytes], bool]
    read: DatasetReader
    write: DatasetWriter | None = None
    image_directory: str = "images"
    writes_words: bool = False
    read_without_words: DatasetReader | None = None
    select_files: Callable[[list[Path]], list[Path]] = list
