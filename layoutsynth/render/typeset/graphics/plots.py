"""Draw plots of random data. Data coordinates range from 0 to 1 on both axes."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from layoutsynth.render.slots import ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.graphics.panel import BLACK, WHITE, Panel, lighten_color
from layoutsynth.render.typeset.graphics.textures import generate_fractal_noise

PLOT_BACKGROUND_COLOR = (232, 232, 232)
GRID_LINE_COLOR = (205, 205, 205)
TICK_STEPS = (0.1, 0.2, 1, 2, 5, 10, 20, 50)
COLORMAPS = (cv2.COLORMAP_JET, cv2.COLORMAP_VIRIDIS, cv2.COLORMAP_HOT, cv2.COLORMAP_COOL)


class Axes:
    """The data area of a plot. The constructor draws its titles, ticks and spines.

    With a positive `category_count`, the x axis is categorical.
    """

    def __init__(self, panel: Panel, category_count: int = 0) -> None:
        self._panel = panel
        em = panel.em
        rng = panel.rng
        has_titles = min(panel.width, panel.height) > 9 * em
        self.left = em * (3.6 if has_titles else 2)
        self.right = panel.width - 0.7 * em
        self.top = 0.5 * em
        self.bottom = panel.height - em * (2.9 if has_titles else 1.5)
        self.width = self.right - self.left
        if has_titles:
            self._draw_titles()
        is_shaded = rng.random() < 0.06
        has_grid = rng.random() < 0.2
        if is_shaded:
            panel.draw_rectangle((self.left, self.top, self.right, self.bottom), PLOT_BACKGROUND_COLOR, None)
        y_step, x_step = rng.choices(TICK_STEPS, k=2)
        self._draw_y_ticks(y_step, is_shaded=is_shaded, has_grid=has_grid)
        self._draw_x_ticks(x_step, category_count)
        self._draw_spines()

    def to_panel_coordinates(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Clip data coordinates to the axes, and return them as pixel positions of shape `(N, 2)`."""
        x, y = np.broadcast_arrays(np.clip(x, 0, 1), np.clip(y, 0, 1))
        return np.stack([self.left + x * self.width, self.bottom + y * (self.top - self.bottom)], axis=-1)

    def draw_legend(self, series_count: int) -> None:
        """Draw a legend if there are several series and the axes are large enough."""
        panel = self._panel
        em = panel.em
        if series_count > 1 and self.width > 12 * em and self.bottom > (series_count + 4) * 1.2 * em:
            x = panel.rng.choice([self.left + em, self.right - 8.5 * em])
            for index, color in enumerate(panel.palette[:series_count]):
                y = self.top + (index + 1) * 1.2 * em
                panel.draw_polyline([(x, y), (x + 1.3 * em, y)], color, width_points=2)
                panel.draw_label(panel.text_generator.generate_phrase(1)[:11], x + 1.8 * em, y, ALIGN_LEFT)

    def draw_error_bar(self, x: float, min_y: float, max_y: float) -> None:
        cap_radius = 0.25 * self._panel.em / self.width
        xs = np.array([-cap_radius, cap_radius, 0, 0, -cap_radius, cap_radius]) + x
        self._panel.draw_polyline(self.to_panel_coordinates(xs, [min_y] * 3 + [max_y] * 3))

    def _draw_titles(self) -> None:
        panel = self._panel
        generator = panel.text_generator
        panel.draw_label(
            generator.generate_phrase(2), (self.left + self.right) / 2, panel.height - 0.6 * panel.em
        )
        y_title = generator.generate_phrase(2) + generator.expand_template(" ({unit})")
        panel.draw_rotated_label(y_title, 0, self.bottom / 2)

    def _draw_y_ticks(self, step: float, *, is_shaded: bool, has_grid: bool) -> None:
        panel = self._panel
        tick_count = self._sample_tick_count(self.bottom, min_spacing_ems=2.5)
        for index, y in enumerate(np.linspace(self.bottom, self.top, tick_count)):
            if is_shaded or has_grid:
                panel.draw_polyline(
                    [(self.left, y), (self.right, y)], WHITE if is_shaded else GRID_LINE_COLOR
                )
            panel.draw_polyline([(self.left - 0.3 * panel.em, y), (self.left, y)])
            panel.draw_label(f"{index * step:g}", self.left - 0.5 * panel.em, y, ALIGN_RIGHT)

    def _draw_x_ticks(self, step: float, category_count: int) -> None:
        panel = self._panel
        if category_count:
            positions = (np.arange(category_count) + 0.5) / category_count
            labels = [panel.text_generator.expand_template("{acronym}") for _ in range(category_count)]
        else:
            tick_count = self._sample_tick_count(self.width, min_spacing_ems=3.5)
            positions = np.linspace(0, 1, tick_count)
            labels = [f"{index * step:g}" for index in range(tick_count)]
        for label, (x, y) in zip(labels, self.to_panel_coordinates(positions, 0), strict=True):
            panel.draw_polyline([(x, y), (x, y + 0.3 * panel.em)])
            if panel.font.measure_width(label) < self.width / len(labels):
                panel.draw_label(label, x, y + 0.95 * panel.em)

    def _draw_spines(self) -> None:
        """Draw the left and bottom spines, or all four."""
        panel = self._panel
        corners = self.to_panel_coordinates([0, 0, 1, 1], [1, 0, 0, 1])
        has_frame = panel.rng.random() < (0.9 if panel.style.is_mathematical else 0.4)
        width_points = panel.rng.choice([0.5, 0.5, 1])
        panel.draw_polyline(
            corners if has_frame else corners[:3], width_points=width_points, is_closed=has_frame
        )

    def _sample_tick_count(self, axis_length: float, min_spacing_ems: float) -> int:
        max_tick_count = int(axis_length / min_spacing_ems / self._panel.em)
        return max(2, min(self._panel.rng.randint(4, 8), max_tick_count))


def draw_line_plot(panel: Panel) -> None:
    axes = Axes(panel)
    rng = panel.rng
    has_markers = rng.random() < 0.4
    series_count = rng.randint(1, 5)
    xs = np.linspace(0.04, 0.96, rng.randint(5, 12)) if has_markers else np.linspace(0, 1, 160)
    compute_curve = rng.choice(_list_curve_functions(xs, panel.numpy_rng))
    noise_std = rng.choice([0, 0, 0.012])
    width_points = rng.choice([0.5, 1, 1, 1.5])
    for color in panel.palette[:series_count]:
        ys = compute_curve(rng.uniform(0.3, 0.95), rng.uniform(0.2, 0.8))
        ys = ys + panel.numpy_rng.normal(0, noise_std, len(xs))
        points = axes.to_panel_coordinates(xs, ys)
        panel.draw_polyline(points, color, width_points=width_points)
        if has_markers:
            panel.draw_circles(points, 0.28 * panel.em, color)
        if has_markers and noise_std > 0:
            for x, y in zip(xs, ys, strict=True):
                axes.draw_error_bar(x, y - 0.05, y + 0.05)
    axes.draw_legend(series_count)


def draw_scatter_plot(panel: Panel) -> None:
    axes = Axes(panel)
    rng = panel.rng
    series_count = rng.randint(1, 3)
    point_count = rng.choice([15, 40, 120])
    slope = rng.uniform(-0.8, 0.8)
    is_hollow = rng.random() < 0.3
    radius = panel.em * (0.15 if point_count > 100 else 0.25)
    for color in panel.palette[:series_count]:
        xs = panel.numpy_rng.normal(rng.uniform(0.3, 0.7), 0.17, point_count)
        residuals = panel.numpy_rng.normal(rng.uniform(-0.15, 0.15), 0.1, point_count)
        ys = 0.5 + slope * (xs - 0.5) + residuals
        panel.draw_circles(axes.to_panel_coordinates(xs, ys), radius, color, is_hollow=is_hollow)
    has_trend_line = rng.random() < 0.5
    if has_trend_line:
        panel.draw_polyline(axes.to_panel_coordinates([0, 1], [0.5 - slope / 2, 0.5 + slope / 2]))
    axes.draw_legend(series_count)


def draw_bar_or_box_plot(panel: Panel) -> None:
    rng = panel.rng
    category_count = rng.randint(2, 8)
    series_count = rng.randint(1, 3)
    axes = Axes(panel, category_count)
    bar_width = rng.uniform(0.55, 0.8) / category_count / series_count
    has_error_bars = rng.random() < 0.6
    is_box_plot = rng.random() < 0.22
    bar_outline = rng.choice([BLACK, None])
    for category_index in range(category_count):
        for series_index, color in enumerate(panel.palette[:series_count]):
            x = (category_index + 0.5) / category_count + (series_index - (series_count - 1) / 2) * bar_width
            x_range = [x - bar_width / 2, x + bar_width / 2]
            top = rng.uniform(0.2, 0.8)
            if is_box_plot:
                bottom = top - rng.uniform(0.08, 0.18)
                axes.draw_error_bar(x, bottom - 0.08, top + rng.uniform(0.03, 0.14))
                panel.draw_rectangle(
                    axes.to_panel_coordinates(x_range, [bottom, top]), lighten_color(color, 0.5)
                )
                panel.draw_polyline(axes.to_panel_coordinates(x_range, (bottom + top) / 2), width_points=1)
            else:
                if has_error_bars:
                    axes.draw_error_bar(x, top, top + rng.uniform(0.03, 0.14))
                panel.draw_rectangle(axes.to_panel_coordinates(x_range, [0, top]), color, bar_outline)
    axes.draw_legend(series_count)


def draw_histogram(panel: Panel) -> None:
    axes = Axes(panel)
    rng = panel.rng
    samples = panel.numpy_rng.beta(rng.uniform(1, 5), 4, size=400)
    counts, _ = np.histogram(samples, bins=rng.randint(10, 36), range=(0, 1))
    fill = lighten_color(rng.choice(panel.palette), 0.3)
    outline = rng.choice([BLACK, WHITE, None])
    for index, height in enumerate(0.92 * counts / counts.max()):
        x_range = np.array([index, index + 1]) / len(counts)
        panel.draw_rectangle(axes.to_panel_coordinates(x_range, [0, height]), fill, outline)


def draw_heatmap(panel: Panel) -> None:
    """Draw a discrete matrix or a continuous field, with a color bar on its right."""
    axes = Axes(panel)
    rng = panel.rng
    is_discrete = rng.random() < 0.5
    shape = (rng.randint(6, 30), rng.randint(6, 24)) if is_discrete else (64, 64)
    noise = generate_fractal_noise(
        panel.numpy_rng, shape, frequency=3, persistence=0.9 if is_discrete else 0.35
    )
    colormap = rng.choice(COLORMAPS)
    interpolation = cv2.INTER_NEAREST if is_discrete else cv2.INTER_CUBIC

    def draw_values(values: np.ndarray, left: float, right: float) -> None:
        if panel.is_grayscale:
            pixels = cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)
        else:
            pixels = cv2.cvtColor(cv2.applyColorMap(values, colormap), cv2.COLOR_BGR2RGB)
        panel.draw_image(pixels, (left, axes.top, right, axes.bottom), interpolation)

    draw_values((255 * noise).astype(np.uint8), axes.left, axes.right - 1.4 * panel.em)
    color_bar = np.linspace(255, 0, 64, dtype=np.uint8)[:, None]
    draw_values(color_bar, axes.right - 0.8 * panel.em, axes.right)


def _list_curve_functions(
    xs: np.ndarray, numpy_rng: np.random.Generator
) -> list[Callable[[float, float], np.ndarray]]:
    """Return functions that map an amplitude and a shape parameter to the values of a curve at `xs`."""
    count = len(xs)
    return [
        # Exponential decay.
        lambda amplitude, rate: amplitude * np.exp(-6 * rate * xs),
        # Logistic curve.
        lambda amplitude, midpoint: amplitude / (1 + np.exp((midpoint - xs) * 12)),
        # Gaussian peak.
        lambda amplitude, mean: amplitude * np.exp(-((xs - mean) ** 2) * 40),
        # Power law.
        lambda amplitude, exponent: amplitude * xs ** (2 * exponent),
        # Damped oscillation.
        lambda amplitude, frequency: 0.5 + 0.4 * amplitude * np.sin(40 * frequency * xs) * np.exp(-2 * xs),
        # Random walk.
        lambda amplitude, _: amplitude * 0.8 + numpy_rng.normal(0, 0.2, count).cumsum() / np.sqrt(count),
        # Survival curve.
        lambda amplitude, _: 0.98 - (numpy_rng.random(count) < 0.2).cumsum() * amplitude / (0.25 * count),
        # Line spectrum.
        lambda amplitude, offset: offset / 2 + amplitude * numpy_rng.random(count) ** 25 / 2,
    ]
