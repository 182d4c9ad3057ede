"""Sets of layouts that the gate must pass or fail. The faults are independent of the gate's corruptions."""

from dataclasses import replace

import numpy as np

from layoutsynth.core.layout_statistics import sum_per_class
from layoutsynth.core.layouts import Layouts

MIN_COMMON_CLASS_FRACTION = 0.2  # of the dataset's pages


def build_valid_cases(held_out):
    """Return the sets that must pass, by description."""
    quantized_boxes = np.rint(held_out.normalized_boxes * 255) / 255
    return {
        "real pages": held_out,
        "real pages on a 256-step grid": held_out.with_normalized_boxes(quantized_boxes),
    }


def build_faulty_cases(held_out, train, other_dataset, rng):
    """Return the sets that must fail, by description. Each has as many pages as `held_out`."""
    page_count = len(held_out)
    return {
        "edges jittered by 2%": _jitter_edges(held_out, rng),
        "classes shuffled": _shuffle_classes(held_out, rng),
        "two classes swapped": swap_common_classes(held_out, rng),
        "pages upside down": _turn_upside_down(held_out),
        "ten pages repeated": held_out.take(np.resize(rng.permutation(page_count)[:10], page_count)),
        "a common class missing": _drop_common_class(held_out, train, rng),
        "copies of training pages": _sample_pages(train, page_count, rng),
        "another dataset's layouts": _map_classes(_sample_pages(other_dataset, page_count, rng), train),
    }


def swap_common_classes(layouts, rng):
    """Exchange the labels of two classes that occur on many pages."""
    page_counts = np.count_nonzero(sum_per_class(layouts), axis=0)
    common_count = np.count_nonzero(page_counts >= MIN_COMMON_CLASS_FRACTION * len(layouts))
    pair = rng.choice(np.argsort(-page_counts)[: max(common_count, 2)], 2, replace=False)
    new_labels = np.arange(len(layouts.classes))
    new_labels[pair] = pair[::-1]
    return replace(layouts, labels=new_labels[layouts.labels])


def _turn_upside_down(layouts):
    """Rotate each page by 180 degrees."""
    return layouts.with_normalized_boxes(1 - layouts.normalized_boxes[:, [2, 3, 0, 1]])


def _sample_pages(layouts, page_count, rng):
    return layouts.take(np.resize(rng.permutation(len(layouts)), page_count))


def _jitter_edges(layouts, rng):
    page_sizes = np.tile(layouts.sizes, 2)[layouts.box_page_indices]
    boxes = (layouts.boxes + page_sizes * rng.uniform(-0.02, 0.02, page_sizes.shape)).clip(0, page_sizes)
    top_left = np.minimum(boxes[:, :2], boxes[:, 2:])
    bottom_right = np.maximum(boxes[:, :2], boxes[:, 2:])
    return replace(layouts, boxes=np.hstack([top_left, bottom_right]))


def _shuffle_classes(layouts, rng):
    labels = [rng.permutation(layouts.labels[layouts.get_box_slice(index)]) for index in range(len(layouts))]
    return replace(layouts, labels=np.concatenate(labels))


def _drop_common_class(layouts, train, rng):
    dataset = Layouts.concatenate([layouts, train])
    page_counts = np.count_nonzero(sum_per_class(dataset), axis=0)
    common_labels = np.flatnonzero(page_counts >= MIN_COMMON_CLASS_FRACTION * len(dataset))
    return layouts.filter_boxes(layouts.labels != rng.choice(common_labels))


def _map_classes(layouts, target):
    """Assign the classes of `target` by frequency rank, so that the names alone cannot fail the gate."""
    target_labels = _sort_labels_by_frequency(target)
    ranks = np.argsort(_sort_labels_by_frequency(layouts)).clip(max=len(target_labels) - 1)
    return replace(layouts, labels=target_labels[ranks][layouts.labels], classes=target.classes)


def _sort_labels_by_frequency(layouts):
    return np.argsort([-count for count in layouts.count_boxes_per_class().values()])
