import numpy as np
import pytest
from PIL import Image, ImageDraw

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset, read_splits
from tests.support.format_samples import PAGES, get_page_annotations, save_images, write_file

LABEL_FILES = {
    "a.txt": "1 0.5 0.1 0.8 0.1\n0 0.3 0.5 0.4 0.5\n",
    "b.txt": "\ufeff2.0 0.25 0.5 0.75 0.5 0.75 0.95 0.3 0.9\r\n\r\n0\t0.5 0.25 0.9 0.3",
}
CLASS_LIST = "text\ntitle\nfigure\n\n"


def write_pages(labels, images, gray_level=0):
    save_images(images, gray_level=gray_level)
    for name, text in LABEL_FILES.items():
        write_file(labels / name, text)


@pytest.mark.parametrize(
    ("config_text", "labels", "images"),
    [
        ("path: /home/me/set\ntrain: images/train\nval: [images/val]\ntest:", "labels/{}", "images/{}"),
        ("train: ../train/images\nval: ../val/images\ntest: ../test/images", "{}/labels", "{}/images"),
        ("train: C:\\set\\train\nval: C:\\set\\val", "{}/labels", "{}/images"),
        ("train: train.txt\nval: val.txt", "labels/{}", "images/{}"),
        ("", "{}", "{}"),
    ],
)
def test_reads_directory_layouts_with_data_yaml(tmp_path, config_text, labels, images):
    write_file(tmp_path / "data.yaml", f"{config_text}\nnames: {{1: title, 0: text, 2: figure}}")
    write_file(tmp_path / "classes.txt", CLASS_LIST)
    for gray_level, split in enumerate(["train", "val"]):
        write_pages(tmp_path / labels.format(split), tmp_path / images.format(split), gray_level)
        write_file(
            tmp_path / f"{split}.txt", "".join(f"data/{images.format(split)}/{name}\n" for name in PAGES)
        )
    splits = read_splits(tmp_path)
    assert {name: get_page_annotations(part) for name, part in splits.items()} == {
        "train": PAGES,
        "val": PAGES,
    }
    assert splits["val"].load_image(0)[0, 0, 0] == 1


@pytest.mark.parametrize(
    ("names", "labels", "images"),
    [
        ("classes.txt", "labels", "images"),
        ("classes.txt", ".", "."),
        ("labels/classes.txt", "labels", "images"),
        ("obj.names", "obj_train_data", "obj_train_data"),
    ],
)
def test_reads_directory_layouts_with_class_list(tmp_path, names, labels, images):
    write_pages(tmp_path / labels, tmp_path / images)
    save_images(tmp_path / images, ["blank.png"], gray_level=255)
    write_file(tmp_path / "notes.json", {"categories": [{"id": 0, "name": "text"}]})
    for data in (write_file(tmp_path / names, CLASS_LIST), tmp_path):
        assert get_page_annotations(read_dataset(data)) == PAGES | {"blank.png": []}


def test_image_with_ink_and_no_label_file_is_dropped(tmp_path):
    write_pages(tmp_path / "labels", tmp_path / "images")
    write_file(tmp_path / "classes.txt", CLASS_LIST)
    save_images(tmp_path / "images", ["unlabeled.png", "confirmed.png"])
    write_file(tmp_path / "labels" / "confirmed.txt", "")
    paper = np.random.default_rng(0).normal(220, 6, (2800, 2000)).astype(np.uint8)
    Image.fromarray(paper).save(tmp_path / "images" / "blank scan.jpg")
    one_line = Image.fromarray(paper)
    ImageDraw.Draw(one_line).text((300, 300), "Chapter one", fill=0, font_size=36)
    one_line.save(tmp_path / "images" / "one line.jpg")
    corpus = read_dataset(tmp_path)
    assert get_page_annotations(corpus) == PAGES | {"confirmed.png": [], "blank scan.jpg": []}
    assert corpus.repairs == {"unlabelled_pages_dropped": 2, "pages_without_boxes_kept": 2}


@pytest.mark.parametrize("has_images", [False, True])
def test_train_does_not_replace_a_missing_or_unlabeled_split(tmp_path, has_images):
    write_pages(tmp_path / "labels/train", tmp_path / "images/train")
    if has_images:
        save_images(tmp_path / "images/val")
    write_file(tmp_path / "data.yaml", "train: images/train\nval: images/val\nnames: [text, title, figure]")
    assert get_page_annotations(read_dataset(tmp_path)) == PAGES
    with pytest.raises(InputError, match="has no test split"):
        read_dataset(tmp_path, split="test")


@pytest.mark.parametrize(
    ("config_text", "expected_names"),
    [
        ("train: both.txt\nValidation: Validation.txt", {"train": ["a.png"], "val": ["b.png"]}),
        ("Train: Train.txt\nValidation: Validation.txt", {"train": ["a.png"], "val": ["b.png"]}),
        ("train: Train.txt\nval: both.txt", {"train": ["a.png"], "val": ["b.png"]}),
        ("train: both.txt\nval: both.txt", {"train": ["a.png", "b.png"]}),
        ("both: both.txt", {"train": ["a.png", "b.png"]}),
    ],
)
def test_split_keys_have_any_spelling_and_may_overlap(tmp_path, config_text, expected_names):
    write_pages(tmp_path / "labels", tmp_path / "images")
    for list_name, stems in {"both": "ab", "Train": "a", "Validation": "b"}.items():
        write_file(tmp_path / f"{list_name}.txt", "".join(f"images/{stem}.png\n" for stem in stems))
    write_file(tmp_path / "data.yaml", f"{config_text}\nnames: [text, title, figure]")
    assert {name: part.file_names for name, part in read_splits(tmp_path).items()} == expected_names


def test_class_count_replaces_names(tmp_path):
    write_pages(tmp_path / "labels", tmp_path / "images")
    write_file(tmp_path / "model.yaml", "nc: 80\nbackbone: []")
    write_file(tmp_path / "data.yaml", "train: images\nnc: 3")
    assert read_dataset(tmp_path).layouts.count_boxes_per_class() == {"0": 2, "1": 1, "2": 1}
    write_file(tmp_path / "classes.txt", CLASS_LIST)
    assert get_page_annotations(read_dataset(tmp_path)) == PAGES
    with pytest.raises(InputError, match="`names` or `nc`"):
        read_dataset(write_file(tmp_path / "data.yaml", "train: images\nnc: 99999999999"))


@pytest.mark.parametrize("label_stem", ["%C3%A9%201", "E\u0301 1", "0f3a9c1e-é 1"])
def test_label_file_with_respelled_name_is_paired(tmp_path, label_stem):
    save_images(tmp_path / "images", ["é 1.png"])
    write_file(tmp_path / "labels" / f"{label_stem}.txt", LABEL_FILES["a.txt"])
    write_file(tmp_path / "classes.txt", CLASS_LIST)
    assert get_page_annotations(read_dataset(tmp_path)) == {"é 1.png": PAGES["a.png"]}


def test_unpaired_label_file_and_image_are_rejected(tmp_path):
    write_pages(tmp_path / "labels", tmp_path / "images")
    write_file(tmp_path / "classes.txt", CLASS_LIST)
    (tmp_path / "images/a.png").rename(tmp_path / "images/a&.png")
    with pytest.raises(InputError, match=r"a\.txt has no image, and .*a&\.png has no label file"):
        read_splits(tmp_path, assume_sizes=True)


def test_reads_uppercase_suffix_and_decomposed_unicode(tmp_path):
    write_pages(tmp_path / "labels", tmp_path / "images")
    (tmp_path / "labels" / "a.txt").rename(tmp_path / "labels" / "a.TXT")
    write_file(tmp_path / "classes.txt", "text\nle\u0301gende\nfigure")
    assert read_dataset(tmp_path).layouts.count_boxes_per_class() == {"text": 2, "légende": 1, "figure": 1}


def test_page_sizes_require_images(tmp_path):
    write_pages(tmp_path / "set" / "labels" / "train", tmp_path / "elsewhere" / "train")
    data = write_file(tmp_path / "set" / "data.yaml", "train: images/train\nnames: [no, 1, figure]")
    with pytest.raises(InputError, match="its images are required"):
        read_dataset(data)
    assert read_splits(data, assume_sizes=True)["train"].layouts.count_boxes_per_class() == {
        "no": 2,
        "1": 1,
        "figure": 1,
    }
    assert (
        get_page_annotations(read_dataset(data, tmp_path / "elsewhere", {"no": "text", "1": "title"}))
        == PAGES
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("3 0.5 0.5 0.1 0.1", "class 3"),
        ("0 100 100 20 20", "from 0 to 1"),
        ("0 0,5 0,5 0,1 0,1", "expected numbers"),
        ("0 nan 0.5 0.1 0.1", "NaN"),
        ("0 0.5 0.5", "at least 4"),
    ],
)
def test_invalid_line_error_names_the_line(tmp_path, line, message):
    write_pages(tmp_path, tmp_path)
    write_file(tmp_path / "classes.txt", CLASS_LIST)
    write_file(tmp_path / "a.txt", f"\n{line}")
    with pytest.raises(InputError, match=rf"a\.txt, line 2: .*{message}"):
        read_dataset(tmp_path)
