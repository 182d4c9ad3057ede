"""A document as plain blocks, with conversions to HTML and to Markdown for Prefect's UI."""

import base64
import io
import re
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Self

from jinja2 import Environment, PackageLoader
from PIL import Image

JPEG_QUALITY = 85
MARKUP_PATTERN = re.compile(r"[\\`*_\[\]<>|&~#$@!]|:(?=/)|(?<=www)\.|^[-+=]", re.IGNORECASE)


class TextStyle(StrEnum):
    """The style of a paragraph. The values are CSS classes of the template."""

    PLAIN = "plain"
    VERDICT = "verdict"
    WARNING = "warning"


@dataclass(frozen=True)
class TextBlock:
    text: str
    style: TextStyle = TextStyle.PLAIN


@dataclass(frozen=True)
class TableBlock:
    rows: list[list[str]]  # the first row is the header
    cell_colors: dict[tuple[int, int], str] = field(default_factory=dict)  # CSS colors by row and column


@dataclass(frozen=True)
class Statistic:
    name: str
    value: str
    detail: str


@dataclass(frozen=True)
class StatisticsBlock:
    statistics: list[Statistic]


@dataclass(frozen=True)
class ImageBlock:
    caption: str
    data_uri: str
    contains_page_images: bool  # whether it shows pixels of the user's pages

    @classmethod
    def from_image(cls, image: Image.Image, caption: str, contains_page_images: bool = False) -> Self:
        image_format = "jpeg" if contains_page_images else "png"
        return cls(caption, encode_data_uri(image, image_format), contains_page_images)


@dataclass(frozen=True)
class CaptionedBox:
    corners: list[float]  # x0, y0, x1, y1 in page pixels
    caption: str
    color: str
    has_caption_below: bool


@dataclass(frozen=True, kw_only=True)
class GalleryPage:
    name: str
    width: int
    height: int
    data_uri: str
    boxes: list[CaptionedBox]


@dataclass(frozen=True)
class GalleryBlock:
    """Pages that open at full size in HTML. Markdown shows `contact_sheet` instead."""

    pages: list[GalleryPage]
    class_colors: dict[str, str]
    contact_sheet: ImageBlock


type Block = TextBlock | TableBlock | StatisticsBlock | ImageBlock | GalleryBlock


@dataclass(frozen=True)
class Section:
    """A titled list of blocks. Warnings are shown above the title."""

    key: str
    title: str
    blocks: list[Block]
    is_collapsed: bool = False  # in HTML, until the reader expands it


def encode_data_uri(image: Image.Image, image_format: str) -> str:
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, image_format, quality=JPEG_QUALITY)
    return f"data:image/{image_format};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def contains_page_images(block: Block) -> bool:
    return isinstance(block, GalleryBlock) or (isinstance(block, ImageBlock) and block.contains_page_images)


def to_html(sections: list[Section], *, title: str, source: str, created_at: datetime) -> str:
    environment = Environment(loader=PackageLoader("layoutsynth.report"), autoescape=True, trim_blocks=True)
    template = environment.get_template("report.html.jinja")
    return template.render(sections=sections, title=title, source=source, created_at=created_at)


def to_markdown(section: Section) -> str:
    warnings = [_format_block(block) for block in section.blocks if _is_warning(block)]
    body = [_format_block(block) for block in section.blocks if not _is_warning(block)]
    heading = f"## {_escape_markdown(section.title)}"
    return "\n\n".join([*warnings, heading, *body]) + "\n"


def _is_warning(block: Block) -> bool:
    return isinstance(block, TextBlock) and block.style == TextStyle.WARNING


def _format_block(block: Block) -> str:
    match block:
        case TextBlock(text, TextStyle.WARNING):
            return f"> **{_escape_markdown(text)}**"
        case TextBlock(text, TextStyle.VERDICT):
            return f"**{_escape_markdown(text)}**"
        case TextBlock(text):
            return _escape_markdown(text)
        case TableBlock(rows):
            header, *body = [[_escape_markdown(cell) for cell in row] for row in rows]
            separator = ["---"] * len(header)
            return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, separator, *body])
        case StatisticsBlock(statistics):
            names = [statistic.name for statistic in statistics]
            values = [statistic.value for statistic in statistics]
            return _format_block(TableBlock([names, values, [statistic.detail for statistic in statistics]]))
        case GalleryBlock(contact_sheet=contact_sheet):
            return _format_block(contact_sheet)
        case ImageBlock(caption, data_uri):
            escaped_caption = _escape_markdown(caption)
            return f"{escaped_caption}\n\n![{escaped_caption}]({data_uri})"


def _escape_markdown(text: str) -> str:
    """Return `text` on one line, escaped so that no part is parsed as markup, a link or a formula."""
    return MARKUP_PATTERN.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
