"""Draw entries with a hanging indent: bulleted lists, numbered lists and references."""

from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from layoutsynth.render.slots import ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.text import partition_baselines
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.glyph_cache import get_font
from layoutsynth.render.typeset.line_breaking import draw_lines, parse_markup
from layoutsynth.render.typeset.text_generator import ITALIC_MARKER

LIST_MARKER_FORMATS = (
    "•", "•", "•", "\N{EN DASH}", "▪",
    "{number}.", "{number}.", "({number})", "({number})", "{number})",
    "({letter})", "({roman})", "({roman})",
)  # fmt: skip
ROMAN_NUMERALS = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
ENTRY_GAP_LINES = 0.35
REFERENCE_MARKER_FORMATS = ("[{}]", "[{}]", "{}.", "{}.", "{}.", "{}", "")
AUTHOR_TEMPLATES = ("{Surname} {initial}{initial},", "{initial}. {Surname},", "{Surname}, {initial}.,")
VENUE_TEMPLATES = (
    "{venue} {venue}",
    f"{ITALIC_MARKER}{{venue}} {ITALIC_MARKER}{{venue}} {ITALIC_MARKER}{{field}}",
)
VOLUME_TEMPLATES = (
    "{year};{count}:{page}-{count}.",
    "{count}, {page} ({year}).",
    "{count}({digit}), {page}, {year}.",
)


def draw_list(context: TypesetContext) -> None:
    _draw_entries(
        context,
        em=context.em,
        format_marker=_sample_marker_formatter(context.rng),
        iterate_words=context.text_generator.iterate_words,
        max_line_count=context.rng.choice([1, 1, 2, 3, 3, 5]),
    )


def draw_list_item(context: TypesetContext) -> None:
    _draw_entries(
        context,
        em=context.em,
        format_marker=_sample_marker_formatter(context.rng),
        iterate_words=context.text_generator.iterate_words,
        max_line_count=None,
    )


class ReferenceSource(NamedTuple):
    marker_format: str
    iterate_words: Callable[[], Iterator[str]]


def sample_reference_source(context: TypesetContext) -> ReferenceSource:
    """Return a generator of bibliography entries, in the same citation style throughout the page."""
    rng = context.rng
    generator = context.text_generator
    page_rng = context.style.get_page_rng("references")
    marker_format = page_rng.choice(REFERENCE_MARKER_FORMATS)
    author_template = page_rng.choice(AUTHOR_TEMPLATES)
    venue_template = page_rng.choice(VENUE_TEMPLATES)
    volume_template = page_rng.choice(VOLUME_TEMPLATES)

    def iterate_reference_words() -> Iterator[str]:
        while True:
            title = ""
            if rng.random() < 0.8:
                first_phrase = generator.generate_phrase()
                preposition = generator.sample_entry("link")
                title = f"{first_phrase} {preposition} {generator.generate_phrase().lower()}."
            author_count = rng.randint(1, 5)
            authors = generator.expand_template(" ".join([author_template] * author_count))
            publication = generator.expand_template(f"{venue_template} {volume_template}")
            yield from f"{authors} {title} {publication}".split()

    return ReferenceSource(marker_format, iterate_reference_words)


def draw_references(context: TypesetContext) -> None:
    first_number = context.rng.randint(1, 60)
    source = sample_reference_source(context)
    em = context.em * context.style.small_text_scale
    _draw_entries(
        context,
        em=em,
        format_marker=lambda index: source.marker_format.format(first_number + index),
        iterate_words=source.iterate_words,
        max_line_count=max(2, min(4, round(100 * em / context.canvas.width))),
    )


def _sample_marker_formatter(rng: Random) -> Callable[[int], str]:
    """Return a function from the index of a list entry to its bullet or number."""
    marker_format = rng.choice(LIST_MARKER_FORMATS)
    return partial(format_list_marker, marker_format)


def format_list_marker(marker_format: str, index: int) -> str:
    """Return the marker of the entry at `index`, from the fields number, letter, capital and roman."""
    return marker_format.format(
        capital=ascii_uppercase[index % len(ascii_uppercase)],
        number=index + 1,
        letter=ascii_lowercase[index % len(ascii_lowercase)],
        roman=ROMAN_NUMERALS[index % len(ROMAN_NUMERALS)],
    )


def _draw_entries(
    context: TypesetContext,
    *,
    em: float,
    format_marker: Callable[[int], str],
    iterate_words: Callable[[], Iterator[str]],
    max_line_count: int | None,
) -> None:
    """Draw entries of up to `max_line_count` lines each, or a single entry if it is None."""
    style = context.style
    rng = context.rng
    em = context.clamp_font_size(em)
    marker_font = get_font(style.body_family.regular, em)
    leading = style.leading if em == context.em else min(style.leading, 1.25)
    baselines = context.compute_baselines(em, leading)
    entries = partition_baselines(baselines, max_line_count, rng) if max_line_count else [baselines]
    if len(entries) > 1 and len(baselines) > 2 and rng.random() < 0.55:
        entries = _insert_entry_gaps(entries)
    markers = [format_marker(index) for index in range(len(entries))]
    marker_width = max(map(marker_font.measure_width, markers))
    hanging_indent = marker_width + rng.uniform(0.4, 1) * em if marker_width else 1.2 * em
    marker_alignment = rng.choice([ALIGN_LEFT, ALIGN_RIGHT])
    marker_x = marker_alignment * marker_width
    for index, (marker, entry_baselines) in enumerate(zip(markers, entries, strict=True)):
        context.canvas.draw_text(marker, marker_font, marker_x, entry_baselines[0], marker_alignment)
        if len(entry_baselines) > 1:
            last_line_fraction = rng.uniform(0.15, 1)
        elif index > 0:
            last_line_fraction = rng.uniform(0.45, 1)
        else:
            last_line_fraction = 1  # At least one line must extend to the right edge of the box.
        draw_lines(
            context.canvas,
            parse_markup(iterate_words(), style.body_family, em),
            entry_baselines,
            left=hanging_indent,
            indent=0 if marker_width else -hanging_indent,
            is_justified=style.is_justified,
            last_line_fraction=last_line_fraction,
        )


def _insert_entry_gaps(entries: list[list[float]]) -> list[list[float]]:
    """Remove baselines from the end, and distribute their height evenly between the remaining entries."""
    baselines = [baseline for entry in entries for baseline in entry]
    line_count = len(baselines)
    total_gap_lines = ENTRY_GAP_LINES * (len(entries) - 1)
    removed_count = max(
        1, round(total_gap_lines * line_count / (line_count + ENTRY_GAP_LINES * len(entries)))
    )
    last_baseline = baselines[-removed_count - 1]
    truncated_entries = [[baseline for baseline in entry if baseline <= last_baseline] for entry in entries]
    remaining_entries = [entry for entry in truncated_entries if entry]
    gap = (baselines[-1] - last_baseline) / max(1, len(remaining_entries) - 1)
    return [[baseline + index * gap for baseline in entry] for index, entry in enumerate(remaining_entries)]
