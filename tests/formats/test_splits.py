"""Assignment of pages to splits. A held-out page must never be read as a training page, nor the reverse."""

import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset, read_splits
from tests.support.format_samples import PAGES, build_coco_dict, encode_voc, save_splits, write_file


def write_voc_pages(directory, relative_stems):
    for stem in relative_stems:
        write_file(directory / f"{stem}.xml", encode_voc(f"{stem.rpartition('/')[2]}.png", PAGES["a.png"]))


def read_names_by_split(data):
    return {split: list(corpus.file_names) for split, corpus in read_splits(data).items()}


def write_coco_with_splits(path, splits):
    coco_dict = build_coco_dict()
    for image, split in zip(coco_dict["images"], splits, strict=True):
        image["split"] = split
    return write_file(path, coco_dict)


@pytest.mark.parametrize("name", ["eval", "Evaluation", "holdout", "hold-out", "HeldOut set"])
def test_held_out_synonyms_are_recognized(tmp_path, name):
    directory = save_splits(tmp_path / "directories", ["train", name])
    assert read_dataset(directory, split="test").load_image(0)[0, 0, 0] == 1
    path = write_coco_with_splits(tmp_path / "x.json", ["train", name])
    assert read_dataset(path, split="test").file_names == ["b.png"]


def test_unknown_split_value_is_rejected_unless_all_pages_have_it(tmp_path):
    with pytest.raises(InputError, match="the split 'unseen' is unknown"):
        read_dataset(write_coco_with_splits(tmp_path / "x.json", ["train", "unseen"]))
    assert len(read_dataset(write_coco_with_splits(tmp_path / "x.json", ["default", "default"]))) == 2


def test_page_without_split_value_is_in_train_only_if_no_other_is(tmp_path):
    path = write_coco_with_splits(tmp_path / "x.json", [None, "test"])
    assert read_names_by_split(path) == {"train": ["a.png"], "test": ["b.png"]}
    corpus = read_dataset(write_coco_with_splits(path, ["train", None]))
    assert (corpus.file_names, corpus.repairs) == (["a.png"], {"pages_without_split_dropped": 1})


@pytest.mark.parametrize("title", ["Training manual", "training_manual", "Test papers 2019", "Driving test"])
def test_split_word_in_a_document_name_is_not_a_split(tmp_path, title):
    write_voc_pages(tmp_path, ["Atlas/1", f"{title}/1"])
    assert read_names_by_split(tmp_path) == {"train": ["Atlas/1.png", f"{title}/1.png"]}


@pytest.mark.parametrize(
    ("train_directory", "test_directory"),
    [("training_data", "testing_data"), ("Books train", "Books test"), ("training/train", "training/test")],
)
def test_pages_outside_the_split_directories_are_dropped(tmp_path, train_directory, test_directory):
    write_voc_pages(
        tmp_path, [f"{train_directory}/1", f"{test_directory}/2", f"{train_directory}/../extra/3"]
    )
    assert read_names_by_split(tmp_path) == {"train": ["1.png"], "test": ["2.png"]}
    assert read_dataset(tmp_path).repairs == {"pages_without_split_dropped": 1}


def test_split_directory_takes_precedence_over_a_title(tmp_path):
    write_voc_pages(tmp_path, ["Test papers/train/1", "Training manual/test/1"])
    assert read_names_by_split(tmp_path) == {
        "train": ["Test papers/1.png"],
        "test": ["Training manual/1.png"],
    }


@pytest.mark.parametrize("parent_name", [".", "training"])
def test_unknown_directory_next_to_train_is_rejected(tmp_path, parent_name):
    write_voc_pages(tmp_path / parent_name, ["train/1", "unseen/2"])
    with pytest.raises(InputError, match="belongs to a split but"):
        read_dataset(tmp_path, split="test")


def test_trainval_excludes_val(tmp_path):
    write_file(tmp_path / "trainval.json", build_coco_dict())
    val_dict = build_coco_dict()
    write_file(
        tmp_path / "val.json", val_dict | {key: val_dict[key][:1] for key in ("images", "annotations")}
    )
    corpus = read_dataset(tmp_path)
    assert (corpus.file_names, corpus.repairs) == (["b.png"], {"held_out_pages_dropped_from_train": 1})
    write_file(tmp_path / "train.json", build_coco_dict())
    assert read_dataset(tmp_path).repairs == {}


def test_voc_page_in_no_known_list_is_in_no_split(tmp_path):
    write_voc_pages(tmp_path / "Annotations", ["a", "b", "c"])
    write_file(tmp_path / "ImageSets/Main/train.txt", "a\n")
    write_file(tmp_path / "ImageSets/Main/unseen.txt", "b\n")
    corpus = read_dataset(tmp_path)
    assert (corpus.file_names, corpus.repairs) == (["a.png"], {"pages_without_split_dropped": 2})
    with pytest.raises(InputError, match="has no test split"):
        read_dataset(tmp_path, split="test")


@pytest.mark.parametrize("line", ["scan 3 ", "scan 3", "Scan 3 .jpg\r"])
def test_voc_list_entry_may_differ_in_spaces_and_suffix(tmp_path, line):
    write_voc_pages(tmp_path / "Annotations", ["a", "scan 3 "])
    write_file(tmp_path / "ImageSets/Main/train.txt", "a \n")
    write_file(tmp_path / "ImageSets/Main/test.txt", f"{line}\n")
    assert read_names_by_split(tmp_path) == {"train": ["a.png"], "test": ["scan 3 .png"]}
