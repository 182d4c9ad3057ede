"""The stored schema of a generator. The stored names must not change."""

from typing import Annotated

import msgspec

from layoutsynth.diffusion.modeling.network import GeneratorConfig
from layoutsynth.storage.output_metadata import OutputKind
from layoutsynth.training.model_io import ModelFormat

FORMAT_VERSION = 1

TENSOR_NAMES = {
    # Generator
    "training_signatures": "seen",
    "statistics": "census",
    # TrainingSetStatistics
    "page_sizes": "sizes",
    "class_counts": "class_counts",
    "coverages": "coverage",
    "overlaps": "overlap",
    # LayoutDiffusionModel
    "denoiser": "denoiser",
    "rounding_decoder": "rounding",
    # Denoiser and RoundingDecoder
    "page_embedding": "page_in",
    "box_embedding": "box_in",
    "class_embedding": "class_in",
    "condition_class_embedding": "known_class_in",
    "context_class_embedding": "box_class_in",
    "transformer": "transformer",
    "edge_output": "edges_out",
    "class_output": "class_out",
    "edge_heads": "edges",
    # EdgeHead
    "output_mlp": "out",
    "key_projection": "keys",
    "distance_bias": "recency",
    "value_embedding": "value_in",
    # Transformer
    "blocks": "blocks",
    "final_norm": "norm",
    # TransformerBlock
    "attention_norm": "norm_attention",
    "mlp_norm": "norm_mlp",
    "qkv_projection": "qkv",
    "output_projection": "mix",
    "up_projection": "up",
    "down_projection": "down",
}


class GeneratorMetadata(msgspec.Struct, frozen=True):
    """The stored schema of a generator's `model.json`."""

    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=10_000)] = msgspec.field(
        name="classes"
    )
    config: GeneratorConfig = msgspec.field(name="shape")


MODEL_FORMAT = ModelFormat(
    kind=OutputKind.GENERATOR,
    version=FORMAT_VERSION,
    metadata_type=GeneratorMetadata,
    tensor_names=TENSOR_NAMES,
)
