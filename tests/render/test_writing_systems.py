from itertools import cycle, groupby, pairwise

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, features

from layoutsynth.errors import InputError
from layoutsynth.render.image_ops import WHITE
from layoutsynth.render.typeset.canvas import Canvas
from layoutsynth.render.typeset.fonts import FONT_DIRECTORY, find_category_families, find_font_families
from layoutsynth.render.typeset.glyph_cache import get_font, rasterize_text
from layoutsynth.render.typeset.line_breaking import TextRun, draw_lines
from layoutsynth.render.typeset.pseudo_text import PSEUDO_SCRIPTS, generate_pseudo_words
from layoutsynth.render.typeset.shaping import shape_word
from layoutsynth.render.typeset.system_fonts import find_system_font
from layoutsynth.render.typeset.text_generator import read_words
from layoutsynth.render.typeset.writing_systems import split_by_direction, split_words
from tests.render.support import render_page

LATIN_FONT_PATH = str(FONT_DIRECTORY / "serif-news-regular.ttf")
EM = 20
LINE_PITCH = 40
CANVAS_WIDTH = 400
CANVAS_MARGIN = 20
HEBREW_WORDS = "שלום", "עולם", "ספר"
PERSIAN_WORD = "\N{ZERO WIDTH NON-JOINER}".join(["می", "خواهم"])
JAPANESE_TEXT = "彼は「ちょっと待って、コーヒーを買う。」と言った。"

requires_system_fonts = pytest.mark.skipif(
    not all(map(find_system_font, "بשकகক漢あ한")),
    reason="needs fonts such as Debian's fonts-noto-core and fonts-wqy-microhei",
)


def typeset_words(words, line_count=1, width=CANVAS_WIDTH, end_punctuation="", **options):
    """Return the lines of repeated `words`, each as a list of `(text, x0, x1)` in logical order."""
    canvas = Canvas(width, line_count * LINE_PITCH, CANVAS_MARGIN)
    runs = cycle([TextRun(word, get_font(LATIN_FONT_PATH, EM)) for word in words])
    baselines = [EM + index * LINE_PITCH for index in range(line_count)]
    draw_lines(canvas, runs, baselines, end_punctuation=end_punctuation, **options)
    canvas.to_pixels(np.arange(256, dtype=np.uint8))
    lines = groupby(canvas.words, key=lambda word: (word[4] - CANVAS_MARGIN) // LINE_PITCH)
    return [
        [(text, x0 - CANVAS_MARGIN, x1 - CANVAS_MARGIN) for text, x0, _, x1, _ in line] for _, line in lines
    ]


def crop_to_ink(coverage):
    x, y, width, height = cv2.boundingRect((coverage > 127).astype(np.uint8))
    return coverage[y : y + height, x : x + width]


@requires_system_fonts
@pytest.mark.skipif(not features.check("raqm"), reason="needs Pillow with libraqm")
@pytest.mark.parametrize(
    "word", ["السلام", "مُحَمَّد", "عام٢٠٢٤", PERSIAN_WORD, "שָׁלוֹם", "क्षत्रिय", "हिन्दी", "কোর্ট", "கொண்டு", "น้ำ"]
)
def test_shaped_word_matches_raqm(word):
    em = 120
    font_path = find_system_font(word[0])
    reference = Image.new("L", (8 * em, 3 * em))
    reference_font = ImageFont.FreeTypeFont(font_path, em, layout_engine=ImageFont.Layout.RAQM)
    ImageDraw.Draw(reference).text((em, 2 * em), word, fill=WHITE, font=reference_font, anchor="ls")
    expected = crop_to_ink(np.asarray(reference))
    actual = crop_to_ink(rasterize_text(get_font(LATIN_FONT_PATH, em), word).coverage)
    # Pillow hints the outlines, which moves edges by a pixel or two.
    assert np.abs(np.subtract(actual.shape, expected.shape)).max() <= 3
    actual = cv2.resize(actual, expected.shape[::-1])
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.85


@requires_system_fonts
@pytest.mark.parametrize(
    ("words", "expected_visual_order"),
    [
        (HEBREW_WORDS, [2, 1, 0]),
        (("שלום", "12", "34", "עולם"), [3, 2, 1, 0]),
        (("שלום", "New", "York", "7", "עולם"), [4, 1, 2, 3, 0]),
        (("Considerable", "שלום", "עולם", "words"), [0, 2, 1, 3]),
    ],
)
def test_words_follow_bidirectional_order(words, expected_visual_order):
    first_line, _ = typeset_words(words, line_count=2)
    left_edges = [x0 for _, x0, _ in first_line[: len(words)]]
    assert np.argsort(left_edges).tolist() == expected_visual_order


@requires_system_fonts
def test_right_to_left_paragraph_is_indented_and_aligned_on_the_right():
    first_line, last_line = typeset_words(HEBREW_WORDS, line_count=2, indent=30, last_line_fraction=0.5)
    assert first_line[0][2] == pytest.approx(CANVAS_WIDTH - 30, abs=3)
    assert last_line[0][2] == pytest.approx(CANVAS_WIDTH, abs=3)
    assert last_line[-1][1] >= CANVAS_WIDTH / 2


@pytest.mark.parametrize(
    ("word", "expected_parts"),
    [
        ("GPU,", [("GPU,", False)]),
        ("ב-3.5%,", [("ב-", True), ("3.5%", False), (",", True)]),
        ("وWi-Fi.", [("و", True), ("Wi-Fi", False), (".", True)]),
    ],
)
def test_word_is_split_by_direction(word, expected_parts):
    assert split_by_direction(word) == expected_parts


def test_cjk_punctuation_stays_with_its_character():
    assert split_words("他说“GPU很快”。 An 「例」") == ["他", "说", "“GPU", "很", "快”。", "An", "「例」"]


@requires_system_fonts
@pytest.mark.parametrize("width", range(100, 200, 18))
def test_japanese_lines_follow_kinsoku_without_spaces(width):
    lines = typeset_words(split_words(JAPANESE_TEXT), line_count=8, width=width)[:-1]
    line_texts = ["".join(text for text, _, _ in line) for line in lines]
    assert (JAPANESE_TEXT * 8).startswith("".join(line_texts))
    assert not any(text[0] in "、。」ーっょ" or text[-1] == "「" for text in line_texts)
    character_width = get_font(LATIN_FONT_PATH, EM).measure_width("彼")
    for line, text in zip(lines, line_texts, strict=True):
        assert line[-1][2] <= len(text) * character_width + 1


@pytest.mark.parametrize(("end_punctuation", "expects_fragments"), [(".", True), ("", False)])
def test_words_are_split_in_sentences_but_not_in_headings(end_punctuation, expects_fragments):
    words = ["regional", "a", "telecommunications", "minister"]
    lines = typeset_words(words, line_count=6, width=130, is_justified=True, end_punctuation=end_punctuation)
    assert len(lines) == 6
    assert any(text not in words for line in lines[:-1] for text, _, _ in line) == expects_fragments


@requires_system_fonts
@pytest.mark.parametrize("script_name", PSEUDO_SCRIPTS)
def test_text_in_each_script_fills_a_paragraph(create_renderer, tmp_path, script_name):
    words = generate_pseudo_words(script_name)
    assert all(glyph.glyph_id for word in words[:300] for glyph in shape_word(LATIN_FONT_PATH, word).glyphs)
    text_path = tmp_path / "text.txt"
    text_path.write_text(" ".join(words), "utf-8")
    box = 60, 100, 540, 300
    (annotation,) = render_page(
        create_renderer(classes=("text",), text_path=text_path), [box], [0]
    ).annotations
    assert annotation.box == pytest.approx(box, abs=10)
    assert np.mean([text in words for text, *_ in annotation.words]) > 0.9
    steps = [second[1] - first[1] for first, second in pairwise(annotation.words)]
    assert (np.median(steps) < 0) == (script_name in ("arabic", "hebrew"))


def test_font_paths_must_cover_the_text(create_renderer, tmp_path):
    text_path = tmp_path / "text.txt"
    text_path.write_text(" ".join(HEBREW_WORDS), "utf-8")
    with pytest.raises(InputError, match="no font has glyphs"):
        create_renderer(text_path=text_path, font_paths=[LATIN_FONT_PATH])


def test_text_file_keeps_joining_controls_and_drops_other_controls(tmp_path):
    text_path = tmp_path / "text.txt"
    text_path.write_text(f"{PERSIAN_WORD} a\x01b\u202e", "utf-8")
    assert read_words(text_path) == [PERSIAN_WORD, "ab"]


def test_font_category_selects_bundled_fonts_or_falls_back_to_body_fonts():
    serif_families = find_category_families("serif")
    assert all("serif-" in family.regular for family in serif_families)
    assert set(serif_families) < set(find_font_families([]))
    assert find_category_families("unknown") == find_font_families([])
