"""Draw the sparse figures of textbooks: geometry, solids, function graphs, circuits and mechanics."""

from itertools import pairwise

import numpy as np

from layoutsynth.render.typeset.graphics.panel import BLACK, WHITE, Panel, lighten_color
from layoutsynth.render.typeset.graphics.sketch import parse_points

STROKE_WIDTH_POINTS = 1.1
# Each symbol spans x from 0 to 100 along its wire, and consists of polylines.
CIRCUIT_SYMBOLS = (
    ("0,0 10,18 26,-18 42,18 58,-18 74,18 90,-18 100,0",),
    ("0,0 0,20 100,20 100,-20 0,-20 0,0",),
    ("0,0 40,0", "40,-40 40,40", "60,-20 60,20", "60,0 100,0"),
    ("0,0 20,0 85,-35", "80,0 100,0"),
    ("0,0 15,35 50,50 85,35 100,0 85,-35 50,-50 15,-35 0,0", "15,35 85,-35", "15,-35 85,35"),
)


def draw_geometry_diagram(panel: Panel) -> None:
    """Draw a labeled polygon with chords, sometimes inscribed in a circle or partly shaded."""
    rng = panel.rng
    vertex_count = rng.choice([3, 3, 4, 4, 5, 6])
    angles = (np.arange(vertex_count) + rng.random()) * 2 * np.pi / vertex_count
    vertices = _compute_unit_vectors(angles + panel.numpy_rng.normal(0, 0.2, vertex_count))
    if rng.random() < 0.35 and panel.width < 1.5 * panel.height:
        circle = _compute_unit_vectors(np.linspace(0, 2 * np.pi, 60))
        panel.draw_polyline(_to_pixels(panel, (circle + 1) / 2), width_points=STROKE_WIDTH_POINTS)
        vertices = (vertices + 1) / 2
    else:
        vertices = (vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0).clip(0.01)
    vertices = _to_pixels(panel, vertices)
    midpoints = (vertices + np.roll(vertices, 1, axis=0)) / 2
    if rng.random() < 0.25:
        panel.draw_polygon([*vertices[:2], midpoints[-1]], lighten_color(panel.palette[0], 0.65))
    panel.draw_polyline(vertices, width_points=STROKE_WIDTH_POINTS, is_closed=True)
    for _ in range(rng.randint(0, 4)):
        end = np.vstack([vertices, midpoints])[rng.randrange(2 * vertex_count)]
        draw_chord = _draw_dashed_line if rng.random() < 0.3 else _draw_solid_line
        draw_chord(panel, vertices[rng.randrange(vertex_count)], end)
    _label_vertices(panel, vertices)


def draw_solid(panel: Panel) -> None:
    """Draw a prism, a frustum or a pyramid whose hidden edges are dashed."""
    base = parse_points("30,75 100,75 70,100 0,100")
    top_scale = panel.rng.choice([1, 1, 0.5, 0])
    top = (base - (0.5, 0.75)) * top_scale + (0.5, 0)
    base = _to_pixels(panel, base)
    top = _to_pixels(panel, top)
    panel.draw_polyline(top, width_points=STROKE_WIDTH_POINTS, is_closed=True)
    panel.draw_polyline(base[1:], width_points=STROKE_WIDTH_POINTS)
    for start, end in zip(base[1:], top[1:], strict=True):
        _draw_solid_line(panel, start, end)
    for end in (base[1], base[3], top[0], top[2]):
        _draw_dashed_line(panel, base[0], end)
    _label_vertices(panel, np.vstack([base, top if top_scale else top[:1]]))


def draw_function_graph(panel: Panel) -> None:
    """Draw one or two curves over axes with arrowheads, sometimes on a square grid."""
    rng = panel.rng
    em = panel.em
    origin_x, origin_y = _to_pixels(panel, np.array(rng.choice([(0, 1), (0.5, 0.5), (0.3, 0.7)])))
    if rng.random() < 0.2:
        for x in np.arange(1, panel.width, 1.4 * em):
            panel.draw_polyline([(x, 0), (x, panel.height)], (170, 170, 170))
        for y in np.arange(1, panel.height, 1.4 * em):
            panel.draw_polyline([(0, y), (panel.width, y)], (170, 170, 170))
    panel.draw_arrow((0.5 * em, origin_y), (panel.width - 1, origin_y))
    panel.draw_arrow((origin_x, panel.height - 0.5 * em), (origin_x, 1))
    panel.draw_label("x", panel.width - 0.6 * em, origin_y + 0.6 * em)
    panel.draw_label("y", origin_x - 0.6 * em, 0.5 * em)
    panel.draw_label("O", origin_x - 0.5 * em, origin_y + 0.6 * em)
    xs = np.linspace(0, 1, 50)
    for color in panel.palette[: rng.randint(1, 2)]:
        ys = rng.choice(
            [xs, (2 * xs - 1) ** 2, xs**3, np.exp(-4 * xs), (1 + np.sin(rng.uniform(5, 14) * xs)) / 2]
        )
        ys = rng.choice([ys, 1 - ys]) * rng.uniform(0.6, 1)
        points = _to_pixels(panel, np.stack([xs, 1 - ys], axis=1))
        panel.draw_polyline(points, color, width_points=STROKE_WIDTH_POINTS)
        marked_point = points[rng.randrange(len(points))]
        _draw_dashed_line(panel, marked_point, np.array([marked_point[0], origin_y]))


def draw_circuit(panel: Panel) -> None:
    """Draw a ladder network with a component on most of its wires."""
    rng = panel.rng
    mesh_count = max(1, min(4, round(panel.width / panel.height * rng.uniform(0.8, 1.8))))
    xs = np.linspace(0, 1, mesh_count + 1)
    wires = [[(x, 0), (x, 1)] for x in xs] + [[(x0, y), (x1, y)] for x0, x1 in pairwise(xs) for y in (0, 1)]
    for start, end in _to_pixels(panel, np.array(wires)):
        if rng.random() < 0.35:
            _draw_solid_line(panel, start, end)
            continue
        tangent = (end - start) * min(0.5, 2 * panel.em / max(1, float(np.linalg.norm(end - start))))
        normal = tangent[::-1] * (1, -1)
        origin = (start + end - tangent) / 2
        _draw_solid_line(panel, start, origin)
        _draw_solid_line(panel, origin + tangent, end)
        for path in rng.choice(CIRCUIT_SYMBOLS):
            panel.draw_polyline(
                origin + parse_points(path) @ [tangent, normal], width_points=STROKE_WIDTH_POINTS
            )
        panel.draw_label(
            rng.choice("RCLSV") + str(rng.randint(1, 4)), *(origin + tangent / 2 + 0.7 * np.abs(normal))
        )


def draw_inclined_plane(panel: Panel) -> None:
    """Draw a block with force arrows on a ramp above hatched ground."""
    ramp = _to_pixels(panel, np.array([(0, 1), (1, 1), (1, panel.rng.uniform(0.1, 0.6))]))
    panel.draw_polygon(ramp, panel.rng.choice([None, lighten_color(panel.palette[0], 0.75)]))
    ground_y = ramp[0, 1]
    for x in np.arange(panel.em, panel.width - panel.em, 0.5 * panel.em):
        panel.draw_polyline([(x, ground_y), (x - 0.4 * panel.em, ground_y + 0.5 * panel.em)])
    tangent = 0.16 * (ramp[2] - ramp[0])
    normal = tangent[::-1] * (1, -1) * min(1, panel.height / panel.width)
    corner = ramp[0] + panel.rng.uniform(1.5, 3.5) * tangent
    block = np.array([corner, corner + tangent, corner + tangent + normal, corner + normal])
    panel.draw_polygon(block, WHITE, BLACK)
    center = block.mean(axis=0)
    for force, label in ((2 * tangent, "F"), (2 * normal, "N")):
        panel.draw_arrow(center, center + force)
        panel.draw_label(label, *(center + 1.2 * force))


def _compute_unit_vectors(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _to_pixels(panel: Panel, points: np.ndarray) -> np.ndarray:
    """Map unit coordinates to the panel, inside a margin for labels."""
    size = np.array([panel.width, panel.height])
    margin = min(1.2 * panel.em, size.min() / 4)
    return margin + points * (size - 2 * margin)


def _draw_solid_line(panel: Panel, start: np.ndarray, end: np.ndarray) -> None:
    panel.draw_polyline([start, end], width_points=STROKE_WIDTH_POINTS)


def _draw_dashed_line(panel: Panel, start: np.ndarray, end: np.ndarray) -> None:
    dash_count = 1 + int(np.linalg.norm(end - start) / (0.8 * panel.em))
    for dash in np.linspace(start, end, 2 * dash_count).reshape(-1, 2, 2):
        panel.draw_polyline(dash)


def _label_vertices(panel: Panel, vertices: np.ndarray) -> None:
    outward = vertices - vertices.mean(axis=0)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True).clip(1)
    for letter, position in zip("ABCDEFGH", vertices + 0.7 * panel.em * outward, strict=False):
        panel.draw_label(letter, *position)
