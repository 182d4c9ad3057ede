"""Class name matching."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from layoutsynth.errors import InputError


def get_class_key(name: str) -> str:
    """Return the comparison key of `name`. Names that differ only in case or whitespace share one key."""
    return normalize_class_name(name).casefold().replace(" ", "")


def normalize_class_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def find_class_indices(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Return the index of each name in `classes`, or -1 if it is absent."""
    index_by_key = {get_class_key(name): index for index, name in enumerate(classes)}
    return [index_by_key.get(get_class_key(name), -1) for name in names]


def deduplicate_class_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the first spelling of each class, in order of first occurrence."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(get_class_key(name), name)
    return tuple(spellings.values())


def canonicalize_class_keys[Value](
    by_class: Mapping[str, Value], classes: Sequence[str], classes_description: str
) -> dict[str, Value]:
    """Return `by_class` with its keys spelled as in `classes`.

    Raises:
        InputError: If a key is not in `classes`. The message lists them after `classes_description`.
    """
    indices = dict(zip(by_class, find_class_indices(by_class, classes), strict=True))
    if unknown := [name for name, index in indices.items() if index < 0]:
        raise InputError(f"there is no class {unknown[0]!r}; {classes_description} {list(classes)}")
    return {classes[indices[name]]: value for name, value in by_class.items()}
