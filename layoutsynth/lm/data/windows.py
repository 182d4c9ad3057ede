"""Tokenization of pages into overlapping windows that fit the network's maximum sequence length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from layoutsynth.core.ragged import counts_to_offsets, take_rows
from layoutsynth.lm.data.pages import GRID_SIZE, WordPage

OVERLAP_FRACTION = 0.2  # of a window
MAX_TOKENS_PER_WORD = 64
MAX_CHARACTERS_PER_WORD = 8 * MAX_TOKENS_PER_WORD
SPECIAL_TOKEN_COUNT = 2  # [CLS] and [SEP]
CLS_BOX = [0] * 4
SEP_BOX = [GRID_SIZE] * 4
NO_WORD = -1


class WindowSpan(NamedTuple):
    """The token range of a window within its page."""

    start: int
    stop: int
    primary_range: range  # the tokens for which this window has the most context; these ranges tile the page


@dataclass(frozen=True, kw_only=True)
class Window:
    """One input sequence, including [CLS] and [SEP]. Each array has one row per token."""

    token_ids: np.ndarray
    boxes: np.ndarray  # grid coordinates
    word_positions: np.ndarray  # for a word's first token, its position in the word order; otherwise NO_WORD
    is_primary: np.ndarray  # whether the token is in the span's `primary_range`

    @property
    def is_word_start(self) -> np.ndarray:
        return self.word_positions != NO_WORD

    @property
    def starting_word_positions(self) -> np.ndarray:
        """The positions in the word order of the words whose first token is in this window."""
        return self.word_positions[self.is_word_start]


@dataclass(frozen=True)
class PageTokens:
    """The tokens of a page, as a ragged array with one row per word."""

    token_ids: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class WindowTokenizer:
    tokenizer: PreTrainedTokenizerBase
    max_tokens: int  # per window, without [CLS] and [SEP]

    def tokenize_pages(self, pages: Sequence[WordPage]) -> list[PageTokens]:
        """Return the tokens of each page. Each distinct word is tokenized only once."""
        row_by_text: dict[str, int] = {}
        rows_by_page = [
            [row_by_text.setdefault(text, len(row_by_text)) for text in page.texts] for page in pages
        ]
        ids_by_row = self._tokenize_words(list(row_by_text))
        token_ids = np.fromiter(chain.from_iterable(ids_by_row), np.int32)
        offsets = counts_to_offsets([len(ids) for ids in ids_by_row])
        selections = (take_rows(offsets, rows) for rows in rows_by_page)
        return [PageTokens(token_ids[indices], page_offsets) for indices, page_offsets in selections]

    def compute_spans(self, tokens: PageTokens) -> list[WindowSpan]:
        """Return the fewest spans that cover `tokens`. They have equal lengths, which minimizes padding."""
        token_count = len(tokens.token_ids)
        half_overlap = round(OVERLAP_FRACTION * self.max_tokens / 2)
        overlap = 2 * half_overlap
        span_count = max(1, math.ceil((token_count - overlap) / (self.max_tokens - overlap)))
        starts = [round(index * (token_count - overlap) / span_count) for index in range(span_count + 1)]
        boundaries = [0, *(start + half_overlap for start in starts[1:-1]), token_count]
        return [
            WindowSpan(
                starts[index], starts[index + 1] + overlap, range(boundaries[index], boundaries[index + 1])
            )
            for index in range(span_count)
        ]

    def build_window(
        self, tokens: PageTokens, grid_boxes: np.ndarray, word_indices: np.ndarray, span: WindowSpan
    ) -> Window:
        """Return the window `span` of a page whose words are ordered as in `word_indices`."""
        token_indices, offsets = take_rows(tokens.offsets, word_indices)
        token_positions = np.arange(span.start, span.stop)
        word_positions = np.searchsorted(offsets, token_positions, side="right") - 1
        token_ids = tokens.token_ids[token_indices[token_positions]]
        is_word_start = offsets[word_positions] == token_positions
        is_primary = (token_positions >= span.primary_range.start) & (
            token_positions < span.primary_range.stop
        )
        return Window(
            token_ids=np.concatenate(
                [[self.tokenizer.cls_token_id], token_ids, [self.tokenizer.sep_token_id]]
            ),
            boxes=np.vstack([CLS_BOX, grid_boxes[word_indices[word_positions]], SEP_BOX]),
            word_positions=np.pad(
                np.where(is_word_start, word_positions, NO_WORD), 1, constant_values=NO_WORD
            ),
            is_primary=np.pad(is_primary, 1),
        )

    def _tokenize_words(self, texts: list[str]) -> list[list[int]]:
        """Return the token ids of each word. A word that yields no token gets the unknown token."""
        if not texts:
            return []
        encoding = self.tokenizer(
            [f" {text[:MAX_CHARACTERS_PER_WORD]}" for text in texts],  # RoBERTa marks word starts by a space
            is_split_into_words=True,
            add_special_tokens=False,
            split_special_tokens=True,  # a literal "[SEP]" on a page is ordinary text
            verbose=False,
        )
        token_counts = np.bincount(np.array(encoding.word_ids(), np.int64), minlength=len(texts))
        token_ids = encoding["input_ids"]
        return [
            token_ids[start:stop][:MAX_TOKENS_PER_WORD] or [self.tokenizer.unk_token_id]
            for start, stop in pairwise(counts_to_offsets(token_counts).tolist())
        ]


def pad_batch(sequences: Sequence[np.ndarray], device: torch.device, padding_value: int = 0) -> Tensor:
    tensors = [torch.from_numpy(sequence) for sequence in sequences]
    return pad_sequence(tensors, batch_first=True, padding_value=padding_value).to(device)


def select_word_starts(hidden_states: Tensor, windows: Sequence[Window]) -> Tensor:
    """Return the rows of the padded `hidden_states` that belong to the first token of a word."""
    return hidden_states[pad_batch([window.is_word_start for window in windows], hidden_states.device)]
