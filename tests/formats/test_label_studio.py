import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from tests.support.format_samples import PAGES, build_coco_dict, get_page_annotations, save_images, write_file

ORIGINAL_SIZE = {"original_width": 200, "original_height": 400}


def build_rectangle(name, x0, y0, x1, y1):
    return {
        "x": x0 / 2,
        "y": y0 / 4,
        "width": (x1 - x0) / 2,
        "height": (y1 - y0) / 4,
        "rectanglelabels": [name],
    }


def build_task(image, values):
    return {
        "data": {"ocr": image},
        "annotations": [{"result": [ORIGINAL_SIZE | {"value": value} for value in values]}],
    }


def build_tasks():
    return [
        build_task(f"/data/local-files/?d=scans%2F{name}", [build_rectangle(*box) for box in PAGES[name]])
        for name in PAGES
    ]


def test_scales_percent_coordinates_and_drops_unusable_annotations(tmp_path):
    rows = build_tasks()
    discarded_annotation = build_task("c.png", [build_rectangle("text", 1, 1, 9, 9)])["annotations"][0]
    rows[0]["annotations"].insert(0, discarded_annotation)
    rows[1]["annotations"].append(discarded_annotation | {"was_cancelled": True})
    rows[1]["annotations"][0]["result"].append({"type": "choices", "value": {"choices": ["clean"]}})
    rows.append({"data": {"ocr": "c.png"}, "annotations": [], "predictions": [discarded_annotation]})
    save_images(tmp_path / "images")
    write_file(tmp_path / "project-1.json", rows)
    corpus = read_dataset(tmp_path)
    assert get_page_annotations(corpus) == PAGES
    assert (
        corpus.repairs["unlabelled_tasks_dropped"]
        == corpus.repairs["repeat_annotations_of_pages_dropped"]
        == 1
    )


def test_reads_json_min_export(tmp_path):
    rows = [
        {
            "id": name,
            "image": f"/data/upload/1/{name}",
            "label": [build_rectangle(*box) | ORIGINAL_SIZE for box in boxes],
        }
        for name, boxes in PAGES.items()
    ]
    assert get_page_annotations(read_dataset(write_file(tmp_path / "x.json", rows))) == PAGES


def test_reads_rotations_polygons_and_separate_label_results(tmp_path):
    shape = {"x": 10, "y": 10, "width": 10, "height": 10}
    values = [
        build_rectangle("turned", 100, 100, 160, 120) | {"rotation": 90},
        {"points": [[10, 10], [50, 20], [30, 40]], "polygonlabels": ["polygon"]},
        *(shape, shape | {"labels": ["ocr"]}, shape | {"text": ["Hi"]}),
    ]
    corpus = read_dataset(
        write_file(tmp_path / "x.json", [build_task("a.png", values), build_task("b.png", [])])
    )
    boxes = [("turned", 80, 100, 100, 160), ("polygon", 20, 40, 100, 160), ("ocr", 20, 40, 40, 80)]
    assert get_page_annotations(corpus) == {"a.png": boxes, "b.png": []}


def test_reads_vectors(tmp_path):
    vertices = [
        {"x": 10, "y": 10},
        {"x": 50, "y": 20, "controlPoint1": {"x": 60, "y": 10}},
        {"x": 30, "y": 40},
    ]
    tasks = [build_task("a.png", [{"vertices": vertices, "closed": True, "vectorlabels": ["text"]}])]
    corpus = read_dataset(write_file(tmp_path / "x.json", tasks))
    assert get_page_annotations(corpus) == {"a.png": [("text", 20, 40, 120, 160)]}


def test_size_of_unloaded_image_is_ignored(tmp_path):
    tasks = build_tasks()
    for result in [tasks[0]["annotations"][0]["result"][0], *tasks[1]["annotations"][0]["result"]]:
        result.update(original_width=1, original_height=1)
    save_images(tmp_path)
    assert get_page_annotations(read_dataset(write_file(tmp_path / "x.json", tasks))) == PAGES


def build_values(name):
    return [build_rectangle(*box) | ORIGINAL_SIZE for box in PAGES[name]]


@pytest.mark.parametrize(
    ("images", "build_page_keys"),
    [
        (list(PAGES), lambda index: {"item_index": index, "to_name": "pages1"}),
        ([{"page": name, "note": "x"} for name in PAGES], lambda index: {"to_name": f"page_{index}"}),
    ],
)
def test_reads_multi_page_tasks(tmp_path, images, build_page_keys):
    results = [
        ORIGINAL_SIZE | build_page_keys(index) | {"value": value}
        for index, name in enumerate(PAGES)
        for value in build_values(name)
    ]
    results.append({"type": "choices", "to_name": "document", "value": {"choices": ["clean"]}})
    tasks = [{"data": {"document": images}, "annotations": [{"result": results}]}]
    corpus = read_dataset(write_file(tmp_path / "x.json", tasks))
    assert (get_page_annotations(corpus), corpus.documents) == (PAGES, ["task 1"] * 2)


def test_reads_json_min_with_repeater(tmp_path):
    row = {"id": 1, "document": [{"page": name} for name in PAGES]}
    row |= {f"labels_{index}": build_values(name) for index, name in enumerate(PAGES)}
    assert get_page_annotations(read_dataset(write_file(tmp_path / "x.json", [row]))) == PAGES


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"pages": list(PAGES), "label1": build_values("b.png")}, "JSON-MIN omits it"),
        ({"image": "a.png", "label": [ORIGINAL_SIZE | {"rle": [0], "brushlabels": ["x"]}]}, "found brush"),
    ],
)
def test_unreadable_json_min_regions_are_rejected(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write_file(tmp_path / "x.json", [row]))


def test_box_without_class_is_dropped(tmp_path):
    tasks = build_tasks()
    value = build_rectangle("", 1, 1, 9, 9) | {"rectanglelabels": []}
    tasks[0]["annotations"][0]["result"].append({"type": "rectanglelabels", "value": value})
    corpus = read_dataset(write_file(tmp_path / "x.json", tasks))
    assert list(get_page_annotations(corpus).values()) == list(PAGES.values())
    assert corpus.repairs == {"boxes_without_class_dropped": 1}


def test_coco_export_drops_unlabeled_and_repeated_pages(tmp_path):
    coco_dict = build_coco_dict() | {"info": {"contributor": "Label Studio"}}
    for image_id, name in enumerate(["a.png", "unlabeled.png", "blank.png"], 3):
        coco_dict["images"].append({"id": image_id, "file_name": name, "width": 200, "height": 400})
    coco_dict["annotations"].append(coco_dict["annotations"][2] | {"id": 9, "image_id": 3})
    save_images(tmp_path, [*PAGES, "unlabeled.png"])
    save_images(tmp_path, ["blank.png"], gray_level=255)
    corpus = read_dataset(write_file(tmp_path / "x.json", coco_dict))
    assert get_page_annotations(corpus) == PAGES | {"blank.png": []}
    assert corpus.repairs == {
        "unlabelled_pages_dropped": 1,
        "repeat_annotations_of_pages_dropped": 1,
        "pages_without_boxes_kept": 1,
    }


def test_unlabeled_box_error_names_the_task(tmp_path):
    rows = [build_task("a.png", [build_rectangle("", 1, 1, 9, 9) | {"rectanglelabels": []}]) | {"id": 7}]
    with pytest.raises(InputError, match="task 7: the box has no class"):
        read_dataset(write_file(tmp_path / "x.json", rows))
