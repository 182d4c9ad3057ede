"""Parquet with one row per page. pyarrow is slow to import, so it is imported on first use."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from layoutsynth.core.corpus import Corpus
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.raw_dataset import RawDataset


def matches_format(path: Path, prefix: bytes) -> bool:
    return True  # the suffix is sufficient


def read_annotations(
    paths: Sequence[Path], resolver: ImageResolver, include_words: bool = True
) -> RawDataset:
    from layoutsynth.formats.datasets.parquet.reader import read_shard

    (path,) = paths
    return read_shard(path, include_words)


def write_splits(splits: Mapping[str, Corpus], output_directory: Path) -> None:
    from layoutsynth.formats.datasets.parquet.writer import write_shards

    write_shards(splits, output_directory)


FORMAT = DatasetFormat(
    title="Parquet",
    suffixes=(".parquet",),
    file_scope=FileScope.SHARD,
    matches_format=matches_format,
    read=read_annotations,
    write=write_splits,
    writes_words=True,
    read_without_words=partial(read_annotations, include_words=False),
)
