"""Image embeddings: ResNet features, pooled over each word's box and over the whole page."""

from collections import OrderedDict
from pathlib import Path

import msgspec
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.ops import roi_align

from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import Detector
from layoutsynth.detect.data.transforms import load_network_input
from layoutsynth.detect.initialization import download_imagenet_weights
from layoutsynth.detect.modeling.network import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    STEM_MODULE_COUNT,
    build_resnet_trunk,
)
from layoutsynth.detect.presets import PRESETS
from layoutsynth.detect.schema import CanvasSide
from layoutsynth.lm.data.pages import WordPage
from layoutsynth.training.device import create_autocast
from layoutsynth.training.model_io import Tensors

IMAGENET_BACKBONE_NAME = "imagenet"
IMAGENET_CANVAS_SIZE = 576, 768  # a detector's backbone keeps the size that it was trained with
STAGE_COUNT = 3
# Rows and columns of RoIAlign, by stride: a word's start, middle and end, and then its context.
POOLED_SIZES = {8: (1, 3), 16: (1, 1)}
PAGE_FEATURE_ROW = -1


class BackboneConfig(msgspec.Struct, frozen=True):
    """The stored schema of `backbone` in `model.json`."""

    architecture: str = msgspec.field(name="name")  # the name of a ResNet in torchvision
    canvas_size: tuple[CanvasSide, CanvasSide] = msgspec.field(name="canvas")


def load_backbone(source: str | Path) -> tuple[BackboneConfig, Tensors]:
    """Return the configuration and weights of `source`, which is "imagenet" or a detector's directory."""
    if source == IMAGENET_BACKBONE_NAME:
        preset = PRESETS["small"]
        config = BackboneConfig(preset.config.backbone, IMAGENET_CANVAS_SIZE)
        return config, load_file(download_imagenet_weights(preset))
    detector = Detector.load(source)
    config = BackboneConfig(detector.faster_rcnn.config.backbone, detector.metadata.canvas)
    return config, detector.faster_rcnn.backbone.resnet.state_dict()


class ImageEmbeddings(nn.Module):
    """A frozen backbone and a projection. The projection starts at zero, and thus without effect."""

    def __init__(self, config: BackboneConfig, hidden_size: int) -> None:
        super().__init__()
        self.config = config
        self.resnet, channels_by_stride = build_resnet_trunk(config.architecture, STAGE_COUNT)
        self.resnet.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        feature_count = sum(
            channels_by_stride[stride] * row_count * column_count
            for stride, (row_count, column_count) in POOLED_SIZES.items()
        )
        linear = nn.Linear(feature_count, hidden_size)
        nn.init.zeros_(linear.weight)
        nn.init.zeros_(linear.bias)
        self.projection = nn.Sequential(OrderedDict(norm=nn.LayerNorm(feature_count), linear=linear))

    def load_backbone_weights(self, weights: Tensors) -> None:
        """Load the stages that are used here from `weights`, which may contain more."""
        self.resnet.load_state_dict({name: weights[name] for name in self.resnet.state_dict()})

    @torch.no_grad()
    def extract_features(self, corpus: Corpus, page_index: int, page: WordPage) -> Tensor:
        """Return one row for each word, followed by one for the whole page."""
        canvas_size = self.config.canvas_size
        device = next(self.parameters()).device
        pixels = load_network_input(corpus, [page_index], canvas_size, device)
        boxes = np.vstack([page.boxes, [0, 0, *page.size]]) * np.tile(canvas_size / page.size, 2)
        rois = [torch.from_numpy(boxes).to(pixels)]
        first_pooled_stage = STEM_MODULE_COUNT + 1
        pooled_features = []
        self.resnet.eval()
        with create_autocast(device):
            feature_map = self.resnet[:first_pooled_stage]((pixels - IMAGENET_MEAN) / IMAGENET_STD)
            for stage_index, (stride, pooled_size) in enumerate(POOLED_SIZES.items(), first_pooled_stage):
                feature_map = self.resnet[stage_index](feature_map)
                pooled = roi_align(feature_map.float(), rois, pooled_size, 1 / stride, aligned=True)
                pooled_features.append(pooled.flatten(1))
        return torch.cat(pooled_features, dim=1).bfloat16()  # halves the size of the training cache


def reorder_features(features: Tensor, word_indices: np.ndarray) -> Tensor:
    """Return the word rows of `features` in the order `word_indices`, followed by the page row."""
    return features[np.append(word_indices, PAGE_FEATURE_ROW)]
