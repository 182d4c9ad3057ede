"""Select the content of a region from its class and from the regions above and below it."""

from collections.abc import Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from layoutsynth.render.slots import Slot
from layoutsynth.render.typeset.content import headings, lists, text
from layoutsynth.render.typeset.content.registry import KINDS
from layoutsynth.render.typeset.context import DrawContent

MAX_NEIGHBOR_GAP_EMS = 2.3
MAX_SHORT_BLOCK_HEIGHT_EMS = (
    6  # A taller paragraph is never a table caption, a table note or an author block.
)


class Neighbor(NamedTuple):
    gap: float
    kind: str | None  # None if there is no region within `MAX_NEIGHBOR_GAP_EMS`.
    height: int


class ContentSelector:
    """Refines broad classes by position: without a caption class, a paragraph below a figure is a caption."""

    def __init__(self, slots: list[Slot], kinds_by_label: Sequence[str], em: float, rng: Random) -> None:
        self._slots = slots
        self._kinds_by_label = kinds_by_label
        self._em = em
        self._rng = rng

    def get_kind(self, slot: Slot) -> str:
        return self._kinds_by_label[slot.label]

    def has_class_for(self, *kinds: str) -> bool:
        """Return whether the dataset has a class for any of `kinds`."""
        return any(kind in self._kinds_by_label for kind in kinds)

    def find_neighbors(self, slot: Slot) -> tuple[Neighbor, Neighbor]:
        """Return the nearest region above `slot` and the nearest below it, among those in its column."""
        x0, y0, x1, y1 = slot.box
        above = below = Neighbor(gap=MAX_NEIGHBOR_GAP_EMS * self._em, kind=None, height=1)
        for other in self._slots:
            left, top, right, bottom = other.box
            if left >= x1 or right <= x0:
                continue
            if 0 <= y0 - bottom < above.gap:
                above = Neighbor(y0 - bottom, self.get_kind(other), bottom - top)
            if 0 <= top - y1 < below.gap:
                below = Neighbor(top - y1, self.get_kind(other), bottom - top)
        return above, below

    def is_rotated(self, slot: Slot) -> bool:
        """Return whether `slot` is text in a tall, narrow box, or a tall table beside such text."""
        if self.get_kind(slot) != "table":
            return self._is_narrow_text(slot)
        width, height = slot.size
        _, y0, _, y1 = slot.box
        slots_beside = [other for other in self._slots if other.box[1] < y1 and y0 < other.box[3]]
        return height > width and any(map(self._is_narrow_text, slots_beside))

    def select_content(self, slot: Slot, above: Neighbor, below: Neighbor) -> DrawContent:
        _, height = slot.size
        kind = self.get_kind(slot)
        match kind:
            case "paragraph":
                return self._select_paragraph_content(slot, above, below)
            case "caption" if above.kind != "figure" and "table" in (above.kind, below.kind):
                return text.draw_table_caption
            case "title" if not self.has_class_for("heading"):
                return headings.draw_heading
            case "list" if not self.has_class_for("reference") and "paragraph" not in (
                above.kind,
                below.kind,
            ):
                references_probability = height / (60 * self._em)
                return (
                    lists.draw_references if self._rng.random() < references_probability else lists.draw_list
                )
        return KINDS[kind].draw

    def _select_paragraph_content(self, slot: Slot, above: Neighbor, below: Neighbor) -> DrawContent:
        em = self._em
        width, height = slot.size
        is_short = height < MAX_SHORT_BLOCK_HEIGHT_EMS * em
        if not self.has_class_for("caption"):
            if above.kind == "figure":
                return text.draw_figure_caption
            if below.kind == "table" and is_short:
                return text.draw_table_caption
            if above.kind == "table" and is_short:
                return text.draw_table_note
        if not self.has_class_for("heading", "author"):
            if above.kind == "title" and above.height > 3 * em and is_short:
                return headings.draw_author_block
            if width < 14 * em and height > 2 * em:
                return text.draw_sidebar
        is_first = above.kind != "paragraph"
        return partial(
            text.draw_paragraph,
            is_first=is_first,
            is_last=below.kind != "paragraph",
            abuts_previous=not is_first and above.gap < 0.5 * em,
        )

    def _is_narrow_text(self, slot: Slot) -> bool:
        width, height = slot.size
        kind = self.get_kind(slot)
        is_text = kind != "table" and not KINDS[kind].is_image
        return is_text and 6 * width < height and width < 5 * self._em
