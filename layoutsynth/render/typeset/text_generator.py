"""Generate scientific English from templates, or take passages from a custom text file."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from random import Random
from string import ascii_uppercase

from layoutsynth.assets import ASSETS
from layoutsynth.errors import InputError
from layoutsynth.render.typeset.writing_systems import (
    CLAUSE_PUNCTUATION,
    JOINING_CONTROLS,
    is_unspaced,
    split_words,
)

MAX_TEXT_CHARACTERS = 2_000_000
MATHEMATICAL_TEMPLATE_WEIGHT = 3
CHARACTERS_PER_UNSPACED_WORD = 2  # Chinese and Japanese text is split into characters.

# Control characters that select the style of a word. `read_words` removes them from custom text.
ITALIC_MARKER = "\x01"
SUPERSCRIPT_MARKER = "\x02"
SUBSCRIPT_MARKER = "\x03"

CITATION_TEMPLATES = (
    "[{count}]",
    "[{count}, {count}]",
    "({Surname}, {year})",
    SUPERSCRIPT_MARKER + "{count}",
)
CROSS_REFERENCE_TEMPLATES = ("(Fig. {digit})", "(Table {digit})", "(Figure {digit}B)")
SYMBOL_SUFFIX_TEMPLATES = ("", "", f" {SUBSCRIPT_MARKER}{{letter}}", f" {SUPERSCRIPT_MARKER}2", "({letter})")
INTEGER_FIELD_RANGES = {"digit": (1, 9), "count": (1, 60), "page": (100, 1999), "year": (1975, 2024)}

_FIELD_PATTERN = re.compile(r"\{(\w+)\}")


def read_words(path: Path) -> list[str]:
    """Return the words in the first `MAX_TEXT_CHARACTERS` characters of a UTF-8 file.

    Raises:
        InputError: If the file is unreadable or has no words.
    """
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = unicodedata.normalize("NFC", file.read(MAX_TEXT_CHARACTERS))
    except UnicodeDecodeError:
        raise InputError(f"text file {path} is not UTF-8; convert it to UTF-8") from None
    except OSError as error:
        raise InputError(f"text file {path} cannot be read: {error.strerror}") from None
    printable_text = "".join(
        character
        for character in text
        if character.isprintable() or character.isspace() or character in JOINING_CONTROLS
    )
    words = split_words(printable_text)
    if not words:
        raise InputError(f"text file {path} contains no words")
    return words


class TextGenerator:
    """The text source for one page. With `custom_words`, all text consists of passages of those words."""

    def __init__(self, custom_words: list[str], is_mathematical: bool, rng: Random) -> None:
        self.custom_words = custom_words
        self._rng = rng
        self._sentence_templates = list(_load_lexicon()["sentence"])
        if is_mathematical:
            self._sentence_templates += _load_lexicon()["formal"] * MATHEMATICAL_TEMPLATE_WEIGHT
        self._citation_template = rng.choice(CITATION_TEMPLATES)

    def iterate_words(self) -> Iterator[str]:
        """Yield the words of an infinite sequence of sentences."""
        if self.custom_words:
            start_index = self._rng.randrange(len(self.custom_words))
            # Indexing avoids a copy of the list for every paragraph.
            for index in range(start_index, len(self.custom_words)):
                yield self.custom_words[index]
            yield from cycle(self.custom_words)
        while True:
            sentence = self.expand_template(self._rng.choice(self._sentence_templates))
            yield from capitalize_first(sentence).split(" ")

    def generate_phrase(self, word_count: int | None = None) -> str:
        """Return a label without punctuation. `word_count` is 1, 2, or None for a random length."""
        if self.custom_words:
            word_count = word_count or self._rng.randint(1, 6)
            words = self.iterate_words()
            passage = [next(words)]
            if is_unspaced(passage[0]):
                word_count *= CHARACTERS_PER_UNSPACED_WORD
            passage += islice(words, word_count - 1)
            return capitalize_first(" ".join(word.strip(CLAUSE_PUNCTUATION) or word for word in passage))
        two_word_template = self._rng.choice(_load_lexicon()["phrase"][:2])
        match word_count:
            case 1:
                template = "{noun}"
            case 2:
                template = two_word_template
            case _:
                template = self.sample_entry("phrase")
        return capitalize_first(self.expand_template(template))

    def generate_heading(self) -> str:
        if not self.custom_words and self._rng.random() < 0.4:
            return self.sample_entry("heading")
        return self.generate_phrase()

    def sample_entry(self, category: str) -> str:
        """Return a random entry of one category of the lexicon."""
        return self._rng.choice(_load_lexicon()[category])

    def expand_template(self, template: str) -> str:
        """Replace each `{field}` with a random value, which is capitalized if the field name is."""
        return _FIELD_PATTERN.sub(lambda match: self._generate_field(match[1]), template)

    def _generate_field(self, name: str) -> str:
        rng = self._rng
        if name in _load_lexicon():
            return self.sample_entry(name)
        if name[0].isupper():
            return capitalize_first(self._generate_field(name.lower()))
        if name in INTEGER_FIELD_RANGES:
            return str(rng.randint(*INTEGER_FIELD_RANGES[name]))
        match name:
            case "nouns":
                return _pluralize(self.sample_entry("noun"))
            case "surname":
                syllables = [self.sample_entry("syllable") for _ in range(rng.randint(1, 2))]
                return "".join(syllables) + self.sample_entry("ending")
            case "initial":
                return rng.choice(ascii_uppercase)
            case "acronym":
                letters = rng.choices(ascii_uppercase, k=rng.randint(2, 4))
                return "".join(letters) + rng.choice(["", "", "", "-1", "2"])
            case "number":
                value = rng.uniform(0, 100)
                decimal_count = rng.randint(0, 2)
                return f"{value:.{decimal_count}f}"
            case "citation":
                return self.expand_template(self._citation_template)
            case "pointer":
                return self.expand_template(rng.choice(CROSS_REFERENCE_TEMPLATES))
            case "statistic":
                return f"({ITALIC_MARKER}P {rng.choice('<=')} 0.0{rng.randint(1, 59)})"
            case "symbol":
                return ITALIC_MARKER + self.expand_template("{letter}" + rng.choice(SYMBOL_SUFFIX_TEMPLATES))
            case "relation":
                operator = rng.choice("==≤∈>")
                suffix = rng.choice(["", " + {digit}"])
                return self.expand_template(f"{{symbol}} {operator} {{symbol}}{suffix}")
        raise KeyError(name)


def capitalize_first(text: str) -> str:
    """Convert the first character to uppercase. Unlike `str.capitalize`, leave the others unchanged."""
    return text[:1].upper() + text[1:]


@cache
def _load_lexicon() -> dict[str, list[str]]:
    return json.loads((ASSETS / "text" / "english.json").read_bytes())


def _pluralize(noun: str) -> str:
    if noun.endswith(("s", "x", "ch")):
        return noun + "es"
    if re.search(r"[^aeo]y$", noun):
        return noun.removesuffix("y") + "ies"
    return noun + "s"
