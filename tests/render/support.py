"""A synthetic source in which each class has its own color, so that labels can be checked against pixels.

Glyphs are squares, which makes any change of aspect ratio measurable.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.render.image_ops import to_rgb

CLASSES = ("c1", "c2", "c3")  # names that imply no content kind
PARAGRAPH = 0
HEADING = 1
FIGURE = 2
CLASS_COLORS = (200, 0, 0), (0, 200, 0), (0, 0, 200)
CROWD_COLOR = (200, 0, 200)
COLOR_TOLERANCE = 90
SOURCE_PAGE_COUNT = 12

# Lengths are in pixels.
PAGE_SIZE = 600, 800
PAGE_NUMBER_AREA = np.s_[770:778, 296:304]
MARGIN = 60
GLYPH_SIZE = 8
GLYPH_ADVANCE = 11
WORD_GAP = 6
LINE_PITCH = 18
BOX_PADDING = 2


@dataclass(frozen=True)
class ArrayImage:
    pixels: np.ndarray

    def load(self, size):
        return self.pixels

    def read_content(self):
        return self.pixels.tobytes()


class SourceRegion(NamedTuple):
    box: tuple
    label: int
    words: list | None


def draw_text_block(page, rng, origin, width, line_count, label, color=None):
    """Draw words whose text gives their glyph count, such as `w3`."""
    x0, y0 = origin
    words = []
    for line_index in range(line_count):
        x = x0
        y = y0 + line_index * LINE_PITCH
        while (glyph_count := min(rng.integers(2, 7), (x0 + width - x) // GLYPH_ADVANCE)) > 0:
            for glyph_x in range(x, x + glyph_count * GLYPH_ADVANCE, GLYPH_ADVANCE):
                page[y : y + GLYPH_SIZE, glyph_x : glyph_x + GLYPH_SIZE] = color or CLASS_COLORS[label]
            words.append((f"w{glyph_count}", x, y, glyph_x + GLYPH_SIZE, y + GLYPH_SIZE))
            x += glyph_count * GLYPH_ADVANCE + WORD_GAP
    x1 = max(word[3] for word in words)
    y1 = words[-1][4]
    return SourceRegion(add_padding(x0, y0, x1, y1), label, words)


def add_padding(x0, y0, x1, y1):
    return x0 - BOX_PADDING, y0 - BOX_PADDING, x1 + BOX_PADDING, y1 + BOX_PADDING


def draw_source_page(rng, has_nested_heading):
    """Return the pixels and the regions. The last region is a crowd, and the page number is unlabeled."""
    page = np.full((PAGE_SIZE[1], PAGE_SIZE[0], 3), 255, np.uint8)
    page[PAGE_NUMBER_AREA] = 0
    column_width = int(rng.choice([230, 360, 480]))
    regions = []
    y = MARGIN
    for label in (HEADING, PARAGRAPH, PARAGRAPH, HEADING, PARAGRAPH):
        width = rng.integers(60, column_width) if label == HEADING else column_width
        line_count = 1 if label == HEADING else rng.integers(2, 7)
        regions.append(draw_text_block(page, rng, (MARGIN, y), width, line_count, label))
        y = regions[-1].box[3] + 14
    figure_right = MARGIN + rng.integers(160, 400)
    figure_bottom = y + rng.integers(100, 180)
    page[y:figure_bottom, MARGIN:figure_right] = CLASS_COLORS[FIGURE]
    regions.append(SourceRegion(add_padding(MARGIN, y, figure_right, figure_bottom), FIGURE, None))
    if has_nested_heading:
        page[y + 30 : y + 50, 74:190] = 255
        regions.append(draw_text_block(page, rng, (80, y + 36), 100, 1, HEADING))
    crowd = draw_text_block(page, rng, (MARGIN, 700), column_width, 2, PARAGRAPH, CROWD_COLOR)
    return page, [*regions, crowd._replace(words=None)]


def create_source(page_count=SOURCE_PAGE_COUNT, create_background=None):
    """Return a labeled corpus. `create_background(page_index)` returns the RGB background of a page."""
    rng = np.random.default_rng(0)
    pages = []
    images = []
    words = []
    is_crowd = []
    for page_index in range(page_count):
        pixels, regions = draw_source_page(rng, has_nested_heading=page_index % 2 == 1)
        if create_background:
            pixels = (pixels / 255 * create_background(page_index)).astype(np.uint8)
        images.append(ArrayImage(pixels))
        pages.append(([region.box for region in regions], [region.label for region in regions]))
        words += [region.words for region in regions]
        is_crowd += [region is regions[-1] for region in regions]
    return Corpus(
        layouts=Layouts.from_pages(pages, PAGE_SIZE, CLASSES),
        file_names=[f"page-{page_index}.png" for page_index in range(page_count)],
        documents=[None] * page_count,
        images=images,
        crowd=np.array(is_crowd),
        words=np.fromiter(words, object),
    )


@st.composite
def random_pages(draw, class_count):
    """Generate boxes, labels and a page size. Boxes may overlap, nest, be very thin, or leave the page."""
    page_size = draw(st.sampled_from([PAGE_SIZE, (612, 792), (450, 500), (900, 1000)]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    box_count = rng.integers(0, 12)
    origins = rng.uniform(-0.03, 0.85, (box_count, 2))
    sizes = np.exp(rng.uniform(np.log([0.03, 0.006]), np.log([1.1, 0.7]), (box_count, 2)))
    boxes = np.hstack([origins, origins + sizes]) * (page_size * 2)
    return boxes, rng.integers(class_count, size=box_count), page_size


def render_page(renderer, boxes, labels, size=PAGE_SIZE, index=0):
    """Render one page without JPEG compression."""
    return renderer.render_page(index, np.array(boxes, float).reshape(-1, 4), np.array(labels, int), size)


def create_box_mask(boxes, size, margin=0):
    mask = np.zeros(size[::-1], bool)
    for x0, y0, x1, y1 in boxes:
        left, top = np.floor([x0 - margin, y0 - margin]).clip(0).astype(int)
        mask[top : int(np.ceil(y1 + margin)), left : int(np.ceil(x1 + margin))] = True
    return mask


def compute_mask_bounds(mask):
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask.any(axis=0))
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def compute_color_mask(pixels, color):
    is_close = np.abs(to_rgb(pixels).astype(np.int16) - np.int16(color)) < COLOR_TOLERANCE
    return is_close[..., 0] & is_close[..., 1] & is_close[..., 2]
