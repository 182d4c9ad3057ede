"""Training batches, drawn from several datasets with given weights."""

from collections.abc import Generator, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.detect.data.samplers import interleave_datasets
from layoutsynth.detect.data.transforms import (
    OVERSAMPLING_FACTOR,
    Size,
    augment_page,
    collate_images,
    load_page,
)
from layoutsynth.detect.engines.base import Instances
from layoutsynth.runtime.executors import ThreadPool

CACHE_BYTES = 3 * 2**28
MIN_BOX_SIDE_PIXELS = 1.0
TIE_BREAKING_PIXELS = 0.01
GPU_LOADER_THREAD_COUNT = 4

type Batch = tuple[Tensor, list[Instances]]


def load_batches(
    datasets: Sequence[Corpus],
    weights: np.ndarray,
    *,
    canvas: Size,
    batch_size: int,
    device: torch.device,
    seed: int,
    steps: range,
) -> Generator[Batch]:
    """Yield the batches of `steps`, which end the training. Each depends only on its step and seed."""

    @lru_cache(int(CACHE_BYTES / (3 * OVERSAMPLING_FACTOR**2 * canvas[0] * canvas[1])))
    def load_cached_page(dataset: int, page: int) -> np.ndarray:
        return load_page(datasets[dataset], page, canvas)

    def load_batch(step: int, pages: Sequence[tuple[int, int]]) -> Batch:
        rng = np.random.default_rng([seed, 1, step])
        images = []
        ground_truth = []
        for dataset, page in pages:
            layouts = datasets[dataset].layouts
            rows = layouts.get_box_slice(page)
            image, instances = prepare_training_page(
                load_cached_page(dataset, page),
                layouts.normalized_boxes[rows],
                layouts.labels[rows],
                canvas,
                rng,
            )
            images.append(image)
            ground_truth.append(Instances(*(tensor.to(device, non_blocking=True) for tensor in instances)))
        return collate_images(images, device), ground_truth

    order = interleave_datasets(
        [corpus.layouts for corpus in datasets], weights, steps.stop * batch_size, seed
    )
    remaining_pages = islice(order, steps.start * batch_size, None)
    with ThreadPool(1 if device.type == "cpu" else GPU_LOADER_THREAD_COUNT) as executor:
        yield from executor.map(load_batch, steps, (list(islice(remaining_pages, batch_size)) for _ in steps))


def prepare_training_page(
    image: np.ndarray,
    normalized_boxes: np.ndarray,
    labels: np.ndarray,
    canvas: Size,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Instances]:
    """Return the augmented page and its ground truth on `canvas`."""
    image, boxes = augment_page(image, normalized_boxes, canvas, rng)
    # A proposal learns one class. Noise selects at random among the classes of identical boxes.
    boxes += rng.uniform(-TIE_BREAKING_PIXELS, TIE_BREAKING_PIXELS, boxes.shape)
    boxes[:, 2:] = boxes[:, :2] + compute_sizes(boxes).clip(min=MIN_BOX_SIDE_PIXELS)
    return image, Instances(torch.tensor(boxes, dtype=torch.float32), torch.tensor(labels, dtype=torch.int64))
