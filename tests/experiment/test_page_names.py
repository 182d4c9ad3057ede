from dataclasses import replace

import numpy as np
import pytest

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.experiment.page_names import infer_documents
from layoutsynth.experiment.splitting import (
    assign_document_indices,
    describe_document_grouping,
    split_by_document,
    split_into_folds,
)

BOOKS = ["kant", "hume", "locke", "mill", "plato", "smith", "marx", "weber", "bacon", "hegel"]
PAGES = [(book, number) for number in range(1, 8) for book in BOOKS]  # The books are interleaved.


def build_corpus(file_names):
    layouts = Layouts.from_pages([([0, 0, 5, 5], [0])] * len(file_names), (9, 9), ["text"])
    return replace(Corpus.from_layouts(layouts), file_names=file_names)


def format_names(template):
    rng = np.random.default_rng(0)
    return [
        template.format(book=book, number=number, upload=rng.bytes(4).hex(), digest=rng.bytes(16).hex())
        for book, number in PAGES
    ]


@pytest.mark.parametrize(
    "template",
    [
        "{book}_{number:04}.png",
        "{book}{number:04}.png",
        "{book}_1890_{number:04}_ori.jpg",
        "{book}.pdf-{number:04}.png",
        "{book} page {number} of 7.tif",
        "{book} ({number}).JPG",
        "{number:04}_{book}.png",
        "{book}/{number:04}.png",
        "{book}/{digest}.png",
        "{book}/chapter{number}_01.png",
        "images\\{book}\\page_{number}.png",
        "batch{number}/{book}_{number}.png",
        "{upload}-{book}_{number}.png",
        "{upload}-{book}_page-{number:04}_jpg.rf.{digest}.jpg",
    ],
)
def test_books_are_inferred_from_names(template):
    indices = assign_document_indices(build_corpus(format_names(template)))
    assert indices.tolist() == [BOOKS.index(book) for book, _ in PAGES]


def test_holdout_folds_and_bootstrap_keep_books_whole():
    corpus = build_corpus(format_names("{book}/{number}.png"))
    for train, test in [split_by_document(corpus, 0), *split_into_folds(corpus, 10, 0)]:
        test_books = {name.partition("/")[0] for name in test.file_names}
        assert test_books.isdisjoint(name.partition("/")[0] for name in train.file_names)
        assert assign_document_indices(test).max() + 1 == len(test_books)


@pytest.mark.parametrize(
    "template",
    ["{:06}.jpg", "page_{}.png", "IMG_{:04}.JPG", "invoice-{}.png", "my_pages/{}.png", "train/scan {} .jpg"],
)
def test_sequential_names_form_groups_of_consecutive_numbers(template):
    numbers = np.random.default_rng(0).permutation(100)
    indices = assign_document_indices(build_corpus(list(map(template.format, numbers))))
    assert len(set(zip(indices, numbers // 5, strict=True))) == len(set(indices)) == 20


def test_roboflow_copies_of_sequential_names_share_a_group():
    names = [f"{number}_jpg.rf.{copy:016}{number:016}.jpg" for copy in range(3) for number in range(40)]
    indices = assign_document_indices(build_corpus(names)).reshape(3, 40)
    assert (indices == indices[0]).all()
    assert len(set(indices[0])) == 20


@pytest.mark.parametrize("prefixes", [("20190101", "20190102"), ("0a1b2c3d", "4e5f6a7b")])
def test_dates_and_shared_hashes_are_documents(prefixes):
    corpus = build_corpus([f"{prefix}-{number}.png" for prefix in prefixes for number in (1, 2)])
    assert assign_document_indices(corpus).tolist() == [0, 0, 1, 1]


def test_class_directories_are_not_documents():
    corpus = build_corpus(["letter/1.png", "letter/letter_2.png", "memo/1.png", "memo/acme_2.png"])
    corpus = replace(corpus, tags=[["letter"], ["letter"], ["memo"], ["memo"]])
    assert infer_documents(corpus) == [None, None, None, "acme"]


def test_description_counts_each_kind_of_grouping():
    corpus = build_corpus(["a_1.png", "kant_1.png", "kant_2.png", "7.png"])
    assert describe_document_grouping(replace(corpus, documents=["given", None, None, None])) == (
        "The pages of the layouts were grouped into documents: 1 by their document key, into 1; "
        '2 by their directory and file name, into 1, such as "kant"; '
        "1 whose names distinguish no documents, into groups of consecutive pages (at most 1 each)."
    )
