import gzip
import json

import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from layoutsynth.formats.limits import MAX_BOXES_PER_PAGE
from tests.support.format_samples import PAGES, build_coco_dict, get_page_annotations, write_file

DEFECT_CASES = []


def register_defect(repair_key, expected_count):
    def register(mutate):
        DEFECT_CASES.append(pytest.param(mutate, repair_key, expected_count, id=mutate.__name__))
        return mutate

    return register


def renumber_categories(coco_dict, ids):
    for category in coco_dict["categories"]:
        category["id"] = ids[category["id"]]
    for annotation in coco_dict["annotations"]:
        annotation["category_id"] = ids[annotation["category_id"]]


@register_defect("category_ids_renumbered", 3)
def use_zero_based_ids(coco_dict):
    renumber_categories(coco_dict, {1: 0, 2: 1, 3: 2})


@register_defect("category_ids_renumbered", 2)
def use_sparse_reversed_ids(coco_dict):
    renumber_categories(coco_dict, {1: 1, 2: 7, 3: 90})
    coco_dict["categories"].reverse()


@register_defect("root_categories_dropped", 1)
def add_root_category(coco_dict):
    coco_dict["categories"] = [{"id": 0, "name": "pages", "supercategory": "none"}] + [
        category | {"supercategory": "pages"} for category in coco_dict["categories"]
    ]


@register_defect("root_categories_dropped", 1)
def add_root_with_class_name(coco_dict):
    coco_dict["categories"].insert(0, {"id": 0, "name": "figure", "supercategory": "none"})


@register_defect("class_names_respelled", 1)
def pad_class_name(coco_dict):
    coco_dict["categories"][0]["name"] = " text "


@register_defect("annotation_ids_zero", 1)
def use_annotation_id_zero(coco_dict):
    coco_dict["annotations"][0]["id"] = 0


@register_defect("annotation_ids_repeated", 3)
def duplicate_annotation_ids(coco_dict):
    for annotation in coco_dict["annotations"]:
        annotation["id"] = 5


@register_defect("ids_as_strings", 8)
def quote_referenced_ids(coco_dict):
    for annotation in coco_dict["annotations"]:
        annotation.update(image_id=str(annotation["image_id"]), category_id=str(annotation["category_id"]))


@register_defect("ids_as_strings", 6)
def use_nonnumeric_ids(coco_dict):
    for image in coco_dict["images"]:
        image["id"] = f"page-{image['id']}"
    for annotation in coco_dict["annotations"]:
        annotation["image_id"] = f"page-{annotation['image_id']}"


@register_defect("numbers_as_strings", 6)
def quote_numbers(coco_dict):
    coco_dict["images"][0]["width"] = "200"
    coco_dict["annotations"][0].update(bbox=["20", "20.0", "160", "40"], iscrowd="0")


@register_defect("info_missing", 1)
def remove_info(coco_dict):
    del coco_dict["info"]


@register_defect("areas_missing", 2)
def remove_areas(coco_dict):
    del coco_dict["annotations"][0]["area"]
    coco_dict["annotations"][1]["area"] = float("nan")


@register_defect("iscrowd_missing", 1)
def remove_iscrowd(coco_dict):
    del coco_dict["annotations"][0]["iscrowd"]


@register_defect("empty_polygons", 1)
def add_empty_polygon(coco_dict):
    coco_dict["annotations"][0]["segmentation"] = [[]]


@register_defect("boxes_taken_from_polygons", 2)
def replace_boxes_with_polygons(coco_dict):
    del coco_dict["annotations"][0]["bbox"]
    coco_dict["annotations"][0]["segmentation"] = [[20, 20, 90, 20, 90, 30], [100, 50, 180, 50, 180, 60]]
    coco_dict["annotations"][1].update(bbox=[], segmentation=[20, 100, 100, 100, 50, 300])


@register_defect("backwards_boxes_flipped", 1)
def invert_box(coco_dict):
    coco_dict["annotations"][0]["bbox"] = [180, 60, -160, -40]


@register_defect("rotated_boxes_enclosed", 1)
def add_cvat_rotation(coco_dict):
    coco_dict["annotations"][0].update(
        bbox=[80, -40, 40, 160], attributes={"occluded": False, "rotation": 270.0}
    )
    coco_dict["annotations"][1].update(attributes={"occluded": False, "rotation": 0.0})
    coco_dict["annotations"][2].update(attributes=[])


@register_defect("boxes_without_area_dropped", 1)
def add_empty_box(coco_dict):
    coco_dict["annotations"].append(coco_dict["annotations"][0] | {"id": 9, "bbox": [5, 5, 0, 9]})


@register_defect("duplicate_boxes_dropped", 2)
def add_duplicate_boxes(coco_dict):
    coco_dict["annotations"] += [
        coco_dict["annotations"][0] | {"id": annotation_id} for annotation_id in (8, 9)
    ]


@register_defect("crowd_regions_kept", 1)
def mark_crowd(coco_dict):
    coco_dict["annotations"][0]["iscrowd"] = True


@register_defect("repeat_annotations_of_pages_dropped", 1)
def add_redundant_doclaynet_page(coco_dict):
    coco_dict["images"].append(coco_dict["images"][0] | {"id": 3, "precedence": 1})
    coco_dict["annotations"].append(coco_dict["annotations"][2] | {"id": 9, "image_id": 3})


@register_defect("file_names_mended", 2)
def use_nonportable_paths(coco_dict):
    coco_dict["images"][0]["file_name"] = "C:\\Users\\me\\a.png"
    coco_dict["images"][1]["file_name"] = "../../media/upload/b.png"


@pytest.mark.parametrize(("mutate", "repair_key", "expected_count"), DEFECT_CASES)
def test_defect_is_repaired_and_counted(tmp_path, mutate, repair_key, expected_count):
    coco_dict = build_coco_dict()
    mutate(coco_dict)
    corpus = read_dataset(write_file(tmp_path / "x.json", coco_dict))
    assert get_page_annotations(corpus) == PAGES
    assert corpus.layouts.classes == ("text", "title", "figure")
    assert corpus.repairs == {repair_key: expected_count}


def test_gzip_and_byte_order_mark_are_supported(tmp_path):
    (tmp_path / "x.json.gz").write_bytes(gzip.compress(json.dumps(build_coco_dict()).encode()))
    clean = read_dataset(tmp_path / "x.json.gz")
    with_bom = read_dataset(write_file(tmp_path / "bom.json", "\ufeff" + json.dumps(build_coco_dict())))
    assert get_page_annotations(clean) == get_page_annotations(with_bom) == PAGES
    assert (clean.repairs, with_bom.repairs) == ({}, {"byte_order_marks": 1})


def test_clips_boxes_keeps_empty_pages_and_groups_by_page(tmp_path):
    coco_dict = build_coco_dict()
    coco_dict["images"].insert(
        1, {"id": 9, "file_name": "c.png", "width": 9, "height": 9, "doc_name": "x.pdf"}
    )
    coco_dict["annotations"][0]["bbox"] = [-5, 390, 300, 20]
    coco_dict["annotations"] = [coco_dict["annotations"][index] for index in (2, 0, 3, 1)]
    corpus = read_dataset(write_file(tmp_path / "x.json", coco_dict))
    assert get_page_annotations(corpus) == PAGES | {
        "a.png": [("title", 0, 390, 200, 400), PAGES["a.png"][1]],
        "c.png": [],
    }
    assert corpus.documents == [None, "x.pdf", None]
    assert corpus.repairs == {"boxes_clipped_to_page": 1, "pages_without_boxes_kept": 1}


def map_bboxes(mutate):
    def update_bboxes(coco_dict):
        for annotation in coco_dict["annotations"]:
            annotation["bbox"] = mutate(*annotation["bbox"])

    return update_bboxes


@pytest.mark.parametrize(
    ("mutate", "message"),
    [
        (lambda coco: coco["images"][1].update(id="1"), "two images have the id 1: a.png and b.png"),
        (lambda coco: coco["categories"][1].update(id=1), "two categories have the id 1"),
        (
            lambda coco: coco["annotations"][2].update(image_id=7),
            r"annotations\[2\] \(id 3\): its image_id 7",
        ),
        (lambda coco: coco["annotations"][2].update(category_id=0), r"annotations\[2\].*category_id 0"),
        (lambda coco: coco["annotations"][1].update(bbox=[1, float("nan"), 3, 4]), r"annotations\[1\].*NaN"),
        (lambda coco: coco["annotations"][1].update(bbox=[1, None, 3, 4]), r"annotations\[1\].bbox"),
        (lambda coco: coco["annotations"][1].update(bbox=[1, 2, 3]), "4 numbers, found 3"),
        (lambda coco: coco["annotations"][1].update(bbox=None), "a bbox or a polygon"),
        (lambda coco: coco["categories"][0].update(name=" "), "no class name"),
        (lambda coco: coco["images"][0].update(width=-1), "a.png has the size"),
        (lambda coco: coco["images"][0].update(width=20_000, height=20_000), "pixels per page"),
        (lambda coco: coco["images"][0].pop("width"), "its images are required"),
        (
            lambda coco: coco["annotations"].extend(coco["annotations"][:1] * MAX_BOXES_PER_PAGE),
            "exceeds the limit",
        ),
        (lambda coco: coco.pop("categories"), "categories"),
        (lambda coco: coco.update(images=[], annotations=[]), "no pages"),
        (map_bboxes(lambda x, y, width, height: [x, y, x + width, y + height]), "two corners"),
        (map_bboxes(lambda x, y, width, height: [x / 200, y / 400, width / 200, height / 400]), "0-1"),
        (
            lambda coco: coco["annotations"].extend([coco["annotations"][0] | {"bbox": [900, 9, 9, 9]}] * 9),
            "outside their page",
        ),
    ],
)
def test_invalid_file_is_rejected(tmp_path, mutate, message):
    coco_dict = build_coco_dict()
    mutate(coco_dict)
    with pytest.raises(InputError, match=message) as error:
        read_dataset(write_file(tmp_path / "x.json", coco_dict))
    assert "x.json" in str(error.value)


def test_decompression_stops_at_the_limit(tmp_path):
    member = gzip.compress(bytes(10_000_000))
    (tmp_path / "x.json.gz").write_bytes(member * 20 + b"corrupt, if it were reached")
    with pytest.raises(InputError, match="expands to more than 100 times"):
        read_dataset(tmp_path / "x.json.gz")


@pytest.mark.parametrize("name", ["x.json", "x.json.gz"])
@pytest.mark.parametrize("text", ["", json.dumps(build_coco_dict())[:-9], "[]", "[" * 100_000], ids=len)
def test_malformed_file_error_names_the_path(tmp_path, name, text):
    with pytest.raises(InputError, match=name):
        read_dataset(write_file(tmp_path / name, text))
