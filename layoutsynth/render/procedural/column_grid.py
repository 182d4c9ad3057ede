"""Track which parts of a page of equal columns are occupied."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from layoutsynth.render.image_ops import Box

POSITION_ATTEMPT_COUNT = 12
TOP_ROW_PROBABILITY = 0.45
MIN_FREE_ROW_COUNT = 8  # A block leaves either no rows above it or at least this many.


class GridBlock(NamedTuple):
    column: int
    row: int
    column_count: int
    row_count: int


class ColumnGrid:
    """A grid whose rows are `row_height` pixels high. Its columns have the same integer width."""

    def __init__(self, box: Box, column_count: int, gutter: int, row_height: float) -> None:
        x0, y0, x1, y1 = box
        self.column_count = column_count
        self.row_count = int((y1 - y0) / row_height)
        self.row_height = row_height
        self.gutter = gutter
        self.column_pitch = int((x1 - x0 + gutter) / column_count)
        self._left = round(x0)
        self._top = y0
        self._is_occupied = np.zeros((column_count, self.row_count), bool)
        self._is_gutter_covered = np.zeros((column_count - 1, self.row_count), bool)

    def get_box(self, block: GridBlock) -> Box:
        left = self._left + block.column * self.column_pitch
        top = self._top + block.row * self.row_height
        right = left + block.column_count * self.column_pitch - self.gutter
        return left, top, right, top + block.row_count * self.row_height

    def count_rows(self, column_count: int, aspect_ratio: float) -> int:
        """Return the number of rows of a block whose width is `aspect_ratio` times its height."""
        return round(column_count * self.column_pitch / aspect_ratio / self.row_height)

    def occupy_block(self, block: GridBlock) -> Box:
        rows = slice(block.row, block.row + block.row_count)
        end_column = block.column + block.column_count
        self._is_occupied[block.column : end_column, rows] = True
        self._is_gutter_covered[block.column : end_column - 1, rows] = True
        return self.get_box(block)

    def allocate_box(self, column_count: int, row_count: int, rng: Random) -> Box | None:
        """Occupy a free block at a random position, preferably at the top. Return None if none is found."""
        column_count = min(column_count, self.column_count)
        if row_count > self.row_count:
            return None
        for _ in range(POSITION_ATTEMPT_COUNT):
            column = rng.randint(0, self.column_count - column_count)
            is_occupied = self._is_occupied[column : column + column_count].any(axis=0)
            runs = [run for run in _find_runs(~is_occupied) if len(run) >= row_count]
            if not runs:
                continue
            run = rng.choice(runs)
            offset = rng.randint(0, len(run) - row_count)
            if offset < MIN_FREE_ROW_COUNT or rng.random() < TOP_ROW_PROBABILITY:
                offset = 0
            return self.occupy_block(GridBlock(column, run.start + offset, column_count, row_count))
        return None

    def iterate_free_boxes(self) -> Iterator[Box]:
        """Yield each maximal free interval of each column."""
        for column, is_occupied in enumerate(self._is_occupied):
            for run in _find_runs(~is_occupied):
                yield self.get_box(GridBlock(column, run.start, 1, len(run)))

    def iterate_gutter_lines(self) -> Iterator[tuple[float, float, float]]:
        """Yield the center, top and bottom of each part of a gutter that no block covers."""
        for column, is_covered in enumerate(self._is_gutter_covered):
            for run in _find_runs(~is_covered):
                _, top, right, bottom = self.get_box(GridBlock(column, run.start, 1, len(run)))
                yield right + self.gutter // 2, top, bottom


def _find_runs(mask: np.ndarray) -> list[range]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
