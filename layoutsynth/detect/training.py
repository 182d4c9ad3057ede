"""Detector training."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch

from layoutsynth.core.class_names import deduplicate_class_names
from layoutsynth.core.corpus import Corpus
from layoutsynth.detect.adaptation import adapt_detector
from layoutsynth.detect.class_matching import select_probe_pages
from layoutsynth.detect.data.loader import Batch, load_batches
from layoutsynth.detect.data.samplers import interleave_datasets
from layoutsynth.detect.detector import Detector
from layoutsynth.detect.engines import create_engine, resolve_engine
from layoutsynth.detect.engines.base import Engine
from layoutsynth.detect.initialization import initialize_from_imagenet
from layoutsynth.detect.modeling.dense_loss import compute_dense_loss
from layoutsynth.detect.modeling.network import DetectorModel
from layoutsynth.detect.picture_training import select_picture_boxes
from layoutsynth.detect.presets import PRESETS
from layoutsynth.detect.settings import (
    DEFAULT_SETTINGS,
    TrainingPlan,
    TrainSettings,
    load_start,
    plan_training,
)
from layoutsynth.detect.transformers_model import TransformersModel
from layoutsynth.errors import InputError
from layoutsynth.experiment.page_signatures import compute_page_signatures
from layoutsynth.formats import check_images
from layoutsynth.storage.hashing import compute_hash, hash_corpus
from layoutsynth.training.checkpoint import Checkpointer
from layoutsynth.training.device import resolve_device
from layoutsynth.training.history import TrainingHistory
from layoutsynth.training.loop import TrainingBudget, TrainingStep, run_training_loop
from layoutsynth.training.lr_schedules import TrapezoidSchedule
from layoutsynth.training.optimizers import MuonWithAdamW

ALGORITHM_VERSION = 3  # raise it when the same inputs give a different detector

WARMUP_FRACTION = 0.05
DECAY_FRACTION = 0.5
WEIGHT_DECAY = 0.05
NEWTON_SCHULZ_STEPS = 3
MAX_FULLY_SIGNED_PAGE_COUNT = 1000
RPN_LOSS_WEIGHT = 4  # a region that is never proposed cannot be detected


def train(
    datasets: Sequence[Corpus],
    settings: TrainSettings = DEFAULT_SETTINGS,
    seed: int = 0,
    *,
    weights: Sequence[float] | None = None,
    last_weights: Sequence[float] | None = None,
    reference: Corpus | None = None,
    start: Detector | str | Path | None = None,
    checkpoint: Path | None = None,
    name: str = "the detector",
) -> tuple[Detector, TrainingHistory]:
    """Train a detector on `datasets`, beginning with the weights of `start`.

    Args:
        weights: The sampling weight of each dataset. By default they are equal.
        last_weights: The weights at the last step, which `weights` approach linearly.
        reference: The pages that determine the initial weights, canvas and anchors. By default `datasets`.
        start: `imagenet`, a detector, or anything that `Detector.load` accepts. The default is `base`, or
            `imagenet` with the `standard` preset.
        checkpoint: A file from which an interrupted call resumes.
        name: The label of the progress bar.
    """
    source = load_start(start, settings.preset)
    engine_name = resolve_engine(settings.engine)
    device = resolve_device(settings.device)
    plan = plan_training(settings, source, len(reference) if reference else sum(map(len, datasets)))
    fractions = np.array(
        [_normalize_weights(row, len(datasets)) for row in (weights, last_weights or weights)]
    )
    dataset_hashes = [hash_corpus(corpus) for corpus in (*datasets, reference) if corpus and checkpoint]
    datasets, reference = _prepare_datasets(datasets, reference)

    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        if source:
            detector = adapt_detector(
                source, reference, settings.resolution, engine_name, device, settings.classify_pictures
            )
        else:
            detector = initialize_from_imagenet(
                reference.layouts, PRESETS[settings.preset], settings.resolution, engine_name, seed
            )
        start_state = source and source.compute_hash(), msgspec.json.encode(detector.metadata)
        cache_key = compute_hash(ALGORITHM_VERSION, dataset_hashes, start_state, plan, fractions, seed)
        network = detector.network.to(device).train()
        optimizer, compute_batch_loss = _create_objective(network, engine_name)
        checkpointer = Checkpointer(checkpoint, cache_key, network, optimizer.optimizers)
        batches = load_batches(
            datasets,
            fractions,
            canvas=detector.metadata.canvas,
            batch_size=plan.batch_size,
            device=device,
            seed=seed,
            steps=range(checkpointer.restore().step_count, plan.step_count),
        )
        batch_norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]

        def train_step(step: TrainingStep) -> float:
            # The losses sample anchors and boxes.
            torch.manual_seed((seed * plan.step_count + step.number) % 2**63)
            for batch_norm in batch_norms:
                batch_norm.train(step.budget_fraction < plan.freeze_batch_norm_fraction)
            return optimizer.backward_and_step(compute_batch_loss(next(batches)), step.learning_rate)

        schedule = TrapezoidSchedule(
            peak_learning_rate=plan.learning_rate,
            warmup_fraction=WARMUP_FRACTION,
            decay_fraction=DECAY_FRACTION,
        )
        with closing(batches):
            history = run_training_loop(
                f"Training {name}", train_step, TrainingBudget(plan.step_count), schedule, checkpointer
            )
    network.cpu().eval()
    training_pages = _list_training_pages(datasets, reference, fractions, plan, seed)
    picture_boxes = select_picture_boxes(reference.layouts, detector.metadata.picture_classes)
    training_pages.append(reference.take(np.unique(reference.layouts.box_page_indices[picture_boxes])))
    signatures = [compute_page_signatures(corpus) for corpus in training_pages]
    if source:
        signatures.append(source.training_signatures)
    return replace(detector, training_signatures=np.unique(np.concatenate(signatures), axis=0)), history


def _create_objective(
    network: DetectorModel | TransformersModel, engine_name: str
) -> tuple[MuonWithAdamW, Callable[[Batch], torch.Tensor]]:
    """Return the optimizer and the loss function for `network`."""
    if isinstance(network, TransformersModel):
        # These models were trained with AdamW, so they are fine-tuned with it alone.
        return MuonWithAdamW(
            network, WEIGHT_DECAY, min_matrix_dim=math.inf
        ), lambda batch: network.compute_loss(*batch)
    optimizer = MuonWithAdamW(network, WEIGHT_DECAY, newton_schulz_steps=NEWTON_SCHULZ_STEPS)
    return optimizer, partial(compute_loss, network, create_engine(engine_name, network))


def compute_loss(network: DetectorModel, engine: Engine, batch: Batch) -> torch.Tensor:
    images, ground_truth = batch
    levels = network.backbone(images)
    rpn_loss, roi_loss = engine.compute_losses(images, levels, ground_truth)
    return RPN_LOSS_WEIGHT * rpn_loss + roi_loss + compute_dense_loss(network, levels[0], ground_truth)


def _list_training_pages(
    datasets: Sequence[Corpus], reference: Corpus, fractions: np.ndarray, plan: TrainingPlan, seed: int
) -> list[Corpus]:
    """Return the pages to sign: those of each dataset, or of a large one only those that were sampled."""
    layouts = [corpus.layouts for corpus in datasets]
    order = np.array(list(interleave_datasets(layouts, fractions, plan.step_count * plan.batch_size, seed)))
    corpora = [reference.take(select_probe_pages(reference.layouts))]
    for index, corpus in enumerate(datasets):
        sampled_pages = np.unique(order[order[:, 0] == index, 1])
        corpora.append(corpus if len(corpus) <= MAX_FULLY_SIGNED_PAGE_COUNT else corpus.take(sampled_pages))
    return corpora


def _normalize_weights(weights: Sequence[float] | None, dataset_count: int) -> np.ndarray:
    values = np.array(weights or [1.0] * dataset_count, np.float64)
    if len(values) != dataset_count:
        raise InputError(f"there are {dataset_count} datasets and {len(values)} weights; give one for each")
    if not values.any():
        raise InputError("all weights are 0; at least one must be positive")
    return values / values.sum()


def _prepare_datasets(datasets: Sequence[Corpus], reference: Corpus | None) -> tuple[list[Corpus], Corpus]:
    """Return `datasets` and the reference pages, without crowd regions and with one list of classes."""
    corpora = [corpus.without_crowds() for corpus in (*datasets, reference) if corpus is not None]
    for corpus in corpora:
        if not len(corpus.layouts.labels):
            raise InputError(f"{corpus.origin} has no boxes to train on")
        check_images(corpus)
    names = [name for corpus in corpora for name in corpus.layouts.get_used_classes()]
    classes = tuple(sorted(deduplicate_class_names(names)))
    corpora = [replace(corpus, layouts=corpus.layouts.with_classes(classes)) for corpus in corpora]
    return corpora[: len(datasets)], corpora[-1] if reference else Corpus.concatenate(corpora)
