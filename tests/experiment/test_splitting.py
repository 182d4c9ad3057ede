from dataclasses import replace

import pytest

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.experiment.splitting import (
    assign_document_indices,
    concatenate_sources,
    split_by_document,
    split_into_folds,
)


def build_corpus(labels, documents):
    layouts = Layouts.from_pages(
        [([[0, 0, 5, 5]], [label]) for label in labels], (10, 10), ["common", "rare"]
    )
    return replace(Corpus.from_layouts(layouts), documents=documents)


@pytest.mark.parametrize(("pages", "documents"), [(10, 10), (200, 20), (1000, 63)])
def test_consecutive_unnamed_pages_are_grouped(pages, documents):
    assert assign_document_indices(build_corpus([0] * pages, [None] * pages)).max() + 1 == documents


@pytest.mark.parametrize("seed", range(10))
def test_split_keeps_documents_whole_and_every_class_in_training(seed):
    train, test = split_by_document(
        build_corpus([1] + [0] * 59, [f"d{page // 4}" for page in range(60)]), seed
    )
    assert (len(train), len(test)) == (48, 12)
    assert not set(train.documents) & set(test.documents)
    assert train.layouts.count_boxes_per_class()["rare"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_dominant_document_stays_in_training(seed):
    train, _ = split_by_document(build_corpus([0] * 50, ["book"] * 44 + [None] * 6), seed)
    assert len(train) == 44


def build_named_corpus(page_count):
    return build_corpus([0] * page_count, [f"d{page // 2}" for page in range(page_count)])


@pytest.mark.parametrize("seed", range(5))
def test_held_out_documents_do_not_depend_on_the_page_order(seed):
    corpus = build_named_corpus(50)
    _, test = split_by_document(corpus, seed)
    assert set(split_by_document(corpus.take(range(49, -1, -1)), seed)[1].documents) == set(test.documents)
    assert set(split_by_document(corpus, seed + 1)[1].documents) != set(test.documents)


@pytest.mark.parametrize("seed", range(5))
def test_held_out_documents_stay_held_out_when_pages_are_added(seed):
    _, old_test = split_by_document(build_named_corpus(50), seed)
    corpus = build_named_corpus(100)
    held_out_pages = [corpus.file_names.index(name) for name in old_test.file_names]
    for arguments in ({"held_out_pages": held_out_pages}, {"source_page_counts": [50, 50]}):
        _, test = split_by_document(corpus, seed, **arguments)
        assert len(test) == 20 and set(old_test.documents) < set(test.documents)


def build_batch(prefix, page_count):
    corpus = build_corpus([0] * page_count, [None] * page_count)
    return replace(corpus, file_names=[f"{prefix}_{page:03}.png" for page in range(page_count)])


def test_batches_named_after_their_source_are_not_single_documents():
    batches = [build_batch("invoice", 50), build_batch("receipt", 50)]
    _, old_test = split_by_document(batches[0], 0)
    _, test = split_by_document(concatenate_sources(batches), 0, source_page_counts=[50, 50])
    assert len(test) == 20 and set(old_test.file_names) < set(test.file_names)


def test_batch_that_continues_a_document_joins_it():
    first = Corpus.concatenate([build_batch("atlas", 4), build_batch("novel", 4)])
    documents = concatenate_sources([first, build_batch("novel", 8).take([6, 7])]).documents
    assert documents == ["atlas"] * 4 + ["novel"] * 6


def test_test_fraction_does_not_grow_when_unnamed_pages_are_added():
    held_out_pages = []
    for page_count in range(50, 250, 25):
        _, test = split_by_document(build_batch("scan", page_count), 0, held_out_pages)
        test_pages = [int(name[5:8]) for name in test.file_names]
        assert set(held_out_pages) <= set(test_pages) and len(test) <= 0.25 * page_count
        held_out_pages = test_pages


def test_single_document_cannot_be_split():
    with pytest.raises(InputError, match="separate test dataset"):
        split_by_document(build_corpus([0] * 9, ["book"] * 9), 0)


@pytest.mark.parametrize("seed", range(5))
def test_folds_test_each_page_once_and_spread_rare_classes(seed):
    corpus = build_corpus([1, 0] * 3 + [0] * 24, [f"d{page // 2}" for page in range(30)])
    folds = split_into_folds(corpus, 3, seed)
    assert sorted(name for _, test in folds for name in test.file_names) == corpus.file_names
    for train, test in folds:
        assert (len(train), len(test), test.layouts.count_boxes_per_class()["rare"]) == (20, 10, 1)
        assert not set(train.documents) & set(test.documents)
    with pytest.raises(InputError, match="16 folds"):
        split_into_folds(corpus, 16, seed)


def test_consecutive_unnamed_pages_stay_on_one_side():
    layouts = Layouts.from_pages([([0, 0, 5, 5], [0])] * 100, (9, 9), ["text"])
    _, test = split_by_document(Corpus.from_layouts(layouts), 0)
    assert len(test) == 20 and len({int(name[:6]) // 4 for name in test.file_names}) == 5


@pytest.mark.parametrize(
    ("pages", "expected_group_count"), [(25, 5), (50, 5), (74, 7), (200, 5), (400, 5), (1000, 13)]
)
def test_test_pages_keep_their_groups(pages, expected_group_count):
    _, test = split_by_document(build_corpus([0] * pages, [None] * pages), 0)
    assert assign_document_indices(test).max() + 1 == expected_group_count
