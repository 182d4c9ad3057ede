"""Pre-training of a detector on pages that are rendered on the fly, at several resolutions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice, product
from pathlib import Path
from typing import Protocol

import cv2
import loky
import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate
from torch.utils.data import DataLoader, Dataset

from layoutsynth.detect.data.loader import Batch, prepare_training_page
from layoutsynth.detect.data.transforms import (
    Size,
    compute_canvas,
    resize_for_canvas,
    stack_rgb_images,
    to_network_input,
)
from layoutsynth.detect.detector import Detector
from layoutsynth.detect.engines import create_engine
from layoutsynth.detect.engines.base import Instances
from layoutsynth.detect.initialization import load_imagenet_weights
from layoutsynth.detect.modeling.anchors import assign_anchors
from layoutsynth.detect.presets import PRESETS, PRETRAINING_CONFIG
from layoutsynth.detect.schema import DetectorMetadata
from layoutsynth.detect.training import NEWTON_SCHULZ_STEPS, WEIGHT_DECAY, compute_loss
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.training.checkpoint import Checkpointer
from layoutsynth.training.device import resolve_device
from layoutsynth.training.history import TrainingHistory
from layoutsynth.training.loop import TrainingBudget, TrainingStep, run_training_loop
from layoutsynth.training.lr_schedules import TrapezoidSchedule
from layoutsynth.training.optimizers import MuonWithAdamW

ALGORITHM_VERSION = 2

# A batch has one canvas. Its orientation is that of most, but not all, of its pages.
PORTRAIT_ASPECT = 0.55
LANDSCAPE_ASPECT = 1.15
# Small canvases are cheap, so they come first. The range of scales, relative to the resolution, is
# interpolated between these fractions of the training.
SCALE_BUDGET_FRACTIONS = (0.55, 0.9)
MIN_SCALES = (0.52, 0.72)
MAX_SCALES = (0.72, 1.2)
DETECTION_SCALE = 0.72  # the scale that all stages of the training include
LANDSCAPE_BATCH_PROBABILITY = 0.08
OTHER_ORIENTATION_PROBABILITY = 0.07
ANCHOR_WIDTHS = (14, 32, 72, 150, 280, 460)
ANCHOR_HEIGHTS = (7, 15, 34, 75, 160, 330, 640)
MAX_ANCHOR_HEIGHT_TO_WIDTH = 11
WARMUP_STEP_COUNT = 100
DECAY_FRACTION = 0.6
FREEZE_BATCH_NORM_FRACTION = 0.95
# Each page is used twice, with other augmentation, which halves the cost of rendering.
VIEW_COUNT = 2
VIEW_DISTANCE_STEPS = 64

type LabeledPage = tuple[np.ndarray, np.ndarray, np.ndarray]


class PageSource(Protocol):
    """An endless, picklable collection of labelled pages."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def render_page(self, index: int, is_landscape: bool) -> LabeledPage:
        """Return a grayscale or RGB image, its boxes in pixels, and their labels."""
        ...


@dataclass(frozen=True, kw_only=True)
class PretrainSettings:
    """Pre-training ends at `steps` or after `minutes`, whichever comes first."""

    steps: int = 3200
    minutes: float = math.inf
    batch_size: int = 4
    resolution: int = 480  # at scale 1, a canvas has as many pixels as a square of this side
    learning_rate: float = 3e-3
    device: str = "auto"


type _PackedBatch = tuple[Tensor, Tensor, Tensor, list[int]]  # few tensors pass between processes quickly


@dataclass(frozen=True)
class _PageSetDataset(Dataset):
    """Each item renders one batch of pages, and returns `VIEW_COUNT` augmented views of it."""

    source: PageSource
    batch_size: int
    resolution: float
    seed: int

    def __getitem__(self, index: int) -> list[_PackedBatch]:
        rng = np.random.default_rng([self.seed, index])
        is_landscape = rng.random() < LANDSCAPE_BATCH_PROBABILITY
        canvas = compute_canvas(LANDSCAPE_ASPECT if is_landscape else PORTRAIT_ASPECT, self.resolution**2)
        pages = []
        for page_index in range(index * self.batch_size, (index + 1) * self.batch_size):
            is_other_orientation = rng.random() < OTHER_ORIENTATION_PROBABILITY
            pages.append(self.source.render_page(page_index, is_landscape != is_other_orientation))
        return [_pack_batch(pages, canvas, rng) for _ in range(VIEW_COUNT)]


def _pack_batch(pages: list[LabeledPage], canvas: Size, rng: np.random.Generator) -> _PackedBatch:
    images = []
    ground_truth = []
    for image, boxes, labels in pages:
        normalized_boxes = boxes / np.tile(image.shape[1::-1], 2)
        view, instances = prepare_training_page(
            resize_for_canvas(image, canvas), normalized_boxes, labels, canvas, rng
        )
        images.append(view)
        ground_truth.append(instances)
    all_boxes, all_labels = (torch.cat(tensors) for tensors in zip(*ground_truth, strict=True))
    return stack_rgb_images(images), all_boxes, all_labels, [len(page.labels) for page in ground_truth]


def pretrain(
    source: PageSource, settings: PretrainSettings, seed: int = 0, checkpoint: Path | None = None
) -> tuple[Detector, TrainingHistory]:
    """Train a multi-scale detector on `source`, from ImageNet weights. It resumes from `checkpoint`."""
    device = resolve_device(settings.device)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        detector = _create_detector(source.classes, settings.resolution)
        network = detector.faster_rcnn.to(device).train()
        engine = create_engine("torchvision", network)
        optimizer = MuonWithAdamW(network, WEIGHT_DECAY, newton_schulz_steps=NEWTON_SCHULZ_STEPS)
        # The budget is not in the key, so that an interrupted training can be extended.
        cache_key = compute_hash(
            ALGORITHM_VERSION, source.classes, replace(settings, steps=0, minutes=0, device=""), seed
        )
        checkpointer = Checkpointer(checkpoint, cache_key, network, optimizer.optimizers)
        dataset = _PageSetDataset(source, settings.batch_size, max(MAX_SCALES) * settings.resolution, seed)
        batches = _load_batches(dataset, checkpointer.restore().step_count, device)

        def train_step(step: TrainingStep) -> float:
            torch.manual_seed(seed * 2**32 + step.number)
            network.backbone.resnet.train(step.budget_fraction < FREEZE_BATCH_NORM_FRACTION)
            batch = _scale_batch(next(batches), _sample_scale(step.budget_fraction) / max(MAX_SCALES))
            return optimizer.backward_and_step(compute_loss(network, engine, batch), step.learning_rate)

        budget = TrainingBudget(settings.steps, 60 * settings.minutes)
        schedule = TrapezoidSchedule(
            peak_learning_rate=settings.learning_rate,
            warmup_step_count=WARMUP_STEP_COUNT,
            decay_fraction=DECAY_FRACTION,
        )
        history = run_training_loop("Pre-training the detector", train_step, budget, schedule, checkpointer)
    network.cpu().eval()
    return detector, history


def _sample_scale(budget_fraction: float) -> float:
    min_scale, max_scale = (
        np.interp(budget_fraction, SCALE_BUDGET_FRACTIONS, row) for row in (MIN_SCALES, MAX_SCALES)
    )
    return float(min_scale + (max_scale - min_scale) * torch.rand(()).item())


def _scale_batch(batch: Batch, scale: float) -> Batch:
    images, ground_truth = batch
    height, width = images.shape[-2:]
    canvas = compute_canvas(width / height, scale**2 * width * height)
    factors = images.new_tensor([canvas[0] / width, canvas[1] / height] * 2)
    resized = interpolate(images, canvas[::-1], mode="bilinear", antialias=True)
    return resized, [Instances(page.boxes * factors, page.labels) for page in ground_truth]


def _create_detector(classes: tuple[str, ...], resolution: int) -> Detector:
    sizes = [
        (width, height)
        for width, height in product(ANCHOR_WIDTHS, ANCHOR_HEIGHTS)
        if height <= MAX_ANCHOR_HEIGHT_TO_WIDTH * width
    ]
    canvas = compute_canvas(PORTRAIT_ASPECT, (DETECTION_SCALE * resolution) ** 2)
    metadata = DetectorMetadata(
        classes=classes,
        config=msgspec.structs.replace(PRETRAINING_CONFIG, pixel_count=canvas[0] * canvas[1]),
        canvas=canvas,
        anchors=assign_anchors(np.array(sizes, float), PRETRAINING_CONFIG.strides),
        engine="torchvision",
        is_multiscale=True,
        uses_int8=True,
    )
    detector = Detector.create_untrained(metadata)
    load_imagenet_weights(detector.faster_rcnn, PRESETS["small"])
    return detector


def _load_batches(dataset: _PageSetDataset, first_step: int, device: torch.device) -> Iterator[Batch]:
    """Yield the batches from `first_step` on. With a GPU, all other cores render."""
    is_gpu = device.type == "cuda"
    first_round, skipped_step_count = divmod(first_step, VIEW_COUNT * VIEW_DISTANCE_STEPS)
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=count(first_round * VIEW_DISTANCE_STEPS),
        num_workers=max(1, loky.cpu_count() - 1) if is_gpu else 0,
        worker_init_fn=_limit_opencv_threads,
        pin_memory=is_gpu,
        prefetch_factor=4 if is_gpu else None,
    )
    for images, boxes, labels, box_counts in islice(
        _interleave_views(iter(loader)), skipped_step_count, None
    ):
        page_boxes = boxes.to(device, non_blocking=True).split(box_counts)
        page_labels = labels.to(device, non_blocking=True).split(box_counts)
        yield to_network_input(images, device), list(map(Instances, page_boxes, page_labels))


def _interleave_views(page_sets: Iterator[list[_PackedBatch]]) -> Iterator[_PackedBatch]:
    """Yield all views, with those of the same pages `VIEW_DISTANCE_STEPS` apart."""
    while True:
        later_views = []
        for first_view, *other_views in islice(page_sets, VIEW_DISTANCE_STEPS):
            later_views.append(other_views)
            yield first_view
        yield from chain.from_iterable(zip(*later_views, strict=True))


def _limit_opencv_threads(_worker_index: int) -> None:
    cv2.setNumThreads(1)
