"""A second classifier for the pictures on which a detector scores several classes.

A few labelled pages have too few examples of classes such as maps and cartoons to train features for them.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchvision.ops import box_iou, nms, roi_align

from layoutsynth.detect.engines.base import SCORE_THRESHOLD, Detections
from layoutsynth.detect.modeling.crop_encoder import CROP_SIZE, FEATURE_COUNT, CropEncoder

SAME_REGION_IOU_THRESHOLD = 0.5
# A crop costs about a tenth of a page's detection, so only regions with these scores are classified.
MIN_BEST_SCORE = 0.1
MIN_OTHER_CLASSES_SCORE = 0.05
MAX_REGION_COUNT = 12  # per page
DETECTOR_EXPONENT = 1 / 3  # its weight in the geometric mean with the classifier's probability


class PictureClassifier(nn.Module):
    """A linear classifier on frozen features of crops. It has a row for each of the detector's classes."""

    is_picture: Tensor

    def __init__(self, is_picture: list[bool]) -> None:
        super().__init__()
        self.encoder = CropEncoder().requires_grad_(False)
        self.logits = nn.Linear(FEATURE_COUNT, len(is_picture))
        self.register_buffer("is_picture", torch.tensor(is_picture), persistent=False)

    def encode_boxes(self, image: Tensor, boxes: Tensor) -> Tensor:
        """Return `(B, FEATURE_COUNT)` for `boxes (B, 4)` on `image (1, 3, H, W)`."""
        return self.encoder(roi_align(image, pad(boxes, (1, 0)), CROP_SIZE, aligned=True))

    def forward(self, image: Tensor, detections: Detections) -> Detections:
        """Redistribute the total score of each ambiguous picture among its classes."""
        boxes, labels, scores = detections
        best_indices, is_member = self._find_ambiguous_regions(detections)
        if not torch.compiler.is_exporting() and not len(best_indices):
            return detections
        logits = self.logits(self.encode_boxes(image, boxes[best_indices]))
        probabilities = logits.softmax(dim=1)[:, labels]
        weights = is_member * scores**DETECTOR_EXPONENT * probabilities ** (1 - DETECTOR_EXPONENT)
        shares = weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-30)
        totals = (is_member * scores).sum(dim=1, keepdim=True).clamp(max=1)
        scores = scores * (1 - is_member.sum(dim=0)) + (shares * totals).sum(dim=0)
        order = scores.argsort(descending=True)
        order = order[(scores[order] > SCORE_THRESHOLD).nonzero()[:, 0]]
        return Detections(boxes[order], labels[order], scores[order])

    def _find_ambiguous_regions(self, detections: Detections) -> tuple[Tensor, Tensor]:
        """Return each region's best detection `(R,)`, and a 0-1 matrix `(R, N)` of its detections."""
        boxes, labels, scores = detections
        is_picture = self.is_picture[labels]
        candidates = (is_picture & (scores >= MIN_BEST_SCORE)).nonzero()[:, 0]
        best_indices = candidates[nms(boxes[candidates], scores[candidates], SAME_REGION_IOU_THRESHOLD)]
        is_member = ((box_iou(boxes[best_indices], boxes) > SAME_REGION_IOU_THRESHOLD) & is_picture).float()
        is_member = is_member * (is_member.cumsum(dim=0) == 1)  # only of the first region that it overlaps
        other_scores = (is_member * scores).sum(dim=1) - scores[best_indices]
        ambiguous = (other_scores >= MIN_OTHER_CLASSES_SCORE).nonzero()[:MAX_REGION_COUNT, 0]
        return best_indices[ambiguous], is_member[ambiguous]
