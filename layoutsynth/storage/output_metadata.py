"""The `.layoutsynth` file, which identifies an output directory and lists the files written into it."""

import hashlib
import os
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal

import msgspec

from layoutsynth.errors import InputError
from layoutsynth.storage.staging import STAGING_PREFIX

METADATA_FILE_NAME = ".layoutsynth"
IGNORED_FILE_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}
CHECKSUMMED_SUFFIXES = ".json", ".txt", ".xml", ".yaml", ".md"  # users edit these in place


class OutputKind(StrEnum):
    """The content of an output directory. The values are stored, so they must not change."""

    RUN = "run"
    LAYOUTLM_RUN = "LayoutLM run"
    GENERATOR = "generator"
    DETECTOR = "detector"
    LANGUAGE_MODEL = "language model"
    SYNTHETIC_DATASET = "synthetic dataset"
    CONVERTED_DATASET = "converted dataset"
    CROP_STORE = "store of crops"
    LAYOUTS = "set of layouts"
    DUPLICATE_PAGES = "list of repeated pages"
    DRAWINGS = "set of drawings"
    PRELABELS = "set of pre-labels"
    EXPORTED_DETECTOR = "portable detector"
    DETECTIONS = "set of detections"
    PAGE_IMAGES = "set of page images"


class OutputMetadata(msgspec.Struct, kw_only=True):
    """The stored schema of `.layoutsynth`."""

    format_version: Literal[1] = msgspec.field(name="format_version")
    kind: str = msgspec.field(name="kind")
    cache_key: str | None = msgspec.field(name="key")
    file_sizes: dict[str, int] = msgspec.field(name="sizes")
    checksums: dict[str, str] = msgspec.field(name="checksums")

    def is_complete(self, directory: Path) -> bool:
        """Return whether every listed file exists in `directory` with its recorded size."""
        if not list_files(directory) >= self.file_sizes.keys():
            return False
        return all((directory / name).lstat().st_size == size for name, size in self.file_sizes.items())


def write_output_metadata(directory: Path, kind: OutputKind, cache_key: str | None) -> None:
    sizes = {name: (directory / name).lstat().st_size for name in sorted(list_files(directory))}
    checksums = {
        name: _compute_checksum(directory / name) for name in sizes if name.endswith(CHECKSUMMED_SUFFIXES)
    }
    metadata = OutputMetadata(
        format_version=1, kind=kind, cache_key=cache_key, file_sizes=sizes, checksums=checksums
    )
    (directory / METADATA_FILE_NAME).write_bytes(msgspec.json.encode(metadata))


def read_output_metadata(directory: Path) -> OutputMetadata | None:
    path = directory / METADATA_FILE_NAME
    if not path.is_file():
        return None
    try:
        return msgspec.json.decode(path.read_bytes(), type=OutputMetadata)
    except msgspec.DecodeError:
        raise InputError(
            f"{path} is corrupt, or was written by a later version of layoutsynth; choose another directory"
        ) from None


def is_edited(directory: Path, name: str, metadata_records: Sequence[OutputMetadata]) -> bool:
    """Return whether the file `name` is not empty and differs from its recorded checksum."""
    checksums = {metadata.checksums[name] for metadata in metadata_records if name in metadata.checksums}
    if not checksums or not (directory / name).stat().st_size:
        return False
    return _compute_checksum(directory / name) not in checksums


def list_files(directory: Path) -> set[str]:
    """Return the relative paths of the files and links in `directory`, without metadata and staging files."""
    relative_paths: set[str] = set()
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(STAGING_PREFIX)]
        names += [name for name in subdirectories if Path(parent, name).is_symlink()]
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(directory).parts)
        relative_paths.update(
            prefix + name
            for name in names
            if name not in IGNORED_FILE_NAMES and not name.startswith(STAGING_PREFIX)
        )
    return relative_paths - {METADATA_FILE_NAME}


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
