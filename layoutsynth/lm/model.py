"""A LayoutLM network with its tokenizer and extensions, and its stored format."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from transformers import (
    LayoutLMForMaskedLM,
    LayoutLMForSequenceClassification,
    LayoutLMForTokenClassification,
    PreTrainedTokenizerBase,
)

from layoutsynth.core.corpus import Corpus
from layoutsynth.lm.boundary_classifier import BoundaryClassifier
from layoutsynth.lm.choices import Task
from layoutsynth.lm.data.pages import WordPage, extract_word_pages
from layoutsynth.lm.data.windows import (
    SPECIAL_TOKEN_COUNT,
    Window,
    WindowTokenizer,
    pad_batch,
    select_word_starts,
)
from layoutsynth.lm.field_matching import WORD_PIECE_PATTERN
from layoutsynth.lm.image_embeddings import PAGE_FEATURE_ROW, BackboneConfig, ImageEmbeddings
from layoutsynth.lm.pretrained import (
    CONFIG_FILE_NAME,
    convert_load_errors,
    load_tokenizer,
    suppress_transformers_logging,
)
from layoutsynth.storage.output_metadata import OutputKind
from layoutsynth.training.model_io import ModelFormat, load_weights

NETWORK_CLASSES: dict[Task, Any] = {
    Task.PRETRAINING: LayoutLMForMaskedLM,
    Task.ENTITIES: LayoutLMForTokenClassification,
    Task.FIELDS: LayoutLMForTokenClassification,
    Task.CLASSES: LayoutLMForSequenceClassification,
}


class LayoutLMMetadata(msgspec.Struct, frozen=True):
    """The stored schema of `model.json`."""

    task: Task = msgspec.field(name="task")
    classes: tuple[str, ...] = msgspec.field(name="classes")
    backbone: BackboneConfig | None = msgspec.field(name="backbone", default=None)  # of the image embeddings


MODEL_FORMAT = ModelFormat(
    kind=OutputKind.LANGUAGE_MODEL,
    version=1,
    metadata_type=LayoutLMMetadata,
    tensor_names={
        "boundary_classifier": "joins",
        "image_embeddings": "image",
        "resnet": "resnet",
        "projection": "project",
        "norm": "norm",
        "linear": "out",
    },
)


class Model(nn.Module):
    """A pre-trained or fine-tuned LayoutLM. `network` is the transformers model."""

    def __init__(self, metadata: LayoutLMMetadata, network: Any, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__()
        self.metadata = metadata
        self.network = network
        config = network.config
        self.window_tokenizer = WindowTokenizer(
            tokenizer, config.max_position_embeddings - SPECIAL_TOKEN_COUNT
        )
        self.image_embeddings = (
            ImageEmbeddings(metadata.backbone, config.hidden_size) if metadata.backbone else None
        )
        self.boundary_classifier = BoundaryClassifier() if metadata.task == Task.ENTITIES else None

    @classmethod
    def load(cls, directory: str | Path) -> "Model":
        """Load the model that `save` wrote into `directory`."""
        metadata, tensors = MODEL_FORMAT.read(Path(directory))
        suppress_transformers_logging()
        with convert_load_errors(directory):
            network = NETWORK_CLASSES[metadata.task].from_pretrained(directory, use_safetensors=True)
            tokenizer = load_tokenizer(directory)
        model = cls(metadata, network, tokenizer).eval()
        load_weights(model._get_extensions(), tensors, Path(directory))
        return model

    def save(self, directory: Path) -> None:
        """Write the network and tokenizer in the transformers format, and the metadata and extensions."""
        self.network.save_pretrained(directory)
        for weights_path in directory.glob("model*.safetensors"):  # safetensors creates them with mode 0600
            shutil.copymode(directory / CONFIG_FILE_NAME, weights_path)
        self.window_tokenizer.tokenizer.save_pretrained(directory)
        MODEL_FORMAT.write(directory, self.metadata, self._get_extensions().state_dict())

    @property
    def device(self) -> torch.device:
        return self.network.device

    def extract_pages(self, corpus: Corpus) -> list[WordPage]:
        """Return the words of each page, split as the model's task requires."""
        pages = extract_word_pages(corpus)
        if self.metadata.task == Task.FIELDS:
            return [page.split_words(WORD_PIECE_PATTERN) for page in pages]
        return pages

    def encode_windows(self, windows: Sequence[Window]) -> Tensor:
        """Return the encoder's hidden state for each token, padded to the longest window."""
        token_ids = pad_batch(
            [window.token_ids for window in windows], self.device, self.network.config.pad_token_id
        )
        boxes = pad_batch([window.boxes for window in windows], self.device)
        attention_mask = pad_batch([np.ones_like(window.token_ids) for window in windows], self.device)
        return self.network.layoutlm(token_ids, boxes, attention_mask).last_hidden_state

    def forward(self, windows: Sequence[Window], image_features: Sequence[Tensor]) -> Tensor:
        """Return logits for each window if the task is classification, and otherwise for each word start.

        Args:
            image_features: The result of `reorder_features` for each window, if there are image embeddings.
        """
        hidden_states = self.encode_windows(windows)
        if self.metadata.task == Task.CLASSES:
            page_rows = [np.array([PAGE_FEATURE_ROW])] * len(windows)
            cls_states = self._add_image_embeddings(hidden_states[:, 0], image_features, page_rows)
            states = self.network.layoutlm.pooler(cls_states[:, None])
        else:
            word_rows = [window.starting_word_positions for window in windows]
            word_states = select_word_starts(hidden_states, windows)
            states = self._add_image_embeddings(word_states, image_features, word_rows)
        return self.network.classifier(self.network.dropout(states)).float()

    def _add_image_embeddings(
        self, states: Tensor, image_features: Sequence[Tensor], rows_by_window: Sequence[np.ndarray]
    ) -> Tensor:
        if not self.image_embeddings:
            return states
        selected_features = [
            features[rows] for features, rows in zip(image_features, rows_by_window, strict=True)
        ]
        return states + self.image_embeddings.projection(torch.cat(selected_features).to(states.dtype))

    def _get_extensions(self) -> nn.Module:
        """Return the modules that transformers does not store."""
        return nn.ModuleDict(
            {name: module for name, module in self.named_children() if module is not self.network}
        )
