"""Draw the content of forms: fields, checkboxes and signatures."""

from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from layoutsynth.render.slots import ALIGN_RIGHT
from layoutsynth.render.typeset.content.styled_text import FontStyle, draw_rectangle, iterate_styled_runs
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.fonts import find_category_families
from layoutsynth.render.typeset.glyph_cache import GlyphBitmap, SizedFont, get_font
from layoutsynth.render.typeset.line_breaking import draw_lines

FIELD_LABELS = (
    "Name", "Date", "Address", "Phone", "Account No.", "Reference", "City", "Postal code", "Total",
    "Department", "Date of birth", "Email", "Amount", "Subject", "Order No.", "Tax", "Due date",
    "{Noun}", "{Adjective} {noun}",
)  # fmt: skip
VALUE_TEMPLATES = (
    "{Surname} {Surname}", "{digit}/{digit}/{year}", "{count} {Surname} Street", "{page}-{page}-{count}",
    "{acronym}-{page}", "{page}.{digit}0", "{Adjective} {noun}", "{Surname}",
)  # fmt: skip
SIGNATURE_POINT_COUNT = 240
SIGNATURE_INK_COLORS = (None, (20, 40, 140))


class FieldStyle(Enum):
    PLAIN = auto()
    UNDERLINED = auto()
    DOTTED = auto()
    BOXED = auto()
    COMB = auto()  # One cell per character.


@dataclass(frozen=True, kw_only=True)
class FormFields:
    """Lines with a label and a value or a blank each."""

    field_style: FieldStyle | None = None  # The same random style throughout the page if None.
    aligns_values_right: bool = False

    def __call__(self, context: TypesetContext) -> None:
        canvas = context.canvas
        rng = context.rng
        page_rng = context.style.get_page_rng("fields")
        em = context.clamp_font_size(context.em)
        family = context.style.body_family
        label_font = page_rng.choice([FontStyle.REGULAR, FontStyle.BOLD]).get_font(family, em)
        value_family = page_rng.choice(find_category_families(page_rng.choice(["monospace", "handwriting"])))
        is_filled = page_rng.random() < 0.6
        field_style = self.field_style or page_rng.choice(list(FieldStyle))
        if field_style is FieldStyle.PLAIN:
            value_family = family
            is_filled = True
        value_font = get_font(value_family.regular, em)
        line_count = max(1, int(canvas.height / (1.5 * em)))
        pitch = canvas.height / line_count
        templates = [rng.choice(FIELD_LABELS) + ":" for _ in range(line_count)]
        labels = [_generate_text(context, template, label_font, 0.5 * canvas.width) for template in templates]
        left = max(map(label_font.measure_width, labels)) + 0.6 * em
        for index, label in enumerate(labels):
            baseline = (index + 0.5) * pitch + 0.3 * em
            canvas.draw_text(label, label_font, 0, baseline)
            _draw_blank(context, field_style, left, baseline)
            if not is_filled:
                continue
            template = "{page}.{digit}0" if self.aligns_values_right else rng.choice(VALUE_TEMPLATES)
            value = _generate_text(context, template, value_font, canvas.width - left - em)
            if self.aligns_values_right:
                canvas.draw_text(value, value_font, canvas.width, baseline, ALIGN_RIGHT)
            else:
                canvas.draw_text(value, value_font, left + 0.4 * em, baseline)


def draw_checkboxes(context: TypesetContext) -> None:
    canvas = context.canvas
    rng = context.rng
    em = context.clamp_font_size(context.em)
    font = get_font(context.style.body_family.regular, em)
    side = 0.8 * em
    column_count = max(1, min(5, int(canvas.width / (rng.uniform(7, 18) * em))))
    column_width = canvas.width / column_count
    is_filled = False
    for baseline in context.compute_baselines(em, 1.5):
        for column in range(column_count):
            x = column * column_width
            draw_rectangle(context, x, baseline - side, side, side)
            if rng.random() < 0.2:
                canvas.draw_text("x", font, x + 0.2 * em, baseline - 0.1 * em)
            if not is_filled and column == column_count - 1:
                # One label reaches the right edge, so that the ink spans the box.
                runs = iterate_styled_runs(context, FontStyle.REGULAR, context.style.body_family)
                draw_lines(canvas, runs, [baseline], left=x + 1.3 * em, last_line_fraction=1)
                is_filled = True
                continue
            template = rng.choice(["Yes", "No", "Other", "{Noun}", "{Adjective} {noun}"])
            text = _generate_text(context, template, font, column_width - 2 * em)
            canvas.draw_text(text, font, x + 1.3 * em, baseline)


def draw_signature(context: TypesetContext) -> None:
    """Draw a pen stroke whose loops are a sum of sinusoids."""
    canvas = context.canvas
    rng = context.rng
    progress = np.linspace(0, 1, SIGNATURE_POINT_COUNT)
    phase = 2 * np.pi * rng.uniform(4, 10) * progress + 2 * np.sin(rng.uniform(5, 20) * progress)
    amplitude = 0.25 + np.exp(-6 * progress) + np.sin(rng.uniform(4, 12) * progress) ** 6
    y = amplitude * np.sin(phase) - rng.uniform(0, 1.2) * progress
    x = progress + rng.uniform(0.03, 0.08) * np.cos(phase) - rng.uniform(0, 0.06) * y
    points = np.stack([x, y], axis=1)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0) * [canvas.width - 1, canvas.height - 1]
    coverage = np.zeros((canvas.height, canvas.width), np.uint8)
    cv2.polylines(coverage, [points.round().astype(np.int32)], False, 255, rng.choice([1, 1, 2]), cv2.LINE_AA)
    canvas.ink_color = rng.choice(SIGNATURE_INK_COLORS)
    canvas.draw_bitmap(GlyphBitmap(coverage), 0, 0)


def _draw_blank(context: TypesetContext, field_style: FieldStyle, left: float, baseline: float) -> None:
    canvas = context.canvas
    em = context.em
    width = canvas.width - left - 1
    match field_style:
        case FieldStyle.UNDERLINED:
            canvas.draw_horizontal_rule(left, canvas.width, baseline + 0.2 * em, 0.8)
        case FieldStyle.DOTTED:
            font = get_font(context.style.body_family.regular, em)
            canvas.draw_text("." * int(width / font.measure_width(".")), font, left, baseline + 0.2 * em)
        case FieldStyle.BOXED:
            draw_rectangle(context, left, baseline - em, width, 1.35 * em)
        case FieldStyle.COMB:
            cell_width = 1.3 * em
            for index in range(int(width / cell_width)):
                draw_rectangle(context, left + index * cell_width, baseline - em, cell_width, 1.35 * em)


def _generate_text(context: TypesetContext, template: str, font: SizedFont, max_width: float) -> str:
    """Expand `template`, or take a phrase of the custom text, and truncate it to `max_width`."""
    generator = context.text_generator
    text = generator.generate_phrase(2) if generator.custom_words else generator.expand_template(template)
    while text and font.measure_width(text) > max_width:
        text = text[:-1]
    return text
