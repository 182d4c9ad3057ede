"""Fine-tuning for entity tagging, field extraction or page classification."""

import logging
from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from layoutsynth.core.class_names import find_class_indices
from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats import check_images
from layoutsynth.lm.bioes import build_tag_names
from layoutsynth.lm.choices import Task, parse_choice
from layoutsynth.lm.data.batch_sampler import Example, WindowBatchSampler
from layoutsynth.lm.data.labels import (
    compute_word_tags,
    get_page_classes,
    get_page_fields,
    get_task_classes,
    infer_task,
)
from layoutsynth.lm.data.pages import WordPage
from layoutsynth.lm.field_matching import add_field_entities
from layoutsynth.lm.image_embeddings import load_backbone, reorder_features
from layoutsynth.lm.model import NETWORK_CLASSES, LayoutLMMetadata, Model
from layoutsynth.lm.pretrained import DEFAULT_MODEL_NAME, load_pretrained
from layoutsynth.lm.training import (
    DEFAULT_SETTINGS,
    LossFunction,
    TrainSettings,
    compute_cross_entropy,
    train_network,
)
from layoutsynth.storage.hashing import hash_corpus
from layoutsynth.training.history import TrainingHistory
from layoutsynth.training.model_io import METADATA_FILE_NAME

logger = logging.getLogger(__name__)

BASE_LEARNING_RATE = 1e-4  # the default is inversely proportional to the hidden size
BASE_HIDDEN_SIZE = 768
TARGET_WINDOW_COUNT = 2400  # summed over all epochs; it determines the default epoch count
MIN_EPOCH_COUNT = 3
MAX_EPOCH_COUNT = 30
FEATURE_CACHE_PAGE_COUNT = 1000


def finetune(
    corpus: Corpus,
    initial_model: str | Path = DEFAULT_MODEL_NAME,
    settings: TrainSettings = DEFAULT_SETTINGS,
    seed: int = 0,
    *,
    task: str | None = None,
    image_backbone: str | Path | None = None,
    checkpoint_path: Path | None = None,
) -> tuple[Model, TrainingHistory]:
    """Fine-tune `initial_model` on the labels of `corpus`.

    Args:
        initial_model: "tiny", "base", "large", or the directory or hub name of a LayoutLM, BERT or RoBERTa.
        task: "entities", "fields" or "classes". By default it is inferred from the labels.
        image_backbone: "imagenet" or a detector's directory, to add image embeddings.
        checkpoint_path: The file from which an interrupted call resumes.
    """
    task = parse_choice(Task, task, "task") if task else infer_task(corpus)
    classes = get_task_classes(corpus, task)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = _initialize_model(initial_model, task, classes, image_backbone)
        if model.image_embeddings:
            check_images(corpus)
        else:
            corpus = corpus.without_images()  # the checkpoint's cache key then does not read them
        pages = model.extract_pages(corpus)
        if task == Task.FIELDS:
            pages = _align_fields(corpus, pages)
        if model.boundary_classifier:
            model.boundary_classifier.fit(pages)
        compute_loss = _build_loss_function(model, corpus, pages)
        sampler = WindowBatchSampler(pages, model.window_tokenizer, settings.batch_size, seed)
        epoch_count = round(
            np.clip(TARGET_WINDOW_COUNT / len(sampler.spans), MIN_EPOCH_COUNT, MAX_EPOCH_COUNT)
        )
        learning_rate = BASE_LEARNING_RATE * BASE_HIDDEN_SIZE / model.network.config.hidden_size
        history = train_network(
            "Fine-tuning",
            model,
            sampler,
            compute_loss,
            settings.with_defaults(epoch_count, learning_rate),
            checkpoint_path=checkpoint_path,
            get_loss_inputs=lambda: (hash_corpus(corpus), model.metadata),
        )
    return model, history


def _initialize_model(
    initial_model: str | Path, task: Task, classes: tuple[str, ...], image_backbone: str | Path | None
) -> Model:
    """Return the model to train. One with the same task and classes keeps its head and image embeddings."""
    label_names = classes if task == Task.CLASSES else build_tag_names(classes)
    network, tokenizer = load_pretrained(
        initial_model,
        NETWORK_CLASSES[task],
        id2label=dict(enumerate(label_names)),
        label2id={name: index for index, name in enumerate(label_names)},
    )
    # A small dataset uses few token embeddings, and updating all of them takes a fifth of Adam's time.
    network.get_input_embeddings().requires_grad_(False)
    if Path(initial_model, METADATA_FILE_NAME).is_file():
        previous_model = Model.load(initial_model)
        if previous_model.metadata.task == task and previous_model.metadata.classes == classes:
            network.load_state_dict(previous_model.network.state_dict())
            if previous_model.image_embeddings and not image_backbone:
                model = Model(previous_model.metadata, network, tokenizer)
                model.image_embeddings = previous_model.image_embeddings
                return model
    if not image_backbone:
        return Model(LayoutLMMetadata(task, classes), network, tokenizer)
    backbone_config, backbone_weights = load_backbone(image_backbone)
    model = Model(LayoutLMMetadata(task, classes, backbone_config), network, tokenizer)
    assert model.image_embeddings
    model.image_embeddings.load_backbone_weights(backbone_weights)
    return model


def _build_loss_function(model: Model, corpus: Corpus, pages: list[WordPage]) -> LossFunction:
    classes = model.metadata.classes
    page_labels = None
    if model.metadata.task == Task.CLASSES:
        page_labels = np.array(find_class_indices(get_page_classes(corpus), classes))

    @lru_cache(FEATURE_CACHE_PAGE_COUNT)
    def get_image_features(page_index: int) -> Tensor:
        assert model.image_embeddings
        return model.image_embeddings.extract_features(corpus, page_index, pages[page_index])

    def compute_loss(batch: list[Example], _: np.random.Generator) -> Tensor:
        image_features = []
        if model.image_embeddings:
            image_features = [
                reorder_features(get_image_features(example.page_index), example.word_indices)
                for example in batch
            ]
        logits = model([example.window for example in batch], image_features)
        if page_labels is None:
            return compute_cross_entropy(logits, compute_word_tags(pages, batch, classes))
        return compute_cross_entropy(logits, page_labels[[example.page_index for example in batch]])

    return compute_loss


def _align_fields(corpus: Corpus, pages: list[WordPage]) -> list[WordPage]:
    """Return `pages` with their field values as entities, and warn of the values that match no words."""
    fields_by_page = get_page_fields(corpus)
    aligned_pages = list(map(add_field_entities, pages, fields_by_page))
    declared_counts = Counter(name for fields in fields_by_page for name in fields)
    matched_counts = Counter(name for page in aligned_pages for name in set(page.entity_classes))
    if not matched_counts:
        raise InputError(f"no field value in {corpus.origin} matches the words of its page")
    if unmatched_counts := declared_counts - matched_counts:
        summary = ", ".join(
            f"{name} on {count:,} of {declared_counts[name]:,} pages"
            for name, count in unmatched_counts.items()
        )
        logger.warning("Some field values match no words of their page: %s.", summary)
    return aligned_pages
