"""What the baselines share with the diffusion generator: its bins, data, augmentation and optimizer."""

import copy
import math
import time
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.tokens import MAX_BIN, LayoutBatch
from layoutsynth.diffusion.training.api import DECAY_FRACTION, WARMUP_STEP_COUNT
from layoutsynth.diffusion.training.data import sample_training_batch, split_training_data
from layoutsynth.diffusion.training.trainer import WEIGHT_DECAY
from layoutsynth.storage.sharding import split_into_ranges
from layoutsynth.training.device import create_autocast
from layoutsynth.training.lr_schedules import TrapezoidSchedule
from layoutsynth.training.optimizers import MuonWithAdamW

CPU = torch.device("cpu")
FIELD_COUNT = 5  # per box: the label, and the bins of x, y, width and height
IGNORE_INDEX = -100
LEARNING_RATE = 3e-3
VALIDATION_COUNT = 10  # per training run
SAMPLING_BATCH_SIZE = 100


class Baseline(nn.Module, ABC):
    batch_box_count: int

    def __init__(self, layouts: Layouts) -> None:
        super().__init__()
        self.classes = layouts.classes
        self.page_sizes = layouts.sizes
        self.max_box_count = int(layouts.counts.max())

    @abstractmethod
    def compute_loss(self, batch: LayoutBatch, budget_fraction: float) -> Tensor:
        """Return the mean loss of pages in reading order, after `budget_fraction` of the training."""

    @abstractmethod
    def sample_fields(self, page_count: int) -> list[np.ndarray]:
        """Return the fields `(N, FIELD_COUNT)` of each page."""

    @torch.inference_mode()
    def sample_layouts(self, page_count: int, seed: int = 0) -> Layouts:
        torch.manual_seed(seed)
        page_fields = []
        with create_autocast(CPU):
            for page_range in split_into_ranges(page_count, SAMPLING_BATCH_SIZE):
                page_fields += self.sample_fields(len(page_range))
        page_sizes = np.random.default_rng(seed).choice(self.page_sizes, page_count)
        pages = []
        for fields, page_size in zip(page_fields, page_sizes, strict=True):
            top_lefts = fields[:, 1:3].clip(0, MAX_BIN - 1)
            bottom_rights = (top_lefts + fields[:, 3:].clip(min=1)).clip(max=MAX_BIN)
            boxes = np.hstack([top_lefts, bottom_rights]) / MAX_BIN * np.tile(page_size, 2)
            pages.append((boxes, fields[:, 0]))
        return Layouts.from_pages(pages, page_sizes, self.classes)


def stack_fields(batch: LayoutBatch) -> Tensor:
    """Return `(P, N, FIELD_COUNT)`."""
    return torch.cat([batch.labels[..., None], batch.bins[..., :2], compute_sizes(batch.bins)], dim=-1)


def fit_baseline(model_type: type[Baseline], layouts: Layouts, cpu_seconds: float, seed: int = 0) -> Baseline:
    """Train for `cpu_seconds`, and return the weights with the lowest validation loss."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    start_time = time.process_time()
    data = split_training_data(layouts, rng)
    model = model_type(layouts)
    optimizer = MuonWithAdamW(model, WEIGHT_DECAY, min_matrix_dim=128)
    schedule = TrapezoidSchedule(
        peak_learning_rate=LEARNING_RATE, decay_fraction=DECAY_FRACTION, warmup_step_count=WARMUP_STEP_COUNT
    )

    def compute_loss(batch: LayoutBatch, budget_fraction: float) -> Tensor:
        with create_autocast(CPU):
            return model.compute_loss(batch[batch.is_ordered], budget_fraction)

    best_model = model
    best_loss = math.inf
    step_index = 0
    validation_count = 0
    while validation_count < VALIDATION_COUNT:
        budget_fraction = (time.process_time() - start_time) / cpu_seconds
        loss = compute_loss(sample_training_batch(data, model.batch_box_count, rng), budget_fraction)
        optimizer.backward_and_step(loss, schedule.get_learning_rate(step_index, budget_fraction))
        step_index += 1
        if VALIDATION_COUNT * budget_fraction >= validation_count + 1:
            validation_count += 1
            with torch.no_grad():
                validation_loss = np.mean(
                    [compute_loss(batch, 1).item() for batch in data.validation_batches]
                )
            if validation_loss < best_loss:
                best_model = copy.deepcopy(model)
                best_loss = validation_loss
    return best_model
