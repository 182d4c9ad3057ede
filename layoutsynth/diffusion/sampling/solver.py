"""The reverse diffusion, and the autoregressive rounding of its result to tokens."""

from itertools import pairwise

import torch
from torch import Tensor

from layoutsynth.core.boxes import compute_centers, compute_sizes
from layoutsynth.diffusion.modeling.denoiser import DenoiserOutput
from layoutsynth.diffusion.modeling.network import LayoutDiffusionModel
from layoutsynth.diffusion.modeling.noise_schedule import add_noise, embed_tokens
from layoutsynth.diffusion.modeling.rounding import TokenField
from layoutsynth.diffusion.tokens import ConditionLevel, LayoutBatch

EDGE_TEMPERATURE = 0.9  # below 1, fewer edges are misaligned


def run_reverse_diffusion(
    network: LayoutDiffusionModel,
    batch: LayoutBatch,
    sample: Tensor,
    sigmas: list[float],
    torch_generator: torch.Generator,
    temperature: float = 1.0,
) -> tuple[Tensor, DenoiserOutput]:
    """Denoise `sample (P, N, 4 + C)` from the first of `sigmas` to the last.

    The solver is SDE-DPM-Solver++(2M) (Lu et al., 2022), specialized to geometrically spaced `sigmas`.
    `temperature` scales the standard deviation of the noise that each step adds.

    Returns:
        The sample at the last noise level, and the denoiser's output for it.
    """
    previous_denoised = None
    for sigma, next_sigma in pairwise(sigmas):
        denoised = apply_conditions(network.denoiser(sample, _expand_sigma(sigma, sample), batch), batch)
        extrapolated = denoised if previous_denoised is None else 1.5 * denoised - 0.5 * previous_denoised
        variance_ratio = (next_sigma / sigma) ** 2
        mean = variance_ratio * sample + (1 - variance_ratio) * extrapolated
        sample = add_noise(mean, temperature * next_sigma * (1 - variance_ratio) ** 0.5, torch_generator)
        previous_denoised = denoised
    return sample, network.denoiser(sample, _expand_sigma(sigmas[-1], sample), batch)


def apply_conditions(output: DenoiserOutput, batch: LayoutBatch) -> Tensor:
    """Return the denoised sample `(P, N, 4 + C)`, with the fixed classes, sizes and boxes substituted."""
    levels = batch.condition_levels[..., None]
    fixed_sample = embed_tokens(batch.labels, batch.bins, output.class_logits.shape[-1])
    centers = compute_centers(output.edges)
    half_sizes = compute_sizes(fixed_sample[..., :4]) / 2
    resized_edges = torch.cat([centers - half_sizes, centers + half_sizes], dim=-1)
    edges = torch.where(levels == ConditionLevel.SIZE, resized_edges, output.edges)
    edges = torch.where(levels == ConditionLevel.BOX, fixed_sample[..., :4], edges)
    class_probabilities = output.class_logits.float().softmax(-1)
    classes = torch.where(levels >= ConditionLevel.CLASS, fixed_sample[..., 4:], class_probabilities)
    return torch.cat([edges, classes], dim=-1)


def round_to_tokens(
    network: LayoutDiffusionModel,
    batch: LayoutBatch,
    sample: Tensor,
    hidden_states: Tensor,
    sigma: float,
    torch_generator: torch.Generator,
) -> LayoutBatch:
    """Sample the labels and bins of `batch` box by box. Its pages must be sorted by descending box count."""

    def sample_field(field: TokenField, logits: Tensor) -> Tensor:
        temperature = 1 if field is TokenField.LABEL else EDGE_TEMPERATURE
        return _sample_categorical(logits.float() / temperature, torch_generator)

    page_sigmas = _expand_sigma(sigma, sample)
    return network.rounding_decoder.sample_tokens(hidden_states, sample, page_sigmas, batch, sample_field)


def _sample_categorical(logits: Tensor, torch_generator: torch.Generator) -> Tensor:
    """Sample `(P, 1)` from `logits (P, 1, K)` by inverting the cumulative distribution function."""
    cumulative_probabilities = logits.softmax(-1).cumsum(-1)
    quantiles = 1 - torch.rand((len(logits), 1, 1), generator=torch_generator).to(logits.device)
    thresholds = quantiles * cumulative_probabilities[..., -1:]
    return (cumulative_probabilities < thresholds).sum(-1)


def _expand_sigma(sigma: float, sample: Tensor) -> Tensor:
    """Return `sigma` for each page of `sample`, as `(P, 1, 1)`."""
    return torch.full((len(sample), 1, 1), sigma, device=sample.device)
