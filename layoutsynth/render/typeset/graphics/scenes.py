"""Arrange subjects into scenes."""

from collections.abc import Callable

import numpy as np

from layoutsynth.render.typeset.graphics import subjects
from layoutsynth.render.typeset.graphics.sketch import UNIT_CIRCLE, Sketch

type DrawScene = Callable[[Sketch], None]

SKY_HUE = (0.78, 0.92, 1.1)
OBJECT_ASPECT_RATIOS: dict[DrawScene, float] = {
    subjects.draw_person: 0.4,
    subjects.draw_bust: 0.8,
    subjects.draw_vessel: 0.5,
    subjects.draw_plant: 0.8,
    subjects.draw_cabinet: 0.9,
    subjects.draw_building: 1.2,
    subjects.draw_machine: 1.3,
    subjects.draw_animal: 1.4,
    subjects.draw_vehicle: 1.9,
}


def draw_landscape(sketch: Sketch) -> None:
    rng = sketch.rng
    horizon = rng.uniform(0.3, 0.65)
    is_line_art = sketch.outline_width > 0
    sketch.draw_rectangle(
        (-0.1, -0.1, 1.1, 1.1), rng.choice([255, 215]) if is_line_art else rng.uniform(150, 235), SKY_HUE
    )
    for center in sketch.numpy_rng.uniform(0, (1, horizon), (3, 2)):
        sketch.draw_blob(center + UNIT_CIRCLE * (0.18, 0.05), 255, 0.015, subjects.NEUTRAL_HUE)
    for y in np.linspace(horizon, 0.85, 3):
        heights = y + sketch.numpy_rng.normal(0, rng.uniform(0.003, 0.025), 30).cumsum()
        ridge = np.stack([np.linspace(-0.02, 1.02, 30), heights], axis=1)
        level = rng.uniform(150, 280) if is_line_art else rng.uniform(50, 170)
        sketch.draw_polygon([*ridge, (1.1, 1.1), (-0.1, 1.1)], level, subjects.FOLIAGE_HUE)
    sketch.crop(0, horizon, 1, 1).draw_scribbles(140, (0.02, 0), 50)
    population: list[Callable] = rng.choice(
        [[subjects.draw_tree], [subjects.draw_building], [subjects.draw_tree, *OBJECT_ASPECT_RATIOS]]
    )
    for base in np.sort(sketch.numpy_rng.uniform(horizon + 0.1, 0.98, rng.randint(2, 7))):
        draw_subject = rng.choice(population)
        if draw_subject is subjects.draw_bust:
            continue
        height = base * rng.uniform(0.3, 0.75)
        radius = height * OBJECT_ASPECT_RATIOS.get(draw_subject, 0.8) / sketch.aspect_ratio / 2
        x = rng.random()
        draw_subject(sketch.crop(x - radius, base - height, x + radius, base))


def draw_interior(sketch: Sketch) -> None:
    """Draw a floor and a few rectangles that suggest doors, windows and furniture."""
    rng = sketch.rng
    sketch.draw_rectangle((-0.1, rng.uniform(0.6, 0.85), 1.1, 1.1), max(sketch.sample_level(), 90))
    for _ in range(rng.randint(1, 5)):
        x = rng.uniform(-0.1, 0.9)
        y = rng.uniform(-0.1, 0.5)
        sketch.draw_rectangle(
            (x, y, x + rng.uniform(0.1, 0.3), y + rng.uniform(0.2, 0.5)), sketch.sample_level()
        )


def draw_group(sketch: Sketch) -> None:
    rng = sketch.rng
    draw_interior(sketch)
    height = rng.uniform(0.55, 1.4)
    radius = 0.21 * height / sketch.aspect_ratio
    count = int(np.clip(rng.uniform(0.4, 0.8) / radius, 1, 9))
    for index in rng.sample(range(count), count):
        x = (index + rng.uniform(0.3, 0.7)) / count
        top = max(0.95 - height, 0.04) + rng.uniform(0, 0.12)
        subjects.draw_person(sketch.crop(x - radius, top, x + radius, top + height))


def draw_portraits(sketch: Sketch) -> None:
    count = int(np.clip(round(sketch.aspect_ratio), 1, 5))
    for column in sketch.viewport.split_columns(count, 0):
        cell = sketch.with_viewport(column)
        radius = sketch.rng.uniform(0.36, 0.46) / max(cell.aspect_ratio, 0.5)
        x = sketch.rng.uniform(0.44, 0.56)
        subjects.draw_bust(
            cell.crop(x - radius, sketch.rng.uniform(0, 0.08), x + radius, sketch.rng.uniform(1, 1.2))
        )


def draw_objects(sketch: Sketch) -> None:
    """Draw one object, or a row or column of them, without a background."""
    rng = sketch.rng
    cells = sketch.viewport.split_columns(int(np.clip(sketch.aspect_ratio / 1.2, 1, 6)), 0)
    if sketch.aspect_ratio < 0.25:
        cells = sketch.viewport.split_rows(3, 0)
    for cell in cells:
        aspect_ratio = cell.width / cell.height
        weights = [
            min(ratio / aspect_ratio, aspect_ratio / ratio) ** 4 for ratio in OBJECT_ASPECT_RATIOS.values()
        ]
        draw_subject = rng.choices(list(OBJECT_ASPECT_RATIOS), weights)[0]
        left, right = rng.sample([0.03, 0.97], 2)  # The reverse order mirrors the subject.
        draw_subject(sketch.with_viewport(cell.crop(left, 0.02, right, 0.98)))


def draw_cartoon(sketch: Sketch) -> None:
    """Draw characters with large heads in the lower part, which leaves space for speech balloons."""
    rng = sketch.rng
    if rng.random() < 0.6:
        draw_interior(sketch)
    sketch.crop(0, 0.85, 1, 1).draw_scribbles(25, (0.04, 0))
    count = int(np.clip(rng.uniform(1.5, 3) * sketch.aspect_ratio, 1, 5))
    for index in range(count):
        x = (index + rng.uniform(0.35, 0.65)) / count
        top = rng.uniform(0.2, 0.5)
        radius = min(0.45, (1 - top) * rng.uniform(0.26, 0.4) / sketch.aspect_ratio)
        subjects.draw_person(sketch.crop(x - radius, top, x + radius, 0.96), rng.uniform(0.22, 0.34))
