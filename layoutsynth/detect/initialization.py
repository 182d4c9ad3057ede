"""New detectors with ImageNet weights."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from safetensors.torch import load_file
from torch import nn

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.data.transforms import fit_canvas
from layoutsynth.detect.detector import Detector
from layoutsynth.detect.modeling.anchors import fit_anchors
from layoutsynth.detect.modeling.network import DetectorModel
from layoutsynth.detect.presets import Preset
from layoutsynth.detect.schema import DetectorMetadata
from layoutsynth.storage.downloads import download_model_file


def download_imagenet_weights(preset: Preset) -> Path:
    return download_model_file(preset.imagenet_repository, "model.safetensors")


def initialize_from_imagenet(
    layouts: Layouts, preset: Preset, resolution: int | None, engine: str, seed: int
) -> Detector:
    """Create a detector whose classes, canvas and anchors are those of `layouts`."""
    config = replace(preset.config, pixel_count=resolution**2) if resolution else preset.config
    canvas = fit_canvas(layouts, config.pixel_count)
    box_sizes = compute_sizes(layouts.normalized_boxes) * canvas
    anchors = fit_anchors(box_sizes, config.strides, np.random.default_rng(seed))
    metadata = DetectorMetadata(
        classes=layouts.classes, config=config, canvas=canvas, anchors=anchors, engine=engine
    )
    detector = Detector.create_untrained(metadata)
    load_imagenet_weights(detector.faster_rcnn, preset)
    return detector


def load_imagenet_weights(network: DetectorModel, preset: Preset) -> None:
    resnet = network.backbone.resnet
    weights = load_file(download_imagenet_weights(preset))
    resnet.load_state_dict({name: weights[name] for name in resnet.state_dict()})
    _rescale_convolutions(resnet)


@torch.no_grad()
def _rescale_convolutions(resnet: nn.Module) -> None:
    """Scale each convolution to the norm of a new one, and compensate in the following batch norm.

    The ImageNet weights are ten times larger, and would barely change at the heads' learning rate.
    """
    for convolution, norm in pairwise(resnet.modules()):
        if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            scale = (2 / convolution.weight[0].numel()) ** 0.5 / convolution.weight.std()
            mean, variance, _ = norm.buffers()
            convolution.weight.mul_(scale)
            mean.mul_(scale)
            variance.mul_(scale**2)
