"""Apply a profile to a page. `strength` interpolates between the clean page (0) and the full effects (1)."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from layoutsynth.render.degradation.geometry import (
    compute_ink_outline,
    compute_transformed_bounds,
    get_box_corners,
    sample_homography,
    warp_onto_background,
)
from layoutsynth.render.degradation.operations import blend_images, match_channels, multiply_images
from layoutsynth.render.degradation.profiles import RECIPES, DegradationProfile, EffectProbabilities
from layoutsynth.render.image_ops import WHITE, to_grayscale
from layoutsynth.render.region import RenderedRegion
from layoutsynth.render.word_boxes import WordBoxes

PAPER_LONG_SIDE_PIXELS = 240
# The probability of each profile at strength 1. As the strength decreases, office scans replace them.
SEVERE_PROFILE_PROBABILITIES = {
    DegradationProfile.FAX: 0.2,
    DegradationProfile.MICROFILM: 0.15,
    DegradationProfile.AGED_PAPER: 0.2,
    DegradationProfile.PHOTOGRAPH: 0.15,
}


def degrade_page(
    page: np.ndarray, boxes: np.ndarray, profile: DegradationProfile, rng: Generator, strength: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return a degraded image of the same size as `page`, and the new position of `boxes (B, 4)` in it."""
    if profile is DegradationProfile.CLEAN:
        return page, boxes
    gray_page = to_grayscale(page)
    outlines = [compute_ink_outline(gray_page, box) for box in boxes]
    image, homography = _apply_profile(page, outlines, profile, strength, rng)
    moved_boxes = [compute_transformed_bounds(outline, homography) for outline in outlines]
    return image, np.reshape(moved_boxes, (-1, 4))


def degrade_regions(
    page: np.ndarray, regions: list[RenderedRegion], strength: float, rng: Generator
) -> tuple[np.ndarray, list[RenderedRegion]]:
    """Degrade `page` with a random profile, and move the box and the word boxes of each of `regions`."""
    outlines = [
        compute_ink_outline(region.pixels, np.array(region.box, np.float64)) + np.array([region.x, region.y])
        for region in regions
    ]
    # A padded box may already extend beyond the page, which no transform could correct.
    outlines = [outline.clip(0, page.shape[1::-1]) for outline in outlines]
    image, homography = _apply_profile(page, outlines, _sample_profile(strength, rng), strength, rng)
    return image, [
        _move_annotation(region, outline, homography)
        for region, outline in zip(regions, outlines, strict=True)
    ]


def _sample_profile(strength: float, rng: Generator) -> DegradationProfile:
    profiles = [*SEVERE_PROFILE_PROBABILITIES, DegradationProfile.OFFICE_SCAN]
    probabilities = [strength * probability for probability in SEVERE_PROFILE_PROBABILITIES.values()]
    return profiles[rng.choice(len(profiles), p=[*probabilities, 1 - sum(probabilities)])]


def _apply_profile(
    page: np.ndarray,
    outlines: Sequence[np.ndarray],
    profile: DegradationProfile,
    strength: float,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the degraded image, and the homography from `page` to it."""
    recipe = RECIPES[profile]
    height, width = page.shape[:2]
    size = width, height
    if recipe.is_grayscale:
        page = blend_images(page, to_grayscale(page), strength)
    page = _apply_effects(page, recipe.ink_effects, strength, rng)

    paper_shape = np.ceil(np.array([height, width]) * PAPER_LONG_SIDE_PIXELS / max(size)).astype(int)
    paper = _apply_effects(np.full(paper_shape, WHITE, np.uint8), recipe.paper_effects, strength, rng)
    page = multiply_images(page, cv2.resize(paper, size))

    background = recipe.sample_background(rng)
    background = blend_images(np.full_like(background, WHITE), background, strength)
    page, background = match_channels(page, background)
    homography = sample_homography(size, outlines, recipe.geometry, strength, rng)
    image = warp_onto_background(page, cv2.resize(background, size), homography)
    return _apply_effects(image, recipe.capture_effects, strength, rng), homography


def _apply_effects(
    image: np.ndarray, effects: EffectProbabilities, strength: float, rng: Generator
) -> np.ndarray:
    result = image
    for apply_effect, probability in effects.items():
        if rng.random() < probability:
            result = apply_effect(result, rng)
    return blend_images(image, result, strength)


def _move_annotation(region: RenderedRegion, outline: np.ndarray, homography: np.ndarray) -> RenderedRegion:
    box = compute_transformed_bounds(outline, homography) - (region.x, region.y, region.x, region.y)
    words = region.words
    if words is not None:
        corners = get_box_corners(words.transform(region.x, region.y).boxes)
        page_words = WordBoxes(words.texts, compute_transformed_bounds(corners, homography))
        words = page_words.transform(-region.x, -region.y)
    return replace(region, box=tuple(box.tolist()), words=words)
