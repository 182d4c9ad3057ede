"""The choice of the classes that are pictures, and the fitting of their classifier."""

import numpy as np
import torch
from torch import Tensor

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.class_matching import find_name_matches, fit_linear_probe
from layoutsynth.detect.data.transforms import Size, load_network_input
from layoutsynth.detect.detector import Detector
from layoutsynth.detect.modeling.picture_classifier import PictureClassifier
from layoutsynth.detect.schema import DetectorMetadata
from layoutsynth.errors import InputError

BASE_PICTURE_CLASSES = {
    "advertisement", "comic", "drawing", "figure", "logo",
    "map", "ornament", "photograph", "signature", "stamp",
}  # fmt: skip
MIN_PICTURE_AFFINITY_FRACTION = 0.5
MAX_CROPS_PER_CLASS = 200
MASKED_LOGIT = -1e4


def find_picture_classes(layouts: Layouts, affinities: Tensor, source: DetectorMetadata) -> tuple[str, ...]:
    """Return the classes on whose boxes `source` mostly predicts pictures, if there are at least two."""
    is_picture = torch.tensor(
        [name in BASE_PICTURE_CLASSES | set(source.picture_classes) for name in source.classes]
    )
    picture_affinities = affinities[:, is_picture].sum(dim=1)
    is_selected = picture_affinities > MIN_PICTURE_AFFINITY_FRACTION * affinities.sum(dim=1)
    names = tuple(layouts.classes[label] for label in np.unique(layouts.labels) if is_selected[label])
    return names if len(names) > 1 else ()


def select_picture_boxes(layouts: Layouts, picture_classes: tuple[str, ...]) -> np.ndarray:
    """Return the indices of the boxes that the classifier is fitted to."""
    rng = np.random.default_rng(0)
    is_selected = np.zeros(len(layouts.labels), bool)
    for name in picture_classes:
        box_indices = np.flatnonzero(layouts.labels == layouts.classes.index(name))
        is_selected[rng.permutation(box_indices)[:MAX_CROPS_PER_CLASS]] = True
    return np.flatnonzero(is_selected)


def fit_picture_classifier(
    detector: Detector, source: Detector, corpus: Corpus, device: torch.device
) -> None:
    """Fit the picture classifier of `detector` to `corpus`, starting from that of `source` if it has one."""
    classifier = detector.picture_classifier
    assert classifier
    linear = classifier.logits.requires_grad_(False)
    _initialize_weights(classifier, detector.metadata.classes, source)
    box_indices = select_picture_boxes(corpus.layouts, detector.metadata.picture_classes)
    features = _encode_boxes(
        classifier.to(device).eval(), corpus, box_indices, detector.metadata.canvas, device
    )
    labels = torch.tensor(corpus.layouts.labels[box_indices])
    classifier.cpu()

    # The detector's scores include the class frequencies, so here all classes have equal weight.
    box_counts = labels.bincount(minlength=len(corpus.layouts.classes))
    class_weights = len(labels) / (box_counts.count_nonzero() * box_counts.clamp(min=1))
    # The fit uses standardized features, and the layer is converted to them and back.
    mean = features.mean(dim=0)
    scale = (features - mean).std().clamp(min=1e-3)
    linear.bias.add_(linear.weight @ mean)
    linear.weight.mul_(scale)
    fit_linear_probe(linear, (features - mean) / scale, labels, class_weights)
    linear.weight.div_(scale)
    linear.bias.sub_(linear.weight @ mean)


def _initialize_weights(classifier: PictureClassifier, classes: tuple[str, ...], source: Detector) -> None:
    linear = classifier.logits
    linear.weight.zero_()
    linear.bias.zero_()
    if previous := source.picture_classifier:
        classifier.encoder.load_state_dict(previous.encoder.state_dict())
        matches = find_name_matches(classes, source.metadata.classes) * previous.is_picture.cpu()
        linear.weight.copy_(matches @ previous.logits.weight.detach().cpu())
        linear.bias.copy_(matches @ previous.logits.bias.detach().cpu())
    else:
        try:
            classifier.encoder.load_pretrained_weights()
        except InputError as error:
            raise InputError(f"{error}; or set classify_pictures to false") from error
    linear.bias.masked_fill_(~classifier.is_picture, MASKED_LOGIT)


@torch.no_grad()
def _encode_boxes(
    classifier: PictureClassifier, corpus: Corpus, box_indices: np.ndarray, canvas: Size, device: torch.device
) -> Tensor:
    boxes = torch.tensor(corpus.layouts.normalized_boxes[box_indices] * np.tile(canvas, 2)).float()
    page_indices = corpus.layouts.box_page_indices[box_indices]
    features = []
    for page in np.unique(page_indices):
        image = load_network_input(corpus, [page], canvas, device)
        features.append(classifier.encode_boxes(image, boxes[page_indices == page].to(device)).cpu())
    return torch.cat(features)
