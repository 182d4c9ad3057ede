import gzip

import pytest

from layoutsynth.formats import WRITERS, read_dataset, read_splits
from tests.support.format_samples import PAGES, build_coco_dict, get_page_annotations, save_splits, write_file
from tests.support.striped_pages import write_striped_dataset


def get_expected_pages(format):
    suffix = ".jpg" if format == "voc" else ".png"  # other tools open VOC images by that suffix
    return {name.replace(".png", suffix): annotations for name, annotations in PAGES.items()}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("format", "output_path"), [("coco", "x.json.gz"), *((name, "out") for name in WRITERS)]
)
def test_splits_are_preserved(cli, tmp_path, format, output_path):
    data = save_splits(tmp_path / "in")
    for _ in range(2):  # The second call replaces the output of the first.
        assert cli("convert", data, "--to", format, "--out", tmp_path / output_path).status == 0
    assert {name: len(split) for name, split in read_splits(tmp_path / output_path).items()} == {
        "train": 2,
        "val": 2,
        "test": 2,
    }


@pytest.mark.parametrize("format", ["coco", "voc", "parquet"])
def test_annotations_are_converted_without_images(cli, tmp_path, format):
    assert (
        cli(
            "convert",
            write_file(tmp_path / "x.json", build_coco_dict()),
            "--to",
            format,
            "--out",
            tmp_path / "out",
        ).status
        == 0
    )
    assert get_page_annotations(read_dataset(tmp_path / "out")) == get_expected_pages(format)


def test_one_split_is_converted_with_renamed_classes(cli, tmp_path):
    options = "--split", "test", "--rename", "text=body", "--out", tmp_path / "out"
    assert cli("convert", save_splits(tmp_path / "in"), *options).status == 0
    corpus = read_dataset(tmp_path / "out" / "annotations.json")
    assert (corpus.load_image(0)[0, 0, 0], corpus.layouts.classes[0]) == (2, "body")


@pytest.mark.parametrize("format", ["yolo", "voc", "parquet"])
def test_split_name_is_preserved_for_a_single_split(cli, tmp_path, format):
    output_path = tmp_path / "out"
    assert (
        cli(
            "convert", save_splits(tmp_path / "in"), "--split", "test", "--to", format, "--out", output_path
        ).status
        == 0
    )
    assert not list(output_path.rglob("train*"))
    assert list(output_path.rglob("test*"))
    assert get_page_annotations(read_dataset(output_path, split="test")) == get_expected_pages(format)


def test_missing_image_exits_2_without_output(cli, tmp_path):
    (save_splits(tmp_path / "in") / "test" / "b.png").unlink()
    status, _, stderr = cli("convert", tmp_path / "in", "--out", tmp_path / "out")
    assert status == 2
    assert "b.png" in stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("data", "output_path"),
    [
        ("set", "set"),
        ("set", "set/test/annotations.json"),
        ("set", "set/test"),
        ("set/train", "set"),
        ("set/train/annotations.json", "set/train/../train/annotations.json"),
        ("links", "set"),
    ],
)
def test_input_is_not_overwritten(cli, tmp_path, data, output_path):
    cli("convert", save_splits(tmp_path / "in"), "--out", tmp_path / "set")
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "x.json").symlink_to(tmp_path / "set" / "train" / "annotations.json")
    original_files = read_files(tmp_path)
    assert (
        cli(
            "convert", tmp_path / data, "--split", "train", "--drop", "text", "--out", tmp_path / output_path
        ).status
        == 2
    )
    assert read_files(tmp_path) == original_files


@pytest.mark.parametrize(("format", "output_path"), [("csv", "out"), ("yolo", "out.json")])
def test_invalid_format_exits_2(cli, tmp_path, format, output_path):
    status, _, stderr = cli(
        "convert",
        write_file(tmp_path / "x.json", build_coco_dict()),
        "--to",
        format,
        "--out",
        tmp_path / output_path,
    )
    assert status == 2
    assert format in stderr


@pytest.mark.parametrize("name", ["test.json", "test.json.gz"])
@pytest.mark.parametrize("command", ["convert", "sample"])
def test_unrelated_annotation_file_is_not_replaced(cli, tmp_path, command, name):
    data = write_striped_dataset(tmp_path / "data", 2)
    labels = (data / "annotations.json").read_bytes()
    original_bytes = gzip.compress(labels) if name.endswith("gz") else labels
    output_path = tmp_path / name
    output_path.write_bytes(original_bytes)
    positional_arguments = [data] if command == "convert" else []
    result = cli(command, *positional_arguments, "--out", output_path)
    assert result.status == 2
    assert "would be overwritten" in result.err
    assert output_path.read_bytes() == original_bytes


@pytest.mark.parametrize("name", ["all.json", "all.json.gz"])
def test_converted_annotations_are_replaced_only_by_convert(cli, tmp_path, name):
    data = write_striped_dataset(tmp_path / "data", 2)
    output_path = tmp_path / name
    assert [cli("convert", data, "--out", output_path).status for _ in range(2)] == [0, 0]
    assert "by layoutsynth as layouts" in cli("sample", "--out", output_path).err
