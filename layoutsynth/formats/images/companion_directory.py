"""The directory beside a COCO file that holds the page images which are not found next to it otherwise."""

import shutil
from pathlib import Path

from PIL import Image

from layoutsynth.core.corpus import Corpus
from layoutsynth.formats.images.decoding import ImageFile, ImageFrame
from layoutsynth.formats.images.export import ENCODER_OPTIONS
from layoutsynth.runtime.progress import create_progress_bar


def are_images_beside(pages: Corpus, annotation_path: Path) -> bool:
    """Return whether every file name, relative to the directory of `annotation_path`, is its page's image."""
    directory = annotation_path.parent.resolve()
    return all(
        (path := _get_single_page_path(image)) and path.resolve() == directory / file_name
        for image, file_name in zip(pages.images, pages.file_names, strict=True)
    )


def write_page_images(pages: Corpus, directory: Path) -> None:
    """Write each page under its file name: a copy of its file, or a PNG of a PDF or TIFF page."""
    with create_progress_bar("Writing images", len(pages), "pages") as progress_bar:
        for index, file_name in enumerate(pages.file_names):
            path = directory / file_name
            path.parent.mkdir(parents=True, exist_ok=True)
            if source_path := _get_single_page_path(pages.images[index]):
                shutil.copyfile(source_path, path)
            else:
                Image.fromarray(pages.load_image(index)).save(path, "PNG", **ENCODER_OPTIONS["PNG"])
            progress_bar.update()


def _get_single_page_path(image: object) -> Path | None:
    return image.path if isinstance(image, ImageFile) and not isinstance(image, ImageFrame) else None
