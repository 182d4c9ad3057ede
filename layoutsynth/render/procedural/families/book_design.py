"""The conventions that the pages of one book share."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from layoutsynth.render.procedural.book_text import FontStyle


class FolioPosition(Enum):
    TOP_OUTER = auto()
    TOP_CENTER = auto()
    BOTTOM_OUTER = auto()
    BOTTOM_CENTER = auto()


class BookElement(Enum):
    PARAGRAPH = auto()
    SECTION = auto()
    VERSE = auto()
    QUOTATION = auto()
    PICTURE = auto()
    WRAPPED_PICTURE = auto()
    LIST = auto()
    TABLE = auto()
    EQUATION = auto()
    ORNAMENT = auto()


@dataclass(frozen=True, kw_only=True)
class BookDesign:
    column_count: int
    element_weights: Mapping[BookElement, float]
    picture_kinds: tuple[str, ...]
    mean_paragraph_line_count: float
    paragraph_gap_ems: float
    folio_position: FolioPosition
    heading_alignment: float
    heading_style: FontStyle
    footnote_probability: float
    drop_capital_probability: float
    has_marginal_notes: bool
    has_catchword: bool
    signature_mark_probability: float
