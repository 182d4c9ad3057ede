"""On-disk storage of extracted crops. Only the tables are held in memory; records are read on demand."""

import io
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.render.mosaic.extraction import extract_crops
from layoutsynth.render.mosaic.records import CROP_ROW_DTYPE, PAGE_ROW_DTYPE, Crop, PageBackground
from layoutsynth.storage.hashing import compute_hash, hash_corpus
from layoutsynth.storage.output_directory import build_if_stale
from layoutsynth.storage.output_metadata import OutputKind
from layoutsynth.storage.sharding import ShardTask, run_shards, split_into_ranges

EXTRACTION_ALGORITHM_VERSION = 2  # increment whenever the same source produces different records
PAGES_PER_SHARD = 32

_CROP_DECODER = msgspec.msgpack.Decoder(Crop)
_BACKGROUND_DECODER = msgspec.msgpack.Decoder(PageBackground)


class CropStore:
    """A directory of shard files. Each contains a crop table, a page table, and their records."""

    def __init__(self, directory: Path) -> None:
        self._paths = sorted(directory.glob("[0-9]*"))
        crop_tables = []
        page_tables = []
        for file_index, path in enumerate(self._paths):
            with path.open("rb") as file:
                crop_table = np.load(file)
                page_table = np.load(file)
                records_offset = file.tell()
            for table in (crop_table, page_table):
                table["byte_range"] += records_offset
                table["file_index"] = file_index
            crop_tables.append(crop_table)
            page_tables.append(page_table)
        self.crop_table = np.concatenate(crop_tables)
        self.page_table = np.concatenate(page_tables)

    def read_crop(self, row_index: int) -> Crop:
        return _CROP_DECODER.decode(self._read_record(self.crop_table[row_index]))

    def read_background(self, row_index: int) -> PageBackground:
        return _BACKGROUND_DECODER.decode(self._read_record(self.page_table[row_index]))

    def _read_record(self, row: np.void) -> bytes:
        start, end = row["byte_range"].tolist()
        with self._paths[row["file_index"]].open("rb", buffering=0) as file:
            file.seek(start)
            return file.read(end - start)


def build_crop_store(
    source: Corpus, labels: set[int], directory: Path, plain_mosaic: bool, executor: Executor
) -> str:
    """Write backgrounds and crops of `labels`, unless `directory` is up to date. Return the cache key."""
    shards = split_into_ranges(len(source), PAGES_PER_SHARD)

    def create_task(shard: range) -> ShardTask:
        return partial(_encode_shard, source.take(shard), labels, plain_mosaic)

    def write_shards(staging_directory: Path) -> None:
        run_shards("Extracting crops", shards, create_task, staging_directory, executor)

    table_schemas = CROP_ROW_DTYPE.descr, PAGE_ROW_DTYPE.descr  # a store with other columns is rebuilt
    cache_key = compute_hash(
        EXTRACTION_ALGORITHM_VERSION, table_schemas, hash_corpus(source), sorted(labels), plain_mosaic
    )
    build_if_stale(directory, OutputKind.CROP_STORE, cache_key, write_shards)
    return cache_key


def _encode_shard(pages: Corpus, labels: set[int], plain_mosaic: bool) -> bytes:
    extracted = extract_crops(pages, labels, plain_mosaic)
    header = io.BytesIO()
    np.save(header, extracted.crop_table)
    np.save(header, extracted.page_table)
    return header.getvalue() + extracted.records
