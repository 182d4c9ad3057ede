"""Draw lines of display type at any size and width.

Words are rasterized at a few reference sizes and resized, so arbitrary sizes do not miss the glyph cache.
"""

from itertools import islice
from random import Random
from typing import NamedTuple

import cv2

from layoutsynth.render.slots import ALIGN_CENTER
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.fonts import find_category_families
from layoutsynth.render.typeset.glyph_cache import GlyphBitmap, get_font, rasterize_text
from layoutsynth.render.typeset.graphics.rectangle import Rectangle
from layoutsynth.render.typeset.text_generator import capitalize_first

REFERENCE_SIZES_PIXELS = (16, 64)
CAPITAL_HEIGHT_EMS = 0.72
MIXED_CASE_HEIGHT_EMS = 0.94
EXTRA_WORD_SPACING_EMS = 0.08
MIN_LINE_HEIGHT_PIXELS = 2
MAX_REJECTED_WORD_COUNT = 5
MAX_WORD_COUNT = 80
DISPLAY_CATEGORY_WEIGHTS = {
    "serif": 8,
    "sans": 5,
    "display": 5,
    "condensed": 2,
    "slab": 2,
    "handwriting": 0.7,
    "blackletter": 0.4,
}
MIXED_CASE_CATEGORIES = ("handwriting", "blackletter")


class Typeface(NamedTuple):
    path: str
    x_scale: float = 1
    is_uppercase: bool = False

    def measure_width_ems(self, text: str) -> float:
        font = get_font(self.path, REFERENCE_SIZES_PIXELS[0])
        width_ems = font.measure_width(text) / font.em + EXTRA_WORD_SPACING_EMS * text.count(" ")
        return width_ems * self.x_scale

    def compute_em(self, line_height: float) -> float:
        return line_height / (CAPITAL_HEIGHT_EMS if self.is_uppercase else MIXED_CASE_HEIGHT_EMS)


def sample_typeface(
    rng: Random,
    category_weights: dict[str, float] = DISPLAY_CATEGORY_WEIGHTS,
    *,
    uppercase_probability: float = 0.45,
    condensed_probability: float = 0.3,
) -> Typeface:
    category = rng.choices(list(category_weights), list(category_weights.values()))[0]
    family = rng.choice(find_category_families(category))
    path = rng.choices([family.bold, family.regular, family.italic], [7, 2, 1.5])[0]
    is_condensed = category != "condensed" and rng.random() < condensed_probability
    is_uppercase = category not in MIXED_CASE_CATEGORIES and rng.random() < uppercase_probability
    return Typeface(path, rng.uniform(0.55, 0.85) if is_condensed else rng.uniform(0.92, 1.08), is_uppercase)


def generate_line(context: TypesetContext, typeface: Typeface, width_ems: float) -> str:
    """Return whole words that fill `width_ems`, or one short word if none fits."""
    words: list[str] = []
    rejected_words: list[str] = []
    for token in islice(context.text_generator.iterate_words(), MAX_WORD_COUNT):
        word = token.strip(".,;:()[]")
        is_stop_word = word.isascii() and len(word) < 4 and context.rng.random() < 0.7
        if not word or is_stop_word or not word.isprintable():
            continue
        word = word.upper() if typeface.is_uppercase else capitalize_first(word)
        word_width = typeface.measure_width_ems(word + " ")
        if word_width <= width_ems:
            words.append(word)
            width_ems -= word_width
        else:
            rejected_words.append(word)
        if len(rejected_words) > MAX_REJECTED_WORD_COUNT or (words and width_ems < 1):
            break
    return " ".join(words) or min(rejected_words, key=len, default="")


def rasterize_word(typeface: Typeface, word: str, em: float) -> GlyphBitmap:
    small_size, large_size = REFERENCE_SIZES_PIXELS
    font = get_font(typeface.path, small_size if em <= 1.15 * small_size else large_size)
    bitmap = rasterize_text(font, word)
    if not bitmap.coverage.size:
        return bitmap
    y_scale = em / font.em
    x_scale = y_scale * typeface.x_scale
    top = round(bitmap.top * y_scale)
    height = max(1, round(bitmap.bottom * y_scale) - top)
    width = max(1, round(bitmap.coverage.shape[1] * x_scale))
    interpolation = cv2.INTER_AREA if y_scale < 0.8 else cv2.INTER_LINEAR
    coverage = cv2.resize(bitmap.coverage, (width, height), interpolation=interpolation)
    return GlyphBitmap(coverage, left=round(bitmap.left * x_scale), top=top, text=word)


def draw_display_line(
    context: TypesetContext,
    typeface: Typeface,
    box: Rectangle,
    alignment: float = ALIGN_CENTER,
    *,
    text: str = "",
    max_stretch: float = 1.15,
) -> None:
    """Draw `text`, or generated words, as tall as `box`, and scale the line horizontally toward its width."""
    if box.min_side < MIN_LINE_HEIGHT_PIXELS:
        return
    em = typeface.compute_em(box.height)
    if context.text_generator.custom_words:
        em = min(em, box.height / MIXED_CASE_HEIGHT_EMS)  # The script may have no capitals.
    text = text or generate_line(context, typeface, 1.1 * box.width / em)
    natural_width = max(typeface.measure_width_ems(text) * em, 1)
    stretch = min(max_stretch, box.width / natural_width)
    typeface = typeface._replace(x_scale=typeface.x_scale * stretch)
    x = box.left + alignment * (box.width - stretch * natural_width)
    for word in text.split():
        context.canvas.draw_bitmap(rasterize_word(typeface, word, em), x, box.top + CAPITAL_HEIGHT_EMS * em)
        x += typeface.measure_width_ems(word + " ") * em
