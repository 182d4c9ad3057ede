"""The Variational Transformer Network (Arroyo et al., 2021), with its autoregressive decoder.

An encoder summarizes a page in one Gaussian latent vector. Given that vector and the earlier boxes, the
decoder predicts the five fields of a box at once, independently of each other.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn.functional import cross_entropy, pad

from baselines.training import FIELD_COUNT, IGNORE_INDEX, Baseline, stack_fields
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.modeling.layers import FOURIER_DIM, Transformer, encode_fourier_features
from layoutsynth.diffusion.sampling.solver import EDGE_TEMPERATURE
from layoutsynth.diffusion.tokens import BIN_COUNT, LayoutBatch

WIDTH = 192
ENCODER_DEPTH = 2
DECODER_DEPTH = 4
LATENT_DIM = 32
KL_WARMUP_FRACTION = 0.5  # of the training; without it, the decoder ignores the latent vector


class VTN(Baseline):
    batch_box_count = 1024

    def __init__(self, layouts: Layouts) -> None:
        super().__init__(layouts)
        self.end_label = len(self.classes)
        self.class_embedding = nn.Embedding(self.end_label + 1, WIDTH)
        self.geometry_embedding = nn.Linear(4 * FOURIER_DIM, WIDTH)
        self.position_embedding = nn.Embedding(self.max_box_count + 1, WIDTH)
        self.augmentation_embedding = nn.Embedding(2, WIDTH)
        for embedding in self.class_embedding, self.position_embedding, self.augmentation_embedding:
            nn.init.normal_(embedding.weight, std=0.3)
        self.encoder = Transformer(WIDTH, ENCODER_DEPTH)
        self.posterior_output = nn.Linear(WIDTH, 2 * LATENT_DIM)
        self.latent_embedding = nn.Linear(LATENT_DIM, WIDTH)
        self.decoder = Transformer(WIDTH, DECODER_DEPTH)
        self.output_sizes = [self.end_label + 1] + 4 * [BIN_COUNT]
        self.field_output = nn.Linear(WIDTH, sum(self.output_sizes))

    def compute_loss(self, batch: LayoutBatch, budget_fraction: float) -> Tensor:
        fields = stack_fields(batch)
        embeddings = self._embed_boxes(fields, batch.is_augmented)
        attention_mask = pad(batch.attention_mask, (1, 0), value=True)
        summary = self.encoder(embeddings, attention_mask[:, None])[:, 0]
        mean, log_std = self.posterior_output(summary).float().chunk(2, dim=-1)
        posterior = Normal(mean, log_std.exp())

        targets = fields.masked_fill(~batch.attention_mask[..., None], IGNORE_INDEX)
        targets = pad(targets, (0, 0, 0, 1), value=IGNORE_INDEX)
        targets[torch.arange(len(targets)), batch.attention_mask.sum(1), 0] = self.end_label
        reconstruction_loss = sum(
            cross_entropy(logits.mT, targets[..., field], ignore_index=IGNORE_INDEX, reduction="sum")
            for field, logits in enumerate(self._decode(embeddings, posterior.rsample()))
        )
        kl_weight = min(1, budget_fraction / KL_WARMUP_FRACTION)
        kl_loss = kl_divergence(posterior, Normal(0, 1)).sum()
        return (reconstruction_loss + kl_weight * kl_loss) / batch.box_count

    def sample_fields(self, page_count: int) -> list[np.ndarray]:
        latents = torch.randn(page_count, LATENT_DIM)
        is_augmented = torch.zeros(page_count, dtype=torch.bool)
        fields = torch.zeros((page_count, 0, FIELD_COUNT), dtype=torch.int64)
        is_present = fields[..., 0] != self.end_label
        while fields.shape[1] < self.max_box_count and is_present.all(1).any():
            class_logits, *bin_logits = self._decode(self._embed_boxes(fields, is_augmented), latents)
            all_logits = [class_logits, *(logits / EDGE_TEMPERATURE for logits in bin_logits)]
            box = torch.stack([Categorical(logits=logits[:, -1:]).sample() for logits in all_logits], dim=-1)
            fields = torch.cat([fields, box], dim=1)
            is_present = (fields[..., 0] == self.end_label).cumsum(1) == 0
        return [page[mask].numpy() for page, mask in zip(fields, is_present, strict=True)]

    def _embed_boxes(self, fields: Tensor, is_augmented: Tensor) -> Tensor:
        """Return `(P, 1 + N, WIDTH)`, which begins with a start token."""
        geometry = self.geometry_embedding(encode_fourier_features(fields[..., 1:]))
        embeddings = pad(self.class_embedding(fields[..., 0]) + geometry, (0, 0, 1, 0))
        positions = self.position_embedding.weight[: embeddings.shape[1]]
        return embeddings + positions + self.augmentation_embedding(is_augmented.long())[:, None]

    def _decode(self, embeddings: Tensor, latents: Tensor) -> list[Tensor]:
        """Return the logits `(P, 1 + N, value_count)` of each field of the next box."""
        length = embeddings.shape[1]
        causal_mask = torch.ones(length, length, dtype=torch.bool).tril()
        hidden_states = self.decoder(embeddings + self.latent_embedding(latents)[:, None], causal_mask)
        return self.field_output(hidden_states).float().split(self.output_sizes, dim=-1)
