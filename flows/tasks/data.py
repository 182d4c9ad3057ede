"""The task that reads the real pages and splits them into training and test pages."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.diffusion import Generator, SampleSettings, sample
from layoutsynth.errors import InputError
from layoutsynth.experiment.splitting import (
    assign_document_indices,
    concatenate_sources,
    describe_document_grouping,
    split_by_document,
    split_into_folds,
)
from layoutsynth.flows.config import HUB_PREFIX, ComparisonConfig, DataConfig, ExecutionConfig
from layoutsynth.flows.executors import ExecutorFactory
from layoutsynth.flows.run_directory import RunDirectory, StageResult
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.flows.tasks.crop_sources import check_crop_sources
from layoutsynth.flows.tasks.previous_test_pages import find_previous_test_pages
from layoutsynth.formats import check_images, read_dataset, read_splits
from layoutsynth.render import RenderSettings, render
from layoutsynth.report.results import PageCounts
from layoutsynth.storage.hashing import hash_corpus

logger = logging.getLogger(__name__)

STARTER_PAGE_COUNT = 250


@dataclass(frozen=True, kw_only=True)
class DataSplit:
    """The pages of one comparison. Cross-validation has one split for each fold.

    Attributes:
        other_arms: The user's other synthetic datasets, by arm name.
        unused_splits: Labelled pages that only a final training uses.
        is_test_given: Whether the user chose the test pages, and the run did not hold them out.
        prefix: The prefix of this split's stages in the run directory.
    """

    train: Corpus
    test: Corpus
    other_arms: dict[str, Corpus] = field(default_factory=dict)
    unused_splits: tuple[Corpus, ...] = ()
    is_test_given: bool = False
    prefix: str = ""


@dataclass(frozen=True)
class _SourcePages:
    train: Corpus
    test: Corpus | None = None
    unused_splits: tuple[Corpus, ...] = ()
    parts: Sequence[Corpus] = ()  # the sources that `train` concatenates

    def describe_grouping(self) -> list[str]:
        return [describe_document_grouping(corpus) for corpus in self.parts or [self.train]]


@dataclass(frozen=True, kw_only=True)
class _DatasetReader:
    config: DataConfig
    include_words: bool
    use_absolute_paths: bool

    def read_sources(self, is_cross_validated: bool) -> _SourcePages:
        """Concatenate the sources. Unless `test` is set, the test pages are their test splits."""
        given_test = self.read_split(self.config.test, "test") if self.config.test else None
        parts = [self._read_source(source, given_test, is_cross_validated) for source in self.config.sources]
        tests = [given_test] if given_test else [part.test for part in parts if part.test]
        return _SourcePages(
            train=concatenate_sources([part.train for part in parts]),
            test=Corpus.concatenate(tests) if tests else None,
            unused_splits=tuple(corpus for part in parts for corpus in part.unused_splits),
            parts=[part.train for part in parts],
        )

    def _read_source(self, source: str, given_test: Corpus | None, is_cross_validated: bool) -> _SourcePages:
        splits = read_splits(
            self._resolve(source), self._image_directory, self.config.classes, words=self.include_words
        )
        labeled_splits = {name: corpus for name, corpus in splits.items() if get_used_classes(corpus)}
        if "train" not in labeled_splits:
            raise InputError(f"{source} has no training pages with boxes; give labelled pages")
        if is_cross_validated:
            return _SourcePages(replace(Corpus.concatenate(list(labeled_splits.values())), origin=source))
        train = labeled_splits.pop("train")
        test = given_test or labeled_splits.get("test", labeled_splits.get("val"))
        if test is None:
            return _SourcePages(train)
        # Compare boxes, because splits may share file names, and `test` may be the path of one of them.
        unused_splits = tuple(
            corpus
            for corpus in labeled_splits.values()
            if not np.array_equal(corpus.layouts.boxes, test.layouts.boxes)
        )
        return _SourcePages(train, test, unused_splits)

    def read_split(self, dataset: str, split_name: str) -> Corpus:
        corpus = read_dataset(
            self._resolve(dataset),
            self._image_directory,
            self.config.classes,
            split=split_name,
            words=self.include_words,
        )
        if not get_used_classes(corpus):
            raise InputError(f"{corpus.origin} has no boxes to {split_name} on; give labelled pages")
        return corpus

    def read_arm(self, arm_name: str, dataset: str, splits: Sequence[DataSplit]) -> Corpus:
        """Read another synthetic dataset, and raise `InputError` if it has crops of any test page."""
        arm = replace(self, include_words=True).read_split(dataset, "train")  # Sources come with the words.
        for split in splits:
            check_crop_sources(arm_name, arm, split.train, split.test)
        return replace(arm, words=None, sources=None)

    @property
    def _image_directory(self) -> Path | None:
        return Path(self.config.images).absolute() if self.config.images else None

    def _resolve(self, dataset: str) -> str | Path:
        if self.use_absolute_paths and not dataset.startswith(HUB_PREFIX):
            return Path(dataset).absolute()
        return dataset


@define_task("read")
def read_data_splits(
    data: DataConfig,
    comparison: ComparisonConfig,
    execution: ExecutionConfig,
    run_directory: RunDirectory,
    executors: ExecutorFactory,
    *,
    include_words: bool,
    use_absolute_paths: bool = False,
) -> TaskResult[list[DataSplit]]:
    """Read the source, or render starter pages without one, and split it.

    Args:
        use_absolute_paths: Whether images are read by cluster nodes, which have other working directories.
    """
    reader = _DatasetReader(config=data, include_words=include_words, use_absolute_paths=use_absolute_paths)
    stages = []
    if data.source:
        source = reader.read_sources(is_cross_validated=comparison.folds is not None)
    else:
        stage = _render_starter_pages(execution, include_words, run_directory, executors)
        stages.append(stage)
        source = _SourcePages(_read_starter_pages(stage.path))

    if comparison.folds:
        splits, notes = _create_folds(source, comparison.folds, execution.seed)
    else:
        splits, notes = _create_holdout_split(source, execution.seed, run_directory.output_path)
    other_arms = {
        name: reader.read_arm(name, path, splits) for name, path in (comparison.other_arms or {}).items()
    }

    input_hashes = {}
    for name, corpus in ({"source": source.train, "test": source.test} | other_arms).items():
        if corpus is not None:
            check_images(corpus)
            input_hashes[name] = hash_corpus(corpus)
    if comparison.retrain:
        for corpus in source.unused_splits:
            check_images(corpus)

    splits = [replace(split, other_arms=other_arms) for split in splits]
    return TaskResult(splits, stages=stages, notes=notes, input_hashes=input_hashes)


def log_data_splits(splits: Sequence[DataSplit], notes: Sequence[str]) -> None:
    test_page_count = sum(len(split.test) for split in splits)
    logger.info("%s training pages and %s test pages.", f"{len(splits[0].train):,}", f"{test_page_count:,}")
    for note in notes:
        logger.info("%s", note)


def count_pages(train: Corpus, test: Corpus) -> PageCounts:
    document_count = int(assign_document_indices(test).max()) + 1
    return PageCounts(train=len(train), test=len(test), test_documents=document_count)


def get_used_classes(corpus: Corpus) -> list[str]:
    return corpus.without_crowds().layouts.get_used_classes()


def _create_folds(source: _SourcePages, fold_count: int, seed: int) -> tuple[list[DataSplit], list[str]]:
    splits = [
        DataSplit(train=train, test=test, prefix=f"folds/{number}/")
        for number, (train, test) in enumerate(split_into_folds(source.train, fold_count, seed), 1)
    ]
    note = f"Every page of {source.train.origin} was a test page in one of {fold_count} folds."
    return splits, [note, *source.describe_grouping()]


def _create_holdout_split(
    source: _SourcePages, seed: int, previous_run: Path
) -> tuple[list[DataSplit], list[str]]:
    if source.test is None:
        notes = [
            f"The test pages were held out of {source.train.origin}.",
            *source.describe_grouping(),
        ]
        held_out_pages = find_previous_test_pages(source.train, seed, previous_run)
        train, test = split_by_document(source.train, seed, held_out_pages, list(map(len, source.parts)))
        return [DataSplit(train=train, test=test)], notes
    notes = [f"The training pages are {source.train.origin}, and the test pages {source.test.origin}."]
    for corpus in source.unused_splits:
        notes.append(f"The {len(corpus):,} pages of {corpus.origin} are not used in the comparison.")
    return [
        DataSplit(
            train=source.train, test=source.test, unused_splits=source.unused_splits, is_test_given=True
        )
    ], notes


def _render_starter_pages(
    execution: ExecutionConfig, include_words: bool, run_directory: RunDirectory, executors: ExecutorFactory
) -> StageResult:
    """Typeset pages with PubLayNet's classes, which substitute for real pages."""
    seed = execution.seed + 1  # With the run's seed, the synthetic pages would have the same layouts.
    layouts = sample(Generator.load(), STARTER_PAGE_COUNT, SampleSettings(device=execution.device), seed)
    settings = RenderSettings(include_words=include_words)
    with executors.open_for_shards("Rendering") as executor:
        return run_directory.run_cached_stage(
            "starter", lambda path: render(layouts, path, None, settings, seed, executor=executor)
        )


def _read_starter_pages(path: Path) -> Corpus:
    pages = read_dataset(path)
    # The pages are independent, so each is a document.
    return replace(pages, documents=pages.file_names, origin="the starter pages")
