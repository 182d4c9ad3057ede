"""Draw maps with coasts, rivers, borders, roads, place names and a legend."""

import cv2
import numpy as np

from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics.drawings import create_line_sketch, paste_line_art
from layoutsynth.render.typeset.graphics.frames import draw_outline
from layoutsynth.render.typeset.graphics.lettering import draw_display_line, sample_typeface
from layoutsynth.render.typeset.graphics.rectangle import Rectangle
from layoutsynth.render.typeset.graphics.sketch import Sketch
from layoutsynth.render.typeset.graphics.textures import generate_fractal_noise

WATER_COLOR = (170, 205, 230)
LAND_COLORS = ((240, 232, 200), (205, 225, 180), (245, 245, 240))
MAX_TOWN_COUNT = 45


def draw_map(context: TypesetContext, box: Rectangle) -> None:
    rng = context.rng
    has_color = context.style.allows_color_figures and rng.random() < 0.7
    sketch = create_line_sketch(context, box, has_color=has_color)
    _draw_terrain(sketch)
    town_count = int(np.clip(box.width * box.height / context.em**2 / rng.uniform(22, 55), 4, MAX_TOWN_COUNT))
    towns = sketch.numpy_rng.uniform(0.03, (0.85, 0.95), (town_count, 2))
    _draw_routes(sketch, towns)
    legend_left = rng.choice([0.03, 0.65])
    legend_top = rng.choice([0.03, 0.79])
    legend_corners = legend_left, legend_top, legend_left + 0.32, legend_top + 0.18
    has_legend = rng.random() < 0.6
    if has_legend:
        sketch.draw_rectangle(legend_corners, 255, (1, 1, 1))
    paste_line_art(context, sketch, box)

    typefaces = [sample_typeface(rng, {"serif": 1, "sans": 1}) for _ in range(2)]
    for x, y in towns.tolist():
        anchor = box.crop(x + 0.015, y, 0.99, 1)
        label, _ = anchor.split_top(context.em * rng.choice([0.65, 0.7, 0.8, 1.1]))
        name = context.text_generator.expand_template("{Surname}")
        typeface = rng.choice(typefaces)
        draw_display_line(
            context, typeface, label, ALIGN_LEFT, text=name.upper() if typeface.is_uppercase else name
        )
    if has_legend:
        legend = box.crop(*legend_corners).crop(0.08, 0.12, 0.92, 0.88)
        for line in legend.split_rows(3, 0.15 * legend.height):
            draw_display_line(context, typefaces[0], line)
    if rng.random() < 0.9:
        draw_outline(context, box, rng.choice([1, 2]))
    if rng.random() < 0.3:
        draw_outline(context, box.inset(4), 1)


def _draw_terrain(sketch: Sketch) -> None:
    rng = sketch.rng
    height, width = sketch.pixels.shape[:2]
    noise = generate_fractal_noise(
        sketch.numpy_rng, (height // 2, width // 2), frequency=rng.randint(3, 5), persistence=0.5
    )
    elevation = cv2.resize(noise, (width, height))
    sea_level = rng.uniform(0.15, 0.55)
    if sketch.pixels.ndim == 3:
        sketch.pixels[:] = rng.choice(LAND_COLORS)
        sketch.pixels[elevation < sea_level] = WATER_COLOR
    else:
        sketch.pixels[elevation < sea_level] = rng.choice([255, 200, 170, 120])
    for level in sea_level + rng.choice([-0.025, 0.15]) * np.arange(rng.randint(1, 3)):
        contours, _ = cv2.findContours(
            (elevation < level).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        cv2.drawContours(sketch.pixels, contours, -1, (0, 0, 0), 1)


def _draw_routes(sketch: Sketch, towns: np.ndarray) -> None:
    """Draw roads between neighboring `towns`, meandering rivers, a dashed border and a graticule."""
    rng = sketch.rng
    neighbors = np.linalg.norm(towns[:, None] - towns, axis=2).argsort(axis=1)[:, 1 : rng.randint(2, 4)]
    roads = np.linspace(towns[:, None], towns[neighbors], 5, axis=2).reshape(-1, 5, 2)
    sketch.draw_strokes(roads + sketch.numpy_rng.normal(0, 0.004, roads.shape))
    for town in towns:
        sketch.draw_ellipse(
            town, (0.007 / sketch.aspect_ratio**0.5, 0.007 * sketch.aspect_ratio**0.5), rng.choice([0, 255])
        )
    headings = sketch.numpy_rng.uniform(0, 2 * np.pi, (6, 1)) + sketch.numpy_rng.normal(
        0, 0.25, (6, 60)
    ).cumsum(axis=1)
    steps = 0.02 * np.stack([np.cos(headings), np.sin(headings)], axis=2)
    paths = sketch.numpy_rng.random((6, 1, 2)) + steps.cumsum(axis=1)
    sketch.draw_strokes(paths[2:] + sketch.numpy_rng.normal(0, 0.004, paths[2:].shape))
    sketch.draw_strokes(paths[1].reshape(-1, 2, 2), width=2)
    sketch.draw_strokes(paths[:1], width=rng.randint(1, 5))
    if rng.random() < 0.3:
        positions = np.linspace(0, 1, rng.randint(4, 8))
        meridians = np.array([[(x, 0), (x, 1)] for x in positions])
        sketch.draw_strokes(np.vstack([meridians, meridians[..., ::-1]]), 60)
