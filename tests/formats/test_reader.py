"""Split selection, class mapping and image resolution."""

import subprocess
import sys

import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset, read_splits
from tests.support.format_samples import (
    PAGES,
    build_coco_dict,
    get_page_annotations,
    save_images,
    save_splits,
    write_file,
)


def get_gray_level(corpus):
    return corpus.load_image(0)[0, 0, 0]


def build_coco_with_file_names(*names):
    data = build_coco_dict()
    for image, name in zip(data["images"], names, strict=True):
        image["file_name"] = name
    return data


def test_import_does_not_load_heavy_libraries():
    code = (
        "import sys, layoutsynth.formats.words, layoutsynth.formats.unlabelled; "
        "print({'torch', 'pyarrow', 'pypdfium2', 'huggingface_hub'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("annotation_path", "images"),
    [
        ("{}/_annotations.coco.json", "{}"),
        ("annotations/instances_{}.json", "images/{}"),
        ("annotations/instances_{}2017.json", "{}2017"),
        ("{}/result.json", "{}/images"),
        ("export/500K_{}.json", "export/{}"),
    ],
)
def test_images_are_resolved_per_split(tmp_path, annotation_path, images):
    for index, split in enumerate(["Train", "validation", "test"]):
        write_file(tmp_path / annotation_path.format(split), build_coco_dict())
        save_images(tmp_path / images.format(split), gray_level=index)
    assert {name: get_gray_level(part) for name, part in read_splits(tmp_path).items()} == {
        "train": 0,
        "val": 1,
        "test": 2,
    }
    assert get_gray_level(read_dataset(tmp_path / annotation_path.format("test"))) == 2


@pytest.mark.parametrize(
    ("annotation_path", "images", "name"),
    [
        ("COCO/train.json", "PNG", "a.png"),
        ("annotations/instances_default.json", "images/default", "a.png"),
        ("result.json", "images", "images\\a.png"),
        ("result.json", "images", "/data/upload/3/0f3a9c1e-a.png"),
        ("x.json", "images/book", "D:\\scans\\book\\a.png"),
        ("x.json", ".", "A.PNG"),
        ("x.json", "images/my book", "images/my%20book/%61.png"),
    ],
)
def test_image_names_are_resolved(tmp_path, annotation_path, images, name):
    save_images(tmp_path / images)
    for data in (write_file(tmp_path / annotation_path, build_coco_with_file_names(name, "b.png")), tmp_path):
        assert read_dataset(data).images[0].path == tmp_path / images / "a.png"


def test_missing_image_is_not_resolved_from_another_split_or_document(tmp_path):
    (save_splits(tmp_path / "splits") / "test" / "a.png").unlink()
    assert read_splits(tmp_path / "splits")["test"].images[0] is None
    save_images(tmp_path / "books" / "images")
    corpus = read_dataset(
        write_file(tmp_path / "books" / "x.json", build_coco_with_file_names("/one/a.png", "/two/a.png"))
    )
    assert (corpus.images, corpus.file_names) == ([None, None], ["one/a.png", "two/a.png"])


def test_paths_outside_the_dataset_are_not_resolved(tmp_path):
    save_images(external_directory := tmp_path / "outside")
    annotation_path = write_file(
        tmp_path / "data" / "x.json",
        build_coco_with_file_names("../outside/a.png", str(external_directory / "b.png")),
    )
    (tmp_path / "data" / "images").symlink_to(external_directory)
    (tmp_path / "data" / "a.png").symlink_to(external_directory / "a.png")
    assert read_dataset(annotation_path).images == [None, None]
    assert all(read_dataset(annotation_path, images=external_directory).images)


def test_warning_about_a_linked_image_names_a_directory_that_resolves_it(tmp_path, captured_logs):
    save_images(external_directory := tmp_path / "outside")
    annotation_path = write_file(tmp_path / "data" / "x.json", build_coco_with_file_names("a.png", "b.png"))
    for name in "a.png", "b.png":
        (tmp_path / "data" / name).symlink_to(external_directory / name)
    read_dataset(annotation_path)
    assert f"set `images` to {external_directory}\n" in captured_logs.text
    assert all(read_dataset(annotation_path, images=external_directory).images)


def test_requested_split_is_read_and_logged(tmp_path, captured_logs):
    save_splits(tmp_path, ["train", "valid"])
    assert (len(train := read_dataset(tmp_path)), get_gray_level(train)) == (2, 0)
    assert "reading train" in captured_logs.text
    assert get_gray_level(read_dataset(tmp_path, split="test")) == 1
    assert len(read_dataset(tmp_path, split="all")) == 4
    assert list(read_splits(tmp_path / "valid")) == ["train"]


def test_held_out_split_is_not_a_fallback_for_train(tmp_path):
    with pytest.raises(InputError, match="no train split"):
        read_dataset(save_splits(tmp_path, ["valid", "test"]))


def test_unlabeled_split_is_skipped(tmp_path, captured_logs):
    write_file(
        save_splits(tmp_path) / "test" / "_annotations.coco.json", build_coco_dict() | {"annotations": []}
    )
    assert get_gray_level(read_dataset(tmp_path, split="test")) == 1
    assert "skipped as unlabeled" in captured_logs.text
    assert len(read_dataset(tmp_path, split="all")) == 4
    assert list(read_splits(tmp_path)) == ["train", "val", "test"]


def test_splits_share_classes_by_name(tmp_path):
    respelled_coco = build_coco_dict()
    respelled_coco["categories"] = [
        {"id": 3, "name": "Text"},
        {"id": 1, "name": "FIGURE "},
        {"id": 2, "name": "ti tle"},
    ]
    for annotation in respelled_coco["annotations"]:
        annotation["category_id"] = 4 - annotation["category_id"]
    write_file(tmp_path / "train.json", build_coco_dict())
    write_file(tmp_path / "test.json", respelled_coco)
    for test_corpus in (read_splits(tmp_path)["test"], read_dataset(tmp_path, split="test")):
        assert (get_page_annotations(test_corpus), test_corpus.layouts.classes) == (
            PAGES,
            ("text", "title", "figure"),
        )
        assert test_corpus.repairs["class_names_respelled"] == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("boxes.csv", "a.png,1,2,3,4,text", "is a CSV table"),
        ("x.json", "PK\x03\x04", "is a ZIP archive"),
        ("x.tar.gz", "", "is an archive"),
        ("x.json", "version https://git-lfs.github.com/spec/v1", "is a Git LFS pointer"),
        ("Label.txt", 'a.png\t[{"transcription": "x", "points": []}]', "PPOCRLabel"),
        ("x.json", '{"project": {"pid": "1"}, "metadata": {}}', "VIA 3"),
        ("labels/a.txt", "0 0.5 0.5 0.1 0.1", "data.yaml or classes.txt"),
    ],
)
def test_error_identifies_an_unsupported_file(tmp_path, name, text, message):
    for data in (write_file(tmp_path / name, text), tmp_path):
        with pytest.raises(InputError, match=message):
            read_dataset(data)


def test_empty_file_error_names_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"a\.xml is empty"):
        read_dataset(write_file(tmp_path / "a.xml", ""))


def test_classes_are_renamed_merged_and_dropped(tmp_path, captured_logs):
    annotation_path = write_file(tmp_path / "x.json", build_coco_dict())
    corpus = read_dataset(annotation_path, classes={"Title": "body", "text": "body", "figure": None})
    assert corpus.layouts.count_boxes_per_class() == {"body": 3}
    swapped = read_dataset(annotation_path, classes={"title": "text", "text": "title"})
    assert swapped.layouts.count_boxes_per_class() == {"title": 2, "text": 1, "figure": 1}
    assert not captured_logs.text
    read_dataset(annotation_path, classes={"titel": None})
    assert "no class 'titel'" in captured_logs.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": build_coco_dict(), "b.json": build_coco_dict()}, "each contain a dataset"),
        ({"all.json": build_coco_dict(), "test.json": build_coco_dict()}, "belongs to a split but"),
        ({"train.json": build_coco_dict(), "unseen.json": build_coco_dict()}, "belongs to a split but"),
        ({"a.json": build_coco_dict(), "a.xml": "<annotation></annotation>"}, "several formats"),
        ({"train.json": build_coco_dict(), "test.json": ""}, "test.json is not valid JSON"),
        ({"notes.json": {"categories": [{"id": 0}]}}, "no annotations in a known format"),
    ],
)
def test_ambiguous_directory_is_rejected(tmp_path, files, message):
    for name, value in files.items():
        write_file(tmp_path / name, value)
    with pytest.raises(InputError, match=message):
        read_splits(tmp_path)
