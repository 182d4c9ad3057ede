"""Classification datasets with one directory per class, such as RVL-CDIP, optionally grouped by split."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats.class_mapping import DROPPED_LABEL, ClassMapping, ClassRenames
from layoutsynth.formats.split_names import infer_split, is_dataset_directory, select_split
from layoutsynth.formats.unlabelled import read_unlabelled


def read_class_directories(
    directory: Path, classes: ClassRenames | None = None, split: str | None = None
) -> dict[str, Corpus]:
    """Return each split, or only `split`, as pages without boxes that are tagged with their class."""
    subdirectories = [path for path in sorted(directory.glob("*/")) if is_dataset_directory(path)]
    split_directories = {name: path for path in subdirectories if (name := infer_split([path.name]))}
    # A class may be named "test report", so there are splits only if every subdirectory is one.
    if not subdirectories or len(split_directories) < len(subdirectories):
        split_directories = {"train": directory}
    if len(split_directories) > 1 and split and split != "all":
        selected_split = select_split(split_directories, split, directory)
        split_directories = {selected_split: split_directories[selected_split]}
    return {name: _read_tagged_pages(path, classes or {}) for name, path in split_directories.items()}


def _read_tagged_pages(directory: Path, renames: ClassRenames) -> Corpus:
    pages = read_unlabelled([directory])
    if untagged_names := [name for name in pages.file_names if "/" not in name]:
        raise InputError(
            f"{directory} contains no annotations, and {untagged_names[0]} is not in a class directory"
        )
    class_names = [name.partition("/")[0] for name in pages.file_names]
    class_mapping = ClassMapping(class_names, renames, str(directory))
    labels = class_mapping.get_labels(class_names)
    kept_indices = np.flatnonzero(labels != DROPPED_LABEL)
    tags = [[class_mapping.names[label]] for label in labels[kept_indices]]
    return replace(pages.take(kept_indices), tags=tags)
