"""The definition of a content kind."""

from dataclasses import dataclass

from layoutsynth.render.typeset.context import DrawContent


@dataclass(frozen=True, kw_only=True)
class ContentKind:
    name: str
    draw: DrawContent
    synonyms: str  # Space-separated class names, each in lowercase and without separators.
    # If several words of a class name match, the highest priority wins: "author list" is an author block.
    match_priority: int = 0
    is_image: bool = False
    is_group: bool = False  # A group encloses other regions; `draw` fills only one that has no children.
