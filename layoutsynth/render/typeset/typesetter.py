"""Typeset the regions of one page in a common style."""

from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from layoutsynth.render.image_ops import (
    Box,
    Rect,
    composite_darken,
    compute_overlap_mask,
    to_grayscale,
)
from layoutsynth.render.region import RenderedRegion, Rule
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_RIGHT, Slot
from layoutsynth.render.typeset.content.equations import draw_equation
from layoutsynth.render.typeset.content.registry import KINDS
from layoutsynth.render.typeset.content_selection import ContentSelector, Neighbor
from layoutsynth.render.typeset.context import DrawContent
from layoutsynth.render.typeset.fitting import ContentFitter
from layoutsynth.render.typeset.headers_footers import draw_header_or_footer
from layoutsynth.render.typeset.page_style import SourceStyle, sample_page_style
from layoutsynth.render.typeset.resources import TypesetResources
from layoutsynth.render.typeset.text_generator import TextGenerator

LINE_PADDING_EMS = 0.3  # The extent of a line box above and below its ink.
FOOTNOTE_RULE_PROBABILITY = 0.75
FOOTNOTE_RULE_GRAY_LEVEL = 60
HEADER_TEXT_PROBABILITY = 0.9
FOOTER_TEXT_PROBABILITY = 0.5
UNLABELED_EQUATION_PROBABILITY = 0.6
NO_LABEL = -1


class Typesetter:
    """The typesetter for one page. The constructor samples the page style."""

    def __init__(
        self,
        resources: TypesetResources,
        slots: list[Slot],
        page_size: tuple[int, int],
        source_style: SourceStyle | None,
        rng: Random,
    ) -> None:
        self._page_size = page_size
        self._rng = rng
        kinds_by_label = resources.kinds_by_label
        self._paragraph_boxes = [slot.box for slot in slots if kinds_by_label[slot.label] == "paragraph"]
        if any(kinds_by_label[slot.label] == "equation" for slot in slots):
            mathematical_probability = 0.9
        elif "equation" in kinds_by_label:
            mathematical_probability = 0.5
        else:
            mathematical_probability = 0.05
        self.style = sample_page_style(
            page_size=page_size,
            paragraph_boxes=self._paragraph_boxes,
            font_families=resources.font_families,
            source_style=source_style,
            mathematical_probability=mathematical_probability,
            rng=rng,
        )
        text_generator = TextGenerator(resources.custom_words, self.style.is_mathematical, rng)
        self._fitter = ContentFitter(self.style, text_generator, rng)
        self._selector = ContentSelector(slots, kinds_by_label, self.style.em, rng)

    def typeset_region(self, slot: Slot, box_padding: np.ndarray | None) -> RenderedRegion | None:
        """Return a region within `slot.max_bounds`, or None if no content fits.

        `box_padding` is the offset of each edge of the region's box from its ink, as a fraction of the page
        width. If it is None, the offsets are inferred from `slot.box`.
        """
        kind = self._selector.get_kind(slot)
        if self._selector.is_rotated(slot):
            region = self._fitter.fit_rotated_content(KINDS[kind].draw, slot)
        else:
            above, below = self._selector.find_neighbors(slot)
            draw_content = self._selector.select_content(slot, above, below)
            region = self._fitter.fit_content(draw_content, self._reserve_line_gaps(slot, above, below))
        if region is None:
            return None
        if kind == "footnote" and self._rng.random() < FOOTNOTE_RULE_PROBABILITY:
            region.rule = self._sample_footnote_rule(slot)
        if box_padding is None:
            region.box = self._infer_region_box(slot, region)
            return region
        padding_pixels = box_padding * self._page_size[0]
        return region.fit_box_to_ink(tuple(padding_pixels.tolist())) or region

    def draw_unlabeled_content(self, page: np.ndarray, occupied_rects: np.ndarray) -> None:
        """Draw headers, footers and equations in free areas, unless the dataset has a class for them."""
        if not len(occupied_rects):
            return
        margin_lines = self._sample_margin_lines(occupied_rects)
        equation_rects = self._sample_equation_rects()
        for draw_content, rect in margin_lines:
            if _is_free(rect, occupied_rects):
                self._draw_on_page(page, draw_content, rect, ALIGN_CENTER)
        for rect in equation_rects:
            if _is_free(rect, occupied_rects):
                x0, y0, x1, y1 = rect
                indent = round(self._rng.uniform(0.08, 0.35) * (x1 - x0))
                self._draw_on_page(page, draw_equation, (x0 + indent, y0, x1, y1), ALIGN_RIGHT)

    def _reserve_line_gaps(self, slot: Slot, above: Neighbor, below: Neighbor) -> Slot:
        """Shrink `slot` so that its lines do not touch those of a neighbor. The taller box shrinks more."""
        _, height = slot.size
        line_gap = min(self.style.leading - 1, 2 * LINE_PADDING_EMS) * self.style.em

        def compute_inset(neighbor: Neighbor) -> int:
            missing_gap = max(line_gap - neighbor.gap, 0)
            return round(min(missing_gap * height / (height + neighbor.height), height / 8))

        def shrink_rect(rect: Rect) -> Rect:
            x0, y0, x1, y1 = rect
            return x0, y0 + compute_inset(above), x1, y1 - compute_inset(below)

        return replace(slot, box=shrink_rect(slot.box), max_bounds=shrink_rect(slot.max_bounds))

    def _infer_region_box(self, slot: Slot, region: RenderedRegion) -> Box:
        """Extend the ink's box toward `slot.box`, because some datasets annotate line boxes."""
        x0, y0, x1, y1 = slot.box
        ink_x0, ink_y0, ink_x1, ink_y1 = region.rect
        height, width = region.pixels.shape[:2]
        max_vertical_padding = LINE_PADDING_EMS * self.style.em
        left = min(max(ink_x0 - x0, 0), 1)
        right = min(max(x1 - ink_x1, 0), 1)
        top = min(max(ink_y0 - y0, 0), max_vertical_padding)
        bottom = min(max(y1 - ink_y1, 0), max_vertical_padding)
        return -left, -top, width + right, height + bottom

    def _sample_footnote_rule(self, slot: Slot) -> Rule:
        thickness = max(1, round(0.5 * self.style.pixels_per_point))
        length = 1 + round(self._rng.uniform(0.15, 0.45) * slot.size[0])
        pixels = np.full((thickness, length), FOOTNOTE_RULE_GRAY_LEVEL, np.uint8)
        return Rule(pixels, x_offset=0, y_offset=-thickness - round(0.4 * self.style.em))

    def _sample_margin_lines(self, occupied_rects: np.ndarray) -> list[tuple[DrawContent, Rect]]:
        """Return the draw function and the rectangle of the header and the footer, if they fit the page."""
        em = self.style.em
        rng = self._rng
        page_width, page_height = self._page_size
        body_left, body_top = occupied_rects[:, :2].min(axis=0).tolist()
        body_right, body_bottom = occupied_rects[:, 2:].max(axis=0).tolist()
        side_margin = min(body_left, page_width - body_right, round(0.14 * page_width))
        line_height = round(1.7 * em)
        max_header_top = body_top - line_height - round(rng.uniform(0.6, 2) * em)
        header_top = min(max_header_top, round(rng.uniform(0.04, 0.07) * page_height))
        min_footer_top = body_bottom + round(rng.uniform(0.8, 2) * em)
        footer_top = max(min_footer_top, round(rng.uniform(0.92, 0.95) * page_height))
        if self._selector.has_class_for("header", "footer"):
            return []

        is_numbered = not self._selector.has_class_for("page-number")
        is_number_in_header = rng.random() < 0.5
        draw_header = partial(
            draw_header_or_footer,
            is_header=True,
            has_text=rng.random() < HEADER_TEXT_PROBABILITY,
            has_page_number=is_numbered and is_number_in_header,
        )
        draw_footer = partial(
            draw_header_or_footer,
            is_header=False,
            has_text=rng.random() < FOOTER_TEXT_PROBABILITY,
            has_page_number=is_numbered and not is_number_in_header,
        )
        return [
            (draw_content, (side_margin, top, page_width - side_margin, top + line_height))
            for draw_content, top in ((draw_header, header_top), (draw_footer, footer_top))
            if em < top < page_height - line_height - em
        ]

    def _sample_equation_rects(self) -> list[Rect]:
        """Return some of the gaps between paragraphs that have the size of a display equation."""
        if self._selector.has_class_for("equation"):
            return []
        em = self.style.em
        gaps = [
            (left, round(upper_bottom + 0.7 * em), right, round(lower_top - 0.7 * em))
            for left, _, right, upper_bottom in self._paragraph_boxes
            for lower_left, lower_top, _, _ in self._paragraph_boxes
            if abs(lower_left - left) < 2 * em
            and right - left > 18 * em
            and 2.8 * em < lower_top - upper_bottom < 7 * em
        ]
        return [gap for gap in gaps if self._rng.random() < UNLABELED_EQUATION_PROBABILITY]

    def _draw_on_page(
        self, page: np.ndarray, draw_content: DrawContent, rect: Rect, alignment: float
    ) -> None:
        slot = Slot(label=NO_LABEL, box=rect, max_bounds=rect, alignment=alignment)
        region = self._fitter.fit_content(draw_content, slot)
        if region:
            pixels = region.pixels if page.ndim == 3 else to_grayscale(region.pixels)
            composite_darken(page, pixels, region.x, region.y)


def _is_free(rect: Rect, occupied_rects: np.ndarray) -> bool:
    x0, _, x1, _ = rect
    return x1 > x0 and not compute_overlap_mask(occupied_rects, rect).any()
