"""Round trips, and compatibility of written files with third-party readers."""

import json
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from layoutsynth.core.corpus import Corpus, CropSource
from layoutsynth.core.layouts import Layouts
from layoutsynth.formats import WRITERS, read_dataset, read_splits, write_coco, write_dataset, write_splits
from layoutsynth.formats.images.decoding import ImageBytes
from tests.support.format_samples import (
    PAGES,
    build_coco_dict,
    create_image,
    get_page_annotations,
    save_images,
    save_splits,
    write_file,
)

STORED_BOX_FIELDS = {
    "coco": {"crowd", "scores", "words", "sources"},
    "parquet": {"crowd", "scores", "words", "sources"},
    "voc": {"crowd", "scores"},
    "yolo": set(),
}
CLASS_NAMES = ["text", "no", "1", "side note", "<a&b>", "x: y", "#", "表", "null", "'\""]


@st.composite
def generate_corpus(draw, image_format):
    classes = draw(st.lists(st.sampled_from(CLASS_NAMES), min_size=1, max_size=4, unique=True))
    sizes = draw(st.lists(st.tuples(st.integers(9, 90), st.integers(9, 90)), min_size=1, max_size=3))
    pages, images = [], []
    for size in sizes:
        xs, ys = (st.lists(st.integers(0, 100 * side), min_size=2, max_size=2, unique=True) for side in size)
        box = st.tuples(xs, ys).map(lambda intervals: tuple(np.sort(intervals).T.ravel() / 100))
        boxes = draw(st.lists(box.filter(lambda box: max(box) > 2), max_size=4, unique=True))
        pages.append((boxes, [draw(st.integers(0, len(classes) - 1)) for _ in boxes]))
        create_image(size).save(buffer := BytesIO(), image_format)
        images.append(ImageBytes(buffer.getvalue()))
    layouts = Layouts.from_pages(pages, sizes, classes)

    def draw_box_field(values, dtype):
        return np.fromiter((draw(values) for _ in layouts.labels), dtype)

    word = st.tuples(st.text(max_size=3), *[st.sampled_from([1.25, 12.34])] * 4)
    return Corpus(
        layouts,
        [f"{page} é.v1.{'jpg' if image_format == 'JPEG' else 'png'}" for page in range(len(sizes))],
        [draw(st.sampled_from([None, "one", "2"])) for _ in sizes],
        images,
        crowd=draw_box_field(st.booleans(), bool),
        scores=draw_box_field(st.sampled_from([np.nan, 0, 0.875]), float),
        words=draw_box_field(st.none() | st.lists(word, max_size=2), object),
        sources=draw_box_field(
            st.sampled_from([None, CropSource("s.png", (0.1, 0.2, 12.34, 56.78))]), object
        ),
    )


@pytest.mark.parametrize("format_name", WRITERS)
@given(data=st.data())
def test_round_trip_preserves_all_stored_fields(tmp_path_factory, format_name, data):
    corpus = data.draw(generate_corpus("JPEG" if format_name == "voc" else "PNG"))
    write_dataset(corpus, directory := tmp_path_factory.mktemp(format_name), format_name)
    restored = read_dataset(directory)
    if format_name == "yolo":
        corpus = replace(corpus.filter_boxes(~corpus.crowd), documents=[None] * len(corpus))
    assert (restored.file_names, restored.documents) == (corpus.file_names, corpus.documents)
    for name in ("boxes", "labels", "offsets", "sizes", "classes"):
        np.testing.assert_array_equal(getattr(restored.layouts, name), getattr(corpus.layouts, name))
    for name in STORED_BOX_FIELDS[format_name]:
        np.testing.assert_equal(restored.get_box_field(name).tolist(), corpus.get_box_field(name).tolist())
    assert [image.open().read() for image in restored.images] == [image.data for image in corpus.images]


@pytest.mark.parametrize("format_name", WRITERS)
def test_splits_with_identical_file_names_stay_separate(tmp_path, format_name):
    (output_directory := tmp_path / "out").mkdir()
    write_splits(read_splits(save_splits(tmp_path / "in")), output_directory, format_name)
    splits = read_splits(output_directory)
    assert {name: part.load_image(1)[0, 0, 0] for name, part in splits.items()} == {
        "train": 0,
        "val": 1,
        "test": 2,
    }
    assert all(list(get_page_annotations(part).values()) == list(PAGES.values()) for part in splits.values())


@pytest.fixture
def write_sample_dataset(tmp_path):
    def write_in_format(format_name, **changes):
        save_images(tmp_path / "in")
        create_image((400, 800)).save(tmp_path / "in" / "b.png")
        (output_directory := tmp_path / "out").mkdir()
        corpus = read_dataset(write_file(tmp_path / "in" / "x.json", build_coco_dict()))
        write_dataset(replace(corpus, **changes), output_directory, format_name)
        return output_directory

    return write_in_format


def test_exported_images_have_flat_names_and_page_size(write_sample_dataset):
    images = sorted((write_sample_dataset("coco", file_names=["../../x/A.jpg", "x_a"]) / "images").iterdir())
    assert [path.name for path in images] == ["x_A.png", "x_a-2.png"]
    assert Image.open(images[1]).size == (200, 400)


def test_gzip_is_deterministic(tmp_path):
    corpus = read_dataset(write_file(tmp_path / "x.json", build_coco_dict()))
    for name in "ab":
        write_coco(corpus, tmp_path / f"{name}.json.gz")
    assert (tmp_path / "a.json.gz").read_bytes() == (tmp_path / "b.json.gz").read_bytes()


def test_pycocotools_scores_written_annotations_as_perfect(write_sample_dataset):
    ground_truth = COCO(write_sample_dataset("coco") / "annotations.json")
    evaluation = COCOeval(
        ground_truth,
        ground_truth.loadRes([box | {"score": 1} for box in build_coco_dict()["annotations"]]),
        "bbox",
    )
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


def get_globox_annotations(pages, names=None):
    return {
        page.image_id: [
            (names[int(box.label)] if names else box.label, *np.round(box.ltrb, 2)) for box in page.boxes
        ]
        for page in pages
    }


def test_globox_reads_voc(write_sample_dataset):
    globox = pytest.importorskip("globox")
    pages = globox.AnnotationSet.from_pascal_voc(write_sample_dataset("voc") / "Annotations")
    assert get_globox_annotations(pages) == {"a.jpg": PAGES["a.png"], "b.jpg": PAGES["b.png"]}


def test_voc_images_are_jpeg_files_named_after_the_listed_stems(write_sample_dataset):
    directory = write_sample_dataset("voc", file_names=[" scan 3 .png", "b.JPEG"])
    stems = (directory / "ImageSets/Main/train.txt").read_text().splitlines()
    assert stems == ["scan 3", "b"]
    assert [Image.open(directory / "JPEGImages" / f"{stem}.jpg").format for stem in stems] == ["JPEG"] * 2


def test_coco_annotations_have_an_empty_segmentation(write_sample_dataset):
    annotations = json.loads((write_sample_dataset("coco") / "annotations.json").read_bytes())["annotations"]
    assert [annotation["segmentation"] for annotation in annotations] == [[]] * 4


def test_globox_reads_yolo(write_sample_dataset):
    globox = pytest.importorskip("globox")
    config = yaml.safe_load(((output_directory := write_sample_dataset("yolo")) / "data.yaml").read_bytes())
    pages = globox.AnnotationSet.from_yolo_v5(
        output_directory / "labels" / "train",
        image_folder=output_directory / config["train"],
        image_extension=".png",
    )
    assert get_globox_annotations(pages, config["names"]) == PAGES


def test_parquet_round_trips_through_datasets_library(write_sample_dataset, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    output_directory = write_sample_dataset(
        "parquet", words=np.fromiter([[("Hi", 1, 2, 3, 4)], None, [], None], object)
    )
    pages = datasets.load_dataset(str(output_directory), cache_dir=str(tmp_path / "cache"))["train"]
    assert pages.features["objects"]["category"].feature.names == ["text", "title", "figure"]
    assert pages[1]["image"].size == (200, 400)
    assert pages[0]["objects"]["bbox"] == [box["bbox"] for box in build_coco_dict()["annotations"][:2]]
    pages.to_parquet(tmp_path / "again.parquet")
    reexported = read_dataset(tmp_path / "again.parquet")
    assert (get_page_annotations(reexported), reexported.words[0]) == (PAGES, [("Hi", 1, 2, 3, 4)])


def test_publaynet_round_trip_preserves_boxes(real_data, tmp_path):
    directory = real_data("publaynet") / "pages"
    write_coco(read_dataset(directory), tmp_path / "x.json")
    original, rewritten = (
        json.loads(path.read_bytes()) for path in (directory / "samples.json", tmp_path / "x.json")
    )
    assert sorted(box["bbox"] for box in original["annotations"]) == sorted(
        box["bbox"] for box in rewritten["annotations"]
    )
    assert len(rewritten["images"]) == 20
