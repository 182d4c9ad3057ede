"""Draw flowcharts, network graphs, dendrograms, reaction schemes and pie charts."""

from itertools import pairwise

import numpy as np

from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.graphics.panel import BLACK, WHITE, Panel, lighten_color

GRAPH_EDGE_COLOR = (90, 90, 90)
STROKE_WIDTH_POINTS = 0.7
HEXAGON_APOTHEM = 0.866  # Relative to the side length.
SUBSTITUENTS = ("OH", "O", "NH", "Cl", "R", "OMe")


def draw_flowchart(panel: Panel) -> None:
    rng = panel.rng
    column_count = max(1, min(rng.randint(2, 4), int(panel.width / (9 * panel.em))))
    row_count = max(1, min(rng.randint(3, 7), int(panel.height / (4 * panel.em))))
    node_width = (panel.width - 2) / (column_count + 0.25 * (column_count - 1))
    node_height = (panel.height - 2) / (row_count + 0.6 * (row_count - 1))
    is_filled = rng.random() < 0.55
    main_column = rng.randrange(column_count)
    # One full column and one full row make the chart extend to all sides of the panel.
    nodes = [
        (row, column)
        for row in range(row_count)
        for column in range(column_count)
        if column == main_column or row == row_count - 1 or rng.random() < 0.6
    ]
    for row, column in nodes:
        left = 1 + column * 1.25 * node_width
        top = 1 + row * 1.6 * node_height
        right = left + node_width
        bottom = top + node_height
        center_x = left + node_width / 2
        center_y = top + node_height / 2
        fill = lighten_color(panel.palette[row % len(panel.palette)], 0.72) if is_filled else None
        panel.draw_rectangle((left, top, right, bottom), fill)
        line_count = max(1, min(rng.randint(1, 3), int(node_height / (1.25 * panel.em))))
        for line_index in range(line_count):
            text = _generate_node_label(panel, max_width=node_width - panel.em)
            panel.draw_label(text, center_x, center_y + (line_index - (line_count - 1) / 2) * 1.2 * panel.em)
        if (row + 1, column) in nodes:
            panel.draw_arrow((center_x, bottom), (center_x, top + 1.6 * node_height))
        if (row, column + 1) in nodes and rng.random() < 0.7:
            panel.draw_arrow((right, center_y), (left + 1.25 * node_width, center_y))


def draw_network_graph(panel: Panel) -> None:
    """Draw nodes that are each connected to their two to four nearest neighbors."""
    rng = panel.rng
    node_count = rng.choice([7, 12, 25, 60])
    radius = min(panel.width, panel.height) * 0.3 / node_count**0.7
    nodes = _sample_node_positions(panel, node_count, margin=radius + 1)
    distances = np.linalg.norm(nodes[:, None] - nodes[None], axis=2)
    for node, indices_by_distance in zip(nodes, distances.argsort(axis=1), strict=True):
        for neighbor_index in indices_by_distance[1 : rng.randint(3, 5)]:
            panel.draw_polyline([node, nodes[neighbor_index]], GRAPH_EDGE_COLOR)
    for node in nodes:
        panel.draw_circles([node], radius, lighten_color(rng.choice(panel.palette), 0.55))
        panel.draw_circles([node], radius, BLACK, is_hollow=True)
        if radius > 0.7 * panel.em:
            panel.draw_label(panel.text_generator.expand_template("{initial}{digit}"), *node)


def draw_dendrogram(panel: Panel) -> None:
    """Draw labeled leaves on the right, and merge adjacent clusters toward a root on the left."""
    rng = panel.rng
    em = panel.em
    leaf_count = max(2, int(panel.height / (1.3 * em)))
    max_leaf_x = max(panel.width - 11 * em, panel.width / 2)
    leaf_ys = np.linspace(0.5 * em, panel.height - 0.6 * em, leaf_count)
    clusters = [(max_leaf_x * rng.uniform(0.8, 1), y) for y in leaf_ys]
    for x, y in clusters:
        panel.draw_label(panel.text_generator.generate_phrase(2), x + 0.3 * em, y, ALIGN_LEFT)
    while len(clusters) > 1:
        index = rng.randrange(len(clusters) - 1)
        (upper_x, upper_y), (lower_x, lower_y) = clusters[index : index + 2]
        is_root = len(clusters) == 2
        parent_x = 1 if is_root else min(upper_x, lower_x) * rng.uniform(0.65, 0.92)
        bracket = [(upper_x, upper_y), (parent_x, upper_y), (parent_x, lower_y), (lower_x, lower_y)]
        panel.draw_polyline(bracket, width_points=STROKE_WIDTH_POINTS)
        clusters[index : index + 2] = [(parent_x, (upper_y + lower_y) / 2)]


def draw_reaction_scheme(panel: Panel) -> None:
    """Draw rows of molecules with one or two rings each, and arrows between them."""
    bond_length = 1.5 * panel.em
    column_count = max(2, int(panel.width / (9 * bond_length)))
    row_count = max(1, int(panel.height / (4.5 * bond_length)))
    molecule_xs = np.linspace(2.5 * bond_length, panel.width - 2.5 * bond_length, column_count)
    for y in np.linspace(2.1 * bond_length, panel.height - 2.1 * bond_length, row_count):
        for x in molecule_xs:
            ring_count = panel.rng.randint(1, 2)
            for offset in (-HEXAGON_APOTHEM, HEXAGON_APOTHEM)[:ring_count]:
                _draw_ring(panel, np.array([x + offset * bond_length, y]), bond_length)
        for left, right in pairwise(molecule_xs):
            if right - left > 6 * bond_length:
                panel.draw_arrow((left + 2.4 * bond_length, y), (right - 2.4 * bond_length, y))


def draw_pie_chart(panel: Panel) -> None:
    em = panel.em
    radius = min(panel.height / 2 - 1, panel.width / 3)
    center = np.array([radius + 1, panel.height / 2])
    sector_count = panel.rng.randint(3, 5)
    sector_fractions = panel.numpy_rng.dirichlet([2] * sector_count)
    boundary_angles = 2 * np.pi * np.append(0, sector_fractions.cumsum())
    legend_x = max(2 * radius + em, panel.width - 7 * em)
    for index, (start_angle, end_angle) in enumerate(pairwise(boundary_angles)):
        color = panel.palette[index]
        angles = np.linspace(start_angle, end_angle, 40)
        arc = center + radius * np.stack([np.sin(angles), -np.cos(angles)], axis=1)
        panel.draw_polygon([center, *arc], color, outline=WHITE)
        legend_y = center[1] + (index - sector_count / 2) * 1.5 * em
        panel.draw_circles([(legend_x, legend_y)], 0.35 * em, color)
        panel.draw_label(
            panel.text_generator.generate_phrase(1)[:10], legend_x + 0.8 * em, legend_y, ALIGN_LEFT
        )


def _generate_node_label(panel: Panel, max_width: float) -> str:
    """Return the first of three successively shorter phrases that fits `max_width`, or an empty string."""
    for word_count in (None, 2, 1):
        text = panel.text_generator.generate_phrase(word_count)
        if panel.font.measure_width(text) < max_width:
            return text
    return ""


def _sample_node_positions(panel: Panel, node_count: int, margin: float) -> np.ndarray:
    """Return a Latin hypercube sample, which covers the panel without clusters."""
    ranks = panel.numpy_rng.random((node_count, 2)).argsort(axis=0).argsort(axis=0)
    return margin + ranks / (node_count - 1) * (np.array([panel.width, panel.height]) - 2 * margin)


def _draw_ring(panel: Panel, center: np.ndarray, bond_length: float) -> None:
    """Draw a six-membered ring with one substituent, and sometimes with alternating double bonds."""
    rng = panel.rng
    angles = np.radians(np.arange(30, 390, 60))
    vertices = bond_length * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    panel.draw_polyline(center + vertices, width_points=STROKE_WIDTH_POINTS, is_closed=True)
    is_aromatic = rng.choice([False, True])
    if is_aromatic:
        for index in (0, 2, 4):
            panel.draw_polyline(center + 0.78 * vertices[index : index + 2], width_points=STROKE_WIDTH_POINTS)
    attachment = vertices[rng.choice([1, 4])]  # The bottom or the top vertex.
    panel.draw_polyline([center + attachment, center + 1.5 * attachment], width_points=STROKE_WIDTH_POINTS)
    panel.draw_label(rng.choice(SUBSTITUENTS), *(center + 1.8 * attachment))
