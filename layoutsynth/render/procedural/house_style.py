"""Sample the conventions that a publisher applies to headings, paragraphs, captions and equations."""

from dataclasses import dataclass
from random import Random

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.display_math import DisplayMath
from layoutsynth.render.typeset.content.styled_text import DisplayText, FontStyle
from layoutsynth.render.typeset.page_style import LetterCase


@dataclass(frozen=True, kw_only=True)
class HeadingFormat:
    text: DisplayText
    font_scale: float = 1
    alignment: float = ALIGN_LEFT


@dataclass(frozen=True, kw_only=True)
class HouseStyle:
    section: HeadingFormat
    subsection: HeadingFormat
    heading_gap_ems: float  # Above a heading.
    indent_ems: float
    paragraph_gap_ems: float
    display_gap_ems: float  # Around equations, lists and theorems.
    small_text_scale: float
    small_text_leading: float
    formula_probability: float
    equation: DisplayMath
    numbered_equation_probability: float
    figure_prefix: str
    table_prefix: str
    caption_prefix_style: FontStyle
    theorem_prefix_style: FontStyle


def sample_house_style(rng: Random, leading: float, is_mathematical: bool) -> HouseStyle:
    section, subsection = _sample_heading_formats(rng, is_mathematical)
    has_indent = rng.random() < (0.88 if is_mathematical else 0.45)
    has_paragraph_gap = not has_indent or rng.random() < 0.15
    punctuation = rng.choice([".", ".", ":", ":", ""])
    figure_name, table_name = rng.choice([("Figure", "Table")] * 3 + [("Fig.", "Table"), ("FIG.", "TABLE")])
    equation = DisplayMath(
        alignment=ALIGN_LEFT if rng.random() < 0.12 else ALIGN_CENTER,
        number_template=rng.choice(["({count})", "({count})", "({digit}.{digit})", "({digit}.{count})"]),
        number_alignment=ALIGN_LEFT if rng.random() < 0.12 else ALIGN_RIGHT,
    )
    return HouseStyle(
        section=section,
        subsection=subsection,
        heading_gap_ems=rng.uniform(0.8, 2.2),
        indent_ems=rng.uniform(1, 2) if has_indent else 0,
        paragraph_gap_ems=rng.uniform(0.4, 1.2) if has_paragraph_gap else 0,
        display_gap_ems=rng.uniform(0.5, 1.3),
        small_text_scale=rng.choice([0.8, 0.9, 0.9, 1]),
        small_text_leading=rng.choice([leading, min(leading, 1.2)]),
        formula_probability=rng.choice([0, 0.02, 0.05, 0.12]) if is_mathematical else 0,
        equation=equation,
        numbered_equation_probability=rng.choice([0.15, 0.4, 0.7, 0.95, 0.95]),
        figure_prefix=f"{figure_name} {{digit}}{punctuation}",
        table_prefix=f"{table_name} {{digit}}{punctuation}",
        caption_prefix_style=rng.choice(
            [FontStyle.REGULAR] * 3 + [FontStyle.BOLD] * 3 + [FontStyle.SMALL_CAPS]
        ),
        theorem_prefix_style=rng.choice([FontStyle.BOLD] * 5 + [FontStyle.SMALL_CAPS, FontStyle.ITALIC]),
    )


def _sample_heading_formats(rng: Random, is_mathematical: bool) -> tuple[HeadingFormat, HeadingFormat]:
    """Return the formats of sections and subsections."""
    letter_case = rng.choice([LetterCase.SENTENCE, LetterCase.TITLE])
    period = rng.choice(["", "."])
    number = "{digit}" + period
    subsection_number = "{digit}.{digit}" + period
    if rng.random() < (0.1 if is_mathematical else 0.5):
        number = subsection_number = ""
    gap_ems = rng.choice([0.4, 0.6, 1, 1.1])

    def build_format(
        number: str,
        font_style: FontStyle,
        font_scale: float,
        alignment: float = ALIGN_LEFT,
        letter_case: LetterCase = letter_case,
    ) -> HeadingFormat:
        text = DisplayText(
            number=number, number_gap_ems=gap_ems, font_style=font_style, letter_case=letter_case
        )
        return HeadingFormat(text=text, font_scale=font_scale, alignment=alignment)

    roman_number = rng.choice(["I.", "II.", "III.", "IV.", "V.", "VI."])
    centered_weight = 1 if is_mathematical else 0.2
    subsection_style = rng.choice([FontStyle.BOLD, FontStyle.ITALIC])
    subsection_alignment = rng.choice([ALIGN_LEFT, ALIGN_CENTER])
    weights = {
        (
            build_format(number, FontStyle.BOLD, rng.choice([1.3, 1.45])),
            build_format(subsection_number, FontStyle.BOLD, rng.choice([1, 1.2, 1.2])),
        ): 3.5,
        (
            build_format(number, FontStyle.BOLD, rng.choice([1, 1.1, 1.2])),
            build_format(subsection_number, subsection_style, 1),
        ): 3,
        (
            build_format(number, FontStyle.BOLD, rng.choice([0.9, 1, 1.1]), letter_case=LetterCase.UPPER),
            build_format(subsection_number, subsection_style, 1),
        ): 1,
        (
            build_format(roman_number, FontStyle.BOLD, 0.9, ALIGN_CENTER, LetterCase.UPPER),
            build_format("{initial}.", FontStyle.BOLD, 0.9, subsection_alignment),
        ): 1.6 * centered_weight,
        (
            build_format(rng.choice([roman_number, number]), FontStyle.SMALL_CAPS, 1, ALIGN_CENTER),
            build_format(rng.choice(["{initial}.", subsection_number]), FontStyle.ITALIC, 1),
        ): 1.8 * centered_weight,
        (
            build_format(
                number,
                rng.choice([FontStyle.REGULAR, FontStyle.BOLD]),
                1,
                ALIGN_CENTER,
                rng.choice(list(LetterCase)),
            ),
            build_format(subsection_number, FontStyle.ITALIC, 1, subsection_alignment),
        ): 0.7 * centered_weight,
    }
    return rng.choices(list(weights), list(weights.values()))[0]
