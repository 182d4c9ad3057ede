"""An auxiliary loss on every cell of the finest level: the classes that cover it, and the box edges in it.

Faster R-CNN learns from a few sampled anchors per page. This loss supervises the whole page.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from layoutsynth.detect.engines.base import Instances, pad_instances
from layoutsynth.detect.modeling.network import EDGE_COUNT, DetectorModel


def compute_dense_loss(network: DetectorModel, finest_level: Tensor, ground_truth: list[Instances]) -> Tensor:
    logits = network.dense_head(finest_level)
    boxes, labels = pad_instances(ground_truth)
    targets = build_dense_targets(boxes / network.config.strides[0], labels, logits.shape[1:])
    return binary_cross_entropy_with_logits(logits, targets) * logits.shape[1]


def build_dense_targets(boxes: Tensor, labels: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Return, per page, one map for each class and then the left, right, top and bottom edge maps.

    `boxes (N, B, 4)` are in cells, and `shape` is the map count, height and width.
    """
    map_count, height, width = shape
    x_coverage, left, right = _project_intervals(boxes[..., 0], boxes[..., 2], width)
    y_coverage, top, bottom = _project_intervals(boxes[..., 1], boxes[..., 3], height)
    is_class = labels[..., None] == torch.arange(map_count - EDGE_COUNT, device=labels.device)
    class_maps = torch.einsum("nbch,nbw->nchw", is_class[..., None] * y_coverage[:, :, None], x_coverage)
    edge_maps = [y_coverage.mT @ left, y_coverage.mT @ right, top.mT @ x_coverage, bottom.mT @ x_coverage]
    return torch.cat([class_maps, torch.stack(edge_maps, 1)], 1).clamp(max=1)


def _project_intervals(starts: Tensor, ends: Tensor, cell_count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return each cell's coverage, and its proximity to the start and to the end, along a new last axis."""
    cells = torch.arange(cell_count, device=starts.device)
    starts, ends = starts[..., None], ends[..., None]
    coverage = (torch.minimum(ends, cells + 1) - torch.maximum(starts, cells)).clamp(min=0)
    start_weights = (1 - (starts - cells - 0.5).abs()).clamp(min=0)
    end_weights = (1 - (ends - cells - 0.5).abs()).clamp(min=0)
    return coverage, start_weights, end_weights
