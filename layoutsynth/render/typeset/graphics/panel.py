"""Drawing primitives for one panel of a figure: antialiased shapes, images and labels."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from layoutsynth.render.slots import ALIGN_CENTER
from layoutsynth.render.typeset.canvas import Color
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.glyph_cache import get_font
from layoutsynth.render.typeset.graphics.rectangle import Rectangle

type Palette = tuple[Color, ...]

BLACK = (0, 0, 0)
WHITE = (255, 255, 255)
COLOR_PALETTES: tuple[Palette, ...] = (
    ((31, 119, 180), (255, 127, 14), (44, 160, 44), (214, 39, 40), (148, 103, 189)),
    ((0, 0, 0), (220, 20, 20), (20, 40, 220), (0, 150, 50), (200, 0, 200)),
    ((79, 129, 189), (192, 80, 77), (155, 187, 89), (128, 100, 162), (75, 172, 198)),
    ((240, 115, 105), (0, 185, 195), (125, 175, 0), (195, 125, 255), (230, 170, 0)),
)
GRAYSCALE_PALETTE: Palette = tuple((level, level, level) for level in (20, 150, 85, 200, 120))
FRACTIONAL_BITS = 4  # OpenCV takes subpixel coordinates as fixed-point integers.
ANTIALIASING_WIDTH_PIXELS = 0.8  # The width that antialiasing adds to a line.


class Panel:
    """A rectangle of a canvas, with pixel coordinates from its own top-left corner.

    Shapes are drawn on a separate layer, which is supersampled on low-resolution pages. They appear on the
    canvas after `composite_shapes`.
    """

    def __init__(
        self, context: TypesetContext, box: tuple[float, float, float, float], em: float, palette: Palette
    ) -> None:
        self.context = context
        self.box = Rectangle(*box)
        self.style = context.style
        self.text_generator = context.text_generator
        self.rng = context.rng
        self.numpy_rng = np.random.default_rng(context.rng.getrandbits(64))
        self.palette = palette
        self.em = em
        self.font = get_font(context.style.figure_family.regular, em)
        self.background = context.canvas.get_background_view(*box)
        self.height, self.width = self.background.shape[:2]
        self._canvas = context.canvas
        self._left = round(box[0])
        self._top = round(box[1])
        self._scale = 2 if context.style.pixels_per_point < 2 else 1
        self._shape_layer = np.full((self.height * self._scale, self.width * self._scale, 3), 255, np.uint8)

    @property
    def is_grayscale(self) -> bool:
        return self.palette is GRAYSCALE_PALETTE

    def composite_shapes(self) -> None:
        """Downsample the shape layer and blend it into the background. The darker value wins."""
        shapes = cv2.resize(self._shape_layer, (self.width, self.height), interpolation=cv2.INTER_AREA)
        np.minimum(self.background, shapes, out=self.background)

    def draw_polyline(
        self, points: ArrayLike, color: Color = BLACK, *, width_points: float = 0.5, is_closed: bool = False
    ) -> None:
        width_pixels = width_points * self.style.pixels_per_point * self._scale
        thickness = max(1, round(width_pixels - ANTIALIASING_WIDTH_PIXELS))
        vertices = self._to_fixed_point(points)
        cv2.polylines(
            self._shape_layer, [vertices], is_closed, color, thickness, cv2.LINE_AA, FRACTIONAL_BITS
        )

    def draw_polygon(self, points: ArrayLike, fill: Color | None, outline: Color | None = BLACK) -> None:
        if fill:
            cv2.fillPoly(
                self._shape_layer, [self._to_fixed_point(points)], fill, cv2.LINE_AA, FRACTIONAL_BITS
            )
        if outline:
            self.draw_polyline(points, outline, is_closed=True)

    def draw_rectangle(self, corners: ArrayLike, fill: Color | None, outline: Color | None = BLACK) -> None:
        x0, y0, x1, y1 = np.ravel(corners)
        self.draw_polygon([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], fill, outline)

    def draw_circles(
        self, centers: ArrayLike, radius: float, color: Color, *, is_hollow: bool = False
    ) -> None:
        fixed_radius = round(radius * self._scale * 2**FRACTIONAL_BITS)
        thickness = 1 if is_hollow else cv2.FILLED
        for center in self._to_fixed_point(centers).tolist():
            cv2.circle(
                self._shape_layer, center, fixed_radius, color, thickness, cv2.LINE_AA, FRACTIONAL_BITS
            )

    def draw_arrow(self, start: ArrayLike, end: ArrayLike) -> None:
        tail = np.asarray(start, float)
        tip = np.asarray(end, float)
        length = max(float(np.hypot(*(tail - tip))), 1)
        tip_to_base = (tail - tip) / length * 0.55 * self.em
        half_base = tip_to_base[::-1] * (0.4, -0.4)  # Perpendicular to the shaft.
        base_center = tip + tip_to_base
        self.draw_polyline([tail, tip], width_points=0.7)
        self.draw_polygon([tip, base_center + half_base, base_center - half_base], BLACK, outline=None)

    def draw_image(
        self, pixels: np.ndarray, box: tuple[float, float, float, float], interpolation: int = cv2.INTER_CUBIC
    ) -> None:
        """Resize the RGB image `pixels` to `box` and draw it on the background."""
        x0, y0, x1, y1 = map(round, box)
        target = self.background[y0:y1, x0:x1]
        if target.size:
            height, width = target.shape[:2]
            target[:] = cv2.resize(pixels, (width, height), interpolation=interpolation)

    def draw_label(self, text: str, x: float, center_y: float, alignment: float = ALIGN_CENTER) -> None:
        """Draw one line of text, unless it would extend beyond the panel."""
        text_width = self.font.measure_width(text)
        left = x - alignment * text_width
        fits_horizontally = left > -1 and left + text_width < self.width + 1
        fits_vertically = 0.35 * self.em <= center_y <= self.height - 0.45 * self.em
        if fits_horizontally and fits_vertically:
            self._canvas.draw_text(text, self.font, self._left + left, self._top + center_y + 0.35 * self.em)

    def draw_rotated_label(self, text: str, left: float, center_y: float) -> None:
        """Draw one line of text from bottom to top, unless it would extend beyond the panel."""
        if self.font.measure_width(text) < 2 * min(center_y, self.height - center_y):
            self._canvas.draw_rotated_text(text, self.font, self._left + left, self._top + center_y)

    def _to_fixed_point(self, points: ArrayLike) -> np.ndarray:
        return (np.asarray(points, float) * self._scale * 2**FRACTIONAL_BITS).astype(np.int32)


def lighten_color(color: Color, white_fraction: float) -> Color:
    red, green, blue = (round(level + (255 - level) * white_fraction) for level in color)
    return red, green, blue
