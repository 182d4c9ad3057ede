"""Render scenes as photographs: continuous tone, halftone or high contrast."""

import cv2
import numpy as np

from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics import scenes
from layoutsynth.render.typeset.graphics.frames import draw_frame, draw_outline
from layoutsynth.render.typeset.graphics.rectangle import Rectangle
from layoutsynth.render.typeset.graphics.sketch import Sketch, create_sketch, paste_image
from layoutsynth.render.typeset.graphics.textures import MAX_IMAGE_LEVEL, generate_fractal_noise

MAX_PHOTOGRAPH_SIZE_PIXELS = 300  # A larger photograph is upsampled.


def draw_photograph(context: TypesetContext, box: Rectangle) -> None:
    """Draw a rectangular, oval or cut-out photograph, sometimes with a border."""
    rng = context.rng
    variant = rng.random()
    if variant < 0.1:
        paste_image(context, render_photograph(context, box, is_cut_out=True), box)
        return
    if variant < 0.2 and not context.style.allows_color_figures:
        box = draw_frame(context, box)
    pixels = render_photograph(context, box)
    if variant > 0.88 and box.width < 1.5 * box.height:
        height, width = pixels.shape[:2]
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        pixels[x**2 + y**2 > 1] = 255
    elif rng.random() < 0.3:
        draw_outline(context, box, 1)
    paste_image(context, pixels, box)


def render_photograph(context: TypesetContext, box: Rectangle, *, is_cut_out: bool = False) -> np.ndarray:
    rng = context.rng
    has_color = context.style.allows_color_figures and rng.random() < 0.75
    scale = min(1, MAX_PHOTOGRAPH_SIZE_PIXELS / max(box.width, box.height, 1))
    sketch = create_sketch(context, box, scale=scale, outline_width=0, has_color=has_color)
    if not is_cut_out:
        sketch.draw_rectangle((-1, -1, 2, 2), rng.uniform(15, 185))
        if rng.random() < 0.5:
            _draw_clutter(sketch)
    portrait_weight = 6 if sketch.aspect_ratio < 1 else 0.7
    weights = [portrait_weight, 1, 0, 0] if is_cut_out else [portrait_weight, 0.7, 3, 3]
    draw_scene = rng.choices(
        [scenes.draw_portraits, scenes.draw_objects, scenes.draw_group, scenes.draw_landscape], weights
    )[0]
    draw_scene(sketch)
    pixels = _simulate_exposure(sketch)
    if is_cut_out:
        pixels[sketch.pixels == 255] = 255
    return pixels


def _draw_clutter(sketch: Sketch) -> None:
    """Fill the background with small shapes, which suggest foliage, a crowd or a distant street."""
    max_radius = sketch.rng.uniform(0.03, 0.15)
    for center in sketch.numpy_rng.random((30, 2)):
        corners = center + sketch.numpy_rng.uniform(-max_radius, max_radius, (4, 2))
        sketch.draw_polygon(corners, sketch.sample_level())


def _simulate_exposure(sketch: Sketch) -> np.ndarray:
    """Turn flat shapes into a photograph with irregular edges, uneven light, grain and a tone curve."""
    rng = sketch.rng
    height, width = sketch.pixels.shape[:2]
    light = generate_fractal_noise(
        sketch.numpy_rng, (height, width), frequency=rng.randint(3, 7), persistence=rng.uniform(0.55, 0.85)
    )
    detail = generate_fractal_noise(sketch.numpy_rng, (height, width), frequency=14, persistence=0.6) - 0.5
    y, x = np.indices((height, width), np.float32)
    displacement = rng.uniform(0.02, 0.07) * min(height, width) * detail
    warped = cv2.remap(
        sketch.pixels,
        x + displacement,
        y + displacement[::-1],
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    pixels = cv2.GaussianBlur(warped, (0, 0), rng.uniform(0.5, 1.2)).astype(np.float32)
    texture = rng.uniform(70, 170) * (light - 0.5) + rng.uniform(10, 70) * detail
    if pixels.ndim == 3:
        return (pixels + texture[..., None]).clip(0, MAX_IMAGE_LEVEL).astype(np.uint8)
    if rng.random() < 0.35:
        frequency = rng.uniform(1.6, 2.6)  # Of the halftone screen, in radians per pixel.
        texture += rng.uniform(10, 45) * np.sin(frequency * x) * np.sin(frequency * y)
    contrast = rng.choice([0.6, 0.8, 1, 1, 1.2, 1.5, 2.4])
    pixels = (pixels + texture - 128) * contrast + rng.uniform(85, 140)
    return pixels.clip(rng.uniform(0, 40), MAX_IMAGE_LEVEL).astype(np.uint8)
