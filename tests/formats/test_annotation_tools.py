"""The native formats of CVAT, LabelMe and VIA."""

import base64
import math
from io import BytesIO

import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import check_images, read_dataset, read_splits
from layoutsynth.formats.prelabels import write_prelabels
from tests.support.format_samples import (
    PAGES,
    build_coco_dict,
    create_image,
    get_page_annotations,
    save_images,
    write_file,
)

BOX = ("text", 40, 90, 160, 110)
ROTATED_BOX = ("text", 90, 40, 110, 160)
CIRCLE_BOX = ("text", 95, 95, 105, 105)


def encode_cvat(images):
    labels = "<label><name>text</name></label><label><name>blurry</name><type>tag</type></label>"
    return f"<annotations><meta><job><labels>{labels}</labels></job></meta>{images}</annotations>"


def encode_cvat_image(name, shapes, subset="default"):
    return f'<image name="{name}" subset="{subset}" width="200" height="400">{shapes}</image>'


def test_cvat_prelabels_round_trip(tmp_path):
    save_images(tmp_path / "in")
    corpus = read_dataset(write_file(tmp_path / "in/x.json", build_coco_dict()))
    write_prelabels(corpus, tmp_path / "out", "out")
    restored = read_dataset(tmp_path / "out/cvat.xml")
    assert (get_page_annotations(restored), restored.layouts.classes) == (PAGES, corpus.layouts.classes)
    check_images(restored)


@pytest.mark.parametrize(
    ("shape", "expected_box"),
    [
        ('<box label="text" xtl="40" ytl="90" xbr="160" ybr="110" rotation="90.00"/>', ROTATED_BOX),
        ('<polygon label="text" points="40,90;160,90;100,110"/>', BOX),
        ('<ellipse label="text" cx="100" cy="100" rx="60" ry="10" rotation="90"/>', ROTATED_BOX),
        ('<mask label="text" rle="0, 2400" left="40" top="90" width="120" height="20"/>', BOX),
    ],
)
def test_cvat_shapes_become_boxes(tmp_path, shape, expected_box):
    shapes = shape + '<tag label="blurry"/><polyline label="text" points="1,1;9,9"/>'
    write_file(tmp_path / "annotations.xml", encode_cvat(encode_cvat_image("a.png", shapes)))
    corpus = read_dataset(tmp_path)
    assert (get_page_annotations(corpus), corpus.layouts.classes) == ({"a.png": [expected_box]}, ("text",))
    assert corpus.repairs["points_and_lines_dropped"] == 1


def test_cvat_reads_subsets_and_drops_unlabeled_images(tmp_path):
    shape = '<box label="text" xtl="40" ytl="90" xbr="160" ybr="110"/>'
    images = ""
    for gray_level, subset in enumerate(["Train", "Validation"]):
        save_images(tmp_path / "images" / subset, gray_level=gray_level)
        images += encode_cvat_image("a.png", shape, subset) + encode_cvat_image("b.png", "", subset)
    splits = read_splits(write_file(tmp_path / "annotations.xml", encode_cvat(images)))
    assert {name: part.file_names for name, part in splits.items()} == {"train": ["a.png"], "val": ["a.png"]}
    assert splits["val"].load_image(0)[0, 0, 0] == 1
    assert splits["train"].repairs == {"unlabelled_pages_dropped": 2}


def test_cvat_video_is_rejected(tmp_path):
    with pytest.raises(InputError, match="video tracks"):
        read_dataset(write_file(tmp_path / "annotations.xml", encode_cvat("<track/>")))


@pytest.mark.parametrize(
    ("shape", "expected_box"),
    [
        ({"shape_type": "rectangle", "points": [[160, 110], [40, 90]]}, BOX),
        ({"points": [[40, 90], [160, 90], [100, 110]]}, BOX),
        ({"shape_type": "circle", "points": [[100, 100], [103, 104]]}, CIRCLE_BOX),
    ],
)
def test_labelme_shapes_become_boxes(tmp_path, shape, expected_box):
    shapes = [shape | {"label": "text"}, {"label": "dot", "shape_type": "point", "points": [[1, 1]]}]
    save_images(tmp_path / "images")
    write_file(
        tmp_path / "json/a.json", {"shapes": shapes, "imagePath": "..\\images\\a.png", "imageData": None}
    )
    corpus = read_dataset(tmp_path)
    assert list(get_page_annotations(corpus).values()) == [[expected_box]]
    assert corpus.repairs["points_and_lines_dropped"] == 1
    check_images(corpus)


def test_labelme_embedded_image_replaces_a_missing_file(tmp_path):
    create_image(gray_level=7).save(buffer := BytesIO(), "BMP")
    image_data = base64.b64encode(buffer.getvalue()).decode()
    write_file(tmp_path / "a.json", {"imageData": image_data, "imagePath": "a.png", "shapes": []})
    assert (read_dataset(tmp_path).load_image(0) == create_image(gray_level=7)).all()
    save_images(tmp_path, gray_level=9)
    assert read_dataset(tmp_path).load_image(0)[0, 0, 0] == 9


VIA_RECTANGLE = {"name": "rect", "x": 40, "y": 90, "width": 120, "height": 20}


def build_via_export(*regions):
    """Return an export with the (shape, attributes) pairs `regions` on a.png, and none on b.png."""
    records = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    return {
        "a.png1": {"filename": "a.png", "size": 1, "regions": records, "file_attributes": {}},
        "b.png1": {"filename": "b.png", "size": 1, "regions": [], "file_attributes": {}},
    }


def read_via(directory, document):
    save_images(directory)
    write_file(directory / "via.json", document)
    return read_dataset(directory)


@pytest.mark.parametrize(
    ("shape", "attributes", "expected_box"),
    [
        (VIA_RECTANGLE, {"zone": "text", "note": ""}, BOX),
        (VIA_RECTANGLE, {"name": "first", "region_type": {"text": True, "title": False}}, BOX),
        ({"name": "polygon", "all_points_x": [40, 160], "all_points_y": [90, 110]}, {"x": "text"}, BOX),
        ({"name": "polyline", "all_points_x": [40, 160], "all_points_y": [90, 110]}, {"x": "text"}, BOX),
        ({"name": "circle", "cx": 100, "cy": 100, "r": 5}, {"x": "text"}, CIRCLE_BOX),
        (
            {"name": "ellipse", "cx": 100, "cy": 100, "rx": 60, "ry": 10, "theta": math.pi / 2},
            {"x": "text"},
            ROTATED_BOX,
        ),
    ],
)
def test_via_regions_become_boxes(tmp_path, shape, attributes, expected_box):
    point = {"name": "point", "cx": 1, "cy": 1}
    corpus = read_via(tmp_path, build_via_export((shape, attributes), (point, {}), (VIA_RECTANGLE, {})))
    assert get_page_annotations(corpus) == {"a.png": [expected_box]}
    assert corpus.repairs == {
        "points_and_lines_dropped": 1,
        "boxes_without_class_dropped": 1,
        "unlabelled_pages_dropped": 1,
    }


def test_via_reads_projects_and_version_1(tmp_path):
    export = build_via_export((VIA_RECTANGLE, {"zone": "1"}))
    definitions = {"region": {"zone": {"type": "dropdown", "options": {"1": "text"}}}, "file": {}}
    project = {"_via_settings": {}, "_via_img_metadata": export, "_via_attributes": definitions}
    assert get_page_annotations(read_via(tmp_path, project)) == {"a.png": [BOX]}
    export["a.png1"]["regions"] = dict(enumerate(export["a.png1"]["regions"]))
    assert read_via(tmp_path, export).layouts.count_boxes_per_class() == {"1": 1}


@pytest.mark.parametrize(
    ("attributes", "message"),
    [({"zone": "text", "script": "Latin"}, "may be the class"), ({}, "no class name")],
)
def test_via_without_one_class_attribute_is_rejected(tmp_path, attributes, message):
    with pytest.raises(InputError, match=message):
        read_via(tmp_path, build_via_export((VIA_RECTANGLE, attributes)))
