"""The metrics of a dataset's nesting and pixels. Rates are per class, so class frequencies have no effect."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.nesting import count_contained_boxes
from layoutsynth.metrics.dataset.pixel_sample import PixelSample
from layoutsynth.metrics.dataset.rates import RateOutcome, Rates, compute_sampling_margins, select_worst_rate
from layoutsynth.metrics.preprocessing import align_classes

# The differences from the real rate that pass at any sample size.
NESTING_TOLERANCE = 0.3  # of the class's boxes
BLANK_BOX_TOLERANCE = 0.15
CONFUSION_TOLERANCE = 0.5  # so that a class fails only if most of its crops resemble one other class
INK_TOLERANCE = 0.01  # of the unlabeled pixels
RELATIVE_INK_TOLERANCE = 0.4  # of the larger value

TREE_COUNT = 30
FOLD_COUNT = 4
NO_PREDICTION = -1


def check_pixels(generated: PixelSample, real: PixelSample) -> dict[str, RateOutcome]:
    generated_layouts, real_layouts, generated_crops, real_crops = align_classes(
        generated.layouts, real.layouts, generated.crops, real.crops
    )
    generated = replace(generated, layouts=generated_layouts, crops=generated_crops)
    real = replace(real, layouts=real_layouts, crops=real_crops)
    outcomes = {"unlabeled_ink": _check_unlabeled_ink(generated, real)}
    if real_layouts.classes:
        outcomes["nesting"] = _check_nesting(generated, real)
        outcomes["blank_boxes"] = _check_blank_boxes(generated, real)
        outcomes["class_confusion"] = _check_class_confusion(generated, real)
    return outcomes


def _check_unlabeled_ink(generated: PixelSample, real: PixelSample) -> RateOutcome:
    def build_rates(sample: PixelSample) -> Rates:
        fractions = sample.unlabeled_ink_fractions[:, None]
        return Rates(
            numerators=fractions, denominators=np.ones_like(fractions), group_indices=sample.group_indices
        )

    generated_rates = build_rates(generated)
    real_rates = build_rates(real)
    larger_value = max(generated_rates.values.item(), real_rates.values.item())
    tolerance = max(INK_TOLERANCE, RELATIVE_INK_TOLERANCE * larger_value)
    margins = compute_sampling_margins(generated_rates, real_rates, is_binomial=False).clip(min=tolerance)
    return select_worst_rate(
        generated_rates, real_rates, margins, "% of unlabelled pixels that are ink", [()]
    )


def _check_nesting(generated: PixelSample, real: PixelSample) -> RateOutcome:
    def build_rates(sample: PixelSample) -> Rates:
        return _build_pair_rates(sample, count_contained_boxes(sample.layouts), sum_per_class(sample.layouts))

    generated_rates = build_rates(generated)
    real_rates = build_rates(real)
    margins = compute_sampling_margins(generated_rates, real_rates, is_binomial=True).clip(
        min=NESTING_TOLERANCE
    )
    class_pairs = _list_class_pairs(real.layouts)
    return select_worst_rate(generated_rates, real_rates, margins, "% of {!r} boxes inside {!r}", class_pairs)


def _check_blank_boxes(generated: PixelSample, real: PixelSample) -> RateOutcome:
    def build_rates(sample: PixelSample) -> Rates:
        return Rates(
            numerators=sum_per_class(sample.crops, sample.is_blank),
            denominators=sum_per_class(sample.crops),
            group_indices=sample.group_indices,
        )

    generated_rates = build_rates(generated)
    real_rates = build_rates(real)
    margins = compute_sampling_margins(generated_rates, real_rates, is_binomial=True).clip(
        min=BLANK_BOX_TOLERANCE
    )
    classes = [(name,) for name in real.crops.classes]
    return select_worst_rate(generated_rates, real_rates, margins, "% of {!r} boxes without ink", classes)


def _check_class_confusion(generated: PixelSample, real: PixelSample) -> RateOutcome:
    def build_rates(sample: PixelSample, predictions: np.ndarray) -> Rates:
        labels = range(len(sample.crops.classes))
        counts = np.stack([sum_per_class(sample.crops, predictions == label) for label in labels], axis=-1)
        return _build_pair_rates(sample, counts, counts.sum(axis=-1))

    generated_predictions, real_predictions = _classify_crops(generated, real)
    generated_rates = build_rates(generated, generated_predictions)
    real_rates = build_rates(real, real_predictions)
    margins = compute_sampling_margins(generated_rates, real_rates, is_binomial=True).clip(
        min=CONFUSION_TOLERANCE
    )
    class_pairs = _list_class_pairs(real.crops)
    margins[[first == second for first, second in class_pairs]] = np.inf
    description = "% of {!r} crops classified as {!r}"
    return select_worst_rate(
        generated_rates, real_rates, margins, description, class_pairs, is_two_sided=False
    )


def _classify_crops(generated: PixelSample, real: PixelSample) -> tuple[np.ndarray, np.ndarray]:
    """Predict the label of each crop that has ink. A real crop's classifier excludes its own document."""
    from sklearn.ensemble import ExtraTreesClassifier

    generated_predictions = np.full(len(generated.is_blank), NO_PREDICTION)
    real_predictions = np.full(len(real.is_blank), NO_PREDICTION)
    generated_folds = generated.crops.box_page_indices % FOLD_COUNT
    real_folds = real.group_indices[real.crops.box_page_indices] % FOLD_COUNT
    for fold in range(FOLD_COUNT):
        is_training = (real_folds != fold) & ~real.is_blank
        if not is_training.any():
            continue
        classifier = ExtraTreesClassifier(
            TREE_COUNT, min_samples_leaf=2, class_weight="balanced", random_state=fold
        )
        classifier.fit(real.features[is_training], real.crops.labels[is_training])
        for sample, folds, predictions in (
            (generated, generated_folds, generated_predictions),
            (real, real_folds, real_predictions),
        ):
            is_held_out = (folds == fold) & ~sample.is_blank
            if is_held_out.any():
                predictions[is_held_out] = classifier.predict(sample.features[is_held_out])
    return generated_predictions, real_predictions


def _build_pair_rates(sample: PixelSample, pair_counts: np.ndarray, box_counts: np.ndarray) -> Rates:
    """Return the ratios of `pair_counts (P, C, C)` to the `box_counts (P, C)` of each pair's first class."""
    return Rates(
        numerators=pair_counts.reshape(len(pair_counts), -1),
        denominators=box_counts.repeat(box_counts.shape[1], axis=1),
        group_indices=sample.group_indices,
    )


def _list_class_pairs(layouts: Layouts) -> Sequence[tuple[str, ...]]:
    return list(product(layouts.classes, repeat=2))
