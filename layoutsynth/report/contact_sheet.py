"""Contact sheets: a grid of page thumbnails, with boxes colored by class."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from layoutsynth.assets import ASSETS
from layoutsynth.core.corpus import Corpus

type Color = tuple[int, ...]

PALETTE = (
    "#2f6fde", "#e5383b", "#1f9d55", "#f58a07", "#8e44d8", "#00a7b5", "#e6399b", "#8c5a2b",
    "#9bb000", "#1b2a80", "#d9b300", "#0b5d4b", "#8a1538", "#6c7a89", "#ff8f87", "#79b8ff",
)  # fmt: skip
BACKGROUND_COLOR = "#eef0f3"
BORDER_COLOR = "#c4c9d1"
TEXT_COLOR = "#39414d"
HUE_STEP = 0.618034  # the golden ratio keeps any number of hues apart
BOX_ALPHA_ON_IMAGE = 40
BOX_ALPHA_ON_BLANK_PAGE = 90

# Pillow's default font has no accented, Greek or Cyrillic glyphs.
FONT_PATH = ASSETS / "fonts" / "sans-grotesque-regular.ttf"
FONT_SIZE_PIXELS = 13
LINE_HEIGHT_PIXELS = 22
GAP_PIXELS = 16
LABEL_HEIGHT_PIXELS = 16
LABEL_PADDING_PIXELS = 3
SWATCH_SIZE_PIXELS = 14
SWATCH_RADIUS_PIXELS = 3
LEGEND_TEXT_OFFSET_PIXELS = SWATCH_SIZE_PIXELS + 6

DEFAULT_PAGE_COUNT = 12
MAX_COLUMN_COUNT = 4
MAX_THUMBNAIL_ASPECT_RATIO = 1.7  # height over column width


def assign_class_colors(classes: Sequence[str]) -> dict[str, Color]:
    """Return a distinct color for each class name, independent of the order of `classes`."""
    return {name: _get_color(index) for index, name in enumerate(sorted(classes, key=str.casefold))}


def draw_contact_sheet(
    corpus: Corpus,
    page_indices: Sequence[int] | None = None,
    page_width: int = 320,
    *,
    label_boxes: bool = False,
) -> Image.Image:
    """Draw `page_indices`, by default twelve evenly spaced pages. A page without an image is white.

    `label_boxes` writes the class of each box on it, and its score if it has one.
    """
    if page_indices is None:
        page_indices = select_evenly_spaced(len(corpus), DEFAULT_PAGE_COUNT)
    column_count = max(1, min(MAX_COLUMN_COUNT, len(page_indices)))
    colors = assign_class_colors(corpus.layouts.classes)
    font = ImageFont.truetype(FONT_PATH, FONT_SIZE_PIXELS)
    thumbnails = [_draw_thumbnail(corpus, index, page_width, colors) for index in page_indices]
    if label_boxes:
        for index, thumbnail in zip(page_indices, thumbnails, strict=True):
            _draw_box_labels(thumbnail, corpus, index, colors, font)
    rows = [thumbnails[start : start + column_count] for start in range(0, len(thumbnails), column_count)]
    caption_height = LINE_HEIGHT_PIXELS + GAP_PIXELS // 2
    row_heights = [max(thumbnail.height for thumbnail in row) + caption_height for row in rows]
    width = GAP_PIXELS + column_count * (page_width + GAP_PIXELS)
    legend = _draw_legend(corpus.layouts.classes, colors, width, font)

    sheet = Image.new("RGB", (width, legend.height + sum(row_heights)), BACKGROUND_COLOR)
    sheet.paste(legend)
    draw = ImageDraw.Draw(sheet)
    for position, (page_index, thumbnail) in enumerate(zip(page_indices, thumbnails, strict=True)):
        row, column = divmod(position, column_count)
        left = GAP_PIXELS + column * (page_width + GAP_PIXELS) + (page_width - thumbnail.width) // 2
        top = legend.height + sum(row_heights[:row])
        bottom = top + thumbnail.height
        sheet.paste(thumbnail, (left, top))
        draw.rectangle((left - 1, top - 1, left + thumbnail.width, bottom), outline=BORDER_COLOR)
        caption = _elide_text(corpus.file_names[page_index], page_width, font)
        caption_center = (left + thumbnail.width / 2, bottom + LINE_HEIGHT_PIXELS / 2)
        draw.text(caption_center, caption, TEXT_COLOR, font, anchor="mm")
    return sheet


def select_evenly_spaced(total: int, count: int) -> list[int]:
    """Return up to `count` evenly spaced indices in `range(total)`."""
    return np.linspace(0, total - 1, min(total, count)).round().astype(int).tolist()


def _get_color(index: int) -> Color:
    if index < len(PALETTE):
        return ImageColor.getrgb(PALETTE[index])
    brightness = 0.55 + 0.15 * (index % 3)
    channels = colorsys.hsv_to_rgb(h=index * HUE_STEP % 1, s=0.75, v=brightness)
    return tuple(round(255 * channel) for channel in channels)


def _draw_thumbnail(corpus: Corpus, page_index: int, max_width: int, colors: dict[str, Color]) -> Image.Image:
    width, height = corpus.layouts.sizes[page_index]
    scale = min(max_width / width, MAX_THUMBNAIL_ASPECT_RATIO * max_width / height)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    if corpus.images[page_index] is None:
        thumbnail = Image.new("RGB", size, "white")
        alpha = BOX_ALPHA_ON_BLANK_PAGE
    else:
        image = Image.fromarray(corpus.load_image(page_index))
        thumbnail = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
        alpha = BOX_ALPHA_ON_IMAGE
    draw = ImageDraw.Draw(thumbnail, "RGBA")
    boxes, labels = corpus.layouts.page(page_index)
    for (x0, y0, x1, y1), label in zip((boxes * scale).round().tolist(), labels.tolist(), strict=True):
        color = colors[corpus.layouts.classes[label]]
        draw.rectangle((x0, y0, max(x0, x1), max(y0, y1)), fill=(*color, alpha), outline=(*color, 255))
    return thumbnail


def _draw_box_labels(
    thumbnail: Image.Image,
    corpus: Corpus,
    page_index: int,
    colors: dict[str, Color],
    font: ImageFont.BaseImageFont,
) -> None:
    layouts = corpus.layouts
    draw = ImageDraw.Draw(thumbnail)
    scale = thumbnail.width / layouts.sizes[page_index, 0]
    rows = layouts.get_box_slice(page_index)
    for row in range(rows.start, rows.stop):
        class_name = layouts.classes[layouts.labels[row]]
        text = _elide_text(class_name, thumbnail.width // 2, font)
        if corpus.scores is not None and not np.isnan(corpus.scores[row]):
            text = f"{text} {corpus.scores[row]:.2f}"
        width = font.getlength(text) + 2 * LABEL_PADDING_PIXELS
        x0, y0 = (layouts.boxes[row, :2] * scale).tolist()
        left = max(0, min(x0, thumbnail.width - width))
        top = max(0, y0 - LABEL_HEIGHT_PIXELS)
        draw.rectangle((left, top, left + width, top + LABEL_HEIGHT_PIXELS), colors[class_name])
        draw.text((left + width / 2, top + LABEL_HEIGHT_PIXELS / 2), text, "white", font, anchor="mm")


def _draw_legend(
    classes: Sequence[str], colors: dict[str, Color], width: int, font: ImageFont.BaseImageFont
) -> Image.Image:
    entries = []
    left = top = GAP_PIXELS
    for name in classes:
        text = _elide_text(name, width - 3 * GAP_PIXELS - SWATCH_SIZE_PIXELS, font)
        entry_width = LEGEND_TEXT_OFFSET_PIXELS + round(font.getlength(text))
        if left > GAP_PIXELS and left + entry_width > width - GAP_PIXELS:
            left = GAP_PIXELS
            top += LINE_HEIGHT_PIXELS
        entries.append((left, top, text, colors[name]))
        left += entry_width + GAP_PIXELS
    legend = Image.new("RGB", (width, top + SWATCH_SIZE_PIXELS + GAP_PIXELS), BACKGROUND_COLOR)
    draw = ImageDraw.Draw(legend)
    for left, top, text, color in entries:
        swatch_box = (left, top, left + SWATCH_SIZE_PIXELS, top + SWATCH_SIZE_PIXELS)
        draw.rounded_rectangle(swatch_box, SWATCH_RADIUS_PIXELS, color)
        text_position = (left + LEGEND_TEXT_OFFSET_PIXELS, top + SWATCH_SIZE_PIXELS / 2)
        draw.text(text_position, text, TEXT_COLOR, font, anchor="lm")
    return legend


def _elide_text(text: str, max_width: int, font: ImageFont.BaseImageFont) -> str:
    """Return `text` on one line, with its middle replaced by an ellipsis if it exceeds `max_width`."""
    text = " ".join(text.split())
    elided_text = text
    affix_length = min(len(text) // 2, max_width // 4)
    while affix_length > 1 and font.getlength(elided_text) > max_width:
        affix_length -= 1
        elided_text = f"{text[:affix_length]}...{text[-affix_length:]}"
    return elided_text
