"""An endless source of rendered procedural pages."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.render.degradation import degrade_page
from layoutsynth.render.procedural.layout_conversion import plan_layout_page
from layoutsynth.render.procedural.plan_renderer import render_plan
from layoutsynth.render.procedural.registry import (
    CLASSES,
    FAMILIES,
    LABELS_BY_KIND,
    PageFamily,
    sample_family,
)
from layoutsynth.render.procedural.styles import PageStyler
from layoutsynth.render.typeset.resources import TypesetResources

EXTRA_LAYOUT_PROBABILITY = 0.04

type LabeledPage = tuple[np.ndarray, np.ndarray, np.ndarray]


class ProceduralPages:
    """Renders the page of any index on demand. It is picklable."""

    classes = CLASSES

    def __init__(self, seed: int, extra_layouts: Layouts | None, font_paths: Sequence[Path] = ()) -> None:
        self._seed = seed
        self._extra_layouts = extra_layouts
        self._resources = TypesetResources.load(font_paths, None)

    def render_page(self, index: int, is_landscape: bool, family: PageFamily | None = None) -> LabeledPage:
        """Return a grayscale or RGB image, its boxes `(B, 4)` in pixels, and their labels `(B,)`."""
        rng = Random(f"{self._seed} {index}")
        family = family or self._sample_family(rng, is_landscape)
        plan = family.plan_page(rng, is_landscape)
        page = render_plan(plan, PageStyler(plan, self._resources, rng), rng)
        boxes = np.array(page.boxes, np.float64).reshape(-1, 4).clip(0, plan.size * 2)
        weights = plan.degradation_weights or family.degradation_weights
        (profile,) = rng.choices(list(weights), list(weights.values()))
        image, boxes = degrade_page(page.pixels, boxes, profile, np.random.default_rng(rng.getrandbits(63)))
        return image, boxes, np.array([LABELS_BY_KIND[kind] for kind in page.kinds], np.int64)

    def _sample_family(self, rng: Random, is_landscape: bool) -> PageFamily:
        layouts = self._extra_layouts
        if layouts and not is_landscape and rng.random() < EXTRA_LAYOUT_PROBABILITY:
            return replace(
                FAMILIES["articles"], plan_page=lambda page_rng, _: plan_layout_page(layouts, page_rng)
            )
        return sample_family(rng, is_landscape)
