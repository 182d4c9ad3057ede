"""Decoding of page images, from files or from bytes, to upright 8-bit RGB."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from layoutsynth.errors import InputError
from layoutsynth.formats.file_access import (
    LFS_POINTER_MESSAGE,
    LFS_POINTER_PREFIX,
    FileVersion,
    translate_read_errors,
)
from layoutsynth.formats.limits import MAX_PIXELS_PER_PAGE, check_pixel_count

IMAGE_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000", "PPM", "AVIF")
DECODER_ERROR_TYPES = SyntaxError, ValueError, RuntimeError
TIFF_WHITE_IS_ZERO = 0
TIFF_NON_PAGE_FLAGS = 0b101  # the bits of `NewSubfileType` that mark a thumbnail or a mask
UPRIGHT_ORIENTATION = 1
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)  # these swap width and height
HIGH_DEPTH_MODE_PREFIXES = ("I", "F")
END_MARKERS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # see `check_pixel_count`


@dataclass(frozen=True, slots=True, kw_only=True)
class ImageHeader:
    size: tuple[int, int]  # after applying the orientation
    orientation: int  # the EXIF value
    mode: str
    has_transparency: bool
    format: str


class EncodedImage(ABC):
    """A `PageImage` that is stored in an image file format."""

    __slots__ = ()

    @abstractmethod
    def open(self) -> BinaryIO: ...

    def check_unchanged(self) -> None:  # noqa: B027, an image in memory cannot change
        """Raise `InputError` if the file was modified since this image was first read."""

    def load(self, size: tuple[int, int] | None = None) -> np.ndarray:
        return np.array(self.decode(size))

    def read_content(self) -> bytes:
        with self._open_stream() as stream:
            return stream.read()

    def decode(self, size: tuple[int, int] | None = None) -> Image.Image:
        """Return the upright RGB image, resized to `size` if it is given."""
        with self._open_image() as (image, _):
            orientation = _get_unapplied_orientation(image)
            if size:
                # The JPEG decoder is faster at a reduced scale.
                image.draft(None, size[::-1] if orientation in TRANSPOSED_ORIENTATIONS else size)
            image.load()
            image = _convert_to_opaque_8_bit(image)
        if orientation in TRANSPOSE_BY_ORIENTATION:
            image = image.transpose(TRANSPOSE_BY_ORIENTATION[orientation])
        if size:
            image = _resize_image(image, size)
        return image if image.mode == "RGB" else image.convert("RGB")

    def read_header(self, verify: bool = False) -> ImageHeader:
        """Read the header. With `verify`, also raise `InputError` if the file is truncated."""
        with self._open_image() as (image, stream):
            is_transposed = _get_unapplied_orientation(image) in TRANSPOSED_ORIENTATIONS
            header = ImageHeader(
                size=image.size[::-1] if is_transposed else image.size,
                orientation=_get_orientation(image),
                mode=image.mode,
                has_transparency=image.has_transparency_data,
                format=image.format or "",
            )
            if verify and not _has_complete_ending(image, stream):
                image.load()
            return header

    def _select_frame(self, image: Image.Image) -> None:
        if len(_list_page_frames(image)) > 1:
            raise InputError(f"{self} has multiple pages; save them as one file per page")

    @contextmanager
    def _open_stream(self) -> Iterator[BinaryIO]:
        with translate_read_errors(self, *DECODER_ERROR_TYPES):
            self.check_unchanged()
            with self.open() as stream:
                yield stream
            self.check_unchanged()

    @contextmanager
    def _open_image(self) -> Iterator[tuple[Image.Image, BinaryIO]]:
        with self._open_stream() as stream:
            try:
                image = Image.open(stream, formats=IMAGE_FORMATS)
                self._select_frame(image)
                check_pixel_count(image.width, image.height, str(self))
                yield image, stream
            except UnidentifiedImageError:
                stream.seek(0)
                if stream.read(len(LFS_POINTER_PREFIX)) == LFS_POINTER_PREFIX:
                    raise InputError(f"{self} {LFS_POINTER_MESSAGE}") from None
                raise InputError(f"{self} is not an image in any of {', '.join(IMAGE_FORMATS)}") from None
            except Image.DecompressionBombError:
                raise InputError(
                    f"{self} exceeds the limit of {MAX_PIXELS_PER_PAGE:,} pixels per page"
                ) from None


@dataclass(frozen=True, slots=True)
class ImageFile(EncodedImage):
    path: Path
    version: FileVersion = field(default_factory=FileVersion, compare=False, repr=False, kw_only=True)

    def check_unchanged(self) -> None:
        self.version.check_unchanged(self.path)

    def open(self) -> BinaryIO:
        return Path(self.path).open("rb")

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True, slots=True)
class ImageBytes(EncodedImage):
    data: bytes = field(repr=False)

    def open(self) -> BinaryIO:
        return BytesIO(self.data)

    def __str__(self) -> str:
        return "an image in memory"


@dataclass(frozen=True, slots=True)
class ImageFrame(ImageFile):
    """One frame of a file that may have several pages."""

    index: int = 0

    def list_page_frames(self) -> list[int]:
        """Return the indices of all frames of the file that are pages."""
        with self._open_image() as (image, _):
            return _list_page_frames(image)

    def _select_frame(self, image: Image.Image) -> None:
        image.seek(self.index)

    def __str__(self) -> str:
        return f"frame {self.index + 1} of {self.path}" if self.index else str(self.path)


@dataclass(frozen=True, slots=True)
class DecodedImage:
    """A `PageImage` that is already in memory."""

    image: Image.Image

    @classmethod
    def from_image(cls, image: Image.Image) -> "DecodedImage":
        """Copy `image`, upright and in RGB."""
        with translate_read_errors("an image in memory", *DECODER_ERROR_TYPES):
            return cls(_convert_to_opaque_8_bit(ImageOps.exif_transpose(image)).convert("RGB"))

    def load(self, size: tuple[int, int]) -> np.ndarray:
        return np.array(_resize_image(self.image, size))

    def read_content(self) -> bytes:
        return b"%d,%b" % (self.image.width, self.image.tobytes())


def _resize_image(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def _list_page_frames(image: Image.Image) -> list[int]:
    if image.format != "TIFF" or not getattr(image, "is_animated", False):
        return [0]
    try:
        subfile_types = [
            frame.getexif().get(ExifTags.Base.NewSubfileType, 0) for frame in ImageSequence.Iterator(image)
        ]
    except (TypeError, KeyError) as error:  # Pillow converts these only while it opens the first frame
        raise SyntaxError(f"a TIFF frame is corrupt: {error}") from None
    image.seek(0)
    return [
        index for index, flags in enumerate(subfile_types) if index == 0 or not flags & TIFF_NON_PAGE_FLAGS
    ]


def _get_orientation(image: Image.Image) -> int:
    # The PNG override of `getexif` decodes all pixels to look for trailing EXIF data.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return orientation if orientation in TRANSPOSE_BY_ORIENTATION else UPRIGHT_ORIENTATION


def _get_unapplied_orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow applies the orientation of a TIFF itself
        return UPRIGHT_ORIENTATION
    return _get_orientation(image)


def _convert_to_opaque_8_bit(image: Image.Image) -> Image.Image:
    """Convert any mode to 8-bit grayscale or RGB. Transparency is composited on white."""
    if image.mode.startswith(HIGH_DEPTH_MODE_PREFIXES):
        values = np.asarray(image)
        scale = np.float32(255 / _infer_white_level(image.mode, values.max()))
        converted = Image.fromarray((values * scale).round().clip(0, 255).astype(np.uint8))
        # Pillow inverts such a TIFF itself only if it has at most 8 bits per sample.
        interpretation = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation)
        return ImageOps.invert(converted) if interpretation == TIFF_WHITE_IS_ZERO else converted
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _infer_white_level(mode: str, max_value: float) -> int:
    if mode == "F" and max_value <= 1:
        return 1
    if mode.startswith("I;16") or max_value > 255:
        return 65535
    return 255


def _has_complete_ending(image: Image.Image, stream: BinaryIO) -> bool:
    """Return True if the end of the file proves it complete. Otherwise only decoding can tell."""
    file_size = stream.seek(0, os.SEEK_END)
    if image.format == "TIFF":
        tags = image.getexif()
        offsets = np.array(tags.get(ExifTags.Base.StripOffsets, file_size))
        byte_counts = np.array(tags.get(ExifTags.Base.StripByteCounts, file_size))
        return offsets.shape == byte_counts.shape and bool((offsets + byte_counts).max() <= file_size)
    marker = END_MARKERS.get(image.format or "")
    if marker is None:
        return False
    stream.seek(max(file_size - len(marker), 0))
    return stream.read() == marker
