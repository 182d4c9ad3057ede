"""Inference of dataset splits from file names, directory names and declared values."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path

from layoutsynth.errors import InputError
from layoutsynth.storage.output_metadata import METADATA_FILE_NAME

SPLITS = ("train", "val", "test")
UNASSIGNED_SPLIT = "unassigned"  # marks a page that is in none of its dataset's splits
SPLIT_ALIASES = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "eval": "val",
    "evaluation": "val",
    "test": "test",
    "testing": "test",
    "holdout": "test",
    "heldout": "test",
}
# Words that accompany a split name without naming a document. `set` is removed from every word.
GENERIC_WORDS = {
    "", "annotations", "data", "images", "img", "instances", "labels", "obj", "pages", "scans", "split", "sub"
}  # fmt: skip
# The held-out splits substitute for each other, but never for `train`, nor `train` for them.
SPLIT_FALLBACKS = {"train": ("train",), "val": ("val", "test"), "test": ("test", "val")}
WORD_PATTERN = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
HOLDOUT_PATTERN = re.compile("h[oe]ld[-_ ]?out", re.IGNORECASE)
ALIAS_PATTERN = re.compile("|".join(sorted(SPLIT_ALIASES, key=len, reverse=True)), re.IGNORECASE)


def infer_split(names: Iterable[str]) -> str | None:
    """Return the split in the first name that contains one, such as `instances_train2017` or `TestSet`."""
    for name in sorted(names, key=_is_title):
        splits = {SPLIT_ALIASES[word] for word in _split_words(name) if word in SPLIT_ALIASES}
        if splits == {"test", "val"}:  # COCO's test-dev
            return "test"
        if len(splits) == 1:
            return splits.pop()
    return None


def infer_plain_split(name: str) -> str | None:
    """Return the split of a name that has no other meaning: `test_set`, but not `test_report`."""
    return infer_split([name]) if _is_plain(name) else None


def infer_splits(name_lists: Collection[tuple[str, ...]]) -> dict[tuple[str, ...], str | None]:
    """Return the split of each path, given as its components in order of priority.

    If some paths name no split, a split word in the others may be part of a document's name, as in
    `Training manual`.
    """
    splits = {names: infer_split(names) for names in name_lists}
    if all(splits.values()):
        return splits
    titles = _find_document_titles(set(chain.from_iterable(name_lists)))
    splits = {names: infer_split(name for name in names if name not in titles) for names in name_lists}
    if set(splits.values()) == {"train", None}:
        return {names: infer_split(filter(_is_plain, names)) for names in name_lists}
    return splits


def parse_declared_splits(values: Sequence[str | None], path: Path) -> list[str | None] | None:
    """Return the split of each page from its declared value, or None if the values define no splits."""
    split_by_value = {value: infer_split([value or ""]) for value in dict.fromkeys(values)}
    unknown_values = [value for value, split in split_by_value.items() if value and not split]
    if unknown_values and len(split_by_value) > 1:
        raise InputError(f"{path}: the split {unknown_values[0]!r} is unknown; rename it to one of {SPLITS}")
    if not any(split_by_value.values()):
        return None
    return mark_unassigned_pages([split_by_value[value] for value in values])


def mark_unassigned_pages(splits: list[str | None]) -> list[str | None]:
    """Exclude the pages without a split if others are `train`. Otherwise they are the training pages."""
    return [split or UNASSIGNED_SPLIT for split in splits] if "train" in splits else splits


def includes_validation_pages(names: Iterable[str]) -> bool:
    """Return whether the path with the components `names` is the union of `train` and `val`."""
    return any("trainval" in _split_words(name) for name in names)


def select_split(available_splits: Collection[str | None], split: str, origin: str | Path) -> str:
    """Return `split`, or its fallback if only that is among `available_splits`."""
    for candidate in SPLIT_FALLBACKS[split]:
        if candidate in available_splits:
            return candidate
    available_names = " and ".join(map(str, available_splits))
    raise InputError(f"{origin} has no {split} split, only {available_names}; set `split` to one of them")


def remove_split_name(names: Sequence[str], split: str | None) -> list[str]:
    """Return the directory names `names` without the first one that indicates `split`."""
    remaining_names = list(names)
    if split_names := [name for name in names if split and infer_split([name]) == split]:
        remaining_names.remove(split_names[0])
    return remaining_names


def mask_split_names(path: str | Path) -> str:
    """Replace the split names in `path` with `*`, so that corresponding files of all splits are equal."""
    return ALIAS_PATTERN.sub("*", str(path))


def is_dataset_directory(directory: Path) -> bool:
    """Return False for hidden directories, and for layoutsynth outputs that are not named as a split."""
    if directory.name.startswith(".") or directory.name == "__MACOSX":
        return False
    return directory.name.lower() in SPLIT_ALIASES or not (directory / METADATA_FILE_NAME).exists()


def _split_words(name: str) -> list[str]:
    words = WORD_PATTERN.findall(HOLDOUT_PATTERN.sub("Holdout", name))
    return [word.lower().removesuffix("set") for word in words]


def _is_plain(name: str) -> bool:
    return all(word in SPLIT_ALIASES or word in GENERIC_WORDS for word in _split_words(Path(name).stem))


def _is_title(name: str) -> bool:
    return " " in name and not _is_plain(name)


def _find_document_titles(names: set[str]) -> set[str]:
    """Return the titles in `names`, except pairs such as `Books train` and `Books test`."""
    titles_by_mask: dict[str, list[str]] = {}
    for name in filter(_is_title, names):
        titles_by_mask.setdefault(mask_split_names(name), []).append(name)
    return {titles[0] for titles in titles_by_mask.values() if len(titles) == 1}
