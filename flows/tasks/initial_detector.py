"""The tasks about the detector that all arms start from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from layoutsynth.core.class_names import find_class_indices
from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import Detector, TrainSettings, evaluate
from layoutsynth.detect.class_matching import match_classes, relabel_detections
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.flows.tasks.data import DataSplit
from layoutsynth.report.results import ClassResult, UntunedResult


@define_task("read")
def drop_seen_test_pages(splits: Sequence[DataSplit], detector: Detector) -> TaskResult[list[DataSplit]]:
    """Remove the test pages that `detector` was trained on, and keep them for the final training."""
    new_splits = []
    notes = []
    for split in splits:
        is_seen = detector.find_training_pages(split.test)
        if is_seen.any():
            notes.append(
                f"Test pages that the initial detector was trained on were left out: {is_seen.sum():,}."
            )
            unused_splits = (*split.unused_splits, split.test.take(np.flatnonzero(is_seen)))
            split = replace(
                split, test=split.test.take(np.flatnonzero(~is_seen)), unused_splits=unused_splits
            )
        new_splits.append(split)
    return TaskResult(new_splits, notes=notes)


@define_task("test untuned")
def evaluate_untuned(
    detector: Detector, splits: Sequence[DataSplit], settings: TrainSettings
) -> TaskResult[UntunedResult | None]:
    """Test `detector` as it is, on the classes that it can be matched to by the training pages."""
    all_matches: dict[str, str] = {}
    fold_detections = []
    for split in splits:
        matches = match_classes(detector, split.train, settings.device)
        detections = detector.detect(split.test, device=settings.device, engine=settings.engine)
        fold_detections.append(relabel_detections(detections, matches))
        all_matches |= matches
    test = Corpus.concatenate([split.test for split in splits]).without_crowds()
    is_matched_class = np.array(find_class_indices(test.layouts.classes, list(all_matches))) >= 0
    test = test.filter_boxes(is_matched_class[test.layouts.labels])
    if not len(test.layouts.labels):
        return TaskResult(None)
    metrics = evaluate(Corpus.concatenate(fold_detections), test)
    per_class = {
        name: ClassResult(ap50=result.ap50, ap=result.ap, box_count=result.box_count)
        for name, result in metrics.classes.items()
    }
    return TaskResult(
        UntunedResult(map50=metrics.map50, map=metrics.map, per_class=per_class, matches=all_matches)
    )
