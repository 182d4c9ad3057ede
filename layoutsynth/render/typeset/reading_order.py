"""Rearrange the words of a region that contains right-to-left text.

All content is laid out from left to right. A region that is mostly right-to-left is then mirrored, which
reverses its word order, indents, list markers and table columns at once. Finally, each phrase in the opposite
direction is reversed, such as a Latin name in an Arabic sentence.
"""

from collections.abc import Iterator
from typing import NamedTuple

from layoutsynth.render.typeset.glyph_cache import GlyphBitmap, rasterize_text
from layoutsynth.render.typeset.writing_systems import RIGHT_TO_LEFT_MARK, classify_directions

MAX_PHRASE_GAP_EMS = 1.8  # Words that are farther apart belong to different columns.
MAX_BASELINE_SHIFT_EMS = 0.5


class PlacedBitmap(NamedTuple):
    bitmap: GlyphBitmap
    x: float
    baseline: float
    is_white: bool

    @property
    def span(self) -> tuple[float, float]:
        """The left and the right end of the advance, or of the ink if there is no advance."""
        if self.bitmap.advance:
            return self.x, self.x + self.bitmap.advance
        return self.x + self.bitmap.left, self.x + self.bitmap.right

    def reflect(self, axis_x: float) -> "PlacedBitmap":
        """Return the same bitmap at its mirrored position."""
        return self._replace(x=self.x + 2 * axis_x - sum(self.span))


def is_mostly_right_to_left(words: list[PlacedBitmap]) -> bool:
    directions = "".join(classify_directions(word.bitmap.text) for word in words)
    # Generated labels, such as "Figure 1" before a caption, are Latin in any text.
    return 2 * directions.count("R") > directions.count("L")


def reorder_words(words: list[PlacedBitmap], width: float, is_mirrored: bool) -> list[PlacedBitmap]:
    """Return `words`, in the same order, at their visual positions in a region of `width`."""
    arranged = []
    for phrase in _group_opposite_phrases(words, is_mirrored):
        center_x = (phrase[0].span[0] + phrase[-1].span[1]) / 2
        if len(phrase) > 1:
            arranged += [word.reflect(center_x) for word in phrase]
        else:
            arranged.append(_move_punctuation(phrase[0]) if is_mirrored else phrase[0])
    return [word.reflect(width / 2) for word in arranged] if is_mirrored else arranged


def _group_opposite_phrases(words: list[PlacedBitmap], is_mirrored: bool) -> Iterator[list[PlacedBitmap]]:
    """Yield each run of words that is opposite to the direction of the region, and each other word alone."""
    start = 0
    while start < len(words):
        stop = start + 1
        if _get_direction(words[start]) == ("L" if is_mirrored else "R"):
            stop = _find_phrase_end(words, start)
        yield words[start:stop]
        start = stop


def _find_phrase_end(words: list[PlacedBitmap], start: int) -> int:
    """Return the index after the last number or word that continues the direction of `words[start]`."""
    phrase_directions = _get_direction(words[start]), "N"
    stop = start + 1
    for index in range(start + 1, len(words)):
        direction = _get_direction(words[index])
        if not _are_adjacent(words[index - 1], words[index]) or direction not in (*phrase_directions, None):
            break
        if direction is not None:
            stop = index + 1
    return stop


def _get_direction(word: PlacedBitmap) -> str | None:
    directions = classify_directions(word.bitmap.text)
    return next((direction for direction in "RLN" if direction in directions), None)


def _are_adjacent(first: PlacedBitmap, second: PlacedBitmap) -> bool:
    em = first.bitmap.font.em if first.bitmap.font else len(first.bitmap.coverage)
    is_on_same_line = abs(second.baseline - first.baseline) < MAX_BASELINE_SHIFT_EMS * em
    return is_on_same_line and -1 <= second.span[0] - first.span[1] < MAX_PHRASE_GAP_EMS * em


def _move_punctuation(word: PlacedBitmap) -> PlacedBitmap:
    """Shape a number or a Latin word again, so that its punctuation follows the right-to-left sentence."""
    bitmap = word.bitmap
    if bitmap.font is None or bitmap.text.isalnum() or _get_direction(word) == "R":
        return word
    reshaped = rasterize_text(bitmap.font, RIGHT_TO_LEFT_MARK + bitmap.text)
    return word._replace(bitmap=reshaped._replace(text=bitmap.text))
