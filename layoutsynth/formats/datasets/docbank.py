"""DocBank: one line per token, on a 0-1000 grid. Adjacent tokens of one class are merged into a region."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from layoutsynth.core.boxes import (
    compute_areas,
    compute_enclosing_box,
    compute_pairwise_intersection,
    compute_sizes,
)
from layoutsynth.errors import InputError
from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.images.resolver import ImageResolver
from layoutsynth.formats.parsing import parse_floats, read_lines
from layoutsynth.formats.raw_dataset import RawAnnotation, RawDataset, RawPage, build_raw_dataset, read_pages
from layoutsynth.formats.repair import MAX_NORMALIZED_COORDINATE, sort_box_corners

GRID_SIZE = 1000
MAX_TOKENS_PER_PAGE = 20_000
FIELD_COUNT = 10
FIGURE_TOKEN = "##LTFigure##"
RULE_TOKEN = "##LTLine##"

# The maximum horizontal and vertical gap between tokens of one region, in median token heights.
DEFAULT_MAX_GAP = (1.2, 0.4)
MAX_GAP_BY_CLASS = {
    "table": (12, 1.3),
    "equation": (3, 0.5),
    "title": (3, 1.3),
    "author": (4, 0.8),
    "section": (2.5, 0.4),
    "list": (1.5, 0.9),
    "reference": (1.4, 0.9),
    "figure": (0, 0),
}
# These three are also in median token heights.
MAX_MATH_GLYPH_HEIGHT = 1.5
MAX_LINE_GAP = 1.5
DEFAULT_LINE_GAP = 0.2
MIN_LINE_WRAP_DISTANCE = 100  # in grid units, to the left of the previous token
MIN_CONTAINED_FRACTION = 0.8
CLUSTER_BATCH_SIZE = 256
CONTAINER_CLASSES = ("figure", "table", "equation", "caption")  # their content is often labeled paragraph
CAPTION_PREFIX_PATTERN = re.compile(r"fig|tab", re.IGNORECASE)
MATH_FONT_PATTERN = re.compile(r"EX\d|SY\d|txex|txsy|Math", re.IGNORECASE)  # boxes overlap the lines above


@dataclass(kw_only=True)
class _PageTokens:
    texts: list[str]
    fonts: list[str]
    labels: np.ndarray
    boxes: np.ndarray


@dataclass
class _TokenGroup:
    label: str
    token_indices: np.ndarray


def matches_format(path: Path, prefix: bytes) -> bool:
    return re.match(rb"\s*[^\t\n]*(\t *-?[\d.]+ *){4}(\t[^\t\n]*){4}\t *[A-Za-z]", prefix) is not None


def read_annotations(paths: Sequence[Path], resolver: ImageResolver) -> RawDataset:
    return build_raw_dataset(read_pages(_read_page, paths), grid_size=GRID_SIZE)


def _read_page(path: Path) -> RawPage:
    tokens = _read_tokens(path)
    heights = compute_sizes(tokens.boxes)[:, 1]
    text_heights = heights[(tokens.labels != "figure") & (heights > 0)]
    token_height = float(np.median(text_heights)) if len(text_heights) else 0.0
    _trim_math_glyphs(tokens, token_height)
    _relabel_caption_prefixes(tokens)
    groups = _merge_nested_groups(_group_tokens(tokens, token_height), tokens.boxes)
    groups.sort(key=lambda group: group.token_indices.min())
    paper_id_match = re.search(r"\.tar_(.+?)\.gz_", path.name)
    return RawPage(
        annotation_file=path,
        file_name=f"{path.stem}_ori.jpg",
        annotations=[_build_annotation(group, tokens) for group in groups],
        document=paper_id_match[1] if paper_id_match else None,
    )


def _read_tokens(path: Path) -> _PageTokens:
    texts = []
    fonts = []
    labels = []
    boxes = []
    for line_number, line in enumerate(read_lines(path, strip_characters=" \r"), 1):
        if not line.strip():
            continue
        location = f"{path}, line {line_number}"
        fields = line.rstrip().split("\t")
        if len(fields) != FIELD_COUNT:
            raise InputError(f"{location}: expected {FIELD_COUNT} tab-separated fields, found {len(fields)}")
        text, *coordinates, _red, _green, _blue, font, label = fields
        box = parse_floats(coordinates, location)
        if not all(abs(value) <= MAX_NORMALIZED_COORDINATE * GRID_SIZE for value in box):
            raise InputError(f"{location}: expected coordinates from 0 to {GRID_SIZE}, found {box}")
        # Outside tables, rules are strokes of plots and fractions, regardless of their label.
        if text != RULE_TOKEN or label.strip() == "table":
            texts.append(text)
            fonts.append(font.rpartition("+")[2])
            labels.append(label.strip())
            boxes.append(box)
    if len(texts) > MAX_TOKENS_PER_PAGE:
        raise InputError(
            f"{path} has {len(texts):,} tokens, which exceeds the limit of {MAX_TOKENS_PER_PAGE:,} per page"
        )
    return _PageTokens(
        texts=texts, fonts=fonts, labels=np.array(labels, str), boxes=sort_box_corners(np.array(boxes))
    )


def _trim_math_glyphs(tokens: _PageTokens, token_height: float) -> None:
    is_math = np.array([bool(MATH_FONT_PATTERN.search(font)) for font in tokens.fonts], bool)
    min_tops = tokens.boxes[is_math, 3] - MAX_MATH_GLYPH_HEIGHT * token_height
    tokens.boxes[is_math, 1] = np.maximum(tokens.boxes[is_math, 1], min_tops)


def _relabel_caption_prefixes(tokens: _PageTokens) -> None:
    """Add prefixes such as "Figure 3:", which DocBank labels as paragraph, to their captions."""
    labels = tokens.labels
    for index in np.flatnonzero((labels[2:] == "caption") & (labels[1:-1] == "paragraph")):
        if CAPTION_PREFIX_PATTERN.match(tokens.texts[index]):
            labels[index : index + 2] = "caption"


def _estimate_line_gap(boxes: np.ndarray, token_height: float) -> float:
    is_line_wrap = boxes[1:, 2] < boxes[:-1, 0] - MIN_LINE_WRAP_DISTANCE
    gaps = (boxes[1:, 1] - boxes[:-1, 3])[is_line_wrap]
    gaps = gaps[(gaps >= 0) & (gaps < MAX_LINE_GAP * token_height)]
    return float(np.median(gaps)) if len(gaps) else DEFAULT_LINE_GAP * token_height


def _group_tokens(tokens: _PageTokens, token_height: float) -> list[_TokenGroup]:
    line_gap = _estimate_line_gap(tokens.boxes, token_height)
    groups = []
    for label in np.unique(tokens.labels).tolist():
        class_indices = np.flatnonzero(tokens.labels == label)
        max_gap = token_height * np.array(MAX_GAP_BY_CLASS.get(label, DEFAULT_MAX_GAP))
        if label != "figure":
            max_gap[1] += line_gap
        components = _find_connected_components(tokens.boxes[class_indices], max_gap)
        groups += [_TokenGroup(label, class_indices[component]) for component in components]
    return groups


def _merge_nested_groups(groups: list[_TokenGroup], boxes: np.ndarray) -> list[_TokenGroup]:
    """Merge each group into a larger one that contains it and has the same class or a container class."""
    groups = sorted(
        groups, key=lambda group: -compute_areas(compute_enclosing_box(boxes[group.token_indices]))
    )
    group_boxes = np.array([compute_enclosing_box(boxes[group.token_indices]) for group in groups]).reshape(
        -1, 4
    )
    kept_indices: list[int] = []
    for index, group in enumerate(groups):
        intersections = compute_pairwise_intersection(group_boxes[[index]], group_boxes[kept_indices])[0]
        min_intersection = MIN_CONTAINED_FRACTION * compute_areas(group_boxes[index])
        containing_positions = np.flatnonzero((intersections >= min_intersection) & (intersections > 0))
        candidates = (groups[kept_indices[position]] for position in containing_positions)
        parent_classes = group.label, *CONTAINER_CLASSES
        parent = next((candidate for candidate in candidates if candidate.label in parent_classes), None)
        if parent is None:
            kept_indices.append(index)
        else:
            parent.token_indices = np.concatenate([parent.token_indices, group.token_indices])
    return [groups[index] for index in kept_indices]


def _find_connected_components(boxes: np.ndarray, max_gap: np.ndarray) -> list[np.ndarray]:
    """Return the index sets of boxes linked by gaps of at most `max_gap` (x, y), by breadth-first search."""
    unvisited = np.arange(len(boxes))
    components = []
    while len(unvisited):
        component = unvisited[:1]
        unvisited = unvisited[1:]
        expanded_count = 0
        while expanded_count < len(component) and len(unvisited):
            frontier = boxes[component[expanded_count : expanded_count + CLUSTER_BATCH_SIZE], None]
            expanded_count += len(frontier)
            gaps = np.maximum(
                boxes[unvisited, :2] - frontier[..., 2:], frontier[..., :2] - boxes[unvisited, 2:]
            )
            is_adjacent = (gaps <= max_gap).all(axis=2).any(axis=0)
            component = np.concatenate([component, unvisited[is_adjacent]])
            unvisited = unvisited[~is_adjacent]
        components.append(component)
    return components


def _build_annotation(group: _TokenGroup, tokens: _PageTokens) -> RawAnnotation:
    indices = np.sort(group.token_indices)
    boxes = tokens.boxes[indices]
    words = [
        (tokens.texts[index], x0, y0, x1, y1)
        for index, (x0, y0, x1, y1) in zip(indices, boxes.tolist(), strict=True)
        if tokens.texts[index] not in (FIGURE_TOKEN, RULE_TOKEN)
    ]
    box = tuple(compute_enclosing_box(boxes).tolist())
    return RawAnnotation(label=group.label, box=box, location=f"token {indices[0] + 1}", words=words)


FORMAT = DatasetFormat(
    title="DocBank tokens",
    suffixes=(".txt",),
    file_scope=FileScope.PAGE,
    matches_format=matches_format,
    read=read_annotations,
)
