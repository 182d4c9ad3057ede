"""Training and fine-tuning of a generator."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.generator import ALGORITHM_VERSION, Generator
from layoutsynth.diffusion.layout_signatures import compute_signatures
from layoutsynth.diffusion.modeling.layers import set_dropout
from layoutsynth.diffusion.modeling.network import GeneratorConfig, LayoutDiffusionModel
from layoutsynth.diffusion.tokens import check_box_counts
from layoutsynth.diffusion.training.class_calibration import calibrate_class_frequencies
from layoutsynth.diffusion.training.data import split_training_data
from layoutsynth.diffusion.training.trainer import Trainer
from layoutsynth.diffusion.training_set_statistics import TrainingSetStatistics
from layoutsynth.errors import InputError
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.training.checkpoint import Checkpointer
from layoutsynth.training.device import resolve_device
from layoutsynth.training.history import TrainingHistory
from layoutsynth.training.loop import TrainingBudget, run_training_loop
from layoutsynth.training.lr_schedules import TrapezoidSchedule
from layoutsynth.training.model_io import get_weight_arrays

WARMUP_STEP_COUNT = 30
DECAY_FRACTION = 0.5  # of the budget
MIN_VALIDATION_INTERVAL_STEPS = 25
MAX_VALIDATION_INTERVAL_STEPS = 250
# Training stops early at `EARLY_STOPPING_FACTOR * best_step + EARLY_STOPPING_MARGIN_STEPS`.
EARLY_STOPPING_FACTOR = 1.5
EARLY_STOPPING_MARGIN_STEPS = 100


@dataclass(frozen=True)
class _TrainingDefaults:
    base_step_count: int  # one step per page is added
    minutes: float
    learning_rate: float


FROM_SCRATCH_DEFAULTS = _TrainingDefaults(base_step_count=1000, minutes=20, learning_rate=4e-3)
FINE_TUNING_DEFAULTS = _TrainingDefaults(base_step_count=350, minutes=5, learning_rate=3e-3)


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The training budget and hyperparameters.

    By default, a new generator trains for 1,000 steps plus one per page, within 20 minutes, and fine-tuning
    for 350 steps plus one per page, within 5 minutes. Training stops early when the validation loss no longer
    decreases, and returns the weights with the lowest validation loss.

    With `step_count`, training returns the final weights, and only an explicit `minutes` stops it earlier.
    """

    minutes: float | None = None
    step_count: int | None = None
    learning_rate: float | None = None
    dropout: float = 0.0  # the probability; it benefits trainings of many epochs
    calibrate_classes: bool = False  # samples 10,000 layouts after the training, in addition to its budget
    network_config: GeneratorConfig = field(default_factory=GeneratorConfig)  # ignored when fine-tuning

    def __post_init__(self) -> None:
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout must be at least 0 and less than 1, not {self.dropout}")


def fit(
    layouts: Layouts,
    settings: FitSettings | None = None,
    *,
    base_generator: Generator | None = None,
    auxiliary_layouts: Layouts | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoint_path: Path | None = None,
) -> tuple[Generator, TrainingHistory]:
    """Train a new generator on `layouts`, or fine-tune a copy of `base_generator`.

    The network also learns from `auxiliary_layouts`, but its samples imitate only `layouts`, whose classes
    they must have. An interrupted call resumes from `checkpoint_path`.

    Raises:
        InputError: If fewer than two pages have boxes, a page has too many boxes, or training diverges.
    """
    settings = settings or FitSettings()
    _check_training_layouts(layouts)
    layouts = layouts.with_classes(layouts.get_used_classes())
    defaults = FINE_TUNING_DEFAULTS if base_generator else FROM_SCRATCH_DEFAULTS
    learning_rate = settings.learning_rate or defaults.learning_rate
    use_early_stopping = not settings.step_count

    rng = np.random.default_rng(seed)
    network = _create_network(layouts.classes, settings.network_config, base_generator, seed)
    set_dropout(network, settings.dropout)
    data = split_training_data(layouts, rng)
    signatures = [compute_signatures(layouts)]
    if auxiliary_layouts is not None:
        check_box_counts(auxiliary_layouts)
        data = data.with_auxiliary_pages(auxiliary_layouts.with_classes(layouts.classes))
        signatures.append(compute_signatures(auxiliary_layouts))
    if base_generator:
        signatures.append(base_generator.training_signatures)

    # The key omits the budget, so that a resumed call may extend it.
    hyperparameters = network.config, learning_rate, settings.dropout
    cache_key = compute_hash(
        ALGORITHM_VERSION, layouts, auxiliary_layouts, get_weight_arrays(network), hyperparameters, seed
    )
    trainer = Trainer(network, data, resolve_device(device), seed)
    history = run_training_loop(
        "Fitting the generator",
        trainer.train_step,
        _compute_budget(settings, defaults, len(layouts)),
        TrapezoidSchedule(
            peak_learning_rate=learning_rate,
            decay_fraction=DECAY_FRACTION,
            warmup_step_count=WARMUP_STEP_COUNT,
        ),
        Checkpointer(
            path=checkpoint_path,
            cache_key=cache_key,
            network=trainer.collect_networks(),
            optimizers=trainer.optimizer.optimizers,
            interval_seconds=0,
        ),
        get_logging_interval=_get_validation_interval,
        validate=trainer.validate,
        should_stop=lambda history: use_early_stopping and _should_stop_early(history),
    )

    trained_network = trainer.best_network if use_early_stopping else trainer.ema_network
    statistics = TrainingSetStatistics.from_layouts(layouts, rng)
    unique_signatures = np.unique(np.concatenate(signatures), axis=0)
    generator = Generator(trained_network.cpu(), statistics, unique_signatures)
    if settings.calibrate_classes and not data.is_small_dataset:  # which always samples with fixed classes
        calibrate_class_frequencies(generator, device, seed)
    return generator, history


def _check_training_layouts(layouts: Layouts) -> None:
    check_box_counts(layouts)
    nonempty_page_count = np.count_nonzero(layouts.counts)
    if nonempty_page_count < 2:
        raise InputError(
            f"fitting a generator requires at least two pages with boxes, not {nonempty_page_count}"
        )


def _create_network(
    classes: tuple[str, ...], config: GeneratorConfig, base_generator: Generator | None, seed: int
) -> LayoutDiffusionModel:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        if base_generator:
            return base_generator.network.copy_with_classes(classes)
        return LayoutDiffusionModel(classes, config)


def _compute_budget(settings: FitSettings, defaults: _TrainingDefaults, page_count: int) -> TrainingBudget:
    default_minutes = math.inf if settings.step_count else defaults.minutes
    return TrainingBudget(
        step_count=settings.step_count or defaults.base_step_count + page_count,
        seconds=60 * (settings.minutes or default_minutes),
    )


def _get_validation_interval(step_count: int) -> int:
    """Return a tenth of the completed steps, within the limits of the interval."""
    return min(max(step_count // 10, MIN_VALIDATION_INTERVAL_STEPS), MAX_VALIDATION_INTERVAL_STEPS)


def _should_stop_early(history: TrainingHistory) -> bool:
    if not history.validation_losses:
        return False
    best_step = history.steps[int(np.argmin(history.validation_losses))]
    return history.step_count > EARLY_STOPPING_FACTOR * best_step + EARLY_STOPPING_MARGIN_STEPS
