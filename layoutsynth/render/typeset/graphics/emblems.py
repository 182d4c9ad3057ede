"""Draw ornaments, logos, stamps and drop capitals."""

import cv2
import numpy as np

from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics.drawings import create_line_sketch, paste_line_art
from layoutsynth.render.typeset.graphics.frames import draw_outline
from layoutsynth.render.typeset.graphics.lettering import (
    Typeface,
    draw_display_line,
    generate_line,
    rasterize_word,
    sample_typeface,
)
from layoutsynth.render.typeset.graphics.rectangle import Rectangle
from layoutsynth.render.typeset.graphics.sketch import UNIT_CIRCLE, Sketch, parse_points, paste_image
from layoutsynth.render.typeset.graphics.textures import generate_fractal_noise
from layoutsynth.render.typeset.page_style import ACCENT_COLORS

STAMP_COLORS = ((200, 30, 40), (200, 30, 40), (40, 50, 160), (100, 50, 150), (40, 40, 40))
STAMP_SIZE_PIXELS = 160
DROP_CAPITAL_LETTERS = "ABCDEFGHLMNOPRSTUVW"


def draw_ornament(context: TypesetContext, box: Rectangle) -> None:
    """Draw a divider, a headpiece band or a vignette, each with mirror symmetry."""
    rng = context.rng
    sketch = create_line_sketch(context, box)
    height, width = sketch.pixels.shape
    if box.height < 1.5 * context.em and rng.random() < 0.6:
        sketch.draw_polygon([(0, 0.5), (0.44, rng.uniform(0.3, 0.5)), (0.44, 0.6)], 0)
        sketch.draw_polygon(parse_points("45,50 50,0 55,50 50,100"), rng.choice([0, 255]))
    elif sketch.aspect_ratio > 3 and rng.random() < 0.45:
        tile_height = max(2, height // rng.choice([1, 1, 2]))
        tile_width = min(width, tile_height)
        _draw_scrollwork(sketch.with_viewport(Rectangle(0, 0, tile_width, tile_height)), 4)
        tile = sketch.pixels[:tile_height, :tile_width]
        sketch.pixels[:] = cv2.copyMakeBorder(
            tile, 0, height - tile_height, 0, width - tile_width, cv2.BORDER_REFLECT
        )
    else:
        is_tapered = sketch.aspect_ratio < 3 or rng.random() < 0.3
        _draw_scrollwork(sketch.crop(0, 0, 0.5, 1), rng.randint(14, 30), is_tapered=is_tapered)
        if not is_tapered and rng.random() < 0.5:
            draw_outline(context, box, 1)
            if rng.random() < 0.4:
                np.invert(sketch.pixels, out=sketch.pixels)
    sketch.pixels[:, width - width // 2 :] = sketch.pixels[:, : width // 2][:, ::-1]
    paste_line_art(context, sketch, box)


def draw_logo(context: TypesetContext, box: Rectangle) -> None:
    """Draw a symbol, a wordmark, both side by side, or a wordmark on a banner."""
    rng = context.rng
    color = rng.choice(ACCENT_COLORS) if context.style.allows_color_figures else (30, 30, 30)
    typeface = sample_typeface(rng, condensed_probability=0.1)
    context.canvas.ink_color = rng.choice([color, None])
    if box.width < 1.8 * box.height:
        _draw_symbol(context, box.crop_to_aspect_ratio(1), color)
        return
    if rng.random() < 0.25:
        context.canvas.get_background_view(*box)[:] = color
        box = box.inset(0.18 * box.height)
    elif rng.random() < 0.8:
        _draw_symbol(context, box._replace(right=box.left + box.height), color)
        box = box._replace(left=box.left + 1.15 * box.height)
    if rng.random() < 0.5:
        draw_display_line(context, typeface, box.crop(0, 0.72, 1, 0.95), ALIGN_LEFT)
        box = box.crop(0, 0, 1, 0.7)
    draw_display_line(context, typeface, box.crop(0, 0.15, 1, 0.85), ALIGN_LEFT, max_stretch=1.4)


def draw_stamp(context: TypesetContext, box: Rectangle) -> None:
    rng = context.rng
    aspect_ratio = float(np.clip(box.width / box.height, 0.5, 4))
    is_round = aspect_ratio < 1.6 and rng.random() < 0.8
    typeface = sample_typeface(rng, {"sans": 2, "serif": 2, "slab": 1}, uppercase_probability=1)
    size = STAMP_SIZE_PIXELS
    coverage = np.zeros((size, size if is_round else round(size * aspect_ratio)), np.uint8)
    height, width = coverage.shape
    if is_round:
        # The ring is a straight strip of text, mapped from polar to Cartesian coordinates.
        strip = np.zeros((size // 2, 3 * size), np.uint8)
        strip[1 : rng.randint(3, 6)] = 255
        strip[27:29] = rng.choice([0, 255, 255])
        _fill_with_text(context, typeface, strip[9:23])
        coverage = cv2.warpPolar(
            np.rot90(strip, -1).copy(),
            (size, size),
            (size / 2, size / 2),
            size / 2,
            cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR,
        )
        y, x = np.ogrid[:size, :size]
        coverage[np.hypot(x - size / 2, y - size / 2) > size / 2 - 2] = 0
        _fill_with_text(context, typeface, coverage[68:92, 38:122])
    else:
        cv2.rectangle(coverage, (4, 4), (width - 5, height - 5), (255,), rng.randint(3, 8))
        for row in np.array_split(coverage[18:-12, 18:-18], rng.randint(1, 3)):
            _fill_with_text(context, typeface, row[4:-10])
    padded = np.pad(coverage, size // 2)
    center = padded.shape[1] / 2, padded.shape[0] / 2
    rotation = cv2.getRotationMatrix2D(center, rng.gauss(0, 30 if is_round else 6), 1)
    rotated = cv2.warpAffine(padded, rotation, padded.shape[::-1])
    x0, y0, width, height = cv2.boundingRect(rotated)
    pressure = generate_fractal_noise(
        np.random.default_rng(rng.getrandbits(64)), (height, width), frequency=4, persistence=0.85
    )
    opacity = rotated[y0 : y0 + height, x0 : x0 + width] * (rng.uniform(1.3, 2.2) * pressure).clip(0.15, 1)
    absorption = 1 - np.array(rng.choice(STAMP_COLORS), np.float32) / 255
    pixels = (255 - opacity[..., None] * absorption).astype(np.uint8)
    paste_image(context, cv2.blur(pixels, (2, 2)), box)


def draw_drop_capital(context: TypesetContext) -> None:
    rng = context.rng
    canvas = context.canvas
    box = Rectangle(0, 0, canvas.width, canvas.height)
    typeface = Typeface(context.style.body_family.regular)
    if rng.random() < 0.5:
        typeface = sample_typeface(rng, {"serif": 4, "blackletter": 2, "slab": 0.5})
    if box.height > 3 * context.em and rng.random() < 0.6:
        sketch = create_line_sketch(context, box)
        _draw_scrollwork(sketch, rng.randint(14, 30))
        if rng.random() < 0.4:
            sketch.pixels[:] = (255 - sketch.pixels) // 4 * 3
        paste_line_art(context, sketch, box)
        draw_outline(context, box, rng.choice([1, 2]))
        box = box.inset(rng.uniform(0.12, 0.22) * box.min_side)
    elif context.style.allows_color_figures:
        canvas.ink_color = context.style.accent_color
    glyph = rasterize_word(typeface, rng.choice(DROP_CAPITAL_LETTERS), 1.4 * box.height)
    coverage = cv2.resize(glyph.coverage, (max(1, int(box.width)), max(1, int(box.height))))
    canvas.draw_bitmap(glyph._replace(coverage=coverage, left=0, top=0), box.left, box.top)


def _draw_scrollwork(sketch: Sketch, scroll_count: int, *, is_tapered: bool = False) -> None:
    """Scatter spirals with leaves. Tapered scrollwork fills the left half of an inverted triangle."""
    rng = sketch.rng
    progress = np.linspace(0, 1, 22)[:, None]
    radius = min(0.45, 0.7 * (sketch.aspect_ratio / scroll_count) ** 0.5)
    radii = np.array([min(0.45, radius / sketch.aspect_ratio), radius])
    for index in range(scroll_count):
        x = (index + 0.5) / scroll_count
        y = rng.random() * (x if is_tapered else 1)
        center = radii * (0.8, 1) + (x, y) * (1 - radii * (1, 2))
        angles = rng.uniform(0, 2 * np.pi) + rng.choice([-10, 10]) * progress
        spiral = center + radii * (1 - 0.85 * progress) * np.hstack([np.cos(angles), np.sin(angles)])
        sketch.draw_strokes([spiral], width=sketch.outline_width)
        for node in spiral[2::9]:
            sketch.draw_blob(
                node + UNIT_CIRCLE[::4] * radii * 0.35, rng.choice([0, 150, 255]), 0.12 * radii.min()
            )


def _draw_symbol(context: TypesetContext, box: Rectangle, color: tuple[int, int, int]) -> None:
    rng = context.rng
    sketch = create_line_sketch(context, box)
    star = UNIT_CIRCLE * np.resize([0.5, rng.uniform(0.25, 0.45)], (len(UNIT_CIRCLE), 1)) + 0.5
    shield = parse_points("5,0 95,0 95,55 78,85 50,100 22,85 5,55")
    outline = rng.choice([star, shield, *(0.5 + 0.5 * UNIT_CIRCLE[::step] for step in (1, 1, 4, 6))])
    sketch.draw_polygon(outline, 0)
    variant = rng.random()
    if variant < 0.6:
        sketch.draw_polygon(0.5 + (outline - 0.5) * rng.uniform(0.6, 0.9), 255)
    if variant < 0.35:
        _draw_scrollwork(sketch.crop(0.2, 0.2, 0.8, 0.8), 5)
    ink = cv2.cvtColor(sketch.pixels, cv2.COLOR_GRAY2RGB)
    paste_image(context, np.maximum(ink, np.array(color, np.uint8)), box)
    if variant >= 0.35:
        initials = context.text_generator.expand_template(rng.choice(["{initial}", "{initial}{initial}"]))
        draw_display_line(
            context,
            sample_typeface(rng, uppercase_probability=1),
            box.crop(0.27, 0.3, 0.73, 0.7),
            text=initials,
        )


def _fill_with_text(context: TypesetContext, typeface: Typeface, target: np.ndarray) -> None:
    """Overwrite the coverage array `target` with one line of text."""
    height, width = target.shape
    text = generate_line(context, typeface, max(4, width / typeface.compute_em(height)))
    coverage = rasterize_word(typeface, text, height).coverage
    if coverage.size:
        target[:] = cv2.resize(coverage, (width, height))
