"""Training settings, and the defaults that depend on the initial weights and on the number of pages."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from layoutsynth.assets import ASSETS
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.adaptation import choose_resolution
from layoutsynth.detect.detector import BASE_DETECTOR_NAME, Detector
from layoutsynth.detect.presets import PRESETS
from layoutsynth.detect.transformers_model import TransformersModel
from layoutsynth.errors import InputError

IMAGENET_START = "imagenet"
MIN_RESOLUTION = 64
MAX_RESOLUTION = 2048
FREEZE_BATCH_NORM_FRACTION = 0.8  # the remaining steps use the statistics that inference uses
# Fine-tuning is short and gentle on few pages, which keeps what was pre-trained. Between these page counts
# the values are interpolated on a log scale.
PAGE_COUNTS = (10, 50, 1000)
FINE_TUNING_STEP_COUNTS = (100, 200, 2000)
FINE_TUNING_LEARNING_RATES = (8e-4, 1e-3, 1e-3)
FINE_TUNING_FREEZE_BATCH_NORM_FRACTION = 0.0
TRANSFORMERS_STEP_COUNTS = (150, 400, 2000)
TRANSFORMERS_LEARNING_RATE = 1e-4
TRANSFORMERS_BATCH_SIZE = 4


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    preset: str = "small"  # the architecture when starting from ImageNet weights
    steps: int | None = None
    learning_rate: float | None = None
    resolution: int | None = None  # the canvas has as many pixels as a square of this side
    classify_pictures: bool = True  # with DINOv2, if fine-tuning on several classes of pictures
    engine: str = "auto"
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise InputError(f"there is no preset {self.preset!r}; choose from {', '.join(PRESETS)}")
        if self.resolution is not None and not MIN_RESOLUTION <= self.resolution <= MAX_RESOLUTION:
            raise InputError(
                f"`resolution` is {self.resolution}; "
                f"expected a side from {MIN_RESOLUTION} to {MAX_RESOLUTION} pixels"
            )


DEFAULT_SETTINGS = TrainSettings()


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    step_count: int
    learning_rate: float
    batch_size: int
    freeze_batch_norm_fraction: float


def get_default_start(preset: str) -> str:
    """Return the name of the default initial weights. `base` has the backbone of the `small` preset."""
    return BASE_DETECTOR_NAME if preset == "small" else IMAGENET_START


def load_start(start: Detector | str | Path | None, preset: str) -> Detector | None:
    """Return the detector that `start` names, or None for ImageNet weights."""
    if isinstance(start, Detector):
        return start
    if not start:  # By its path, because the name is ambiguous if the user has a detector called `base`.
        is_base = get_default_start(preset) == BASE_DETECTOR_NAME
        return Detector.load(ASSETS / BASE_DETECTOR_NAME) if is_base else None
    return None if start == IMAGENET_START else Detector.load(start)


def plan_pixel_count(settings: TrainSettings, source: Detector | None, layouts: Layouts) -> int:
    """Return the approximate size of the canvas for training on `layouts`, starting from `source`."""
    if settings.resolution:
        return settings.resolution**2
    if source is None:
        return PRESETS[settings.preset].config.pixel_count
    return (
        choose_resolution(layouts) ** 2
        if source.metadata.is_multiscale
        else math.prod(source.metadata.canvas)
    )


def plan_training(settings: TrainSettings, source: Detector | None, page_count: int) -> TrainingPlan:
    """Fill in the defaults of `settings` for training on `page_count` pages, starting from `source`."""
    if source is None:
        preset = PRESETS[settings.preset]
        return TrainingPlan(
            step_count=settings.steps or preset.step_count,
            learning_rate=settings.learning_rate or preset.learning_rate,
            batch_size=preset.batch_size,
            freeze_batch_norm_fraction=FREEZE_BATCH_NORM_FRACTION,
        )

    def interpolate(values: tuple[float, ...]) -> float:
        return math.exp(np.interp(math.log(max(1, page_count)), np.log(PAGE_COUNTS), np.log(values)))

    if isinstance(source.network, TransformersModel):
        return TrainingPlan(
            step_count=settings.steps or round(interpolate(TRANSFORMERS_STEP_COUNTS)),
            learning_rate=settings.learning_rate or TRANSFORMERS_LEARNING_RATE,
            batch_size=TRANSFORMERS_BATCH_SIZE,
            freeze_batch_norm_fraction=FREEZE_BATCH_NORM_FRACTION,
        )
    backbone = source.network.config.backbone
    preset = next(preset for preset in PRESETS.values() if preset.config.backbone == backbone)
    learning_rate_scale = preset.learning_rate / PRESETS["small"].learning_rate
    return TrainingPlan(
        step_count=settings.steps or round(interpolate(FINE_TUNING_STEP_COUNTS)),
        learning_rate=settings.learning_rate or learning_rate_scale * interpolate(FINE_TUNING_LEARNING_RATES),
        batch_size=preset.batch_size,
        freeze_batch_norm_fraction=FINE_TUNING_FREEZE_BATCH_NORM_FRACTION,
    )
