import numpy as np
import torch

from layoutsynth.detect import Detector
from layoutsynth.detect.pretraining import PretrainSettings, pretrain


class BlockPages:
    classes = ("paragraph", "figure")

    def render_page(self, index, is_landscape):
        image = np.full((120, 160) if is_landscape else (160, 120), 255, np.uint8)
        image[20:60, 30:90] = 0
        return image, np.array([[30.0, 20, 90, 60]]), np.array([index % 2])


def test_pretrained_detector_is_multiscale_and_survives_half_precision(tmp_path):
    settings = PretrainSettings(steps=3, batch_size=2, resolution=128, device="cpu")
    detector, history = pretrain(BlockPages(), settings)
    assert history.steps == [3]
    detector.save(tmp_path, half_precision=True)
    reloaded = Detector.load(tmp_path)
    assert reloaded.metadata == detector.metadata
    assert reloaded.metadata.is_multiscale
    torch.testing.assert_close(
        reloaded.network.state_dict(), detector.network.state_dict(), atol=1e-4, rtol=1e-3
    )
