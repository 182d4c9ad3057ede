import json
from dataclasses import replace

import pytest

from layoutsynth.diffusion import FitSettings, Generator, fit
from layoutsynth.errors import InputError
from layoutsynth.flows.config import ComparisonConfig, DataConfig, ExecutionConfig, FittingConfig
from layoutsynth.flows.run_directory import RunDirectory
from layoutsynth.flows.tasks.crop_sources import check_crop_sources
from layoutsynth.flows.tasks.data import read_data_splits
from layoutsynth.flows.tasks.leakage import remove_leakage
from layoutsynth.formats import read_dataset
from layoutsynth.render import render
from layoutsynth.runtime.executors import SerialExecutor
from layoutsynth.storage.output_directory import atomic_output_directory
from layoutsynth.storage.output_metadata import OutputKind
from tests.flows.support import SerialExecutorFactory, read_json
from tests.support.striped_pages import write_striped_dataset


@pytest.fixture
def read_split(tmp_path_factory):
    """Provide a function that runs both reading tasks, and returns the split and the leakage notes."""

    def read(source, test=None, generator=None, previous_run=None, **comparison):
        directory = tmp_path_factory.mktemp("run")
        context = RunDirectory(directory, previous_run or directory), SerialExecutorFactory()
        sources = source if isinstance(source, list) else [source]
        data = DataConfig(source=list(map(str, sources)), test=test)
        splits = read_data_splits.__wrapped__(
            data, ComparisonConfig(**comparison), ExecutionConfig(), *context, include_words=False
        )
        result = remove_leakage.__wrapped__(
            splits.value, generator or Generator.load(), FittingConfig(), *context
        )
        [split] = result.value
        return split, result.notes

    return read


def fit_one_step(layouts, base_generator):
    generator, _ = fit(layouts, FitSettings(step_count=1), base_generator=base_generator)
    return generator


def test_pages_seen_by_the_generator_are_excluded_from_testing(read_split, tmp_path, monkeypatch):
    write_striped_dataset(tmp_path / "train", 10)
    test_layouts = read_dataset(write_striped_dataset(tmp_path / "test", 6, seed=1)).layouts
    first_generator = fit_one_step(test_layouts.take([0, 1]), Generator.load())
    split, _ = read_split(tmp_path, generator=fit_one_step(test_layouts.take([2, 3]), first_generator))
    assert split.test.file_names == ["1-4.png", "1-5.png"]

    leaking_generator = fit_one_step(test_layouts, first_generator)
    with pytest.raises(InputError, match="trained on the test pages"):
        read_split(tmp_path, generator=leaking_generator)

    # A large source trains a new generator, so the pretrained one cannot leak.
    monkeypatch.setattr("layoutsynth.flows.tasks.synthesis.MIN_PAGES_FROM_SCRATCH", 10)
    split, _ = read_split(tmp_path, generator=leaking_generator)
    assert len(split.test) == 6


def test_duplicates_of_the_test_split_are_excluded_from_training(read_split, tmp_path):
    write_striped_dataset(tmp_path / "train", 10)
    write_striped_dataset(tmp_path / "test", 2)  # the same first two pages
    split, notes = read_split(tmp_path)
    assert (len(split.train), len(split.test)) == (8, 2)
    assert "duplicate a test page" in notes[0]


def test_sources_are_concatenated_with_their_test_splits(read_split, tmp_path):
    write_striped_dataset(tmp_path / "first" / "train", 6)
    write_striped_dataset(tmp_path / "first" / "test", 2, seed=1)
    second = write_striped_dataset(tmp_path / "second", 4, seed=2, dark_class="table")
    split, _ = read_split([tmp_path / "first", second])
    assert (len(split.train), len(split.test), split.is_test_given) == (10, 2, True)
    assert split.train.layouts.classes == ("text", "figure", "table")


def test_next_run_holds_out_the_same_pages_and_more(read_split, baseline_run, tmp_path):
    source = write_striped_dataset(tmp_path, 100, seed=7)  # The first 50 pages are the baseline run's.
    annotation_path = source / "annotations.json"  # With other document names, the hashes select others.
    annotation_path.write_text(annotation_path.read_text().replace('"document": "', '"document": "new '))
    old_names = set(read_dataset(baseline_run / "test.json").file_names)
    split, _ = read_split(source, previous_run=baseline_run)
    assert len(split.test) == 20 and old_names < set(split.test.file_names)
    assert not old_names < set(read_split(source)[0].test.file_names)


def test_unlabeled_test_split_is_skipped(read_split, tmp_path):
    write_striped_dataset(tmp_path / "train", 10)
    write_striped_dataset(tmp_path / "val", 3, seed=1)
    annotation_path = write_striped_dataset(tmp_path / "test", 2, seed=2) / "annotations.json"
    annotation_path.write_text(json.dumps(read_json(annotation_path) | {"annotations": []}))
    split, _ = read_split(tmp_path)
    assert len(split.test) == 3


def test_testing_on_the_training_pages_is_rejected(read_split, tmp_path):
    source = str(write_striped_dataset(tmp_path, 10))
    with pytest.raises(InputError, match="besides the test pages"):
        read_split(source, test=source)


def test_previous_run_inside_the_dataset_is_ignored(read_split, tmp_path):
    write_striped_dataset(tmp_path / "train", 10)
    with atomic_output_directory(tmp_path / "runs" / "first", OutputKind.RUN) as directory:
        (directory / "test.json").write_bytes((tmp_path / "train" / "annotations.json").read_bytes())
    split, _ = read_split(tmp_path)
    assert len(split.test) == 2


def render_arm(pages, directory, format="coco"):
    render(pages.layouts.take([0, 1]), directory, pages, format=format, executor=SerialExecutor())
    return directory


@pytest.mark.parametrize("format", ["coco", "parquet"])
def test_arm_with_crops_of_test_pages_is_rejected(read_split, tmp_path, format):
    write_striped_dataset(tmp_path / "data" / "train", 10)
    test = read_dataset(write_striped_dataset(tmp_path / "data" / "test", 2, seed=1))
    arm_path = render_arm(test, tmp_path / "arm", format)
    with pytest.raises(InputError, match=r"'theirs' has crops of test pages, such as 1-[01]\.png"):
        read_split(tmp_path / "data", other_arms={"theirs": str(arm_path)})


def test_crop_sources_are_matched_despite_shared_and_changed_file_names(tmp_path):
    train = read_dataset(write_striped_dataset(tmp_path / "train", 3))
    test = replace(
        read_dataset(write_striped_dataset(tmp_path / "test", 3, seed=1)), file_names=train.file_names
    )
    check_crop_sources("theirs", read_dataset(render_arm(train, tmp_path / "clean")), train, test)
    renamed_test = replace(test, file_names=[f"scans/0-{index}.jpg" for index in range(3)])
    renamed_train = replace(train, file_names=[f"other/0-{index}.jpg" for index in range(3)])
    leaking_arm = read_dataset(render_arm(test, tmp_path / "leaking"))
    for split in ((train, test), (renamed_train, renamed_test)):
        with pytest.raises(InputError, match="crops of test pages"):
            check_crop_sources("theirs", leaking_arm, *split)


def test_starter_pages_substitute_for_a_source(tmp_path, monkeypatch):
    monkeypatch.setattr("layoutsynth.flows.tasks.data.STARTER_PAGE_COUNT", 5)
    context = RunDirectory(tmp_path, tmp_path), SerialExecutorFactory()
    result = read_data_splits.__wrapped__(
        DataConfig(), ComparisonConfig(), ExecutionConfig(), *context, include_words=False
    )
    [split] = result.value
    assert (len(split.train), len(split.test)) == (4, 1)
