"""Find font files and group them into families."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fontTools.ttLib import TTFont, TTLibError
from PIL import ImageFont

from layoutsynth.assets import ASSETS
from layoutsynth.errors import InputError

FONT_SUFFIXES = (".ttf", ".otf", ".ttc")
FONT_DIRECTORY = ASSETS / "fonts"
BODY_FONT_CATEGORIES = ("sans", "serif")  # A bundled font file is named CATEGORY-NAME-STYLE.
MATH_FONT_PATH = str(FONT_DIRECTORY / "maths-regular.otf")
MATH_ITALIC_FONT_PATH = str(FONT_DIRECTORY / "maths-italic.otf")
REGULAR_STYLE_NAMES = ("regular", "book", "roman")


class FontFamily(NamedTuple):
    """A family name and the path of the font file for each style."""

    name: str
    regular: str
    bold: str
    italic: str

    @property
    def is_sans_serif(self) -> bool:
        return "sans" in self.name.casefold()

    def get_supported_characters(self) -> set[str]:
        """Return the characters that all three styles contain, and those of the fallback math font."""
        by_style = [set(load_glyph_advances(path)) for path in (self.regular, self.bold, self.italic)]
        return set.intersection(*by_style) | set(load_glyph_advances(MATH_FONT_PATH))


def find_font_families(paths: Sequence[Path]) -> list[FontFamily]:
    """Return the families in the files and directories `paths`, or the bundled ones if `paths` is empty.

    A missing bold or italic style falls back to the regular style.
    """
    font_files = [font_file for path in paths for font_file in _list_font_files(Path(path))]
    return _group_into_families(font_files or _list_bundled_font_files(*BODY_FONT_CATEGORIES))


@cache
def find_category_families(category: str) -> list[FontFamily]:
    """Return the bundled families of `category`, such as "monospace", or the body fonts if it has none."""
    return _group_into_families(_list_bundled_font_files(category)) or find_font_families([])


def _list_bundled_font_files(*categories: str) -> list[Path]:
    return sorted(file for category in categories for file in FONT_DIRECTORY.glob(f"{category}-*.?tf"))


def _group_into_families(font_files: Sequence[Path]) -> list[FontFamily]:
    styles_by_family: dict[str, dict[str, str]] = defaultdict(dict)
    for font_path in map(str, font_files):
        family_name, style_name = _read_font_names(font_path)
        styles_by_family[family_name][style_name] = font_path
    return [_build_family(name, styles) for name, styles in sorted(styles_by_family.items())]


@cache
def load_glyph_advances(font_path: str) -> dict[str, float]:
    """Return the advance width, in ems, of each character in the font."""
    with TTFont(font_path, fontNumber=0, lazy=True) as font:
        horizontal_metrics = font["hmtx"]
        units_per_em = font["head"].unitsPerEm
        return {
            chr(code_point): horizontal_metrics[glyph_name][0] / units_per_em
            for code_point, glyph_name in (font.getBestCmap() or {}).items()
        }


def _list_font_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    font_files = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in FONT_SUFFIXES)
    if not font_files:
        raise InputError(
            f"found no font at {path}; each entry of font_paths must be a {', '.join(FONT_SUFFIXES)} file "
            "or a directory that contains one"
        )
    return font_files


def _read_font_names(font_path: str) -> tuple[str, str]:
    """Validate the font file, and return its family name and its normalized style name."""
    try:
        family_name, style_name = ImageFont.FreeTypeFont(font_path).getname()
        load_glyph_advances(font_path)
    except (OSError, TTLibError) as error:
        raise InputError(f"{font_path} is not a TrueType or OpenType font: {error}") from None
    return family_name or font_path, (style_name or "").casefold().replace("oblique", "italic")


def _build_family(name: str, paths_by_style: dict[str, str]) -> FontFamily:
    # Without a style that is named as regular, prefer any upright style.
    regular_style = min(
        paths_by_style, key=lambda style: (style not in REGULAR_STYLE_NAMES, "italic" in style, style)
    )
    regular_path = paths_by_style[regular_style]
    return FontFamily(
        name=name,
        regular=regular_path,
        bold=paths_by_style.get("bold", regular_path),
        italic=paths_by_style.get("italic", regular_path),
    )
