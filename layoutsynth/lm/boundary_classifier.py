"""A classifier of whether a word continues the entity of the previous word, from their gap and spelling.

LayoutLM embeds each box separately and learns gaps slowly, so these log odds are added during decoding.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from layoutsynth.core.boxes import compute_centers
from layoutsynth.lm.choices import WordOrder
from layoutsynth.lm.data.pages import NO_ENTITY, WordPage
from layoutsynth.lm.data.reading_order import compute_word_heights

FEATURE_COUNT = 28
HIDDEN_SIZE = 64
STEP_COUNT = 2000
BATCH_SIZE = 256
LEARNING_RATE = 3e-3
MAX_TRAINING_PAGE_COUNT = 1000
LOG_ODDS_WEIGHT = 2  # each boundary also affects the log probabilities of two tags
MAX_WORD_GAP = 2  # in word heights; a wider gap starts a new line


class BoundaryClassifier(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            nn.Linear(FEATURE_COUNT, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, 1), nn.Flatten(0)
        )

    def fit(self, pages: Sequence[WordPage]) -> None:
        page_stride = 1 + len(pages) // MAX_TRAINING_PAGE_COUNT
        features, targets = _build_training_set(pages[::page_stride])
        if not len(targets):
            return
        optimizer = torch.optim.AdamW(self.parameters(), LEARNING_RATE, fused=True)
        for batch_indices in torch.randint(len(targets), (STEP_COUNT, BATCH_SIZE)):
            binary_cross_entropy_with_logits(self(features[batch_indices]), targets[batch_indices]).backward()
            optimizer.step()
            optimizer.zero_grad()

    def predict_log_odds(self, page: WordPage, word_indices: np.ndarray) -> np.ndarray:
        """Return, for each word but the first, the weighted log odds that it continues an entity."""
        features = torch.from_numpy(_compute_pair_features(page, word_indices)).to(next(self.parameters()))
        return LOG_ODDS_WEIGHT * self(features).float().numpy(force=True)


def _build_training_set(pages: Sequence[WordPage]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the features and targets of the consecutive word pairs that involve an entity."""
    features = []
    targets = []
    for page in pages:
        for word_order in WordOrder:
            word_indices = page.get_word_indices(word_order)
            previous_entities = page.entity_indices[word_indices[:-1]]
            next_entities = page.entity_indices[word_indices[1:]]
            involves_entity = (previous_entities != NO_ENTITY) | (next_entities != NO_ENTITY)
            features.append(_compute_pair_features(page, word_indices)[involves_entity])
            targets.append((previous_entities == next_entities)[involves_entity])
    return torch.from_numpy(np.concatenate(features)), torch.from_numpy(np.concatenate(targets)).float()


def _compute_pair_features(page: WordPage, word_indices: np.ndarray) -> np.ndarray:
    """Return a row for each pair of consecutive words. Stored weights depend on the column order."""
    if len(word_indices) < 2:
        return np.zeros((0, FEATURE_COUNT), np.float32)
    boxes = page.boxes[word_indices]
    x0, y0, x1, y1 = boxes.T
    heights = compute_word_heights(boxes)
    median_height = np.median(heights)
    gaps = x0[1:] - x1[:-1]
    vertical_offsets = np.diff(compute_centers(boxes)[:, 1])
    mean_heights = (heights[1:] + heights[:-1]) / 2
    moves_left = x0[1:] < x0[:-1]
    changes_row = abs(vertical_offsets) > mean_heights / 2
    is_line_break = moves_left | changes_row | (gaps > MAX_WORD_GAP * median_height)

    line_indices = np.cumsum([0, *is_line_break])
    line_lefts = x0[np.flatnonzero([True, *is_line_break])]
    line_rights = x1[np.flatnonzero([*is_line_break, True])]
    previous_line_left = line_lefts[line_indices[:-1]]
    next_line_right = line_rights[line_indices[1:]]
    lengths = [
        gaps,
        y0[1:] - y1[:-1],
        vertical_offsets,
        x0[1:] - previous_line_left,
        x1[:-1] - previous_line_left,
        next_line_right - x1[:-1],
        next_line_right - x0[1:],
        heights[:-1] - median_height,
        heights[1:] - median_height,
    ]
    scaled_lengths = np.arcsinh(2 * np.column_stack(lengths) / median_height)
    spellings = np.array([_compute_spelling_features(page.texts[index]) for index in word_indices])
    return np.column_stack([scaled_lengths, is_line_break, spellings[:-1], spellings[1:]]).astype(np.float32)


def _compute_spelling_features(text: str) -> list[bool]:
    return [
        text.endswith(":"),
        text.endswith("."),
        text.endswith(","),
        text.startswith("("),
        not any(map(str.isalnum, text)),
        text[0].isupper(),
        text.isupper(),
        text[0].islower(),
        text[0].isdigit(),
    ]
