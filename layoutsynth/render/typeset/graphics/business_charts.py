"""Draw the charts of reports and slides, which have a title and no axis spines."""

import numpy as np

from layoutsynth.render.slots import ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.graphics.panel import Panel
from layoutsynth.render.typeset.graphics.plots import GRID_LINE_COLOR
from layoutsynth.render.typeset.graphics.rectangle import Rectangle


def draw_horizontal_bar_chart(panel: Panel) -> None:
    em = panel.em
    area = _draw_title(panel).crop(0.28, 0, 0.88, 1)
    bar_count = max(2, min(12, int(area.height / (em * panel.rng.uniform(1.6, 3)))))
    values = np.sort(panel.numpy_rng.uniform(0.1, 1, bar_count))[::-1]
    for row, value in zip(area.split_rows(bar_count, 0.3 * area.height / bar_count), values, strict=True):
        bar = row.crop(0, 0, value / values[0], 1)
        center_y = bar.top + bar.height / 2
        panel.draw_rectangle(bar, panel.palette[0], None)
        panel.draw_label(panel.text_generator.generate_phrase(1), bar.left - em / 2, center_y, ALIGN_RIGHT)
        panel.draw_label(f"{value:.0%}", bar.right + em / 2, center_y, ALIGN_LEFT)


def draw_stacked_column_chart(panel: Panel) -> None:
    rng = panel.rng
    area = _draw_title(panel).crop(0.08, 0, 1, 0.88)
    for index, y in enumerate(np.linspace(area.bottom, area.top, 5)):
        panel.draw_polyline([(area.left, y), (area.right, y)], GRID_LINE_COLOR)
        panel.draw_label(str(20 * index), area.left - 0.3 * panel.em, y, ALIGN_RIGHT)
    column_count = rng.randint(4, 9)
    colors = panel.palette[: rng.randint(1, 4)]
    columns = area.split_columns(column_count, 0.35 * area.width / column_count)
    for year, column in enumerate(columns, rng.randint(1990, 2020)):
        bottom = 1.0
        for color in colors:
            top = bottom - rng.uniform(0.3, 1) / len(colors)
            panel.draw_rectangle(column.crop(0, top, 1, bottom), color, None)
            bottom = top
        panel.draw_label(str(year), column.left + column.width / 2, column.bottom + 0.8 * panel.em)


def _draw_title(panel: Panel) -> Rectangle:
    """Draw the title of the chart, and return the area below it."""
    panel.draw_label(panel.text_generator.generate_phrase(2), panel.width / 2, 0.6 * panel.em)
    return Rectangle(0, min(2 * panel.em, panel.height / 4), panel.width - 1, panel.height - 1)
