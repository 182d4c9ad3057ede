"""Pages with captioned boxes, which open at full size in `report.html`."""

from collections.abc import Sequence

from PIL import Image

from layoutsynth.core.corpus import Corpus
from layoutsynth.report.blocks import CaptionedBox, GalleryBlock, GalleryPage, ImageBlock, encode_data_uri
from layoutsynth.report.contact_sheet import assign_class_colors, draw_contact_sheet

MAX_SIDE_PIXELS = 2000  # It bounds the size of `report.html`.


def build_gallery_block(
    pages: Corpus,
    caption: str,
    box_captions: Sequence[str] = (),
    class_with_captions_below: str | None = None,
) -> GalleryBlock:
    """Return all `pages` as a gallery.

    Args:
        box_captions: One entry per box, by default its class name.
        class_with_captions_below: A class whose boxes may coincide with others, so that captions would too.
    """
    layouts = pages.layouts
    class_names = [layouts.classes[label] for label in layouts.labels.tolist()]
    colors = {name: f"#{bytes(color).hex()}" for name, color in assign_class_colors(layouts.classes).items()}
    boxes = [
        CaptionedBox(corners, box_caption, colors[class_name], class_name == class_with_captions_below)
        for corners, box_caption, class_name in zip(
            layouts.boxes.round(1).tolist(), box_captions or class_names, class_names, strict=True
        )
    ]
    gallery_pages = [
        GalleryPage(
            name=pages.file_names[index],
            width=width,
            height=height,
            data_uri=encode_data_uri(_load_page_image(pages, index), "jpeg"),
            boxes=boxes[layouts.get_box_slice(index)],
        )
        for index, (width, height) in enumerate(layouts.sizes.tolist())
    ]
    sheet = draw_contact_sheet(pages, range(len(pages)))
    return GalleryBlock(
        gallery_pages, colors, ImageBlock.from_image(sheet, caption, contains_page_images=True)
    )


def _load_page_image(pages: Corpus, page_index: int) -> Image.Image:
    image = Image.fromarray(pages.load_image(page_index))
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    return image
