"""LayoutVAE (Jyothi et al., 2019): two autoregressive conditional VAEs.

Given a page's set of classes, CountVAE samples a Poisson box count for one class after another. Given those
counts, BBoxVAE samples the boxes class by class, with an LSTM over the earlier ones.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal, Poisson, kl_divergence
from torch.nn.functional import one_hot, pad, softplus
from torch.nn.utils.rnn import pad_sequence

from baselines.training import Baseline, stack_fields
from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.modeling.layers import create_mlp
from layoutsynth.diffusion.tokens import MAX_BIN, LayoutBatch

WIDTH = 256
LATENT_DIM = 32
BOX_STD = 0.02  # of the Gaussian likelihood, as a fraction of the page


class ConditionalVAE(nn.Module):
    """A VAE whose prior, posterior and decoder all receive a context vector."""

    def __init__(self, context_dim: int, value_dim: int) -> None:
        super().__init__()
        self.context_embedding = create_mlp(context_dim, WIDTH, WIDTH)
        self.value_embedding = create_mlp(value_dim, WIDTH, WIDTH)
        self.prior = create_mlp(WIDTH, WIDTH, 2 * LATENT_DIM)
        self.posterior = create_mlp(2 * WIDTH, WIDTH, 2 * LATENT_DIM)
        self.decoder = create_mlp(WIDTH + LATENT_DIM, WIDTH, value_dim)

    def compute_negative_elbo(self, context: Tensor, values: Tensor, get_likelihood: Callable) -> Tensor:
        """Return the summed loss. `get_likelihood` maps the decoder's output to a distribution."""
        context = self.context_embedding(context)
        posterior = _to_gaussian(self.posterior(torch.cat([context, self.value_embedding(values)], dim=-1)))
        likelihood = get_likelihood(self._decode(context, posterior.rsample()))
        kl_loss = kl_divergence(posterior, _to_gaussian(self.prior(context)))
        return kl_loss.sum() - likelihood.log_prob(values).sum()

    def sample_outputs(self, context: Tensor) -> Tensor:
        context = self.context_embedding(context)
        return self._decode(context, _to_gaussian(self.prior(context)).sample())

    def _decode(self, context: Tensor, latents: Tensor) -> Tensor:
        return self.decoder(torch.cat([context, latents], dim=-1)).float()


class LayoutVAE(Baseline):
    batch_box_count = 1024

    def __init__(self, layouts: Layouts) -> None:
        super().__init__(layouts)
        class_count = len(self.classes)
        self.class_sets = torch.from_numpy(sum_per_class(layouts)[layouts.counts > 0] > 0)
        self.count_vae = ConditionalVAE(3 * class_count, value_dim=1)
        self.box_lstm = nn.LSTM(class_count + 4, WIDTH, batch_first=True)
        self.box_vae = ConditionalVAE(2 * class_count + WIDTH + 1, value_dim=4)

    def compute_loss(self, batch: LayoutBatch, budget_fraction: float) -> Tensor:
        class_count = len(self.classes)
        order = batch.labels.masked_fill(~batch.attention_mask, class_count).argsort(dim=1, stable=True)
        fields = stack_fields(batch.reorder_boxes(order))
        classes = one_hot(fields[..., 0], class_count) * batch.attention_mask[..., None]
        boxes = fields[..., 1:] / MAX_BIN
        counts = classes.sum(1).float()
        has_class = counts > 0

        count_context = _build_count_context(has_class, counts)[has_class]
        count_loss = self.count_vae.compute_negative_elbo(
            count_context, counts[has_class][:, None] - 1, _to_poisson
        )
        box_context = self._build_box_context(classes, boxes, batch.is_augmented)[batch.attention_mask]
        box_loss = self.box_vae.compute_negative_elbo(
            box_context, boxes[batch.attention_mask], lambda outputs: Normal(outputs.sigmoid(), BOX_STD)
        )
        return (count_loss + box_loss) / batch.box_count

    def sample_fields(self, page_count: int) -> list[np.ndarray]:
        has_class = self.class_sets[torch.randint(len(self.class_sets), (page_count,))]
        counts = torch.zeros(has_class.shape)
        for label in range(len(self.classes)):
            outputs = self.count_vae.sample_outputs(_build_count_context(has_class, counts)[:, label])
            counts[:, label] = (1 + _to_poisson(outputs).sample()[:, 0]) * has_class[:, label]

        page_labels = [torch.repeat_interleave(page.long())[: self.max_box_count] for page in counts]
        classes = pad_sequence([one_hot(labels, len(self.classes)) for labels in page_labels], True)
        boxes = torch.zeros(*classes.shape[:2], 4)
        is_augmented = torch.zeros(page_count, dtype=torch.bool)
        for index in range(classes.shape[1]):
            context = self._build_box_context(classes, boxes, is_augmented)[:, index]
            boxes[:, index] = self.box_vae.sample_outputs(context).sigmoid()
        return [
            np.column_stack([labels, bins[: len(labels)]])
            for labels, bins in zip(page_labels, (boxes * MAX_BIN).round().long(), strict=True)
        ]

    def _build_box_context(self, classes: Tensor, boxes: Tensor, is_augmented: Tensor) -> Tensor:
        """Return for each box its class, the page's class counts, and a summary of the earlier boxes."""
        earlier_boxes = pad(torch.cat([classes, boxes], dim=-1), (0, 0, 1, -1))
        summaries, _ = self.box_lstm(earlier_boxes)
        page_features = torch.cat([classes.sum(1).log1p(), is_augmented[:, None]], dim=-1)
        return torch.cat(
            [classes, page_features[:, None].expand(-1, classes.shape[1], -1), summaries], dim=-1
        )


def _build_count_context(has_class: Tensor, counts: Tensor) -> Tensor:
    """Return `(P, C, 3 C)`: for each class, the page's class set, that class, and the earlier counts."""
    class_count = counts.shape[1]
    earlier_counts = counts.log1p()[:, None].expand(-1, class_count, -1).tril(-1)
    parts = torch.broadcast_tensors(has_class[:, None], torch.eye(class_count), earlier_counts)
    return torch.cat(parts, dim=-1)


def _to_gaussian(parameters: Tensor) -> Normal:
    mean, log_std = parameters.float().chunk(2, dim=-1)
    return Normal(mean, log_std.clamp(-7, 3).exp())


def _to_poisson(outputs: Tensor) -> Poisson:
    return Poisson(softplus(outputs) + 1e-4)
