"""The description of one page before it is rendered. Lengths are in pixels unless a name gives a unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple, TypedDict, Unpack

from layoutsynth.render.image_ops import Box
from layoutsynth.render.procedural.degradation_weights import DegradationWeights
from layoutsynth.render.slots import ALIGN_LEFT
from layoutsynth.render.typeset.canvas import Color
from layoutsynth.render.typeset.context import DrawContent

DEFAULT_LONG_SIDE_PIXELS = 1000
PAPER_ASPECT_RATIOS = (297 / 210, 11 / 8.5)  # A4 and US Letter.
BLACK = (0, 0, 0)


class RegionOptions(TypedDict, total=False):
    """The optional fields of `Region`."""

    draw: DrawContent
    font_scale: float
    font_category: str
    alignment: float
    style: Mapping[str, Any]
    is_labeled: bool
    is_rotated: bool
    is_inverted: bool


@dataclass(kw_only=True, eq=False)
class Region:
    """An area to fill with content. Its label is the bounding box of the ink that it receives."""

    kind: str
    box: Box
    draw: DrawContent | None = None  # Replaces the default function of `kind`.
    font_scale: float = 1  # Relative to the body font size of the page.
    font_category: str | None = None  # Replaces the body, heading and caption fonts.
    alignment: float = ALIGN_LEFT
    style: Mapping[str, Any] = field(default_factory=dict)  # Replaces fields of `PageStyle`.
    is_labeled: bool = True
    is_rotated: bool = False  # By 90 degrees counterclockwise.
    is_inverted: bool = False  # Light ink, for a region on a dark fill.


@dataclass(frozen=True, kw_only=True)
class Group:
    """A label around the rendered `children`, with an optional frame and fill."""

    kind: str
    children: Sequence[Region]
    padding: float = 0
    frame_thickness: float = 0
    fill_color: Color | None = None
    min_box: Box | None = None  # The group covers at least this box, such as the width of its column.


class Fill(NamedTuple):
    """An unlabeled rectangle of one color, behind all regions."""

    box: Box
    color: Color


@dataclass(kw_only=True)
class PagePlan:
    size: tuple[int, int]
    em: float  # The body font size.
    leading: float = 1.2  # The distance between baselines, in ems.
    body_font_category: str | None = None
    heading_font_category: str | None = None
    style: dict[str, Any] = field(default_factory=dict)  # Replaces fields of `PageStyle`.
    is_modern: bool = True  # False selects the conventions of letterpress printing.
    degradation_weights: DegradationWeights | None = None  # Replaces the weights of the family.
    regions: list[Region] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    fills: list[Fill] = field(default_factory=list)

    @property
    def line_pitch(self) -> float:
        return self.em * self.leading

    def compute_text_height(self, line_count: int, font_scale: float = 1) -> float:
        """Return the height of a box that holds `line_count` lines."""
        return font_scale * (self.em + (line_count - 1) * self.line_pitch)

    def add_region(self, kind: str, box: Box, **options: Unpack[RegionOptions]) -> Region:
        region = Region(kind=kind, box=box, **options)
        self.regions.append(region)
        return region

    def add_fill(self, box: Box, color: Color) -> None:
        self.fills.append(Fill(box, color))

    def add_horizontal_rule(
        self, x0: float, x1: float, y: float, thickness: float = 1, color: Color = BLACK
    ) -> None:
        self.add_fill((x0, y, x1, y + thickness), color)

    def add_vertical_rule(
        self, x: float, y0: float, y1: float, thickness: float = 1, color: Color = BLACK
    ) -> None:
        self.add_fill((x, y0, x + thickness, y1), color)

    def add_frame(self, box: Box, thickness: float = 1) -> None:
        self.fills += [Fill(edge, BLACK) for edge in compute_frame_edges(box, thickness)]


def compute_frame_edges(box: Box, thickness: float) -> list[Box]:
    """Return the four sides of a frame that lies inside `box`."""
    x0, y0, x1, y1 = box
    return [
        (x0, y0, x1, y0 + thickness),
        (x0, y1 - thickness, x1, y1),
        (x0, y0, x0 + thickness, y1),
        (x1 - thickness, y0, x1, y1),
    ]


def inset_box(box: Box, distance: float) -> Box:
    """Move each edge inward by `distance`, or outward if it is negative."""
    x0, y0, x1, y1 = box
    return x0 + distance, y0 + distance, x1 - distance, y1 - distance


def sample_page_size(
    rng: Random,
    is_landscape: bool,
    aspect_ratio: float | None = None,
    long_side: int = DEFAULT_LONG_SIDE_PIXELS,
) -> tuple[int, int]:
    """Return a width and a height. `aspect_ratio` is at least 1, and defaults to A4 or US Letter."""
    short_side = round(long_side / (aspect_ratio or rng.choice(PAPER_ASPECT_RATIOS)))
    return (long_side, short_side) if is_landscape else (short_side, long_side)
