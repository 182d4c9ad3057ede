"""Conversion of a `RawDataset` to a `Corpus`, with the validation and repairs that all formats share."""

from collections import Counter
from typing import Any

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_centers, compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.ragged import counts_to_offsets
from layoutsynth.errors import InputError
from layoutsynth.formats.class_mapping import DROPPED_LABEL, ClassMapping
from layoutsynth.formats.images.decoding import EncodedImage
from layoutsynth.formats.images.validation import ImageValidationReport
from layoutsynth.formats.limits import COORDINATE_DECIMALS, MAX_BOXES_PER_PAGE, check_pixel_count
from layoutsynth.formats.raw_dataset import RawDataset
from layoutsynth.formats.repair_kinds import RepairKind

CLIP_TOLERANCE_PIXELS = 0.02  # a smaller overshoot is a rounding error, and is not counted as a repair
ASSUMED_PAGE_SIDE_PIXELS = 1000
MAX_NORMALIZED_COORDINATE = 2  # above 1, because boxes may extend beyond the page
# If both limits are exceeded, the boxes and the page sizes are in different units.
MAX_OFF_PAGE_BOX_COUNT = 5
MAX_OFF_PAGE_BOX_FRACTION = 0.25
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


def repair_dataset(
    raw: RawDataset, class_mapping: ClassMapping, origin: str, assume_sizes: bool = False
) -> Corpus:
    """Validate and repair `raw`, whose `images` must be set. Boxes keep their order within each page."""
    assert raw.images is not None
    repairs = raw.repairs.copy()
    page_count = len(raw.file_names)
    _check_box_counts(raw)
    sizes = _resolve_page_sizes(raw, origin, assume_sizes, repairs)
    boxes = _repair_boxes(raw, sizes, repairs)
    _check_class_names(raw)
    labels = class_mapping.get_labels(raw.classes)[raw.labels]

    has_area = compute_areas(boxes) > 0
    is_valid = has_area & (labels != DROPPED_LABEL)
    is_crowd = raw.box_fields.get("crowd", np.zeros(len(boxes), bool))
    is_duplicate = is_valid & _find_duplicate_rows([raw.box_page_indices, labels, is_crowd, *boxes.T])
    kept_indices = np.flatnonzero(is_valid & ~is_duplicate)
    kept_indices = kept_indices[np.argsort(raw.box_page_indices[kept_indices], kind="stable")]
    nonempty_box_counts = np.bincount(raw.box_page_indices[has_area], minlength=page_count)
    repairs[RepairKind.CLASS_NAMES_NORMALIZED] += class_mapping.count_normalized_names(raw.classes)
    repairs[RepairKind.EMPTY_BOXES_DROPPED] += int((~has_area).sum())
    repairs[RepairKind.DUPLICATE_BOXES_DROPPED] += int(is_duplicate.sum())
    repairs[RepairKind.CROWD_REGIONS_KEPT] += int(is_crowd[kept_indices].sum())
    repairs[RepairKind.EMPTY_PAGES_KEPT] += int(((nonempty_box_counts == 0) & raw.get_page_mask()).sum())

    box_page_indices = raw.box_page_indices[kept_indices]
    optional_fields: dict[str, Any] = {name: values[kept_indices] for name, values in raw.box_fields.items()}
    if raw.grid_size and "words" in optional_fields:
        _scale_words(optional_fields["words"], sizes[box_page_indices] / raw.grid_size)
    for name, values in raw.page_fields.items():
        if any(values):
            optional_fields[name] = list(map(class_mapping.rename_page_metadata, values))
    layouts = Layouts(
        boxes=boxes[kept_indices],
        labels=labels[kept_indices],
        offsets=counts_to_offsets(np.bincount(box_page_indices, minlength=page_count)),
        sizes=sizes,
        classes=class_mapping.names,
    )
    return Corpus(
        layouts=layouts,
        file_names=raw.file_names,
        documents=raw.documents or [None] * page_count,
        images=raw.images,
        origin=origin,
        repairs=+repairs,  # without zero counts
        **optional_fields,
    )


def _describe_page(raw: RawDataset, page_index: int) -> str:
    return f"{raw.annotation_files[page_index]}: the page {raw.file_names[page_index]}"


def _reject_boxes(raw: RawDataset, box_indices: np.ndarray, message: str) -> None:
    """Raise `InputError` for the first of `box_indices`, if there is any."""
    if len(box_indices):
        raise InputError(f"{raw.describe_annotation(box_indices[0])}: {message}")


def _check_box_counts(raw: RawDataset) -> None:
    box_counts = np.bincount(raw.box_page_indices, minlength=1)
    if box_counts.max() > MAX_BOXES_PER_PAGE:
        raise InputError(
            f"{_describe_page(raw, int(box_counts.argmax()))} has {box_counts.max():,} boxes, "
            f"which exceeds the limit of {MAX_BOXES_PER_PAGE:,} per page"
        )


def _check_class_names(raw: RawDataset) -> None:
    unnamed_labels = [label for label, name in enumerate(raw.classes) if not name.strip()]
    _reject_boxes(raw, np.flatnonzero(np.isin(raw.labels, unnamed_labels)), "the box has no class name")


def _resolve_page_sizes(
    raw: RawDataset, origin: str, assume_sizes: bool, repairs: Counter[str]
) -> np.ndarray:
    """Return the declared page sizes, completed with the image sizes."""
    assert raw.images is not None
    sizes = raw.sizes.round()
    is_valid = (np.isfinite(sizes) & (sizes >= 0)).all(axis=1)
    if not is_valid.all():
        page_index = int(is_valid.argmin())
        raise InputError(
            f"{_describe_page(raw, page_index)} has the size {sizes[page_index].tolist()}; expected pixels"
        )
    is_size_missing = (sizes == 0).any(axis=1)
    if is_size_missing.any():
        sizes[is_size_missing] = _estimate_page_sizes(raw)[is_size_missing]
    imageless_pages = []
    read_errors = []
    for page_index in np.flatnonzero(is_size_missing & raw.get_page_mask()).tolist():
        image = raw.images[page_index]
        if isinstance(image, EncodedImage):
            try:
                sizes[page_index] = image.read_header().size
            except InputError as error:
                read_errors.append(str(error))
        else:
            imageless_pages.append(page_index)

    are_sizes_required = (
        len(imageless_pages) == len(sizes) or np.isin(raw.box_page_indices, imageless_pages).any()
    )
    are_estimates_allowed = raw.estimate_sizes or assume_sizes
    if read_errors or (imageless_pages and are_sizes_required and not are_estimates_allowed):
        missing_names = [raw.file_names[page_index] for page_index in imageless_pages]
        errors = ImageValidationReport(missing=missing_names, unreadable=read_errors).format_errors()
        raise InputError(f"{origin} declares no page sizes, so its images are required.\n{errors}")
    repairs[RepairKind.PAGE_SIZES_ASSUMED] += len(imageless_pages)
    if len(sizes):
        largest_page = int(sizes.prod(axis=1).argmax())
        width, height = sizes[largest_page]
        check_pixel_count(width, height, _describe_page(raw, largest_page))
    return sizes.astype(np.int64)


def _estimate_page_sizes(raw: RawDataset) -> np.ndarray:
    """Return the extent of each page's boxes with symmetric margins, or a square if it has none in pixels."""
    sizes = np.full((len(raw.file_names), 2), float(ASSUMED_PAGE_SIDE_PIXELS))
    if raw.grid_size:
        return sizes
    boxes = sort_box_corners(np.nan_to_num(raw.boxes, posinf=0, neginf=0)).clip(min=0)
    top_left = np.full_like(sizes, np.inf)
    bottom_right = np.zeros_like(sizes)
    np.minimum.at(top_left, raw.box_page_indices, boxes[:, :2])
    np.maximum.at(bottom_right, raw.box_page_indices, boxes[:, 2:])
    return np.where(bottom_right > 0, np.ceil(top_left + bottom_right), sizes)


def _repair_boxes(raw: RawDataset, sizes: np.ndarray, repairs: Counter[str]) -> np.ndarray:
    """Return axis-aligned boxes in pixels, with ordered corners, clipped to the page."""
    rotations = np.zeros(len(raw.boxes)) if raw.rotations is None else raw.rotations
    nonfinite_indices = np.flatnonzero(~np.isfinite(raw.boxes.sum(axis=1) + rotations))
    _reject_boxes(raw, nonfinite_indices, "the box contains NaN or infinity; correct or remove it")
    max_coordinates = np.tile(sizes, 2).astype(np.float64)[raw.box_page_indices]
    boxes = raw.boxes * max_coordinates / raw.grid_size if raw.grid_size else raw.boxes.copy()

    inverted_indices = np.flatnonzero((boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1]))
    boxes[inverted_indices] = sort_box_corners(boxes[inverted_indices])
    repairs[RepairKind.INVERTED_BOXES_FLIPPED] += len(inverted_indices)
    if not raw.grid_size:
        _reject_normalized_coordinates(raw, boxes)

    rotated_indices = np.flatnonzero(rotations)
    boxes[rotated_indices] = _enclose_rotated_boxes(boxes[rotated_indices], rotations[rotated_indices])
    repairs[RepairKind.ROTATED_BOXES_ENCLOSED] += len(rotated_indices)

    is_outside = (boxes < -CLIP_TOLERANCE_PIXELS) | (boxes > max_coordinates + CLIP_TOLERANCE_PIXELS)
    clipped_indices = np.flatnonzero(is_outside.any(axis=1))
    unclipped_areas = compute_areas(boxes[clipped_indices])
    boxes.clip(0, max_coordinates, out=boxes)
    boxes.round(COORDINATE_DECIMALS, out=boxes)
    repairs[RepairKind.BOXES_CLIPPED] += len(clipped_indices)

    off_page_indices = clipped_indices[compute_areas(boxes[clipped_indices]) < unclipped_areas / 2]
    if len(off_page_indices) > max(MAX_OFF_PAGE_BOX_COUNT, MAX_OFF_PAGE_BOX_FRACTION * len(boxes)):
        raise InputError(
            f"{raw.describe_annotation(off_page_indices[0])}: {len(off_page_indices):,} of "
            f"{len(boxes):,} boxes, including this one, lie mostly outside their page; "
            "use the same units for boxes and page sizes"
        )
    return boxes


def sort_box_corners(boxes: np.ndarray) -> np.ndarray:
    """Return `boxes` with `x0 <= x1` and `y0 <= y1`."""
    return np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)


def _enclose_rotated_boxes(boxes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Return the axis-aligned bounding boxes of `boxes` after rotation about their centers."""
    radians = np.radians(degrees)[:, None]
    sizes = compute_sizes(boxes)
    centers = compute_centers(boxes)
    half_sizes = (sizes * abs(np.cos(radians)) + sizes[:, ::-1] * abs(np.sin(radians))) / 2
    return np.hstack([centers - half_sizes, centers + half_sizes])


def _reject_normalized_coordinates(raw: RawDataset, boxes: np.ndarray) -> None:
    """Reject a page whose boxes all have coordinates in the normalized range, some of them fractional."""
    small_indices = np.flatnonzero((boxes[:, 2:] <= MAX_NORMALIZED_COORDINATE).all(axis=1))
    small_boxes = boxes[small_indices]
    small_box_pages = raw.box_page_indices[small_indices]
    page_indices, small_box_counts = np.unique(small_box_pages, return_counts=True)
    suspect_pages = page_indices[small_box_counts == np.bincount(raw.box_page_indices)[page_indices]]
    is_fractional = (small_boxes % 1 != 0).any(axis=1) & (compute_areas(small_boxes) > 0)
    _reject_boxes(
        raw,
        small_indices[is_fractional & np.isin(small_box_pages, suspect_pages)],
        "the boxes of this page have normalized (0-1) coordinates, but the format uses pixels; "
        "multiply them by the page width and height",
    )


def _find_duplicate_rows(columns: list[np.ndarray]) -> np.ndarray:
    """Return a mask of the rows that equal an earlier row. Only rows with equal hashes are compared."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= (column + 0.0).view(np.uint64)  # adding 0.0 casts to float64 and normalizes -0.0
        hashes ^= hashes >> np.uint64(32)
        hashes *= HASH_MULTIPLIER
    sorted_hashes = np.sort(hashes)
    colliding_hashes = sorted_hashes[1:][sorted_hashes[1:] == sorted_hashes[:-1]]
    is_duplicate = np.isin(hashes, colliding_hashes)
    candidate_indices = np.flatnonzero(is_duplicate)
    candidate_rows = np.column_stack([column[candidate_indices] + 0.0 for column in columns])
    _, first_occurrences = np.unique(candidate_rows, axis=0, return_index=True)
    is_duplicate[candidate_indices[first_occurrences]] = False
    return is_duplicate


def _scale_words(words: np.ndarray, scales: np.ndarray) -> None:
    for box_index, (x_scale, y_scale) in enumerate(scales.tolist()):
        if words[box_index]:
            words[box_index] = [
                (
                    text,
                    round(x0 * x_scale, 2),
                    round(y0 * y_scale, 2),
                    round(x1 * x_scale, 2),
                    round(y1 * y_scale, 2),
                )
                for text, x0, y0, x1, y1 in words[box_index]
            ]
