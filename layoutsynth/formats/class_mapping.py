"""One class list for several annotation files. Classes are matched by name, then renamed or dropped."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from layoutsynth.core.class_names import get_class_key, normalize_class_name
from layoutsynth.core.corpus import NON_ENTITY_CLASS
from layoutsynth.formats.raw_dataset import KnownDatasetHint, RawDataset

type ClassRenames = Mapping[str, str | None]  # old name to new name, or to None to drop the class

DROPPED_LABEL = -1

logger = logging.getLogger(__name__)


def assign_known_class_names(
    raw_datasets: Sequence[RawDataset], origin: str, renamed_classes: Iterable[str]
) -> None:
    """Replace numeric class ids with the names of their published dataset, unless the user renames them."""
    unnamed_datasets = [raw for raw in raw_datasets if raw.dataset_hint and raw.annotation_files]
    class_ids = {class_id for raw in unnamed_datasets for class_id in raw.classes}
    if not unnamed_datasets or not class_ids.isdisjoint(renamed_classes):
        return
    hint = unnamed_datasets[0].dataset_hint
    if hint is None or not _matches_known_dataset(hint, class_ids, origin):
        logger.warning("%s has no class names, so class ids are used; rename them with `classes`", origin)
        return
    logger.warning(
        "%s has no class names; as in %s, the ids from 1 are %s", origin, hint.name, ", ".join(hint.classes)
    )
    for raw in unnamed_datasets:
        raw.labels = np.array(raw.classes, np.int64)[raw.labels] - 1
        raw.classes = hint.classes


def _matches_known_dataset(hint: KnownDatasetHint, class_ids: set[str], origin: str) -> bool:
    known_ids = {str(class_id) for class_id in range(1, len(hint.classes) + 1)}
    if not known_ids or not class_ids <= known_ids:
        return False
    if hint.has_signature or hint.name.lower() in origin.lower():
        return True
    return class_ids == known_ids and not origin.startswith("hf:")


def map_dropped_classes_to_other(renames: ClassRenames) -> dict[str, str | None]:
    """Keep the words of dropped classes, whose absence would leak the labels of the remaining words."""
    return {old_name: new_name or NON_ENTITY_CLASS for old_name, new_name in renames.items()}


class ClassMapping:
    """Maps input class names to `names`, which keeps the first spelling of each class.

    `renames` also applies to the tags and field names of pages, which are listed in `metadata_names`.
    """

    def __init__(
        self,
        input_names: Sequence[str],
        renames: ClassRenames,
        origin: str,
        metadata_names: Iterable[str] = (),
    ) -> None:
        self._renames_by_key = {get_class_key(old_name): new_name for old_name, new_name in renames.items()}
        self._spelling_by_key: dict[str, str] = {}
        for name in input_names:
            self._spelling_by_key.setdefault(get_class_key(name), normalize_class_name(name))

        output_keys = {key: self._get_output_key(key) for key in self._spelling_by_key}
        kept_keys = [key for key in dict.fromkeys(output_keys.values()) if key is not None]
        self._label_by_key = {
            input_key: DROPPED_LABEL if output_key is None else kept_keys.index(output_key)
            for input_key, output_key in output_keys.items()
        }
        new_name_by_key = {get_class_key(name): name for name in renames.values() if name is not None}
        self.names = tuple(new_name_by_key.get(key) or self._spelling_by_key[key] for key in kept_keys)

        known_keys = {*self._spelling_by_key, *map(get_class_key, metadata_names)}
        for old_name in renames:
            if get_class_key(old_name) not in known_keys:
                known_names = ", ".join(self._spelling_by_key.values())
                logger.warning(
                    "%s has no class %r to rename or drop; its classes are %s", origin, old_name, known_names
                )

    def get_labels(self, input_names: Sequence[str]) -> np.ndarray:
        """Return the index in `names` of each input name, or `DROPPED_LABEL`."""
        return np.array([self._label_by_key[get_class_key(name)] for name in input_names], np.int64)

    def rename_page_metadata(self, metadata: Any) -> Any:
        """Apply the renames to one page's list of tags or dict of fields."""
        new_names = {}
        for old_name in metadata or ():
            new_name = self._renames_by_key.get(get_class_key(old_name), old_name)
            is_merged_into_other = new_name == NON_ENTITY_CLASS and new_name != old_name
            if new_name and not is_merged_into_other:
                new_names[old_name] = new_name
        if isinstance(metadata, dict):
            return {new_name: metadata[old_name] for old_name, new_name in new_names.items()}
        return list(new_names.values()) if metadata else metadata

    def count_normalized_names(self, input_names: Sequence[str]) -> int:
        """Return how many of `input_names` differ from the first spelling of their class."""
        return sum(name != self._spelling_by_key[get_class_key(name)] for name in input_names)

    def _get_output_key(self, input_key: str) -> str | None:
        if input_key not in self._renames_by_key:
            return input_key
        new_name = self._renames_by_key[input_key]
        return None if new_name is None else get_class_key(new_name)
