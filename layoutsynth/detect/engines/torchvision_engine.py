"""The torchvision engine. Its background is class 0, and it expects deltas for each class."""

import torch
from torch import Tensor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork

from layoutsynth.detect.engines import base
from layoutsynth.detect.engines.base import Detections, Instances
from layoutsynth.detect.engines.batched import compute_losses
from layoutsynth.detect.modeling.anchors import tile_anchors
from layoutsynth.detect.modeling.network import DetectorModel


class TorchvisionEngine:
    def __init__(self, network: DetectorModel) -> None:
        self.network = network
        config = network.config

        def generate_anchors(images: ImageList, levels: list[Tensor]) -> list[Tensor]:
            return [torch.cat(tile_anchors(network.anchors, config.strides, levels))] * len(images.tensors)

        def predict_boxes(features: Tensor) -> tuple[Tensor, Tensor]:
            logits, deltas = network.predictor(features)
            return logits.roll(1, dims=1), deltas.repeat(1, logits.shape[1])

        proposal_counts = {"training": config.train_proposal_count, "testing": config.test_proposal_count}
        self.rpn = RegionProposalNetwork(
            generate_anchors,
            network.rpn_head,
            fg_iou_thresh=base.RPN_POSITIVE_IOU_THRESHOLD,
            bg_iou_thresh=base.RPN_NEGATIVE_IOU_THRESHOLD,
            batch_size_per_image=base.RPN_SAMPLE_COUNT,
            positive_fraction=base.POSITIVE_FRACTION,
            pre_nms_top_n={
                mode: base.RPN_CANDIDATES_PER_PROPOSAL * count for mode, count in proposal_counts.items()
            },
            post_nms_top_n=proposal_counts,
            nms_thresh=base.RPN_NMS_IOU_THRESHOLD,
        )
        self.roi_heads = RoIHeads(
            lambda levels, boxes, _: network.box_head(list(levels.values()), boxes),
            torch.nn.Identity(),
            predict_boxes,
            fg_iou_thresh=base.ROI_POSITIVE_IOU_THRESHOLD,
            bg_iou_thresh=base.ROI_POSITIVE_IOU_THRESHOLD,
            batch_size_per_image=config.train_proposal_count,
            positive_fraction=base.POSITIVE_FRACTION,
            bbox_reg_weights=base.DELTA_WEIGHTS,
            score_thresh=base.SCORE_THRESHOLD,
            nms_thresh=base.NMS_IOU_THRESHOLD,
            detections_per_img=base.MAX_DETECTION_COUNT,
        )
        self.rpn.training = False
        self.roi_heads.training = False

    def compute_losses(
        self, images: Tensor, levels: list[Tensor], ground_truth: list[Instances]
    ) -> tuple[Tensor, Tensor]:
        return compute_losses(self.network, levels, ground_truth)

    def detect(self, images: Tensor) -> list[Detections]:
        image_list = ImageList(images, [images.shape[-2:]] * len(images))
        levels = dict(enumerate(self.network.backbone(images)))
        proposals, _ = self.rpn(image_list, levels)
        detections, _ = self.roi_heads(levels, proposals, image_list.image_sizes)
        return [Detections(page["boxes"], page["labels"] - 1, page["scores"]) for page in detections]
