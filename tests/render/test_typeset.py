import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layoutsynth.core.boxes import compute_pairwise_iou
from layoutsynth.errors import InputError
from layoutsynth.render.image_ops import INK_THRESHOLD, WHITE, to_grayscale
from layoutsynth.render.typeset import typesetter
from layoutsynth.render.typeset.content import figures
from layoutsynth.render.typeset.content.registry import KINDS, find_kind_by_name
from layoutsynth.render.typeset.fitting import CONTENT_THRESHOLD
from layoutsynth.render.typeset.fonts import FONT_DIRECTORY
from tests.render.support import PAGE_SIZE, compute_mask_bounds, create_box_mask, random_pages, render_page

LABELS_BY_KIND = {kind: label for label, kind in enumerate(KINDS)}
# A group keeps its padding around its children, so its box is not tight.
CONTENT_LABELS = np.flatnonzero([not kind.is_group for kind in KINDS.values()])
KINDS_WITH_LINE_ART = ("table", "field", "checkbox", "options", "signature", "headline", "drop-capital")
DEFAULT_BOX_SIZE_POINTS = (240, 80)
TYPICAL_BOX_SIZES_POINTS = {
    "heading": (120, 11),
    "title": (400, 44),
    "drop-capital": (40, 40),
    "header": (200, 9),
    "page-number": (15, 9),
    "equation": (200, 26),
    "item": (240, 22),
    "table": (400, 160),
    "figure": (300, 200),
}


@pytest.fixture(scope="module")
def all_kinds_renderer(create_renderer):
    """Yield a renderer without unlabeled content: every kind has a class, and footnotes have no rule."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typesetter, "FOOTNOTE_RULE_PROBABILITY", 0)
        yield create_renderer(classes=tuple(KINDS))


def compute_content_mask(pixels):
    return to_grayscale(pixels) < CONTENT_THRESHOLD


def compute_unlabeled_mask(page, page_size):
    labeled_mask = create_box_mask([annotation.box for annotation in page.annotations], page_size)
    return compute_content_mask(page.pixels) & ~labeled_mask


def get_word_texts(annotation):
    return [text for text, *_ in annotation.words]


def get_word_boxes(annotation):
    return np.array([box for _, *box in annotation.words])


@settings(max_examples=80)
@given(st.data())
def test_boxes_enclose_all_ink_tightly_and_contain_their_words(all_kinds_renderer, data):
    boxes, labels, page_size = data.draw(random_pages(len(CONTENT_LABELS)))
    labels = CONTENT_LABELS[labels]
    page = render_page(all_kinds_renderer, boxes, labels, page_size, data.draw(st.integers(0, 10**6)))
    assert not compute_unlabeled_mask(page, page_size).any()
    grayscale = to_grayscale(page.pixels)
    content_mask = compute_content_mask(page.pixels)
    for annotation in page.annotations:
        x0, y0, x1, y1 = annotation.box
        assert 0 <= x0 < x1 <= page_size[0]
        assert 0 <= y0 < y1 <= page_size[1]
        content_box = compute_mask_bounds(content_mask & create_box_mask([annotation.box], page_size))
        assert np.abs(content_box - annotation.box).max() <= 0.007 * max(page_size)
        for text, left, top, right, bottom in annotation.words:
            assert text.isprintable()
            assert " " not in text
            assert x0 <= left < right <= x1
            assert y0 <= top < bottom <= y1
            assert grayscale[int(top) : int(bottom) + 1, int(left) : int(right) + 1].min() < WHITE


@pytest.mark.parametrize("pixels_per_point", [1, 2.6])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_fills_a_typical_box(all_kinds_renderer, kind, pixels_per_point):
    width, height = TYPICAL_BOX_SIZES_POINTS.get(kind, DEFAULT_BOX_SIZE_POINTS)
    box = np.array([60, 100, 60 + width, 100 + height]) * pixels_per_point
    page_size = round(612 * pixels_per_point), round(792 * pixels_per_point)
    pages = [
        render_page(all_kinds_renderer, [box], [LABELS_BY_KIND[kind]], page_size, index) for index in range(5)
    ]
    rendered_boxes = np.array([page.annotations[0].box for page in pages])
    assert compute_pairwise_iou(rendered_boxes, box[None]).mean() > 0.8
    if not KINDS[kind].is_image and kind not in KINDS_WITH_LINE_ART:
        for pixels, (annotation,) in pages:
            word_mask = create_box_mask(get_word_boxes(annotation), page_size)
            assert to_grayscale(pixels)[~word_mask].min() >= INK_THRESHOLD


@pytest.mark.parametrize(
    "draw_panel", [*figures.PLOT_WEIGHTS, *figures.IMAGE_WEIGHTS, *figures.DIAGRAM_WEIGHTS]
)
def test_each_panel_type_renders_at_any_aspect_ratio(all_kinds_renderer, monkeypatch, draw_panel):
    monkeypatch.setattr(figures, "_sample_panel_type", lambda weights, rng: draw_panel)
    typical_box = (100, 100, 400, 320)
    boxes = [(20, 20, 590, 80), (20, 100, 80, 700), typical_box, (100, 400, 160, 460)]
    annotations = render_page(all_kinds_renderer, boxes, [LABELS_BY_KIND["figure"]] * len(boxes)).annotations
    assert len(annotations) == len(boxes)
    assert compute_pairwise_iou(np.array([annotations[2].box]), np.array([typical_box])) > 0.75


@pytest.mark.parametrize(("classes", "expects_ink"), [(("text",), True), (("text", "Page-header"), False)])
def test_unlabeled_headers_are_drawn_only_without_a_header_class(create_renderer, classes, expects_ink):
    renderer = create_renderer(classes=classes)
    for index in range(4):
        pixels = render_page(renderer, [(60, 100, 540, 700)], [0], index=index).pixels
        min_margin_level = min(pixels[:90].min(), pixels[710:].min())
        assert (min_margin_level < INK_THRESHOLD) == expects_ink


def test_footnote_rule_is_above_its_box_unless_it_would_overlap_another(all_kinds_renderer, monkeypatch):
    monkeypatch.setattr(typesetter, "FOOTNOTE_RULE_PROBABILITY", 1)
    labels = [LABELS_BY_KIND["footnote"], LABELS_BY_KIND["paragraph"]]

    def find_unlabeled_rows(paragraph_bottom):
        page = render_page(
            all_kinds_renderer, [(60, 700, 540, 730), (60, 500, 540, paragraph_bottom)], labels
        )
        return np.flatnonzero(compute_unlabeled_mask(page, PAGE_SIZE).any(axis=1)).tolist()

    (rule_row,) = find_unlabeled_rows(paragraph_bottom=660)
    assert 690 < rule_row < 700
    assert not find_unlabeled_rows(paragraph_bottom=700)


def test_abutting_paragraphs_have_a_line_gap_and_a_marked_start(create_renderer):
    renderer = create_renderer(classes=("text",))
    boxes = [(60, 100, 300, 203), (60, 203, 300, 290)]
    for index in range(6):
        upper, lower = render_page(renderer, boxes, [0, 0], index=index).annotations
        assert get_word_boxes(upper)[:, 3].max() < get_word_boxes(lower)[:, 1].min()
        is_indented = get_word_boxes(lower)[0, 0] > 65
        has_run_in_heading = any(text.endswith((".", ":")) for text in get_word_texts(lower)[1:3])
        assert is_indented or has_run_in_heading


def test_narrow_caption_and_adjacent_table_are_rotated(create_renderer):
    caption_box = (80, 100, 91, 700)
    table_box = (100, 100, 400, 700)
    pixels, annotations = render_page(
        create_renderer(classes=("text", "table")), [caption_box, table_box], [0, 1]
    )
    for annotation in annotations:
        long_word_boxes = [box for text, *box in annotation.words if len(text) > 5]
        assert long_word_boxes
        assert all(y1 - y0 > x1 - x0 for x0, y0, x1, y1 in long_word_boxes)
    caption_word_boxes = get_word_boxes(annotations[0])
    word_tops = caption_word_boxes[:, 1]
    assert word_tops[0] > word_tops[-1]
    outside_words = create_box_mask([caption_box], PAGE_SIZE) & ~create_box_mask(
        caption_word_boxes, PAGE_SIZE
    )
    assert to_grayscale(pixels)[outside_words].min() >= INK_THRESHOLD


def test_caption_label_is_constant_within_a_page_and_varies_between_pages(create_renderer):
    renderer = create_renderer(classes=("caption",))
    boxes = [(60, y, 540, y + 30) for y in (100, 300, 500)]
    all_label_names = set()
    for index in range(6):
        captions = render_page(renderer, boxes, [0, 0, 0], index=index).annotations
        label_names = {get_word_texts(caption)[0] for caption in captions}
        assert len(label_names) == 1
        all_label_names |= label_names
    assert len(all_label_names) > 1


def test_text_below_a_figure_is_a_caption_without_a_caption_class(create_renderer):
    boxes = [(60, 100, 540, 300), (60, 310, 540, 340)]
    _, caption = render_page(create_renderer(classes=("figure", "text")), boxes, [0, 1]).annotations
    assert get_word_texts(caption)[0].lower().startswith("fig")


@pytest.mark.parametrize(
    ("class_names", "expected_kinds"),
    [
        ("figure_title paragraph_title author_list table_text", "caption heading author table"),
        ("text title list table figure", "paragraph title list table figure"),
        ("Formula List-item Page-footer Picture Section-header", "equation item footer figure heading"),
        (
            "References table_caption pageNum body Footnotes",
            "reference caption page-number paragraph footnote",
        ),
    ],
)
def test_class_names_map_to_content_kinds(class_names, expected_kinds):
    assert [find_kind_by_name(name) for name in class_names.split()] == expected_kinds.split()


def test_custom_text_and_fonts_are_used(create_renderer, tmp_path):
    text_path = tmp_path / "text.txt"
    filler_words = " ".join(f"ж{index}" for index in range(20))
    text_path.write_text("один два три 漢 " + filler_words, "utf-8-sig")
    font_path = tmp_path / "CUSTOM.TTF"
    shutil.copy(FONT_DIRECTORY / "sans-round-bold.ttf", font_path)
    renderer = create_renderer(classes=("text",), text_path=text_path, font_paths=[tmp_path])
    (annotation,) = render_page(renderer, [(60, 100, 540, 200)], [0]).annotations
    words = set(get_word_texts(annotation))
    assert {"один", "два", "три"} <= words
    assert "漢" not in words
    assert [family.bold for family in renderer.typeset_resources.font_families] == [str(font_path)]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("\N{DESERET CAPITAL LETTER LONG I}".encode(), "no font has glyphs"),
        ("café".encode("latin-1"), "not UTF-8"),
        (b" \n", "contains no words"),
        (None, "cannot be read"),
    ],
)
def test_invalid_text_file_raises_input_error(create_renderer, tmp_path, content, expected_message):
    text_path = tmp_path / "text.txt"
    if content:
        text_path.write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        create_renderer(text_path=text_path)


@pytest.mark.parametrize(
    ("content", "expected_message"), [(b"not a font", "not a TrueType"), (None, "found no font")]
)
def test_invalid_font_path_raises_input_error(create_renderer, tmp_path, content, expected_message):
    font_path = tmp_path / "font.ttf"
    if content:
        font_path.write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        create_renderer(font_paths=[font_path])
