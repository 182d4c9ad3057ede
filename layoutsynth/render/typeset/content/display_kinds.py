"""List the content kinds of display type and pictures."""

from collections.abc import Callable

from layoutsynth.render.typeset.content.advertisements import draw_advertisement
from layoutsynth.render.typeset.content.headlines import draw_headline
from layoutsynth.render.typeset.content.kind import ContentKind
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics import emblems
from layoutsynth.render.typeset.graphics.drawings import draw_comic, draw_drawing
from layoutsynth.render.typeset.graphics.maps import draw_map
from layoutsynth.render.typeset.graphics.photographs import draw_photograph
from layoutsynth.render.typeset.graphics.rectangle import Rectangle


def _create_image_kind(
    name: str, draw_in_box: Callable[[TypesetContext, Rectangle], None], synonyms: str
) -> ContentKind:
    def fill_canvas(context: TypesetContext) -> None:
        draw_in_box(context, Rectangle(0, 0, context.canvas.width, context.canvas.height))

    return ContentKind(name=name, draw=fill_canvas, synonyms=synonyms, is_image=True)


DISPLAY_KINDS = (
    ContentKind(name="headline", draw=draw_headline, synonyms="headline"),
    ContentKind(name="drop-capital", draw=emblems.draw_drop_capital, synonyms="dropcapital dropcap"),
    _create_image_kind("advertisement", draw_advertisement, "advertisement advert"),
    _create_image_kind("photograph", draw_photograph, "photograph photo"),
    _create_image_kind("drawing", draw_drawing, "drawing woodcut engraving"),
    _create_image_kind("map", draw_map, "map"),
    _create_image_kind("comic", draw_comic, "comic cartoon"),
    _create_image_kind("ornament", emblems.draw_ornament, "ornament decoration"),
    _create_image_kind("logo", emblems.draw_logo, "logo"),
    _create_image_kind("stamp", emblems.draw_stamp, "stamp seal"),
)
