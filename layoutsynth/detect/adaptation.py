"""Adaptation of an existing detector to a user's classes, page shape and box sizes."""

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.class_matching import compute_box_responses, find_name_matches, fit_linear_probe
from layoutsynth.detect.data.transforms import fit_canvas
from layoutsynth.detect.detector import Detector
from layoutsynth.detect.modeling.anchors import Anchors, adapt_anchors, find_nearest_anchors
from layoutsynth.detect.modeling.network import EDGE_COUNT
from layoutsynth.detect.picture_training import find_picture_classes, fit_picture_classifier
from layoutsynth.detect.transformers_model import TransformersModel

# Pages of small boxes need more pixels. Between these median box areas, given as fractions of the page,
# the resolution is interpolated.
MEDIAN_BOX_AREAS = (0.008, 0.02)
RESOLUTIONS = (560, 390)


def choose_resolution(layouts: Layouts) -> int:
    """Return the side of the square that has as many pixels as the canvas for `layouts`."""
    median_area = np.median(compute_sizes(layouts.normalized_boxes).prod(axis=1))
    return round(np.interp(median_area, MEDIAN_BOX_AREAS, RESOLUTIONS))


def adapt_detector(
    source: Detector,
    reference: Corpus,
    resolution: int | None,
    engine: str,
    device: torch.device,
    classify_pictures: bool = True,
) -> Detector:
    """Return a copy of `source` for the classes of `reference`, whose pages also determine the class weights.

    The canvas and anchors change only if `source` was trained at several scales, or if `resolution` is set.
    """
    layouts = reference.layouts
    if isinstance(source.network, TransformersModel):
        network = source.network.copy_for_classes(layouts.classes)
        canvas = fit_canvas(layouts, resolution**2) if resolution else source.metadata.canvas
        return Detector(network.create_metadata(canvas), network)

    metadata = replace(
        source.metadata,
        classes=layouts.classes,
        engine=engine,
        is_multiscale=False,
        uses_int8=False,
        score_threshold=None,
    )
    if source.metadata.is_multiscale or resolution:
        canvas = fit_canvas(layouts, (resolution or choose_resolution(layouts)) ** 2)
        config = replace(source.network.config, pixel_count=canvas[0] * canvas[1])
        anchors = adapt_anchors(
            metadata.anchors, compute_sizes(layouts.normalized_boxes) * canvas, config.strides
        )
        metadata = replace(metadata, canvas=canvas, anchors=anchors, config=config)

    affinities = find_name_matches(layouts.classes, source.metadata.classes)
    responses = None
    if source.metadata.is_multiscale or not affinities.any(dim=1).all():
        responses = compute_box_responses(source, reference, metadata.canvas, device)
        affinities = responses.affinities
    weights = {name: tensor.cpu() for name, tensor in source.network.state_dict().items()}
    weights |= _mix_class_weights(weights, affinities)
    weights |= _select_anchor_weights(weights, source.metadata.anchors, metadata.anchors)
    picture_classes = find_picture_classes(layouts, affinities, source.metadata)
    detector = Detector.create_untrained(
        replace(metadata, picture_classes=picture_classes if classify_pictures else ())
    )
    detector.network.load_state_dict(weights)
    if responses:  # An unfitted classifier would distort the features in the first steps of fine-tuning.
        fit_linear_probe(detector.faster_rcnn.predictor.logits, responses.features, responses.labels)
    if detector.picture_classifier:
        fit_picture_classifier(detector, source, reference, device)
    return detector


def _mix_class_weights(weights: dict[str, Tensor], affinities: Tensor) -> dict[str, Tensor]:
    """Return each new class's output weights as a mean of the source classes', led by the best match."""
    mixture = affinities.square() + 1e-12
    mixture /= mixture.sum(dim=1, keepdim=True)
    mixed = {}
    for layer, shared_row_count in ("predictor.logits", 1), ("dense_head", EDGE_COUNT):
        for name in f"{layer}.weight", f"{layer}.bias":
            class_rows, shared_rows = weights[name].tensor_split([-shared_row_count])
            mixed[name] = torch.cat([torch.tensordot(mixture, class_rows, dims=1), shared_rows])
    return mixed


def _select_anchor_weights(
    weights: dict[str, Tensor], source_anchors: Anchors, anchors: Anchors
) -> dict[str, Tensor]:
    """Return the proposal head's output weights, with each anchor's taken from the nearest source anchor."""
    selected = {}
    for level, (source_boxes, boxes) in enumerate(zip(source_anchors, anchors, strict=True)):
        nearest = find_nearest_anchors(boxes, source_boxes)
        delta_rows = len(source_boxes) + 4 * nearest[:, None] + np.arange(4)
        rows = np.concatenate([nearest, delta_rows.ravel()])
        for name in f"rpn_head.outputs.{level}.weight", f"rpn_head.outputs.{level}.bias":
            selected[name] = weights[name][rows]
    return selected
