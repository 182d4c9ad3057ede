"""Generate meaningless text that has the letters, word lengths and punctuation of a non-Latin script."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from layoutsynth.render.typeset.system_fonts import find_system_font

VOCABULARY_SIZE = 400
CLAUSE_COUNT = 400
NUMBER_PROBABILITY = 0.15  # Per clause.
ZIPF_OFFSET = 4  # Flattens the frequencies of the most common words.


@dataclass(frozen=True, kw_only=True)
class PseudoScript:
    """A syllable is one of `letters`, followed by one of `suffixes`."""

    letters: Sequence[str]
    suffixes: Sequence[str] = ("",)
    syllable_count_range: tuple[int, int]
    clause_length_range: tuple[int, int] = (3, 12)
    punctuation: str = ",,."
    weight: float = 1


def _list_characters(first: str, last: str) -> str:
    return "".join(map(chr, range(ord(first), ord(last) + 1)))


def _decode_rows(encoding: str, first_row: int, last_row: int) -> str:
    """Return rows of a two-byte national character set, whose first rows hold the common characters."""
    codes = [bytes([row, cell]) for row in range(first_row, last_row + 1) for cell in range(0xA1, 0xFF)]
    return b"".join(codes).decode(encoding)


PSEUDO_SCRIPTS = {
    "chinese": PseudoScript(
        letters=_decode_rows("gb2312", 0xB0, 0xD6),
        syllable_count_range=(1, 1),
        clause_length_range=(4, 20),
        punctuation="，，，、。。",  # noqa: RUF001
        weight=4,
    ),
    "japanese": PseudoScript(
        letters="あいうえおかがきくけこさしすせそただつてでとなにのはまもらりるれをんアイクコストラル" * 12
        + _decode_rows("euc_jp", 0xB0, 0xCE)[::9],
        syllable_count_range=(1, 1),
        clause_length_range=(6, 24),
        punctuation="、、。",
        weight=1.5,
    ),
    "korean": PseudoScript(letters=_decode_rows("euc_kr", 0xB0, 0xC8), syllable_count_range=(1, 5)),
    "arabic": PseudoScript(
        letters=_list_characters("\u0627", "\u063a") + _list_characters("\u0641", "\u064a") * 3,
        syllable_count_range=(2, 7),
        punctuation="\u060c\u060c.",
        weight=2,
    ),
    "hebrew": PseudoScript(
        letters=_list_characters("\u05d0", "\u05ea"), syllable_count_range=(2, 7), weight=0.5
    ),
    "devanagari": PseudoScript(
        letters=_list_characters("\u0915", "\u0928") + _list_characters("\u092a", "\u0930"),
        suffixes=["", "", "", "", *"\u093e\u093e\u093f\u0940\u0941\u0947\u094b\u0902", "\u094d\u0930"],
        syllable_count_range=(1, 4),
        punctuation=",\u0964",
    ),
    "cyrillic": PseudoScript(
        letters="бвгджзклмнпрстхчш",
        suffixes=["", *"аеиоуыя"],
        syllable_count_range=(1, 5),
        weight=1.5,
    ),
}


def sample_pseudo_words(rng: Random) -> list[str]:
    """Return text in a random script for which a font is installed, or no words if there is none."""
    names = list_available_scripts()
    if not names:
        return []
    return generate_pseudo_words(rng.choices(names, [PSEUDO_SCRIPTS[name].weight for name in names])[0])


@cache
def list_available_scripts() -> list[str]:
    return [name for name, script in PSEUDO_SCRIPTS.items() if find_system_font(script.letters[0])]


@cache
def generate_pseudo_words(script_name: str) -> list[str]:
    """Return the same text on each call. Its vocabulary is small, so that most words are cached."""
    script = PSEUDO_SCRIPTS[script_name]
    rng = Random(script_name)
    vocabulary = [_generate_word(script, rng) for _ in range(VOCABULARY_SIZE)]
    frequencies = [1 / (rank + ZIPF_OFFSET) for rank in range(VOCABULARY_SIZE)]
    words = []
    for _ in range(CLAUSE_COUNT):
        clause = rng.choices(vocabulary, frequencies, k=rng.randint(*script.clause_length_range))
        if rng.random() < NUMBER_PROBABILITY:
            clause.insert(1, str(rng.randrange(10 ** rng.randint(1, 4))))
        clause[-1] += rng.choice(script.punctuation)
        words += clause
    return words


def _generate_word(script: PseudoScript, rng: Random) -> str:
    syllable_count = rng.randint(*script.syllable_count_range)
    return "".join(rng.choice(script.letters) + rng.choice(script.suffixes) for _ in range(syllable_count))
