"""Detection of a dataset's format, and of the annotation files of each split."""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path

from layoutsynth.errors import InputError
from layoutsynth.formats.annotation_files import AnnotationFiles, group_by_split
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.file_access import translate_read_errors
from layoutsynth.formats.parsing import is_gzip_path, open_decompressed
from layoutsynth.formats.registry import FORMATS
from layoutsynth.formats.split_names import is_dataset_directory, mask_split_names
from layoutsynth.formats.unsupported import UNSUPPORTED_SUFFIXES, explain_unsupported_file

SNIFF_BYTE_COUNT = 64 * 1024
NON_ANNOTATION_FILE_PATTERN = re.compile(r"(mets|metadata|doc|readme|licen[cs]e|notes?)\b", re.IGNORECASE)


class AnnotationsNotFoundError(InputError):
    """A directory contains no annotation files."""


def discover_annotations(path: Path) -> AnnotationFiles:
    """Return the format and the annotation files of the file or directory `path`."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return AnnotationFiles(dataset_format=_detect_file_format(path), paths_by_split={None: [path]})
    candidate_paths = sorted(_list_candidate_files(path))
    matches = [
        (dataset_format, paths)
        for dataset_format in FORMATS.values()
        if (paths := _find_matching_files(dataset_format, candidate_paths))
    ]
    if not matches:
        explanations = (
            explain_unsupported_file(file, _read_file_prefix(file)) for file in map(Path, candidate_paths)
        )
        explanation = next(filter(None, explanations), _join_titles())
        raise AnnotationsNotFoundError(f"{path} contains no annotations in a known format: {explanation}")
    if len(matches) > 1:
        examples = " and ".join(f"{dataset_format.title} ({paths[0]})" for dataset_format, paths in matches)
        raise InputError(
            f"{path} contains annotations in several formats, {examples}; specify the path to read"
        )
    dataset_format, paths = matches[0]
    return group_by_split(dataset_format, paths, path)


def _detect_file_format(path: Path) -> DatasetFormat:
    candidates = [
        candidate for candidate in FORMATS.values() if path.name.lower().endswith(candidate.suffixes)
    ]
    prefix = _read_file_prefix(path)
    for candidate in candidates:
        if candidate.matches_format(path, prefix):
            return candidate
    if explanation := explain_unsupported_file(path, prefix):
        raise InputError(explanation)
    if candidates and candidates[0].file_scope is FileScope.DATASET:
        return candidates[0]  # its reader gives the most specific error message
    if not prefix:
        raise InputError(f"{path} is empty")
    hint = "; extract the archive first" if is_gzip_path(path) else ""
    raise InputError(f"{path} is in no known format: {_join_titles()}{hint}")


def _find_matching_files(dataset_format: DatasetFormat, paths: list[str]) -> list[Path]:
    """Return the files in `dataset_format`, and their siblings, so that a corrupt file raises an error."""
    candidates = [Path(path) for path in paths if path.lower().endswith(dataset_format.suffixes)]
    matches = {path for path in candidates if dataset_format.matches_format(path, _read_file_prefix(path))}
    if dataset_format.file_scope is FileScope.PAGE:
        directories = {path.parent for path in matches}
        return [
            path
            for path in candidates
            if path in matches
            or (path.parent in directories and not NON_ANNOTATION_FILE_PATTERN.match(path.name))
        ]
    patterns = set(map(mask_split_names, matches))
    return dataset_format.select_files([path for path in candidates if mask_split_names(path) in patterns])


def _list_candidate_files(directory: Path) -> Iterator[str]:
    suffixes = tuple(suffix for dataset_format in FORMATS.values() for suffix in dataset_format.suffixes)
    suffixes += UNSUPPORTED_SUFFIXES
    visited_paths = set()
    for parent, subdirectories, file_names in os.walk(directory, followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in visited_paths:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories[:] = sorted(
            name for name in subdirectories if is_dataset_directory(Path(parent, name))
        )
        for name in file_names:
            if not name.startswith(".") and name.lower().endswith(suffixes):
                yield f"{parent}/{name}"


def _read_file_prefix(path: Path) -> bytes:
    with translate_read_errors(path), open_decompressed(path) as stream:
        return stream.read(SNIFF_BYTE_COUNT).removeprefix(codecs.BOM_UTF8)


def _join_titles() -> str:
    return ", ".join(dataset_format.title for dataset_format in FORMATS.values())
