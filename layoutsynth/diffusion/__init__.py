"""The layout generator: a diffusion model over boxes, with its training and sampling.

Shapes use `P` for pages, `N` for boxes per padded page, `B` for boxes on all pages and `C` for classes.
"""

from layoutsynth.diffusion.generator import ALGORITHM_VERSION, PRETRAINED_GENERATOR_NAME, Generator
from layoutsynth.diffusion.modeling.network import GeneratorConfig
from layoutsynth.diffusion.sampling.api import (
    compute_samples_key,
    sample,
    sample_given,
    sample_preview,
    sampler,
    tidy_layouts,
    write_samples,
)
from layoutsynth.diffusion.sampling.layout_sampler import LayoutSampler, SampleSettings
from layoutsynth.diffusion.training.api import FitSettings, fit
from layoutsynth.diffusion.training_set_statistics import SMALL_DATASET_PAGE_COUNT

__all__ = [
    "ALGORITHM_VERSION",
    "PRETRAINED_GENERATOR_NAME",
    "SMALL_DATASET_PAGE_COUNT",
    "FitSettings",
    "Generator",
    "GeneratorConfig",
    "LayoutSampler",
    "SampleSettings",
    "compute_samples_key",
    "fit",
    "sample",
    "sample_given",
    "sample_preview",
    "sampler",
    "tidy_layouts",
    "write_samples",
]
