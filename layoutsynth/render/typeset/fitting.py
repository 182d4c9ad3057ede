"""Draw the content of one slot at the largest font size at which it fits."""

from dataclasses import dataclass
from random import Random

import numpy as np

from layoutsynth.render.image_ops import Rect, crop_view, drop_redundant_channels, find_ink_rect
from layoutsynth.render.region import RenderedRegion
from layoutsynth.render.slots import Slot
from layoutsynth.render.typeset.canvas import Canvas
from layoutsynth.render.typeset.context import DrawContent, TypesetContext, clamp_font_size
from layoutsynth.render.typeset.page_style import PageStyle
from layoutsynth.render.typeset.text_generator import TextGenerator
from layoutsynth.render.word_boxes import WordBoxes

FONT_SCALE_FALLBACKS = (1, 0.96, 0.88, 0.75, 0.6)  # Tried in order until the content fits.
MIN_EM_PIXELS = 3
CONTENT_THRESHOLD = 250  # A darker pixel is content, which includes light shading.


@dataclass(frozen=True)
class ContentFitter:
    style: PageStyle
    text_generator: TextGenerator
    rng: Random

    def fit_content(self, draw_content: DrawContent, slot: Slot) -> RenderedRegion | None:
        """Draw at decreasing font sizes until the ink fits `slot.max_bounds`."""
        width, height = slot.size
        max_width, max_height = slot.max_size
        for font_scale in FONT_SCALE_FALLBACKS:
            em = self.style.em * font_scale
            if clamp_font_size(em, height, max_height) < MIN_EM_PIXELS:
                break
            # Rules and images do not scale with the font, so a retry also shrinks the canvas.
            inset = 0
            if font_scale < 1:
                inset = round((1 - font_scale) * 0.2 * min(self.style.em, width, height) + 0.4)
            canvas = Canvas(max(1, width - 2 * inset), max(1, height - inset), margin=round(2 * em))
            context = TypesetContext(
                canvas=canvas,
                style=self.style,
                text_generator=self.text_generator,
                rng=self.rng,
                em=em,
                max_height=max_height - inset,
                alignment=slot.alignment,
            )
            draw_content(context)
            pixels = drop_redundant_channels(canvas.to_pixels(self.style.tone_curve))
            content_rect = find_ink_rect(pixels, CONTENT_THRESHOLD)
            if content_rect is None:
                continue
            pixels = crop_view(pixels, content_rect)
            content_height, content_width = pixels.shape[:2]
            if content_width > max_width or content_height > max_height or find_ink_rect(pixels) is None:
                continue
            content_left, content_top, _, _ = content_rect
            min_x, _, max_x, _ = slot.max_bounds
            x = slot.box[0] + inset + content_left - canvas.margin
            x = max(min_x, min(x, max_x - content_width))
            _, y = slot.compute_origin(content_width, content_height)
            words = WordBoxes.from_words(canvas.words).transform(-content_left, -content_top)
            return RenderedRegion(pixels, (0, 0, content_width, content_height), words=words, x=x, y=y)
        return None

    def fit_rotated_content(self, draw_content: DrawContent, slot: Slot) -> RenderedRegion | None:
        """Fit the content to the transposed slot, and rotate it by 90 degrees counterclockwise."""
        transposed_slot = Slot(
            label=slot.label, box=_transpose_rect(slot.box), max_bounds=_transpose_rect(slot.max_bounds)
        )
        upright = self.fit_content(draw_content, transposed_slot)
        if upright is None or upright.words is None:
            return None
        pixels = np.rot90(upright.pixels).copy()
        height, width = pixels.shape[:2]
        # The rotation maps the box (x0, y0, x1, y1) to (y0, height - x1, y1, height - x0).
        words = upright.words._replace(boxes=upright.words.boxes[:, [1, 2, 3, 0]])
        words = words.transform(0, height, scale_y=-1)
        x, y = slot.compute_origin(width, height)
        return RenderedRegion(pixels, (0, 0, width, height), words=words, x=x, y=y)


def _transpose_rect(rect: Rect) -> Rect:
    x0, y0, x1, y1 = rect
    return y0, x0, y1, x1
