"""Effects on the print, before the paper is added. None of them modifies its argument."""

import cv2
import numpy as np
from numpy.random import Generator

from layoutsynth.render.degradation.operations import (
    LEVELS,
    apply_tone_curve,
    create_gray_color,
    match_channels,
    multiply_images,
    sample_noise_field,
)
from layoutsynth.render.image_ops import WHITE, to_grayscale

BLEED_DOWNSAMPLING_FACTOR = 2
BLEED_OFFSET_RANGE = 0.003, 0.03  # As a fraction of the page's height.
BLEED_OPACITY_RANGE = 0.04, 0.22
EDGE_VERTEX_COUNT = 40


def vary_stroke_weight(page: np.ndarray, rng: Generator) -> np.ndarray:
    """Thicken or thin the strokes, by applying a gamma to their antialiased edges."""
    gamma = np.exp(rng.uniform(-0.45, 0.8))
    return apply_tone_curve(page, LEVELS**gamma)


def fade_ink(page: np.ndarray, rng: Generator) -> np.ndarray:
    """Lighten the ink in patches."""
    min_opacity = rng.uniform(0.5, 0.9)
    opacity = sample_noise_field(page, int(rng.integers(3, 14)), rng, low=min_opacity, high=1.1)
    return cv2.bitwise_not(multiply_images(cv2.bitwise_not(page), opacity))


def break_strokes(page: np.ndarray, rng: Generator) -> np.ndarray:
    """Lighten the ink in spots that are smaller than a glyph."""
    cell_count = max(page.shape) // 4 + 1
    cells = rng.integers(WHITE + 1, size=(cell_count, cell_count), dtype=np.uint8)
    cells = apply_tone_curve(cells, rng.uniform(0.35, 0.7) + 1.5 * LEVELS)
    opacity = cv2.resize(cells, page.shape[1::-1])
    return cv2.bitwise_not(multiply_images(cv2.bitwise_not(page), opacity))


def add_bleed_through(page: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a faint, blurred mirror image, which simulates print on the reverse side."""
    step = BLEED_DOWNSAMPLING_FACTOR
    reverse_side = cv2.blur(to_grayscale(page)[::step, ::-step], (2, 2))
    y_offset = round(rng.uniform(*BLEED_OFFSET_RANGE) * len(reverse_side))
    opacity = rng.uniform(*BLEED_OPACITY_RANGE)
    reverse_side = apply_tone_curve(np.roll(reverse_side, y_offset, axis=0), 1 - opacity * (1 - LEVELS))
    return multiply_images(page, cv2.resize(reverse_side, page.shape[1::-1]))


def add_facing_page(page: np.ndarray, rng: Generator) -> np.ndarray:
    """Show the line ends of the facing page in a side margin, if that margin is blank and wide enough."""
    width = page.shape[1]
    strip_width = round(rng.uniform(0.01, 0.04) * width)
    page = page.copy()
    view = page if rng.random() < 0.5 else page[:, ::-1]
    if strip_width and view[:, : 2 * strip_width].min() == WHITE:
        strip = view[:, width // 2 : width // 2 + strip_width]
        view[:, :strip_width] = np.roll(strip, int(rng.integers(-20, 20)), axis=0)
        view[:, strip_width * 3 // 2] = rng.integers(180)
    return page


def add_page_edges(page: np.ndarray, rng: Generator) -> np.ndarray:
    """Draw the irregular, interrupted outlines of the sheet and of the sheets below it."""
    edges = np.full(page.shape[:2], WHITE, np.uint8)
    color = create_gray_color(rng.uniform(0, 140))
    for vertices in _sample_edge_polylines(page, rng, max_depth=0.015):
        for _ in range(rng.choice([0, 0, 1, 1, 2, 4])):
            start = max(rng.integers(-EDGE_VERTEX_COUNT, EDGE_VERTEX_COUNT // 2), 0)
            stop = start + rng.integers(4, 2 * EDGE_VERTEX_COUNT)
            shifted = vertices[start:stop] + rng.integers(-4, 5)
            cv2.polylines(edges, [shifted.astype(np.int32)], False, color, int(rng.integers(1, 4)))
    return cv2.min(*match_channels(page, edges))


def add_torn_edges(page: np.ndarray, rng: Generator) -> np.ndarray:
    """Blacken an irregular band along some sides, where a dark surface shows behind the sheet."""
    page = page.copy()
    color = create_gray_color(rng.uniform(0, 40))
    for vertices in _sample_edge_polylines(page, rng, max_depth=0.008):
        if rng.random() < 0.6:
            thickness = 1 + round(rng.uniform(0.004, 0.02) * min(page.shape[:2]))
            cv2.polylines(page, [vertices], False, color, thickness)
    return page


def _sample_edge_polylines(page: np.ndarray, rng: Generator, max_depth: float) -> list[np.ndarray]:
    """Return one random walk `(N, 2)` along each side, at most `max_depth` of the page's size from it."""
    along = np.linspace(0, 1, EDGE_VERTEX_COUNT)
    walks = rng.normal(0, 0.07, (4, EDGE_VERTEX_COUNT)).cumsum(axis=1) + rng.random((4, 1))
    left, top, right, bottom = max_depth * walks.clip(0, 1)
    sides = (left, along), (along, top), (1 - right, along), (along, 1 - bottom)
    return [(np.column_stack(side) * page.shape[1::-1]).astype(np.int32) for side in sides]
