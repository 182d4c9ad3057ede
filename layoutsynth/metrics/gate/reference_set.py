"""The real pages that metrics compare with, and independent splits of them."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from layoutsynth.core.corpus import compute_fallback_group_size
from layoutsynth.core.layouts import Layouts

MIN_GROUP_COUNT = 3  # long documents are divided to give at least this many groups

type IndexPair = tuple[np.ndarray, np.ndarray]  # page indices of the two sets that a metric compares


class RandomStream(IntEnum):
    """The independent random streams of one seed. Changing a value changes the scores."""

    REFERENCE = 0
    GENERATED_SUBSAMPLE = 1
    SPLITS = 2
    CORRUPTION = 3
    JACKKNIFE = 4
    CLASS_MATCHING = 5
    PIXEL_SUBSAMPLE = 6


def create_rng(seed: int, stream: RandomStream) -> np.random.Generator:
    return np.random.default_rng([seed, stream])


class ReferenceSet:
    """A shuffled subsample of the real pages.

    Attributes:
        train: The generator's training pages, if they are known.
        copy_sources: The sets that must not be copied: all real pages, and the training pages.
        group_indices: Each page's group. A split keeps the pages of a group together.
        fold_indices: Each page's half, 0 or 1, in one fixed split.
    """

    def __init__(
        self,
        real: Layouts,
        train: Layouts | None,
        *,
        documents: Sequence[str | None] | None,
        max_page_count: int,
        seed: int,
    ) -> None:
        rng = create_rng(seed, RandomStream.REFERENCE)
        page_indices = rng.permutation(len(real))[:max_page_count]
        self.layouts = real.take(page_indices)
        self.train = train
        self.copy_sources = [real] if train is None or train is real else [real, train]
        self.seed = seed
        group_indices = assign_group_indices([None] * len(real) if documents is None else documents)
        self.group_indices = np.unique_inverse(group_indices[page_indices]).inverse_indices
        first_half, _ = self.sample_split(len(self) // 2, rng)
        self.fold_indices = np.zeros(len(self), np.int64)
        self.fold_indices[first_half] = 1

    def __len__(self) -> int:
        return len(self.layouts)

    def sample_split(self, set_size: int, rng: np.random.Generator) -> IndexPair:
        """Return two disjoint sets of `set_size` pages, which have at most one group in common."""
        group_keys = rng.random(self.group_indices.max() + 1)
        order = np.argsort(group_keys[self.group_indices], kind="stable")
        return order[:set_size], order[-set_size:]


def assign_group_indices(documents: Sequence[str | None]) -> np.ndarray:
    """Return a group index per page, such that correlated pages share a group.

    A document is one group. Unlike in a train and test split, a long document is divided, so that even a
    single document gives several groups. Pages without a document name form groups of consecutive pages.
    """
    max_group_size = max(1, len(documents) // MIN_GROUP_COUNT)
    fallback_group_size = compute_fallback_group_size(len(documents))
    page_counts: Counter[str | None] = Counter()
    index_by_key: dict[tuple[str | None, int], int] = {}
    group_indices = []
    for document in documents:
        group_size = fallback_group_size if document is None else max_group_size
        key = (document, page_counts[document] // group_size)
        page_counts[document] += 1
        group_indices.append(index_by_key.setdefault(key, len(index_by_key)))
    return np.array(group_indices)
