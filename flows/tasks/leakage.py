"""The task that keeps test pages out of training, and checks that what remains can be compared."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from layoutsynth.core.class_names import get_class_key
from layoutsynth.core.corpus import Corpus
from layoutsynth.diffusion import Generator
from layoutsynth.errors import InputError
from layoutsynth.experiment.duplicate_pages import compute_thumbnails, find_duplicate_pages
from layoutsynth.experiment.page_names import infer_documents
from layoutsynth.experiment.splitting import describe_document_grouping
from layoutsynth.flows.config import FittingConfig
from layoutsynth.flows.executors import ExecutorFactory
from layoutsynth.flows.run_directory import RunDirectory, StageResult
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.flows.tasks.data import DataSplit, get_used_classes
from layoutsynth.flows.tasks.synthesis import uses_base_generator
from layoutsynth.metrics.gate.calibration import MIN_REAL_PAGE_COUNT
from layoutsynth.runtime.executors import SerialExecutor
from layoutsynth.storage.hashing import compute_hash, hash_corpus
from layoutsynth.storage.output_metadata import OutputKind
from layoutsynth.storage.sharding import ShardTask, run_shards, split_into_ranges

DUPLICATE_SEARCH_ALGORITHM_VERSION = 2
DUPLICATE_SEARCH_TITLE = "Finding duplicates of test pages"
PAGES_PER_SHARD = 500


@define_task("read")
def remove_leakage(
    splits: Sequence[DataSplit],
    base_generator: Generator,
    fitting: FittingConfig,
    run_directory: RunDirectory,
    executors: ExecutorFactory,
) -> TaskResult[list[DataSplit]]:
    """Drop test pages that `base_generator` was trained on, and duplicates of test pages in training."""
    clean_splits = []
    stages: list[StageResult] = []
    notes: list[str] = []
    for split in splits:
        if uses_base_generator(fitting, len(split.train)):
            split, generator_notes = _drop_pages_seen_by_generator(split, base_generator)
            notes += generator_notes
        deduplicated = _drop_test_duplicates(split, run_directory.with_prefix(split.prefix), executors)
        stages += deduplicated.stages
        notes += deduplicated.notes
        notes += _validate_split(deduplicated.value)
        if None in split.test.documents:  # Held-out pages already store their documents.
            notes.append(describe_document_grouping(split.test))
        clean_splits.append(deduplicated.value)
    return TaskResult(clean_splits, stages=stages, notes=notes)


def _drop_pages_seen_by_generator(split: DataSplit, generator: Generator) -> tuple[DataSplit, list[str]]:
    is_seen = generator.match_training_pages(split.test.without_crowds().layouts)
    if not is_seen.any():
        return split, []
    test = split.test.take(np.flatnonzero(~is_seen))
    if not get_used_classes(test):
        raise InputError(
            "the generator was trained on the test pages; set `test` to other pages, or set `generator` to "
            "one that was fitted without them"
        )
    seen_pages = split.test.take(np.flatnonzero(is_seen))
    note = f"Test pages whose layouts the generator was trained on were excluded: {len(seen_pages):,}."
    return replace(split, test=test, unused_splits=(*split.unused_splits, seen_pages)), [note]


def _drop_test_duplicates(
    split: DataSplit, run_directory: RunDirectory, executors: ExecutorFactory
) -> TaskResult[DataSplit]:
    datasets = {}
    stages = []
    notes = []
    for name, corpus in ({"real": split.train} | split.other_arms).items():
        cache_key = compute_hash(
            DUPLICATE_SEARCH_ALGORITHM_VERSION, hash_corpus(corpus), hash_corpus(split.test)
        )
        build = partial(_write_duplicate_flags, corpus, split.test, executors)
        stage = run_directory.get_or_build(f"repeats/{name}", OutputKind.DUPLICATE_PAGES, cache_key, build)
        stages.append(stage)
        is_duplicate = np.concatenate([np.fromfile(path, bool) for path in sorted(stage.path.glob("[0-9]*"))])
        datasets[name] = corpus
        if is_duplicate.any():
            datasets[name] = corpus.take(np.flatnonzero(~is_duplicate))
            notes.append(
                f"Pages of {corpus.origin} that duplicate a test page were excluded: "
                f"{is_duplicate.sum():,}, such as {corpus.file_names[int(is_duplicate.argmax())]}."
            )
    train = datasets.pop("real")
    return TaskResult(replace(split, train=train, other_arms=datasets), stages=stages, notes=notes)


def _write_duplicate_flags(train: Corpus, test: Corpus, executors: ExecutorFactory, directory: Path) -> None:
    test_thumbnails = compute_thumbnails(test)
    shards = split_into_ranges(len(train), PAGES_PER_SHARD)

    def create_task(shard: range) -> ShardTask:
        return partial(_compute_duplicate_flags, train.take(shard), test, test_thumbnails)

    with executors.open_for_shards(DUPLICATE_SEARCH_TITLE) as parallel_executor:
        executor: Executor = parallel_executor if len(shards) > 1 else SerialExecutor()
        run_shards(DUPLICATE_SEARCH_TITLE, shards, create_task, directory, executor)


def _compute_duplicate_flags(train: Corpus, test: Corpus, test_thumbnails: np.ndarray) -> bytes:
    return find_duplicate_pages(train, test, test_thumbnails).tobytes()


def _validate_split(split: DataSplit) -> list[str]:
    """Raise `InputError` if `split` allows no comparison, and return warnings about one that it allows."""
    labeled_page_count = np.count_nonzero(split.train.layouts.counts)
    if labeled_page_count < MIN_REAL_PAGE_COUNT:
        raise InputError(
            f"a run needs {MIN_REAL_PAGE_COUNT} labelled pages besides the test pages, and "
            f"{split.train.origin} has {labeled_page_count}"
        )
    warnings = []
    test_classes = get_used_classes(split.test)
    for corpus in (split.train, *split.other_arms.values()):
        class_keys = set(map(get_class_key, get_used_classes(corpus)))
        missing_classes = [name for name in test_classes if get_class_key(name) not in class_keys]
        if missing_classes == test_classes:
            raise InputError(
                f"{corpus.origin} and {split.test.origin} have no class in common; rename the classes"
            )
        if missing_classes:
            warnings.append(f"Test classes that {corpus.origin} lacks score 0: {', '.join(missing_classes)}.")
    if shared_documents := _find_shared_documents(split):
        warnings.append(
            f"Test documents with other pages in training, which inflates scores: {len(shared_documents):,}. "
            "Keep each document in one split."
        )
    location = f"In {split.prefix.rstrip('/')}: " if split.prefix else ""
    return [location + warning for warning in warnings]


def _find_shared_documents(split: DataSplit) -> set[str]:
    documents = infer_documents(Corpus.concatenate([split.train, split.test]))
    return set(filter(None, documents[: len(split.train)])).intersection(documents[len(split.train) :])
