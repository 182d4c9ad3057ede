"""Reading of paths, PIL images and arrays as pages without boxes."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats.images.decoding import DecodedImage
from layoutsynth.formats.unlabelled import UnlabeledPage, build_unlabelled_corpus, read_unlabelled

type PageSource = str | PathLike[str] | Image.Image | np.ndarray

ARRAY_CHANNEL_SHAPES = (), (1,), (3,), (4,)


def read_page_sources(source: PageSource | Sequence[PageSource]) -> Corpus:
    """Return the pages of `source` in order. An image in memory is named after its index, as `image-0`."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        return build_unlabelled_corpus([], "an empty list")
    return Corpus.concatenate([_read_source(item, f"image-{index}") for index, item in enumerate(sources)])


def _read_source(source: object, name: str) -> Corpus:
    if isinstance(source, str | PathLike):
        return read_unlabelled(Path(source))
    if isinstance(source, np.ndarray):
        source = _convert_array(source)
    if not isinstance(source, Image.Image):
        raise InputError(f"source must be a path, a PIL image or a NumPy array, not {type(source).__name__}")
    if 0 in source.size:
        raise InputError(f"source is an empty image of size {source.size}")
    image = DecodedImage.from_image(source)
    page = UnlabeledPage(file_name=name, image=image, size=image.image.size)
    return build_unlabelled_corpus([page], "the images in memory")


def _convert_array(pixels: np.ndarray) -> Image.Image:
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ARRAY_CHANNEL_SHAPES:
        raise InputError(
            "an array must be uint8 with the shape (H, W), (H, W, 3) for RGB or (H, W, 4) for RGBA; "
            f"got {pixels.dtype} with the shape {pixels.shape}"
        )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
