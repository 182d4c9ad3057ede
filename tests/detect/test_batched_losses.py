import pytest
import torch
from torchvision.models.detection.image_list import ImageList

from layoutsynth.detect import Detector
from layoutsynth.detect.engines import base
from layoutsynth.detect.engines.base import Instances
from layoutsynth.detect.engines.torchvision_engine import TorchvisionEngine


def test_proposal_loss_equals_torchvision_when_every_anchor_is_sampled(released_models, monkeypatch):
    monkeypatch.setattr(base, "RPN_SAMPLE_COUNT", 10**6)
    engine = TorchvisionEngine(Detector.load(released_models / "trained-detector").network.eval())
    images = torch.rand(3, 3, 96, 64, generator=torch.Generator().manual_seed(0)) * 255
    page_boxes = [[[5, 5, 50, 30], [8, 40, 60, 90]], [[20, 20, 40, 24]], []]
    ground_truth = [
        Instances(torch.tensor(boxes).float().reshape(-1, 4), torch.zeros(len(boxes), dtype=torch.int64))
        for boxes in page_boxes
    ]
    levels = engine.network.backbone(images)
    loss, _ = engine.compute_losses(images, levels, ground_truth)

    engine.rpn.training = True
    targets = [{"boxes": page.boxes} for page in ground_truth]
    _, expected = engine.rpn(ImageList(images, [(96, 64)] * 3), dict(enumerate(levels)), targets)
    assert loss.item() == pytest.approx(sum(expected.values()).item(), rel=1e-4)
