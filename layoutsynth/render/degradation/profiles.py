"""The effects that make up each kind of degraded page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.random import Generator

from layoutsynth.render.degradation import backgrounds, capture, ink, paper
from layoutsynth.render.degradation.geometry import GeometryLimits

type Effect = Callable[[np.ndarray, Generator], np.ndarray]
type EffectProbabilities = Mapping[Effect, float]  # In the order of application.


class DegradationProfile(Enum):
    CLEAN = auto()
    OFFICE_SCAN = auto()
    FAX = auto()  # Any bilevel scan, of a book too.
    MICROFILM = auto()
    AGED_PAPER = auto()
    PHOTOGRAPH = auto()


@dataclass(frozen=True, kw_only=True)
class DegradationRecipe:
    is_grayscale: bool = False
    ink_effects: EffectProbabilities
    paper_effects: EffectProbabilities
    geometry: GeometryLimits
    sample_background: Callable[[Generator], np.ndarray]
    capture_effects: EffectProbabilities


RECIPES = {
    DegradationProfile.OFFICE_SCAN: DegradationRecipe(
        ink_effects={ink.vary_stroke_weight: 0.8, ink.fade_ink: 0.2, ink.add_bleed_through: 0.3},
        paper_effects={paper.add_mottling: 0.3, paper.add_gutter_shadow: 0.15, paper.add_fold: 0.08},
        geometry=GeometryLimits(skew_degrees=1.5, margin=0.01),
        sample_background=backgrounds.sample_white_background,
        capture_effects={
            capture.add_dust: 0.25,
            capture.add_streaks: 0.1,
            capture.blur_image: 0.4,
            capture.increase_contrast: 0.5,
            capture.reduce_contrast: 0.6,
            capture.add_sensor_noise: 0.6,
            capture.compress_as_jpeg: 0.5,
        },
    ),
    DegradationProfile.FAX: DegradationRecipe(
        is_grayscale=True,
        ink_effects={
            ink.break_strokes: 0.35,
            ink.add_facing_page: 0.12,
            ink.add_page_edges: 0.55,
            ink.add_torn_edges: 0.12,
        },
        paper_effects={paper.add_gutter_shadow: 0.2},
        geometry=GeometryLimits(skew_degrees=1.6, margin=0.05),
        sample_background=backgrounds.sample_white_background,
        capture_effects={
            capture.binarize_image: 1,
            capture.add_speckle: 0.65,
            capture.add_dust: 0.35,
            capture.add_streaks: 0.2,
        },
    ),
    DegradationProfile.MICROFILM: DegradationRecipe(
        is_grayscale=True,
        ink_effects={ink.vary_stroke_weight: 0.9, ink.fade_ink: 0.55, ink.add_torn_edges: 0.4},
        paper_effects={
            paper.darken_paper: 0.7,
            paper.add_uneven_light: 0.7,
            paper.add_mottling: 0.6,
            paper.add_stains: 0.15,
            paper.add_vignette: 0.8,
            paper.add_gutter_shadow: 0.35,
            paper.add_fold: 0.25,
        },
        geometry=GeometryLimits(skew_degrees=1.1, margin=0.04, corner_offset=0.002),
        sample_background=backgrounds.sample_black_background,
        capture_effects={
            capture.add_dust: 0.5,
            capture.add_streaks: 0.3,
            capture.blur_image: 0.45,
            capture.increase_contrast: 0.7,
            capture.reduce_contrast: 0.25,
            capture.add_sensor_noise: 0.6,
        },
    ),
    DegradationProfile.AGED_PAPER: DegradationRecipe(
        ink_effects={
            ink.vary_stroke_weight: 0.9,
            ink.break_strokes: 0.3,
            ink.fade_ink: 0.5,
            ink.add_facing_page: 0.12,
            ink.add_bleed_through: 0.65,
            ink.add_page_edges: 0.4,
        },
        paper_effects={
            paper.tint_paper: 0.85,
            paper.add_mottling: 0.9,
            paper.add_stains: 0.35,
            paper.add_foxing: 0.5,
            paper.add_vignette: 0.25,
            paper.add_gutter_shadow: 0.55,
        },
        geometry=GeometryLimits(skew_degrees=1.4, margin=0.07, corner_offset=0.004),
        sample_background=backgrounds.sample_scanner_background,
        capture_effects={
            capture.blur_image: 0.3,
            capture.reduce_contrast: 0.7,
            capture.add_sensor_noise: 0.4,
        },
    ),
    DegradationProfile.PHOTOGRAPH: DegradationRecipe(
        ink_effects={ink.vary_stroke_weight: 0.8, ink.add_bleed_through: 0.3},
        paper_effects={
            paper.add_color_cast: 1,
            paper.add_uneven_light: 0.95,
            paper.add_cast_shadow: 0.5,
            paper.add_gutter_shadow: 0.15,
            paper.add_fold: 0.15,
        },
        geometry=GeometryLimits(skew_degrees=3.5, margin=0.12, corner_offset=0.03),
        sample_background=backgrounds.sample_desk_background,
        capture_effects={
            capture.blur_image: 0.4,
            capture.reduce_contrast: 0.6,
            capture.add_sensor_noise: 0.6,
            capture.compress_as_jpeg: 0.3,
        },
    ),
}
