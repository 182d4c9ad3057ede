"""LayoutTransformer (Gupta et al., 2021).

A page is a token sequence: the class, x, y, width and height of each box, then an end token. The model has
about as many parameters as the diffusion generator, and the same temperature.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, scaled_dot_product_attention, silu

from baselines.training import FIELD_COUNT, IGNORE_INDEX, Baseline, stack_fields
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.modeling.layers import HEAD_COUNT, MLP_RATIO
from layoutsynth.diffusion.sampling.solver import EDGE_TEMPERATURE
from layoutsynth.diffusion.tokens import BIN_COUNT, LayoutBatch

WIDTH = 192
DEPTH = 6
EMBEDDING_SCALE = 0.3
TOKEN_OFFSETS = torch.tensor([BIN_COUNT, 0, 0, 0, 0])  # by field


class KeyValueCache(NamedTuple):
    keys: Tensor  # (P, HEAD_COUNT, sequence_length, head_dim)
    values: Tensor


class DecoderBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.mlp_norm = nn.LayerNorm(WIDTH)
        self.qkv_projection = nn.Linear(WIDTH, 3 * WIDTH)
        self.output_projection = nn.Linear(WIDTH, WIDTH)
        self.up_projection = nn.Linear(WIDTH, MLP_RATIO * WIDTH)
        self.down_projection = nn.Linear(MLP_RATIO * WIDTH, WIDTH)

    def forward(self, hidden_states: Tensor, cache: KeyValueCache | None) -> tuple[Tensor, KeyValueCache]:
        qkv = self.qkv_projection(self.attention_norm(hidden_states)).unflatten(-1, (3, HEAD_COUNT, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
        if cache is not None:
            keys = torch.cat([cache.keys, keys], dim=2)
            values = torch.cat([cache.values, values], dim=2)
        attention_output = scaled_dot_product_attention(queries, keys, values, is_causal=cache is None)
        hidden_states = hidden_states + self.output_projection(attention_output.transpose(1, 2).flatten(2))
        activations = silu(self.up_projection(self.mlp_norm(hidden_states)))
        return hidden_states + self.down_projection(activations), KeyValueCache(keys, values)


class LayoutTransformer(Baseline):
    """A decoder whose vocabulary is the bins, the classes, an end token and two start tokens."""

    batch_box_count = 256

    def __init__(self, layouts: Layouts) -> None:
        super().__init__(layouts)
        self.end_token = BIN_COUNT + len(self.classes)
        self.start_token = self.end_token + 1
        self.augmented_start_token = self.end_token + 2
        self.token_embedding = nn.Embedding(self.augmented_start_token + 1, WIDTH)
        self.field_embedding = nn.Embedding(FIELD_COUNT, WIDTH)
        self.box_index_embedding = nn.Embedding(self.max_box_count + 1, WIDTH)
        with torch.no_grad():  # adjacent bins start with similar embeddings, as in the diffusion generator
            angles = torch.arange(BIN_COUNT)[:, None] * torch.logspace(-2, 0.25, WIDTH // 2)
            self.token_embedding.weight[:BIN_COUNT] = torch.cat([angles.sin(), angles.cos()], dim=1) * 1.4
        self.blocks = nn.ModuleList(DecoderBlock() for _ in range(DEPTH))
        self.final_norm = nn.LayerNorm(WIDTH)
        self.token_output = nn.Linear(WIDTH, self.end_token + 1)

    def forward(
        self, tokens: Tensor, start_position: int = 0, caches: list[KeyValueCache] | None = None
    ) -> tuple[Tensor, list[KeyValueCache]]:
        """Return the next-token logits `(P, L, end_token + 1)` for `tokens (P, L)`, and the new caches."""
        positions = torch.arange(start_position, start_position + tokens.shape[1])
        hidden_states = EMBEDDING_SCALE * (
            self.token_embedding(tokens)
            + self.field_embedding(positions % FIELD_COUNT)
            + self.box_index_embedding(positions // FIELD_COUNT)
        )
        new_caches = []
        for block, cache in zip(self.blocks, caches or [None] * DEPTH, strict=True):
            hidden_states, new_cache = block(hidden_states, cache)
            new_caches.append(new_cache)
        return self.token_output(self.final_norm(hidden_states)), new_caches

    def compute_loss(self, batch: LayoutBatch, budget_fraction: float) -> Tensor:
        is_padding = ~batch.attention_mask[..., None]
        sequences = (stack_fields(batch) + TOKEN_OFFSETS).masked_fill(is_padding, IGNORE_INDEX).flatten(1)
        end_positions = FIELD_COUNT * batch.attention_mask.sum(1, keepdim=True)
        targets = pad(sequences, (0, 1), value=IGNORE_INDEX).scatter(1, end_positions, self.end_token)
        start_tokens = torch.where(batch.is_augmented, self.augmented_start_token, self.start_token)
        inputs = torch.cat([start_tokens[:, None], sequences.clamp(min=0)], dim=1)
        logits, _ = self(inputs)
        return cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORE_INDEX)

    def sample_fields(self, page_count: int) -> list[np.ndarray]:
        max_length = FIELD_COUNT * self.max_box_count
        sequences = torch.full((page_count, max_length), self.end_token)
        active_indices = torch.arange(page_count)
        tokens = torch.full((page_count, 1), self.start_token)
        caches = None
        for position in range(max_length):
            logits, caches = self(tokens, position, caches)
            logits = logits[:, 0].float()
            if position % FIELD_COUNT == 0:  # a class or the end token
                logits[:, :BIN_COUNT] = -torch.inf
            else:
                logits[:, BIN_COUNT:] = -torch.inf
                logits /= EDGE_TEMPERATURE
            tokens = torch.multinomial(logits.softmax(-1), 1)
            sequences[active_indices, position] = tokens[:, 0]
            is_active = tokens[:, 0] != self.end_token
            if not is_active.any():
                break
            if not is_active.all():
                active_indices = active_indices[is_active]
                tokens = tokens[is_active]
                caches = [KeyValueCache(cache.keys[is_active], cache.values[is_active]) for cache in caches]
        return [
            (sequence[sequence != self.end_token].view(-1, FIELD_COUNT) - TOKEN_OFFSETS).numpy()
            for sequence in sequences
        ]
