"""Sample procedural layouts without rendering them."""

from random import Random

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.render.procedural.plan import PagePlan
from layoutsynth.render.procedural.plan_renderer import MIN_REGION_SIDE_PIXELS, compute_group_box
from layoutsynth.render.procedural.registry import CLASSES, LABELS_BY_KIND, sample_family

LANDSCAPE_PROBABILITY = 0.1


def sample_procedural_layouts(page_count: int, seed: int) -> Layouts:
    """Return layouts of all page families, whose classes are content kinds."""
    if page_count < 1:
        raise InputError(f"page_count must be at least 1, not {page_count}")
    pages = []
    sizes = []
    for page_index in range(page_count):
        rng = Random(f"{seed} {page_index}")
        is_landscape = rng.random() < LANDSCAPE_PROBABILITY
        plan = sample_family(rng, is_landscape).plan_page(rng, is_landscape)
        pages.append(_extract_layout(plan))
        sizes.append(plan.size)
    return Layouts.from_pages(pages, sizes, CLASSES)


def _extract_layout(plan: PagePlan) -> tuple[np.ndarray, np.ndarray]:
    entries = [(region.box, region.kind) for region in plan.regions if region.is_labeled]
    entries += [
        (compute_group_box(group, [child.box for child in group.children]), group.kind)
        for group in plan.groups
        if group.children
    ]
    boxes = np.array([box for box, _ in entries]).reshape(-1, 4).clip(0, plan.size * 2).round(2)
    labels = np.array([LABELS_BY_KIND[kind] for _, kind in entries], np.int64)
    is_visible = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= MIN_REGION_SIDE_PIXELS
    return boxes[is_visible], labels[is_visible]
