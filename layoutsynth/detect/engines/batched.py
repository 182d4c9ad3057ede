"""Faster R-CNN's training targets and losses, computed for a whole batch at once.

torchvision's own loop over pages synchronizes with the device dozens of times per page.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss

from layoutsynth.core.boxes import compute_centers, compute_sizes
from layoutsynth.detect.engines import base
from layoutsynth.detect.engines.base import Instances, pad_instances
from layoutsynth.detect.modeling.anchors import tile_anchors
from layoutsynth.detect.modeling.network import DetectorModel

MAX_LOG_SIZE_DELTA = math.log(1000 / 16)  # the clamp that both libraries apply when decoding


class ProposalOutputs:
    """The region proposal network's predictions, as one row per anchor on each level."""

    def __init__(self, network: DetectorModel, levels: list[Tensor]) -> None:
        logits, deltas = network.rpn_head(levels)
        self.logits = [level.permute(0, 2, 3, 1).flatten(1) for level in logits]
        self.deltas = [level.permute(0, 2, 3, 1).reshape(len(level), -1, 4) for level in deltas]
        self.anchors = tile_anchors(network.anchors, network.config.strides, levels)
        self.height, self.width = (count * network.config.strides[0] for count in levels[0].shape[-2:])

    @torch.no_grad()
    def select_proposals(self, proposal_count: int) -> Tensor:
        """Return the best boxes `(N, P, 4)`, after a suppression that needs no sequential pass."""
        all_boxes = []
        all_scores = []
        for logits, deltas, anchors in zip(self.logits, self.deltas, self.anchors, strict=True):
            scores, indices = logits.topk(
                min(base.RPN_CANDIDATES_PER_PROPOSAL * proposal_count, len(anchors))
            )
            boxes = _decode_boxes(_gather_boxes(deltas, indices), anchors[indices])
            boxes[..., 0::2].clamp_(0, self.width)
            boxes[..., 1::2].clamp_(0, self.height)
            is_suppressed = _compute_iou(boxes, boxes).triu(1).amax(1) > base.RPN_NMS_IOU_THRESHOLD
            is_empty = compute_sizes(boxes).amin(-1) < 1
            all_boxes.append(boxes)
            all_scores.append(scores.masked_fill(is_suppressed | is_empty, -math.inf))
        scores = torch.cat(all_scores, 1)
        return _gather_boxes(
            torch.cat(all_boxes, 1), scores.topk(min(proposal_count, scores.shape[1])).indices
        )

    def compute_loss(self, ground_truth: list[Instances], padded: Instances) -> Tensor:
        anchors = torch.cat(self.anchors)
        qualities = torch.stack([_compute_anchor_qualities(anchors, page.boxes) for page in ground_truth])
        indices, is_positive, is_valid = _sample_balanced(
            qualities >= base.RPN_POSITIVE_IOU_THRESHOLD,
            qualities < base.RPN_NEGATIVE_IOU_THRESHOLD,
            base.RPN_SAMPLE_COUNT,
        )
        sampled_anchors = anchors[indices]
        matched_boxes = _gather_boxes(padded.boxes, _compute_iou(sampled_anchors, padded.boxes).argmax(-1))
        deltas = _gather_boxes(torch.cat(self.deltas, 1), indices)
        box_loss = _compute_box_loss(deltas, _encode_boxes(matched_boxes, sampled_anchors), is_positive)
        logits = torch.cat(self.logits, 1).gather(1, indices)
        class_loss = binary_cross_entropy_with_logits(
            logits, is_positive.float(), is_valid.float(), reduction="sum"
        )
        return (class_loss + box_loss) / is_valid.sum()


def match_proposals(proposals: Tensor, padded: Instances, background_label: int) -> Instances:
    """Return the best-overlapping ground-truth box of each proposal, and its label or the background's."""
    ious, indices = _compute_iou(proposals, padded.boxes).max(-1)
    labels = padded.labels.gather(1, indices).masked_fill(
        ious < base.ROI_POSITIVE_IOU_THRESHOLD, background_label
    )
    return Instances(_gather_boxes(padded.boxes, indices), labels)


def compute_losses(
    network: DetectorModel, levels: list[Tensor], ground_truth: list[Instances]
) -> tuple[Tensor, Tensor]:
    """Return the loss of the region proposal network and the loss of the second stage."""
    padded = pad_instances(ground_truth)
    outputs = ProposalOutputs(network, levels)
    sample_count = network.config.train_proposal_count
    candidates = torch.cat([outputs.select_proposals(sample_count), padded.boxes], 1)
    matches = match_proposals(candidates, padded, network.class_count)
    is_foreground = matches.labels < network.class_count
    has_area = compute_sizes(candidates).amin(-1) > 0
    indices, is_positive, is_valid = _sample_balanced(is_foreground, has_area & ~is_foreground, sample_count)
    proposals = _gather_boxes(candidates, indices)
    logits, deltas = network.predictor(network.box_head(levels, list(proposals)))
    class_losses = cross_entropy(logits, matches.labels.gather(1, indices).flatten(), reduction="none")
    target_deltas = _encode_boxes(_gather_boxes(matches.boxes, indices), proposals, base.DELTA_WEIGHTS)
    box_loss = _compute_box_loss(deltas.view_as(proposals), target_deltas, is_positive)
    roi_loss = ((class_losses * is_valid.flatten()).sum() + box_loss) / is_valid.sum().clamp(min=1)
    return outputs.compute_loss(ground_truth, padded), roi_loss


def _compute_anchor_qualities(anchors: Tensor, boxes: Tensor) -> Tensor:
    """Return each anchor's best IoU with `boxes`, or 1 if it is the best anchor of some box."""
    if not len(boxes):
        return anchors.new_zeros(len(anchors))
    ious = _compute_iou(boxes, anchors)
    return ious.masked_fill(ious == ious.amax(1, keepdim=True).clamp(min=1e-6), 1).amax(0)


def _sample_balanced(
    is_positive: Tensor, is_negative: Tensor, sample_count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Sample positives up to `POSITIVE_FRACTION` of `sample_count` from each row, and fill with negatives.

    Returns:
        The sampled indices, whether each is positive, and whether it is valid: a row may have too few.
    """
    sample_count = min(sample_count, is_positive.shape[1])
    noise = torch.rand(is_positive.shape, device=is_positive.device)
    positive_indices = (
        noise.masked_fill(~is_positive, -1).topk(int(base.POSITIVE_FRACTION * sample_count)).indices
    )
    is_selected = torch.zeros_like(is_positive).scatter_(1, positive_indices, True) & is_positive
    priorities, indices = noise.masked_fill(~is_negative, -1).masked_fill(is_selected, 2).topk(sample_count)
    return indices, priorities > 1, priorities >= 0


def _compute_box_loss(deltas: Tensor, targets: Tensor, is_positive: Tensor) -> Tensor:
    targets = torch.where(is_positive[..., None], targets, deltas.detach())
    return smooth_l1_loss(deltas, targets, reduction="sum", beta=base.SMOOTH_L1_BETA)


def _compute_iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU of each pair. One contiguous tensor per coordinate is four times faster on a CPU."""
    a_left, a_top, a_right, a_bottom = a.movedim(-1, 0).contiguous()[..., :, None]
    b_left, b_top, b_right, b_bottom = b.movedim(-1, 0).contiguous()[..., None, :]
    widths = torch.minimum(a_right, b_right).sub_(torch.maximum(a_left, b_left)).relu_()
    heights = torch.minimum(a_bottom, b_bottom).sub_(torch.maximum(a_top, b_top)).relu_()
    intersections = widths.mul_(heights)
    areas = (a_right - a_left) * (a_bottom - a_top) + (b_right - b_left) * (b_bottom - b_top)
    return intersections.div_(areas.sub_(intersections).clamp_(min=1e-9))  # padding boxes have no area


def _gather_boxes(boxes: Tensor, indices: Tensor) -> Tensor:
    return boxes.gather(1, indices[..., None].expand(-1, -1, 4))


def _encode_boxes(boxes: Tensor, references: Tensor, weights: tuple[float, ...] = (1, 1, 1, 1)) -> Tensor:
    reference_sizes = compute_sizes(references)
    shifts = (compute_centers(boxes) - compute_centers(references)) / reference_sizes
    log_scales = (compute_sizes(boxes) / reference_sizes).log()
    return torch.cat([weights[0] * shifts, weights[2] * log_scales], -1)


def _decode_boxes(deltas: Tensor, references: Tensor) -> Tensor:
    reference_sizes = compute_sizes(references)
    centers = compute_centers(references) + deltas[..., :2] * reference_sizes
    sizes = reference_sizes * deltas[..., 2:].clamp(max=MAX_LOG_SIZE_DELTA).exp()
    return torch.cat([centers - sizes / 2, centers + sizes / 2], -1)
