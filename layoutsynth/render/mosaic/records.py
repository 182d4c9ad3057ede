"""The content of a crop store: MessagePack records, and table rows that index them.

Records are encoded as arrays, so their field order is stored and their field names are not.
"""

from collections.abc import Iterable
from enum import IntEnum

import msgspec
import numpy as np

from layoutsynth.render.image_ops import Box, Rect

STYLE_FEATURE_COUNT = 5
LAYOUT_FEATURE_COUNT = 6
OCCUPANCY_GRID_SIZE = 12
CLASS_SET_BIT_COUNT = 64


class CropType(IntEnum):
    """How a crop can be fitted to a box of another height."""

    INDIVISIBLE = 0  # text that can only be scaled
    IMAGE = 1  # tolerates a wider range of scales
    ROWS = 2  # lines can be removed
    PARAGRAPH = 3  # lines can be removed, or appended from other crops


_COMMON_COLUMNS = [
    ("file_index", "i4"),
    ("byte_range", "i8", 2),  # of the record in that file
    ("style_features", "f4", STYLE_FEATURE_COUNT),
    ("document_hash", "u4"),
]
CROP_ROW_DTYPE = np.dtype(
    [
        *_COMMON_COLUMNS,
        ("label", "i4"),
        ("crop_type", "i1"),
        ("fill_fraction", "f4"),  # this and the next four columns summarize `LineStatistics`
        ("rule_count", "i4"),
        ("hanging_indent_fraction", "f4"),
        ("line_count", "i4"),
        ("max_line_height", "f4"),  # in glyph heights
        ("ink_fraction", "f4"),
        ("has_erased_region", "?"),  # another region overlaps it
        ("is_nested", "?"),
        ("nested_classes", "u8"),  # see `encode_class_set`; 0 unless it is a container
        ("has_color", "?"),
        ("size", "f4", 2),  # this and the next two columns are in page widths
        ("top", "f4"),
        ("padding", "f4", 4),
    ]
)
PAGE_ROW_DTYPE = np.dtype(
    [
        *_COMMON_COLUMNS,
        ("layout_features", "f4", LAYOUT_FEATURE_COUNT),
        ("occupancy_features", "f4", OCCUPANCY_GRID_SIZE**2),
        ("unlabeled_ink_fraction", "f4"),
        ("is_dense", "?"),  # unlabeled content surrounds its regions
    ]
)


def encode_class_set(labels: Iterable[int]) -> np.uint64:
    """Return a bit set of `labels`. Labels share bits if there are more than `CLASS_SET_BIT_COUNT`."""
    return np.uint64(sum({1 << (label % CLASS_SET_BIT_COUNT) for label in labels}))


def is_splittable(crop_types: np.ndarray) -> np.ndarray:
    """Return whether lines can be removed from a crop of each of `crop_types`."""
    return (crop_types == CropType.ROWS) | (crop_types == CropType.PARAGRAPH)


class PackedImage(msgspec.Struct, array_like=True):
    shape: tuple[int, ...]
    data: memoryview

    @classmethod
    def from_pixels(cls, pixels: np.ndarray) -> "PackedImage":
        return cls(pixels.shape, memoryview(pixels.tobytes()))

    @property
    def pixels(self) -> np.ndarray:
        """A read-only view of `data`."""
        return np.frombuffer(self.data, np.uint8).reshape(self.shape)


class UnlabeledMark(msgspec.Struct, array_like=True):
    """Ink outside all labeled boxes: a page number, running header, rule, speck or scanner shadow."""

    image: PackedImage
    rect: Rect
    is_text: bool


class NestedBox(msgspec.Struct, array_like=True, kw_only=True):
    """A labeled region inside a crop. Coordinates are relative to the crop's image."""

    label: int
    box: Box
    page_box: Box  # in page coordinates
    words: msgspec.Raw


class Crop(msgspec.Struct, array_like=True, kw_only=True):
    """One labeled region, as ink on white. Coordinates are source pixels, relative to `image`."""

    image: PackedImage
    box: Box
    padding: Box  # the offsets of `box` from the bounding rectangle of the ink
    line_boundaries: list[int]  # pixel rows, including 0 and the height; empty if it cannot be split
    glyph_height: float  # the typical value on its page
    page_width: int
    file_name: str
    page_box: Box  # in page coordinates
    rule: UnlabeledMark | None  # a rule just above it, relative to the origin of `box`
    words: msgspec.Raw  # a list of `Word` or None, decoded on demand
    nested_boxes: list[NestedBox]  # at every depth


class BackgroundTexture(msgspec.Struct, array_like=True):
    """The appearance of a page without ink. The default is uniform white."""

    shading: PackedImage | None = None  # a low-resolution image of the background
    noise_std: float = 0.0
    is_inverted: bool = False  # light ink on a dark background, which is processed as its negative


class UnlabeledContent(msgspec.Struct, array_like=True):
    """A whole source page as ink on white, with its labeled regions removed."""

    jpeg: bytes
    normalized_boxes: list[Box]  # of the removed regions
    is_dense: bool


class PageBackground(msgspec.Struct, array_like=True, kw_only=True):
    """A source page without its labeled regions."""

    size: tuple[int, int]
    texture: BackgroundTexture
    marks: list[UnlabeledMark]
    content: UnlabeledContent | None  # replaces `marks` on a page with a substantial amount of it
    glyph_height: float
    line_pitch: float
