"""Render scenes as line art: drawings, woodcuts, cartoons and comic strips."""

import cv2
import numpy as np

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.fonts import find_category_families
from layoutsynth.render.typeset.graphics import scenes
from layoutsynth.render.typeset.graphics.frames import draw_outline
from layoutsynth.render.typeset.graphics.lettering import Typeface, draw_display_line, sample_typeface
from layoutsynth.render.typeset.graphics.rectangle import Rectangle
from layoutsynth.render.typeset.graphics.sketch import UNIT_CIRCLE, Sketch, create_sketch, paste_image

MAX_LINE_ART_SIZE_PIXELS = 560
MAX_SUPERSAMPLING_FACTOR = 2
MAX_OBJECT_SIZE_EMS = 24  # A larger drawing is usually a scene, which has more detail.


def create_line_sketch(context: TypesetContext, box: Rectangle, *, has_color: bool = False) -> Sketch:
    scale = min(MAX_SUPERSAMPLING_FACTOR, MAX_LINE_ART_SIZE_PIXELS / max(box.width, box.height, 1))
    outline_width = context.rng.choice([1, 2, 2]) if scale > 1.3 else 1
    return create_sketch(context, box, scale=scale, outline_width=outline_width, has_color=has_color)


def paste_line_art(
    context: TypesetContext, sketch: Sketch, box: Rectangle, *, is_engraved: bool = False
) -> None:
    """Convert the gray levels of `sketch` to hatching, and paste it. An engraving is shaded all over."""
    rng = context.rng
    pixels = sketch.pixels
    if pixels.ndim == 2:
        height, width = pixels.shape
        phases = sketch.numpy_rng.random((height // 24 + 2, width // 24 + 2), np.float32)
        noise = cv2.resize(phases, (width, height))
        slope = rng.choice([0, 0.5, -0.7, 1])
        phase = np.arange(height, dtype=np.float32)[:, None] + slope * np.arange(width, dtype=np.float32)
        phase = phase / rng.uniform(3.2, 6) + rng.uniform(0.2, 1.5) * noise
        screen = 20 + 215 * (phase - np.floor(phase))
        if is_engraved:
            screen += 130 * noise[::-1]
        pixels = cv2.compare(pixels, cv2.convertScaleAbs(screen), cv2.CMP_GE)
    paste_image(context, cv2.GaussianBlur(pixels, (3, 3), 0.55), box)


def draw_object_drawing(context: TypesetContext, box: Rectangle) -> None:
    has_color = context.style.allows_color_figures and context.rng.random() < 0.4
    sketch = create_line_sketch(context, box, has_color=has_color)
    scenes.draw_objects(sketch)
    paste_line_art(context, sketch, box)


def draw_drawing(context: TypesetContext, box: Rectangle) -> None:
    rng = context.rng
    variant = rng.random()
    object_probability = 0.12 if box.min_side > MAX_OBJECT_SIZE_EMS * context.em else 0.42
    if variant < object_probability:
        draw_object_drawing(context, box)
    elif variant < object_probability + 0.15:
        _draw_cartoon_panel(context, box, has_color=False, has_border=rng.random() < 0.7)
    else:
        sketch = create_line_sketch(context, box)
        rng.choice([scenes.draw_landscape, scenes.draw_landscape, scenes.draw_group, scenes.draw_portraits])(
            sketch
        )
        paste_line_art(context, sketch, box, is_engraved=rng.random() < 0.5)
        if rng.random() < 0.6:
            draw_outline(context, box, rng.choice([1, 2]))


def draw_comic(context: TypesetContext, box: Rectangle) -> None:
    rng = context.rng
    em = context.em
    if box.height > 9 * em and rng.random() < 0.6:
        title, box = box.split_top(em * rng.uniform(1.6, 2.4))
        typeface = sample_typeface(rng)
        draw_display_line(context, typeface, title.crop(0, 0, 0.65, 0.7), ALIGN_LEFT)
        draw_display_line(
            context,
            typeface,
            title.crop(0.78, 0.2, 1, 0.7),
            text=context.text_generator.expand_template("By {Surname}"),
        )
    panel_size = min(box.min_side, em * rng.uniform(12, 22))
    gap = min(rng.choice([0, 0.3, 0.6]) * em, 0.1 * panel_size)
    has_color = context.style.allows_color_figures and rng.random() < 0.5
    has_border = rng.random() < 0.88
    for row in box.split_rows(min(5, max(1, round(box.height / panel_size))), gap):
        column_count = max(1, min(6, round(row.width / panel_size * rng.uniform(0.8, 1.2))))
        for panel in row.split_columns(column_count, gap):
            _draw_cartoon_panel(context, panel, has_color=has_color, has_border=has_border)


def _draw_cartoon_panel(
    context: TypesetContext, box: Rectangle, *, has_color: bool, has_border: bool
) -> None:
    rng = context.rng
    sketch = create_line_sketch(context, box, has_color=has_color)
    scenes.draw_cartoon(sketch)
    balloons = []
    for left in rng.sample([0.02, 0.52], rng.randint(1, 2)):
        corners = left, 0.02, left + rng.uniform(0.36, 0.46), rng.uniform(0.2, 0.38)
        balloon = sketch.crop(*corners)
        outline = 0.5 + 0.5 * np.sign(UNIT_CIRCLE) * np.abs(UNIT_CIRCLE) ** 0.6
        outline[6] = rng.uniform(0.3, 0.7), 1.4  # The lowest vertex becomes the tail.
        balloon.draw_polygon(outline, 255, (1, 1, 1))
        balloons.append(box.crop(*corners).crop(0.12, 0.16, 0.88, 0.84))
    paste_line_art(context, sketch, box)
    typeface = Typeface(rng.choice(find_category_families("handwriting")).bold, is_uppercase=True)
    for text_box in balloons:
        line_count = max(1, min(4, round(text_box.height / (0.85 * context.em))))
        for line in text_box.split_rows(line_count, 0.3 * text_box.height / line_count):
            draw_display_line(context, typeface, line, ALIGN_CENTER)
    if has_border:
        draw_outline(context, box, 1)
