"""Atomic replacement of single files."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from layoutsynth.errors import InputError
from layoutsynth.storage.permissions import PRIVATE_FILE_MODE, copy_permissions
from layoutsynth.storage.staging import STAGING_PREFIX, lock_staging_directory


@contextmanager
def atomic_output_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    The new file has the permissions of the one that it replaces, and is private until then.
    """
    check_output_file(path)
    if is_stream(path):
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{STAGING_PREFIX}-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        if path.exists():
            temporary_path.touch(PRIVATE_FILE_MODE, exist_ok=False)
        yield temporary_path
        fsync_file(temporary_path)
        copy_permissions(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def lock_output_file(path: Path) -> Iterator[None]:
    """Reserve `path` for the duration of the block, or raise `InputError` if it is already reserved.

    The lock is distinct from that of the file's staging directory, so the block can acquire both.
    """
    target = path.resolve()
    new_directories = [directory for directory in target.parents if not directory.exists()]
    try:
        with lock_staging_directory(target.with_name(f"{STAGING_PREFIX}-output-{target.name}"), path):
            yield
    finally:
        for directory in new_directories:
            with suppress(OSError):  # It contains the output.
                directory.rmdir()


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, which cannot be replaced."""
    return path.exists() and not path.is_file()


def check_output_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a directory; expected the path of an output file")


def fsync_file(path: Path) -> None:
    """Flush `path` to disk, so that a power failure cannot replace the previous output with an empty file."""
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())
