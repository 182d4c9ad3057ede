"""Draw procedural images: micrographs, radiographs, photographs and western blots."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.canvas import DARK_BACKGROUND_THRESHOLD
from layoutsynth.render.typeset.graphics.panel import WHITE, Panel

MAX_TEXTURE_SIZE_POINTS = 160  # A larger panel shows an upsampled texture.
MAX_TEXTURE_PIXELS_PER_POINT = 2
MAX_IMAGE_LEVEL = 245  # Keeps every pixel of an image distinguishable from the white page.
SLIDE_COLOR = (245, 238, 240)
STAIN_COLORS = ((205, 110, 165), (225, 150, 185), (160, 115, 70), (110, 110, 110), (120, 130, 190))
PHOTOGRAPH_BASE_COLORS = ((170, 90, 80), (110, 130, 80), (130, 130, 135), (90, 120, 160), (190, 160, 130))


def generate_fractal_noise(
    numpy_rng: np.random.Generator, shape: tuple[int, int], *, frequency: int, persistence: float
) -> np.ndarray:
    """Return value noise of `shape`, normalized to the range from 0 to 1.

    The first octave has `frequency` cells along the longer side. Each further octave doubles the frequency
    and multiplies the amplitude by `persistence`.
    """
    height, width = shape
    amplitude = 1.0
    noise: np.ndarray = np.zeros((2, 2), np.float32)
    while True:
        scale = min(1, frequency / max(shape))
        octave_width = max(2, round(width * scale))
        octave_height = max(2, round(height * scale))
        noise = cv2.resize(noise, (octave_width, octave_height), interpolation=cv2.INTER_CUBIC)
        noise = noise + amplitude * numpy_rng.random((octave_height, octave_width), np.float32)
        if frequency >= max(shape):
            return (noise - noise.min()) / max(float(np.ptp(noise)), 1e-6)
        frequency *= 2
        amplitude *= persistence


def draw_tissue_micrograph(panel: Panel) -> None:
    stain_color = panel.rng.choice(STAIN_COLORS)
    tissue_noise = _generate_panel_noise(panel, frequency=5, persistence=0.85)
    pixels = _blend_colors(SLIDE_COLOR, stain_color, _apply_contrast(tissue_noise, midpoint=0.42, gain=4))
    nucleus_noise = _generate_panel_noise(panel, frequency=panel.rng.choice([30, 50, 70]), persistence=0.5)
    nucleus_mask = _apply_contrast(nucleus_noise, midpoint=0.7, gain=9)
    nucleus_color = np.multiply(stain_color, (0.4, 0.35, 0.7))
    _fill_panel(panel, _blend_colors(pixels, nucleus_color, nucleus_mask))


def draw_fluorescence_micrograph(panel: Panel) -> None:
    rng = panel.rng
    pixels = np.full((*_compute_texture_shape(panel), 3), 6, np.float32)
    for channel in rng.sample(range(3), rng.randint(1, 3)):
        cell_noise = _generate_panel_noise(panel, frequency=rng.choice([6, 12, 24]), persistence=0.55)
        cell_mask = _apply_contrast(cell_noise, midpoint=rng.uniform(0.58, 0.72), gain=6)
        pixels[..., channel] += 290 * cell_mask * _generate_panel_noise(panel, frequency=20, persistence=0.9)
    _fill_panel(panel, pixels)


def draw_radiograph(panel: Panel) -> None:
    """Draw an elliptical cross section with a bright rim and a nearly symmetric interior."""
    height, width = _compute_texture_shape(panel)
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    radius = np.hypot(x / panel.rng.uniform(0.7, 1), y / panel.rng.uniform(0.8, 1.3))
    radius += 0.2 * _generate_panel_noise(panel, frequency=3, persistence=0.3)
    density = _generate_panel_noise(panel, frequency=5, persistence=0.55)
    density = (2 * density + density[:, ::-1]) / 3
    body_mask = _apply_contrast(1 - radius, midpoint=0, gain=14)
    interior = 0.2 + 0.4 * density + 0.35 * _apply_contrast(density, midpoint=0.55, gain=14)
    rim = 0.4 * np.exp(-(((radius - 0.93) * 22) ** 2))
    _fill_panel(panel, _blend_colors((5, 5, 5), WHITE, body_mask * interior + rim))


def draw_photograph(panel: Panel) -> None:
    """Draw overlapping objects with sharp outlines and smooth shading."""
    rng = panel.rng
    base_color = np.array(rng.choice(PHOTOGRAPH_BASE_COLORS))
    background_noise = _generate_panel_noise(panel, frequency=3, persistence=0.6)
    pixels = _blend_colors(base_color * 0.4, base_color * 1.3, background_noise)
    for _ in range(rng.randint(2, 4)):
        noise = _generate_panel_noise(panel, frequency=rng.randint(3, 6), persistence=rng.uniform(0.3, 0.55))
        color = base_color * rng.uniform(0.5, 1.6) + panel.numpy_rng.normal(0, 14, 3)
        shaded_object = _blend_colors(color * 0.3, color * 1.25, noise)
        pixels = _blend_colors(pixels, shaded_object, _apply_contrast(noise, midpoint=0.6, gain=40))
    grain = 0.8 + 0.4 * _generate_panel_noise(panel, frequency=24, persistence=0.9)
    _fill_panel(panel, pixels * grain[..., None])


def draw_western_blot(panel: Panel) -> None:
    """Draw labeled strips of bands below a row of lane numbers."""
    rng = panel.rng
    em = panel.em
    lane_count = rng.randint(3, 10)
    strip_count = max(1, min(rng.randint(1, 6), int(panel.height / (2.5 * em)) - 1))
    strip_width = max(panel.width - 4 * em, 0.6 * panel.width)
    header_height = 1.4 * em
    strip_pitch = (panel.height - header_height) / strip_count
    background_level = rng.choice([225, 205, 180, 30])
    band_level = 15 if background_level > 100 else 250
    for lane_index in range(lane_count):
        panel.draw_label(str(lane_index + 1), (lane_index + 0.5) * strip_width / lane_count, 0.5 * em)
    row_count = max(8, round(8 * strip_pitch / (2 * em)))
    for strip_index in range(strip_count):
        band_mask = _generate_band_mask(panel, row_count, lane_count)
        pixels = _blend_colors((background_level,) * 3, (band_level,) * 3, band_mask)
        top = header_height + strip_index * strip_pitch
        bottom = header_height + (strip_index + 1) * strip_pitch
        if strip_index < strip_count - 1:
            bottom -= 0.4 * em
        panel.draw_image(pixels.astype(np.uint8), (0, top, strip_width, bottom))
        label = panel.text_generator.expand_template("{acronym}")
        panel.draw_label(label, strip_width + 0.4 * em, (top + bottom) / 2, ALIGN_LEFT)


def _generate_band_mask(panel: Panel, row_count: int, lane_count: int) -> np.ndarray:
    """Return the band intensity of one strip, from 0 to 1, with 10 pixels per lane."""
    bands = np.zeros((row_count, lane_count, 10), np.float32)
    extra_rows = panel.rng.sample(range(2, row_count - 2), row_count // 12)
    for row in {row_count // 2, *extra_rows}:
        bands[row - 1 : row + 1, :, 1:9] = panel.numpy_rng.uniform(0.1, 1.5, (lane_count, 1))
    return cv2.GaussianBlur(bands.reshape(row_count, -1), (0, 0), 0.8).clip(0, 1)


def _compute_texture_shape(panel: Panel) -> tuple[int, int]:
    max_size = MAX_TEXTURE_SIZE_POINTS * min(panel.style.pixels_per_point, MAX_TEXTURE_PIXELS_PER_POINT)
    scale = min(1, max_size / max(panel.width, panel.height))
    return max(2, round(panel.height * scale)), max(2, round(panel.width * scale))


def _generate_panel_noise(panel: Panel, *, frequency: int, persistence: float) -> np.ndarray:
    shape = _compute_texture_shape(panel)
    return generate_fractal_noise(panel.numpy_rng, shape, frequency=frequency, persistence=persistence)


def _apply_contrast(values: np.ndarray, *, midpoint: float, gain: float) -> np.ndarray:
    """Map `midpoint` to 0.5, multiply deviations from it by `gain`, and clip to the range from 0 to 1."""
    return (0.5 + (values - midpoint) * gain).clip(0, 1)


def _blend_colors(background: ArrayLike, foreground: ArrayLike, alpha: np.ndarray) -> np.ndarray:
    """Interpolate between two RGB colors or images, with one `alpha` value per pixel."""
    start = np.asarray(background, np.float32)
    end = np.asarray(foreground, np.float32)
    return start + (end - start) * alpha[..., None]


def _fill_panel(panel: Panel, pixels: np.ndarray) -> None:
    """Draw the RGB image `pixels` over the whole panel, sometimes with a scale bar."""
    if panel.is_grayscale:
        grayscale = (pixels.max(axis=2) + pixels.mean(axis=2)) / 2
        pixels = np.dstack([grayscale] * 3)
    panel.draw_image(pixels.clip(0, MAX_IMAGE_LEVEL).astype(np.uint8), (0, 0, panel.width, panel.height))
    if panel.rng.random() < 0.4:
        right = max(0, panel.width - round(0.7 * panel.em))
        left = max(0, right - panel.width // 6)
        thickness = max(1, round(0.2 * panel.em))
        is_dark = pixels.mean() < DARK_BACKGROUND_THRESHOLD
        panel.background[-4 * thickness : -3 * thickness, left:right] = 255 if is_dark else 0
