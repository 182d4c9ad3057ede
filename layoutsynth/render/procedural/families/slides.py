"""Plan presentation slides."""

from functools import partial
from random import Random

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.book_text import FontStyle, draw_ragged_lines, draw_template
from layoutsynth.render.procedural.column_flow import ColumnFlow, split_into_columns
from layoutsynth.render.procedural.plan import Group, PagePlan, Region, inset_box, sample_page_size
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.canvas import Color
from layoutsynth.render.typeset.page_style import ACCENT_COLORS

WHITE_COLOR = (255, 255, 255)
DARK_BACKGROUNDS = ((20, 24, 33), (12, 35, 80), (45, 45, 48), (0, 0, 0), (15, 60, 55), (55, 25, 70))
LIGHT_BACKGROUNDS = (WHITE_COLOR,) * 8 + ((245, 245, 240), (232, 240, 250), (253, 246, 227))
TEXT_WEIGHTS = {"list": 7, "paragraph": 2.5, "code": 0.7, "equation": 0.6}
VISUAL_WEIGHTS = {"figure": 5, "table": 1.3}


def plan_slide_page(rng: Random, is_landscape: bool) -> PagePlan:
    size = sample_page_size(rng, is_landscape, rng.choice([16 / 9, 16 / 9, 4 / 3, 4 / 3, 16 / 10]))
    accent_color = rng.choice(ACCENT_COLORS)
    font_category = "sans" if rng.random() < 0.85 else "serif"
    plan = PagePlan(
        size=size,
        em=rng.randint(16, 28),
        leading=rng.uniform(1.2, 1.6),
        body_font_category=font_category,
        heading_font_category=font_category,
        style={"is_justified": False, "indent_ems": 0, "accent_color": rng.choice([accent_color, None])},
    )
    _Slide(plan, accent_color, rng).add_content()
    return plan


class _Slide:
    def __init__(self, plan: PagePlan, accent_color: Color, rng: Random) -> None:
        self._plan = plan
        self._accent_color = accent_color
        self._rng = rng
        self._is_dark = rng.random() < 0.18
        self._margin = rng.uniform(0.035, 0.09) * plan.size[0]
        self._alignment = rng.choice([ALIGN_LEFT, ALIGN_LEFT, ALIGN_CENTER])
        plan.add_fill(
            (0, 0, *plan.size), rng.choice(DARK_BACKGROUNDS if self._is_dark else LIGHT_BACKGROUNDS)
        )

    def add_content(self) -> None:
        plan = self._plan
        rng = self._rng
        width, height = plan.size
        if rng.random() < 0.2:
            plan.add_fill((0, 0, rng.uniform(0.2, 0.6) * self._margin, height), self._accent_color)
        bottom = self._add_footer()
        if rng.random() < 0.13:
            self._add_opening_text(
                (self._margin, rng.uniform(0.18, 0.38) * height, width - self._margin, bottom)
            )
        else:
            self._add_body((self._margin, self._add_title(), width - self._margin, bottom))
        if self._is_dark:
            for region in plan.regions:
                self._adapt_to_dark_background(region)

    def _adapt_to_dark_background(self, region: Region) -> None:
        if region.kind in ("figure", "logo"):
            self._plan.add_fill(region.box, WHITE_COLOR)
        else:
            _invert_region(region)

    def _add_opening_text(self, box: Box) -> None:
        rng = self._rng
        flow = ColumnFlow(self._plan, [box])
        draw_title = partial(
            draw_ragged_lines, font_style=FontStyle.BOLD, is_heading=True, min_fill_fraction=0.4
        )
        flow.add_lines(
            "title",
            rng.randint(1, 2),
            draw=draw_title,
            font_scale=rng.uniform(1.8, 2.6),
            alignment=self._alignment,
        )
        for kind in ("author", "paragraph")[: rng.randint(0, 2)]:
            flow.add_space(1.5 * self._plan.em)
            flow.add_lines(
                kind,
                rng.randint(1, 2),
                width_fraction=rng.uniform(0.3, 0.7),
                draw=draw_ragged_lines,
                alignment=self._alignment,
            )

    def _add_title(self) -> float:
        """Add the title, with a band or a rule and a logo in some designs. Return the top of the body."""
        plan = self._plan
        rng = self._rng
        width, height = plan.size
        font_scale = rng.uniform(1.3, 1.9)
        top = rng.uniform(0.035, 0.09) * height
        bottom = top + font_scale * plan.em * rng.choice([1, 1, 1, 1, 2.15])
        flow = ColumnFlow(plan, [(self._margin, top, 0.86 * width, height)])
        title = flow.add_block(
            "title",
            bottom - top,
            width_fraction=rng.uniform(0.4, 1),
            draw=partial(
                draw_ragged_lines, font_style=rng.choice([FontStyle.BOLD, FontStyle.REGULAR]), is_heading=True
            ),
            font_scale=font_scale,
            alignment=self._alignment,
            style={"leading": 1.15},
        )
        if title and rng.random() < 0.3:
            plan.add_fill((0, 0, width, bottom + 0.7 * plan.em), self._accent_color)
            _invert_region(title)
        elif rng.random() < 0.4:
            rule_right = rng.choice([0.2 * width, width - self._margin])
            plan.add_horizontal_rule(
                self._margin, rule_right, bottom + 0.5 * plan.em, rng.randint(1, 4), self._accent_color
            )
        elif rng.random() < 0.5:
            plan.add_region("logo", (0.88 * width, 0.03 * height, 0.98 * width, bottom))
        return bottom + rng.uniform(1.4, 2.4) * plan.em

    def _add_footer(self) -> float:
        """Add a running foot and a slide number in some designs, and return the bottom of the body."""
        plan = self._plan
        rng = self._rng
        width, height = plan.size
        em = rng.randint(10, 14)
        top = height - rng.uniform(1.6, 2.8) * em
        regions = []
        if rng.random() < 0.7:
            box = 0.88 * width, top, width - self._margin / 2, top + em
            draw_number = partial(
                draw_template, template=rng.choice(["{count}", "{digit}", "{digit} / {count}"])
            )
            regions.append(
                plan.add_region(
                    "page-number", box, draw=draw_number, font_scale=em / plan.em, alignment=ALIGN_RIGHT
                )
            )
        if rng.random() < 0.5:
            left = rng.choice([self._margin, 0.38 * width])
            box = left, top, left + rng.uniform(0.12, 0.4) * width, top + em
            regions.append(plan.add_region("footer", box, draw=draw_ragged_lines, font_scale=em / plan.em))
        if rng.random() < 0.25:
            plan.add_fill((0, top - 0.6 * em, width, height), self._accent_color)
            for region in regions:
                _invert_region(region)
        return top - 2 * em

    def _add_body(self, box: Box) -> None:
        rng = self._rng
        column_count = rng.choices([1, 2, 3], [4.5, 4.5, 1])[0]
        has_headings = rng.random() < 0.25
        has_cards = column_count > 1 and not self._is_dark and rng.random() < 0.2
        for column in split_into_columns(box, column_count, rng.uniform(1.5, 2.5) * self._plan.em):
            first_index = len(self._plan.regions)
            flow = ColumnFlow(self._plan, [inset_box(column, self._plan.em / 2) if has_cards else column])
            if has_headings or has_cards:
                draw_heading = partial(draw_ragged_lines, font_style=FontStyle.BOLD, is_heading=True)
                flow.add_lines("heading", 1, width_fraction=rng.uniform(0.45, 0.9), draw=draw_heading)
                flow.add_space(0.5 * self._plan.em)
            if rng.random() < 0.6:
                self._add_text(flow)
            has_space = flow.remaining_height > 0.45 * (flow.bottom - flow.top)
            if has_space:
                self._add_visual(flow)
            if has_cards:
                children = self._plan.regions[first_index:]
                self._plan.groups.append(
                    Group(kind="callout", children=children, fill_color=(226, 232, 240), min_box=column)
                )

    def _add_text(self, flow: ColumnFlow) -> None:
        rng = self._rng
        kinds = rng.choices(list(TEXT_WEIGHTS), list(TEXT_WEIGHTS.values()), k=rng.choice([1, 1, 2, 3]))
        for kind in dict.fromkeys(kinds):  # Two adjacent lists would look like one.
            fitting_line_count = int(flow.remaining_height / self._plan.line_pitch)
            line_count = rng.randint(3, 12) if kind in ("list", "code") else rng.randint(2, 3)
            if fitting_line_count >= 2:
                flow.add_lines(kind, min(line_count, fitting_line_count), width_fraction=rng.uniform(0.75, 1))
                flow.add_space(self._plan.em)

    def _add_visual(self, flow: ColumnFlow) -> None:
        rng = self._rng
        (kind,) = rng.choices(list(VISUAL_WEIGHTS), list(VISUAL_WEIGHTS.values()))
        height = (flow.remaining_height - 1.5 * self._plan.line_pitch) * rng.uniform(0.75, 1)
        flow.add_block(
            kind, height, width_fraction=rng.uniform(0.7, 1), font_scale=0.85, alignment=ALIGN_CENTER
        )
        if rng.random() < 0.3:
            flow.add_lines(
                "caption",
                1,
                width_fraction=0.7,
                draw=draw_ragged_lines,
                font_scale=0.65,
                alignment=ALIGN_CENTER,
            )


def _invert_region(region: Region) -> None:
    region.is_inverted = True
    region.style = {**region.style, "accent_color": None}
