"""Break text into lines, with hyphenation and justification."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.canvas import Canvas
from layoutsynth.render.typeset.fonts import FontFamily
from layoutsynth.render.typeset.glyph_cache import SizedFont, get_font, rasterize_text
from layoutsynth.render.typeset.text_generator import ITALIC_MARKER, SUBSCRIPT_MARKER, SUPERSCRIPT_MARKER
from layoutsynth.render.typeset.writing_systems import (
    CLAUSE_PUNCTUATION,
    can_break_at,
    has_space_between,
    is_unspaced,
)

SCRIPT_SCALE = 0.7  # The relative font size of subscripts and superscripts.
SUPERSCRIPT_SHIFT_EMS = 0.33
SUBSCRIPT_SHIFT_EMS = -0.15
MIN_RUN_WIDTH_PIXELS = 0.5  # Guarantees that a line ends, even if its glyphs have no width.
# The next four values are per word gap, in multiples of the width of a space.
MAX_SPACE_SHRINK = 0.12
MAX_SPACE_STRETCH = 5
MAX_LAST_LINE_SPACE_STRETCH = 1.5
HYPHENATION_STRETCH_THRESHOLD = 0.5
LAST_WORD_CANDIDATE_COUNT = 8
MAX_SKIPPED_WORD_COUNT = 20
IDEOGRAPHIC_FULL_STOP = "\u3002"
VOWELS = "aeiouy"


class TextRun(NamedTuple):
    """A word, or a part of one, in a single font."""

    text: str
    font: SizedFont
    baseline_shift: float = 0  # Positive is up.

    @property
    def is_script(self) -> bool:
        """Whether this is a subscript or a superscript, which follows the previous run without a space."""
        return self.baseline_shift != 0

    @property
    def width(self) -> float:
        return self.font.measure_width(self.text)

    def measure_space_after(self, previous_run: "TextRun") -> float:
        """Return the natural width of the space between `previous_run` and this run."""
        if self.baseline_shift:
            return 0
        is_ascii = self.text.isascii() and previous_run.text.isascii()
        return self.font.space_width if is_ascii or has_space_between(previous_run.text, self.text) else 0


class _Line(NamedTuple):
    runs: list[TextRun]
    free_width: float


def parse_markup(words: Iterable[str], family: FontFamily, em: float) -> Iterator[TextRun]:
    """Yield one run per word, in the style that its marker selects or else in the regular style."""
    regular_font = get_font(family.regular, em)
    for word in words:
        if ITALIC_MARKER in word:
            yield TextRun(word.replace(ITALIC_MARKER, ""), get_font(family.italic, em))
        elif word.startswith(SUPERSCRIPT_MARKER):
            yield TextRun(word[1:], regular_font.scale_by(SCRIPT_SCALE), SUPERSCRIPT_SHIFT_EMS * em)
        elif word.startswith(SUBSCRIPT_MARKER):
            yield TextRun(word[1:], get_font(family.italic, SCRIPT_SCALE * em), SUBSCRIPT_SHIFT_EMS * em)
        else:
            yield TextRun(word, regular_font)


def split_into_runs(text: str, font: SizedFont) -> list[TextRun]:
    return [TextRun(word, font) for word in text.split()]


def draw_lines(
    canvas: Canvas,
    runs: Iterator[TextRun],
    baselines: Sequence[float],
    *,
    left: float = 0,
    right: float | None = None,
    indent: float = 0,
    is_justified: bool = False,
    alignment: float = ALIGN_LEFT,
    last_line_fraction: float = 1,
    end_punctuation: str = ".",
) -> None:
    """Draw one line of text at each of `baselines`, from the infinite iterator `runs`.

    The first line is indented by `indent`. The last line fills `last_line_fraction` of the width between
    `left` and `right`, and ends with `end_punctuation`. Text without `end_punctuation` is a heading or a
    label: its words are never split, and a word that is wider than the line is skipped.
    """
    allows_word_splitting = end_punctuation != ""
    right = canvas.width if right is None else right
    pending_run = None
    for line_index, baseline in enumerate(baselines):
        is_last = line_index == len(baselines) - 1
        line_left = left + indent if line_index == 0 else left
        available_width = right - line_left
        target_width = available_width * last_line_fraction if is_last else available_width
        run = pending_run or next(runs)
        if not allows_word_splitting:
            run = _skip_wide_runs(run, runs, target_width)
        line, pending_run = _fill_line(runs, run, target_width, may_shrink=is_justified and not is_last)
        if allows_word_splitting:
            line, pending_run = _append_word_prefix(line, pending_run, hyphenate=is_justified and not is_last)
        if not line.runs:
            continue
        if is_last:
            line = _terminate_line(_append_longest_fitting_word(line, runs, end_punctuation), end_punctuation)

        if not is_justified or (is_last and last_line_fraction != 1):
            max_stretch: float = 0
        else:
            max_stretch = MAX_LAST_LINE_SPACE_STRETCH if is_last else MAX_SPACE_STRETCH
        gap_count = sum(1 for run in line.runs[1:] if not run.is_script)
        extra_space = line.free_width / gap_count if gap_count else 0  # Negative if the spaces shrink.
        if extra_space >= max_stretch * line.runs[0].font.space_width:
            extra_space = 0
        unused_width = available_width - target_width + line.free_width - extra_space * gap_count
        _draw_runs(canvas, line.runs, line_left + alignment * unused_width, baseline, extra_space)


def _draw_runs(canvas: Canvas, runs: list[TextRun], x: float, baseline: float, extra_space: float) -> None:
    for index, run in enumerate(runs):
        if index > 0 and not run.is_script:
            x += run.measure_space_after(runs[index - 1]) + extra_space
        bitmap = rasterize_text(run.font, run.text)
        canvas.draw_bitmap(bitmap, x, baseline - run.baseline_shift)
        x += bitmap.advance


def _skip_wide_runs(run: TextRun, runs: Iterator[TextRun], width: float) -> TextRun:
    """Return `run`, or the first of the next few `runs` that fits `width` if `run` does not."""
    for _ in range(MAX_SKIPPED_WORD_COUNT):
        if run.width <= width:
            break
        run = next(runs)
    return run


def _fill_line(
    runs: Iterator[TextRun], run: TextRun, width: float, may_shrink: bool
) -> tuple[_Line, TextRun]:
    """Fill one line greedily, starting with `run`. Return the line and the next line's first run."""
    line_runs: list[TextRun] = []
    free_width = width
    while True:
        space_width = run.measure_space_after(line_runs[-1]) if line_runs else 0
        required_width = space_width + max(run.width, MIN_RUN_WIDTH_PIXELS)
        max_shrink = MAX_SPACE_SHRINK * space_width * len(line_runs) if may_shrink else 0
        # A script stays with its base word.
        if required_width > free_width + max_shrink and not (run.is_script and len(line_runs) > 3):
            return _Line(line_runs, free_width), run
        line_runs.append(run)
        free_width -= required_width
        run = next(runs)


def _append_word_prefix(line: _Line, run: TextRun, hyphenate: bool) -> tuple[_Line, TextRun]:
    """Extend an empty or loose `line` with the start of `run`. Return the line and the rest of `run`."""
    space_width = run.measure_space_after(line.runs[-1]) if line.runs else 0
    splits: Iterable[tuple[str, str]] = ()
    if not line.runs:
        splits = _iterate_forced_splits(run.text)
    elif hyphenate and line.free_width > HYPHENATION_STRETCH_THRESHOLD * space_width * len(line.runs):
        splits = _iterate_syllable_splits(run.text)
    for prefix, suffix in splits:
        free_width = line.free_width - space_width - run.font.measure_width(prefix)
        if free_width >= 0:
            return _Line([*line.runs, run._replace(text=prefix)], free_width), run._replace(text=suffix)
    return line, run


def _iterate_forced_splits(word: str) -> Iterator[tuple[str, str]]:
    """Yield the splits of a word that is wider than the line, longest prefix first."""
    for index in range(len(word) - 1, 0, -1):
        if can_break_at(word, index):
            yield word[:index], word[index:]


def _iterate_syllable_splits(word: str) -> Iterator[tuple[str, str]]:
    """Yield the splits before a consonant that precedes a vowel, longest prefix first."""
    if not word.isalpha():
        return
    hyphen = "-" if word.isascii() else ""
    for index in range(len(word) - 3, 1, -1):
        if word[index] not in VOWELS and word[index + 1] in VOWELS:
            yield word[:index] + hyphen, word[index:]


def _append_longest_fitting_word(line: _Line, runs: Iterator[TextRun], end_punctuation: str) -> _Line:
    """Extend `line` with the widest of the next few `runs` that leaves space for `end_punctuation`."""
    font = line.runs[-1].font
    max_width = line.free_width - font.space_width - font.measure_width(end_punctuation)
    candidates = [
        run for run in islice(runs, LAST_WORD_CANDIDATE_COUNT) if not run.is_script and run.width <= max_width
    ]
    if not candidates:
        return line
    widest_run = max(candidates, key=lambda run: run.width)
    added_width = widest_run.measure_space_after(line.runs[-1]) + widest_run.width
    return _Line([*line.runs, widest_run], line.free_width - added_width)


def _terminate_line(line: _Line, end_punctuation: str) -> _Line:
    """Replace the trailing punctuation of `line` with `end_punctuation`."""
    last_run = line.runs[-1]
    text = last_run.text.rstrip(CLAUSE_PUNCTUATION) or last_run.text
    if not last_run.is_script and text.isascii():
        text += end_punctuation
    elif end_punctuation == "." and text[-1].isalpha():
        sentence_end = text + (IDEOGRAPHIC_FULL_STOP if is_unspaced(text) else end_punctuation)
        if last_run.font.measure_width(sentence_end) <= last_run.width + line.free_width:
            text = sentence_end
    terminated_run = last_run._replace(text=text)
    return _Line([*line.runs[:-1], terminated_run], line.free_width + last_run.width - terminated_run.width)
