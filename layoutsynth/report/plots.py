"""Line charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from layoutsynth.report.contact_sheet import PALETTE

CHART_WIDTH_INCHES = 4.9
CHART_HEIGHT_INCHES = 3.4
DOTS_PER_INCH = 110
GRID_COLOR = "#e6e9ee"


@dataclass(frozen=True)
class LineChart:
    x_label: str
    y_label: str
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]]  # x and y values, by legend entry


def draw_charts(*charts: LineChart) -> Image.Image:
    """Draw `charts` in one row."""
    size = (CHART_WIDTH_INCHES * len(charts), CHART_HEIGHT_INCHES)
    figure = Figure(size, dpi=DOTS_PER_INCH, layout="constrained")
    for chart, axes in zip(charts, figure.subplots(1, len(charts), squeeze=False)[0], strict=True):
        for color, (name, (x_values, y_values)) in zip(PALETTE, chart.series.items(), strict=False):
            axes.plot(x_values, y_values, color=color, label=name, marker="o" if len(x_values) == 1 else None)
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=GRID_COLOR)
        axes.legend(frameon=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB")
