"""The argument of every function that draws content."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from layoutsynth.render.typeset.canvas import Canvas
from layoutsynth.render.typeset.page_style import PageStyle
from layoutsynth.render.typeset.text_generator import TextGenerator

ASCENT_EMS = 0.76  # The distance from the top of a box to its first baseline.
MIN_LINE_PITCH_SCALE = 0.95
MAX_LINE_PITCH_SCALE = 1.07
MAX_EM_PER_BOX_HEIGHT = 1.35  # A tight box around one line can be shorter than the font size.


@dataclass(frozen=True, kw_only=True)
class TypesetContext:
    canvas: Canvas
    style: PageStyle
    text_generator: TextGenerator
    rng: Random
    em: float  # The body font size, reduced if an earlier attempt did not fit.
    max_height: int  # The limit for the height of the ink, which can exceed the height of the canvas.
    alignment: float

    def compute_baselines(self, em: float, leading: float) -> list[float]:
        """Return the y coordinate of each line, with `leading` adjusted slightly to fill the canvas."""
        baseline_span = self.canvas.height - em
        pitch = em * leading
        min_pitch = MIN_LINE_PITCH_SCALE * pitch
        max_gap_count = int((self.max_height - em - 1) / min_pitch)
        gap_count = max(0, min(round(baseline_span / pitch), max_gap_count))
        if gap_count:
            pitch = min(max(baseline_span / gap_count, min_pitch), MAX_LINE_PITCH_SCALE * pitch)
        return [ASCENT_EMS * em + line_index * pitch for line_index in range(gap_count + 1)]

    def clamp_font_size(self, em: float) -> float:
        """Return the largest font size up to `em` at which one line fits."""
        return clamp_font_size(em, self.canvas.height, self.max_height)


type DrawContent = Callable[[TypesetContext], None]


def clamp_font_size(em: float, box_height: int, max_height: int) -> float:
    """Return the largest font size up to `em` at which one line fits both heights."""
    return min(em, max_height - 1, MAX_EM_PER_BOX_HEIGHT * box_height)
