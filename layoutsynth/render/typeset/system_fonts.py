"""Find an installed font for a script that the selected font lacks."""

import os
import re
from functools import cache
from pathlib import Path

import uharfbuzz as hb
from fontTools import unicodedata

from layoutsynth.render.typeset.fonts import FONT_SUFFIXES

SYSTEM_FONT_DIRECTORIES = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "$HOME/.local/share/fonts",
    "$HOME/.fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "$HOME/Library/Fonts",
    "$WINDIR/Fonts",
)
# Words in the file name of a font that does not suit running text.
_SPECIAL_STYLE_PATTERN = re.compile(
    r"italic|oblique|slanted|thin|light|medium|black|condensed|mono|kufi|rashi|nastaliq|lastresort"
)


@cache
def load_harfbuzz_font(path: str) -> hb.Font:
    """Return the font at its design size, in which one unit is `1 / face.upem` em."""
    return hb.Font(hb.Face(hb.Blob.from_file_path(path)))


def has_glyph(font_path: str, character: str) -> bool:
    return bool(load_harfbuzz_font(font_path).get_nominal_glyph(ord(character)))


def find_system_font(character: str, similar_font_path: str = "") -> str | None:
    """Return an installed font that has `character`, in the weight and style of `similar_font_path`."""
    similar_name = Path(similar_font_path).stem.casefold()
    candidates = _rank_system_fonts(
        unicodedata.script(character), "bold" in similar_name, "sans" in similar_name
    )
    return next((path for path in candidates if has_glyph(path, character)), None)


@cache
def _rank_system_fonts(script_code: str, is_bold: bool, is_sans_serif: bool) -> list[str]:
    script_name = unicodedata.script_name(script_code).casefold()

    def compute_rank(path: Path) -> tuple[bool, bool, bool, bool, int]:
        name = path.stem.casefold()
        return (
            _SPECIAL_STYLE_PATTERN.search(name) is not None,
            not name.split("-")[0].endswith(script_name),
            ("bold" in name) != is_bold,
            ("sans" in name) != is_sans_serif,
            -path.stat().st_size,  # A larger font is more likely to have the rest of the script too.
        )

    return [str(path) for path in sorted(_list_system_fonts(), key=compute_rank)]


@cache
def _list_system_fonts() -> list[Path]:
    directories = [Path(os.path.expandvars(name)) for name in SYSTEM_FONT_DIRECTORIES]
    return sorted(
        path
        for directory in directories
        for path in directory.rglob("*")
        if path.suffix.lower() in FONT_SUFFIXES and os.access(path, os.R_OK)
    )
