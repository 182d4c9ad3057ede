"""Plan newspaper pages, from old broadsheets with column rules to modern pages in color."""

from functools import partial
from random import Random

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.book_text import FontStyle, draw_ragged_lines, draw_template
from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.column_grid import ColumnGrid
from layoutsynth.render.procedural.degradation_weights import OFFICE_PAPER
from layoutsynth.render.procedural.dense_text import DenseText
from layoutsynth.render.procedural.families.advertising import add_advertisement_stacks
from layoutsynth.render.procedural.plan import PagePlan, sample_page_size
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT

LONG_SIDE_PIXELS = 1200
MODERN_PROBABILITY = 0.2
MIN_STORY_LINE_COUNT = 4
PICTURE_WEIGHTS = {"photograph": 10, "drawing": 3, "comic": 3, "map": 1.2}


def plan_newspaper_page(rng: Random, is_landscape: bool) -> PagePlan:
    is_modern = rng.random() < MODERN_PROBABILITY
    width, height = sample_page_size(rng, is_landscape, rng.uniform(1.25, 1.52), LONG_SIDE_PIXELS)
    column_count = rng.choice([4, 5, 5, 6] if is_modern or is_landscape else [4, 5, 6, 6, 7, 7, 7, 8, 8])
    margin = rng.uniform(0.02, 0.055) * width
    page_boxes = split_into_columns(
        (margin, rng.uniform(0.02, 0.055) * height, width - margin, rng.uniform(0.95, 0.98) * height),
        2 if is_landscape else 1,
        1.5 * margin,
    )
    column_pitch = (width - 2 * margin) / column_count / len(page_boxes)
    plan = PagePlan(
        size=(width, height),
        em=round(2 * max(5, column_pitch / rng.uniform(16, 22))) / 2,
        leading=rng.uniform(1.05, 1.22),
        body_font_category="blackletter" if not is_modern and rng.random() < 0.08 else "serif",
        style={
            "allows_color_figures": is_modern,
            "accent_color": None,
            "is_justified": not is_modern or rng.random() < 0.7,
        },
        is_modern=is_modern,
        degradation_weights=OFFICE_PAPER if is_modern else None,
    )
    for box in page_boxes:
        _NewspaperPage(plan, box, column_count, rng).add_content()
    return plan


class _NewspaperPage:
    def __init__(self, plan: PagePlan, box: Box, column_count: int, rng: Random) -> None:
        self._plan = plan
        self._rng = rng
        self._alignment = ALIGN_LEFT if plan.is_modern else ALIGN_CENTER
        self._dense_text = DenseText()
        self._mean_story_line_count = rng.choice([14, 22, 30, 45])
        self._headline_probability = rng.choice([0.15, 0.6, 0.8, 0.95])
        left, _, right, bottom = box
        top = self._add_masthead(box) if rng.random() < 0.17 else self._add_folio_line(box)
        if rng.random() < 0.22:
            banner_bottom = top + rng.uniform(0.035, 0.085) * (right - left)
            self._add_wide_headline((left, top - 0.5 * plan.em, right, banner_bottom))
            top = banner_bottom
        gutter = round(plan.em * (rng.uniform(1.1, 1.7) if plan.is_modern else rng.uniform(0.7, 1.2)))
        self._grid = ColumnGrid((left, top, right, bottom), column_count, gutter, plan.line_pitch)

    def add_content(self) -> None:
        plan = self._plan
        grid = self._grid
        rng = self._rng
        is_comics_page = rng.random() < 0.08
        if is_comics_page:
            for _ in range(rng.randint(1, 5)):
                self._add_picture("comic", grid.column_count - rng.choice([0, 0, 1, 2]), rng.uniform(3, 4.5))
        else:
            add_advertisement_stacks(plan, grid, rng)
        for kind in rng.choices(
            list(PICTURE_WEIGHTS), list(PICTURE_WEIGHTS.values()), k=rng.choice([0, 1, 2, 2, 3, 3, 4, 5])
        ):
            span = rng.choice([1, 1, 2, 2, 2, 3, 3, 4, 5])
            self._add_picture(kind, span, rng.uniform(0.55, 0.9) * span ** rng.uniform(0.1, 0.7))
        for _ in range(rng.randint(2, 5) if plan.is_modern else rng.randint(0, 3)):
            if box := grid.allocate_box(rng.choice([2, 2, 2, 3, 3, 4]), rng.randint(4, 11), rng):
                self._add_wide_headline(box)
        is_classified_page = rng.random() < 0.1
        for box in grid.iterate_free_boxes():
            self._fill_column(ColumnFlow(plan, [box]), is_classified_page and rng.random() < 0.7)
        if rng.random() < (0.3 if plan.is_modern else 0.95):
            thickness = rng.uniform(0.4, 1)
            for x, top, bottom in grid.iterate_gutter_lines():
                plan.add_vertical_rule(x, top, bottom, thickness)

    def _add_masthead(self, box: Box) -> float:
        """Add the name of the newspaper above its date line, and return the top of the columns."""
        plan = self._plan
        rng = self._rng
        left, top, right, bottom = box
        width = right - left
        height = rng.uniform(0.05, 0.085) * width
        inset = rng.choice([0.02, 0.15, 0.18]) * width
        plan.add_region(
            "title",
            (left + inset, top, right - inset, top + height),
            draw=partial(draw_ragged_lines, font_style=FontStyle.BOLD, is_uppercase=rng.random() < 0.3),
            font_scale=height / plan.em,
            font_category=rng.choice(["blackletter", "serif", "slab"]),
            alignment=ALIGN_CENTER,
        )
        if inset > 0.1 * width:
            for x in (left, right - 0.85 * inset):
                plan.add_region(
                    rng.choice(["advertisement", "logo"]), (x, top, x + 0.85 * inset, top + height)
                )
        rule_y = top + height + plan.em
        plan.add_horizontal_rule(left, right, rule_y, rng.choice([1, 2, 3]))
        return self._add_folio_line((left, rule_y + plan.em, right, bottom))

    def _add_folio_line(self, box: Box) -> float:
        """Add the running head, the date and the page number, and return the top of the columns."""
        plan = self._plan
        rng = self._rng
        left, top, right, _ = box
        font_scale = rng.uniform(1.2, 1.9)
        bottom = top + font_scale * plan.em
        inset = rng.uniform(0.2, 0.36) * (right - left)
        font_style = rng.choice([FontStyle.REGULAR, FontStyle.BOLD])
        draw_name = partial(draw_ragged_lines, font_style=font_style, is_uppercase=rng.random() < 0.8)
        name_box = left + inset, top, right - inset, bottom
        plan.add_region("header", name_box, draw=draw_name, font_scale=font_scale, alignment=ALIGN_CENTER)
        number_side, date_side = rng.sample([ALIGN_LEFT, ALIGN_RIGHT], 2)
        corner_boxes = {
            ALIGN_LEFT: (left, top, left + 0.7 * inset, bottom),
            ALIGN_RIGHT: (right - 0.7 * inset, top, right, bottom),
        }
        draw_number = partial(
            draw_template, template=rng.choice(["{count}", "{digit}", "PAGE {digit}"]), font_style=font_style
        )
        plan.add_region(
            "page-number",
            corner_boxes[number_side],
            draw=draw_number,
            font_scale=font_scale,
            alignment=number_side,
        )
        if rng.random() < 0.4:
            plan.add_region(
                "header",
                corner_boxes[date_side],
                draw=draw_name,
                font_scale=0.8 * font_scale,
                alignment=date_side,
            )
        rule_y = bottom + 0.4 * plan.em
        plan.add_horizontal_rule(left, right, rule_y, rng.choice([1, 1, 2]))
        if rng.random() < 0.4:
            plan.add_horizontal_rule(left, right, rule_y + 3, 0.7)
        return rule_y + plan.em

    def _add_wide_headline(self, box: Box) -> None:
        left, top, right, bottom = box
        em = self._plan.em
        self._plan.add_horizontal_rule(left, right, top, 0.8)
        self._plan.add_region(
            "headline", (left, top + 0.7 * em, right, bottom - 0.6 * em), alignment=self._alignment
        )

    def _add_picture(self, kind: str, span: int, aspect_ratio: float) -> None:
        """Add a picture with an optional overline and caption, if there is space."""
        plan = self._plan
        rng = self._rng
        box = self._grid.allocate_box(span, self._grid.count_rows(span, aspect_ratio) + 3, rng)
        if box is None:
            return
        flow = ColumnFlow(plan, [box])
        flow.y += 0.4 * plan.em
        if rng.random() < 0.35:
            draw_overline = partial(
                draw_ragged_lines, font_style=FontStyle.BOLD, is_uppercase=rng.random() < 0.6
            )
            font_scale = rng.uniform(1.2, 1.9)
            flow.add_lines(
                "heading",
                1,
                width_fraction=rng.uniform(0.6, 1),
                draw=draw_overline,
                font_scale=font_scale,
                alignment=self._alignment,
            )
            flow.add_space(0.4 * plan.em)
        caption_line_count = (
            rng.choice([1, 1, 2, 3, 4]) if rng.random() < (0.3 if kind == "comic" else 0.85) else 0
        )
        flow.add_block(kind, flow.remaining_height - (caption_line_count + 1.1) * plan.line_pitch)
        if caption_line_count:
            flow.add_space(0.4 * plan.em)
            flow.add_lines(
                "caption",
                caption_line_count,
                width_fraction=rng.uniform(0.4, 1) if caption_line_count == 1 else 1,
                draw=partial(
                    draw_ragged_lines, font_style=rng.choice(list(FontStyle)), min_fill_fraction=0.8
                ),
                alignment=self._alignment,
            )
        if not plan.is_modern:
            plan.add_horizontal_rule(flow.left, flow.right, flow.bottom - 2, 0.7)

    def _fill_column(self, flow: ColumnFlow, is_classified: bool) -> None:
        """Fill one free interval of a column with stories, small advertisements and tables."""
        plan = self._plan
        rng = self._rng
        starts_with_continuation = rng.random() < 0.45
        if starts_with_continuation:
            self._add_body_text(flow, self._sample_story_line_count())
        while not flow.is_full and flow.remaining_height > plan.line_pitch:
            if flow.remaining_height < 12 * plan.line_pitch:
                self._add_body_text(flow, 12)
            elif rng.random() < (0.25 if is_classified else 0.06):
                height = min(rng.uniform(0.35, 1.6) * flow.width, flow.remaining_height - plan.em)
                flow.add_block(rng.choice(["advertisement", "advertisement", "table"]), height)
                flow.add_space(0.6 * plan.em)
            else:
                self._add_story_head(flow, is_classified)
                self._add_body_text(flow, self._sample_story_line_count())

    def _sample_story_line_count(self) -> int:
        return MIN_STORY_LINE_COUNT + round(self._rng.expovariate(1 / self._mean_story_line_count))

    def _add_story_head(self, flow: ColumnFlow, is_classified: bool) -> None:
        plan = self._plan
        rng = self._rng
        flow.y += 0.3 * plan.em
        is_at_top = flow.y < flow.top + plan.em
        if not is_classified and rng.random() < self._headline_probability:
            height = rng.uniform(5, 14) if is_at_top else rng.choice([2.5, 3, 3.5, 4, 6, 9])
            flow.add_block(
                "headline", min(height * plan.em, flow.remaining_height / 2), alignment=self._alignment
            )
        else:
            draw_subhead = partial(
                draw_ragged_lines, font_style=FontStyle.BOLD, is_uppercase=rng.random() < 0.6
            )
            flow.add_lines(
                "heading",
                1,
                width_fraction=rng.uniform(0.55, 1),
                draw=draw_subhead,
                alignment=self._alignment,
            )
        flow.add_space(0.4 * plan.em)

    def _add_body_text(self, flow: ColumnFlow, line_count: int) -> None:
        plan = self._plan
        flow.add_text("paragraph", line_count, draw=self._dense_text.draw_paragraphs)
        if flow.remaining_height > 2 * plan.line_pitch:
            inset = self._rng.choice([0, 0.3, 0.38]) * flow.width
            plan.add_horizontal_rule(flow.left + inset, flow.right - inset, flow.y + 0.3 * plan.em, 0.8)
            flow.add_space(plan.em)
