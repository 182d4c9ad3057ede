"""Layouts together with their pages' names, pixels and words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from layoutsynth.core.layouts import Layouts
from layoutsynth.core.ragged import take_rows
from layoutsynth.errors import InputError

Word = tuple[str, float, float, float, float]  # text, x0, y0, x1, y1 in page pixels


class PageImage(Protocol):
    """A reference to a page image. It is small and picklable, so it can be sent to a worker."""

    def load(self, size: tuple[int, int]) -> np.ndarray:
        """Return the upright page resized to `size` (width, height), as RGB `(H, W, 3)` uint8."""
        ...

    def read_content(self) -> bytes:
        """Return bytes that change whenever the pixels do, without decoding the image."""
        ...


class CropSource(NamedTuple):
    """The page and box that a rendered region was cropped from."""

    file_name: str
    box: tuple[float, float, float, float]


# The optional per-box fields, with their default values.
BOX_FIELDS: dict[str, Any] = {"crowd": False, "scores": np.nan, "words": None, "sources": None}
PAGE_FIELDS = "tags", "fields"
NON_ENTITY_CLASS = "other"  # the class of regions whose words belong to no entity


@dataclass(frozen=True, eq=False)
class Corpus:
    """A dataset. An optional field is `None` if it is absent everywhere. Arrays have one row per box."""

    layouts: Layouts
    file_names: Sequence[str]
    documents: Sequence[str | None]  # pages of one document stay on one side of a split
    images: Sequence[PageImage | None]
    crowd: np.ndarray | None = None  # bool: the box covers several regions
    scores: np.ndarray | None = None  # float: a detector's confidence
    words: np.ndarray | None = None  # object: a list of `Word`, or None
    sources: np.ndarray | None = None  # object: a `Source`, or None
    tags: Sequence[Sequence[str] | None] | None = None  # per page: its document types
    fields: Sequence[Mapping[str, str] | None] | None = None  # per page: key-value fields, such as a total
    origin: str = "the dataset"  # names the data in messages
    repairs: Counter[str] = field(default_factory=Counter)  # repairs made by the reader, by kind

    @classmethod
    def from_layouts(cls, layouts: Layouts, first_index: int = 0) -> "Corpus":
        """Return numbered pages without images, starting at index `first_index`."""
        page_count = len(layouts)
        names = format_page_names(range(first_index, first_index + page_count))
        return cls(layouts, names, [None] * page_count, [None] * page_count, origin="the layouts")

    @classmethod
    def concatenate(cls, parts: Sequence["Corpus"]) -> "Corpus":
        """Return the pages of all `parts`, with classes matched by name."""
        if len(parts) == 1:
            return parts[0]
        box_fields: dict[str, Any] = {
            name: np.concatenate([part.get_box_field(name) for part in parts])
            for name in BOX_FIELDS
            if any(getattr(part, name) is not None for part in parts)
        }
        page_fields: dict[str, Any] = {
            name: [value for part in parts for value in part.get_page_field(name)]
            for name in PAGE_FIELDS
            if any(getattr(part, name) for part in parts)
        }
        return cls(
            Layouts.concatenate([part.layouts for part in parts]),
            [name for part in parts for name in part.file_names],
            [document for part in parts for document in part.documents],
            [image for part in parts for image in part.images],
            origin=" + ".join(dict.fromkeys(part.origin for part in parts)),
            repairs=sum((part.repairs for part in parts), Counter()),
            **box_fields,
            **page_fields,
        )

    def __len__(self) -> int:
        return len(self.layouts)

    def get_box_field(self, name: str) -> np.ndarray:
        """Return the `BOX_FIELDS` entry `name` for every box, or its default value."""
        values = getattr(self, name)
        return np.full(len(self.layouts.labels), BOX_FIELDS[name]) if values is None else values

    def get_page_field(self, name: str) -> Sequence[Any]:
        """Return the `PAGE_FIELDS` entry `name` for every page, or `None` for each."""
        return getattr(self, name) or [None] * len(self)

    def load_image(self, page: int, downscale: int = 1) -> np.ndarray:
        """Return `page` as RGB `(H, W, 3)` uint8, at its layout size divided by `downscale`."""
        image = self.images[page]
        if image is None:
            raise InputError(f"{self.origin} has no image for {self.file_names[page]}")
        width, height = (self.layouts.sizes[page] // downscale).tolist()
        return image.load((width, height))

    def take(self, pages: ArrayLike) -> "Corpus":
        """Return the pages with the indices `pages`, in that order."""
        indices = np.asarray(pages, dtype=np.int64).tolist()
        boxes, _ = take_rows(self.layouts.offsets, indices)
        page_fields: dict[str, Any] = {
            name: [values[page] for page in indices]
            for name in ("file_names", "documents", "images", *PAGE_FIELDS)
            if (values := getattr(self, name))
        }
        return replace(
            self, layouts=self.layouts.take(indices), **page_fields, **self._select_box_fields(boxes)
        )

    def filter_boxes(self, mask: np.ndarray) -> "Corpus":
        """Return all pages, with only the boxes where `mask` is true."""
        return replace(self, layouts=self.layouts.filter_boxes(mask), **self._select_box_fields(mask))

    def without_crowds(self) -> "Corpus":
        return self if self.crowd is None else self.filter_boxes(~self.crowd)

    def without_images(self) -> "Corpus":
        return replace(self, images=[None] * len(self))

    def _select_box_fields(self, boxes: np.ndarray) -> dict[str, Any]:
        return {name: values[boxes] for name in BOX_FIELDS if (values := getattr(self, name)) is not None}


def format_page_names(pages: range) -> list[str]:
    """Return the file names of the generated pages with these indices."""
    return [f"{page:06}.jpg" for page in pages]


def compute_fallback_group_size(page_count: int) -> int:
    """Return how many consecutive pages count as one document when pages have no document name."""
    return int(np.clip(page_count // 20, 1, 16))
