"""The transformer that estimates the clean sample from a noisy one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.diffusion.modeling.layers import (
    FOURIER_DIM,
    Transformer,
    create_mlp,
    encode_fourier_features,
)
from layoutsynth.diffusion.modeling.noise_schedule import (
    BINS_PER_UNIT,
    SIGMA_DATA,
    compute_c_out,
    compute_class_log_likelihood,
    edges_to_bins,
)
from layoutsynth.diffusion.tokens import ConditionLevel, LayoutBatch

# The output sizes of the four `_encode_*` functions.
PAGE_FEATURE_DIM = 2 * FOURIER_DIM + 3
NOISY_EDGE_FEATURE_DIM = 6 * FOURIER_DIM + 10
CONDITION_FEATURE_DIM = 6 * FOURIER_DIM + 2
POSITION_FEATURE_DIM = 3 * FOURIER_DIM + 2
BOX_FEATURE_DIM = NOISY_EDGE_FEATURE_DIM + CONDITION_FEATURE_DIM + POSITION_FEATURE_DIM

CLASS_INPUT_SCALE = 3.0
RELATIVE_POSITION_SCALE = 12  # maps [0, 1] to a range that the Fourier features resolve


class DenoiserOutput(NamedTuple):
    edges: Tensor  # (P, N, 4)
    class_logits: Tensor  # (P, N, C)
    hidden_states: Tensor  # (P, N, width): the input of the rounding decoder


class Denoiser(nn.Module):
    def __init__(self, class_count: int, width: int, depth: int) -> None:
        super().__init__()
        self.page_embedding = create_mlp(PAGE_FEATURE_DIM, width, width)
        self.box_embedding = create_mlp(BOX_FEATURE_DIM, width, width)
        self.class_embedding = nn.Linear(class_count, width, bias=False)
        self.condition_class_embedding = nn.Linear(class_count, width, bias=False)
        self.transformer = Transformer(width, depth)
        self.edge_output = nn.Linear(width, 4)
        self.class_output = nn.Linear(width, class_count)
        nn.init.zeros_(self.edge_output.weight)

    def forward(self, noisy_sample: Tensor, sigma: Tensor, batch: LayoutBatch) -> DenoiserOutput:
        """Denoise `noisy_sample (P, N, 4 + C)` at the noise level `sigma (P, 1, 1)`.

        Of the labels and bins of `batch`, only those that its condition levels select are read.
        """
        noisy_edges = noisy_sample[..., :4]
        class_log_likelihood = compute_class_log_likelihood(noisy_sample, sigma)
        class_count = class_log_likelihood.shape[-1]
        has_fixed_class = batch.get_condition_mask(ConditionLevel.CLASS)
        fixed_classes = one_hot(batch.labels, class_count) * has_fixed_class[..., None]
        box_features = [
            _encode_noisy_edges(noisy_edges, sigma, batch),
            _encode_conditions(batch),
            _encode_positions(batch),
        ]
        embeddings = (
            self.box_embedding(torch.cat(box_features, dim=-1))
            + self.class_embedding(CLASS_INPUT_SCALE * class_log_likelihood.softmax(-1))
            + self.condition_class_embedding(CLASS_INPUT_SCALE * fixed_classes)
            + self.page_embedding(_encode_page(sigma, batch))
        )
        hidden_states = self.transformer(embeddings, batch.attention_mask[:, None])
        # EDM preconditioning: D(x) = c_skip * x + c_out * F(x).
        skip_connection = noisy_edges * SIGMA_DATA**2 / (sigma**2 + SIGMA_DATA**2)
        return DenoiserOutput(
            edges=skip_connection + compute_c_out(sigma) * self.edge_output(hidden_states),
            class_logits=self.class_output(hidden_states) + class_log_likelihood,
            hidden_states=hidden_states,
        )


def _encode_page(sigma: Tensor, batch: LayoutBatch) -> Tensor:
    """Return `(P, 1, PAGE_FEATURE_DIM)`: the noise level, the box count and the page attributes."""
    log_sigma = sigma.flatten().log()
    log_box_counts = batch.attention_mask.sum(1).log1p()
    scalars = torch.stack([2 * log_sigma, 4 * log_box_counts], dim=-1)
    attributes = torch.stack([batch.log_aspect_ratios, batch.is_ordered, batch.is_augmented], dim=-1)
    return torch.cat([encode_fourier_features(scalars), attributes], dim=-1)[:, None]


def _encode_noisy_edges(edges: Tensor, sigma: Tensor, batch: LayoutBatch) -> Tensor:
    """Return `(P, N, NOISY_EDGE_FEATURE_DIM)`: the edges, and their offsets from the adjacent boxes."""
    bins = edges_to_bins(edges)
    geometry = torch.cat([bins, compute_sizes(bins)], dim=-1)
    # A box's x0, y0 and x1 are compared with x0, y1 and x1 of its predecessor.
    offsets = (edges[:, 1:, :3] - edges[:, :-1, [0, 3, 2]]) / (2 * sigma)
    has_predecessor = batch.is_ordered[:, None] & batch.attention_mask[:, 1:]
    offsets = offsets.asinh() * has_predecessor[..., None]
    features = [
        2 * edges / (sigma**2 + SIGMA_DATA**2).sqrt(),  # 2 * c_in * x
        encode_fourier_features(geometry, noise_std=sigma * BINS_PER_UNIT),
        pad(offsets, (0, 0, 1, 0)),  # from the predecessor
        pad(offsets, (0, 0, 0, 1)),  # to the successor
    ]
    return torch.cat(features, dim=-1)


def _encode_conditions(batch: LayoutBatch) -> Tensor:
    """Return `(P, N, CONDITION_FEATURE_DIM)`: the fixed sizes and boxes, and their masks."""
    has_fixed_size = batch.get_condition_mask(ConditionLevel.SIZE)[..., None]
    has_fixed_box = batch.get_condition_mask(ConditionLevel.BOX)[..., None]
    size_features = encode_fourier_features(compute_sizes(batch.bins)) * has_fixed_size
    box_features = encode_fourier_features(batch.bins) * has_fixed_box
    return torch.cat([size_features, box_features, has_fixed_size, has_fixed_box], dim=-1)


def _encode_positions(batch: LayoutBatch) -> Tensor:
    """Return `(P, N, POSITION_FEATURE_DIM)`: each box's position in reading order, or zeros if unordered."""
    indices = batch.attention_mask.cumsum(1) - 1
    box_counts = batch.attention_mask.sum(1, keepdim=True).clamp(min=1)
    relative_positions = (indices + 0.5) / box_counts
    positions = torch.stack(
        [indices, box_counts - indices, RELATIVE_POSITION_SCALE * relative_positions], dim=-1
    )
    is_first = indices == 0
    linear_features = torch.stack([4 * relative_positions - 2, is_first], dim=-1)
    features = torch.cat([encode_fourier_features(positions), linear_features], dim=-1)
    return features * batch.is_ordered[:, None, None]
