"""Draw newspaper and magazine headlines of one or more decks."""

from enum import Enum, auto

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics.lettering import Typeface, draw_display_line, sample_typeface
from layoutsynth.render.typeset.graphics.rectangle import Rectangle

CATEGORY_WEIGHTS = {"serif": 9, "sans": 4, "condensed": 4, "display": 1, "slab": 1.5}
SUBORDINATE_CATEGORY_WEIGHTS = {"serif": 8.0, "sans": 2.0, "slab": 1.0}
MIN_DECK_HEIGHT_EMS = 2.6
MIN_LINE_ASPECT_RATIO = 5.5


class DeckShape(Enum):
    CENTERED = auto()
    STEPPED = auto()
    INVERTED_PYRAMID = auto()
    FLUSH_LEFT = auto()
    HANGING_INDENT = auto()


def draw_headline(context: TypesetContext) -> None:
    rng = context.rng
    em = context.em
    # A publication uses few headline faces, and is either flush left or symmetric throughout.
    page_rng = context.style.get_page_rng("headline")
    is_flush_left = page_rng.random() < (0.7 if context.style.allows_color_figures else 0.1)
    probability = 0.2 if is_flush_left else 0.7
    main_faces = [
        sample_typeface(
            page_rng, CATEGORY_WEIGHTS, uppercase_probability=probability, condensed_probability=probability
        )
        for _ in range(3)
    ]
    subordinate_faces = [
        sample_typeface(page_rng, SUBORDINATE_CATEGORY_WEIGHTS, uppercase_probability=probability)
        for probability in (0.1, 0.6)
    ]

    box = Rectangle(0, 0, context.canvas.width, context.canvas.height)
    is_banner = box.width > 45 * em
    main_height = em * (rng.uniform(4, 9) if is_banner else rng.uniform(3.2, 7))
    deck, box = _split_deck(box, main_height, em)
    line_pitch = em * (rng.uniform(3, 7) if is_banner else rng.uniform(1.6, 3))
    shapes = [DeckShape.STEPPED, DeckShape.STEPPED, DeckShape.CENTERED]
    shape = DeckShape.FLUSH_LEFT if is_flush_left else rng.choice(shapes)
    _draw_deck(context, rng.choice(main_faces), deck, line_pitch, shape)

    while box.height > 0:
        divider, box = box.split_top(em * rng.uniform(0.8, 1.4))
        if not is_flush_left:
            rule = divider.crop(0.38, 0.5, 0.62, 0.5)
            context.canvas.draw_horizontal_rule(rule.left, rule.right, rule.top, 0.8)
            shape = rng.choice([DeckShape.INVERTED_PYRAMID, DeckShape.HANGING_INDENT, DeckShape.CENTERED])
        deck, box = _split_deck(box, em * rng.uniform(2.4, 5), em)
        line_pitch = em * (rng.uniform(1.8, 3) if is_banner else rng.uniform(1.15, 1.6))
        _draw_deck(context, subordinate_faces[0], deck, line_pitch, shape)
        subordinate_faces.reverse()


def _split_deck(box: Rectangle, height: float, em: float) -> tuple[Rectangle, Rectangle]:
    """Split off a deck, which takes the whole `box` if the remainder could not hold another one."""
    if box.height - height < MIN_DECK_HEIGHT_EMS * em:
        return box, box._replace(top=box.bottom)
    return box.split_top(height)


def _draw_deck(
    context: TypesetContext, typeface: Typeface, box: Rectangle, line_pitch: float, shape: DeckShape
) -> None:
    line_pitch = max(min(line_pitch, box.width / MIN_LINE_ASPECT_RATIO), context.em)
    line_count = max(1, round(box.height / line_pitch))
    gap = box.height / line_count * (context.rng.uniform(0.22, 0.38) if typeface.is_uppercase else 0.14)
    step_width = context.rng.uniform(0.78, 0.92)
    for index, line in enumerate(box.split_rows(line_count, gap)):
        progress = index / max(1, line_count - 1)
        left = 0.0
        width = 1.0
        if shape is DeckShape.STEPPED and line_count > 1:
            width = step_width
            left = progress * (1 - width)
        elif shape is DeckShape.INVERTED_PYRAMID:
            width = 1 - 0.5 * progress
            left = (1 - width) / 2
        elif shape is DeckShape.HANGING_INDENT and index > 0:
            left = 0.08
            width = 1 - left
        is_flush_left = shape is DeckShape.FLUSH_LEFT
        alignment = ALIGN_LEFT if is_flush_left else ALIGN_CENTER
        draw_display_line(
            context,
            typeface,
            line.crop(left, 0, left + width, 1),
            alignment,
            max_stretch=1 if is_flush_left else 1.2,
        )
