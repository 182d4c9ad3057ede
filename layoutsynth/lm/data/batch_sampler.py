"""Training batches of windows. A batch depends only on the seed and the step number."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from layoutsynth.lm.choices import WordOrder
from layoutsynth.lm.data.pages import WordPage, normalize_to_grid
from layoutsynth.lm.data.windows import Window, WindowSpan, WindowTokenizer

MIN_LOG_SCALE = -0.1
MAX_LOG_SCALE = 0.05
MAX_SHIFT_FRACTION = 0.03  # of the page size
BATCHES_PER_BUCKET = 16  # the windows of a bucket are sorted by length, which reduces padding
EPOCH_RNG_STREAM = 0
STEP_RNG_STREAM = 1


class Example(NamedTuple):
    page_index: int
    word_indices: np.ndarray  # all words of the page, in the sampled order
    window: Window


class WindowBatchSampler:
    """Samples each window in a random word order, because the order at inference time is unknown."""

    def __init__(
        self, pages: Sequence[WordPage], window_tokenizer: WindowTokenizer, batch_size: int, seed: int
    ) -> None:
        self.pages = pages
        self.window_tokenizer = window_tokenizer
        self.batch_size = batch_size
        self.seed = seed
        self.page_tokens = window_tokenizer.tokenize_pages(pages)
        self.spans = [
            (page_index, span)
            for page_index, tokens in enumerate(self.page_tokens)
            for span in window_tokenizer.compute_spans(tokens)
        ]
        self.steps_per_epoch = math.ceil(len(self.spans) / batch_size)
        self._get_epoch_batches = lru_cache(1)(self._shuffle_into_batches)

    def create_step_rng(self, step_number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, STEP_RNG_STREAM, step_number])

    def sample_batch(self, step_number: int, rng: np.random.Generator) -> list[Example]:
        epoch, batch_index = divmod(step_number, self.steps_per_epoch)
        span_indices = self._get_epoch_batches(epoch)[batch_index]
        spans = [self.spans[span_index] for span_index in span_indices]
        return [self._sample_example(page_index, span, rng) for page_index, span in spans]

    def _sample_example(self, page_index: int, span: WindowSpan, rng: np.random.Generator) -> Example:
        page = self.pages[page_index]
        word_order = list(WordOrder)[rng.integers(len(WordOrder))]
        word_indices = page.get_word_indices(word_order)
        grid_boxes = normalize_to_grid(_jitter_boxes(page, rng), page.size)
        window = self.window_tokenizer.build_window(
            self.page_tokens[page_index], grid_boxes, word_indices, span
        )
        return Example(page_index, word_indices, window)

    def _shuffle_into_batches(self, epoch: int) -> list[np.ndarray]:
        rng = np.random.default_rng([self.seed, EPOCH_RNG_STREAM, epoch])
        span_count = len(self.spans)
        shuffled_indices = rng.permutation(span_count)
        lengths = np.array([span.stop - span.start for _, span in self.spans])[shuffled_indices]
        buckets = np.arange(span_count) // (BATCHES_PER_BUCKET * self.batch_size)
        sorted_indices = shuffled_indices[np.lexsort([lengths, buckets])]
        batches = np.split(sorted_indices, range(self.batch_size, span_count, self.batch_size))
        return [batches[index] for index in rng.permutation(len(batches))]


def _jitter_boxes(page: WordPage, rng: np.random.Generator) -> np.ndarray:
    """Scale and shift all boxes together, so that the position embeddings do not overfit to the pages."""
    scale = np.exp(rng.uniform(MIN_LOG_SCALE, MAX_LOG_SCALE, 2))
    centering_shift = (1 - scale) / 2
    shift = (centering_shift + rng.uniform(-MAX_SHIFT_FRACTION, MAX_SHIFT_FRACTION, 2)) * page.size
    return page.boxes * np.tile(scale, 2) + np.tile(shift, 2)
