"""Draw people, buildings, plants and products, each filling the viewport of a sketch."""

import numpy as np

from layoutsynth.render.typeset.graphics.sketch import UNIT_CIRCLE, Sketch, parse_points

SKIN_HUE = (1.12, 0.92, 0.78)
HAIR_HUE = (1.15, 0.95, 0.75)
FOLIAGE_HUE = (0.85, 1.1, 0.6)
NEUTRAL_HUE = (1, 1, 1)


def draw_head(sketch: Sketch) -> None:
    rng = sketch.rng
    hair_level = rng.choice([0, 20, 45, 130])
    skin_level = 255 if sketch.outline_width else rng.uniform(120, 225)
    hair_length = rng.choice([0.36, 0.36, 0.42, 0.55])
    sketch.draw_blob(UNIT_CIRCLE[::2] * (0.5, hair_length) + (0.5, hair_length), hair_level, 0.03, HAIR_HUE)
    turn = rng.uniform(-0.12, 0.12)
    face = sketch.crop(turn / 2, 0, 1 + turn / 2, 1)
    outline = parse_points("14,22 50,14 86,22 92,55 78,90 50,104 22,90 8,55")
    face.draw_blob(outline, skin_level, 0.025, SKIN_HUE)
    features = face.crop(turn, 0, 1 + turn, 1)
    if not sketch.outline_width:
        face.draw_blob(parse_points("74,22 88,26 92,55 78,90 52,102 70,72"), 0.7 * skin_level, 0.03, SKIN_HUE)
        features.draw_blob(parse_points("53,44 62,70 40,70 52,62"), 0.6 * skin_level, hue=SKIN_HUE)
    for x in (0.33, 0.67):
        features.draw_ellipse((x, 0.48), (0.08, 0.03), 35, NEUTRAL_HUE)
        features.draw_strokes([[(x - 0.11, 0.42), (x, 0.39), (x + 0.11, 0.42)]], hair_level)
    features.draw_strokes([parse_points("52,50 58,67 46,68")], 0.3 * skin_level)
    features.draw_ellipse((0.5, 0.79), (0.15, rng.uniform(0.01, 0.04)), 70, SKIN_HUE)
    if rng.random() < 0.35:
        level = sketch.sample_level()
        sketch.draw_blob(parse_points("8,28 12,-4 50,-6 88,-4 92,28"), level, 0.04)
        sketch.draw_blob(parse_points("-28,28 50,12 128,24 50,36"), level, 0.05)


def draw_bust(sketch: Sketch) -> None:
    sketch.draw_rectangle((0.4, 0.45, 0.6, 0.72), 255 if sketch.outline_width else 140, SKIN_HUE)
    shoulders = parse_points("-4,104 0,72 36,62 50,68 64,62 100,72 104,104 100,104 0,104")
    sketch.draw_blob(shoulders, sketch.sample_level(), 0.02)
    sketch.crop(0.1, 0.74, 0.9, 0.95).draw_scribbles(14, (0.02, 0.15), 60)
    if sketch.rng.random() < 0.7:
        sketch.draw_polygon(parse_points("38,62 50,68 62,62 51,94"), 245, NEUTRAL_HUE)
        sketch.draw_polygon(parse_points("47,68 53,68 54,86 50,94 46,86"), 30)
    draw_head(sketch.crop(0.25, 0.04, 0.75, 0.6))


def draw_person(sketch: Sketch, head_height: float = 0.16) -> None:
    rng = sketch.rng
    body = sketch.crop(0, 0.9 * head_height, 1, 1)
    leg_level = sketch.sample_level()
    coat_level = sketch.sample_level()
    for side in (-1, 1):
        foot = 0.5 + side * rng.uniform(0.06, 0.3)
        hip = 0.5 + side * 0.1
        body.draw_polygon(
            [(hip - 0.12, 0.4), (hip + 0.12, 0.4), (foot + 0.07, 0.96), (foot - 0.07, 0.96)],
            leg_level,
            NEUTRAL_HUE,
        )
        body.draw_ellipse((foot + side * 0.05, 0.975), (0.12, 0.025), 10)
    hem = rng.choice([0.48, 0.52, 0.7, 0.9])
    flare = rng.uniform(0.22, 0.2 + 0.35 * hem)
    coat = [(0.22, 0), (0.78, 0), (0.7, 0.3), (0.5 + flare, hem), (0.5, hem), (0.5 - flare, hem), (0.3, 0.3)]
    body.draw_blob(coat, coat_level)
    body.crop(0.33, 0.08, 0.67, hem - 0.1).draw_scribbles(9, (0.03, 0.14), 200 if coat_level < 60 else 30)
    for side in (-1, 1):
        shoulder = np.array([0.5 + side * 0.22, 0.06])
        elbow = np.array([0.5 + side * rng.uniform(0.3, 0.45), rng.uniform(0.14, 0.26)])
        hand = np.array([0.5 + side * rng.uniform(0.1, 0.5), rng.uniform(0, 0.45)])
        offset = np.array([side * 0.08, -0.03])
        body.draw_blob(
            [shoulder + offset, elbow + offset, hand, hand - offset, elbow - offset, shoulder - offset],
            coat_level,
            0.005,
        )
        body.draw_ellipse(hand, (0.055, 0.025), 225, SKIN_HUE)
    draw_head(sketch.crop(0.5 - head_height, 0.01, 0.5 + head_height, head_height))


def draw_building(sketch: Sketch) -> None:
    rng = sketch.rng
    eave = rng.uniform(0.05, 0.35)
    corner = rng.uniform(0.6, 0.9)
    wall_level = 255 if sketch.outline_width else rng.uniform(90, 230)
    sketch.draw_polygon([(corner, eave), (1, eave + 0.08), (1, 0.96), (corner, 1)], 0.55 * wall_level)
    sketch.draw_rectangle((0, eave, corner, 1), wall_level)
    sketch.draw_polygon(
        [(0, eave), (rng.uniform(0.05, 0.4), 0), (0.8 * corner, 0), (1, eave + 0.08), (corner, eave)],
        rng.uniform(30, 170),
    )
    xs = np.linspace(0.12 * corner, 0.88 * corner, rng.randint(3, 8))
    ys = np.linspace(eave + 0.06, 0.86, rng.randint(2, 7))
    windows = [[(x, y), (x, y + 0.2 / len(ys))] for x in xs for y in ys]
    sketch.draw_strokes(
        windows, 30, max(1, round(0.25 * abs(sketch.viewport.width) / max(len(xs), 2 * len(ys))))
    )


def draw_tree(sketch: Sketch) -> None:
    sketch.draw_polygon(parse_points("46,40 54,40 57,100 43,100"), 40, HAIR_HUE)
    base_level = 170 if sketch.outline_width else 30
    for center in sketch.numpy_rng.uniform((0.25, 0.18), (0.75, 0.55), (5, 2)):
        sketch.draw_blob(
            center + UNIT_CIRCLE * (0.26, 0.18), base_level + sketch.rng.uniform(0, 85), 0.04, FOLIAGE_HUE
        )
    sketch.crop(0.12, 0.1, 0.88, 0.65).draw_scribbles(70, (0.025, 0.02), 20)


def draw_plant(sketch: Sketch) -> None:
    rng = sketch.rng
    progress = np.linspace(0, 1, 8)
    stem_count = rng.randint(3, 6)
    for tip_x in np.linspace(0.1, 0.9, stem_count):
        tip_y = abs(tip_x - 0.5) * rng.uniform(0.2, 1) + 0.07
        stem = np.stack([0.5 + (tip_x - 0.5) * progress**2, 1 + (tip_y - 1) * progress], axis=1)
        sketch.draw_strokes([stem], 0, sketch.outline_width + 1)
        for node in stem[2:-1]:
            leaf = parse_points("0,0 5,-8 19,-9 10,2") * (rng.choice([-1, 1]), rng.uniform(0.5, 1.2))
            sketch.draw_blob(node + leaf, rng.choice([255, 190, 120]), 0.008, FOLIAGE_HUE)
        sketch.draw_blob(stem[-1] + UNIT_CIRCLE * 0.07, 255, 0.018)
        sketch.draw_ellipse(stem[-1], 0.02, 0)


def draw_vessel(sketch: Sketch) -> None:
    """Draw a solid of revolution, such as a bottle, a vase or a lamp, with a label."""
    radii = np.append(sketch.numpy_rng.uniform(0.08, 0.25, 2), sketch.numpy_rng.uniform(0.35, 0.5, 3)).repeat(
        2
    )
    ys = np.linspace(0, 1, len(radii))
    right = np.stack([0.5 + radii, ys], axis=1)
    sketch.draw_polygon(np.vstack([right, (right * (-1, 1) + (1, 0))[::-1]]), sketch.sample_level())
    sketch.draw_polygon(np.vstack([right, (right * (0.6, 1) + (0.2, 0))[::-1]]), 90)
    sketch.draw_rectangle((0.22, 0.5, 0.72, 0.85), 250)
    sketch.crop(0.3, 0.54, 0.6, 0.8).draw_scribbles(16, (0.16, 0))


def draw_cabinet(sketch: Sketch) -> None:
    """Draw a box in oblique projection, such as a package, a stove or a piece of furniture."""
    base = sketch.rng.choice([0.78, 1])
    sketch.draw_strokes([[(x, 0.6), (x, 0.98)] for x in (0.06, 0.72, 0.94)], 0, sketch.outline_width + 2)
    sketch.draw_polygon(parse_points("0,14 24,0 100,0 78,14"), 235)
    sketch.draw_polygon([(0.78, 0.14), (1, 0), (1, base - 0.14), (0.78, base)], 80)
    sketch.draw_rectangle((0, 0.14, 0.78, base), sketch.sample_level())
    for drawer in sketch.viewport.crop(0.07, 0.2, 0.71, base - 0.06).split_rows(sketch.rng.randint(1, 4), 0):
        front = sketch.with_viewport(drawer)
        front.draw_rectangle((0, 0.06, 1, 0.94), sketch.sample_level())
        front.crop(0.3, 0.35, 0.7, 0.65).draw_scribbles(8, (0.2, 0))


def draw_vehicle(sketch: Sketch) -> None:
    sketch.draw_ellipse((0.5, 0.95), (0.5, 0.05), 90, NEUTRAL_HUE)
    sketch.draw_blob(
        parse_points("0,80 0,42 28,38 32,0 60,0 88,0 92,40 100,48 100,80 50,82"), sketch.sample_level(), 0.02
    )
    for x in (0.37, 0.62):
        sketch.draw_rectangle((x, 0.1, x + 0.2, 0.38), 215)
    for x in (0.2, 0.8):
        sketch.draw_ellipse((x, 0.76), (0.125, 0.24), 10)
        sketch.draw_ellipse((x, 0.76), (0.08, 0.15), 220, NEUTRAL_HUE)
        sketch.draw_strokes([[(x, 0.76), rim] for rim in UNIT_CIRCLE[::2] * (0.08, 0.15) + (x, 0.76)])


def draw_animal(sketch: Sketch) -> None:
    level = sketch.sample_level()
    for x in (0.22, 0.32, 0.62, 0.72):
        foot = x + sketch.rng.uniform(-0.08, 0.08)
        sketch.draw_polygon(
            [(x - 0.05, 0.5), (x + 0.05, 0.5), (foot + 0.02, 1), (foot - 0.02, 1)], level, HAIR_HUE
        )
    sketch.draw_blob(
        parse_points("0,24 12,0 24,4 36,28 60,30 84,24 100,55 84,40 80,68 50,66 20,68 16,28 4,36"),
        level,
        0.025,
        HAIR_HUE,
    )
    sketch.crop(0.25, 0.4, 0.75, 0.6).draw_scribbles(30, (0.01, 0.1), 40)


def draw_machine(sketch: Sketch) -> None:
    """Draw plates, shafts and spoked wheels on a base."""
    rng = sketch.rng
    sketch.draw_rectangle((0, 0.92, 1, 1), 150)
    for _ in range(rng.randint(5, 10)):
        x = rng.uniform(0, 0.7)
        y = rng.uniform(0, 0.6)
        sketch.draw_rectangle(
            (x, y, x + rng.uniform(0.03, 0.3), rng.choice([0.92, y + 0.05, y + 0.3])), sketch.sample_level()
        )
    for x in (0, 0.3, 0.55)[: rng.randint(1, 3)]:
        y = rng.uniform(0, 0.5)
        wheel = sketch.crop(x, y, x + 0.45, y + rng.uniform(0.2, 0.5)).crop_to_aspect_ratio(1)
        wheel.draw_ellipse(0.5, 0.5, sketch.sample_level())
        wheel.draw_ellipse(0.5, 0.4, 255)
        wheel.draw_strokes([[(0.5, 0.5), rim] for rim in 0.5 + 0.4 * UNIT_CIRCLE[::3]])
