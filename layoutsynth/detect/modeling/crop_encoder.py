"""DINOv2 ViT-S/14 (Oquab et al., 2023) at a fixed, small input size, in plain torch modules."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate

from layoutsynth.detect.modeling.network import IMAGENET_MEAN, IMAGENET_STD
from layoutsynth.storage.downloads import download_model_file
from layoutsynth.training.device import create_autocast

REPOSITORY = "facebook/dinov2-small"
WIDTH = 384
DEPTH = 12
HEAD_COUNT = 6
PATCH_SIZE = 14
GRID_SIZE = 8
CROP_SIZE = GRID_SIZE * PATCH_SIZE
FEATURE_COUNT = 2 * WIDTH
NORM_EPSILON = 1e-6


class CropEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch_projection = nn.Conv2d(3, WIDTH, PATCH_SIZE, PATCH_SIZE)
        self.token_offsets = nn.Parameter(torch.zeros(1 + GRID_SIZE**2, WIDTH))  # the class token is first
        layers = [
            nn.TransformerEncoderLayer(
                WIDTH, HEAD_COUNT, 4 * WIDTH, 0, "gelu", NORM_EPSILON, batch_first=True, norm_first=True
            )
            for _ in range(DEPTH)
        ]
        self.layers = nn.Sequential(*layers)
        self.norm = nn.LayerNorm(WIDTH, NORM_EPSILON)

    def forward(self, crops: Tensor) -> Tensor:
        """Map `crops (N, 3, CROP_SIZE, CROP_SIZE)`, from 0 to 255, to the class token and the mean patch."""
        with create_autocast(crops.device):
            patches = self.patch_projection((crops - IMAGENET_MEAN) / IMAGENET_STD).flatten(2).mT
            tokens = self.norm(self.layers(nn.functional.pad(patches, (0, 0, 1, 0)) + self.token_offsets))
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).float()

    def load_pretrained_weights(self) -> None:
        source = load_file(download_model_file(REPOSITORY, "model.safetensors"))
        weights = {"token_offsets": _compute_token_offsets(source)}
        for kind in "weight", "bias":
            weights[f"patch_projection.{kind}"] = source[f"embeddings.patch_embeddings.projection.{kind}"]
            weights[f"norm.{kind}"] = source[f"layernorm.{kind}"]
            for index in range(DEPTH):
                layer_weights = _convert_layer(source, f"encoder.layer.{index}", kind)
                weights |= {f"layers.{index}.{name}": tensor for name, tensor in layer_weights.items()}
        self.load_state_dict({name: weight.half() for name, weight in weights.items()})  # as it is stored


def _compute_token_offsets(source: dict[str, Tensor]) -> Tensor:
    """Return the class token and the position embeddings, resampled to `GRID_SIZE`."""
    positions = source["embeddings.position_embeddings"][0]
    side = round((len(positions) - 1) ** 0.5)
    grid = interpolate(positions[1:].T.reshape(1, WIDTH, side, side), GRID_SIZE, mode="bicubic")
    return torch.cat([source["embeddings.cls_token"][0] + positions[:1], grid[0].flatten(1).T])


def _convert_layer(source: dict[str, Tensor], prefix: str, kind: str) -> dict[str, Tensor]:
    """Return one layer's weights or biases under torch's names, with its layer scales multiplied in."""

    def get_scaled(name: str, scale_name: str) -> Tensor:
        scale = source[f"{prefix}.{scale_name}.lambda1"]
        return source[f"{prefix}.{name}.{kind}"] * (scale[:, None] if kind == "weight" else scale)

    projections = [
        source[f"{prefix}.attention.attention.{name}.{kind}"] for name in ("query", "key", "value")
    ]
    return {
        f"norm1.{kind}": source[f"{prefix}.norm1.{kind}"],
        f"self_attn.in_proj_{kind}": torch.cat(projections),
        f"self_attn.out_proj.{kind}": get_scaled("attention.output.dense", "layer_scale1"),
        f"norm2.{kind}": source[f"{prefix}.norm2.{kind}"],
        f"linear1.{kind}": source[f"{prefix}.mlp.fc1.{kind}"],
        f"linear2.{kind}": get_scaled("mlp.fc2", "layer_scale2"),
    }
