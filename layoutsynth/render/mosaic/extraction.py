"""Extraction of crops and backgrounds from source pages, with the table rows that index them."""

import zlib
from typing import NamedTuple

import msgspec
import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_pairwise_intersection, compute_sizes
from layoutsynth.core.corpus import Corpus, Word
from layoutsynth.core.ink import compute_unlabeled_ink_fraction, detect_ink
from layoutsynth.core.nesting import compute_containment
from layoutsynth.render.image_ops import (
    WHITE,
    compute_ink_mask,
    crop_view,
    drop_redundant_channels,
    round_outward,
)
from layoutsynth.render.mosaic.background import separate_foreground
from layoutsynth.render.mosaic.features import (
    compute_layout_features,
    compute_occupancy_features,
    compute_style_features,
)
from layoutsynth.render.mosaic.line_detection import LineStatistics, detect_lines
from layoutsynth.render.mosaic.records import (
    CROP_ROW_DTYPE,
    PAGE_ROW_DTYPE,
    BackgroundTexture,
    Crop,
    CropType,
    NestedBox,
    PackedImage,
    PageBackground,
    encode_class_set,
)
from layoutsynth.render.mosaic.segmentation import MIN_ERASED_OVERLAP_FRACTION, InkSegmenter, Segment
from layoutsynth.render.mosaic.unlabeled_content import (
    MIN_SUBSTANTIAL_INK_FRACTION,
    extract_unlabeled_content,
    is_dense_page,
)
from layoutsynth.render.mosaic.unlabeled_marks import find_marks, pop_rule_above
from layoutsynth.render.region import RenderedRegion

# `_GLYPHS` means multiples of the page's typical glyph height.
DEFAULT_LINE_PITCH_GLYPHS = 2.2
MIN_IMAGE_HEIGHT_GLYPHS = 9
MAX_TEXT_LINE_HEIGHT_GLYPHS = 4.5
MIN_PARAGRAPH_LINE_COUNT = 2
MIN_PARAGRAPH_FILL_FRACTION = 0.7
MIN_TABLE_RULE_COUNT = 2
MIN_TABLE_ROW_COUNT = 4
MIN_UNRULED_ROW_COUNT = 6


class ExtractedCrops(NamedTuple):
    records: bytearray
    crop_table: np.ndarray  # CROP_ROW_DTYPE
    page_table: np.ndarray  # PAGE_ROW_DTYPE


class IndexedRecord[Record](NamedTuple):
    record: Record
    row: np.ndarray  # zero-dimensional and structured


def extract_crops(source: Corpus, labels: set[int], plain_mosaic: bool) -> ExtractedCrops:
    """Extract each page's background and its crops of `labels`. `plain_mosaic` keeps pixels unmodified."""
    records = bytearray()
    encoder = msgspec.msgpack.Encoder()

    def append_record(record: Crop | PageBackground, row: np.ndarray) -> np.ndarray:
        start = len(records)
        encoder.encode_into(record, records, -1)
        row["byte_range"] = start, len(records)
        return row

    crop_rows = []
    page_rows = []
    for page_index in range(len(source)):
        crops, background = _extract_page(source.take([page_index]), labels, plain_mosaic)
        crop_rows += [append_record(crop.record, crop.row) for crop in crops]
        page_rows.append(append_record(background.record, background.row))
    return ExtractedCrops(records, np.array(crop_rows, CROP_ROW_DTYPE), np.array(page_rows, PAGE_ROW_DTYPE))


def _extract_page(
    page: Corpus, labels: set[int], plain_mosaic: bool
) -> tuple[list[IndexedRecord[Crop]], IndexedRecord[PageBackground]]:
    """Return the crops and the background of the only page of `page`."""
    width, height = page.layouts.sizes[0].tolist()
    boxes = page.layouts.boxes.clip(0, (width, height) * 2)
    pixels = drop_redundant_channels(page.load_image(0))
    is_dense = is_dense_page(detect_ink(pixels), boxes)
    ink, texture = (
        (pixels, BackgroundTexture()) if plain_mosaic else separate_foreground(pixels, boxes, is_dense)
    )
    segmenter = InkSegmenter(ink, boxes)
    marks = [] if plain_mosaic else find_marks(ink, boxes, segmenter.glyph_height)

    is_requested = np.isin(page.layouts.labels, list(labels)) & ~page.get_box_field("crowd")
    is_requested &= compute_sizes(boxes).min(axis=1) >= 1
    is_inside = compute_containment(boxes) & is_requested & is_requested[:, None] & (not plain_mosaic)
    crops = []
    for box_index in np.flatnonzero(is_requested).tolist():
        box = boxes[box_index]
        segment = _extract_segment(segmenter, boxes, box_index, is_inside, plain_mosaic)
        if crop := _extract_crop(page, box_index, box, segment, segmenter.glyph_height):
            crop.record.rule = pop_rule_above(marks, box, boxes[:, 1].min(), segmenter.glyph_height)
            nested_indices = np.flatnonzero(is_inside[:, box_index]).tolist()
            crop.record.nested_boxes = [
                _extract_nested_box(page, index, box, segment.origin) for index in nested_indices
            ]
            crop.row["nested_classes"] = encode_class_set(page.layouts.labels[nested_indices].tolist())
            crop.row["is_nested"] = is_inside[box_index].any()
            crops.append(crop)

    unlabeled_ink_fraction = 0.0 if plain_mosaic else compute_unlabeled_ink_fraction(pixels, boxes)
    content = None
    if unlabeled_ink_fraction >= MIN_SUBSTANTIAL_INK_FRACTION:
        unassigned_ink = segmenter.extract_unassigned_ink()
        if not is_dense:
            _erase_rules(unassigned_ink, [crop.record for crop in crops])
        content = extract_unlabeled_content(unassigned_ink, boxes, is_dense)

    background = PageBackground(
        size=(width, height),
        texture=texture,
        marks=marks,
        content=content,
        glyph_height=segmenter.glyph_height,
        line_pitch=_estimate_line_pitch(crops, segmenter.glyph_height),
    )
    page_row = np.zeros((), PAGE_ROW_DTYPE)
    page_row["layout_features"] = compute_layout_features(boxes, (width, height))
    page_row["occupancy_features"] = compute_occupancy_features(boxes, (width, height))
    page_row["unlabeled_ink_fraction"] = unlabeled_ink_fraction
    page_row["is_dense"] = content is not None and content.is_dense
    style_features = compute_style_features(background, segmenter.ink_density)
    document_hash = zlib.crc32(ascii(page.documents[0] or page.file_names[0]).encode())
    for row in (page_row, *(crop.row for crop in crops)):
        row["style_features"] = style_features
        row["document_hash"] = document_hash
    return crops, IndexedRecord(background, page_row)


def _erase_rules(ink: np.ndarray, crops: list[Crop]) -> None:
    """Erase the rules that are stored with `crops`, because those move with their regions."""
    for crop in crops:
        if crop.rule:
            crop_view(ink, round_outward(np.add(crop.rule.rect, crop.page_box[:2] * 2)))[:] = WHITE


def _extract_segment(
    segmenter: InkSegmenter, boxes: np.ndarray, box_index: int, is_inside: np.ndarray, plain_mosaic: bool
) -> Segment:
    """Return the pixels of a box. Those of a container or a nested box are shared, and so not erased."""
    if plain_mosaic:
        return segmenter.extract_box(box_index)
    is_related = is_inside[box_index] | is_inside[:, box_index]
    if not is_related.any():
        return segmenter.extract_assigned_ink(box_index)
    is_related[box_index] = True
    areas = compute_areas(boxes).clip(min=1)
    intersections = compute_pairwise_intersection(boxes[[box_index]], boxes)[0]
    is_overlapping = intersections > MIN_ERASED_OVERLAP_FRACTION * np.minimum(areas, areas[box_index])
    has_overlap = bool((is_overlapping & ~is_related).any())
    return segmenter.extract_box(box_index)._replace(has_erased_region=has_overlap)


def _extract_nested_box(
    page: Corpus, box_index: int, container_box: np.ndarray, origin: tuple[int, int]
) -> NestedBox:
    page_box = page.layouts.boxes[box_index]
    box = page_box.clip(np.tile(container_box[:2], 2), np.tile(container_box[2:], 2)) - origin * 2
    return NestedBox(
        label=int(page.layouts.labels[box_index]),
        box=tuple(box.tolist()),
        page_box=tuple(page_box.tolist()),
        words=_encode_words(page.get_box_field("words")[box_index], *origin),
    )


def _extract_crop(
    page: Corpus, box_index: int, clipped_box: np.ndarray, segment: Segment, glyph_height: float
) -> IndexedRecord[Crop] | None:
    """Return the crop of one box, without its rule, nesting and page columns, or None if it has no ink."""
    pixels = drop_redundant_channels(segment.pixels)
    ink_mask = compute_ink_mask(pixels)
    if not ink_mask.any():
        return None
    lines = detect_lines(ink_mask, glyph_height)
    crop_type = _classify_crop(lines, glyph_height)
    x, y = segment.origin
    box = tuple((clipped_box - (x, y, x, y)).tolist())
    crop = Crop(
        image=PackedImage.from_pixels(pixels),
        box=box,
        padding=RenderedRegion(pixels, box).compute_padding(),
        line_boundaries=lines.boundaries if crop_type in (CropType.ROWS, CropType.PARAGRAPH) else [],
        glyph_height=glyph_height,
        page_width=int(page.layouts.sizes[0, 0]),
        file_name=page.file_names[0],
        page_box=tuple(page.layouts.boxes[box_index].tolist()),
        rule=None,
        words=_encode_words(page.get_box_field("words")[box_index], x, y),
        nested_boxes=[],
    )
    row = np.zeros((), CROP_ROW_DTYPE)
    row["label"] = page.layouts.labels[box_index]
    row["crop_type"] = crop_type
    row["fill_fraction"] = lines.fill_fraction
    row["rule_count"] = lines.rule_count
    row["hanging_indent_fraction"] = lines.hanging_indent_fraction
    row["line_count"] = lines.line_count
    row["max_line_height"] = lines.max_line_height / glyph_height
    row["ink_fraction"] = ink_mask.mean()
    row["has_erased_region"] = segment.has_erased_region
    row["has_color"] = pixels.ndim == 3
    row["size"] = np.divide(pixels.shape[1::-1], crop.page_width)
    row["top"] = y / crop.page_width
    row["padding"] = np.divide(crop.padding, crop.page_width)
    return IndexedRecord(crop, row)


def _classify_crop(lines: LineStatistics, glyph_height: float) -> CropType:
    if lines.max_line_height > MIN_IMAGE_HEIGHT_GLYPHS * glyph_height:
        return CropType.IMAGE
    if lines.max_line_height >= MAX_TEXT_LINE_HEIGHT_GLYPHS * glyph_height or not lines.has_regular_pitch:
        return CropType.INDIVISIBLE
    if lines.rule_count >= MIN_TABLE_RULE_COUNT:
        return CropType.ROWS if lines.line_count >= MIN_TABLE_ROW_COUNT else CropType.INDIVISIBLE
    if lines.line_count >= MIN_PARAGRAPH_LINE_COUNT and lines.fill_fraction > MIN_PARAGRAPH_FILL_FRACTION:
        return CropType.PARAGRAPH
    return CropType.ROWS if lines.line_count >= MIN_UNRULED_ROW_COUNT else CropType.INDIVISIBLE


def _estimate_line_pitch(crops: list[IndexedRecord[Crop]], glyph_height: float) -> float:
    """Return the median distance between the lines of paragraphs, in pixels."""
    paragraphs = [crop.record for crop in crops if crop.row["crop_type"] == CropType.PARAGRAPH]
    pitches = [pitch for crop in paragraphs for pitch in np.diff(crop.line_boundaries[1:-1]).tolist()]
    return float(np.median(pitches)) if pitches else DEFAULT_LINE_PITCH_GLYPHS * glyph_height


def _encode_words(words: list[Word] | None, x: int, y: int) -> msgspec.Raw:
    """Encode `words` with coordinates relative to `(x, y)`."""
    if words is not None:
        words = [
            (text, float(x0 - x), float(y0 - y), float(x1 - x), float(y1 - y))
            for text, x0, y0, x1, y1 in words
        ]
    return msgspec.Raw(msgspec.msgpack.encode(words))
