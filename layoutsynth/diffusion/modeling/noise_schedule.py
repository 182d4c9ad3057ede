"""The continuous embedding of tokens, and the forward process x(t) = x(0) + sigma(t) * noise."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from layoutsynth.diffusion.tokens import MAX_BIN

# Edges are embedded in [-1, 1].
EMBEDDED_PAGE_SIZE = 2
BINS_PER_UNIT = MAX_BIN / EMBEDDED_PAGE_SIZE
SIGMA_MIN = 0.04  # about five bins
SIGMA_MAX = 6.0  # three page sizes
SIGMA_DATA = 0.5  # approximately the standard deviation of embedded edges


def embed_tokens(labels: Tensor, bins: Tensor, class_count: int) -> Tensor:
    """Return `(P, N, 4 + C)`: the edges, scaled linearly to [-1, 1], and the one-hot class."""
    edges = bins * (EMBEDDED_PAGE_SIZE / MAX_BIN) - 1
    return torch.cat([edges, one_hot(labels, class_count)], dim=-1)


def edges_to_bins(edges: Tensor) -> Tensor:
    """Convert embedded edges to fractional bins."""
    return (edges + 1) * BINS_PER_UNIT


def compute_training_sigmas(step_count: int) -> Tensor:
    """Return `step_count` noise levels, spaced geometrically from `SIGMA_MIN` to `SIGMA_MAX`."""
    return SIGMA_MIN * (SIGMA_MAX / SIGMA_MIN) ** torch.linspace(0, 1, step_count)


def compute_c_out(sigma: Tensor) -> Tensor:
    """Return EDM's output scale: the standard deviation of the error of the best linear estimate."""
    return sigma * SIGMA_DATA / (sigma**2 + SIGMA_DATA**2).sqrt()


def compute_class_log_likelihood(noisy_sample: Tensor, sigma: Tensor) -> Tensor:
    """Return the log-likelihood `(P, N, C)` of the noisy one-hot part under each class, up to a constant."""
    return noisy_sample[..., 4:] / sigma**2


def add_noise(sample: Tensor, sigma: Tensor | float, torch_generator: torch.Generator) -> Tensor:
    # The noise is generated on the CPU, so that a seed gives the same values on every device.
    noise = torch.randn(sample.shape, generator=torch_generator)
    return sample + sigma * noise.to(sample.device)


def create_torch_generator(rng: np.random.Generator) -> torch.Generator:
    """Return a CPU generator that is seeded from `rng`."""
    return torch.Generator().manual_seed(int(rng.integers(2**62)))
