"""The training loop of the generator, the detector and LayoutLM."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch

from layoutsynth.errors import InputError
from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.training.checkpoint import Checkpointer
from layoutsynth.training.history import TrainingHistory
from layoutsynth.training.lr_schedules import TrapezoidSchedule

logger = logging.getLogger(__name__)

LOGGING_INTERVAL_STEPS = 20


@dataclass(frozen=True)
class TrainingBudget:
    """Training ends at whichever limit is reached first."""

    step_count: float = math.inf
    seconds: float = math.inf

    def get_used_fraction(self, step_count: float, seconds: float) -> float:
        return max(step_count / self.step_count, seconds / self.seconds)


class TrainingStep(NamedTuple):
    number: int  # of the steps before this one
    budget_fraction: float
    learning_rate: float


def run_training_loop(
    title: str,
    train_step: Callable[[TrainingStep], float],
    budget: TrainingBudget,
    schedule: TrapezoidSchedule,
    checkpointer: Checkpointer,
    *,
    get_logging_interval: Callable[[int], int] = lambda _: LOGGING_INTERVAL_STEPS,
    validate: Callable[[TrainingHistory], object] = lambda _: None,
    should_stop: Callable[[TrainingHistory], bool] = lambda _: False,
) -> TrainingHistory:
    """Resume from the checkpoint, then call `train_step` until `budget` is used or `should_stop` is true.

    Args:
        title: The label of the progress bar.
        train_step: Updates the model and returns the loss. For exact resumption, its batch and random
            numbers must depend only on the step number.
        get_logging_interval: Maps the number of completed steps to the steps per history entry.
        validate: Called after each history entry; it may append to `validation_losses`.

    Raises:
        InputError: If the loss is not finite, or the device runs out of memory.
    """
    history = checkpointer.restore()
    step_count = history.step_count
    if step_count:
        logger.info("Resuming from step %d.", step_count)
    start_time = time.monotonic() - history.seconds
    losses: list[float] = []
    used_fraction = budget.get_used_fraction(step_count, history.seconds)
    with create_progress_bar(title, 100, "%") as progress_bar:
        while used_fraction < 1 and not should_stop(history):
            midpoint = budget.get_used_fraction(step_count + 0.5, history.seconds)
            step = TrainingStep(step_count, midpoint, schedule.get_learning_rate(step_count, midpoint))
            losses.append(_run_step(train_step, step))
            step_count += 1
            history.seconds = time.monotonic() - start_time
            used_fraction = budget.get_used_fraction(step_count, history.seconds)
            if len(losses) >= get_logging_interval(step_count) or used_fraction >= 1:
                history.steps.append(step_count)
                history.losses.append(fmean(losses))
                losses = []
                validate(history)
                checkpointer.save_if_due(history)
                progress_bar.set_postfix_str(str(history), refresh=False)
            progress_bar.update(min(100, int(100 * used_fraction)) - progress_bar.n)
    return history


def _run_step(train_step: Callable[[TrainingStep], float], step: TrainingStep) -> float:
    try:
        loss = train_step(step)
    except torch.OutOfMemoryError as error:
        raise InputError(
            "the device ran out of memory during training; choose a smaller model or batch"
        ) from error
    except FloatingPointError:  # detectron2 raises this before the loss is computed
        loss = math.nan
    if not math.isfinite(loss):
        raise InputError(f"training diverged at step {step.number + 1}; lower the learning rate")
    return loss
