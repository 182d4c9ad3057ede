"""Classify text by what its writing system needs: shaping, a direction, or line breaks without spaces."""

import re
import unicodedata
from functools import lru_cache

RIGHT_TO_LEFT_MARK = "\u200f"
JOINING_CONTROLS = "\u200c\u200d"  # The zero-width non-joiner and joiner, which are part of the spelling.
CLAUSE_PUNCTUATION = ".,;:\u060c\u3001\u3002\uff0c\uff1a\uff1b"  # With its Arabic and full-width forms.
MAX_WORD_LENGTH = 30

# Chinese and Japanese: radicals, punctuation, kana, ideographs and full-width forms.
_UNSPACED_RANGES = r"\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
# Every script after Latin and Greek, but no symbols.
_SHAPED_RANGES = rf"\u0400-\u1cff\u200c-\u200f\ua000-\ud7ff\ufb1d-\ufeff{_UNSPACED_RANGES}"

# Kinsoku: a line never ends with an opening character, and never starts with a closing one.
OPENING_CHARACTERS = "（［｛〈《「『【〔〖“‘([{"  # noqa: RUF001
CLOSING_CHARACTERS = (
    "、。，．：；！？）］｝〉》」』】〕〗”’％…‥・ー〜～々ゝゞヽヾ"  # noqa: RUF001
    "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮヵヶ)]},.:;!?"
)

_OPENING = f"[{re.escape(OPENING_CHARACTERS)}]"
_CLOSING = f"[{re.escape(CLOSING_CHARACTERS)}]"
_UNSPACED = f"[{_UNSPACED_RANGES}]"
_SPACED_WORD = rf"(?:(?!{_OPENING}+{_UNSPACED})[^\s{_UNSPACED_RANGES}]){{1,{MAX_WORD_LENGTH}}}"
_WORD_PATTERN = re.compile(rf"{_OPENING}{{0,4}}(?:{_UNSPACED}|{_SPACED_WORD}){_CLOSING}{{0,8}}|\S")
_UNSPACED_PATTERN = re.compile(_UNSPACED)
_SHAPED_PATTERN = re.compile(f"[{_SHAPED_RANGES}]")

# One letter for each group of Unicode bidirectional classes: left-to-right, right-to-left, number,
# separator, terminator (such as a percent sign) and mark. All other classes are neutral, "-".
_BIDI_LETTERS = {
    "L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "CS": "S", "ES": "S", "ET": "T", "NSM": "M",
}  # fmt: skip
_LEFT_TO_RIGHT_SPAN = re.compile(r"(?:L|T*N)(?:[^R]*L|S?N|M|(?<=N)T)*")


def split_words(text: str) -> list[str]:
    """Split `text` wherever a line may break. A Chinese or Japanese word is one character and punctuation."""
    return _WORD_PATTERN.findall(text)


def requires_shaping(text: str) -> bool:
    return not text.isascii() and _SHAPED_PATTERN.search(text) is not None


def is_unspaced(word: str) -> bool:
    """Return whether `word` is Chinese or Japanese, and so has no space on either side."""
    return not word.isascii() and _UNSPACED_PATTERN.search(word) is not None


def has_space_between(first_word: str, second_word: str) -> bool:
    return not (is_unspaced(first_word) or is_unspaced(second_word))


def can_break_at(word: str, index: int) -> bool:
    """Return whether a forced line break before `word[index]` keeps marks and punctuation attached."""
    return not (
        unicodedata.category(word[index]).startswith("M")
        or word[index] in CLOSING_CHARACTERS
        or word[index - 1] in OPENING_CHARACTERS
    )


@lru_cache(maxsize=8192)
def classify_directions(text: str) -> str:
    """Return one letter per character: "L" or "R" for a strong direction, "N" for a digit, or another."""
    return "".join(_BIDI_LETTERS.get(unicodedata.bidirectional(character), "-") for character in text)


def is_right_to_left(text: str) -> bool:
    return not text.isascii() and "R" in classify_directions(text)


def split_by_direction(word: str) -> list[tuple[str, bool]]:
    """Return the parts of `word` in logical order, and whether each of them runs from right to left."""
    if not is_right_to_left(word):
        return [(word, False)]
    parts = []
    start = 0
    for span in _LEFT_TO_RIGHT_SPAN.finditer(classify_directions(word)):
        parts += [(word[start : span.start()], True), (word[span.start() : span.end()], False)]
        start = span.end()
    parts.append((word[start:], True))
    return [(text, is_reversed) for text, is_reversed in parts if text]
