"""Draw the small body text of newspapers from a pool of rasterized lines.

A broadsheet has over a thousand lines. Typesetting each of them would take ten times as long as other pages.
"""

import math

import numpy as np

from layoutsynth.render.typeset.canvas import Canvas
from layoutsynth.render.typeset.content.text import iterate_body_runs
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.glyph_cache import GlyphBitmap
from layoutsynth.render.typeset.line_breaking import draw_lines

POOL_LINE_COUNT = 28
PARAGRAPH_END_PROBABILITY = 0.14
IDENTITY_TONE_CURVE = np.arange(256, dtype=np.uint8)  # Makes `Canvas.to_pixels` return the coverage.


class DenseText:
    """The line pools of one page, one for each column width and font size."""

    def __init__(self) -> None:
        self._pools: dict[tuple[int, float], np.ndarray] = {}

    def draw_paragraphs(self, context: TypesetContext) -> None:
        """Draw a run of short indented paragraphs."""
        canvas = context.canvas
        rng = context.rng
        key = canvas.width, context.em
        if key not in self._pools:
            self._pools[key] = _rasterize_lines(context)
        pool = self._pools[key]
        paragraph_indent = math.ceil(context.em)
        indent = paragraph_indent
        for baseline in context.compute_baselines(context.em, context.style.leading):
            is_last = indent == 0 and rng.random() < PARAGRAPH_END_PROBABILITY
            right = round(rng.uniform(0.15, 0.95) * canvas.width) if is_last else canvas.width
            coverage = pool[rng.randrange(POOL_LINE_COUNT), :, indent:right]
            canvas.draw_bitmap(GlyphBitmap(coverage, top=-round(context.em)), indent, baseline)
            indent = paragraph_indent if is_last else 0


def _rasterize_lines(context: TypesetContext) -> np.ndarray:
    """Return the coverage `(POOL_LINE_COUNT, H, W)` of lines whose baseline is one em below the top."""
    em = context.em
    line_height = math.ceil(1.5 * em)
    canvas = Canvas(context.canvas.width, POOL_LINE_COUNT * line_height, margin=2)
    draw_lines(
        canvas,
        iterate_body_runs(context, context.style.body_family, em),
        [index * line_height + round(em) for index in range(POOL_LINE_COUNT)],
        is_justified=context.style.is_justified,
    )
    coverage = canvas.to_pixels(IDENTITY_TONE_CURVE)[
        canvas.margin : -canvas.margin, canvas.margin : -canvas.margin
    ]
    return coverage.reshape(POOL_LINE_COUNT, line_height, canvas.width)
