"""Images embedded in Parquet. They are read on demand, one row group at a time."""

import threading
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from layoutsynth.formats.file_access import FileVersion
from layoutsynth.formats.images.decoding import EncodedImage

CACHE_SIZE_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class ParquetImage(EncodedImage):
    path: Path
    row_group_index: int
    row_index: int  # within the row group
    version: FileVersion = field(default_factory=FileVersion, compare=False, repr=False, kw_only=True)

    def check_unchanged(self) -> None:
        self.version.check_unchanged(self.path)

    def open(self) -> BinaryIO:
        images = _read_row_group(self.path, self.path.stat().st_mtime_ns, self.row_group_index)
        return BytesIO(images[self.row_index].as_py() or b"")

    def __str__(self) -> str:
        return f"the image in {self.path}, row group {self.row_group_index}, row {self.row_index}"


def _get_cache_weight(images: pa.ChunkedArray) -> int:
    return min(images.get_total_buffer_size(), CACHE_SIZE_BYTES)  # so that a larger group is cached too


@cached(LRUCache(CACHE_SIZE_BYTES, _get_cache_weight), condition=threading.Condition())
def _read_row_group(path: Path, modification_time_ns: int, row_group_index: int) -> pa.ChunkedArray:
    """Return the encoded images of a row group. `modification_time_ns` only invalidates the cache."""
    with pq.ParquetFile(path) as parquet_file:
        table = parquet_file.read_row_group(row_group_index, ["image"], use_threads=False).flatten()
    return table["image.bytes" if "image.bytes" in table.column_names else "image"]
