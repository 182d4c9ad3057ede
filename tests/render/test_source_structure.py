"""Rendered pages keep the nesting and the unlabeled content of their source, checked on the pixels."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.ink import compute_unlabeled_ink_fraction, measure_unlabeled_ink
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.nesting import compute_containment_rates
from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from layoutsynth.render import RenderSettings, read_render_summary, render
from layoutsynth.runtime.executors import SerialExecutor
from tests.render.support import (
    CLASS_COLORS,
    LINE_PITCH,
    PAGE_SIZE,
    ArrayImage,
    SourceRegion,
    compute_color_mask,
    create_box_mask,
    draw_text_block,
    render_page,
)

PAGE_COUNT = 8
BLACK = 0, 0, 0
SEEDS = st.integers(0, 2**32)

# Each question has red text, and each answer green text. Blocks and areas have no ink of their own.
NESTED_CLASSES = "question", "answer", "block", "area"
QUESTION, ANSWER, BLOCK, AREA = range(4)
DENSE_CLASSES = "c1", "c2"
COLUMN_LEFTS = 30, 215, 400
COLUMN_WIDTH = 170


def build_corpus(draw_page, classes):
    rng = np.random.default_rng(0)
    images = [np.full((*PAGE_SIZE[::-1], 3), 255, np.uint8) for _ in range(PAGE_COUNT)]
    pages = [draw_page(image, rng) for image in images]
    labeled_boxes = [([region.box for region in page], [region.label for region in page]) for page in pages]
    return Corpus(
        layouts=Layouts.from_pages(labeled_boxes, PAGE_SIZE, classes),
        file_names=[f"page-{index}.png" for index in range(PAGE_COUNT)],
        documents=[None] * PAGE_COUNT,
        images=list(map(ArrayImage, images)),
        words=np.fromiter((region.words for page in pages for region in page), object),
    )


def draw_nested_page(page, rng):
    regions = []
    top = 80
    for _ in range(4):
        question = draw_text_block(page, rng, (80, top), 420, rng.integers(2, 4), QUESTION)
        answer = draw_text_block(page, rng, (110, question.box[3] + 14), 300, rng.integers(2, 4), ANSWER)
        block_box = 70, top - 8, 520, answer.box[3] + 6
        regions += [question, answer, SourceRegion(block_box, BLOCK, question.words + answer.words)]
        top = answer.box[3] + 30
    return [*regions, SourceRegion((60, 60, 540, top), AREA, None)]


def draw_dense_page(page, rng):
    """Draw three columns of black, unlabeled text, each interrupted by a labeled region."""
    regions = []
    for left in COLUMN_LEFTS:
        first_line = rng.integers(4, 28)
        line_indices = 0, first_line, first_line + rng.integers(3, 8), 40
        for index, (start, stop) in enumerate(pairwise(line_indices)):
            label = int(rng.integers(2))
            color = None if index == 1 else BLACK
            origin = left, 40 + start * LINE_PITCH
            region = draw_text_block(page, rng, origin, COLUMN_WIDTH, stop - start, label, color)
            if index == 1:
                regions.append(region)
    return regions


def sample_layout(source, seed):
    """Return the boxes and labels of a source page, scaled and translated."""
    rng = np.random.default_rng(seed)
    boxes, labels = source.layouts.page(rng.integers(len(source)))
    scales = rng.uniform((0.98, 0.85), (1.0, 1.05))
    return boxes * np.tile(scales, 2) + np.tile(rng.uniform(0, (10, 25)), 2), labels


def to_layouts(annotations, classes):
    page = [annotation.box for annotation in annotations], [annotation.label for annotation in annotations]
    return Layouts.from_pages([page], PAGE_SIZE, classes)


def assert_colored_ink_is_labeled(pixels, annotations):
    for label, color in enumerate(CLASS_COLORS[:2]):
        ink = compute_color_mask(pixels, color)
        boxes = [annotation.box for annotation in annotations if annotation.label == label]
        assert not (ink & ~create_box_mask(boxes, PAGE_SIZE, margin=1)).any()
        for box in boxes:
            assert ink[create_box_mask([box], PAGE_SIZE)].mean() > 0.1


@pytest.fixture(scope="module")
def nested_source():
    return build_corpus(draw_nested_page, NESTED_CLASSES)


@pytest.fixture(scope="module")
def nested_renderer(create_renderer, nested_source):
    return create_renderer(nested_source, classes=NESTED_CLASSES, default_typeset_fraction=0.85)


@pytest.fixture(scope="module")
def dense_source():
    return build_corpus(draw_dense_page, DENSE_CLASSES)


@pytest.fixture(scope="module")
def dense_renderer(create_renderer, dense_source):
    return create_renderer(dense_source, classes=DENSE_CLASSES, default_typeset_fraction=0.85)


@settings(max_examples=12)
@given(seed=SEEDS, has_nested_boxes=st.booleans())
def test_containers_keep_three_levels_with_true_labels_words_and_sources(
    nested_renderer, nested_source, seed, has_nested_boxes
):
    boxes, labels = sample_layout(nested_source, seed)
    is_kept = (labels == AREA) | has_nested_boxes
    pixels, annotations = render_page(nested_renderer, boxes[is_kept], labels[is_kept], index=seed)
    layouts = to_layouts(annotations, NESTED_CLASSES)
    assert list(layouts.count_boxes_per_class().values()) == [4, 4, 4, 1]
    assert (compute_containment_rates(layouts)[:AREA, BLOCK:] == [[1, 1], [1, 1], [0, 1]]).all()
    assert_colored_ink_is_labeled(pixels, annotations)

    ink = compute_color_mask(pixels, CLASS_COLORS[QUESTION]) | compute_color_mask(
        pixels, CLASS_COLORS[ANSWER]
    )
    for word_labels in ([QUESTION, ANSWER], [BLOCK]):
        word_boxes = [word[1:] for item in annotations if item.label in word_labels for word in item.words]
        assert not (ink & ~create_box_mask(word_boxes, PAGE_SIZE, margin=1)).any()
        assert ink[create_box_mask(word_boxes, PAGE_SIZE)].mean() > 0.5
    for annotation in annotations:
        page_index = nested_source.file_names.index(annotation.source.file_name)
        source_boxes, source_labels = nested_source.layouts.page(page_index)
        assert list(annotation.source.box) in source_boxes[source_labels == annotation.label].tolist()


def test_nested_regions_are_replaced_from_other_pages(nested_renderer, nested_source):
    annotations = render_page(nested_renderer, *nested_source.layouts.page(0)).annotations
    assert len({annotation.source.file_name for annotation in annotations}) >= 3


@pytest.mark.parametrize("has_source", [False, True])
def test_container_of_typeset_regions_is_drawn_around_them(nested_source, tmp_path, has_source):
    layouts = nested_source.layouts.take([0, 1])
    kinds = {"question": "paragraph", "answer": "list"}
    render_settings = RenderSettings(typeset=dict.fromkeys(kinds, 1), content_kinds=kinds)
    source = nested_source.take([0, 1]) if has_source else None
    render(layouts, tmp_path, source, render_settings, executor=SerialExecutor())
    pages = read_dataset(tmp_path)
    rates = compute_containment_rates(pages.layouts.with_classes(NESTED_CLASSES))
    assert (rates[:AREA, BLOCK:] == [[1, 1], [1, 1], [0, 1]]).all()
    classes = read_render_summary(tmp_path).classes
    assert (classes["answer"].kind, classes["answer"].typeset, classes["answer"].cropped) == ("list", 8, 0)
    assert classes["block"].without_content == 8


@settings(max_examples=12)
@given(seed=SEEDS)
def test_unlabeled_text_surrounds_regions_and_no_old_region_remains(dense_renderer, dense_source, seed):
    boxes, labels = sample_layout(dense_source, seed)
    labels = np.random.default_rng(seed).permutation(labels)
    boxes[:, 1::2] = boxes[::-1, 1::2].copy()  # the background's regions are elsewhere
    pixels, annotations = render_page(dense_renderer, boxes, labels, index=seed)
    assert len(annotations) == len(boxes)
    assert_colored_ink_is_labeled(pixels, annotations)
    rendered_boxes = np.array([annotation.box for annotation in annotations])
    assert not (compute_color_mask(pixels, BLACK) & create_box_mask(rendered_boxes, PAGE_SIZE, -1)).any()
    expected_fraction = measure_unlabeled_ink(dense_source).mean()
    assert compute_unlabeled_ink_fraction(pixels, rendered_boxes) == pytest.approx(expected_fraction, rel=0.2)


def test_text_is_not_typeset_where_it_is_background_unless_requested(
    create_renderer, dense_renderer, dense_source
):
    assert [policy.typeset_fraction for policy in dense_renderer.class_policies] == [0, 0]
    renderer = create_renderer(
        dense_source.take([0, 1]),
        classes=DENSE_CLASSES,
        default_typeset_fraction=0.85,
        content_kinds={"c1": "heading"},
    )
    assert [policy.typeset_fraction for policy in renderer.class_policies] == [0.85, 0]


def test_class_without_ink_is_rendered_as_blank_paper(dense_source, tmp_path):
    source = dense_source.take([0, 1])
    boxes, labels = source.layouts.page(0)
    pages = [(np.vstack([boxes, (40, 775, 300, 795)]), [*labels, 2]), source.layouts.page(1)]
    source = replace(
        source, layouts=Layouts.from_pages(pages, PAGE_SIZE, (*DENSE_CLASSES, "gap")), words=None
    )
    layouts = Layouts.from_pages([([(215, 300, 385, 400)], [2])], PAGE_SIZE, source.layouts.classes)
    render(
        layouts, tmp_path, source, RenderSettings(default_typeset_fraction=0.85), executor=SerialExecutor()
    )
    page = read_dataset(tmp_path)
    assert len(page.layouts.boxes) == 1
    assert page.load_image(0)[create_box_mask(page.layouts.boxes, PAGE_SIZE, -1)].min() > 230
    assert read_render_summary(tmp_path).classes["gap"].not_typeset_because == "its boxes contain no ink"


def test_crop_content_kind_requires_a_source(create_renderer):
    with pytest.raises(InputError, match="requires a source"):
        create_renderer(content_kinds={"c1": "crop"})
