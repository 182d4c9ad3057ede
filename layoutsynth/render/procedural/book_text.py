"""Draw the text of books, periodicals and slides: ragged lines, verse, notes and wrapped paragraphs."""

from enum import Enum, auto
from itertools import chain, islice

from layoutsynth.render.typeset.content.text import iterate_body_runs, partition_baselines
from layoutsynth.render.typeset.context import ASCENT_EMS, TypesetContext
from layoutsynth.render.typeset.fonts import FontFamily
from layoutsynth.render.typeset.glyph_cache import SizedFont, get_font
from layoutsynth.render.typeset.line_breaking import draw_lines, split_into_runs
from layoutsynth.render.typeset.text_generator import capitalize_first

WORD_CANDIDATE_COUNT = 6  # Consecutive words that may fail to fit before a line ends.
NOTE_MARKER_TEMPLATES = (
    "{number})",
    "{number})",
    "{number}.",
    "{number}",
    "({letter})",
    "{letter})",
    "{stars})",
)


class FontStyle(Enum):
    REGULAR = auto()
    BOLD = auto()
    ITALIC = auto()

    def get_font(self, family: FontFamily, em: float) -> SizedFont:
        paths = {
            FontStyle.REGULAR: family.regular,
            FontStyle.BOLD: family.bold,
            FontStyle.ITALIC: family.italic,
        }
        return get_font(paths[self], em)


def draw_ragged_lines(
    context: TypesetContext,
    *,
    font_style: FontStyle = FontStyle.REGULAR,
    is_heading: bool = False,
    is_uppercase: bool = False,
    min_fill_fraction: float = 0.6,
    prefix_template: str = "",
) -> None:
    """Draw lines of whole words. The first line is the widest, and starts with `prefix_template`."""
    style = context.style
    canvas = context.canvas
    font = font_style.get_font(style.heading_family if is_heading else style.body_family, context.em)
    prefix = context.text_generator.expand_template(prefix_template)
    max_width: float = canvas.width
    for baseline in context.compute_baselines(context.em, style.leading):
        line = _generate_line(context, font, max_width, prefix, is_uppercase)
        canvas.draw_text(line, font, context.alignment * canvas.width, baseline, context.alignment)
        prefix = ""
        max_width = context.rng.uniform(min_fill_fraction, 1) * canvas.width
    if is_heading:
        canvas.ink_color = style.accent_color


def draw_template(
    context: TypesetContext, *, template: str, font_style: FontStyle = FontStyle.REGULAR
) -> None:
    """Draw one short line, such as a page number, from a template of the text generator."""
    font = font_style.get_font(context.style.body_family, context.em)
    text = context.text_generator.expand_template(template)
    x = context.alignment * context.canvas.width
    context.canvas.draw_text(text, font, x, ASCENT_EMS * font.em, context.alignment)


def draw_verse(context: TypesetContext) -> None:
    """Draw one stanza, in which every second line may be indented."""
    canvas = context.canvas
    font = get_font(context.style.body_family.regular, context.em)
    alternate_indent = context.style.get_page_rng("verse").choice([0, 0, 1, 2]) * context.em
    for line_index, baseline in enumerate(context.compute_baselines(context.em, context.style.leading)):
        indent = alternate_indent if line_index % 2 else 0
        max_width = context.rng.uniform(0.7, 1) * (canvas.width - indent)
        canvas.draw_text(_generate_line(context, font, max_width, "", False), font, indent, baseline)


def draw_wrapped_paragraph(
    context: TypesetContext, *, inset_line_count: int, left_inset: float = 0, right_inset: float = 0
) -> None:
    """Draw a paragraph whose first `inset_line_count` lines leave space for a drop capital or a picture."""
    canvas = context.canvas
    baselines = context.compute_baselines(context.em, context.style.leading)
    runs = iterate_body_runs(context, context.style.body_family, context.em)
    draw_lines(
        canvas,
        runs,
        baselines[:inset_line_count],
        left=left_inset,
        right=canvas.width - right_inset,
        is_justified=True,
        end_punctuation="",
    )
    last_line_fraction = context.rng.uniform(0.2, 1)
    draw_lines(
        canvas, runs, baselines[inset_line_count:], is_justified=True, last_line_fraction=last_line_fraction
    )


def draw_book_notes(context: TypesetContext) -> None:
    """Draw long footnotes with full-size markers. The first may continue from the previous page."""
    rng = context.rng
    em = context.em
    family = context.style.body_family
    page_rng = context.style.get_page_rng("book notes")
    marker_template = page_rng.choice(NOTE_MARKER_TEMPLATES)
    is_hanging = page_rng.random() < 0.3
    indent = page_rng.uniform(1, 2.2) * em
    first_number = rng.choice([1, 1, rng.randint(2, 200)])
    baselines = context.compute_baselines(em, context.style.leading)
    notes = partition_baselines(baselines, rng.choice([2, 3, 6, 9, 18]), rng)
    for index, note_baselines in enumerate(notes):
        marker = marker_template.format(
            number=first_number + index, letter=chr(ord("a") + index % 26), stars="*" * (1 + index % 3)
        )
        marker_indent = -indent if is_hanging else indent
        is_continued = index == 0 and len(note_baselines) > 2 and rng.random() < 0.3
        marker_runs = [] if is_continued else split_into_runs(marker, get_font(family.regular, em))
        draw_lines(
            context.canvas,
            chain(marker_runs, iterate_body_runs(context, family, em)),
            note_baselines,
            left=indent if is_hanging else 0,
            indent=0 if is_continued else marker_indent,
            is_justified=True,
            last_line_fraction=rng.uniform(0.25, 1),
        )


def _generate_line(
    context: TypesetContext, font: SizedFont, max_width: float, prefix: str, is_uppercase: bool
) -> str:
    """Return `prefix`, followed by as many whole words as fit in `max_width`."""
    words = (word for word in context.text_generator.iterate_words() if word.isprintable())
    line = prefix
    while True:
        candidates = (f"{line} {word}".strip() for word in islice(words, WORD_CANDIDATE_COUNT))
        cased_candidates = map(str.upper if is_uppercase else capitalize_first, candidates)
        longer_line = next((text for text in cased_candidates if font.measure_width(text) <= max_width), None)
        if longer_line is None:
            return line
        line = longer_line
