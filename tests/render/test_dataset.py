import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO

from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.formats import WRITERS, read_dataset
from layoutsynth.render import RenderSettings, render
from layoutsynth.render.mosaic import crop_store
from layoutsynth.runtime.executors import SerialExecutor
from layoutsynth.runtime.process_pool import RestartingProcessPool
from tests.render.support import FIGURE, SOURCE_PAGE_COUNT

THREE_SHARD_PAGE_COUNT = 66


class CountingExecutor(SerialExecutor):
    """Counts tasks, and raises `KeyboardInterrupt` after `max_task_count` of them."""

    def __init__(self, max_task_count=None):
        self.max_task_count = max_task_count
        self.task_count = 0

    def submit(self, fn, /, *args, **kwargs):
        if self.task_count == self.max_task_count:
            raise KeyboardInterrupt
        self.task_count += 1
        return super().submit(fn, *args, **kwargs)


def render_and_read(layouts, output_directory, *args, **options):
    render(layouts, output_directory, *args, executor=SerialExecutor(), **options)
    return read_dataset(output_directory)


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def repeat_layouts(source, page_count):
    return source.layouts.take(np.arange(page_count) % len(source))


@pytest.fixture(scope="module")
def crop_directory(tmp_path_factory):
    """Return a directory in which the tests share the crop store of `source`."""
    return tmp_path_factory.mktemp("crops")


@pytest.fixture(scope="module")
def reference_directory(source, crop_directory, tmp_path_factory):
    """Render a COCO dataset of three shards without interruption."""
    directory = tmp_path_factory.mktemp("reference")
    layouts = repeat_layouts(source, THREE_SHARD_PAGE_COUNT)
    render(layouts, directory, source, executor=SerialExecutor(), crop_directory=crop_directory)
    return directory


def test_output_depends_on_seed_but_not_on_executor(source, tmp_path, monkeypatch):
    monkeypatch.setattr(crop_store, "PAGES_PER_SHARD", 8)
    layouts = repeat_layouts(source, 34)
    settings = RenderSettings(typeset={"c1": 0.3, "c3": 0.5}, degradation_strength=0.5)
    render(layouts, tmp_path / "serial", source, settings, 7, executor=SerialExecutor())
    with RestartingProcessPool(2) as executor:
        render(layouts, tmp_path / "parallel", source, settings, 7, executor=executor)
    assert read_files(tmp_path / "serial") == read_files(tmp_path / "parallel")

    def render_second_page(seed):
        render(layouts.take([0, 1]), tmp_path / "subset", source, settings, seed, executor=SerialExecutor())
        return (tmp_path / "subset/images/000001.jpg").read_bytes()

    expected_image = (tmp_path / "serial/images/000001.jpg").read_bytes()
    assert render_second_page(seed=7) == expected_image
    assert render_second_page(seed=8) != expected_image


def test_output_is_coco_with_sources_words_and_dataset_card(source, tmp_path):
    pages = [([(60, 60, 420, 160)], [1]), ([], []), ([(90, 90, 500, 108)], [0])]
    layouts = Layouts.from_pages(pages, [(600, 800), (300, 200), (1200, 1500)], ("c2", "C1", "unused"))
    dataset = render_and_read(layouts, tmp_path, source)
    assert [image.load().shape for image in dataset.images] == [(800, 600, 3), (200, 300, 3), (1500, 1200, 3)]
    coco = COCO(tmp_path / "annotations.json")
    assert [coco.cats[annotation["category_id"]]["name"] for annotation in coco.anns.values()] == ["C1", "c2"]
    for annotation, expected_class in zip(coco.anns.values(), ("c1", "c2"), strict=True):
        x, y, width, height = annotation["source"]["bbox"]
        boxes, labels = source.layouts.page(source.file_names.index(annotation["source"]["file_name"]))
        (label,) = labels[(boxes == (x, y, x + width, y + height)).all(axis=1)]
        assert source.layouts.classes[label] == expected_class
        assert annotation["words"]
    assert "not anonymous" in (tmp_path / "README.md").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {
        "rendering.json",
        ".layoutsynth",
        "README.md",
        "annotations.json",
        "images",
    }


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_round_trips(source, crop_directory, reference_directory, tmp_path, format):
    page_count = 34  # two shards
    expected = read_dataset(reference_directory).take(range(page_count))
    layouts = repeat_layouts(source, page_count)
    dataset = render_and_read(layouts, tmp_path, source, format=format, crop_directory=crop_directory)
    assert dataset.layouts.count_boxes_per_class() == expected.layouts.count_boxes_per_class()
    assert np.array_equal(dataset.load_image(page_count - 1), expected.load_image(page_count - 1))
    np.testing.assert_allclose(dataset.layouts.boxes, expected.layouts.boxes, atol=0.01)
    assert len(list(tmp_path.rglob("*.jpg"))) == (0 if format == "parquet" else page_count)
    if format == "parquet":
        assert list(dataset.words) == list(expected.words)
        assert list(dataset.sources) == list(expected.sources)
    without_words = read_dataset(tmp_path, words=False)
    assert without_words.words is None
    assert np.array_equal(without_words.layouts.boxes, dataset.layouts.boxes)


def test_crops_and_pages_are_rebuilt_only_when_their_inputs_change(source, tmp_path, monkeypatch):
    def count_tasks(source, seed):
        """Return 0 for a cache hit, 1 if pages are rendered, and 2 if crops are extracted as well."""
        executor = CountingExecutor()
        is_rendered = render(
            source.layouts,
            tmp_path / "out",
            source,
            seed=seed,
            executor=executor,
            crop_directory=tmp_path / "crops",
        )
        assert is_rendered == (executor.task_count > 0)
        return executor.task_count

    source = source.take([0, 1])
    assert count_tasks(source, seed=0) == 2
    assert count_tasks(source, seed=0) == 0
    assert count_tasks(source, seed=1) == 1
    monkeypatch.setattr("layoutsynth.render.dataset.ALGORITHM_VERSION", -1)
    assert count_tasks(source, seed=1) == 1
    assert count_tasks(replace(source, images=source.images[::-1]), seed=1) == 2


@pytest.mark.parametrize("remaining_byte_count", [None, 0, 2000])
def test_resume_renders_again_a_shard_with_a_missing_or_truncated_image(
    source, reference_directory, tmp_path, remaining_byte_count
):
    layouts = repeat_layouts(source, THREE_SHARD_PAGE_COUNT)
    with pytest.raises(KeyboardInterrupt):  # after the extraction and two shards
        render(layouts, tmp_path, source, executor=CountingExecutor(max_task_count=3))
    (image_path,) = tmp_path.rglob("000040.jpg")
    if remaining_byte_count is None:
        image_path.unlink()
    else:
        image_path.write_bytes(image_path.read_bytes()[:remaining_byte_count])
    executor = CountingExecutor()
    render(layouts, tmp_path, source, executor=executor)
    assert executor.task_count == 2
    assert read_files(tmp_path) == read_files(reference_directory)


def test_source_sample_keeps_a_rare_class(source, tmp_path):
    layouts = source.layouts
    one_figure_source = source.filter_boxes((layouts.labels != FIGURE) | (layouts.box_page_indices == 7))
    dataset = render_and_read(layouts, tmp_path, one_figure_source, RenderSettings(max_source_pages=3))
    file_names = {crop_source.file_name for crop_source in dataset.sources}
    assert len(file_names) == 3
    assert "page-7.png" in file_names
    assert f"3 of the {SOURCE_PAGE_COUNT} pages" in (tmp_path / "README.md").read_text()


def test_class_with_only_crowd_boxes_is_rejected_before_images_are_read(source, tmp_path):
    crowd_source = replace(source, crowd=source.layouts.labels == FIGURE).without_images()
    with pytest.raises(InputError, match=r"\['c3'\].*typeset fraction"):
        render(source.layouts, tmp_path / "out", crowd_source)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"typeset": {"c9": 1}}, "no class 'c9'"),
        ({"typeset": {"c1": 2}}, "'c1' is 2.*from 0 to 1"),
        ({"content_kinds": {"c1": "poem"}}, "'poem'.*expected one of .*paragraph"),
        ({"plain_mosaic": True}, "plain_mosaic requires a source"),
        ({"max_source_pages": 0}, "max_source_pages is 0.*1 or more"),
        ({"jpeg_quality": 101}, "jpeg_quality is 101.*1 to 100"),
    ],
)
def test_invalid_settings_are_rejected(source, tmp_path, settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        render(source.layouts, tmp_path, None, RenderSettings(**settings))


def test_dataset_card_escapes_class_names(tmp_path):
    render(Layouts.from_pages([([(9, 9, 300, 90)], [0])], (612, 792), ["<b>a|b</b>"]), tmp_path)
    assert "| &#60;b&#62;a&#124;b&#60;&#47;b&#62; | 1 | 0 |" in (tmp_path / "README.md").read_text()


def test_typesetting_imports_neither_torch_nor_faiss(tmp_path):
    script = """
import pathlib, sys
from layoutsynth.core.layouts import Layouts
from layoutsynth.render import render
render(Layouts.from_pages([([(9, 9, 300, 90)], [0])], (612, 792), ["text"]), pathlib.Path(sys.argv[1]))
print(sorted({"torch", "faiss"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "[]"
