"""The files in Prefect's home directory that only their owner may read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
from filelock import FileLock, Timeout
from prefect.settings import get_current_settings

from layoutsynth.storage.permissions import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE

SQLITE_URL_PREFIX = "sqlite+aiosqlite:///"
SQLITE_FILE_SUFFIXES = ("", "-wal", "-shm")


def create_state_directory() -> Path:
    directory = get_current_settings().home.absolute() / "layoutsynth"
    directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    return directory


def get_password_path(port: int) -> Path:
    return create_state_directory() / f"password-{port}"


@contextmanager
def hold_file(path: Path, text: str) -> Iterator[None]:
    """Create a private file for the block. `is_held` tells it from one that a killed process has left."""
    with FileLock(_get_lock_path(path)):
        try:
            path.touch(PRIVATE_FILE_MODE)
            path.write_text(text, "utf-8")
            yield
        finally:
            delete_held_file(path)


def is_held(path: Path) -> bool:
    """Return whether a process is inside `hold_file` for `path`."""
    if not path.exists():
        return False
    try:
        with FileLock(_get_lock_path(path), blocking=False):
            return False
    except Timeout:
        return True


def delete_held_file(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(PermissionError):  # Windows deletes a lock file on release, and not before.
        _get_lock_path(path).unlink(missing_ok=True)


def restrict_database_permissions() -> None:
    """Make Prefect's SQLite database private. SQLite gives its later journal files the same mode."""
    url = get_current_settings().server.database.connection_url
    if not url or not url.get_secret_value().startswith(SQLITE_URL_PREFIX):
        return
    file_name = url.get_secret_value().removeprefix(SQLITE_URL_PREFIX).partition("?")[0]
    if file_name.startswith((":memory:", "file:")):
        return
    Path(file_name).touch(PRIVATE_FILE_MODE)
    for suffix in SQLITE_FILE_SUFFIXES:
        with suppress(FileNotFoundError):
            Path(file_name + suffix).chmod(PRIVATE_FILE_MODE)


def _get_lock_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")
