"""Train and test splits that keep each document on one side."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from layoutsynth.core.corpus import Corpus, compute_fallback_group_size
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.experiment.page_names import PageName, infer_documents, parse_page_names

TEST_FRACTION = 0.2
MAX_TEST_PAGE_COUNT = 1000
MIN_BOOTSTRAP_DOCUMENT_COUNT = 5  # with fewer documents, bootstrap intervals are far too narrow
MIN_GROUP_COUNT = round(MIN_BOOTSTRAP_DOCUMENT_COUNT / TEST_FRACTION)


def assign_document_indices(corpus: Corpus, min_document_count: int = 1) -> np.ndarray:
    """Return the index of each page's document, which is given or inferred from its file name.

    Consecutive pages without a document form groups, small enough to give `min_document_count` groups.
    """
    documents = infer_documents(corpus)
    positions = _compute_sequence_positions(parse_page_names(corpus.file_names))
    sequence_length = len(set(positions))
    group_size = min(
        compute_fallback_group_size(sequence_length), max(1, sequence_length // min_document_count)
    )
    indices: dict[str | int, int] = {}
    keys = [name or position // group_size for name, position in zip(documents, positions, strict=True)]
    return np.array([indices.setdefault(key, len(indices)) for key in keys])


def concatenate_sources(sources: Sequence[Corpus]) -> Corpus:
    """Concatenate datasets, whose pages keep the documents or groups that they have in each dataset alone.

    Otherwise the prefix of `batch1_001` to `batch1_050` would become the name of one large document.
    """
    corpus = Corpus.concatenate(sources)
    if len(sources) == 1:
        return corpus
    own_names = [name for source in sources for name in infer_documents(source)]
    known_names = set(own_names) - {None}
    # A dataset may consist of further pages of one document of another dataset.
    shared_names = [name if name in known_names else None for name in infer_documents(corpus)]
    group_names = [
        name
        for source in sources
        for name in _name_groups(source, assign_document_indices(source, MIN_GROUP_COUNT))
    ]
    names = zip(own_names, shared_names, group_names, strict=True)
    return replace(corpus, documents=[own or shared or group for own, shared, group in names])


def describe_document_grouping(corpus: Corpus) -> str:
    """Return a sentence that says how `assign_document_indices` groups the pages of `corpus`."""
    documents = infer_documents(corpus)
    given = list(filter(None, corpus.documents))
    inferred = [name for name, key in zip(documents, corpus.documents, strict=True) if name and not key]
    clauses = []
    if given:
        clauses.append(f"{len(given):,} by their document key, into {len(set(given)):,}")
    if inferred:
        clauses.append(
            f"{len(inferred):,} by their directory and file name, into {len(set(inferred)):,}, "
            f'such as "{inferred[0]}"'
        )
    if unnamed_count := documents.count(None):
        clauses.append(
            f"{unnamed_count:,} whose names distinguish no documents, into groups of consecutive pages "
            f"(at most {compute_fallback_group_size(len(corpus))} each)"
        )
    return f"The pages of {corpus.origin} were grouped into documents: {'; '.join(clauses)}."


def split_by_document(
    corpus: Corpus, seed: int, held_out_pages: Sequence[int] = (), source_page_counts: Sequence[int] = ()
) -> tuple[Corpus, Corpus]:
    """Return training and test pages. No document is in both, and the training pages keep every class.

    Args:
        held_out_pages: Indices of pages that were held out before. Their documents are held out again.
        source_page_counts: The lengths of the datasets that `corpus` concatenates. The documents that would
            be held out without the last dataset are also held out with it, and so on.
    """
    test_pages = list(held_out_pages)
    if not test_pages:
        for page_count in np.cumsum(source_page_counts[:-1]):
            _, is_test = _select_test_pages(corpus.take(np.arange(page_count)), seed, test_pages)
            test_pages = np.flatnonzero(is_test).tolist()
    documents, is_test = _select_test_pages(corpus, seed, test_pages)
    if not is_test.any():
        raise InputError(
            f"no test pages can be held out of {corpus.origin}: that requires a labelled document whose "
            "classes all occur in other documents; give a separate test dataset. "
            + describe_document_grouping(corpus)
        )
    return _split_by_mask(corpus, documents, is_test)


def split_into_folds(corpus: Corpus, fold_count: int, seed: int) -> list[tuple[Corpus, Corpus]]:
    """Return the training and test pages of each fold. Each class is spread over the folds."""
    documents = assign_document_indices(corpus, fold_count)
    page_counts = np.bincount(documents)
    has_class = _count_boxes_by_document(corpus.layouts, documents) > 0
    labeled_count = has_class.any(axis=1).sum()
    if labeled_count < fold_count:
        raise InputError(
            f"{fold_count} folds require as many labelled documents, and {corpus.origin} has "
            f"{labeled_count}. {describe_document_grouping(corpus)}"
        )
    # Documents with the rarest classes are assigned first, each to the fold with least of its rarest class.
    class_frequencies = np.where(has_class, has_class.sum(axis=0), len(page_counts) + 1)
    shuffled = np.random.default_rng(seed).permutation(len(page_counts))
    document_folds = np.zeros(len(page_counts), np.int64)
    fold_sizes = np.zeros(fold_count)
    fold_class_counts = np.zeros((fold_count, has_class.shape[1]))
    for document in shuffled[np.argsort(class_frequencies.min(axis=1)[shuffled], kind="stable")]:
        rarest_class = class_frequencies[document].argmin()
        fold = np.lexsort([fold_sizes, fold_class_counts[:, rarest_class]])[0]
        document_folds[document] = fold
        fold_sizes[fold] += page_counts[document]
        fold_class_counts[fold] += has_class[document]
    return [
        _split_by_mask(corpus, documents, document_folds[documents] == fold) for fold in range(fold_count)
    ]


def _select_test_pages(
    corpus: Corpus, seed: int, held_out_pages: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each page's document, and whether the page is a test page."""
    remaining_pages = min(TEST_FRACTION * len(corpus), MAX_TEST_PAGE_COUNT)
    documents = assign_document_indices(corpus, MIN_GROUP_COUNT)
    # Added pages change how pages are grouped. The test set must not absorb the new neighbors of its pages.
    is_unnamed = np.array([name is None for name in infer_documents(corpus)])
    is_oversized = np.bincount(documents)[documents] > 2 * remaining_pages
    is_detached = np.isin(np.arange(len(corpus)), held_out_pages) & (is_unnamed | is_oversized)
    _, documents = np.unique(np.where(is_detached, documents + len(corpus), documents), return_inverse=True)
    box_counts = _count_boxes_by_document(corpus.layouts, documents)
    page_counts = np.bincount(documents)
    was_held_out = np.isin(np.arange(len(page_counts)), documents[list(held_out_pages)])
    train_box_counts = box_counts.sum(axis=0)
    # Documents far larger than the test set come last, and are used only if no other document qualifies.
    size_ranks = np.maximum(page_counts, 2 * remaining_pages)
    test_documents: list[int] = []
    for document in np.lexsort([_hash_documents(corpus, documents, seed), size_ranks, ~was_held_out]):
        if test_documents and not was_held_out[document] and page_counts[document] > 2 * remaining_pages:
            continue
        keeps_every_class = (train_box_counts > box_counts[document])[train_box_counts > 0].all()
        if box_counts[document].any() and keeps_every_class:
            test_documents.append(document)
            train_box_counts = train_box_counts - box_counts[document]
            remaining_pages -= page_counts[document]
    return documents, np.isin(documents, test_documents)


def _name_groups(corpus: Corpus, documents: np.ndarray) -> list[str]:
    """Return the name of each page's document, or else the first file name of its group."""
    _, first_pages = np.unique(documents, return_index=True)
    names = zip(infer_documents(corpus), first_pages[documents], strict=True)
    return [name or corpus.file_names[first_page] for name, first_page in names]


def _hash_documents(corpus: Corpus, documents: np.ndarray, seed: int) -> np.ndarray:
    """Return a hash of each document's name, which orders documents independently of all others."""
    names = _name_groups(corpus, documents)
    _, first_pages = np.unique(documents, return_index=True)
    return np.array([hashlib.sha256(ascii((seed, names[page])).encode()).hexdigest() for page in first_pages])


def _compute_sequence_positions(names: Sequence[PageName]) -> list[int]:
    """Return each page's position in the dataset. Roboflow's copies of one image share a position."""
    order = list(range(len(names)))
    numbers = [name.number for name in names if name.number is not None]
    if len(numbers) == len(names):  # Exports often shuffle numbered pages.
        order.sort(key=lambda index: (names[index].directories, names[index].title, numbers[index]))
    keys = [name.roboflow_source or index for index, name in enumerate(names)]
    position_by_key: dict[str | int, int] = {}
    for index in order:
        position_by_key.setdefault(keys[index], len(position_by_key))
    return [position_by_key[key] for key in keys]


def _count_boxes_by_document(layouts: Layouts, documents: np.ndarray) -> np.ndarray:
    box_counts = np.zeros((documents.max() + 1, len(layouts.classes)), np.int64)
    np.add.at(box_counts, (documents[layouts.box_page_indices], layouts.labels), 1)
    return box_counts


def _split_by_mask(corpus: Corpus, documents: np.ndarray, is_test: np.ndarray) -> tuple[Corpus, Corpus]:
    """Split `corpus`. Test pages store their document or group, which the bootstrap then resamples."""
    names = [
        name or f"unnamed {index}" for name, index in zip(infer_documents(corpus), documents, strict=True)
    ]
    test = replace(corpus, documents=names).take(np.flatnonzero(is_test))
    return corpus.take(np.flatnonzero(~is_test)), test
