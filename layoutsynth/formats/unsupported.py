"""Explanations for files that users pass as annotations, but that no reader supports."""

import re
from pathlib import Path

from layoutsynth.formats.datasets.yolo.paths import LABEL_LINE_PATTERN
from layoutsynth.formats.file_access import LFS_POINTER_MESSAGE, LFS_POINTER_PREFIX

ARCHIVE_SUFFIXES = ".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar"
TABLE_SUFFIXES = ".csv", ".tsv"
UNSUPPORTED_SUFFIXES = *ARCHIVE_SUFFIXES, *TABLE_SUFFIXES
ZIP_PREFIX = b"PK\x03\x04"
PPOCRLABEL_PATTERN = re.compile(rb'[^\t\n]+\t\[\s*\{\s*"(transcription|points)"')
VIA_3_PATTERN = re.compile(rb'\s*\{\s*"project"\s*:\s*\{\s*"pid"')


def explain_unsupported_file(path: Path, prefix: bytes) -> str | None:
    """Return what `path` is and how to make it readable, or None if it is not recognized."""
    name = path.name.lower()
    if prefix.startswith(LFS_POINTER_PREFIX):
        return f"{path} {LFS_POINTER_MESSAGE}"
    if prefix.startswith(ZIP_PREFIX):
        return f"{path} is a ZIP archive; extract the archive first"
    if name.endswith(ARCHIVE_SUFFIXES):
        return f"{path} is an archive; extract the archive first"
    if name.endswith(TABLE_SUFFIXES):
        return f"{path} is a CSV table, whose columns have no standard meaning; export the labels as COCO"
    if PPOCRLABEL_PATTERN.match(prefix):
        return f"{path} is in the PPOCRLabel format, which is not supported; convert it to COCO"
    if VIA_3_PATTERN.match(prefix):
        return f"{path} is a VIA 3 project, but only VIA 1 and 2 are supported; convert it to COCO"
    if name.endswith(".txt") and LABEL_LINE_PATTERN.match(prefix):
        return (
            f"{path} contains YOLO labels, which require a data.yaml or classes.txt with the class names; "
            "specify the directory that contains one"
        )
    return None
