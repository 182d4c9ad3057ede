"""Pre-training by masked visual-language modeling, page classification and region tagging."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import PreTrainedTokenizerBase

from layoutsynth.core.class_names import deduplicate_class_names, find_class_indices
from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.lm.bioes import build_tag_names
from layoutsynth.lm.choices import Objective, Task, parse_choice
from layoutsynth.lm.data.batch_sampler import Example, WindowBatchSampler
from layoutsynth.lm.data.labels import compute_word_tags, get_entity_classes
from layoutsynth.lm.data.pages import WordPage, check_has_words, extract_word_pages
from layoutsynth.lm.data.windows import Window, pad_batch, select_word_starts
from layoutsynth.lm.model import NETWORK_CLASSES, LayoutLMMetadata, Model
from layoutsynth.lm.pretrained import DEFAULT_MODEL_NAME, load_pretrained
from layoutsynth.lm.training import DEFAULT_SETTINGS, TrainSettings, compute_cross_entropy, train_network
from layoutsynth.storage.hashing import hash_corpus
from layoutsynth.training.history import TrainingHistory

DEFAULT_EPOCH_COUNT = 6
LEARNING_RATE_BY_HIDDEN_SIZE = {128: 1e-3, 768: 5e-5}
MLM_PROBABILITY = 0.15
MASK_TOKEN_FRACTION = 0.8  # of the selected tokens
RANDOM_TOKEN_FRACTION = 0.1  # of the selected tokens; the remainder is unchanged
IGNORE_INDEX = -100


def pretrain(
    corpus: Corpus,
    initial_model: str | Path = DEFAULT_MODEL_NAME,
    settings: TrainSettings = DEFAULT_SETTINGS,
    seed: int = 0,
    *,
    objectives: Collection[str] = tuple(Objective),
    checkpoint_path: Path | None = None,
) -> tuple[Model, TrainingHistory]:
    """Pre-train `initial_model` on the words of `corpus`.

    Args:
        initial_model: "tiny", "base", "large", or the directory or hub name of a LayoutLM, BERT or RoBERTa.
        objectives: Values of `Objective`. One for which `corpus` has no labels is skipped.
        checkpoint_path: The file from which an interrupted call resumes.
    """
    check_has_words(corpus)
    objectives = sorted(parse_choice(Objective, name, "objectives") for name in objectives)
    mlm_probability = MLM_PROBABILITY if Objective.WORDS in objectives else 0
    region_classes = get_entity_classes(corpus) if Objective.REGIONS in objectives else ()
    page_targets = (
        _compute_page_targets(corpus) if Objective.PAGE in objectives else np.zeros((len(corpus), 0))
    )
    if not (mlm_probability or region_classes or page_targets.size):
        raise InputError(
            f"{corpus.origin} has no labels for the objectives ({', '.join(objectives)}); "
            f"choose from {', '.join(Objective)}"
        )
    pages = extract_word_pages(corpus)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network, tokenizer = load_pretrained(initial_model, NETWORK_CLASSES[Task.PRETRAINING])
        model = Model(LayoutLMMetadata(Task.PRETRAINING, classes=()), network, tokenizer)
        loss_module = PretrainingLoss(
            model,
            pages,
            mlm_probability=mlm_probability,
            page_targets=page_targets,
            region_classes=region_classes,
        )
        history = train_network(
            "Pre-training",
            loss_module,
            WindowBatchSampler(pages, model.window_tokenizer, settings.batch_size, seed),
            loss_module,
            settings.with_defaults(
                DEFAULT_EPOCH_COUNT, get_default_learning_rate(network.config.hidden_size)
            ),
            checkpoint_path=checkpoint_path,
            get_loss_inputs=lambda: (hash_corpus(corpus.without_images()), objectives),
        )
    return model, history


def get_default_learning_rate(hidden_size: int) -> float:
    """Interpolate `LEARNING_RATE_BY_HIDDEN_SIZE` on logarithmic axes."""
    log_sizes, log_rates = np.log(list(LEARNING_RATE_BY_HIDDEN_SIZE.items())).T
    return float(np.exp(np.interp(np.log(hidden_size), log_sizes, log_rates)))


class PretrainingLoss(nn.Module):
    """The model with the heads that only pre-training uses. Calling it returns the loss of a batch."""

    def __init__(
        self,
        model: Model,
        pages: list[WordPage],
        *,
        mlm_probability: float,
        page_targets: np.ndarray,
        region_classes: Sequence[str],
    ) -> None:
        super().__init__()
        self.model = model
        self.pages = pages
        self.mlm_probability = mlm_probability
        self.page_targets = page_targets
        self.region_classes = region_classes
        hidden_size = model.network.config.hidden_size
        self.page_head = nn.Linear(hidden_size, page_targets.shape[1]) if page_targets.size else None
        self.region_head = (
            nn.Linear(hidden_size, len(build_tag_names(region_classes))) if region_classes else None
        )

    def forward(self, batch: list[Example], rng: np.random.Generator) -> Tensor:
        tokenizer = self.model.window_tokenizer.tokenizer
        masked_examples = [
            mask_tokens(example.window, tokenizer, rng, self.mlm_probability) for example in batch
        ]
        windows, target_ids = zip(*masked_examples, strict=True)
        hidden_states = self.model.encode_windows(windows)
        token_targets = pad_batch(target_ids, self.model.device, IGNORE_INDEX)
        is_selected = token_targets != IGNORE_INDEX
        loss = compute_cross_entropy(
            self.model.network.cls(hidden_states[is_selected]), token_targets[is_selected]
        )
        if self.page_head:
            page_logits = self.page_head(hidden_states[:, 0]).float()
            page_targets = torch.from_numpy(self.page_targets[[example.page_index for example in batch]])
            loss = loss + binary_cross_entropy_with_logits(page_logits, page_targets.to(self.model.device))
        if self.region_head:
            tag_logits = self.region_head(select_word_starts(hidden_states, windows))
            loss = loss + compute_cross_entropy(
                tag_logits, compute_word_tags(self.pages, batch, self.region_classes)
            )
        return loss


def mask_tokens(
    window: Window, tokenizer: PreTrainedTokenizerBase, rng: np.random.Generator, probability: float
) -> tuple[Window, np.ndarray]:
    """Select each token with `probability` and corrupt its id as BERT does. The boxes are unchanged.

    Returns:
        The corrupted window, and the original id of each selected token, with IGNORE_INDEX for the others.
    """
    token_ids = window.token_ids
    is_selected = rng.random(len(token_ids)) < probability
    is_selected[[0, -1]] = False  # [CLS] and [SEP]
    uniform_samples = rng.random(len(token_ids))
    random_ids = rng.integers(tokenizer.vocab_size, size=len(token_ids))
    corrupted_ids = np.select(
        [
            uniform_samples < MASK_TOKEN_FRACTION,
            uniform_samples < MASK_TOKEN_FRACTION + RANDOM_TOKEN_FRACTION,
        ],
        [tokenizer.mask_token_id, random_ids],
        token_ids,
    )
    masked_window = replace(window, token_ids=np.where(is_selected, corrupted_ids, token_ids))
    return masked_window, np.where(is_selected, token_ids, IGNORE_INDEX)


def _compute_page_targets(corpus: Corpus) -> np.ndarray:
    """Return the multi-hot tags, or else region classes, of each page, without those that all pages have."""
    layouts = corpus.layouts
    tags_by_page = corpus.tags or [
        [layouts.classes[label] for label in layouts.labels[layouts.get_box_slice(page_index)]]
        for page_index in range(len(corpus))
    ]
    classes = deduplicate_class_names(tag for tags in tags_by_page for tag in tags or ())
    targets = np.zeros((len(corpus), len(classes)), np.float32)
    for page_index, tags in enumerate(tags_by_page):
        targets[page_index, find_class_indices(tags or (), classes)] = 1
    return targets[:, ~targets.all(axis=0)]
