"""The training settings and the optimizer step that pre-training and fine-tuning share."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from layoutsynth.lm.data.batch_sampler import Example, WindowBatchSampler
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.training.checkpoint import Checkpointer
from layoutsynth.training.device import create_autocast, resolve_device
from layoutsynth.training.history import TrainingHistory
from layoutsynth.training.loop import TrainingBudget, TrainingStep, run_training_loop
from layoutsynth.training.lr_schedules import TrapezoidSchedule
from layoutsynth.training.model_io import get_weight_arrays

ALGORITHM_VERSION = 1  # part of cache keys; raise it when the same inputs would train a different model
WARMUP_FRACTION = 0.1
WEIGHT_DECAY = 0.01
MAX_GRADIENT_NORM = 1.0
LOGGING_INTERVAL_STEPS = 10
CHECKPOINT_INTERVAL_SECONDS = 120  # longer than the default, since a checkpoint can exceed 1 GB

type LossFunction = Callable[[list[Example], np.random.Generator], Tensor]


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """Training ends as soon as one of `step_count`, `epoch_count` and `minutes` is reached."""

    step_count: int | None = None
    epoch_count: float | None = None
    minutes: float | None = None
    learning_rate: float | None = None
    batch_size: int = 4  # in windows
    device: str = "auto"

    def with_defaults(self, epoch_count: float, learning_rate: float) -> "TrainSettings":
        """Return a copy that uses `epoch_count` if no limit is set, and `learning_rate` if none is set."""
        settings = replace(self, learning_rate=self.learning_rate or learning_rate)
        if self.step_count or self.epoch_count or self.minutes:
            return settings
        return replace(settings, epoch_count=epoch_count)


DEFAULT_SETTINGS = TrainSettings()


def compute_cross_entropy(logits: Tensor, targets: Tensor | np.ndarray) -> Tensor:
    """Return the mean cross-entropy, or 0 if there are no `targets`."""
    target_tensor = torch.as_tensor(targets, device=logits.device)
    total_loss = nn.functional.cross_entropy(logits.float(), target_tensor, reduction="sum")
    return total_loss / max(1, len(targets))


def train_network(
    title: str,
    network: nn.Module,
    sampler: WindowBatchSampler,
    compute_loss: LossFunction,
    settings: TrainSettings,
    *,
    checkpoint_path: Path | None,
    get_loss_inputs: Callable[[], object],
) -> TrainingHistory:
    """Train `network` with AdamW, a linear warm-up and a linear decay, and leave it on the CPU.

    Args:
        settings: Must have a limit and a learning rate; see `TrainSettings.with_defaults`.
        get_loss_inputs: Returns the other values that determine the loss, for the checkpoint's cache key.
    """
    assert settings.learning_rate
    cache_key = ""
    if checkpoint_path:
        cache_key = compute_hash(
            ALGORITHM_VERSION,
            get_loss_inputs(),
            get_weight_arrays(network),
            replace(settings, device=""),
            sampler.seed,
        )
    device = resolve_device(settings.device)
    network.to(device).train()
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=WEIGHT_DECAY, fused=True)

    def train_step(step: TrainingStep) -> float:
        rng = sampler.create_step_rng(step.number)
        torch.manual_seed(rng.integers(2**63))
        with create_autocast(device):
            loss = compute_loss(sampler.sample_batch(step.number, rng), rng)
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        optimizer.param_groups[0]["lr"] = step.learning_rate
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    schedule = TrapezoidSchedule(
        peak_learning_rate=settings.learning_rate,
        warmup_fraction=WARMUP_FRACTION,
        decay_fraction=1 - WARMUP_FRACTION,
    )
    history = run_training_loop(
        title,
        train_step,
        _compute_budget(settings, sampler.steps_per_epoch),
        schedule,
        Checkpointer(checkpoint_path, cache_key, network, [optimizer], CHECKPOINT_INTERVAL_SECONDS),
        get_logging_interval=lambda _: LOGGING_INTERVAL_STEPS,
    )
    network.cpu().eval()
    return history


def _compute_budget(settings: TrainSettings, steps_per_epoch: int) -> TrainingBudget:
    step_count = settings.step_count or math.inf
    if settings.epoch_count:
        step_count = min(step_count, math.ceil(settings.epoch_count * steps_per_epoch))
    return TrainingBudget(step_count, seconds=60 * (settings.minutes or math.inf))
