"""Draw running text: paragraphs, abstracts, captions and notes."""

import math
from collections.abc import Iterator
from itertools import chain
from random import Random

from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.fonts import FontFamily
from layoutsynth.render.typeset.glyph_cache import get_font
from layoutsynth.render.typeset.line_breaking import TextRun, draw_lines, parse_markup, split_into_runs
from layoutsynth.render.typeset.text_generator import SUPERSCRIPT_MARKER

ABSTRACT_PREFIXES = ("", "", "Abstract.", "Abstract:", "ABSTRACT", "Background:")
TABLE_NOTE_PREFIXES = ("", "", "Note:", "Abbreviations:", "*")
SIDEBAR_PREFIXES = ("", "", "", "Correspondence:", "Received:", "Keywords:", "Funding:")


def draw_paragraph(
    context: TypesetContext, *, is_first: bool = True, is_last: bool = True, abuts_previous: bool = False
) -> None:
    """Draw one paragraph of a sequence of vertically adjacent paragraphs.

    Args:
        is_first: The paragraph may continue from the previous column or follow a heading, without an indent.
        is_last: The paragraph may continue in the next column, and then ends with a full line.
        abuts_previous: No space marks the start of the paragraph, so it is indented in every page style.
    """
    style = context.style
    rng = context.rng
    em = context.clamp_font_size(context.em)
    baselines = context.compute_baselines(em, style.leading)
    family = style.body_family
    run_in_heading = []
    if rng.random() < (0.12 if style.is_mathematical else 0.06):
        if style.is_mathematical:
            heading_text = context.text_generator.expand_template("{Noun} {digit}.{digit}.")
        else:
            heading_text = context.text_generator.generate_phrase(2) + rng.choice(".:")
        run_in_heading = split_into_runs(heading_text, get_font(rng.choice([family.bold, family.italic]), em))
        is_theorem = style.is_mathematical and rng.random() < 0.5
        if is_theorem:
            family = family._replace(regular=family.italic)

    is_single_line = len(baselines) == 1
    starts_flush = is_first and rng.random() < 0.45
    if is_single_line or run_in_heading or starts_flush:
        indent_ems = 0.0
    elif abuts_previous:
        indent_ems = style.indent_ems or 1
    else:
        indent_ems = style.indent_ems
    ends_with_full_line = is_single_line or rng.random() < (0.3 if is_last else 0.02)
    draw_lines(
        context.canvas,
        chain(run_in_heading, iterate_body_runs(context, family, em)),
        baselines,
        indent=indent_ems * em,
        is_justified=style.is_justified or is_single_line,
        last_line_fraction=1 if ends_with_full_line else rng.uniform(0.12, 0.98),
    )


def draw_abstract(context: TypesetContext) -> None:
    """Draw one block of small text, or several paragraphs that may end with keywords."""
    style = context.style
    rng = context.rng
    first_prefix = rng.choice(ABSTRACT_PREFIXES)
    if context.canvas.height < 7 * context.em or rng.random() < 0.5:
        _draw_small_text(context, first_prefix, 0.92, style.body_family)
        return
    em = context.em * rng.uniform(0.85, 1)
    baselines = context.compute_baselines(em, min(style.leading, 1.6))
    keyword_line_count = rng.choice([0, 0, 1, 2])
    # One blank line precedes the keywords.
    body_baselines = baselines[: -keyword_line_count - 1] if keyword_line_count else baselines
    paragraphs = partition_baselines(body_baselines, rng.choice([9, 99, 99]), rng)
    prefixes = [first_prefix] + [""] * (len(paragraphs) - 1) + ["Keywords:"]
    if keyword_line_count:
        paragraphs.append(baselines[-keyword_line_count:])
    bold_font = get_font(style.body_family.bold, em)
    for prefix, paragraph_baselines in zip(prefixes, paragraphs, strict=False):
        draw_lines(
            context.canvas,
            chain(split_into_runs(prefix, bold_font), iterate_body_runs(context, style.body_family, em)),
            paragraph_baselines,
            indent=0 if prefix else style.indent_ems * em,
            is_justified=True,
            last_line_fraction=rng.uniform(0.15, 1),
        )


def draw_figure_caption(context: TypesetContext) -> None:
    _draw_caption(context, ["Figure", "Fig."])


def draw_table_caption(context: TypesetContext) -> None:
    # With as many names as for figures, both captions of a page get the same case and punctuation.
    _draw_caption(context, ["Table", "Table"])


def draw_table_note(context: TypesetContext) -> None:
    prefix = context.rng.choice(TABLE_NOTE_PREFIXES)
    _draw_small_text(context, prefix, 0.92 * context.style.small_text_scale, context.style.caption_family)


def draw_sidebar(context: TypesetContext) -> None:
    prefix = context.rng.choice(SIDEBAR_PREFIXES)
    _draw_small_text(context, prefix, context.style.small_text_scale, context.style.caption_family)


def draw_footnotes(context: TypesetContext) -> None:
    style = context.style
    rng = context.rng
    first_number = rng.randint(1, 12)
    em = context.clamp_font_size(context.em * min(style.small_text_scale, 0.85))
    baselines = context.compute_baselines(em, 1.2)
    is_single_line = len(baselines) == 1
    footnotes = partition_baselines(baselines, max_line_count=5, rng=rng)
    for number, footnote_baselines in enumerate(footnotes, first_number):
        words = chain([f"{SUPERSCRIPT_MARKER}{number}"], context.text_generator.iterate_words())
        min_fraction = 0.5 if len(footnote_baselines) == 1 else 0.2
        draw_lines(
            context.canvas,
            parse_markup(words, style.body_family, em),
            footnote_baselines,
            indent=0 if is_single_line else style.indent_ems * em,
            is_justified=True,
            last_line_fraction=1 if is_single_line else rng.uniform(min_fraction, 1),
        )


def iterate_body_runs(context: TypesetContext, family: FontFamily, em: float) -> Iterator[TextRun]:
    """Return an infinite iterator of running text in `family` at the size `em`."""
    return parse_markup(context.text_generator.iterate_words(), family, em)


def partition_baselines(baselines: list[float], max_line_count: int, rng: Random) -> list[list[float]]:
    """Split `baselines` into consecutive groups of random length, up to `max_line_count`."""
    min_line_count = math.ceil(max_line_count / 3)
    groups = []
    start_index = 0
    while start_index < len(baselines):
        line_count = rng.randint(min_line_count, max_line_count)
        groups.append(baselines[start_index : start_index + line_count])
        start_index += line_count
    return groups


def _draw_caption(context: TypesetContext, label_names: list[str]) -> None:
    """Draw a caption that starts with a numbered label, in the same format throughout the page."""
    page_rng = context.style.get_page_rng("numbers")
    label_name = page_rng.choice(label_names)
    punctuation = page_rng.choice([".", ".", ":", ""])
    if page_rng.random() < 0.2:
        label_name = label_name.upper()
    prefix = f"{label_name} {context.rng.randint(1, 9)}{punctuation}"
    _draw_small_text(context, prefix, context.style.small_text_scale, context.style.caption_family)


def _draw_small_text(context: TypesetContext, prefix: str, font_scale: float, family: FontFamily) -> None:
    """Draw one unindented paragraph that starts with `prefix`, which is bold in some page styles."""
    style = context.style
    em = context.clamp_font_size(context.em * font_scale)
    baselines = context.compute_baselines(em, min(style.leading, 1.3))
    page_rng = style.get_page_rng("leads")
    is_prefix_bold = page_rng.random() < (0.3 if style.is_mathematical else 0.8)
    prefix_font = get_font(family.bold if is_prefix_bold else family.regular, em)
    if prefix and page_rng.random() < 0.25:
        prefix += f" {context.text_generator.generate_phrase()}."
    is_single_line = len(baselines) == 1
    draw_lines(
        context.canvas,
        chain(split_into_runs(prefix, prefix_font), iterate_body_runs(context, family, em)),
        baselines,
        is_justified=style.is_justified or is_single_line,
        last_line_fraction=1 if is_single_line else context.rng.uniform(0.15, 1),
    )
