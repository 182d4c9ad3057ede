"""Tests of headlines, advertisements, pictures and figures."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from layoutsynth.render.image_ops import find_ink_rect
from layoutsynth.render.typeset.canvas import Canvas
from layoutsynth.render.typeset.content.display_kinds import DISPLAY_KINDS
from layoutsynth.render.typeset.content.registry import KINDS
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.fonts import find_category_families
from layoutsynth.render.typeset.page_style import sample_page_style
from layoutsynth.render.typeset.text_generator import TextGenerator

EM = 8
MARGIN = 2 * EM
KIND_NAMES = [kind.name for kind in DISPLAY_KINDS]


def draw_kind(name, size, seed, *, custom_words=(), allows_color=True):
    rng = Random(seed)
    style = sample_page_style(
        page_size=(800, 1000),
        paragraph_boxes=[],
        font_families=find_category_families("serif"),
        source_style=None,
        mathematical_probability=0,
        rng=rng,
    )
    style = replace(style, em=EM, allows_color_figures=allows_color)
    canvas = Canvas(*size, margin=MARGIN)
    text_generator = TextGenerator(list(custom_words), False, rng)
    context = TypesetContext(
        canvas=canvas,
        style=style,
        text_generator=text_generator,
        rng=rng,
        em=EM,
        max_height=size[1],
        alignment=0,
    )
    KINDS[name].draw(context)
    return canvas, canvas.to_pixels(style.tone_curve)


@pytest.mark.parametrize("name", KIND_NAMES)
def test_ink_spans_the_box_without_overflow(name):
    for seed in range(4):
        _, pixels = draw_kind(name, (140, 100), seed)
        left, top, right, bottom = np.array(find_ink_rect(pixels, 250)) - MARGIN
        assert min(left, top, 140 - right, 100 - bottom) >= -EM / 2
        assert (right - left) * (bottom - top) > 0.4 * 140 * 100


@pytest.mark.parametrize("name", [*KIND_NAMES, "figure"])
@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 3), (90, 30)])
def test_same_seed_gives_same_pixels_at_extreme_sizes(name, size):
    np.testing.assert_array_equal(draw_kind(name, size, 0)[1], draw_kind(name, size, 0)[1])


@pytest.mark.parametrize("name", sorted(set(KIND_NAMES) - {"stamp"}))
def test_monochrome_style_gives_gray_pixels(name):
    for seed in range(3):
        _, pixels = draw_kind(name, (120, 90), seed, allows_color=False)
        assert not np.ptp(np.atleast_3d(pixels), axis=2).any()


def test_headline_does_not_split_words():
    words = ["extraordinarily", "incomprehensible"]
    canvas, _ = draw_kind("headline", (70, 90), 0, custom_words=words)
    assert {word[0].lower() for word in canvas.words} <= set(words)
    assert canvas.words
