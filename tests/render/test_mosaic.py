"""Checks of mosaic annotations against the rendered pixels."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.formats import read_dataset
from layoutsynth.render.image_ops import INK_THRESHOLD, to_grayscale
from layoutsynth.render.mosaic.ranking import MAX_IMAGE_SCALE, MAX_TEXT_SCALE
from tests.render.support import (
    BOX_PADDING,
    CLASS_COLORS,
    CROWD_COLOR,
    FIGURE,
    GLYPH_SIZE,
    HEADING,
    PAGE_NUMBER_AREA,
    PAGE_SIZE,
    PARAGRAPH,
    compute_color_mask,
    compute_mask_bounds,
    create_box_mask,
    create_source,
    random_pages,
    render_page,
)


@pytest.fixture(scope="module")
def renderer(create_renderer, source):
    return create_renderer(source)


@settings(max_examples=60)
@given(page=random_pages(class_count=3))
def test_all_ink_is_annotated_and_every_annotation_is_tight(renderer, page):
    boxes, labels, size = page
    pixels, annotations = render_page(renderer, boxes, labels, size)
    assert not compute_color_mask(pixels, CROWD_COLOR).any()
    for label, color in enumerate(CLASS_COLORS):
        ink = compute_color_mask(pixels, color)
        class_boxes = [annotation.box for annotation in annotations if annotation.label == label]
        assert not (ink & ~create_box_mask(class_boxes, size)).any()
        max_scale = size[0] / PAGE_SIZE[0] * (MAX_IMAGE_SCALE if label == FIGURE else MAX_TEXT_SCALE)
        for box in class_boxes:
            assert 0 <= box[0] < box[2] <= size[0]
            assert 0 <= box[1] < box[3] <= size[1]
            box_ink = ink & create_box_mask([box], size)
            assert box_ink.any()
            assert np.abs(compute_mask_bounds(box_ink) - box).max() <= BOX_PADDING * max_scale + 2
    assert all(annotation.source for annotation in annotations)
    sources = [annotation.source for annotation in annotations if annotation.box_index is not None]
    assert len(set(sources)) == len(sources)


@given(page=random_pages(class_count=2))
def test_glyphs_are_complete_and_undistorted_and_word_boxes_enclose_them(renderer, page):
    boxes, labels, size = page
    pixels, annotations = render_page(renderer, boxes, labels, size)
    ink = compute_color_mask(pixels, CLASS_COLORS[PARAGRAPH]) | compute_color_mask(
        pixels, CLASS_COLORS[HEADING]
    )
    glyph_sizes = cv2.connectedComponentsWithStats(ink.astype(np.uint8))[2][1:, 2:4]
    expected_size = GLYPH_SIZE * size[0] / PAGE_SIZE[0]
    assert (np.abs(glyph_sizes[:, 0] - glyph_sizes[:, 1]) <= 1).all()
    assert (glyph_sizes > expected_size / MAX_TEXT_SCALE - 1.5).all()
    assert (glyph_sizes < expected_size * MAX_TEXT_SCALE + 1.5).all()

    words = [word for annotation in annotations for word in annotation.words]
    assert not (ink & ~create_box_mask([word[1:] for word in words], size, margin=1)).any()
    for text, *box in words:
        x0, y0, x1, y1 = np.round(box).astype(int)
        component_count, _ = cv2.connectedComponents(ink[y0:y1, x0:x1].astype(np.uint8))
        assert component_count - 1 == int(text.removeprefix("w"))


@pytest.mark.parametrize("height", [12, 30, 200, 420])
def test_lines_are_removed_or_appended_to_match_box_height(renderer, height):
    box = 60, 100, 420, 100 + height
    (annotation,) = render_page(renderer, [box], [PARAGRAPH]).annotations
    assert np.abs(np.subtract(annotation.box, box)).max() < 12


def test_lines_are_truncated_for_box_narrower_than_any_crop(renderer):
    (annotation,) = render_page(renderer, [(60, 100, 170, 180)], [PARAGRAPH]).annotations
    assert 70 < annotation.box[2] - annotation.box[0] < 122


def test_text_nested_in_figure_is_not_occluded(renderer):
    pixels, (figure, heading) = render_page(
        renderer, [(60, 100, 460, 300), (150, 170, 300, 182)], [FIGURE, HEADING]
    )
    assert figure.box[0] < heading.box[0]
    assert heading.box[3] < figure.box[3]
    heading_mask = create_box_mask([heading.box], PAGE_SIZE)
    assert not (compute_color_mask(pixels, CLASS_COLORS[FIGURE]) & heading_mask).any()
    assert (compute_color_mask(pixels, CLASS_COLORS[HEADING]) & heading_mask).sum() > 300


def test_box_stays_empty_instead_of_repeating_a_crop(create_renderer, source):
    boxes = (60, 60, 300, 200), (60, 300, 300, 440)
    page = render_page(create_renderer(source.take([0])), boxes, [FIGURE, FIGURE])
    assert len(page.annotations) == 1


def test_source_page_number_is_drawn_unless_a_region_overlaps_it(renderer):
    page = render_page(renderer, [(60, 100, 420, 200)], [PARAGRAPH])
    assert page.pixels[PAGE_NUMBER_AREA].max() == 0
    overlapping_page = render_page(renderer, [(60, 700, 420, 790)], [PARAGRAPH])
    assert not compute_color_mask(overlapping_page.pixels, (0, 0, 0)).any()


def test_unlabeled_text_between_source_regions_is_kept(create_renderer, source):
    source = source.take([0, 2, 4])
    is_third_box = np.concatenate([np.arange(box_count) == 2 for box_count in source.layouts.counts])
    page = render_page(create_renderer(source.filter_boxes(~is_third_box)), [(60, 60, 200, 72)], [HEADING])
    assert compute_color_mask(page.pixels, CLASS_COLORS[PARAGRAPH]).sum() > 1000


def test_most_crops_are_used_and_pages_are_distinct(renderer, source):
    layouts = source.without_crowds().layouts
    pages = [render_page(renderer, *layouts.page(index % len(layouts)), index=index) for index in range(48)]
    page_sources = [tuple(annotation.source for annotation in page.annotations) for page in pages]
    assert len(set().union(*page_sources)) > 0.7 * len(layouts.labels)
    assert len(set(page_sources)) == len(pages)


def test_source_layout_does_not_reproduce_its_page(renderer, source):
    layouts = source.without_crowds().layouts
    is_original_crop = []
    for page_index in range(len(layouts)):
        boxes, labels = layouts.page(page_index)
        annotations = render_page(renderer, boxes, labels, index=page_index).annotations
        for box, annotation in zip(boxes, annotations, strict=False):
            is_original_crop.append(annotation.source.box == tuple(box))
    assert np.mean(is_original_crop) < 0.15


def test_crops_from_different_backgrounds_leave_no_seam(create_renderer):
    def create_background(page_index):
        color = 235 - 8 * page_index, 225 - 8 * page_index, 190
        shading = np.linspace(0.9, 1, PAGE_SIZE[0])[None, :, None] * color
        return shading + np.random.default_rng(page_index).normal(0, 3, (*PAGE_SIZE[::-1], 1))

    renderer = create_renderer(create_source(6, create_background))
    pixels, (annotation,) = render_page(renderer, [(60, 100, 420, 400)], [PARAGRAPH])
    brightness = to_grayscale(pixels).astype(float)
    is_background = cv2.erode((brightness > 120).astype(np.uint8), np.ones((5, 5))) > 0
    box_mask = create_box_mask([annotation.box], PAGE_SIZE)
    inside_values = brightness[box_mask & is_background]
    outside_values = brightness[np.roll(box_mask, 320, axis=0)]
    assert 150 < outside_values.mean() < 230
    assert inside_values.mean() == pytest.approx(outside_values.mean(), abs=1.5)
    assert inside_values.std() == pytest.approx(outside_values.std(), rel=0.2)


def test_light_ink_on_dark_background_is_preserved(create_renderer):
    inverted_source = create_source(2)
    for image in inverted_source.images:
        image.pixels[:] = 255 - image.pixels
    pixels, (annotation,) = render_page(create_renderer(inverted_source), [(60, 100, 420, 160)], [PARAGRAPH])
    ink = compute_color_mask(255 - pixels, CLASS_COLORS[PARAGRAPH])
    assert np.median(pixels) == 0
    assert np.abs(compute_mask_bounds(ink) - annotation.box).max() < 5


def test_plain_mosaic_stretches_nearest_crop_on_white(create_renderer, source):
    width, height = compute_sizes(source.layouts.boxes[1]).astype(int)
    boxes = [(20, 20, 20 + width, 20 + height), (20, 300, 580, 700)]
    renderer = create_renderer(source, plain_mosaic=True)
    pixels, (unscaled, stretched) = render_page(renderer, boxes, [PARAGRAPH, HEADING])
    assert [unscaled.box, stretched.box] == boxes
    x0, y0, x1, y1 = map(int, unscaled.source.box)
    source_pixels = source.load_image(source.file_names.index(unscaled.source.file_name))
    assert np.array_equal(pixels[20 : 20 + height, 20 : 20 + width], source_pixels[y0:y1, x0:x1])
    assert pixels[~create_box_mask(boxes, PAGE_SIZE)].min() == 255


def test_typeset_region_in_mosaic_has_source_padding(create_renderer, source):
    renderer = create_renderer(source, typeset={"c1": 1}, content_kinds={"c1": "paragraph"})
    boxes = (60, 100, 420, 200), (60, 300, 200, 312)
    pixels, (typeset, cropped) = render_page(renderer, boxes, [PARAGRAPH, HEADING])
    assert typeset.source is None
    assert cropped.source is not None
    gaps = compute_mask_bounds(to_grayscale(pixels)[:250] < INK_THRESHOLD) - typeset.box
    assert gaps == pytest.approx(np.array([1, 1, -1, -1]) * BOX_PADDING, abs=0.1)


def test_boxes_from_real_pages_are_as_tight_as_source_boxes(create_renderer, real_data):
    classes = "paragraph", "heading", "equation"
    papers = read_dataset(real_data("papers") / "train.json").take(range(0, 985, 20))
    renderer = create_renderer(papers, classes=classes)
    source_labels = [policy.source_label for policy in renderer.class_policies]
    layouts = papers.layouts.filter_boxes(np.isin(papers.layouts.labels, source_labels)).with_classes(classes)

    def measure_gaps(pixels, boxes):
        ink = to_grayscale(pixels) < INK_THRESHOLD
        return [
            np.abs(compute_mask_bounds(ink & create_box_mask([box], ink.shape[::-1])) - box).max()
            for box in boxes
        ]

    source_gaps = []
    rendered_gaps = []
    for page_index in range(15):
        boxes, labels = layouts.page(page_index)
        source_gaps += measure_gaps(papers.load_image(page_index), boxes)
        pixels, annotations = render_page(
            renderer, boxes, labels, tuple(layouts.sizes[page_index]), page_index
        )
        rendered_gaps += measure_gaps(pixels, [annotation.box for annotation in annotations])
    assert len(rendered_gaps) == len(source_gaps)
    assert np.percentile(rendered_gaps, 95) <= np.percentile(source_gaps, 95) + 0.5
