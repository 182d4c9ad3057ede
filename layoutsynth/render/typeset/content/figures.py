"""Draw figures as a single panel or as a grid of labeled panels."""

from collections.abc import Callable
from itertools import product
from random import Random
from string import ascii_lowercase

from layoutsynth.render.slots import ALIGN_CENTER
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.glyph_cache import get_font
from layoutsynth.render.typeset.graphics import (
    business_charts,
    diagrams,
    drawings,
    maps,
    photographs,
    plots,
    schematics,
    textures,
)
from layoutsynth.render.typeset.graphics.panel import COLOR_PALETTES, GRAYSCALE_PALETTE, Panel
from layoutsynth.render.typeset.graphics.sketch import paste_image

type DrawPanel = Callable[[Panel], None]

MAX_PANELS_PER_AXIS = 5
PANEL_ASPECT_RATIO = 1.2
MAX_SMALL_FIGURE_WIDTH_EMS = 17  # A narrower figure is usually a schematic.


def _draw_scene_photograph(panel: Panel) -> None:
    paste_image(panel.context, photographs.render_photograph(panel.context, panel.box), panel.box)


def _draw_line_art(panel: Panel) -> None:
    drawings.draw_drawing(panel.context, panel.box)


def _draw_map(panel: Panel) -> None:
    maps.draw_map(panel.context, panel.box)


PLOT_WEIGHTS: dict[DrawPanel, float] = {
    plots.draw_line_plot: 9,
    plots.draw_bar_or_box_plot: 6,
    plots.draw_scatter_plot: 3,
    plots.draw_histogram: 1,
    plots.draw_heatmap: 2,
    business_charts.draw_horizontal_bar_chart: 1.2,
    business_charts.draw_stacked_column_chart: 1.2,
}
IMAGE_WEIGHTS: dict[DrawPanel, float] = {
    textures.draw_tissue_micrograph: 3,
    textures.draw_fluorescence_micrograph: 2,
    textures.draw_radiograph: 3,
    textures.draw_photograph: 2,
    _draw_scene_photograph: 5,
}
DIAGRAM_WEIGHTS: dict[DrawPanel, float] = {
    diagrams.draw_flowchart: 3,
    diagrams.draw_network_graph: 1.5,
    diagrams.draw_dendrogram: 1,
    diagrams.draw_reaction_scheme: 0.8,
    diagrams.draw_pie_chart: 0.4,
    textures.draw_western_blot: 1,
    _draw_line_art: 2,
    _draw_map: 0.7,
}
SCHEMATIC_WEIGHTS: dict[DrawPanel, float] = {
    schematics.draw_geometry_diagram: 2,
    schematics.draw_function_graph: 1.6,
    schematics.draw_circuit: 1,
    schematics.draw_solid: 0.7,
    schematics.draw_inclined_plane: 0.5,
}


def draw_figure(context: TypesetContext) -> None:
    canvas = context.canvas
    style = context.style
    rng = context.rng
    panel_weights = PLOT_WEIGHTS | DIAGRAM_WEIGHTS | SCHEMATIC_WEIGHTS
    if not style.is_mathematical or rng.random() < 0.3:
        panel_weights |= IMAGE_WEIGHTS
    fits_labels = min(canvas.width, canvas.height) >= 5 * context.em
    if not fits_labels:
        panel_weights = IMAGE_WEIGHTS
    is_small = canvas.width < MAX_SMALL_FIGURE_WIDTH_EMS * context.em
    if is_small and rng.random() < 0.55:
        panel_weights = SCHEMATIC_WEIGHTS | {_draw_line_art: 1.2}
    draw_default_panel = _sample_panel_type(panel_weights, rng)
    defaults_to_images = draw_default_panel in IMAGE_WEIGHTS

    inset = 0.0
    if fits_labels and not style.is_mathematical and rng.random() < 0.15:
        inset = rng.uniform(0.4, 1.2) * context.em
        _draw_border(context)
    width = canvas.width - 2 * inset
    height = canvas.height - 2 * inset
    target_size = context.em * (rng.uniform(7, 24) if defaults_to_images else rng.uniform(12, 32))
    if draw_default_panel in DIAGRAM_WEIGHTS and rng.random() < 0.7:
        target_size = max(width, height)
    column_count = _count_panels(width / PANEL_ASPECT_RATIO, target_size)
    row_count = _count_panels(height, target_size)
    is_grid = column_count * row_count > 1
    has_mixed_types = is_grid and target_size > 11 * context.em and rng.random() < 0.35
    is_image_grid = defaults_to_images and not has_mixed_types
    gap = context.em * (rng.uniform(0.15, 0.7) if is_image_grid else rng.uniform(0.6, 1.8))
    panel_width = (width + gap) / column_count - gap
    panel_height = (height + gap) / row_count - gap

    max_font_scale = max(0.5, min(panel_width, panel_height) / context.em / 13)
    em = context.em * min(rng.uniform(0.62, 0.9), max_font_scale)
    if draw_default_panel in SCHEMATIC_WEIGHTS:
        em = context.em * rng.uniform(0.75, 0.95)
    has_color = style.allows_color_figures and rng.random() < 0.68
    palette = rng.choice(COLOR_PALETTES) if has_color else GRAYSCALE_PALETTE
    label_format = rng.choice(["{}", "({})"]) if is_grid and rng.random() < 0.85 else ""
    letters = ascii_lowercase.upper() if rng.random() < 0.55 else ascii_lowercase
    label_font = get_font(style.figure_family.bold, 1.3 * em)
    subcaption_height = 0.0
    if label_format and panel_height > 7 * context.em and rng.random() < 0.35:
        subcaption_height = 1.4 * context.em
        label_format = ""

    for letter, (row, column) in zip(letters, product(range(row_count), range(column_count)), strict=False):
        x = inset + column * (panel_width + gap)
        y = inset + row * (panel_height + gap)
        draw_panel = _sample_panel_type(panel_weights, rng) if has_mixed_types else draw_default_panel
        # The label overlays an image, but has its own line above a plot or a diagram.
        is_image = draw_panel in IMAGE_WEIGHTS
        label_height = label_font.em if label_format and not is_image else 0
        panel = Panel(
            context, (x, y + label_height, x + panel_width, y + panel_height - subcaption_height), em, palette
        )
        if min(panel.width, panel.height) < 2:
            continue
        draw_panel(panel)
        panel.composite_shapes()
        if label_format:
            label_x = x + 0.3 * em if is_image else x
            label_baseline = y + label_font.em * (1.03 if is_image else 0.78)
            canvas.draw_text(label_format.format(letter), label_font, label_x, label_baseline)
        if subcaption_height:
            _draw_subcaption(panel, letter)


def _draw_subcaption(panel: Panel, letter: str) -> None:
    context = panel.context
    font = get_font(context.style.caption_family.regular, 0.8 * context.em)
    text = f"({letter.lower()}) {context.text_generator.generate_phrase(2)}"
    if font.measure_width(text) > panel.width:
        text = f"({letter.lower()})"
    center_x = panel.box.left + panel.width / 2
    context.canvas.draw_text(text, font, center_x, panel.box.bottom + 1.15 * context.em, ALIGN_CENTER)


def _sample_panel_type(weights: dict[DrawPanel, float], rng: Random) -> DrawPanel:
    return rng.choices(list(weights), list(weights.values()))[0]


def _count_panels(length: float, target_size: float) -> int:
    return max(1, min(MAX_PANELS_PER_AXIS, round(length / target_size)))


def _draw_border(context: TypesetContext) -> None:
    canvas = context.canvas
    thickness = 0.5 * context.style.pixels_per_point
    for y in (0, canvas.height - thickness):
        canvas.draw_horizontal_rule(0, canvas.width, y, thickness)
    for x in (0, canvas.width - thickness):
        canvas.draw_vertical_rule(x, 0, canvas.height, thickness)
