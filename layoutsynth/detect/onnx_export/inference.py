"""The second part of the exported graph: the torchvision engine's inference, in a form that can be traced."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.rpn import permute_and_flatten
from torchvision.ops import MultiScaleRoIAlign, nms, roi_align
from torchvision.ops.poolers import LevelMapper

from layoutsynth.detect.detector import Detector
from layoutsynth.detect.engines import base
from layoutsynth.detect.modeling.anchors import tile_anchors

MIN_PROPOSAL_SIDE_PIXELS = 1e-3  # both as in torchvision
MIN_DETECTION_SIDE_PIXELS = 1e-2


class TraceableDetector(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        network = detector.faster_rcnn
        canvas = detector.metadata.canvas
        self.picture_classifier = detector.picture_classifier and detector.picture_classifier.cpu()
        strides = network.config.strides
        self.canvas = canvas
        self.network = deepcopy(network).cpu().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self.network.box_head.pooler = _TraceablePooler(network.box_head.pooler, strides)
        levels = [torch.empty(canvas[1] // stride, canvas[0] // stride) for stride in strides]
        self.level_anchors = tile_anchors(network.anchors, strides, levels)
        self.canvas_corner = torch.tensor(canvas * 2, dtype=torch.float32)

    def forward(self, canvas_image: Tensor, image_shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return boxes in the pixels of the original image, scores and labels, by descending score."""
        levels = self.network.backbone(canvas_image)
        proposals = self._propose_boxes(levels)
        logits, deltas = self.network.predictor(self.network.box_head(levels, [proposals]))
        class_count = self.network.class_count
        boxes = self._decode_boxes(deltas, proposals, base.DELTA_WEIGHTS)
        scores = logits.softmax(dim=1)[:, :class_count]
        is_candidate = (scores > base.SCORE_THRESHOLD) & _has_size(boxes, MIN_DETECTION_SIDE_PIXELS)[:, None]
        box_indices, labels = is_candidate.nonzero().unbind(dim=1)
        boxes = boxes[box_indices]
        scores = scores[box_indices, labels]
        kept = self._suppress_boxes(boxes, scores, labels, base.NMS_IOU_THRESHOLD)[: base.MAX_DETECTION_COUNT]
        detections = base.Detections(boxes[kept], labels[kept], scores[kept])
        if self.picture_classifier:
            detections = self.picture_classifier(canvas_image, detections)
        page_boxes = detections.boxes / self.canvas_corner * image_shape.flip(0).repeat(2)
        return page_boxes, detections.scores, detections.labels

    def _propose_boxes(self, levels: list[Tensor]) -> Tensor:
        proposal_count = self.network.config.test_proposal_count
        candidates = []
        level_outputs = zip(*self.network.rpn_head(levels), self.level_anchors, strict=True)
        for level_index, (logits, deltas, anchors) in enumerate(level_outputs):
            _, anchor_count, height, width = logits.shape
            logits = permute_and_flatten(logits, 1, anchor_count, 1, height, width).flatten()
            deltas = permute_and_flatten(deltas, 1, anchor_count, 4, height, width)[0]
            logits, indices = logits.topk(
                min(len(anchors), base.RPN_CANDIDATES_PER_PROPOSAL * proposal_count)
            )
            boxes = self._decode_boxes(deltas[indices], anchors[indices], weights=(1.0, 1.0, 1.0, 1.0))
            candidates.append((boxes, logits, torch.full_like(indices, level_index)))
        boxes, logits, level_indices = (torch.cat(column) for column in zip(*candidates, strict=True))
        valid = _has_size(boxes, MIN_PROPOSAL_SIDE_PIXELS).nonzero()[:, 0]
        kept = self._suppress_boxes(
            boxes[valid], logits[valid], level_indices[valid], base.RPN_NMS_IOU_THRESHOLD
        )
        return boxes[valid[kept[:proposal_count]]]

    def _decode_boxes(
        self, deltas: Tensor, boxes: Tensor, weights: tuple[float, float, float, float]
    ) -> Tensor:
        return BoxCoder(weights).decode_single(deltas, boxes).relu().minimum(self.canvas_corner)

    def _suppress_boxes(self, boxes: Tensor, scores: Tensor, groups: Tensor, iou_threshold: float) -> Tensor:
        """Return the indices that remain after non-maximum suppression within each group."""
        return nms(boxes + groups[:, None] * (max(self.canvas) + 1.0), scores, iou_threshold)


class _TraceablePooler(nn.Module):
    """`MultiScaleRoIAlign` without branches on the data. It pools every box from every level."""

    def __init__(self, pooler: MultiScaleRoIAlign, strides: tuple[int, ...]) -> None:
        super().__init__()
        self.strides = strides
        self.output_size = pooler.output_size
        self.sampling_ratio = pooler.sampling_ratio
        self.map_levels = LevelMapper(
            strides[0].bit_length() - 1,
            strides[-1].bit_length() - 1,
            pooler.canonical_scale,
            pooler.canonical_level,
        )

    def forward(self, levels: dict[str, Tensor], boxes: list[Tensor], image_shapes: object) -> Tensor:
        level_indices = self.map_levels(boxes)[:, None, None, None]
        regions = nn.functional.pad(boxes[0], (1, 0))  # the first column is the index of the image
        pooled = torch.zeros(())
        for index, (level, stride) in enumerate(zip(levels.values(), self.strides, strict=True)):
            features = roi_align(level, regions, self.output_size, 1 / stride, self.sampling_ratio)
            pooled = torch.where(level_indices == index, features, pooled)
        return pooled


def _has_size(boxes: Tensor, min_side: float) -> Tensor:
    return (boxes[:, 2] - boxes[:, 0] >= min_side) & (boxes[:, 3] - boxes[:, 1] >= min_side)
