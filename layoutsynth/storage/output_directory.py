"""Atomic replacement of output directories. Files that layoutsynth did not write are never replaced."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from layoutsynth.errors import InputError
from layoutsynth.storage.atomic_write import fsync_file
from layoutsynth.storage.output_metadata import (
    METADATA_FILE_NAME,
    OutputKind,
    is_edited,
    list_files,
    read_output_metadata,
    write_output_metadata,
)
from layoutsynth.storage.permissions import copy_tree_permissions
from layoutsynth.storage.staging import (
    STAGING_PREFIX,
    delete_path,
    lock_staging_directory,
    open_staging_directory,
)

READY_DIRECTORY_NAME = f"{STAGING_PREFIX}-ready"  # a complete output that is not committed yet
CHECKPOINT_FILE_NAME = f"{STAGING_PREFIX}-checkpoint"


@contextmanager
def atomic_output_directory(
    output_directory: Path, kind: OutputKind, cache_key: str | None = None
) -> Iterator[Path]:
    """Yield a staging directory, whose content replaces that of `output_directory` if the block succeeds.

    After a failure, the next call with the same `cache_key` finds the staged files.
    """
    with _lock_output(output_directory, kind), _stage_output(output_directory, kind, cache_key) as directory:
        yield directory


def build_if_stale(
    output_directory: Path, kind: OutputKind, cache_key: str, build: Callable[[Path], object]
) -> bool:
    """Rebuild `output_directory` unless it is complete and was built with `cache_key`.

    `build` writes into a staging directory, which replaces the previous content on success.

    Returns:
        True if `build` was called, False on a cache hit.

    Raises:
        InputError: If `output_directory` is locked, or contains foreign or modified files.
    """
    with _lock_output(output_directory, kind):
        metadata = read_output_metadata(output_directory)
        if metadata and metadata.cache_key == cache_key and metadata.is_complete(output_directory):
            return False
        with _stage_output(output_directory, kind, cache_key) as staging_directory:
            build(staging_directory)
    return True


def check_no_input_overlap(output_path: Path, input_paths: Iterable[str | Path | None]) -> None:
    for path in (Path(name) for name in input_paths if name):
        if path.exists() and path.resolve().is_relative_to(output_path.resolve()):
            raise InputError(
                f"writing {output_path} would replace the input {path}; choose another output path"
            )


def check_output_directory(directory: Path, kind: OutputKind) -> None:
    """Raise `InputError` unless `directory` is absent, empty, or an unmodified output of `kind`."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; expected the path of an output directory")
    file_names = list_files(directory)
    candidates = read_output_metadata(directory), read_output_metadata(directory / READY_DIRECTORY_NAME)
    metadata_records = [metadata for metadata in candidates if metadata]
    for metadata in metadata_records:
        if metadata.kind != kind and file_names:
            raise InputError(
                f"{directory} contains a {metadata.kind}, which a {kind} would replace; "
                "choose another directory"
            )
    if foreign_names := file_names.difference(*(metadata.file_sizes for metadata in metadata_records)):
        raise InputError(
            f"{directory} contains files that layoutsynth did not write as one {kind}, such as "
            f"{min(foreign_names)}; choose a new or empty directory"
        )
    for name in sorted(file_names):
        if is_edited(directory, name, metadata_records):
            raise InputError(
                f"{directory / name} was changed after layoutsynth wrote it; choose another directory, "
                "or delete that file to regenerate it"
            )


@contextmanager
def _lock_output(output_directory: Path, kind: OutputKind) -> Iterator[None]:
    check_output_directory(output_directory, kind)
    is_new = not output_directory.exists()
    try:
        with lock_staging_directory(output_directory / STAGING_PREFIX, output_directory):
            _commit_staged_output(output_directory)  # completes the commit of a killed process
            yield
    finally:
        if is_new and output_directory.exists() and not any(output_directory.iterdir()):
            output_directory.rmdir()


@contextmanager
def _stage_output(output_directory: Path, kind: OutputKind, cache_key: str | None) -> Iterator[Path]:
    # Staged inside, because `output_directory` may be a mount point or the working directory.
    with open_staging_directory(output_directory / STAGING_PREFIX, cache_key) as staging_directory:
        (staging_directory / METADATA_FILE_NAME).unlink(missing_ok=True)
        yield staging_directory
        check_output_directory(output_directory, kind)  # a user may have saved a file during the build
        write_output_metadata(staging_directory, kind, cache_key)
        for path in filter(Path.is_file, staging_directory.iterdir()):  # syncing page images is too slow
            fsync_file(path)
        copy_tree_permissions(output_directory, staging_directory)
        staging_directory.rename(output_directory / READY_DIRECTORY_NAME)
    _commit_staged_output(output_directory)


def _commit_staged_output(output_directory: Path) -> None:
    """Replace the previous output with the ready one. It can be repeated after any interruption."""
    ready_directory = output_directory / READY_DIRECTORY_NAME
    if metadata := read_output_metadata(ready_directory):
        for temporary_path in list(ready_directory.rglob(f"{STAGING_PREFIX}*")):
            delete_path(temporary_path)
        names = {relative_path.partition("/")[0] for relative_path in metadata.file_sizes}
        pending_entries = [ready_directory / name for name in names if (ready_directory / name).exists()]
        committed_names = names - {entry.name for entry in pending_entries}
        replaced_directory = ready_directory / STAGING_PREFIX
        replaced_directory.mkdir()
        # Files are removed first and added last, so that annotations never exist without their images.
        for entry in sorted(output_directory.iterdir(), key=Path.is_dir):
            if entry.name not in committed_names and not entry.name.startswith(METADATA_FILE_NAME):
                entry.rename(replaced_directory / entry.name)
        for entry in [*sorted(pending_entries, key=Path.is_file), ready_directory / METADATA_FILE_NAME]:
            entry.replace(output_directory / entry.name)
    delete_path(ready_directory)
