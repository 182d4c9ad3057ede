"""The interface and the shared hyperparameters of the engines."""

from typing import NamedTuple, Protocol

from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

RPN_NEGATIVE_IOU_THRESHOLD = 0.3
RPN_POSITIVE_IOU_THRESHOLD = 0.6
RPN_SAMPLE_COUNT = 128
RPN_CANDIDATES_PER_PROPOSAL = 4  # anchors that are decoded on each level, per proposal kept
RPN_NMS_IOU_THRESHOLD = 0.7
ROI_POSITIVE_IOU_THRESHOLD = 0.5
POSITIVE_FRACTION = 0.5
DELTA_WEIGHTS = (10.0, 10.0, 5.0, 5.0)
SMOOTH_L1_BETA = 1 / 9  # fixed in torchvision
SCORE_THRESHOLD = 0.01
NMS_IOU_THRESHOLD = 0.4  # regions of one class rarely overlap
MAX_DETECTION_COUNT = 1000


class Instances(NamedTuple):
    boxes: Tensor  # (B, 4) in canvas pixels
    labels: Tensor  # (B,)


class Detections(NamedTuple):
    boxes: Tensor  # (B, 4) in canvas pixels
    labels: Tensor  # (B,)
    scores: Tensor  # (B,)


def pad_instances(pages: list[Instances]) -> Instances:
    """Return boxes `(N, B, 4)` and labels `(N, B)`. Every page ends with at least one box of zero area."""
    boxes = pad_sequence([page.boxes for page in pages], batch_first=True)
    labels = pad_sequence([page.labels for page in pages], batch_first=True)
    return Instances(pad(boxes, (0, 0, 0, 1)), pad(labels, (0, 1)))


class Engine(Protocol):
    """`images` are `(N, 3, H, W)`, from 0 to 255, and `levels` are their feature pyramid."""

    def compute_losses(
        self, images: Tensor, levels: list[Tensor], ground_truth: list[Instances]
    ) -> tuple[Tensor, Tensor]:
        """Return the loss of the region proposal network and the loss of the second stage."""
        ...

    def detect(self, images: Tensor) -> list[Detections]: ...
