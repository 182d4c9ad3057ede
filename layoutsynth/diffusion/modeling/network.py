"""The denoiser and the rounding decoder as one network, and the loss that trains both."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from layoutsynth.core.class_names import find_class_indices
from layoutsynth.diffusion.modeling.denoiser import Denoiser
from layoutsynth.diffusion.modeling.noise_schedule import (
    add_noise,
    compute_c_out,
    compute_training_sigmas,
    embed_tokens,
)
from layoutsynth.diffusion.modeling.rounding import RoundingDecoder, TokenField
from layoutsynth.diffusion.tokens import LayoutBatch

DENOISING_LOSS_WEIGHT = 2.0
# For each parameter with one slice per class, the axis that indexes the classes.
CLASS_AXES = {
    "denoiser.class_embedding.weight": 1,
    "denoiser.condition_class_embedding.weight": 1,
    "denoiser.class_output.weight": 0,
    "denoiser.class_output.bias": 0,
    "rounding_decoder.context_class_embedding.weight": 0,
    "rounding_decoder.class_embedding.weight": 0,
    "rounding_decoder.class_output.weight": 0,
    "rounding_decoder.class_output.bias": 0,
}


class GeneratorConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The architecture of a generator. Each `name` is a key of `model.json`, and must not change.

    The bounds reject a corrupt file before any memory is allocated for it.
    """

    width: Annotated[int, msgspec.Meta(ge=1, le=1024)] = msgspec.field(name="width", default=160)
    denoiser_depth: Annotated[int, msgspec.Meta(ge=0, le=16)] = msgspec.field(
        name="denoiser_depth", default=4
    )
    rounding_depth: Annotated[int, msgspec.Meta(ge=0, le=16)] = msgspec.field(
        name="rounding_depth", default=3
    )
    noise_level_count: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = msgspec.field(
        name="diffusion_steps", default=2000
    )


class LayoutDiffusionModel(nn.Module):
    training_sigmas: Tensor

    def __init__(self, classes: tuple[str, ...], config: GeneratorConfig) -> None:
        super().__init__()
        self.classes = classes
        self.config = config
        self.denoiser = Denoiser(len(classes), config.width, config.denoiser_depth)
        self.rounding_decoder = RoundingDecoder(len(classes), config.width, config.rounding_depth)
        sigmas = compute_training_sigmas(config.noise_level_count)
        self.register_buffer("training_sigmas", sigmas, persistent=False)

    def copy_with_classes(self, classes: tuple[str, ...]) -> "LayoutDiffusionModel":
        """Return a copy for fine-tuning on `classes`.

        Existing classes are matched by name and keep their weights. A new class is initialized to the mean
        of the existing ones plus the default random initialization.
        """
        network = LayoutDiffusionModel(classes, self.config)
        initial_weights = network.state_dict()
        weights = self.state_dict()
        source_indices = find_class_indices(classes, self.classes)
        for name, axis in CLASS_AXES.items():
            class_weights = initial_weights[name] + weights[name].mean(axis, keepdim=True)
            for index, source_index in enumerate(source_indices):
                if source_index >= 0:
                    class_weights.select(axis, index).copy_(weights[name].select(axis, source_index))
            weights[name] = class_weights
        network.load_state_dict(weights)
        return network

    def compute_loss(self, batch: LayoutBatch, torch_generator: torch.Generator) -> Tensor:
        """Return the denoising loss plus the rounding loss at random noise levels, summed over boxes."""
        clean_sample = embed_tokens(batch.labels, batch.bins, len(self.classes))
        sigma_shape = len(clean_sample), 1, 1
        timesteps = torch.randint(len(self.training_sigmas), sigma_shape, generator=torch_generator)
        sigma = self.training_sigmas[timesteps.to(clean_sample.device)]
        noisy_sample = add_noise(clean_sample, sigma, torch_generator)
        output = self.denoiser(noisy_sample, sigma, batch)
        edge_losses = ((output.edges - clean_sample[..., :4]) / compute_c_out(sigma)).square().sum(-1)
        class_losses = _compute_cross_entropy(output.class_logits, batch.labels)
        denoising_loss = ((edge_losses + class_losses) * batch.attention_mask).sum()

        is_ordered = batch.is_ordered  # sampling rounds only pages that are in reading order
        rounding_loss = self._compute_rounding_loss(
            output.hidden_states[is_ordered], noisy_sample[is_ordered], sigma[is_ordered], batch[is_ordered]
        )
        return DENOISING_LOSS_WEIGHT * denoising_loss + rounding_loss

    def _compute_rounding_loss(
        self, hidden_states: Tensor, noisy_sample: Tensor, sigma: Tensor, batch: LayoutBatch
    ) -> Tensor:
        """Return the cross-entropy of all token fields under teacher forcing, summed over boxes."""
        field_losses = []

        def select_ground_truth(field: TokenField, logits: Tensor) -> Tensor:
            targets = batch.labels if field is TokenField.LABEL else batch.bins[..., field]
            field_losses.append(_compute_cross_entropy(logits, targets) * batch.attention_mask)
            return targets

        self.rounding_decoder(hidden_states, noisy_sample, sigma, batch, select_ground_truth)
        return torch.stack(field_losses).sum()


def _compute_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the loss `(P, N)` of `logits (P, N, K)` for `targets (P, N)`."""
    return cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none").view_as(targets)
