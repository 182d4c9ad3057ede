"""The validation split, and length-bucketed training batches with augmentation and random conditions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.tokens import ConditionLevel, LayoutBatch, sort_in_reading_order
from layoutsynth.diffusion.training.augmentation import jitter_heights, jitter_margins
from layoutsynth.diffusion.training_set_statistics import SMALL_DATASET_PAGE_COUNT

VALIDATION_FRACTION = 0.1
MIN_VALIDATION_PAGE_COUNT = 50
MAX_VALIDATION_PAGE_COUNT = 300
VALIDATION_BATCH_BOX_COUNT = 1024

MIN_BATCH_PAGE_COUNT = 2
MIN_BUCKET_COUNT = 2
MAX_BUCKET_COUNT = 8
MAX_PADDING_FACTOR = 5  # the padded size of a batch, relative to the requested box count

AUGMENTATION_PROBABILITY = 0.5
STRONG_MARGIN_SHIFT = 0.06
WEAK_MARGIN_SHIFT = 0.025
MARGIN_SHIFT_PROBABILITY = 0.3  # in a large dataset; the other pages teach the exact margins of its templates

CONDITION_PROBABILITIES = {
    ConditionLevel.NONE: 0.6,
    ConditionLevel.CLASS: 0.09,
    ConditionLevel.SIZE: 0.11,
    ConditionLevel.BOX: 0.2,
}
# A generator that was trained on a small dataset always samples with fixed classes.
SMALL_DATASET_CONDITION_PROBABILITIES = {
    ConditionLevel.NONE: 0.1,
    ConditionLevel.CLASS: 0.7,
    ConditionLevel.SIZE: 0.1,
    ConditionLevel.BOX: 0.1,
}
SHUFFLE_PROBABILITY = 0.5  # for conditioned pages, because input boxes are in arbitrary order
MIN_FIXED_BOX_FRACTION = 0.05
MAX_FIXED_BOX_FRACTION = 0.8


@dataclass(frozen=True)
class TrainingData:
    layouts: Layouts  # the training pages, in reading order and each with at least one box
    validation_batches: list[LayoutBatch]  # empty if there are too few pages
    is_small_dataset: bool  # determined before the split
    auxiliary_page_count: int = 0  # the last pages of `layouts`

    def with_auxiliary_pages(self, auxiliary_layouts: Layouts) -> Self:
        """Append pages that are always marked as augmented, so that samples do not imitate them."""
        pages = sort_in_reading_order(auxiliary_layouts.take(np.flatnonzero(auxiliary_layouts.counts)))
        layouts = Layouts.concatenate([self.layouts, pages])
        return replace(self, layouts=layouts, auxiliary_page_count=len(pages))


def split_training_data(layouts: Layouts, rng: np.random.Generator) -> TrainingData:
    """Split the pages with boxes into a training set and, if there are enough, a validation set."""
    is_small_dataset = len(layouts) < SMALL_DATASET_PAGE_COUNT
    layouts = sort_in_reading_order(layouts)
    page_indices = rng.permutation(np.flatnonzero(layouts.counts))
    validation_indices = _select_validation_pages(layouts, page_indices)
    if len(validation_indices) < MIN_VALIDATION_PAGE_COUNT:
        return TrainingData(layouts.take(page_indices), [], is_small_dataset)
    validation_batches = [
        _apply_random_conditions(layouts.take(batch_indices), rng, is_small_dataset)
        for batch_indices in _batch_validation_pages(layouts, validation_indices)
    ]
    training_indices = np.setdiff1d(page_indices, validation_indices)
    return TrainingData(layouts.take(training_indices), validation_batches, is_small_dataset)


def sample_training_batch(data: TrainingData, box_count: int, rng: np.random.Generator) -> LayoutBatch:
    """Return a batch of approximately `box_count` boxes."""
    page_indices = _sample_page_bucket(data.layouts, box_count, rng)
    layouts = data.layouts.take(page_indices)
    is_auxiliary = page_indices >= len(data.layouts) - data.auxiliary_page_count
    is_augmented = is_auxiliary | (rng.random(len(layouts)) < AUGMENTATION_PROBABILITY)
    max_margin_shifts = np.where(is_augmented, STRONG_MARGIN_SHIFT, WEAK_MARGIN_SHIFT)
    if not data.is_small_dataset:
        max_margin_shifts *= rng.random(len(layouts)) < MARGIN_SHIFT_PROBABILITY
    normalized_boxes = jitter_margins(jitter_heights(layouts, rng), layouts, max_margin_shifts, rng)
    jittered_boxes = layouts.with_normalized_boxes(normalized_boxes).boxes
    # In a small dataset, pages that are not marked as augmented are jittered too, so that samples vary.
    is_jittered = is_augmented | data.is_small_dataset
    boxes = np.where(is_jittered[layouts.box_page_indices, None], jittered_boxes, layouts.boxes)
    batch = _apply_random_conditions(replace(layouts, boxes=boxes), rng, data.is_small_dataset)
    return replace(batch, is_augmented=torch.from_numpy(is_augmented))


def _select_validation_pages(layouts: Layouts, page_indices: np.ndarray) -> np.ndarray:
    """Return a subset of `page_indices` that leaves at least one page of every class for training."""
    pages = layouts.take(page_indices)
    _, first_box_indices = np.unique(pages.labels, return_index=True)
    required_indices = page_indices[pages.box_page_indices[first_box_indices]]
    candidate_indices = page_indices[~np.isin(page_indices, required_indices)]
    page_count = min(int(VALIDATION_FRACTION * len(page_indices)), MAX_VALIDATION_PAGE_COUNT)
    return candidate_indices[:page_count]


def _batch_validation_pages(layouts: Layouts, page_indices: np.ndarray) -> list[np.ndarray]:
    # A small validation set is repeated, so that each page is evaluated under several noise samples.
    page_indices = _sort_by_box_count(layouts, np.resize(page_indices, MAX_VALIDATION_PAGE_COUNT))
    batch_numbers = np.cumsum(layouts.counts[page_indices]) // VALIDATION_BATCH_BOX_COUNT
    batch_starts = np.flatnonzero(np.diff(batch_numbers)) + 1
    return np.split(page_indices, batch_starts)


def _sample_page_bucket(layouts: Layouts, box_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the indices of random pages with similar box counts, which need little padding."""
    page_count = max(MIN_BATCH_PAGE_COUNT, round(box_count / layouts.counts.mean()))
    # A small dataset gets few buckets, because each would otherwise repeat the same few pages.
    bucket_count = int(np.clip(len(layouts) // page_count, MIN_BUCKET_COUNT, MAX_BUCKET_COUNT))
    candidate_indices = rng.integers(len(layouts), size=bucket_count * page_count)
    buckets = _sort_by_box_count(layouts, candidate_indices).reshape(bucket_count, page_count)
    page_indices = buckets[rng.integers(bucket_count)]
    padded_length = layouts.counts[page_indices[-1]]
    max_page_count = max(MIN_BATCH_PAGE_COUNT, MAX_PADDING_FACTOR * box_count // padded_length)
    if page_count > max_page_count:
        return rng.permutation(page_indices)[:max_page_count]
    return page_indices


def _sort_by_box_count(layouts: Layouts, page_indices: np.ndarray) -> np.ndarray:
    return page_indices[layouts.counts[page_indices].argsort(kind="stable")]


def _apply_random_conditions(
    layouts: Layouts, rng: np.random.Generator, is_small_dataset: bool
) -> LayoutBatch:
    """Tokenize `layouts`, with a random condition level for each page."""
    page_count = len(layouts)
    box_count = len(layouts.labels)
    page_indices = layouts.box_page_indices
    probabilities = SMALL_DATASET_CONDITION_PROBABILITIES if is_small_dataset else CONDITION_PROBABILITIES
    page_levels = rng.choice(list(probabilities), page_count, p=list(probabilities.values()))
    is_shuffled = (page_levels != ConditionLevel.NONE) & (rng.random(page_count) < SHUFFLE_PROBABILITY)
    is_shuffled[0] = False  # the rounding loss needs at least one ordered page

    # On a page with fixed boxes, a random subset is left unconditioned, to train layout completion.
    box_levels = page_levels[page_indices]
    box_quantiles = rng.random(box_count)
    fixed_fractions = rng.uniform(MIN_FIXED_BOX_FRACTION, MAX_FIXED_BOX_FRACTION, page_count)
    is_masked = (box_levels == ConditionLevel.BOX) & (box_quantiles > fixed_fractions[page_indices])
    box_levels[is_masked] = ConditionLevel.NONE

    sort_keys = np.where(is_shuffled[page_indices], rng.random(box_count), 0)
    order = np.lexsort([sort_keys, page_indices])
    shuffled_layouts = replace(layouts, boxes=layouts.boxes[order], labels=layouts.labels[order])
    batch = LayoutBatch.from_layouts(shuffled_layouts, box_levels[order])
    return replace(batch, is_ordered=torch.from_numpy(~is_shuffled))
