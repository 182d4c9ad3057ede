"""A painter's-algorithm surface on which one subject can become a photograph or a line drawing."""

from dataclasses import dataclass, replace
from functools import cache
from random import Random

import cv2
import numpy as np
from numpy.typing import ArrayLike

from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics.panel import FRACTIONAL_BITS
from layoutsynth.render.typeset.graphics.rectangle import Rectangle

_CIRCLE_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
UNIT_CIRCLE = np.stack([np.cos(_CIRCLE_ANGLES), np.sin(_CIRCLE_ANGLES)], axis=1)


@dataclass(frozen=True, kw_only=True)
class Sketch:
    """A viewport on an image. Coordinates range from 0 to 1 across it, and levels from 0 (black) to 255."""

    pixels: np.ndarray  # Gray or RGB.
    viewport: Rectangle
    rng: Random
    numpy_rng: np.random.Generator
    outline_width: int  # 0 for a photograph, whose shapes have no outlines.

    def with_viewport(self, viewport: Rectangle) -> "Sketch":
        return replace(self, viewport=viewport)

    def crop(self, x0: float, y0: float, x1: float, y1: float) -> "Sketch":
        return self.with_viewport(self.viewport.crop(x0, y0, x1, y1))

    def crop_to_aspect_ratio(self, aspect_ratio: float) -> "Sketch":
        return self.with_viewport(self.viewport.crop_to_aspect_ratio(aspect_ratio))

    @property
    def aspect_ratio(self) -> float:
        return abs(self.viewport.width / self.viewport.height)

    def sample_level(self) -> float:
        """Return a fill level. Line drawings are mostly white, with some solid and some hatched areas."""
        if self.outline_width:
            return self.rng.choice([255, 255, 255, 0, self.rng.uniform(90, 210), self.rng.uniform(150, 220)])
        return self.rng.choice([self.rng.uniform(10, 70), self.rng.uniform(40, 235)])

    def draw_polygon(self, points: ArrayLike, level: float, hue: ArrayLike | None = None) -> None:
        """Fill a polygon. In an RGB image, `hue` multiplies `level`; it is random by default."""
        vertices = [self._to_fixed_point(points)]
        color = [level]
        if self.pixels.ndim == 3:
            hue = self.numpy_rng.normal(1, 0.25 if self.outline_width else 0.14, 3) if hue is None else hue
            color = np.multiply(hue, level).tolist()
        cv2.fillPoly(self.pixels, vertices, color, cv2.LINE_8, FRACTIONAL_BITS)
        if self.outline_width:
            cv2.polylines(
                self.pixels, vertices, True, (0, 0, 0), self.outline_width, cv2.LINE_8, FRACTIONAL_BITS
            )

    def draw_blob(
        self, points: ArrayLike, level: float, jitter: float = 0.015, hue: ArrayLike | None = None
    ) -> None:
        """Fill a smooth closed curve through perturbed `points`."""
        vertices = np.asarray(points) + self.numpy_rng.normal(0, jitter, np.shape(points))
        self.draw_polygon(_get_smoothing_matrix(len(vertices)) @ vertices, level, hue)

    def draw_rectangle(
        self, corners: tuple[float, float, float, float], level: float, hue: ArrayLike | None = None
    ) -> None:
        x0, y0, x1, y1 = corners
        self.draw_polygon([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], level, hue)

    def draw_ellipse(
        self, center: ArrayLike, radii: ArrayLike, level: float, hue: ArrayLike | None = None
    ) -> None:
        self.draw_polygon(UNIT_CIRCLE * radii + center, level, hue)

    def draw_strokes(self, polylines: ArrayLike, level: float = 0, width: int = 0) -> None:
        """Draw open polylines, given as an array of shape `(line_count, point_count, 2)`."""
        thickness = width or max(1, self.outline_width - 1)
        cv2.polylines(
            self.pixels,
            list(self._to_fixed_point(polylines)),
            False,
            (level,) * 3,
            thickness,
            cv2.LINE_8,
            FRACTIONAL_BITS,
        )

    def draw_scribbles(self, count: int, direction: tuple[float, float], level: float = 0) -> None:
        """Scatter short strokes along `direction`, as grass, folds, ripples or shading."""
        starts = self.numpy_rng.random((count, 1, 2))
        steps = direction * self.numpy_rng.uniform(0.3, 1, (count, 3, 1))
        steps += self.numpy_rng.normal(0, 0.2 * max(direction), steps.shape)
        self.draw_strokes(starts + steps.cumsum(axis=1) - direction, level)

    def _to_fixed_point(self, points: ArrayLike) -> np.ndarray:
        viewport = self.viewport
        positions = np.asarray(points, float) * (viewport.width, viewport.height) + viewport[:2]
        return (positions * 2**FRACTIONAL_BITS).astype(np.int32)


def create_sketch(
    context: TypesetContext, box: Rectangle, *, scale: float, outline_width: int, has_color: bool = False
) -> Sketch:
    """Return a white sketch that has `scale` pixels per pixel of `box`."""
    width = max(4, round(box.width * scale))
    height = max(4, round(box.height * scale))
    return Sketch(
        pixels=np.full((height, width, 3) if has_color else (height, width), 255, np.uint8),
        viewport=Rectangle(0, 0, width - 1, height - 1),
        rng=context.rng,
        numpy_rng=np.random.default_rng(context.rng.getrandbits(64)),
        outline_width=outline_width,
    )


def paste_image(context: TypesetContext, pixels: np.ndarray, box: Rectangle) -> None:
    """Resize a gray or RGB image to `box`, and blend it into the background. The darker value wins."""
    target = context.canvas.get_background_view(*box)
    if not target.size:
        return
    height, width = target.shape[:2]
    resized = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
    if resized.ndim == 2:
        resized = cv2.cvtColor(resized, cv2.COLOR_GRAY2RGB)
    np.minimum(target, resized, out=target)


@cache
def parse_points(path: str) -> np.ndarray:
    """Convert "x,y x,y ..." in percent to an array of unit coordinates."""
    return np.array([point.split(",") for point in path.split()], float) / 100


@cache
def _get_smoothing_matrix(vertex_count: int) -> np.ndarray:
    """Return the linear map of two iterations of Chaikin's corner cutting on a closed polygon."""
    matrix = np.eye(vertex_count)
    for _ in range(2):
        successors = np.roll(matrix, -1, axis=0)
        pairs = [0.75 * matrix + 0.25 * successors, 0.25 * matrix + 0.75 * successors]
        matrix = np.stack(pairs, axis=1).reshape(-1, vertex_count)
    return matrix
