"""Draw tables of numbers or text, with several styles of rules and shading."""

from collections.abc import Callable
from enum import Enum, auto
from itertools import accumulate, pairwise
from typing import NamedTuple

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.text import iterate_body_runs
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.glyph_cache import SizedFont, get_font
from layoutsynth.render.typeset.line_breaking import draw_lines


class TableStyle(Enum):
    BOOKTABS = auto()  # Rules at the top, below the header and at the bottom.
    GRID = auto()
    ROW_RULES = auto()
    COLUMN_RULES = auto()
    STRIPED = auto()
    SHADED_HEADER = auto()
    BORDERLESS = auto()


TABLE_STYLE_WEIGHTS = {
    TableStyle.BOOKTABS: 10,
    TableStyle.GRID: 3,
    TableStyle.ROW_RULES: 3,
    TableStyle.COLUMN_RULES: 1,
    TableStyle.STRIPED: 2,
    TableStyle.SHADED_HEADER: 2,
    TableStyle.BORDERLESS: 1,
}
STYLES_WITH_VERTICAL_RULES = (TableStyle.GRID, TableStyle.COLUMN_RULES)
NUMBER_FORMATS = (
    "{value:.0f}",
    "{value:.1f}",
    "{value:.2f}",
    "0.{count:03}",
    "{count}",
    "{value:.1f} ± {error:.1f}",
    "{value:.0f} ({error:.1f})",
    "{value:.1f}%",
    "{error:.2f} ({error:.1f}\N{EN DASH}{value:.1f})",
    "\N{MINUS SIGN}{error:.2f}",
    "{count} ({value:.0f}%)",
)
HEADER_TEMPLATES = ("{acronym}", "{acronym} ({unit})", "n (%)", "95% CI", "P value")
CELL_PADDING_EMS = 0.4
EMPTY_CELL_PROBABILITY = 0.04
MAX_DATA_COLUMN_COUNT = 11
MAX_TEXT_ATTEMPT_COUNT = 3
DEFAULT_SHADING_COLOR = (60, 60, 60)


class _Row(NamedTuple):
    top: float
    baselines: list[float]


def draw_table(context: TypesetContext) -> None:
    _Table(context).draw()


class _Table:
    """The sampled structure of one table. The constructor also draws the rules and the shading."""

    def __init__(self, context: TypesetContext) -> None:
        self.context = context
        canvas = context.canvas
        style = context.style
        rng = context.rng
        page_rng = style.get_page_rng("tables")
        em = min(context.em * style.small_text_scale * page_rng.uniform(0.92, 1.03), canvas.height / 2.6)
        self.em = em
        self.body_font = get_font(style.caption_family.regular, em)
        self.table_style = page_rng.choices(list(TABLE_STYLE_WEIGHTS), list(TABLE_STYLE_WEIGHTS.values()))[0]
        if style.is_mathematical and page_rng.random() < 0.5:
            self.table_style = page_rng.choice(STYLES_WITH_VERTICAL_RULES)

        self.has_text_cells = rng.random() < 0.18 and canvas.height > 8 * em
        header_line_count = 2 if canvas.height > 7 * em and rng.random() < 0.45 else 1
        self.rows = _sample_rows(context, em, header_line_count, self.has_text_cells)
        self.column_edges = _sample_column_edges(context, em, self.has_text_cells)
        is_flush = (
            self.table_style in (TableStyle.BOOKTABS, TableStyle.BORDERLESS) and page_rng.random() < 0.5
        )
        self.outer_padding = 0 if is_flush else 0.5 * em
        row_edges = [row.top for row in self.rows] + [canvas.height]
        has_dark_header = _draw_rules_and_shading(context, self.table_style, row_edges, self.column_edges)

        self.header_font = (
            get_font(style.caption_family.bold, em) if page_rng.random() < 0.55 else self.body_font
        )
        self.data_alignment = ALIGN_LEFT
        if not self.has_text_cells:
            self.data_alignment = rng.choice(
                [ALIGN_LEFT, ALIGN_CENTER, ALIGN_CENTER, ALIGN_CENTER, ALIGN_RIGHT]
            )
        self.has_row_groups = len(self.rows) > 7 and not self.has_text_cells and rng.random() < 0.35
        group_size = rng.randint(3, 5)
        self.group_header_indices = (
            range(1, len(self.rows) - 1, group_size) if self.has_row_groups else range(0)
        )
        self.has_spanning_headers = (
            header_line_count == 2
            and len(self.column_edges) > 4
            and self.table_style not in STYLES_WITH_VERTICAL_RULES
            and not has_dark_header
            and rng.random() < 0.6
        )

    def draw(self) -> None:
        for column_index in range(len(self.column_edges) - 1):
            self._draw_column(column_index)
        if self.has_spanning_headers:
            self._draw_spanning_headers()

    def _draw_column(self, column_index: int) -> None:
        canvas = self.context.canvas
        is_first = column_index == 0
        is_last = column_index == len(self.column_edges) - 2
        inner_padding = CELL_PADDING_EMS * self.em
        left = self.column_edges[column_index] + (self.outer_padding if is_first else inner_padding)
        right = self.column_edges[column_index + 1] - (self.outer_padding if is_last else inner_padding)
        width = right - left
        if is_first:
            alignment = ALIGN_LEFT
        elif is_last and self.table_style is TableStyle.BORDERLESS:
            alignment = ALIGN_RIGHT  # No rule extends to the right edge of the box.
        else:
            alignment = self.data_alignment
        x = left + alignment * width
        generate_cell = _sample_cell_generator(self.context, is_first, self.body_font, width)

        header_baselines = self.rows[0].baselines
        for baseline in header_baselines[1:] if self.has_spanning_headers else header_baselines:
            canvas.draw_text(self._generate_header(width), self.header_font, x, baseline, alignment)
        for row_index, (_, baselines) in enumerate(self.rows[1:], start=1):
            if row_index in self.group_header_indices:
                if is_first:
                    text = _generate_fitting_text(generate_cell, self.header_font, width)
                    canvas.draw_text(text, self.header_font, x, baselines[0])
            elif self.has_text_cells and width > 9 * self.em:
                line_count = len(baselines) if is_last else self.context.rng.randint(1, len(baselines))
                self._draw_text_cell(baselines[:line_count], left, right)
            elif is_first or self.context.rng.random() > EMPTY_CELL_PROBABILITY:
                indent = self.em if self.has_row_groups and is_first else 0
                text = _generate_fitting_text(generate_cell, self.body_font, width - indent)
                canvas.draw_text(text, self.body_font, x + indent, baselines[0], alignment)

    def _draw_text_cell(self, baselines: list[float], left: float, right: float) -> None:
        draw_lines(
            self.context.canvas,
            iterate_body_runs(self.context, self.context.style.caption_family, self.em),
            baselines,
            left=left,
            right=right,
            last_line_fraction=self.context.rng.uniform(0.3, 1),
            end_punctuation="",
        )

    def _draw_spanning_headers(self) -> None:
        """Draw the first header line as underlined labels that each span two or three columns."""
        canvas = self.context.canvas
        baseline = self.rows[0].baselines[0]
        padding = CELL_PADDING_EMS * self.em
        thickness = 0.45 * self.context.style.pixels_per_point
        column_span = self.context.rng.randint(2, 3)
        for left, right in pairwise(self.column_edges[1::column_span]):
            text = self._generate_header(right - left)
            canvas.draw_text(
                text, self.header_font, (left + right) / 2, baseline - 0.1 * self.em, ALIGN_CENTER
            )
            canvas.draw_horizontal_rule(left + padding, right - padding, baseline + 0.25 * self.em, thickness)

    def _generate_header(self, max_width: float) -> str:
        return _generate_fitting_text(
            lambda: _generate_header_text(self.context), self.header_font, max_width
        )


def _sample_rows(
    context: TypesetContext, em: float, header_line_count: int, has_text_cells: bool
) -> list[_Row]:
    """Divide the height of the canvas into rows. Height that no line uses is added to the row padding."""
    height = context.canvas.height
    pitch = 1.2 * em
    padding = em * context.rng.choice([0.05, 0.15, 0.3, 0.45, 0.7])
    header_padding = min(0.5 * em, max(0, height - 2 * pitch))
    line_counts = [header_line_count]
    remaining_height = height - header_line_count * pitch - padding - header_padding
    while remaining_height >= pitch + padding / 2 or len(line_counts) < 2:
        target_line_count = context.rng.randint(1, 4) if has_text_cells else 1
        line_count = max(1, min(target_line_count, int(remaining_height / pitch)))
        line_counts.append(line_count)
        remaining_height -= line_count * pitch + padding
    padding += remaining_height / len(line_counts)

    rows = []
    top = 0.0
    for row_index, line_count in enumerate(line_counts):
        row_padding = padding + header_padding if row_index == 0 else padding
        first_baseline = top + row_padding / 2 + 0.85 * em
        rows.append(_Row(top, [first_baseline + index * pitch for index in range(line_count)]))
        top += line_count * pitch + row_padding
    return rows


def _sample_column_edges(context: TypesetContext, em: float, has_text_cells: bool) -> list[float]:
    """Return the x coordinate of every column boundary, from 0 to the width of the canvas."""
    rng = context.rng
    width = context.canvas.width
    first_column_weight = rng.choice([1, 1.5, 2, 2.5])
    column_width_ems = rng.uniform(10, 17) if has_text_cells else rng.uniform(4.5, 9.5)
    data_column_count = round(width / em / column_width_ems - first_column_weight)
    data_column_count = max(1, min(MAX_DATA_COLUMN_COUNT, data_column_count))
    if has_text_cells:
        weights = [1.0] + [rng.uniform(0.6, 2) for _ in range(data_column_count)]
    else:
        weights = [first_column_weight] + [rng.uniform(0.85, 1.2) for _ in range(data_column_count)]
    inner_edges = [width * cumulative_weight / sum(weights) for cumulative_weight in accumulate(weights[:-1])]
    return [0, *inner_edges, width]


def _draw_rules_and_shading(
    context: TypesetContext, table_style: TableStyle, row_edges: list[float], column_edges: list[float]
) -> bool:
    """Draw everything but the text, and return whether the header row has a dark background."""
    canvas = context.canvas
    page_rng = context.style.get_page_rng("rules")
    inner_thickness = page_rng.uniform(0.35, 0.8) * context.style.pixels_per_point
    outer_thickness = inner_thickness * page_rng.choice([1, 1, 1.8])
    dark_color = context.style.accent_color or DEFAULT_SHADING_COLOR
    light_color = [255 - (255 - level) * 0.13 for level in dark_color]
    medium_color = [2 * level - 255 for level in light_color]
    header_bottom = row_edges[1]

    has_dark_header = table_style is TableStyle.SHADED_HEADER and page_rng.random() < 0.4
    if table_style is TableStyle.STRIPED:
        for top, bottom in list(pairwise(row_edges))[1::2]:
            canvas.get_background_view(0, top, canvas.width, bottom)[:] = light_color
    if table_style is TableStyle.SHADED_HEADER:
        if page_rng.random() < 0.3:
            canvas.get_background_view(0, 0, canvas.width, canvas.height)[:] = light_color
        header_color = dark_color if has_dark_header else medium_color
        canvas.get_background_view(0, 0, canvas.width, header_bottom)[:] = header_color

    if table_style is not TableStyle.BORDERLESS:
        for y in (0, canvas.height - outer_thickness):
            canvas.draw_horizontal_rule(0, canvas.width, y, outer_thickness)
    if table_style in (TableStyle.GRID, TableStyle.ROW_RULES):
        for y in row_edges[1:-1]:
            canvas.draw_horizontal_rule(0, canvas.width, y, inner_thickness)
    elif table_style is not TableStyle.BORDERLESS or page_rng.random() < 0.5:
        canvas.draw_horizontal_rule(0, canvas.width, header_bottom, inner_thickness)
    if table_style in STYLES_WITH_VERTICAL_RULES:
        has_side_borders = table_style is TableStyle.GRID or page_rng.random() < 0.5
        for x in column_edges if has_side_borders else column_edges[1:-1]:
            canvas.draw_vertical_rule(
                min(x, canvas.width - inner_thickness), 0, canvas.height, inner_thickness
            )
    return has_dark_header


def _sample_cell_generator(
    context: TypesetContext, is_first_column: bool, font: SizedFont, max_width: float
) -> Callable[[], str]:
    """Return a function that generates the cells of a column: acronyms, phrases or numbers in one format."""
    rng = context.rng
    if is_first_column or rng.random() < 0.12:
        if rng.random() < 0.25:
            return lambda: context.text_generator.expand_template("{acronym}")
        return lambda: context.text_generator.generate_phrase(rng.choice([1, 2, 2, None]))
    fitting_formats = [
        number_format
        for number_format in NUMBER_FORMATS
        if font.measure_width(number_format.format(value=88, error=8, count=888)) < max_width
    ]
    column_format = rng.choice(fitting_formats or NUMBER_FORMATS[:1])
    return lambda: column_format.format(
        value=rng.uniform(0, 99), error=rng.uniform(0, 9), count=rng.randrange(1000)
    )


def _generate_header_text(context: TypesetContext) -> str:
    if context.rng.random() < 0.3:
        return context.text_generator.expand_template(context.rng.choice(HEADER_TEMPLATES))
    return context.text_generator.generate_phrase(context.rng.randint(1, 2))


def _generate_fitting_text(generate_text: Callable[[], str], font: SizedFont, max_width: float) -> str:
    """Return the first generated text that fits `max_width`, or else the last attempt, truncated."""
    for _ in range(MAX_TEXT_ATTEMPT_COUNT):
        text = generate_text()
        if font.measure_width(text) <= max_width:
            return text
    while text and font.measure_width(text) > max_width:
        text = text[:-1]
    return text
