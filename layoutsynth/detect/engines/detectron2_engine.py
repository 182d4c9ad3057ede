"""The detectron2 engine."""

from typing import Any

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.proposal_generator import RPN
from detectron2.modeling.roi_heads import FastRCNNOutputLayers, StandardROIHeads
from detectron2.structures import Boxes, ImageList
from detectron2.structures import Instances as Detectron2Instances
from detectron2.utils.events import EventStorage
from torch import Tensor

from layoutsynth.detect.engines import base
from layoutsynth.detect.engines.base import Detections, Instances
from layoutsynth.detect.modeling.anchors import tile_anchors
from layoutsynth.detect.modeling.network import DetectorModel


class Detectron2Engine:
    def __init__(self, network: DetectorModel) -> None:
        self.network = network
        config = network.config

        def generate_anchors(levels: list[Tensor]) -> list[Boxes]:
            return [Boxes(level) for level in tile_anchors(network.anchors, config.strides, levels)]

        generate_anchors.box_dim = 4  # type: ignore[attr-defined]
        proposal_counts = config.train_proposal_count, config.test_proposal_count
        self.rpn = RPN(
            in_features=list(range(len(config.strides))),
            head=network.rpn_head,
            anchor_generator=generate_anchors,
            anchor_matcher=Matcher(
                [base.RPN_NEGATIVE_IOU_THRESHOLD, base.RPN_POSITIVE_IOU_THRESHOLD], [0, -1, 1], True
            ),
            box2box_transform=Box2BoxTransform((1.0, 1.0, 1.0, 1.0)),
            batch_size_per_image=base.RPN_SAMPLE_COUNT,
            positive_fraction=base.POSITIVE_FRACTION,
            pre_nms_topk=[base.RPN_CANDIDATES_PER_PROPOSAL * count for count in proposal_counts],
            post_nms_topk=proposal_counts,
            nms_thresh=base.RPN_NMS_IOU_THRESHOLD,
            smooth_l1_beta=base.SMOOTH_L1_BETA,
        )
        outputs = FastRCNNOutputLayers(
            ShapeSpec(channels=config.head_width),
            box2box_transform=Box2BoxTransform(base.DELTA_WEIGHTS),
            num_classes=network.class_count,
            test_score_thresh=base.SCORE_THRESHOLD,
            test_nms_thresh=base.NMS_IOU_THRESHOLD,
            test_topk_per_image=base.MAX_DETECTION_COUNT,
            cls_agnostic_bbox_reg=True,
            smooth_l1_beta=base.SMOOTH_L1_BETA,
        )
        outputs.cls_score, outputs.bbox_pred = network.predictor.logits, network.predictor.deltas
        self.roi_heads = StandardROIHeads(
            box_in_features=self.rpn.in_features,
            box_pooler=lambda levels, boxes: network.box_head(levels, [page.tensor for page in boxes]),
            box_head=torch.nn.Identity(),
            box_predictor=outputs,
            num_classes=network.class_count,
            batch_size_per_image=config.train_proposal_count,
            positive_fraction=base.POSITIVE_FRACTION,
            proposal_matcher=Matcher([base.ROI_POSITIVE_IOU_THRESHOLD], [0, 1]),
        )

    def compute_losses(
        self, images: Tensor, levels: list[Tensor], ground_truth: list[Instances]
    ) -> tuple[Tensor, Tensor]:
        size = images.shape[-2:]
        targets = [
            Detectron2Instances(size, gt_boxes=Boxes(page.boxes), gt_classes=page.labels)
            for page in ground_truth
        ]
        with EventStorage():  # detectron2 requires an event storage in training
            _, losses = self._forward(images, levels, targets)
        return losses

    def detect(self, images: Tensor) -> list[Detections]:
        detections, _ = self._forward(images, self.network.backbone(images), None)
        return [Detections(page.pred_boxes.tensor, page.pred_classes, page.scores) for page in detections]

    def _forward(
        self, images: Tensor, levels: list[Tensor], targets: list[Detectron2Instances] | None
    ) -> tuple[list[Detectron2Instances], tuple[Any, Any]]:
        self.rpn.training = self.roi_heads.training = targets is not None
        image_list = ImageList(images, [images.shape[-2:]] * len(images))
        proposals, proposal_losses = self.rpn(image_list, levels, targets)
        detections, losses = self.roi_heads(image_list, levels, proposals, targets)
        return detections, (sum(proposal_losses.values()), sum(losses.values()))
