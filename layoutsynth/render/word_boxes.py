"""The words of a region, stored as arrays for fast geometric transforms."""

from typing import NamedTuple

import numpy as np

from layoutsynth.core.corpus import Word
from layoutsynth.render.image_ops import Box


class WordBoxes(NamedTuple):
    texts: np.ndarray  # (N,) object
    boxes: np.ndarray  # (N, 4)

    @classmethod
    def from_words(cls, words: list[Word]) -> "WordBoxes":
        texts = np.array([word[0] for word in words], dtype=object)
        boxes = np.array([word[1:] for word in words], dtype=np.float64).reshape(-1, 4)
        return cls(texts, boxes)

    @classmethod
    def concatenate(cls, parts: list["WordBoxes"]) -> "WordBoxes":
        texts = np.concatenate([part.texts for part in parts])
        boxes = np.concatenate([part.boxes for part in parts])
        return cls(texts, boxes)

    def filter(self, mask: np.ndarray) -> "WordBoxes":
        return WordBoxes(self.texts[mask], self.boxes[mask])

    def transform(self, x: float, y: float, scale_x: float = 1, scale_y: float = 1) -> "WordBoxes":
        """Return the boxes scaled about the origin, then translated by `(x, y)`."""
        return WordBoxes(self.texts, self.boxes * (scale_x, scale_y, scale_x, scale_y) + (x, y, x, y))

    def to_words(self, bounds: Box) -> list[Word]:
        """Return the words clipped to `bounds`, omitting those whose box becomes empty."""
        x0, y0, x1, y1 = bounds
        boxes = self.boxes.clip((x0, y0, x0, y0), (x1, y1, x1, y1)).round(2)
        has_area = (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
        return list(zip(self.texts[has_area].tolist(), *boxes[has_area].T.tolist(), strict=True))
