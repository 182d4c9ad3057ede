"""Draw lists, bibliographies, footnotes and tables of contents in an explicit format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle

from layoutsynth.render.slots import ALIGN_RIGHT
from layoutsynth.render.typeset.content.lists import format_list_marker, sample_reference_source
from layoutsynth.render.typeset.content.styled_text import FontStyle, iterate_styled_runs
from layoutsynth.render.typeset.context import ASCENT_EMS, TypesetContext
from layoutsynth.render.typeset.glyph_cache import get_font
from layoutsynth.render.typeset.line_breaking import TextRun, draw_lines, parse_markup

UNMARKED_HANGING_INDENT_EMS = 1.3


@dataclass(frozen=True, kw_only=True)
class EntryList:
    """Entries with a marker each. `line_counts` repeats until the canvas is full."""

    line_counts: Sequence[int]
    marker_format: str
    first_index: int = 0
    gap_ems: float = 0
    marker_gap_ems: float = 0.5
    has_hanging_indent: bool = True
    font_style: FontStyle = FontStyle.REGULAR
    run_in_style: FontStyle | None = None  # The style of a phrase that starts each entry.
    formula_probability: float = 0
    max_single_line_fraction: float = 1
    is_bibliography: bool = False

    def __call__(self, context: TypesetContext) -> None:
        style = context.style
        em = context.clamp_font_size(context.em)
        font = get_font(style.body_family.regular, em)
        entries = list(self._iterate_baselines(em, em * style.leading, context.canvas.height))
        markers = [
            format_list_marker(self.marker_format, self.first_index + index) for index in range(len(entries))
        ]
        marker_width = max(map(font.measure_width, markers))
        text_left = marker_width + self.marker_gap_ems * em
        if not self.marker_format:
            left = UNMARKED_HANGING_INDENT_EMS * em
            indent = -left
        elif self.has_hanging_indent:
            left = text_left
            indent = 0.0
        else:
            left = 0.0
            marker_width += em
            indent = text_left + em
        for marker, baselines in zip(markers, entries, strict=True):
            context.canvas.draw_text(marker, font, marker_width, baselines[0], ALIGN_RIGHT)
            if len(baselines) == 1:
                last_line_fraction = self.max_single_line_fraction * context.rng.uniform(0.45, 1)
            else:
                last_line_fraction = context.rng.uniform(0.12, 0.98)
            draw_lines(
                context.canvas,
                self._iterate_runs(context, em),
                baselines,
                left=left,
                indent=indent,
                is_justified=style.is_justified,
                last_line_fraction=last_line_fraction,
            )

    def _iterate_baselines(self, em: float, pitch: float, height: float) -> Iterator[list[float]]:
        """Yield the baselines of each entry. The first entry has a line even if `height` is too small."""
        max_top = max(height - em, 0) + 1.5  # Allows for the rounding of the box.
        top = 0.0
        for line_count in cycle(self.line_counts):
            if top > max_top:
                return
            fitting_count = min(line_count, 1 + int((max_top - top) / pitch))
            yield [top + ASCENT_EMS * em + index * pitch for index in range(fitting_count)]
            top += line_count * pitch + self.gap_ems * em

    def _iterate_runs(self, context: TypesetContext, em: float) -> Iterator[TextRun]:
        family = context.style.body_family
        if self.is_bibliography:
            return parse_markup(sample_reference_source(context).iterate_words(), family, em)
        runs = iterate_styled_runs(context, self.font_style, family, self.formula_probability)
        if self.run_in_style is None:
            return runs
        phrase = context.text_generator.generate_phrase(2) + ":"
        return chain(self.run_in_style.build_runs(phrase, family, em), runs)


def draw_table_of_contents(context: TypesetContext) -> None:
    """Draw section titles in two levels, with page numbers at the right edge."""
    canvas = context.canvas
    rng = context.rng
    em = context.clamp_font_size(context.em)
    family = context.style.body_family
    has_leaders = rng.random() < 0.75
    section_number = 0
    page_number = rng.randint(1, 9)
    for index, baseline in enumerate(context.compute_baselines(em, rng.uniform(1.25, 2))):
        is_section = index == 0 or rng.random() < 0.35
        if is_section:
            section_number += 1
        number = f"{section_number}" if is_section else f"{section_number}.{rng.randint(1, 9)}"
        font = get_font(family.bold if is_section else family.regular, em)
        left = 0 if is_section else 1.5 * em
        text = f"{number}   {context.text_generator.generate_heading()}"
        if left + font.measure_width(text) > canvas.width - 3 * em:
            text = f"{number}   {context.text_generator.generate_phrase(1)}"
        canvas.draw_text(text, font, left, baseline)
        page_number += rng.randint(0, 5)
        canvas.draw_text(str(page_number), font, canvas.width, baseline, ALIGN_RIGHT)
        if has_leaders:
            leader_width = canvas.width - left - font.measure_width(text) - 2.5 * em
            leader = "." * int(leader_width / max(font.measure_width("."), 1))
            canvas.draw_text(leader, font, canvas.width - 2 * em, baseline, ALIGN_RIGHT)
