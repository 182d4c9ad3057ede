"""The task, the classes and the training targets that a dataset's labels define."""

from collections.abc import Sequence

import numpy as np

from layoutsynth.core.class_names import deduplicate_class_names, find_class_indices, get_class_key
from layoutsynth.core.corpus import NON_ENTITY_CLASS, Corpus
from layoutsynth.errors import InputError
from layoutsynth.lm.bioes import encode_tags
from layoutsynth.lm.choices import Task
from layoutsynth.lm.data.batch_sampler import Example
from layoutsynth.lm.data.pages import WordPage, check_has_words

MISSING_LABEL_MESSAGES = {
    Task.ENTITIES: (
        f"has no words in a class other than {NON_ENTITY_CLASS!r}, and no fields (SROIE's are in entities/)"
    ),
    Task.FIELDS: "has no page with `fields`",
    Task.CLASSES: "has no page with `tags`, and no subdirectory per class",
}


def infer_task(corpus: Corpus) -> Task:
    if corpus.fields:
        return Task.FIELDS
    if corpus.tags and not get_entity_classes(corpus):
        return Task.CLASSES
    return Task.ENTITIES


def get_task_classes(corpus: Corpus, task: Task) -> tuple[str, ...]:
    """Return the sorted classes of `corpus` for `task`, or raise `InputError` if it has none."""
    check_has_words(corpus)
    if task == Task.ENTITIES:
        classes = get_entity_classes(corpus)
    else:
        names_by_page = corpus.get_page_field("fields" if task == Task.FIELDS else "tags")
        classes = deduplicate_class_names(name for names in names_by_page for name in names or ())
    if not classes:
        raise InputError(f"{corpus.origin} {MISSING_LABEL_MESSAGES[task]}")
    return tuple(sorted(classes))


def get_entity_classes(corpus: Corpus) -> tuple[str, ...]:
    """Return the classes of the regions that contain words, except `NON_ENTITY_CLASS`."""
    has_words = corpus.get_box_field("words").astype(bool)
    classes = [corpus.layouts.classes[label] for label in np.unique(corpus.layouts.labels[has_words])]
    return tuple(name for name in classes if get_class_key(name) != NON_ENTITY_CLASS)


def get_page_classes(corpus: Corpus) -> list[str]:
    """Return the single tag of each page."""
    page_classes = []
    for file_name, tags in zip(corpus.file_names, corpus.get_page_field("tags"), strict=True):
        tag_count = len(tags or ())
        if tag_count != 1:
            raise InputError(
                f"{corpus.origin}: {file_name} has {tag_count} tags; classification requires one per page"
            )
        page_classes.append(tags[0])
    return page_classes


def get_page_fields(corpus: Corpus) -> list[dict[str, str]]:
    """Return the fields of each page, without those whose value is blank."""
    return [
        {name: value for name, value in (fields or {}).items() if value.strip()}
        for fields in corpus.get_page_field("fields")
    ]


def compute_word_tags(
    pages: Sequence[WordPage], batch: Sequence[Example], classes: Sequence[str]
) -> np.ndarray:
    """Return the BIOES tag of each word that starts in a window of `batch`."""
    window_tags = []
    for example in batch:
        page = pages[example.page_index]
        entity_labels = find_class_indices(page.entity_classes, classes)
        page_tags = encode_tags(page.entity_indices[example.word_indices], entity_labels)
        window_tags.append(page_tags[example.window.starting_word_positions])
    return np.concatenate(window_tags)
