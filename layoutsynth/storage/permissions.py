"""File permissions that survive the replacement of an output."""

import os
import stat
from pathlib import Path

PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700


def copy_permissions(previous_path: Path, new_path: Path) -> None:
    """Give `new_path` the mode and group of `previous_path`, if that exists and has the same type."""
    if new_path.is_symlink() or not previous_path.exists() or previous_path.is_dir() != new_path.is_dir():
        return
    previous = previous_path.stat()
    mode = stat.S_IMODE(previous.st_mode)
    if new_path.stat().st_gid != previous.st_gid:
        try:
            os.chown(new_path, -1, previous.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG  # These permissions were granted to another group.
    if stat.S_IMODE(new_path.stat().st_mode) != mode:  # Some file systems have fixed modes, and refuse chmod.
        new_path.chmod(mode)


def copy_tree_permissions(previous_directory: Path, new_directory: Path) -> None:
    """Apply `copy_permissions` to everything inside `new_directory`."""
    for path in list(new_directory.rglob("*")):
        copy_permissions(previous_directory / path.relative_to(new_directory), path)
