"""Export of page images into a dataset that is being written."""

import re
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from layoutsynth.core.corpus import Corpus, PageImage
from layoutsynth.formats.images.decoding import (
    UPRIGHT_ORIENTATION,
    EncodedImage,
    ImageFile,
    ImageFrame,
    ImageHeader,
)
from layoutsynth.formats.images.resolver import IMAGE_SUFFIXES
from layoutsynth.runtime.progress import create_progress_bar

SUFFIXES_BY_FORMAT = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
}
PORTABLE_MODES = ("1", "L", "P", "RGB")
RESERVED_CHARACTER_PATTERN = re.compile(r'[\x00-\x1f<>:"|?*]')  # invalid in file names on some systems
LEADING_CHARACTER_PATTERN = re.compile(r"^[.\s]+")
MAX_STEM_BYTES = 200
ENCODER_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 3},
    "JPEG": {"quality": 95, "subsampling": 0},
}


class ImageFormats(Enum):
    """The formats that a consumer accepts. Images in any other are converted to the first."""

    PORTABLE = ("PNG", "JPEG", "TIFF", "BMP")
    BROWSER = ("PNG", "JPEG", "BMP")
    JPG_ONLY = ("JPEG",)  # also requires the exact suffix `.jpg`


def export_images(
    corpus: Corpus,
    image_directory: Path,
    used_stems: set[str] | None = None,
    formats: ImageFormats = ImageFormats.PORTABLE,
) -> Corpus:
    """Write the images directly into `image_directory`, and return a corpus that refers to them there.

    Images that are already there are not rewritten. New file names avoid, and are added to, `used_stems`.
    """
    file_names = flatten_file_names(corpus.file_names, set() if used_stems is None else used_stems)
    if formats is ImageFormats.JPG_ONLY:
        file_names = [name.rpartition(".")[0] + ".jpg" for name in file_names]
    exported_images: list[PageImage | None] = []
    if any(corpus.images):
        image_directory.mkdir(parents=True, exist_ok=True)
    with create_progress_bar("Writing images", len(corpus), "pages") as progress_bar:
        for index, image in enumerate(corpus.images):
            if image is not None and image != ImageFile(image_directory / file_names[index]):
                file_names[index], data = encode_page(corpus, index, file_names[index], formats)
                path = image_directory / file_names[index]
                path.write_bytes(data)
                image = ImageFile(path)
            exported_images.append(image)
            progress_bar.update()
    return replace(corpus, file_names=file_names, images=exported_images)


def encode_page(
    corpus: Corpus, page_index: int, file_name: str, formats: ImageFormats = ImageFormats.PORTABLE
) -> tuple[str, bytes]:
    """Return the file name and content of a page: the original bytes if they are portable."""
    image = corpus.images[page_index]
    if isinstance(image, EncodedImage) and not isinstance(image, ImageFrame):
        header = image.read_header()
        has_layout_size = header.size == tuple(corpus.layouts.sizes[page_index])
        if has_layout_size and header.format in formats.value and _is_portable(header):
            return _match_suffix(file_name, header.format), image.read_content()
    buffer = BytesIO()
    output_format = formats.value[0]
    Image.fromarray(corpus.load_image(page_index)).save(
        buffer, output_format, **ENCODER_OPTIONS[output_format]
    )
    return _match_suffix(file_name, output_format), buffer.getvalue()


def flatten_file_names(file_names: Iterable[str], used_stems: set[str]) -> list[str]:
    """Return names without directories, whose stems are unique on any file system. Updates `used_stems`."""
    flat_names = []
    for name in file_names:
        stem, suffix = _flatten_file_name(name)
        unique_stem = stem
        copy_number = 1
        while unique_stem.casefold() in used_stems:
            copy_number += 1
            unique_stem = f"{stem}-{copy_number}"
        used_stems.add(unique_stem.casefold())
        flat_names.append(unique_stem + suffix)
    return flat_names


def _flatten_file_name(name: str) -> tuple[str, str]:
    """Return a valid stem that includes the directories of `name`, and an image suffix."""
    *directories, base_name = name.replace("\\", "/").split("/")
    suffix = PurePosixPath(base_name).suffix
    if suffix.lower() in IMAGE_SUFFIXES:
        base_name = base_name.removesuffix(suffix)
    else:
        suffix = ".jpg"
    directories = [directory for directory in directories if directory.strip(".") and directory != "images"]
    stem = RESERVED_CHARACTER_PATTERN.sub("_", "_".join([*directories, base_name]))
    stem = stem.encode()[-MAX_STEM_BYTES:].decode(errors="ignore")
    # Lists of stems, such as the image sets of VOC, are read without surrounding whitespace.
    return LEADING_CHARACTER_PATTERN.sub("", stem).rstrip() or "page", suffix


def _is_portable(header: ImageHeader) -> bool:
    """Return whether all image readers decode the file to the same pixels."""
    return (
        header.orientation == UPRIGHT_ORIENTATION
        and header.mode in PORTABLE_MODES
        and not header.has_transparency
    )


def _match_suffix(file_name: str, image_format: str) -> str:
    suffixes = SUFFIXES_BY_FORMAT[image_format]
    if file_name.lower().endswith(suffixes):
        return file_name
    return file_name.rpartition(".")[0] + suffixes[0]
