"""Draw display text: headings, titles, author blocks, running heads and page numbers."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import islice
from random import Random

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT
from layoutsynth.render.typeset.context import ASCENT_EMS, TypesetContext
from layoutsynth.render.typeset.glyph_cache import SizedFont, get_font
from layoutsynth.render.typeset.line_breaking import TextRun, draw_lines, parse_markup, split_into_runs
from layoutsynth.render.typeset.page_style import LetterCase
from layoutsynth.render.typeset.text_generator import SUPERSCRIPT_MARKER, TextGenerator, capitalize_first

DISPLAY_LEADING_EMS = 1.2
PHRASE_CANDIDATE_COUNT = 24
SINGLE_WORD_CANDIDATE_COUNT = 4
MAX_PAGE_NUMBER_DIGITS = 4
RUNNING_HEAD_TEMPLATES = (
    "{Surname} et al.",
    "{initial}. {Surname} and {initial}. {Surname}",
    "Journal of {Adjective} {field}",
    "{Surname} et al. {venue} {field} {year}, {count}:{page}",
    "{field} {year}, {count}, {page}",
    "{Adjective} {field} and {field} | Volume {count} | Issue {digit} | {year}",
    "{Adjective} {noun} {link} {adjective} {nouns}",
    "{initial}. {Surname} et al. / {Adjective} {field} {count} ({year}) {page}-{page}",
)
AFFILIATION_TEMPLATE = "Department of {field}, University of {Surname}, {page}{digit} {Surname}, {Surname}"
MONTHS = ("January", "March", "April", "May", "June", "August", "October", "December")


class _AuthorLine(Enum):
    BLANK = auto()
    NAMES = auto()
    AFFILIATION = auto()
    DATE = auto()


def draw_heading(context: TypesetContext) -> None:
    """Draw a section or subsection heading, or a title if the box is too large for either."""
    canvas = context.canvas
    style = context.style
    rng = context.rng
    em = context.em * style.heading_scale
    if canvas.height > 5 * em or (canvas.height > 2.5 * em and canvas.width > 30 * em):
        draw_title(context)
        return
    is_subsection = rng.random() < 0.35
    em = context.clamp_font_size(context.em if is_subsection else em)
    baselines = context.compute_baselines(em, DISPLAY_LEADING_EMS)
    if len(baselines) == 1:
        em = max(em, context.clamp_font_size(canvas.height / 1.3))
    is_italic = is_subsection and rng.random() < 0.7
    font = get_font(style.heading_family.italic if is_italic else style.heading_family.bold, em)
    section_number = context.text_generator.expand_template("{digit}.{digit}" if is_subsection else "{digit}")
    section_number += rng.choice(["", "."])
    letter_case = style.heading_case
    if is_subsection and letter_case is LetterCase.UPPER:
        letter_case = LetterCase.SENTENCE
    canvas.ink_color = style.accent_color

    def generate_text() -> str:
        is_numbered = style.has_numbered_headings and rng.random() < 0.9
        text = apply_case(context.text_generator.generate_heading(), letter_case)
        return f"{section_number} {text}" if is_numbered else text

    _draw_display_text(context, generate_text, font, baselines, letter_case=letter_case, alignment=ALIGN_LEFT)


def draw_title(context: TypesetContext) -> None:
    canvas = context.canvas
    style = context.style
    rng = context.rng
    target_pitch = DISPLAY_LEADING_EMS * context.em * rng.uniform(1.4, 2.1)
    line_count = max(1, round(canvas.height / target_pitch))
    em = context.clamp_font_size(canvas.height / (1.22 * line_count - 0.2))
    font_path = style.heading_family.bold if rng.random() < 0.65 else style.heading_family.regular
    canvas.ink_color = style.accent_color
    is_centered = context.alignment == ALIGN_CENTER or (style.is_mathematical and rng.random() < 0.8)
    _draw_display_text(
        context,
        lambda: apply_case(context.text_generator.generate_phrase(), style.heading_case),
        get_font(font_path, em),
        context.compute_baselines(em, DISPLAY_LEADING_EMS),
        letter_case=style.heading_case,
        alignment=ALIGN_CENTER if is_centered else ALIGN_LEFT,
    )


def draw_author_block(context: TypesetContext) -> None:
    """Draw names above their affiliations, in one or more groups and in up to three columns."""
    canvas = context.canvas
    rng = context.rng
    generator = context.text_generator
    family = context.style.body_family
    em = context.clamp_font_size(context.em * rng.uniform(0.9, 1.2))
    baselines = context.compute_baselines(em, rng.uniform(1.15, 1.5))
    column_count = rng.choice([1, 1, 1, 2, 3]) if len(baselines) > 1 and canvas.width > 30 * em else 1
    alignment = ALIGN_CENTER if column_count > 1 else rng.choice([ALIGN_CENTER] * 3 + [context.alignment])
    name_template = rng.choice(["{initial}. {Surname},", "{Surname} {Surname},"])
    name_template += rng.choice(["", f" {SUPERSCRIPT_MARKER}{{digit}}"])
    affiliation_family = family._replace(regular=rng.choice([family.regular, family.italic]))
    line_types = _sample_author_lines(len(baselines), rng)
    text_line_types = (_AuthorLine.NAMES, _AuthorLine.AFFILIATION)
    full_width_index = rng.choice([index for index, line in enumerate(line_types) if line in text_line_types])
    column_fraction = 1 if column_count == 1 else rng.uniform(0.7, 0.9) / column_count
    column_width = column_fraction * canvas.width

    for column in range(column_count):
        column_left = column * (1 - column_fraction) * canvas.width / max(column_count - 1, 1)
        for index, (baseline, line_type) in enumerate(zip(baselines, line_types, strict=True)):
            if line_type is _AuthorLine.DATE and column == 0:
                date = generator.expand_template(rng.choice(MONTHS) + " {count}, {year}")
                canvas.draw_text(
                    date, get_font(family.regular, em), alignment * canvas.width, baseline, alignment
                )
            if line_type not in text_line_types:
                continue
            skipped_word_count = rng.randrange(6)  # Varies the start of consecutive affiliation lines.
            if line_type is _AuthorLine.NAMES:
                runs = parse_markup(_repeat_template(generator, name_template), family, em)
            else:
                words = islice(_repeat_template(generator, AFFILIATION_TEMPLATE), skipped_word_count, None)
                runs = parse_markup(words, affiliation_family, 0.88 * em)
            line_width = column_width if index == full_width_index else column_width * rng.uniform(0.35, 1)
            left = column_left + alignment * (column_width - line_width)
            line_fraction = line_width / max(canvas.width - left, 1)
            draw_lines(
                canvas, runs, [baseline], left=left, last_line_fraction=line_fraction, end_punctuation=""
            )


def draw_running_head(context: TypesetContext) -> None:
    """Draw a running head, or a page number if the box is too narrow for one."""
    if context.canvas.width < 3 * context.em:
        draw_page_number(context)
        return
    style = context.style
    box_filling_em = min(context.canvas.height / 1.3, 1.3 * context.em)
    em = context.clamp_font_size(max(context.em * style.small_text_scale, box_filling_em))
    font_path = context.rng.choice([style.heading_family.regular, style.heading_family.italic])
    _draw_display_text(
        context,
        lambda: generate_running_head(context),
        get_font(font_path, em),
        context.compute_baselines(em, DISPLAY_LEADING_EMS),
        letter_case=LetterCase.SENTENCE,
        alignment=context.alignment,
    )


def generate_running_head(context: TypesetContext) -> str:
    generator = context.text_generator
    if generator.custom_words:
        return generator.generate_phrase()
    return generator.expand_template(context.rng.choice(RUNNING_HEAD_TEMPLATES))


def draw_page_number(context: TypesetContext) -> None:
    canvas = context.canvas
    em = context.clamp_font_size(min(max(context.em, canvas.height), 1.5 * context.em))
    font = get_font(context.style.body_family.regular, em)
    fitting_digit_count = int(canvas.width / font.measure_width("0") + 0.2)
    digit_count = min(max(1, fitting_digit_count), MAX_PAGE_NUMBER_DIGITS)
    number = context.rng.randrange(10 ** (digit_count - 1), 10**digit_count)
    canvas.draw_text(
        str(number), font, context.alignment * canvas.width, ASCENT_EMS * font.em, context.alignment
    )


def _sample_author_lines(line_count: int, rng: Random) -> list[_AuthorLine]:
    """Return the type of each line of an author block. The first and the last line are never blank."""
    has_date = line_count > 2 and rng.random() < 0.4
    date_lines = [_AuthorLine.BLANK, _AuthorLine.DATE] if has_date else []
    lines = [_AuthorLine.NAMES] * rng.choice([1, 1, 2])
    if rng.random() < 0.5:
        lines.append(_AuthorLine.BLANK)
    group_separator = rng.choice([[], [_AuthorLine.BLANK], [_AuthorLine.BLANK, _AuthorLine.NAMES]])
    while len(lines) < line_count:
        lines += [_AuthorLine.AFFILIATION] * rng.randint(1, 4) + group_separator
    lines = lines[: line_count - len(date_lines)]
    if lines[-1] is _AuthorLine.BLANK:
        lines[-1] = _AuthorLine.AFFILIATION
    return lines + date_lines


def _draw_display_text(
    context: TypesetContext,
    generate_text: Callable[[], str],
    font: SizedFont,
    baselines: list[float],
    *,
    letter_case: LetterCase,
    alignment: float,
) -> None:
    """Draw a single phrase if one matches the width of a one-line box, and otherwise concatenated phrases."""
    canvas = context.canvas
    generator = context.text_generator
    is_single_line = len(baselines) == 1
    if is_single_line:
        candidates = [generate_text() for _ in range(PHRASE_CANDIDATE_COUNT)]
        candidates += [generator.generate_phrase(1) for _ in range(SINGLE_WORD_CANDIDATE_COUNT)]
        best_text = min(candidates, key=lambda text: abs(font.measure_width(text) / canvas.width - 0.99))
        scale_to_fit = canvas.width / max(font.measure_width(best_text), 1)
        if 0.75 < scale_to_fit < 1.12:
            scaled_font = font.scale_by(min(scale_to_fit, 1.04))
            canvas.draw_text(best_text, scaled_font, 0, ASCENT_EMS * scaled_font.em)
            return

    def iterate_runs() -> Iterator[TextRun]:
        yield from split_into_runs(generate_text(), font)
        while True:
            if generator.custom_words:
                continuation = generator.generate_phrase()
            else:
                continuation = generator.expand_template("{link} " + generator.sample_entry("phrase"))
            yield from split_into_runs(apply_case(continuation, letter_case), font)

    # Ragged lines of this length would leave the right side of the box empty.
    needs_justification = alignment == ALIGN_LEFT and 15 * font.em < canvas.width < 35 * font.em
    draw_lines(
        canvas,
        iterate_runs(),
        baselines,
        is_justified=needs_justification or is_single_line,
        alignment=alignment,
        last_line_fraction=1 if is_single_line else context.rng.uniform(0.3, 0.9),
        end_punctuation="",
    )


def _repeat_template(generator: TextGenerator, template: str) -> Iterator[str]:
    while True:
        yield from generator.expand_template(template).split(" ")


def apply_case(text: str, letter_case: LetterCase) -> str:
    if letter_case is LetterCase.TITLE:
        return " ".join(capitalize_first(word) if len(word) > 3 else word for word in text.split())
    if letter_case is LetterCase.UPPER and text.isascii():
        return text.upper()
    return text
