"""All weights of the detector. Both engines drive these modules, so each opens the other's detectors.

Each module computes in mixed precision and returns float32, which box arithmetic requires.
"""

from collections import OrderedDict

import torch
import torchvision
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision.ops import MultiScaleRoIAlign

from layoutsynth.detect.modeling.anchors import Anchors
from layoutsynth.detect.presets import DetectorConfig
from layoutsynth.training.device import create_autocast

RESNET_STRIDES = (4, 8, 16, 32)
IMAGENET_MEAN = 114.0  # over all three channels
IMAGENET_STD = 57.6
STEM_MODULE_COUNT = 4  # the modules of a ResNet before its first stage
ATTENTION_WIDTH = 128
FREQUENCY_COUNT = 5
DILATIONS = ((1, 1), (2, 3), (1, 9))
POOLED_SIZE = 7
POOLING_MARGIN_PIXELS = 6  # whether a region ends at its box is visible only outside the box
EDGE_COUNT = 4


def build_resnet_trunk(name: str, stage_count: int) -> tuple[nn.Sequential, dict[int, int]]:
    """Return the first stages of a ResNet, and its channel count by stride."""
    resnet = torchvision.models.get_model(name)
    # The modules keep torchvision's names, which the ImageNet weights also use.
    trunk = nn.Sequential(OrderedDict(list(resnet.named_children())[: STEM_MODULE_COUNT + stage_count]))
    return trunk, {stride: resnet.fc.in_features * stride // 32 for stride in RESNET_STRIDES}


class GlobalAttentionBlock(nn.Module):
    """Self-attention over the whole page. Titles and footnotes are identified by position and context."""

    def __init__(self, channel_count: int, stride: int, depth: int) -> None:
        super().__init__()
        self.patch_embedding = nn.Conv2d(channel_count, ATTENTION_WIDTH, stride, stride)
        self.position_embedding = nn.Linear(4 * FREQUENCY_COUNT, ATTENTION_WIDTH)
        self.input_norm = nn.LayerNorm(ATTENTION_WIDTH)
        self.output_norm = nn.LayerNorm(ATTENTION_WIDTH)
        layers = [
            nn.TransformerEncoderLayer(
                ATTENTION_WIDTH, 4, 2 * ATTENTION_WIDTH, 0, batch_first=True, norm_first=True
            )
            for _ in range(depth)
        ]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        x = self.patch_embedding(x)
        positions = torch.cartesian_prod(
            *(torch.linspace(0, 1, count, device=x.device) for count in x.shape[-2:])
        )
        frequencies = 2.0 ** torch.arange(1, FREQUENCY_COUNT + 1, device=x.device)
        angles = (positions[..., None] * frequencies).flatten(1)
        fourier_features = torch.cat([angles.sin(), angles.cos()], dim=1)
        tokens = self.input_norm(x.flatten(2).mT) + self.position_embedding(fourier_features)
        return self.output_norm(self.layers(tokens)).mT.unflatten(2, x.shape[-2:])


class DilatedConvBlock(nn.Module):
    """Residual dilated convolutions, whose receptive field spans a whole line of text."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channel_count, channel_count, 3, padding=dilation, dilation=dilation, bias=False),
                nn.GroupNorm(8, channel_count),
                nn.ReLU(),
            )
            for dilation in DILATIONS
        )

    def forward(self, x: Tensor) -> Tensor:
        for branch in self.branches:
            x = x + branch(x)
        return x


class FeaturePyramidBackbone(nn.Module):
    """A feature pyramid over the first stages of a ResNet and a global attention block at stride 32."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.strides = config.strides
        self.resnet, channel_counts = build_resnet_trunk(config.backbone, config.stage_count)
        last_stride = RESNET_STRIDES[config.stage_count - 1]
        self.attention = GlobalAttentionBlock(
            channel_counts[last_stride], 32 // last_stride, config.attention_depth
        )
        self.lateral_convs = nn.ModuleDict(
            {
                str(stride): nn.Conv2d(channel_counts[stride], config.channel_count, 1)
                for stride in config.strides
                if stride <= last_stride
            }
        )
        self.top_conv = nn.Conv2d(ATTENTION_WIDTH, config.channel_count, 1)
        self.output_blocks = nn.ModuleList(DilatedConvBlock(config.channel_count) for _ in config.strides)
        self.resnet[: STEM_MODULE_COUNT + config.frozen_stage_count].requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Map `images (N, 3, H, W)`, from 0 to 255, to one feature map per level, the finest first."""
        features = {}
        levels = []
        with create_autocast(images.device):
            x = self.resnet[:STEM_MODULE_COUNT]((images - IMAGENET_MEAN) / IMAGENET_STD)
            for stride, stage in zip(RESNET_STRIDES, [*self.resnet][STEM_MODULE_COUNT:], strict=False):
                x = stage(x)
                features[stride] = x
            top_down = self.top_conv(self.attention(x))
            for stride, block in zip(reversed(self.strides), reversed(self.output_blocks), strict=True):
                if stride in features:
                    upsampled = interpolate(top_down, features[stride].shape[-2:])
                    top_down = self.lateral_convs[str(stride)](features[stride]) + upsampled
                levels.append(block(top_down).float())
        return levels[::-1]


class RPNHead(nn.Module):
    """An objectness logit and box deltas for each anchor."""

    def __init__(self, config: DetectorConfig, anchors: Anchors) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(config.channel_count, config.channel_count, 3, padding=1)
        self.outputs = nn.ModuleList(nn.Conv2d(config.channel_count, 5 * len(boxes), 1) for boxes in anchors)
        for output in self.outputs.children():
            _init_normal(output, std=0.01)

    def forward(self, levels: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Return `(N, A, H, W)` logits and `(N, 4 A, H, W)` deltas for each level."""
        with create_autocast(levels[0].device):
            hidden_levels = [self.hidden(level).relu() for level in levels]
        logits = []
        deltas = []
        for output, hidden in zip(self.outputs, hidden_levels, strict=True):
            prediction = output(hidden.float())
            anchor_count = prediction.shape[1] // 5
            logits.append(prediction[:, :anchor_count])
            deltas.append(prediction[:, anchor_count:].contiguous())
        return logits, deltas


class RoIBoxHead(nn.Module):
    """A feature vector for each proposal."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.level_names = [str(stride) for stride in config.strides]
        self.finest_stride = config.strides[0]
        self.pooler = MultiScaleRoIAlign(self.level_names, POOLED_SIZE, sampling_ratio=1)
        self.feature_projection = nn.Linear(config.channel_count * POOLED_SIZE**2, config.head_width)
        self.box_projection = nn.Linear(6, config.head_width)
        self.hidden = nn.Linear(config.head_width, config.head_width)
        self.norm = nn.LayerNorm(config.head_width)

    def forward(self, levels: list[Tensor], boxes: list[Tensor]) -> Tensor:
        height, width = (count * self.finest_stride for count in levels[0].shape[-2:])
        # This RoIAlign locates a cell at its corner rather than at its center.
        offsets = POOLING_MARGIN_PIXELS * levels[0].new_tensor([-1, -1, 1, 1]) - self.finest_stride / 2
        named_levels = dict(zip(self.level_names, levels, strict=True))
        pooled = self.pooler(named_levels, [page + offsets for page in boxes], [(height, width)])
        normalized = torch.cat(boxes) / levels[0].new_tensor([width, height, width, height])
        log_sizes = (normalized[:, 2:] - normalized[:, :2]).clamp(min=1e-3).log()
        geometry = torch.cat([4 * normalized - 2, log_sizes + 2], dim=1)
        with create_autocast(normalized.device):
            x = self.norm(self.feature_projection(pooled.flatten(1))) + self.box_projection(geometry)
            return self.hidden(x.relu()).relu().float()


class BoxPredictor(nn.Module):
    """Class logits, with the background last, and class-agnostic box deltas."""

    def __init__(self, config: DetectorConfig, class_count: int) -> None:
        super().__init__()
        self.logits = nn.Linear(config.head_width, class_count + 1)
        self.deltas = nn.Linear(config.head_width, 4)
        _init_normal(self.logits, std=0.01)
        _init_normal(self.deltas, std=0.001)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.logits(features), self.deltas(features)


class DetectorModel(nn.Module):
    def __init__(self, config: DetectorConfig, anchors: Anchors, class_count: int) -> None:
        super().__init__()
        self.config = config
        self.anchors = anchors
        self.class_count = class_count
        self.backbone = FeaturePyramidBackbone(config)
        self.rpn_head = RPNHead(config, anchors)
        self.box_head = RoIBoxHead(config)
        self.predictor = BoxPredictor(config, class_count)
        self.dense_head = nn.Conv2d(config.channel_count, class_count + EDGE_COUNT, 1)  # see dense_loss.py
        nn.init.constant_(self.dense_head.get_parameter("bias"), -3)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _init_normal(layer: nn.Module, std: float) -> None:
    weight, bias = layer.parameters()
    nn.init.normal_(weight, std=std)
    nn.init.zeros_(bias)
