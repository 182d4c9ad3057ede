import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset, write_coco
from layoutsynth.metrics import DatasetGate, judge, judge_dataset
from tests.support.striped_pages import write_striped_dataset

PAGE_WIDTH = 200
PAGE_HEIGHT = 260
CLASSES = ("block", "text", "photo", "stamp")
BLOCK, TEXT, PHOTO, STAMP = range(len(CLASSES))


@dataclass(frozen=True)
class ArrayImage:
    brightness: np.ndarray

    def load(self, size):
        return np.dstack([self.brightness] * 3)


def draw_stripes(region):
    region[:] = np.where(np.arange(len(region))[:, None] % 4 < 2, 0, 255)


def fill_gray(region):
    region[:] = 70


def leave_blank(region):
    pass


def generate_pages(
    page_count,
    seed,
    *,
    draw_text=draw_stripes,
    draw_photo=fill_gray,
    draw_unlabeled=draw_stripes,
    stamp_probability=0.1,
    block_offset=0,
    padding=0,
):
    """Return pages with an unlabeled column, and blocks that each contain a text and a photo of one size."""
    rng = np.random.default_rng(seed)
    pages = []
    images = []
    for _ in range(page_count):
        pixels = np.full((PAGE_HEIGHT, PAGE_WIDTH), 255, np.uint8)
        draw_unlabeled(pixels[20 : rng.integers(180, 240), 140:190])
        left = rng.integers(8, 24)
        right = rng.integers(90, 130)
        top = rng.integers(10, 30)
        regions = []
        for _ in range(2):
            block_top = top
            for label in rng.permutation([TEXT, PHOTO]):
                bottom = top + rng.integers(20, 40)
                draw = draw_text if label == TEXT else draw_photo
                draw(pixels[top:bottom, left:right])
                regions.append(([left, top, right, bottom], label))
                top = bottom + 8
            regions.append(([left + block_offset, block_top, right + block_offset, bottom], BLOCK))
        if rng.random() < stamp_probability:
            fill_gray(pixels[235:250, left : left + 15])
            regions.append(([left, 235, left + 15, 250], STAMP))
        boxes, labels = zip(*regions, strict=True)
        pages.append((np.array(boxes) + padding * np.array([-1, -1, 1, 1]), labels))
        images.append(ArrayImage(pixels))
    layouts = Layouts.from_pages(pages, (PAGE_WIDTH, PAGE_HEIGHT), CLASSES)
    return replace(Corpus.from_layouts(layouts), images=images)


@pytest.fixture(scope="module")
def gate():
    return DatasetGate(generate_pages(50, 0))


def get_failed_metrics(result):
    return {name for name, metric in result.metrics.items() if not metric.passed}


@pytest.mark.parametrize("seed", range(1, 5))
def test_other_real_pages_pass(gate, seed):
    assert judge_dataset(generate_pages(50, seed), gate, metrics=()).failures() == []


def test_class_matching_does_not_exclude_pages_that_lost_their_boxes(gate):
    pages = generate_pages(100, 1)
    pages = pages.filter_boxes(pages.layouts.box_page_indices % 2 == 0)
    assert "doc_emd" in get_failed_metrics(judge_dataset(pages, gate, metrics=()))


def test_oversampled_rare_class_passes():
    gate = DatasetGate(generate_pages(200, 0))
    pages = generate_pages(100, 1, stamp_probability=0.7)
    assert not judge(pages.layouts, gate, gated=["doc_emd"], metrics=()).passed
    assert judge_dataset(pages, gate, metrics=()).failures() == []


@pytest.mark.parametrize(("copy_count", "expected_failures"), [(15, set()), (50, {"near_copies"})])
def test_real_layouts_fail_only_as_the_majority(gate, copy_count, expected_failures):
    pages = Corpus.concatenate([generate_pages(copy_count, 0), generate_pages(60 - copy_count, 1)])
    assert get_failed_metrics(judge_dataset(pages, gate, metrics=())) == expected_failures


def test_tight_boxes_pass_against_loose_real_boxes():
    loose_gate = DatasetGate(generate_pages(50, 0, padding=2))
    assert judge_dataset(generate_pages(50, 1), loose_gate, metrics=()).failures() == []


def test_erased_unlabeled_content_fails(gate):
    result = judge_dataset(generate_pages(50, 1, draw_unlabeled=leave_blank), gate, metrics=())
    assert get_failed_metrics(result) == {"unlabeled_ink"}
    entry = result.to_dict()["metrics"]["unlabeled_ink"]
    assert entry["value"] == 0 < entry["lower_limit"] < entry["real"] < entry["limit"]


def test_excess_unlabeled_content_fails(gate):
    result = judge_dataset(generate_pages(50, 1, draw_unlabeled=fill_gray), gate, metrics=())
    assert result.metrics["unlabeled_ink"].is_too_high


def test_displaced_containers_fail(gate):
    result = judge_dataset(generate_pages(50, 1, block_offset=65), gate, metrics=())
    assert result.metrics["nesting"].is_too_low
    assert result.metrics["nesting"].classes in {("text", "block"), ("photo", "block")}


def test_blank_boxes_fail_and_select_the_worst_pages(gate):
    pages = Corpus.concatenate([generate_pages(25, 1), generate_pages(25, 2, draw_photo=leave_blank)])
    result = judge_dataset(pages, gate, metrics=())
    assert "blank_boxes (% of 'photo' boxes without ink) is 50.00" in " ".join(result.failures())
    assert min(result.worst_pages) >= 25


def test_class_that_is_blank_on_real_pages_passes():
    blank_gate = DatasetGate(generate_pages(50, 0, draw_photo=leave_blank))
    assert judge_dataset(generate_pages(50, 1, draw_photo=leave_blank), blank_gate, metrics=()).passed


def test_swapped_classes_of_equal_geometry_fail(gate):
    pages = generate_pages(50, 1, draw_text=fill_gray, draw_photo=draw_stripes)
    result = judge_dataset(pages, gate, metrics=())
    assert get_failed_metrics(result) == {"class_confusion"}
    assert set(result.metrics["class_confusion"].classes) == {"text", "photo"}


@pytest.mark.parametrize("page_count", [1, 6])
@pytest.mark.parametrize("has_boxes", [True, False])
def test_small_sets_serialize_without_nan(page_count, has_boxes):
    pages = generate_pages(page_count, 1)
    pages = pages.filter_boxes(np.full(len(pages.layouts.labels), has_boxes))
    result = judge_dataset(pages, DatasetGate(generate_pages(4, 0)), metrics=())
    assert "class_confusion" in json.loads(json.dumps(result.to_dict(), allow_nan=False))["metrics"]


def test_pages_without_images_raise_input_error(gate):
    with pytest.raises(InputError, match="has no images"):
        judge_dataset(generate_pages(5, 1).without_images(), gate)


def test_score_command_judges_pixels_only_if_both_sets_have_images(cli, tmp_path):
    real = write_striped_dataset(tmp_path / "real", 30, seed=0)
    rendered = write_striped_dataset(tmp_path / "rendered", 30, seed=1)
    layouts_path = rendered / "layouts.json"  # beside images that have the same file names
    write_coco(read_dataset(rendered).without_images(), layouts_path, kind="layouts")
    annotations_path = rendered / "annotations.json"
    result = cli("score", "--layouts", annotations_path, "--layouts", layouts_path, "--real", real, "--json")
    rendered_score, layout_score = json.loads(result.out)["layouts"].values()
    assert result.status == 0
    pixel_metrics = rendered_score["metrics"].keys() - layout_score["metrics"].keys()
    assert pixel_metrics == {"unlabeled_ink", "nesting", "blank_boxes", "class_confusion"}

    coco = json.loads(annotations_path.read_text())
    coco["categories"] = [{"id": 0, "name": "figure"}, {"id": 1, "name": "text"}]
    annotations_path.write_text(json.dumps(coco))
    result = cli("score", "--layouts", layouts_path, "--layouts", annotations_path, "--real", real)
    assert result.status == 3
    assert "crops classified as" in result.err
