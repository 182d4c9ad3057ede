"""A trained detector: loading, saving and inference."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import torch

from layoutsynth.assets import ASSETS
from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.data.transforms import load_network_input
from layoutsynth.detect.engines import create_engine
from layoutsynth.detect.engines.base import Detections
from layoutsynth.detect.modeling.network import DetectorModel
from layoutsynth.detect.modeling.picture_classifier import PictureClassifier
from layoutsynth.detect.modeling.quantization import quantize_network, supports_int8
from layoutsynth.detect.regions import Page, list_pages, resolve_min_score
from layoutsynth.detect.run_lookup import find_detector_directory
from layoutsynth.detect.schema import DETECTOR_FORMAT, SIGNATURES_TENSOR_NAME, DetectorMetadata
from layoutsynth.detect.transformers_model import CONFIG_FILE_NAME, TransformersModel, download_if_hub_name
from layoutsynth.errors import InputError
from layoutsynth.experiment.page_signatures import SIGNATURE_BYTE_COUNT, match_page_signatures
from layoutsynth.formats import check_images
from layoutsynth.formats.page_sources import PageSource, read_page_sources
from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.storage.sharding import split_into_ranges
from layoutsynth.training.device import resolve_device
from layoutsynth.training.model_io import (
    METADATA_FILE_NAME,
    get_weight_arrays,
    load_weights,
    resolve_model_directory,
)
from layoutsynth.training.thread_pool import open_torch_thread_pool

BASE_DETECTOR_NAME = "base"
BATCH_SIZES = {"cpu": 1, "cuda": 8}  # the activations of one page fit in a CPU's cache
MAX_THREAD_COUNTS = {"cpu": 8, "cuda": 2}  # a GPU holds the batches of all threads at once


@dataclass(frozen=True)
class Detector:
    metadata: DetectorMetadata
    network: DetectorModel | TransformersModel
    # Of the pages that it, or the detector it started from, was trained on. Release 0.1.0 stored none.
    training_signatures: np.ndarray = field(
        default_factory=lambda: np.zeros((0, SIGNATURE_BYTE_COUNT), np.uint8)
    )
    picture_classifier: PictureClassifier | None = None  # for `metadata.picture_classes`

    @classmethod
    def create_untrained(cls, metadata: DetectorMetadata) -> "Detector":
        assert metadata.config
        detector = cls(metadata, DetectorModel(metadata.config, metadata.anchors, len(metadata.classes)))
        if not metadata.picture_classes:
            return detector
        is_picture = [name in metadata.picture_classes for name in metadata.classes]
        return replace(detector, picture_classifier=PictureClassifier(is_picture))

    @classmethod
    def load(cls, model: str | Path) -> "Detector":
        """Load `base`, a detector's or a run's directory, or a transformers model by path or hub name."""
        directory = download_if_hub_name(model) or resolve_model_directory(model, BASE_DETECTOR_NAME, ASSETS)
        directory = find_detector_directory(directory)
        if (directory / CONFIG_FILE_NAME).is_file() and not (directory / METADATA_FILE_NAME).exists():
            network = TransformersModel.load(directory)
            return cls(network.create_metadata(network.default_canvas), network)
        metadata, tensors = DETECTOR_FORMAT.read(directory)
        signatures = tensors.pop(SIGNATURES_TENSOR_NAME, None)
        if metadata.config is None:
            detector = cls(metadata, TransformersModel.load(directory))
        else:
            detector = cls.create_untrained(metadata)
            load_weights(detector._collect_modules(), tensors, directory)
        return detector if signatures is None else replace(detector, training_signatures=signatures.numpy())

    @property
    def faster_rcnn(self) -> DetectorModel:
        """The network, for operations that a transformers model does not support."""
        if isinstance(self.network, TransformersModel):
            raise InputError(
                "this requires a Faster R-CNN detector, and the detector is a transformers model"
            )
        return self.network

    def save(self, directory: str | Path, half_precision: bool = False) -> None:
        """Write the detector into `directory`. `half_precision` stores its matrices as float16."""
        Path(directory).mkdir(parents=True, exist_ok=True)
        if isinstance(self.network, TransformersModel):
            self.network.save(Path(directory), self.metadata.canvas)
            tensors = {}
        else:
            tensors = self._collect_modules().state_dict()
            tensors |= {name: tensor.half() for name, tensor in tensors.items() if ".encoder." in name}
        if half_precision:
            tensors = {name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in tensors.items()}
        if len(self.training_signatures):
            tensors[SIGNATURES_TENSOR_NAME] = torch.tensor(self.training_signatures)
        DETECTOR_FORMAT.write(Path(directory), self.metadata, tensors)

    def compute_hash(self) -> str:
        return compute_hash(msgspec.json.encode(self.metadata), get_weight_arrays(self._collect_modules()))

    def _collect_modules(self) -> torch.nn.Module:
        """Return one module with all weights: those of the network, and of the picture classifier."""
        if not self.picture_classifier:
            return self.network
        children = dict(self.network.named_children())
        return torch.nn.ModuleDict(children | {"picture_classifier": self.picture_classifier})

    def find_training_pages(self, pages: Corpus) -> np.ndarray:
        """Return which of the test `pages` the detector was trained on. Raise `InputError` if all are."""
        check_images(pages)
        is_seen = match_page_signatures(pages, self.training_signatures)
        if len(pages) and is_seen.all():
            raise InputError(
                f"the detector was trained on all {len(pages):,} pages of {pages.origin}; "
                "evaluate it on other pages"
            )
        return is_seen

    def __call__(
        self, source: PageSource | Sequence[PageSource], min_score: float | None = None, device: str = "auto"
    ) -> list[Page]:
        """Return each page of `source` with its regions.

        Args:
            source: The path of an image, a PDF or a directory, a PIL image, a grayscale or RGB array,
                or a list of these.
            min_score: The lowest score to keep. The default is the threshold that is stored with the
                detector, or else 0.5.
            device: `auto`, `cpu` or `cuda`.
        """
        min_score = resolve_min_score(min_score, self.metadata.score_threshold)
        return list_pages(self.detect(read_page_sources(source), min_score, device))

    def detect(
        self,
        pages: Corpus,
        min_score: float = 0,
        device: str = "auto",
        engine: str = "auto",
        precision: str = "auto",
    ) -> Corpus:
        """Return `pages` with their annotations replaced by detections that score at least `min_score`.

        With the `precision` int8, an x86 CPU computes a Faster R-CNN's ResNet in 8-bit integers. `auto`
        selects that for a pre-trained detector, such as `base`.
        """
        check_images(pages)
        torch_device = resolve_device(device)
        canvas = self.metadata.canvas
        network = self.network.to(torch_device).eval()
        if self._resolve_precision(precision, torch_device) == "int8":
            network = quantize_network(self.faster_rcnn)
        model = network if isinstance(network, TransformersModel) else create_engine(engine, network)
        classifier = self.picture_classifier and self.picture_classifier.to(torch_device).eval()

        @torch.inference_mode()
        def detect_batch(batch: range) -> list[Detections]:
            network_input = load_network_input(pages, batch, canvas, torch_device)
            detections = model.detect(network_input)
            return list(map(classifier, network_input.split(1), detections)) if classifier else detections

        page_boxes = []
        page_scores = [np.zeros(0)]
        with (
            create_progress_bar("Detecting", len(pages), "pages") as progress_bar,
            open_torch_thread_pool(MAX_THREAD_COUNTS[torch_device.type]) as executor,
        ):
            batches = executor.map(
                detect_batch, split_into_ranges(len(pages), BATCH_SIZES[torch_device.type])
            )
            for detections, size in zip(chain.from_iterable(batches), pages.layouts.sizes, strict=True):
                boxes, labels, scores = (tensor.cpu().numpy() for tensor in detections)
                page_boxes.append((boxes * np.tile(size / canvas, 2), labels))
                page_scores.append(scores)
                progress_bar.update()
        layouts = Layouts.from_pages(page_boxes, pages.layouts.sizes, self.metadata.classes)
        all_scores = np.concatenate(page_scores)
        corpus = replace(pages, layouts=layouts, scores=all_scores, crowd=None, words=None, sources=None)
        has_area = (compute_sizes(layouts.boxes) > 0).all(axis=1)  # clipping can flatten a box
        return corpus.filter_boxes(has_area & (all_scores >= min_score))

    def _resolve_precision(self, precision: str, device: torch.device) -> str:
        available_precisions = ["float"]
        if supports_int8(device) and isinstance(self.network, DetectorModel):
            available_precisions.append("int8")
        if precision == "auto":
            return available_precisions[-1] if self.metadata.uses_int8 else "float"
        if precision not in available_precisions:
            raise InputError(
                f"the precision {precision!r} is not available for this detector on {device}; "
                f"choose from auto, {', '.join(available_precisions)}"
            )
        return precision
