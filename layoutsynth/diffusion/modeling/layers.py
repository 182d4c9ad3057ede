"""Layers that the denoiser and the rounding decoder share."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

HEAD_COUNT = 4
MLP_RATIO = 3
MASKED_ATTENTION_BIAS = -1e4
MIN_FUSED_QUERY_COUNT = 64  # with fewer, matrix products are faster on a CPU than the fused kernel

FREQUENCY_COUNT = 10
FOURIER_DIM = 2 * FREQUENCY_COUNT  # features per encoded value
MAX_PERIOD_BINS = 700
MIN_PERIOD_BINS = 3.5
MIN_LOG_ATTENUATION = -20


def encode_fourier_features(values: Tensor, noise_std: Tensor | None = None) -> Tensor:
    """Encode `values (..., K)`, given in bins, as sines and cosines `(..., K * FOURIER_DIM)`.

    `noise_std` is the noise in `values`. It attenuates the frequencies that the noise has randomized.
    """
    periods = torch.logspace(
        math.log10(MAX_PERIOD_BINS), math.log10(MIN_PERIOD_BINS), FREQUENCY_COUNT, device=values.device
    )
    frequencies = 2 * math.pi / periods
    angles = values[..., None] * frequencies
    features = torch.stack([angles.sin(), angles.cos()], dim=-2)
    if noise_std is not None:
        phase_stds = noise_std[..., None, None] * frequencies
        log_attenuation = (-0.25 * phase_stds**2).clamp(min=MIN_LOG_ATTENUATION)
        features = features * log_attenuation.exp()
    return features.flatten(-3)


def create_mlp(input_dim: int, hidden_dim: int, output_dim: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(input_dim, hidden_dim), nn.SiLU(), nn.Linear(hidden_dim, output_dim))


def set_dropout(network: nn.Module, probability: float) -> None:
    """Set the dropout probability of the residual branches, which applies in training mode."""
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = probability


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    if queries.shape[-2] >= MIN_FUSED_QUERY_COUNT:
        return scaled_dot_product_attention(queries, keys, values, bias.to(queries.dtype))
    scores = torch.add(bias, queries @ keys.mT, alpha=queries.shape[-1] ** -0.5)
    return scores.softmax(-1) @ values


class TransformerBlock(nn.Module):
    """A pre-norm block of self-attention and an MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.mlp_norm = nn.LayerNorm(width)
        self.qkv_projection = nn.Linear(width, 3 * width, bias=False)
        self.output_projection = nn.Linear(width, width, bias=False)
        self.up_projection = nn.Linear(width, MLP_RATIO * width, bias=False)
        self.down_projection = nn.Linear(MLP_RATIO * width, width, bias=False)
        self.dropout = nn.Dropout(0)  # see `set_dropout`

    def forward(self, hidden_states: Tensor, attention_bias: Tensor, cache: Tensor | None = None) -> Tensor:
        """Transform `hidden_states (P, N, width)`. `attention_bias` broadcasts to `(P, HEAD_COUNT, N, N)`.

        With a `cache (2, P, HEAD_COUNT, L, head_dim)` of keys and values, the input is position `L - 1`.
        """
        qkv = self.qkv_projection(self.attention_norm(hidden_states)).unflatten(-1, (3, HEAD_COUNT, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)  # each (P, HEAD_COUNT, N, head_dim)
        if cache is not None:
            cache[..., -1:, :] = torch.stack([keys, values])
            keys, values = cache
        attention_output = _attend(queries, keys, values, attention_bias).transpose(1, 2).flatten(2)
        hidden_states = hidden_states + self.dropout(self.output_projection(attention_output))
        activations = silu(self.up_projection(self.mlp_norm(hidden_states)))
        return hidden_states + self.dropout(self.down_projection(activations))


class Transformer(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(TransformerBlock(width) for _ in range(depth))
        self.final_norm = nn.LayerNorm(width)

    def forward(self, hidden_states: Tensor, attention_mask: Tensor) -> Tensor:
        """Transform `hidden_states (P, N, width)`. `attention_mask` broadcasts to `(P, N, N)`."""
        attention_bias = torch.where(attention_mask, 0, MASKED_ATTENTION_BIAS)
        attention_bias = attention_bias.to(hidden_states.dtype).unsqueeze(-3)
        for block in self.blocks:
            hidden_states = block(hidden_states, attention_bias)
        return self.final_norm(hidden_states)

    def create_cache(self, hidden_states: Tensor) -> Tensor:
        """Return an empty cache of keys and values, for sequences of the shape of `hidden_states`."""
        page_count, length, width = hidden_states.shape
        shape = len(self.blocks), 2, page_count, HEAD_COUNT, length, width // HEAD_COUNT
        return hidden_states.new_empty(shape)

    def forward_causal(self, hidden_state: Tensor, cache: Tensor, position: int) -> Tensor:
        """Transform `hidden_state (P, 1, width)` at `position`, for the first `P` pages of `cache`."""
        no_bias = hidden_state.new_zeros(())
        for block, block_cache in zip(self.blocks, cache, strict=True):
            hidden_state = block(
                hidden_state, no_bias, block_cache[:, : len(hidden_state), :, : position + 1]
            )
        return self.final_norm(hidden_state)
