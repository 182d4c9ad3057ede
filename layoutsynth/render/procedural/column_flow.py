"""Stack regions from top to bottom in a sequence of columns."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.plan import PagePlan, Region, RegionOptions
from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.content.text import draw_paragraph


def split_into_columns(box: Box, column_count: int, gutter: float) -> list[Box]:
    """Split `box` into columns of equal width that are `gutter` pixels apart."""
    x0, y0, x1, y1 = box
    pitch = (x1 - x0 + gutter) / column_count
    return [(x0 + index * pitch, y0, x0 + (index + 1) * pitch - gutter, y1) for index in range(column_count)]


class ColumnFlow:
    """A cursor that adds regions to `plan`, and continues in the next column when one is full."""

    def __init__(self, plan: PagePlan, columns: Sequence[Box]) -> None:
        self.plan = plan
        self.is_full = False
        self._next_columns = list(columns)
        self.left, self.top, self.right, self.bottom = self._next_columns.pop(0)
        self.y = self.top

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def remaining_height(self) -> float:
        return self.bottom - self.y

    def advance_column(self) -> None:
        """Move to the top of the next column, or set `is_full` if there is none."""
        if not self._next_columns:
            self.is_full = True
            return
        self.left, self.top, self.right, self.bottom = self._next_columns.pop(0)
        self.y = self.top

    def add_space(self, height: float) -> None:
        """Leave `height` pixels blank, except at the top of a column."""
        if self.y > self.top:
            self.y += height

    def reserve_height(self, height: float) -> bool:
        """Move to the first column with `height` pixels left, and return whether there is one."""
        while not self.is_full and self.remaining_height < height:
            self.advance_column()
        return not self.is_full

    def add_block(
        self,
        kind: str,
        height: float,
        *,
        width_fraction: float = 1,
        indent: float = 0,
        **options: Unpack[RegionOptions],
    ) -> Region | None:
        """Add a region that is never split, followed by the gap between two lines. Return None if full.

        The `alignment` option also positions a region whose `width_fraction` is below 1.
        """
        if not self.reserve_height(height):
            return None
        available_width = self.width - indent
        width = width_fraction * available_width
        left = self.left + indent + options.get("alignment", ALIGN_LEFT) * (available_width - width)
        region = self.plan.add_region(kind, (left, self.y, left + width, self.y + height), **options)
        self.y += height + self.plan.line_pitch - self.plan.em
        return region

    def add_lines(
        self,
        kind: str,
        line_count: int,
        *,
        width_fraction: float = 1,
        indent: float = 0,
        **options: Unpack[RegionOptions],
    ) -> Region | None:
        """Add a block with the height of `line_count` lines at the `font_scale` option."""
        height = self.plan.compute_text_height(line_count, options.get("font_scale", 1))
        return self.add_block(kind, height, width_fraction=width_fraction, indent=indent, **options)

    def add_text(self, kind: str, line_count: int, **options: Unpack[RegionOptions]) -> list[Region]:
        """Add lines that may continue in the next columns, and return one region per column."""
        font_scale = options.get("font_scale", 1)
        em = font_scale * self.plan.em
        regions: list[Region] = []
        while line_count > 0 and self.reserve_height(em):
            fitting_count = 1 + int((self.remaining_height - em) / (em * self.plan.leading) - 1e-6)
            part_count = min(line_count, fitting_count)
            line_count -= part_count
            part_options = options.copy()
            if kind == "paragraph" and "draw" not in options:
                part_options["draw"] = partial(
                    draw_paragraph, is_first=self.y == self.top, is_last=line_count > 0
                )
            if region := self.add_lines(kind, part_count, **part_options):
                regions.append(region)
        return regions
