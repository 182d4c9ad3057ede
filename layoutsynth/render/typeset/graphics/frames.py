"""Draw the borders of advertisements and pictures."""

import numpy as np

from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics.rectangle import Rectangle


def draw_outline(context: TypesetContext, box: Rectangle, thickness: float) -> None:
    for y in (box.top, box.bottom - np.ceil(thickness)):
        context.canvas.draw_horizontal_rule(box.left, box.right, y, thickness)
    for x in (box.left, box.right - np.ceil(thickness)):
        context.canvas.draw_vertical_rule(x, box.top, box.bottom, thickness)


def draw_dashed_outline(context: TypesetContext, box: Rectangle, thickness: float, pitch: float) -> None:
    canvas = context.canvas
    dash_length = pitch * context.rng.uniform(0.45, 0.75)
    for x in np.linspace(box.left, box.right - dash_length, max(2, int(box.width / pitch))).tolist():
        for y in (box.top, box.bottom - thickness):
            canvas.draw_horizontal_rule(x, x + dash_length, y, thickness)
    for y in np.linspace(box.top, box.bottom - dash_length, max(2, int(box.height / pitch))).tolist():
        for x in (box.left, box.right - thickness):
            canvas.draw_vertical_rule(x, y, y + dash_length, thickness)


def draw_frame(context: TypesetContext, box: Rectangle) -> Rectangle:
    """Draw a single, double, dashed or patterned border inside `box`, and return the padded interior."""
    rng = context.rng
    thickness = max(1, round(min(rng.uniform(0.2, 0.7) * context.em, 0.04 * box.min_side)))
    variant = rng.random()
    if variant < 0.35:
        thickness = rng.choice([1, 1, 2])
        draw_outline(context, box, thickness)
    elif variant < 0.58:
        draw_outline(context, box, thickness)
    elif variant < 0.8:
        draw_outline(context, box, rng.choice([1, thickness]))
        box = box.inset(thickness + rng.randint(1, 3))
        thickness = 1
        draw_outline(context, box, thickness)
    else:
        draw_dashed_outline(context, box, thickness, max(4, thickness * rng.uniform(1.2, 3)))
        if rng.random() < 0.5:
            draw_outline(context, box, 1)
            draw_outline(context, box.inset(thickness), 1)
    return box.inset(thickness + min(rng.uniform(0.4, 1.3) * context.em, 0.07 * box.min_side))
