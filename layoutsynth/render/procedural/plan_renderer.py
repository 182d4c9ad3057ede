"""Render a `PagePlan` into a clean page with tight boxes."""

from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from layoutsynth.render.image_ops import WHITE, Box, Rect, composite_darken, crop_view, to_grayscale, to_rgb
from layoutsynth.render.procedural.plan import (
    BLACK,
    Fill,
    Group,
    PagePlan,
    Region,
    compute_frame_edges,
    inset_box,
)
from layoutsynth.render.procedural.styles import PageStyler
from layoutsynth.render.region import RenderedRegion
from layoutsynth.render.slots import Slot
from layoutsynth.render.typeset.content.registry import KINDS
from layoutsynth.render.typeset.fitting import ContentFitter

MAX_OVERFLOW_EMS = 0.25  # How far ink may extend beyond the box of its region.
MIN_REGION_SIDE_PIXELS = 3


class CleanPage(NamedTuple):
    pixels: np.ndarray
    boxes: list[Box]
    kinds: list[str]


def render_plan(plan: PagePlan, styler: PageStyler, rng: Random) -> CleanPage:
    """Render `plan`. A region that is too small for any content is left blank and unlabeled."""
    rendered = {}
    for region in plan.regions:
        fitter = ContentFitter(styler.get_region_style(region), styler.text_generator, rng)
        if content := _render_region(region, fitter, plan.size):
            rendered[region] = content

    boxes: list[Box] = [content.rect for region, content in rendered.items() if region.is_labeled]
    kinds = [region.kind for region in rendered if region.is_labeled]
    fills = list(plan.fills)
    for group in plan.groups:
        child_boxes: list[Box] = [rendered[child].rect for child in group.children if child in rendered]
        if child_boxes:
            box = compute_group_box(group, child_boxes)
            boxes.append(box)
            kinds.append(group.kind)
            fills += _list_group_fills(group, box)

    width, height = plan.size
    pixels = np.full((height, width), WHITE, np.uint8)
    has_color_fill = any(len(set(fill.color)) > 1 for fill in fills)
    if has_color_fill or any(content.pixels.ndim == 3 for content in rendered.values()):
        pixels = to_rgb(pixels)
    for fill in fills:
        _paint_fill(pixels, fill)
    for region, content in rendered.items():
        if region.is_inverted:
            _composite_inverted(pixels, content)
        else:
            composite_darken(pixels, content.pixels, content.x, content.y)
    return CleanPage(pixels, boxes, kinds)


def compute_group_box(group: Group, child_boxes: list[Box]) -> Box:
    boxes = [inset_box(box, -group.padding) for box in child_boxes]
    if group.min_box:
        boxes.append(group.min_box)
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _render_region(
    region: Region, fitter: ContentFitter, page_size: tuple[int, int]
) -> RenderedRegion | None:
    overflow = max(1, MAX_OVERFLOW_EMS * fitter.style.em)
    slot = Slot(
        label=0,
        box=_round_to_page(region.box, page_size),
        max_bounds=_round_to_page(inset_box(region.box, -overflow), page_size),
        alignment=region.alignment,
    )
    if min(slot.size) < MIN_REGION_SIDE_PIXELS:
        return None
    draw_content = region.draw or KINDS[region.kind].draw
    if region.is_rotated:
        return fitter.fit_rotated_content(draw_content, slot)
    return fitter.fit_content(draw_content, slot)


def _round_to_page(box: Box, page_size: tuple[int, int]) -> Rect:
    x0, y0, x1, y1 = map(round, box)
    width, height = page_size
    return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)


def _list_group_fills(group: Group, box: Box) -> list[Fill]:
    fills = [Fill(box, group.fill_color)] if group.fill_color else []
    if group.frame_thickness:
        fills += [Fill(edge, BLACK) for edge in compute_frame_edges(box, group.frame_thickness)]
    return fills


def _paint_fill(pixels: np.ndarray, fill: Fill) -> None:
    """Paint `fill`. A rule that is thinner than one pixel is drawn in a lighter color."""
    x0, y0, x1, y1 = fill.box
    opacity = min(x1 - x0, y1 - y0, 1)
    if opacity <= 0:
        return
    color = [WHITE + opacity * (level - WHITE) for level in fill.color]
    left = round(x0)
    top = round(y0)
    right = max(left, round(x1) - 1)
    bottom = max(top, round(y1) - 1)
    cv2.rectangle(pixels, (left, top), (right, bottom), color, cv2.FILLED)


def _composite_inverted(pixels: np.ndarray, content: RenderedRegion) -> None:
    light_ink = WHITE - to_grayscale(content.pixels)
    target = crop_view(pixels, content.rect)
    np.maximum(target, to_rgb(light_ink) if pixels.ndim == 3 else light_ink, out=target)
