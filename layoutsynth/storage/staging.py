"""Hidden staging directories. One process holds each at a time, and a later one can resume its work."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from layoutsynth.errors import InputError
from layoutsynth.storage.permissions import PRIVATE_DIRECTORY_MODE

STAGING_PREFIX = ".layoutsynth-partial"  # the name prefix of every incomplete file or directory
KEY_FILE_NAME = f"{STAGING_PREFIX}-key"


@contextmanager
def lock_staging_directory(directory: Path, output_path: Path) -> Iterator[None]:
    """Lock `directory`, which stages `output_path`. The lock is released if the process is killed."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    lock_path = directory.with_name(f"{directory.name}-lock")
    try:
        lock = FileLock(lock_path).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"another layoutsynth process is writing to {output_path}; wait for it, or choose another path"
        ) from None
    with lock:
        try:
            yield
        finally:
            # After the release, the file could be the lock of another process. Windows deletes it on release.
            if sys.platform != "win32":
                lock_path.unlink(missing_ok=True)


@contextmanager
def open_staging_directory(directory: Path, cache_key: str | None) -> Iterator[Path]:
    """Yield `directory`, which the caller has locked, and delete it when the block succeeds.

    If the block fails, its files are kept for the next call with the same `cache_key`. `None` keeps nothing.
    """
    key_path = directory / KEY_FILE_NAME
    is_resumable = key_path.exists() and key_path.read_text("utf-8") == cache_key
    if not is_resumable:
        _delete_staging_directory(directory)
        directory.mkdir(PRIVATE_DIRECTORY_MODE)  # The output that it replaces may be private.
        key_path.write_text(cache_key or "", "utf-8")
    try:
        yield directory
    except BaseException:
        has_files = any(path.is_file() and path.name != KEY_FILE_NAME for path in directory.rglob("*"))
        if cache_key is None or not has_files:
            _delete_staging_directory(directory)
        raise
    _delete_staging_directory(directory)


def delete_path(path: Path) -> None:
    """Delete a file or a directory tree, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _delete_staging_directory(directory: Path) -> None:
    delete_path(directory / KEY_FILE_NAME)  # first, so that a partly deleted directory is never resumed
    delete_path(directory)
