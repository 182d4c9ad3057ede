"""Disk space checks, made before long work starts."""

import shutil
from pathlib import Path

from layoutsynth.errors import InputError


def check_disk_space(directory: Path, required_bytes: float) -> None:
    """Raise `InputError` if the file system of `directory`, which need not exist, lacks free space."""
    directory = directory.absolute()
    existing_directory = next(path for path in (directory, *directory.parents) if path.exists())
    free_bytes = shutil.disk_usage(existing_directory).free
    if required_bytes > free_bytes:
        raise InputError(
            f"the output needs about {format_byte_count(required_bytes)} of disk space, and "
            f"{existing_directory} has {format_byte_count(free_bytes)} free; free some space, choose another "
            "path, or request fewer pages"
        )


def get_directory_size(directory: Path) -> int:
    """Return the total size of the files under `directory`, in bytes."""
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def format_byte_count(byte_count: float) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"
