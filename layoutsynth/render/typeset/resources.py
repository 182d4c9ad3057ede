"""The fonts, words and content kinds that all pages of a dataset share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from layoutsynth.errors import InputError
from layoutsynth.render.typeset.fonts import FontFamily, find_font_families
from layoutsynth.render.typeset.system_fonts import find_system_font
from layoutsynth.render.typeset.text_generator import read_words
from layoutsynth.render.typeset.writing_systems import JOINING_CONTROLS, requires_shaping

MAX_UNSUPPORTED_WORD_FRACTION = 0.1


@dataclass(frozen=True)
class TypesetResources:
    font_families: list[FontFamily]
    custom_words: list[str]  # Empty if the text is generated.
    kinds_by_label: Sequence[str] = ()

    @classmethod
    def load(cls, font_paths: Sequence[Path], text_path: Path | None) -> Self:
        """Load the font families that support the text, and the words that all of those families support.

        The bundled fonts, but not `font_paths`, are supplemented by system fonts for other scripts.

        Raises:
            InputError: If a file is unreadable, or if no font family supports the text.
        """
        families = find_font_families(font_paths)
        if text_path is None:
            return cls(families, [])
        words = read_words(text_path)
        vocabulary = set(words)
        fallback_characters = set(JOINING_CONTROLS)
        if not font_paths:
            shaped_characters = filter(requires_shaping, set().union(*vocabulary))
            fallback_characters.update(filter(find_system_font, shaped_characters))
        usable_families = []
        for family in families:
            characters = family.get_supported_characters() | fallback_characters
            unsupported_words = {word for word in vocabulary if not characters.issuperset(word)}
            if len(unsupported_words) <= MAX_UNSUPPORTED_WORD_FRACTION * len(vocabulary):
                usable_families.append(family)
                words = [word for word in words if word not in unsupported_words]
        if not usable_families or not words:
            example = f", such as {min(unsupported_words)!r}" if unsupported_words else ""
            raise InputError(
                f"no font has glyphs for the words in {text_path}{example}; "
                "install a font that covers these characters, or set font_paths to such a font"
            )
        return cls(usable_families, words)
