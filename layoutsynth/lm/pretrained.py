"""The initial weights of a training: LayoutLM, BERT or RoBERTa, from the hub or from a directory."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModelForMaskedLM,
    AutoTokenizer,
    LayoutLMConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging

from layoutsynth.errors import InputError
from layoutsynth.storage.downloads import download_model

DEFAULT_MODEL_NAME = "base"
NAMED_MODELS = {
    "tiny": "google/bert_uncased_L-2_H-128_A-2",
    "base": "microsoft/layoutlm-base-uncased",
    "large": "microsoft/layoutlm-large-uncased",
}
CONFIG_FILE_NAME = "config.json"
CONFIG_AND_TOKENIZER_PATTERNS = (
    CONFIG_FILE_NAME, "tokenizer*", "vocab*", "merges.txt", "*.model", "special_tokens_map.json",
    "added_tokens.json",
)  # fmt: skip
SAFETENSORS_PATTERN = "model*.safetensors*"  # includes shards and their index
PICKLED_WEIGHTS_PATTERN = "pytorch_model*.bin*"
SUPPORTED_MODEL_TYPES = "layoutlm", "bert", "roberta", "xlm-roberta"
INHERITED_CONFIG_KEYS = (
    "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size",
    "hidden_act", "hidden_dropout_prob", "type_vocab_size", "layer_norm_eps", "pad_token_id",
)  # fmt: skip
TENSOR_NAME_SUBSTITUTIONS = {
    r"^(bert|roberta)\.": "layoutlm.",
    r"^lm_head\.dense": "cls.predictions.transform.dense",
    r"^lm_head\.layer_norm": "cls.predictions.transform.LayerNorm",
    r"^lm_head": "cls.predictions",
}
POSITION_TENSOR_NAME = "layoutlm.embeddings.position_embeddings.weight"
COORDINATE_TENSOR_NAMES = [f"layoutlm.embeddings.{axis}_position_embeddings.weight" for axis in "xyhw"]
FREQUENCY_COUNT = 8
COORDINATE_EMBEDDING_STD = 0.005


def suppress_transformers_logging() -> None:
    """Disable the progress bars of transformers, and its reports of new and unused heads."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()


@contextmanager
def convert_load_errors(source: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the model {source}: {error}") from None


def resolve_model_directory(name: str | Path, file_patterns: Sequence[str] = (CONFIG_FILE_NAME,)) -> Path:
    """Return the directory of `name`. For a hub model, download the files that match `file_patterns`."""
    suppress_transformers_logging()
    path = Path(name)
    if isinstance(name, str) and name in NAMED_MODELS:
        if (path / CONFIG_FILE_NAME).is_file():
            raise InputError(
                f"{name!r} is both a pre-trained model and a local directory; write ./{name} for the "
                f"directory, or {NAMED_MODELS[name]} for the model"
            )
        return download_model(NAMED_MODELS[name], file_patterns)
    if path.is_dir():
        return path
    # A mistyped directory must not be sent to the hub as a repository name.
    if path.parent.name and path.parent.is_dir():
        raise InputError(f"{name} is not a model directory")
    return download_model(str(name), file_patterns)


def load_config(name: str | Path) -> Any:
    """Return the transformers configuration of `name`, or raise `InputError` if it is not supported."""
    directory = resolve_model_directory(name)
    with convert_load_errors(name):
        config = AutoConfig.from_pretrained(directory, trust_remote_code=False)
    if config.model_type not in SUPPORTED_MODEL_TYPES:
        raise InputError(f"{name} is a {config.model_type} model; expected LayoutLM, BERT or RoBERTa")
    return config


def load_tokenizer(source: str | Path) -> PreTrainedTokenizerBase:
    tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers builds an empty one without the files
        raise InputError(f"{source} has no tokenizer; copy tokenizer.json from its original model")
    return tokenizer


def load_pretrained(
    name: str | Path, network_class: Any, **config_overrides: Any
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Return a `network_class` with the weights of `name`, and its tokenizer. A task head is new."""
    source_config = load_config(name)
    directory = resolve_model_directory(name, [*CONFIG_AND_TOKENIZER_PATTERNS, SAFETENSORS_PATTERN])
    if not any(directory.glob(SAFETENSORS_PATTERN)):
        directory = resolve_model_directory(name, [*CONFIG_AND_TOKENIZER_PATTERNS, PICKLED_WEIGHTS_PATTERN])
    with convert_load_errors(name):
        tokenizer = load_tokenizer(directory)
        source_network = AutoModelForMaskedLM.from_pretrained(
            directory, weights_only=True, dtype=torch.float32
        )
    # RoBERTa's position ids start after the padding id.
    position_offset = source_config.pad_token_id + 1 if "roberta" in source_config.model_type else 0
    config = LayoutLMConfig(
        max_position_embeddings=source_config.max_position_embeddings - position_offset,
        attention_probs_dropout_prob=0.0,  # on a CPU it is slow, and prevents the fused attention kernel
        **{key: getattr(source_config, key) for key in INHERITED_CONFIG_KEYS},
        **config_overrides,
    )
    network = network_class(config)
    weights = {_convert_tensor_name(key): value for key, value in source_network.state_dict().items()}
    weights[POSITION_TENSOR_NAME] = weights[POSITION_TENSOR_NAME][position_offset:]
    for tensor_name in COORDINATE_TENSOR_NAMES:
        weights.setdefault(
            tensor_name, _create_coordinate_embeddings(*network.state_dict()[tensor_name].shape)
        )
    network.load_state_dict(weights, strict=False)
    return network, tokenizer


def _convert_tensor_name(tensor_name: str) -> str:
    for pattern, replacement in TENSOR_NAME_SUBSTITUTIONS.items():
        tensor_name = re.sub(pattern, replacement, tensor_name)
    return tensor_name


def _create_coordinate_embeddings(coordinate_count: int, hidden_size: int) -> Tensor:
    """Return a random projection of Fourier features, so that nearby coordinates have similar embeddings."""
    angles = torch.linspace(0, math.pi, coordinate_count)[:, None] * 2.0 ** torch.arange(FREQUENCY_COUNT)
    fourier_features = torch.cat([angles.sin(), angles.cos()], dim=1)
    projection = torch.randn(2 * FREQUENCY_COUNT, hidden_size)
    return fourier_features @ projection * COORDINATE_EMBEDDING_STD / FREQUENCY_COUNT**0.5
