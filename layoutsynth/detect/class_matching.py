"""Matching a user's classes to those of an existing detector, by its responses on the user's boxes."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from layoutsynth.core.boxes import compute_pairwise_iou
from layoutsynth.core.class_names import find_class_indices
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.detect.data.transforms import Size, load_network_input
from layoutsynth.detect.detector import Detector
from layoutsynth.detect.engines.base import ROI_POSITIVE_IOU_THRESHOLD, Instances, pad_instances
from layoutsynth.detect.engines.batched import ProposalOutputs, match_proposals

MAX_PAGE_COUNT = 32
PROPOSALS_PER_PAGE = 200
MIN_MATCH_AFFINITY = 0.3
NAME_MATCH_BONUS = 0.25  # added to the probability of the class that has the same name
PROBE_WEIGHT_DECAY = 10.0  # toward the matched weights, relative to the summed loss
PROBE_ITERATION_COUNT = 40


@dataclass(frozen=True, kw_only=True)
class BoxResponses:
    """A detector's box features on labelled pages. The background has the label `len(classes)`."""

    features: Tensor  # (B, D), of the ground-truth boxes and of proposals
    labels: Tensor  # (B,)
    affinities: (
        Tensor  # (len(classes), source classes): mean probability on each class's boxes, plus name bonus
    )


def match_classes(detector: Detector, corpus: Corpus, device: str = "auto") -> dict[str, str]:
    """Map each class of `corpus` to the class of `detector` that fires on its boxes, if there is one."""
    pages = corpus.without_crowds().take(select_probe_pages(corpus.layouts))
    layouts = pages.layouts
    source_classes = detector.metadata.classes
    detections = detector.detect(pages, device=device)
    score_sums = np.zeros((len(layouts.classes), len(source_classes)))
    for page in range(len(pages)):
        boxes, labels = layouts.page(page)
        detected_boxes, detected_labels = detections.layouts.page(page)
        scores = detections.get_box_field("scores")[detections.layouts.get_box_slice(page)]
        is_overlapping = compute_pairwise_iou(detected_boxes, boxes) >= ROI_POSITIVE_IOU_THRESHOLD
        best_scores = np.zeros((len(source_classes), len(boxes)))
        np.maximum.at(best_scores, detected_labels, is_overlapping * scores[:, None])
        np.add.at(score_sums, labels, best_scores.T)
    box_counts = np.bincount(layouts.labels, minlength=len(layouts.classes))
    name_bonuses = NAME_MATCH_BONUS * find_name_matches(layouts.classes, source_classes).numpy()
    affinities = score_sums / box_counts.clip(min=1)[:, None] + name_bonuses
    return {
        name: source_classes[row.argmax()]
        for name, row, box_count in zip(layouts.classes, affinities, box_counts, strict=True)
        if box_count and row.max() >= MIN_MATCH_AFFINITY
    }


def relabel_detections(detections: Corpus, matches: dict[str, str]) -> Corpus:
    """Return `detections` under the keys of `matches`. A class that several keys match is repeated."""
    layouts = detections.layouts
    source_labels = np.array(find_class_indices(matches.values(), layouts.classes), np.int64)
    rows, labels = np.nonzero(layouts.labels[:, None] == source_labels)
    offsets = np.searchsorted(rows, layouts.offsets)
    relabeled = Layouts(layouts.boxes[rows], labels, offsets, layouts.sizes, tuple(matches))
    return replace(detections, layouts=relabeled, scores=detections.get_box_field("scores")[rows])


@torch.no_grad()
def compute_box_responses(
    detector: Detector, corpus: Corpus, canvas: Size, device: torch.device
) -> BoxResponses:
    network = detector.faster_rcnn.to(device).eval()
    layouts = corpus.layouts
    class_count = len(layouts.classes)
    features = []
    labels = []
    probability_sums = torch.zeros(class_count, network.class_count)
    box_counts = torch.zeros(class_count)
    for page in select_probe_pages(layouts):
        rows = layouts.get_box_slice(page)
        boxes = torch.tensor(layouts.normalized_boxes[rows] * np.tile(canvas, 2), dtype=torch.float32)
        ground_truth = Instances(boxes, torch.tensor(layouts.labels[rows]))
        levels = network.backbone(load_network_input(corpus, [page], canvas, device))
        proposals = ProposalOutputs(network, levels).select_proposals(PROPOSALS_PER_PAGE).cpu()
        page_features = network.box_head(levels, [torch.cat([boxes, proposals[0]]).to(device)])
        probabilities = network.predictor.logits(page_features[: len(boxes)]).softmax(1)[:, :-1]
        probability_sums.index_add_(0, ground_truth.labels, probabilities.cpu())
        box_counts += ground_truth.labels.bincount(minlength=class_count)
        features.append(page_features.cpu())
        labels += [
            ground_truth.labels,
            match_proposals(proposals, pad_instances([ground_truth]), class_count).labels[0],
        ]
    network.cpu()
    affinities = probability_sums / box_counts.clamp(min=1)[:, None]
    affinities += NAME_MATCH_BONUS * find_name_matches(layouts.classes, detector.metadata.classes)
    return BoxResponses(features=torch.cat(features), labels=torch.cat(labels), affinities=affinities)


def find_name_matches(classes: tuple[str, ...], source_classes: tuple[str, ...]) -> Tensor:
    """Return a `(len(classes), len(source_classes))` matrix that is 1 where the names are equal."""
    source_labels = torch.tensor(find_class_indices(classes, source_classes))
    return (source_labels[:, None] == torch.arange(len(source_classes))).float()


def fit_linear_probe(
    classifier: torch.nn.Linear, features: Tensor, labels: Tensor, class_weights: Tensor | None = None
) -> None:
    """Fit `classifier` to frozen `features`, with a penalty on the change of its weights."""
    weight_change = torch.zeros_like(classifier.weight, requires_grad=True)
    bias_change = torch.zeros_like(classifier.bias, requires_grad=True)
    initial_logits = classifier(features).detach()
    optimizer = torch.optim.LBFGS(
        [weight_change, bias_change], max_iter=PROBE_ITERATION_COUNT, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        logits = initial_logits + linear(features, weight_change, bias_change)
        penalty = PROBE_WEIGHT_DECAY * weight_change.square().sum() + 0.1 * bias_change.square().sum()
        loss = (cross_entropy(logits, labels, class_weights, reduction="sum") + penalty) / len(logits)
        loss.backward()
        return loss.detach()

    optimizer.step(compute_loss)
    with torch.no_grad():
        classifier.weight.add_(weight_change)
        classifier.bias.add_(bias_change)


def select_probe_pages(layouts: Layouts) -> list[int]:
    """Return up to `MAX_PAGE_COUNT` pages, each time the one that adds most of the least covered classes."""
    has_class = sum_per_class(layouts) > 0
    is_available = np.ones(len(layouts), bool)
    pages: list[int] = []
    for _ in range(min(MAX_PAGE_COUNT, len(layouts))):
        gains = has_class @ (1.0 + has_class[pages].sum(axis=0)) ** -2
        pages.append(int(np.where(is_available, gains, -1).argmax()))
        is_available[pages[-1]] = False
    return pages
