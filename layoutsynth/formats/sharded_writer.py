"""A dataset that workers write one shard at a time, so that it is never entirely in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats.datasets.coco.output_file import save_json
from layoutsynth.formats.datasets.coco.writer import (
    ANNOTATION_FILE_NAME,
    merge_coco_files,
    write_coco,
)
from layoutsynth.formats.images.decoding import ImageFile
from layoutsynth.formats.images.export import export_images
from layoutsynth.formats.reader import read_dataset
from layoutsynth.formats.registry import FORMATS
from layoutsynth.formats.writer import write_dataset
from layoutsynth.storage.staging import STAGING_PREFIX


@dataclass(frozen=True)
class ShardedDatasetWriter:
    output_directory: Path
    format_name: str
    shard_count: int
    optional_columns: Sequence[str]  # those of "score", "words" and "source" that any shard may have

    def write_shard(self, shard_index: int, pages: Corpus) -> None:
        """Write `pages`, whose file names must have no directory and be unique across all shards."""
        if self.format_name == "parquet":
            from layoutsynth.formats.datasets.parquet.writer import get_shard_path, write_shard

            path = get_shard_path(self.output_directory, "train", shard_index, self.shard_count)
            write_shard(pages, path, self.optional_columns)
        else:
            write_coco(export_images(pages, self._image_directory), self._get_annotation_path(shard_index))

    def has_images(self, file_names: Iterable[str]) -> bool:
        """Return whether the images are intact. Without fsync, a power failure can truncate them."""
        if self.format_name == "parquet":
            return True
        try:
            for name in file_names:
                ImageFile(self._image_directory / name).read_header(verify=True)
        except InputError:
            return False
        return True

    def finish(self) -> None:
        """Merge the annotations of all shards, and convert them to the output format."""
        if self.format_name == "parquet":
            return
        chunks = merge_coco_files([self._get_annotation_path(index) for index in range(self.shard_count)])
        if self.format_name == "coco":
            save_json(chunks, self.output_directory / ANNOTATION_FILE_NAME)
            return
        merged_path = self.output_directory / f"{STAGING_PREFIX}-labels.json"
        save_json(chunks, merged_path)
        corpus = read_dataset(merged_path, self._image_directory, words=False)
        write_dataset(corpus, self.output_directory, self.format_name)

    @property
    def _image_directory(self) -> Path:
        return self.output_directory / FORMATS[self.format_name].image_directory

    def _get_annotation_path(self, shard_index: int) -> Path:
        return self.output_directory / f"{STAGING_PREFIX}-labels" / f"{shard_index}.json"
