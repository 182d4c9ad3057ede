"""The output of a format's reader: the content of the annotation files, before any repair."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from layoutsynth.core.corpus import PageImage, Word
from layoutsynth.formats.box_fields import build_box_fields
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.runtime.progress import create_progress_bar

BoxXYXY = tuple[float, float, float, float]


class KnownDatasetHint(NamedTuple):
    """A published dataset with the same schema as a file that stores one-based class ids without names."""

    name: str = ""
    classes: Sequence[str] = ()
    has_signature: bool = False  # the file has values or columns that are specific to that dataset


@dataclass(kw_only=True)
class RawDataset:
    """`B` boxes, in any order, on `P` pages."""

    file_names: Sequence[str]
    annotation_files: Sequence[Path]  # the file that describes each page
    sizes: np.ndarray  # (P, 2) float; 0 if the size must be read from the image
    boxes: np.ndarray  # (B, 4) x0, y0, x1, y1
    box_page_indices: np.ndarray
    labels: np.ndarray
    classes: Sequence[str]
    describe_annotation: Callable[[int], str]  # maps a box index to its file and location, for messages
    estimate_sizes: bool = False  # estimate the size of a page without an image from its boxes
    dataset_hint: KnownDatasetHint | None = None  # set if `classes` are numeric ids
    grid_size: float | None = None  # the page width and height in box units; None for pixels
    documents: Sequence[str | None] | None = None
    splits: Sequence[str | None] | None = None  # set if the annotations declare the split of each page
    has_empty_split: bool = False  # a held-out split is declared, but has no pages
    images: Sequence[PageImage | None] | None = None  # set if the reader resolves the images itself
    embedded_images: Sequence[PageImage | None] | None = None  # used where no image file is found
    unconfirmed_page_indices: Sequence[int] = ()  # pages without boxes that nobody may have annotated
    rotations: np.ndarray | None = None  # degrees about the center of each box, as in CVAT
    page_mask: np.ndarray | None = None  # false for pages to exclude
    box_fields: dict[str, np.ndarray] = field(default_factory=dict)  # keyed as `BOX_FIELDS`
    page_fields: dict[str, list[Any]] = field(default_factory=dict)  # keyed as `PAGE_FIELDS`
    repairs: Counter[str] = field(default_factory=Counter)

    def get_page_mask(self) -> np.ndarray:
        return np.ones(len(self.file_names), bool) if self.page_mask is None else self.page_mask

    def drop_pages(self, page_indices: Sequence[int], repair_kind: RepairKind) -> None:
        """Exclude the pages `page_indices`, and count those that were not excluded already."""
        self.page_mask = self.get_page_mask()
        self.repairs[repair_kind] += int(self.page_mask[list(page_indices)].sum())
        self.page_mask[list(page_indices)] = False


@dataclass(kw_only=True, slots=True)
class RawAnnotation:
    label: str
    box: BoxXYXY
    location: str  # within the annotation file, such as "line 3"
    words: list[Word] | None = None
    crowd: bool = False
    score: float | None = None
    rotation: float = 0


@dataclass(kw_only=True, slots=True)
class RawPage:
    annotation_file: Path
    file_name: str
    annotations: list[RawAnnotation]
    size: tuple[float, float] = (0, 0)  # zeros if the size must be read from the image
    document: str | None = None
    embedded_image: PageImage | None = None
    is_unconfirmed: bool = False  # has no boxes, and the format does not record whether it was annotated


def build_raw_dataset(
    pages: Sequence[RawPage], declared_classes: Iterable[str] = (), **dataset_fields: Any
) -> RawDataset:
    """Combine `pages`. Undeclared classes follow `declared_classes` in alphabetical order."""
    annotations = [annotation for page in pages for annotation in page.annotations]
    used_classes = sorted({annotation.label for annotation in annotations})
    classes = list(dict.fromkeys([*declared_classes, *used_classes]))
    index_by_class = {name: index for index, name in enumerate(classes)}
    box_counts = [len(page.annotations) for page in pages]
    box_page_indices = np.repeat(np.arange(len(pages), dtype=np.int64), box_counts)

    def describe_annotation(box_index: int) -> str:
        return f"{pages[box_page_indices[box_index]].annotation_file}, {annotations[box_index].location}"

    return RawDataset(
        file_names=[page.file_name for page in pages],
        annotation_files=[page.annotation_file for page in pages],
        sizes=np.array([page.size for page in pages], np.float64).reshape(-1, 2),
        boxes=np.array([annotation.box for annotation in annotations], np.float64).reshape(-1, 4),
        box_page_indices=box_page_indices,
        labels=np.array([index_by_class[annotation.label] for annotation in annotations], np.int64),
        classes=classes,
        describe_annotation=describe_annotation,
        documents=[page.document for page in pages],
        embedded_images=[page.embedded_image for page in pages],
        unconfirmed_page_indices=[index for index, page in enumerate(pages) if page.is_unconfirmed],
        rotations=np.array([annotation.rotation for annotation in annotations], np.float64),
        box_fields=build_box_fields(
            words=[annotation.words for annotation in annotations],
            crowd=[annotation.crowd for annotation in annotations],
            scores=[annotation.score for annotation in annotations],
        ),
        **dataset_fields,
    )


def drop_unclassified_boxes(pages: Sequence[RawPage], repairs: Counter[str]) -> None:
    """Drop boxes without a class. If no box has one, they are kept, so that validation rejects the file."""
    if not any(annotation.label for page in pages for annotation in page.annotations):
        return
    for page in pages:
        classified_annotations = [annotation for annotation in page.annotations if annotation.label]
        if dropped_count := len(page.annotations) - len(classified_annotations):
            repairs[RepairKind.UNCLASSIFIED_BOXES_DROPPED] += dropped_count
            page.annotations = classified_annotations
            page.is_unconfirmed = not classified_annotations


def read_pages(read_page: Callable[[Path], RawPage], paths: Sequence[Path]) -> list[RawPage]:
    pages = []
    with create_progress_bar("Reading annotations", len(paths), "pages") as progress_bar:
        for path in paths:
            pages.append(read_page(path))
            progress_bar.update()
    return pages
