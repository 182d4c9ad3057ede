import json

import pytest

from layoutsynth.detect import Detector
from layoutsynth.diffusion import Generator
from layoutsynth.errors import InputError


@pytest.mark.parametrize(
    ("name", "model_type", "changes", "shape_changes"),
    [
        ("generator", Generator, {}, {"width": 10**6}),
        ("generator", Generator, {}, {"denoiser_depth": 10**6}),
        ("generator", Generator, {}, {"diffusion_steps": 10**10}),
        ("trained-detector", Detector, {}, {"channels": 10**6}),
        ("trained-detector", Detector, {}, {"head_width": 10**6}),
        ("trained-detector", Detector, {}, {"backbone": "vit_h_14"}),
        ("trained-detector", Detector, {"canvas": [8192, 8192]}, {}),
        ("trained-detector", Detector, {"anchors": []}, {}),
    ],
)
def test_absurd_shape_is_rejected_before_allocation(
    released_models, tmp_path, name, model_type, changes, shape_changes
):
    metadata = json.loads((released_models / name / "model.json").read_text()) | changes
    metadata["shape"] |= shape_changes
    (tmp_path / "model.json").write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="is corrupt"):
        model_type.load(tmp_path)
