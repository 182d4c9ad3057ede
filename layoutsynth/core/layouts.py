"""Labelled boxes on pages, as a struct of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from layoutsynth.core.class_names import deduplicate_class_names, find_class_indices
from layoutsynth.core.ragged import counts_to_offsets, take_rows
from layoutsynth.errors import InputError


@dataclass(frozen=True, eq=False)
class Layouts:
    """`B` boxes on `P` pages. Page `i` holds the boxes `offsets[i]:offsets[i + 1]`."""

    boxes: np.ndarray  # (B, 4) float64: x0, y0, x1, y1 in page pixels
    labels: np.ndarray  # (B,) indices into `classes`
    offsets: np.ndarray  # (P + 1,)
    sizes: np.ndarray  # (P, 2) integer pixels: width, height
    classes: tuple[str, ...]

    def __post_init__(self) -> None:
        box_count = self.offsets[-1]
        page_count = len(self.offsets) - 1
        shapes = self.boxes.shape, self.labels.shape, self.sizes.shape
        if shapes != ((box_count, 4), (box_count,), (page_count, 2)):
            raise ValueError(
                f"offsets describe {box_count} boxes on {page_count} pages, "
                f"but boxes, labels and sizes have the shapes {shapes}"
            )

    @classmethod
    def from_pages(
        cls, pages: Sequence[tuple[ArrayLike, ArrayLike]], sizes: ArrayLike, classes: Sequence[str]
    ) -> "Layouts":
        """Build from `(boxes, labels)` for each page, and one size for all pages or one for each."""
        boxes = [np.asarray(boxes, dtype=np.float64).reshape(-1, 4) for boxes, _ in pages]
        labels = [np.asarray(labels, dtype=np.int64) for _, labels in pages]
        return cls(
            np.concatenate([np.zeros((0, 4)), *boxes]),
            np.concatenate([np.zeros(0, np.int64), *labels]),
            counts_to_offsets([len(page) for page in labels]),
            np.broadcast_to(np.asarray(sizes, dtype=np.int64).reshape(-1, 2), (len(pages), 2)).copy(),
            tuple(classes),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Layouts"]) -> "Layouts":
        """Return the pages of all `parts`, with classes matched by name."""
        classes = deduplicate_class_names(name for part in parts for name in part.classes)
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.with_classes(classes).labels for part in parts]),
            counts_to_offsets(np.concatenate([part.counts for part in parts])),
            np.concatenate([part.sizes for part in parts]),
            classes,
        )

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of boxes on each page."""
        return np.diff(self.offsets)

    @cached_property
    def box_page_indices(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def normalized_boxes(self) -> np.ndarray:
        """The boxes as fractions of their page's width and height."""
        return self.boxes / np.tile(self.sizes, 2)[self.box_page_indices]

    def count_boxes_per_class(self) -> dict[str, int]:
        counts = np.bincount(self.labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def get_used_classes(self) -> list[str]:
        return [name for name, count in self.count_boxes_per_class().items() if count]

    def get_box_slice(self, page: int) -> slice:
        """Return the rows of `page` in the per-box arrays."""
        return slice(int(self.offsets[page]), int(self.offsets[page + 1]))

    def page(self, page: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the boxes and labels of `page`."""
        rows = self.get_box_slice(page)
        return self.boxes[rows], self.labels[rows]

    def take(self, pages: ArrayLike) -> "Layouts":
        """Return the pages with the indices `pages`, in that order."""
        pages = np.asarray(pages, dtype=np.int64)
        rows, offsets = take_rows(self.offsets, pages)
        return Layouts(self.boxes[rows], self.labels[rows], offsets, self.sizes[pages], self.classes)

    def filter_boxes(self, mask: np.ndarray) -> "Layouts":
        """Return all pages, with only the boxes where `mask` is true."""
        offsets = counts_to_offsets(mask)[self.offsets]
        return replace(self, boxes=self.boxes[mask], labels=self.labels[mask], offsets=offsets)

    def with_normalized_boxes(self, boxes: np.ndarray) -> "Layouts":
        return replace(self, boxes=boxes * np.tile(self.sizes, 2)[self.box_page_indices])

    def with_classes(self, classes: Sequence[str]) -> "Layouts":
        """Return the same boxes with labels that index `classes`, which must contain every used class."""
        new_labels = np.array(find_class_indices(self.classes, classes), np.int64)
        used_classes = self.get_used_classes()
        absent = [self.classes[label] for label in np.flatnonzero(new_labels < 0)]
        if unknown := [name for name in absent if name in used_classes]:
            raise InputError(f"the classes {unknown} are not among {list(classes)}; rename or drop them")
        return replace(self, labels=new_labels[self.labels], classes=tuple(classes))
