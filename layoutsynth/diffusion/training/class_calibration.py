"""A bias for each class's logit. Without it, the reverse diffusion samples rare classes too seldom."""

import numpy as np
import torch

from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.diffusion.generator import Generator
from layoutsynth.diffusion.sampling.api import sample
from layoutsynth.diffusion.sampling.layout_sampler import SampleSettings

ROUND_COUNT = 10
PAGES_PER_ROUND = 1000
PRIOR_BOX_COUNT = 10  # limits the update of a class that a round hardly contains
STEP_SIZE = 1.8  # a log frequency changes by a little over half of the change in its bias


def calibrate_class_frequencies(generator: Generator, device: str, seed: int) -> None:
    """Shift the denoiser's class biases, so that samples have the training set's boxes per page and class."""
    expected_counts = PAGES_PER_ROUND * generator.statistics.class_counts.mean(axis=0)
    bias = generator.network.denoiser.class_output.bias
    round_seeds = np.random.default_rng(seed).integers(2**62, size=ROUND_COUNT).tolist()
    for round_number, round_seed in enumerate(round_seeds, start=1):
        layouts = sample(generator, PAGES_PER_ROUND, SampleSettings(device=device), round_seed)
        counts = sum_per_class(layouts).sum(axis=0)
        log_ratios = np.log((expected_counts + PRIOR_BOX_COUNT) / (counts + PRIOR_BOX_COUNT))
        # Decreasing steps average the sampling noise of all rounds (Robbins and Monro, 1951).
        with torch.no_grad():
            bias.add_(torch.from_numpy(log_ratios), alpha=STEP_SIZE / round_number)
