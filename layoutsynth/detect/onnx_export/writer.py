"""The files of an exported detector: the model, its classes, an example and a model card."""

import json
import logging
import warnings
from pathlib import Path

import onnx
import onnx.compose
import torch

import layoutsynth
from layoutsynth.detect.detector import Detector
from layoutsynth.detect.engines.base import MAX_DETECTION_COUNT, SCORE_THRESHOLD
from layoutsynth.detect.onnx_export.inference import TraceableDetector
from layoutsynth.detect.onnx_export.resizing import OPSET_VERSION, build_resizing_model
from layoutsynth.detect.regions import resolve_min_score

INTERMEDIATE_NAMES = ["canvas_image", "image_shape"]
OUTPUT_NAMES = ["boxes", "scores", "labels"]
EXAMPLE_TEMPLATE = """\
import json, pathlib, sys
import numpy, onnxruntime
from PIL import Image, ImageOps

directory = pathlib.Path(__file__).parent
classes = json.loads((directory / "classes.json").read_bytes())
session = onnxruntime.InferenceSession(directory / "model.onnx")
image = numpy.asarray(ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGB"))
boxes, scores, labels = session.run(None, {{"image": image}})
for index in numpy.flatnonzero(scores >= {min_score:g}):
    print(classes[labels[index]], f"{{scores[index]:.2f}}", boxes[index].round().tolist())
"""
PICTURE_NOTE = (
    "It also contains DINOv2 ViT-S/14 (Meta AI, Apache-2.0), which classifies ambiguous pictures.\n"
)
MODEL_CARD_TEMPLATE = """\
---
pipeline_tag: object-detection
tags: [onnx, document-layout-analysis, layoutsynth]
---

# Page layout detector

A Faster R-CNN with a {backbone} backbone and {parameter_count:,} parameters, exported by layoutsynth
{version} for ONNX opset {opset_version}. Resizing and non-maximum suppression are part of the graph.
{picture_note}
Classes, in the order of `classes.json`: {classes}.

| Tensor | Type and shape | Content |
| --- | --- | --- |
| `image` (input) | uint8 `(H, W, 3)` | One upright RGB page of any size |
| `boxes` | float32 `(N, 4)` | x0, y0, x1, y1 in the pixels of `image` |
| `scores` | float32 `(N,)` | Descending, and above {score_floor} |
| `labels` | int64 `(N,)` | Indices into `classes.json` |

Keep the regions that score at least {min_score:g}. {threshold_note}

## Example

Run `pip install onnxruntime numpy pillow`, then `python example.py PAGE.png`:

```python
{example}```

## Limitations

- Every page is resized to {width} x {height} pixels, so regions that are tiny at that size may be missed.
- It returns at most {max_detection_count:,} regions per page, in no reading order.
- Accuracy is lower on pages unlike the training data. `layoutsynth evaluate` measures it on your pages.
- The terms of the training data and of the initial weights may also apply to this model.
"""


def export_onnx(detector: Detector, directory: str | Path) -> None:
    """Write `model.onnx`, `classes.json`, `example.py` and `README.md` into `directory`."""
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    onnx.save(build_onnx_model(detector), directory / "model.onnx")
    (directory / "classes.json").write_text(json.dumps(detector.metadata.classes) + "\n", "utf-8")
    min_score = resolve_min_score(None, detector.metadata.score_threshold)
    example = EXAMPLE_TEMPLATE.format(min_score=min_score)
    (directory / "example.py").write_text(example, "utf-8")
    (directory / "README.md").write_text(_format_model_card(detector, example, min_score), "utf-8")


def build_onnx_model(detector: Detector) -> onnx.ModelProto:
    inference_model = _trace_inference(detector)
    resizing_model = build_resizing_model(detector.metadata.canvas)
    resizing_model.ir_version = inference_model.ir_version
    resizing_model = onnx.compose.add_prefix(resizing_model, "resizing/", rename_inputs=False)
    connections = [
        (output.name, name)
        for output, name in zip(resizing_model.graph.output, INTERMEDIATE_NAMES, strict=True)
    ]
    model = onnx.compose.merge_models(
        resizing_model, inference_model, connections, producer_name="layoutsynth", doc_string=""
    )
    for output in model.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "region_count"
    return model


def _trace_inference(detector: Detector) -> onnx.ModelProto:
    width, height = detector.metadata.canvas
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            TraceableDetector(detector).eval(),
            (torch.zeros(1, 3, height, width), torch.ones(2)),
            input_names=INTERMEDIATE_NAMES,
            output_names=OUTPUT_NAMES,
            opset_version=OPSET_VERSION,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this installation
    return model


def _format_model_card(detector: Detector, example: str, min_score: float) -> str:
    metadata = detector.metadata
    if metadata.score_threshold is None:
        threshold_note = "This is the default; no threshold was tuned for this detector."
    else:
        threshold_note = "The run that trained the detector recommended this threshold."
    return MODEL_CARD_TEMPLATE.format(
        picture_note=PICTURE_NOTE if detector.picture_classifier else "",
        backbone=detector.faster_rcnn.config.backbone,
        parameter_count=sum(parameter.numel() for parameter in detector.faster_rcnn.parameters()),
        version=layoutsynth.__version__,
        opset_version=OPSET_VERSION,
        classes=", ".join(f"`{name}`" for name in metadata.classes),
        score_floor=SCORE_THRESHOLD,
        min_score=min_score,
        threshold_note=threshold_note,
        example=example,
        width=metadata.canvas[0],
        height=metadata.canvas[1],
        max_detection_count=MAX_DETECTION_COUNT,
    )
