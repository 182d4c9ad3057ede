"""Stack advertisements from the bottom of a newspaper page."""

from itertools import takewhile
from random import Random

from layoutsynth.render.procedural.column_grid import ColumnGrid, GridBlock
from layoutsynth.render.procedural.plan import PagePlan

MIN_ADVERTISEMENT_ROW_COUNT = 7


def add_advertisement_stacks(plan: PagePlan, grid: ColumnGrid, rng: Random) -> None:
    target_heights = _sample_stack_heights(grid, rng)
    heights = [0] * grid.column_count
    max_span = rng.choice([2, 3, 3, 4, 5, grid.column_count])
    gap = rng.uniform(0.4, 1.2) * plan.em

    def has_space(column: int) -> bool:
        return target_heights[column] - heights[column] >= MIN_ADVERTISEMENT_ROW_COUNT

    def count_level_columns(first_column: int) -> int:
        columns = range(first_column, grid.column_count)
        return len(
            list(
                takewhile(lambda other: heights[other] == heights[first_column] and has_space(other), columns)
            )
        )

    while open_columns := list(filter(has_space, range(grid.column_count))):
        column = min(open_columns, key=heights.__getitem__)
        span = min(count_level_columns(column), rng.choice([1, *range(2, max_span + 1), 2]))
        available_row_count = min(target_heights[column : column + span]) - heights[column]
        row_count = max(grid.count_rows(span, 2 ** rng.uniform(-1.5, 1.1)), MIN_ADVERTISEMENT_ROW_COUNT)
        if available_row_count - row_count < MIN_ADVERTISEMENT_ROW_COUNT:
            row_count = available_row_count
        top_height = heights[column] + row_count
        heights[column : column + span] = [top_height] * span
        x0, y0, x1, y1 = grid.occupy_block(GridBlock(column, grid.row_count - top_height, span, row_count))
        plan.add_region("advertisement", (x0, y0 + gap, x1, y1))


def _sample_stack_heights(grid: ColumnGrid, rng: Random) -> list[int]:
    """Return the number of rows that advertisements fill in each column: steps that rise toward one side."""
    max_fraction = rng.choice([0, 0, 0, 0.2, 0.3, 0.45, 0.6, 0.8, 1.1, 1.1, 2])
    fractions: list[float] = []
    fraction = max_fraction * rng.uniform(0.7, 1)
    while len(fractions) < grid.column_count:
        fractions += [fraction] * rng.randint(1, 4)
        fraction -= rng.uniform(0.1, 0.9)
    fractions = fractions[: grid.column_count]
    if rng.random() < 0.25:
        fractions[-2:] = [max_fraction * rng.random()] * 2
    if rng.random() < 0.65:
        fractions.reverse()
    return [grid.row_count if fraction > 0.9 else round(fraction * grid.row_count) for fraction in fractions]
