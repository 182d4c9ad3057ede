"""How synthetic pages are generated and mixed into training, as a function of the number of real pages."""

import math
from dataclasses import dataclass

import numpy as np

# With fewer real pages, a detector gains more from content that they lack, and overfits them sooner.
# Each pair below holds the values at these page counts, between which they are interpolated.
REFERENCE_PAGE_COUNTS = (50, 1000)
TYPESET_FRACTIONS = (0.85, 0.3)
PRESET_STEP_FRACTIONS = (0.5, 1.0)
INITIAL_SYNTHETIC_FRACTIONS = (1.0, 0.8)
FINAL_SYNTHETIC_FRACTIONS = (0.4, 0.2)
# Fine-tuning has few steps, so a larger fraction of them goes to the real pages.
FINE_TUNING_INITIAL_SYNTHETIC_FRACTIONS = (0.8, 0.8)
FINE_TUNING_FINAL_SYNTHETIC_FRACTIONS = (0.3, 0.2)
# Spliced layouts only need slight denoising, which converges in fewer steps than sampling from noise.
SPLICING_FIT_BASE_STEP_COUNT = 70


@dataclass(frozen=True, kw_only=True)
class MixingSchedule:
    """The fraction of synthetic pages in the mixed arm's first and last batches."""

    initial_synthetic_fraction: float
    final_synthetic_fraction: float


def compute_mixing_schedule(real_page_count: int, *, is_fine_tuning: bool) -> MixingSchedule:
    initial_fractions = (
        FINE_TUNING_INITIAL_SYNTHETIC_FRACTIONS if is_fine_tuning else INITIAL_SYNTHETIC_FRACTIONS
    )
    final_fractions = FINE_TUNING_FINAL_SYNTHETIC_FRACTIONS if is_fine_tuning else FINAL_SYNTHETIC_FRACTIONS
    return MixingSchedule(
        initial_synthetic_fraction=_interpolate(real_page_count, initial_fractions),
        final_synthetic_fraction=_interpolate(real_page_count, final_fractions),
    )


def compute_typeset_fraction(real_page_count: int) -> float:
    """Return the fraction of regions to typeset, in each class whose content kind can be inferred."""
    return _interpolate(real_page_count, TYPESET_FRACTIONS)


def compute_step_count(real_page_count: int, preset_step_count: int) -> int:
    return round(_interpolate(real_page_count, PRESET_STEP_FRACTIONS) * preset_step_count)


def compute_splicing_fit_step_count(real_page_count: int) -> int:
    return SPLICING_FIT_BASE_STEP_COUNT + min(real_page_count, REFERENCE_PAGE_COUNTS[-1])


def _interpolate(page_count: int, values: tuple[float, float]) -> float:
    return round(float(np.interp(math.log(page_count), np.log(REFERENCE_PAGE_COUNTS), values)), 2)
