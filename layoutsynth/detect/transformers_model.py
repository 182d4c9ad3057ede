"""Object detectors from `transformers`, such as RT-DETRv2 and DETR, with our data conventions."""

import copy
import re
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torchvision.ops import box_convert, clip_boxes_to_image

from layoutsynth.core.class_names import find_class_indices
from layoutsynth.detect.engines.base import SCORE_THRESHOLD, Detections, Instances
from layoutsynth.detect.schema import DetectorMetadata
from layoutsynth.errors import InputError
from layoutsynth.storage.downloads import download_model
from layoutsynth.training.device import create_autocast

CONFIG_FILE_NAME = "config.json"
FILE_PATTERNS = (CONFIG_FILE_NAME, "preprocessor_config.json", "model*.safetensors*")
DEFAULT_CANVAS = (608, 800)  # for a model whose processor fixes only the shorter side
CLASS_LAYER_NAME_PARTS = ("class", "score_head")


def download_if_hub_name(model: str | Path) -> Path | None:
    """Return the files of `model` if it is `OWNER/NAME`, and `OWNER` is not a local directory."""
    match = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", model) if isinstance(model, str) else None
    if not match or Path(match[1]).exists():
        return None
    return download_model(match[0], FILE_PATTERNS)


class TransformersModel(nn.Module):
    """A detection model and its image processor. `images` are `(N, 3, H, W)`, from 0 to 255."""

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model = model
        self.processor = processor

    @classmethod
    def load(cls, directory: Path) -> "TransformersModel":
        if not find_spec("transformers"):
            raise InputError(
                f"{directory} is a transformers model, which requires: pip install '.[transformers]'"
            )
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            options = {"trust_remote_code": False, "local_files_only": True}
            processor = transformers.AutoImageProcessor.from_pretrained(directory, **options)
            model = transformers.AutoModelForObjectDetection.from_pretrained(
                directory, use_safetensors=True, **options
            )
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            raise InputError(f"cannot load {directory} as a transformers object detector: {error}") from None
        return cls(model, processor)

    def save(self, directory: Path, canvas: tuple[int, int]) -> None:
        """Write transformers' own files, with a processor that resizes to `canvas` as training did."""
        self.model.save_pretrained(directory)
        for path in directory.glob("model*.safetensors"):  # they are written readable by their owner only
            shutil.copymode(directory / CONFIG_FILE_NAME, path)
        size = {"width": canvas[0], "height": canvas[1]}
        type(self.processor).from_dict(self.processor.to_dict() | {"size": size}).save_pretrained(directory)

    @property
    def classes(self) -> tuple[str, ...]:
        names = self.model.config.id2label
        return tuple(names[label] for label in sorted(names))

    @property
    def default_canvas(self) -> tuple[int, int]:
        size = self.processor.to_dict()["size"]
        return (size["width"], size["height"]) if size.get("width") else DEFAULT_CANVAS

    def create_metadata(self, canvas: tuple[int, int]) -> DetectorMetadata:
        return DetectorMetadata(
            classes=self.classes, config=None, canvas=canvas, anchors=(), engine="transformers"
        )

    def copy_for_classes(self, classes: tuple[str, ...]) -> "TransformersModel":
        """Return a copy that predicts `classes`. Those that have the same name keep their weights."""
        config = copy.deepcopy(self.model.config)
        config.id2label = dict(enumerate(classes))
        config.label2id = {name: label for label, name in enumerate(classes)}
        model = type(self.model)(config)
        source_labels = find_class_indices(classes, self.classes)
        source_rows = {row: label for row, label in enumerate(source_labels) if label >= 0}
        weights = self.model.state_dict()
        for name, tensor in model.state_dict().items():
            if any(part in name for part in CLASS_LAYER_NAME_PARTS):
                # A row beyond the classes is the background's or the padding's.
                rows = source_rows | {-1: -1} if len(tensor) > len(classes) else source_rows
                tensor[list(rows)] = weights[name][list(rows.values())].cpu()
                weights[name] = tensor
        model.load_state_dict(weights)
        return TransformersModel(model, self.processor)

    def compute_loss(self, images: Tensor, ground_truth: list[Instances]) -> Tensor:
        height, width = images.shape[-2:]
        scale = images.new_tensor([width, height, width, height])
        labels = [
            {"class_labels": page.labels, "boxes": box_convert(page.boxes / scale, "xyxy", "cxcywh")}
            for page in ground_truth
        ]
        with create_autocast(images.device):
            return self.model(pixel_values=self._normalize(images), labels=labels).loss

    def detect(self, images: Tensor) -> list[Detections]:
        size = images.shape[-2:]
        outputs = self.model(pixel_values=self._normalize(images))
        pages = self.processor.post_process_object_detection(outputs, SCORE_THRESHOLD, [size] * len(images))
        return [
            Detections(clip_boxes_to_image(page["boxes"], size), page["labels"], page["scores"])
            for page in pages
        ]

    def _normalize(self, images: Tensor) -> Tensor:
        processor = self.processor
        if processor.do_rescale:
            images = images * processor.rescale_factor
        if processor.do_normalize:
            mean, std = images.new_tensor([processor.image_mean, processor.image_std])[..., None, None]
            images = (images - mean) / std
        return images.contiguous(memory_format=torch.contiguous_format)
