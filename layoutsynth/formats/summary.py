"""Summary statistics of a dataset. The keys are public, as the JSON output of `inspect`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.formats.images.validation import ImageValidationReport, validate_images

SHAPE_PERCENTILES = 5, 50, 95


def summarize_corpus(splits: Mapping[str, Corpus]) -> dict[str, Any]:
    """Return counts, box shapes, repairs, and the missing and unreadable images.

    Raises:
        InputError: If the aspect ratio of an image differs from that in the annotations.
    """
    corpus = Corpus.concatenate(list(splits.values()))
    layouts = corpus.layouts
    report = validate_images(corpus)
    if report.mismatched:
        raise InputError(
            f"{corpus.origin}: {ImageValidationReport(mismatched=report.mismatched).format_errors()}"
        )
    repairs = corpus.repairs + report.repairs
    has_splits = list(splits) != ["train"]
    return {
        **_count_pages_and_boxes(corpus),
        "repairs": {str(kind): count for kind, count in sorted(repairs.items())},
        "splits": {name: _count_pages_and_boxes(part) for name, part in splits.items()} if has_splits else {},
        "documents": len(set(corpus.documents) - {None}),
        "boxes_per_page": {"median": float(np.median(layouts.counts)), "max": int(layouts.counts.max())},
        "page_size": [int(side) for side in np.median(layouts.sizes, axis=0)],
        "shapes": _summarize_box_shapes(layouts),
        "images": {
            "found": len(corpus) - len(report.missing),
            "missing": report.missing if len(report.missing) < len(corpus) else "all",
            "unreadable": report.unreadable,
        },
    }


def _count_pages_and_boxes(corpus: Corpus) -> dict[str, Any]:
    return {
        "pages": len(corpus),
        "boxes": len(corpus.layouts.labels),
        "classes": corpus.layouts.count_boxes_per_class(),
    }


def _summarize_box_shapes(layouts: Layouts) -> dict[str, dict[str, list[float]]]:
    pixel_sizes = compute_sizes(layouts.boxes)
    percent_sizes = 100 * compute_sizes(layouts.normalized_boxes)
    shapes = {}
    for label, name in enumerate(layouts.classes):
        class_mask = layouts.labels == label
        if class_mask.any():
            shapes[name] = {
                "width": _compute_percentiles(percent_sizes[class_mask, 0]),
                "height": _compute_percentiles(percent_sizes[class_mask, 1]),
                "aspect": _compute_percentiles(pixel_sizes[class_mask, 0] / pixel_sizes[class_mask, 1]),
            }
    return shapes


def _compute_percentiles(values: np.ndarray) -> list[float]:
    return np.percentile(values, SHAPE_PERCENTILES).round(2).tolist()
