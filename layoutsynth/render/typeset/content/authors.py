"""Draw the names and affiliations below the title of an article."""

from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import NamedTuple

from layoutsynth.render.typeset.content.styled_text import FontStyle
from layoutsynth.render.typeset.context import ASCENT_EMS, TypesetContext
from layoutsynth.render.typeset.fonts import find_category_families
from layoutsynth.render.typeset.glyph_cache import SizedFont
from layoutsynth.render.typeset.text_generator import TextGenerator

NAME_TEMPLATES = ("{initial}. {Surname}", "{Surname} {Surname}", "{Surname} {initial}. {Surname}")
AFFILIATION_TEMPLATES = (
    "Department of {field}", "University of {Surname}", "Institute for {Adjective} {field}",
    "{Surname} {page}{digit}", "{Surname} National Laboratory", "{Surname}", "{count} {Surname} Street",
)  # fmt: skip
EMAIL_TEMPLATE = "{surname}@{surname}.edu"
DATE_TEMPLATES = ("March {digit}, {year}", "(Dated: October {digit}, {year})", "Received {digit} June {year}")
COLUMN_FILL_FRACTION = 0.92


class AuthorLine(NamedTuple):
    templates: tuple[str, ...]
    part_count: int  # The maximum number of comma-separated templates.
    font_style: FontStyle
    font_scale: float
    advance_ems: float  # The distance from the previous baseline.


@dataclass(frozen=True, kw_only=True)
class AuthorBlock:
    lines: list[AuthorLine]
    column_count: int

    @property
    def height_ems(self) -> float:
        return sum(line.advance_ems for line in self.lines) + 1.3

    def __call__(self, context: TypesetContext) -> None:
        em = context.em
        column_width = context.canvas.width / self.column_count
        offsets = accumulate(line.advance_ems for line in self.lines)
        for line, offset in zip(self.lines, offsets, strict=True):
            family = context.style.body_family
            if EMAIL_TEMPLATE in line.templates:
                family = context.rng.choice([family, *find_category_families("monospace")])
            font = line.font_style.get_font(family, line.font_scale * em)
            for column in range(self.column_count):
                text = _generate_line(
                    line, font, COLUMN_FILL_FRACTION * column_width, context.text_generator, context.rng
                )
                x = (column + context.alignment) * column_width
                context.canvas.draw_text(text, font, x, (offset + 1.2 * ASCENT_EMS) * em, context.alignment)


def sample_author_block(rng: Random, leading: float, allows_columns: bool) -> AuthorBlock:
    column_count = rng.choice([1, 1, 1, 1, 1, 2, 3, 3]) if allows_columns else 1
    name_style = rng.choice([FontStyle.REGULAR, FontStyle.REGULAR, FontStyle.BOLD])
    name_scale = rng.choice([1, 1, 1.1, 1.2])
    affiliation_style = rng.choice([FontStyle.REGULAR, FontStyle.ITALIC])
    affiliation_scale = rng.choice([0.8, 0.9, 0.9, 1])
    pitch = leading * rng.uniform(0.95, 1.15)
    name_template = rng.choice(NAME_TEMPLATES) + rng.choice(["", "", "*"])
    name_line_count = rng.choice([1, 1, 1, 1, 2, 2, 4]) if column_count == 1 else 1
    name_count = 12 if name_line_count > 1 else rng.randint(1, 5)
    part_count = rng.choice([1, 2, 4, 6])
    if column_count > 1:
        name_count = part_count = 1
    names = AuthorLine((name_template,), name_count, name_style, name_scale, pitch * name_scale)
    affiliation = AuthorLine(
        AFFILIATION_TEMPLATES, part_count, affiliation_style, affiliation_scale, pitch * affiliation_scale
    )
    group = [names] * name_line_count
    if rng.random() < 0.82:
        group.append(affiliation._replace(advance_ems=pitch + rng.choice([0, 0.3, 0.8, 1.5])))
        group += [affiliation] * rng.choice([0, 1, 1, 2, 2, 3, 5])
    if rng.random() < 0.35:
        group.append(AuthorLine((EMAIL_TEMPLATE,), min(part_count, 2), FontStyle.REGULAR, 0.9, pitch))
    lines = [names._replace(advance_ems=0), *group[1:]]
    if len(group) < 5 and name_line_count == 1:
        for _ in range(rng.choice([0, 0, 0, 0, 1, 2])):
            lines += [names._replace(advance_ems=pitch + 1), *group[1:]]
    if column_count == 1 and rng.random() < 0.35:
        lines.append(AuthorLine(DATE_TEMPLATES, 1, FontStyle.REGULAR, 1, pitch + rng.uniform(0, 1.4)))
    return AuthorBlock(lines=lines, column_count=column_count)


def _generate_line(
    line: AuthorLine, font: SizedFont, max_width: float, generator: TextGenerator, rng: Random
) -> str:
    parts = [generator.expand_template(rng.choice(line.templates)) for _ in range(line.part_count)]
    words = ", ".join(parts).split()
    while len(words) > 1 and font.measure_width(" ".join(words)) > max_width:
        words.pop()
    return " ".join(words)
