"""Resizing pages to the network's canvas, with geometric and photometric augmentation for training."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from torch import Tensor

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts

type Size = tuple[int, int]  # width, height

VERTICAL_STRETCH = 1.4  # text lines are much wider than tall, so the height gets more pixels
OVERSAMPLING_FACTOR = 1.25  # pages are loaded this much larger than the canvas, so that warping does not blur
MAX_LOG_SCALE = 0.15
MAX_LOG_ASPECT = 0.08
MAX_SHIFT = 0.04  # as a fraction of the canvas
COARSEST_STRIDE = 32


def fit_canvas(layouts: Layouts, pixel_count: int) -> Size:
    """Return a canvas of about `pixel_count` pixels for the median page shape."""
    aspect = np.median(layouts.sizes[:, 0] / layouts.sizes[:, 1]) / VERTICAL_STRETCH
    return compute_canvas(aspect, pixel_count)


def compute_canvas(aspect: float, pixel_count: float) -> Size:
    """Return a canvas of about `pixel_count` pixels with `aspect`, in whole coarsest cells."""
    width, height = (
        COARSEST_STRIDE * max(2, round(np.sqrt(pixel_count * ratio) / COARSEST_STRIDE))
        for ratio in (aspect, 1 / aspect)
    )
    return width, height


def load_page(corpus: Corpus, page: int, canvas: Size) -> np.ndarray:
    """Return `page` for `warp_to_canvas`. A grayscale page has one channel, which saves memory."""
    # JPEG decodes much faster at a half, a quarter or an eighth of its size.
    max_downscale = (corpus.layouts.sizes[page] / canvas).min() / OVERSAMPLING_FACTOR
    image = corpus.load_image(page, 2 ** int(np.log2(max_downscale.clip(1, 8))))
    red, green, blue = cv2.split(image)
    is_grayscale = np.array_equal(red, green) and np.array_equal(red, blue)
    return resize_for_canvas(red if is_grayscale else image, canvas)


def resize_for_canvas(image: np.ndarray, canvas: Size) -> np.ndarray:
    size = round(OVERSAMPLING_FACTOR * canvas[0]), round(OVERSAMPLING_FACTOR * canvas[1])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def warp_to_canvas(image: np.ndarray, canvas: Size, target_box: np.ndarray | None = None) -> np.ndarray:
    """Draw `image` into `target_box`, given in fractions of the canvas. The default is the whole canvas."""
    target_box = np.array([0.0, 0, 1, 1]) if target_box is None else target_box
    scale = compute_sizes(target_box) * canvas / image.shape[1::-1]
    shift = target_box[:2] * canvas + (scale - 1) / 2  # OpenCV's origin is the center of a pixel
    matrix = np.column_stack([np.diag(scale), shift])
    return cv2.warpAffine(image, matrix, canvas, borderMode=cv2.BORDER_REPLICATE)


def augment_page(
    image: np.ndarray, normalized_boxes: np.ndarray, canvas: Size, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the image and its boxes on the canvas. No box leaves the canvas, and text is never mirrored."""
    low = normalized_boxes[:, :2].min(axis=0, initial=0.5)
    high = normalized_boxes[:, 2:].max(axis=0, initial=0.5)
    scale = np.exp(
        rng.uniform(-MAX_LOG_SCALE, MAX_LOG_SCALE) + rng.uniform(-MAX_LOG_ASPECT, MAX_LOG_ASPECT, 2)
    )
    scale = np.minimum(scale, 1 / (high - low).clip(min=1e-6))
    corner = np.clip((1 - scale) / 2 + rng.uniform(-MAX_SHIFT, MAX_SHIFT, 2), -low * scale, 1 - high * scale)
    warped = warp_to_canvas(image, canvas, np.concatenate([corner, corner + scale]))
    boxes = (normalized_boxes * np.tile(scale, 2) + np.tile(corner, 2)) * np.tile(canvas, 2)
    return cv2.LUT(warped, _sample_tone_curve(rng)), boxes


def load_network_input(corpus: Corpus, pages: Iterable[int], canvas: Size, device: torch.device) -> Tensor:
    """Return `pages` on `canvas`, without augmentation."""
    return collate_images([warp_to_canvas(load_page(corpus, page, canvas), canvas) for page in pages], device)


def collate_images(images: list[np.ndarray], device: torch.device) -> Tensor:
    return to_network_input(stack_rgb_images(images), device)


def stack_rgb_images(images: list[np.ndarray]) -> Tensor:
    rgb_images = [cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image for image in images]
    return torch.from_numpy(np.stack(rgb_images))


def to_network_input(images: Tensor, device: torch.device) -> Tensor:
    """Convert uint8 `(N, H, W, 3)` to float `(N, 3, H, W)` on `device`."""
    return images.to(device, non_blocking=True).permute(0, 3, 1, 2).float()


def _sample_tone_curve(rng: np.random.Generator) -> np.ndarray:
    black = rng.uniform(-20, 30)
    white = rng.uniform(230, 270)
    gamma = np.exp(rng.uniform(-0.4, 0.4))
    return (black + (white - black) * np.linspace(0, 1, 256) ** gamma).clip(0, 255).astype(np.uint8)
