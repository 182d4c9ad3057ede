"""Construction of the optional per-box arrays of a `Corpus`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from layoutsynth.core.corpus import CropSource, Word


def build_box_fields(
    *,
    crowd: Sequence[int | None] = (),
    scores: Sequence[float | None] = (),
    words: Sequence[list[Word] | None] = (),
    sources: Sequence[CropSource | None] = (),
) -> dict[str, Any]:
    """Return an array for each field that at least one box has. `None` marks a box without a value."""
    arrays: dict[str, np.ndarray] = {}
    if any(crowd):
        arrays["crowd"] = np.fromiter(crowd, bool, len(crowd))
    if _has_values(scores):
        arrays["scores"] = np.fromiter(scores, float, len(scores))
    if _has_values(words):
        arrays["words"] = np.fromiter(words, object, len(words))
    if _has_values(sources):
        arrays["sources"] = np.fromiter(sources, object, len(sources))
    return arrays


def _has_values(values: Sequence[object]) -> bool:
    return values.count(None) < len(values)
