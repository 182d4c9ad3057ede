"""The `evaluate` command."""

import logging
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from layoutsynth.cli.options.common import (
    DetectorArgument,
    DeviceOption,
    EngineOption,
    JsonOption,
    PrecisionOption,
)
from layoutsynth.cli.options.dataset import DATA_ARGUMENT, DatasetOptions, SplitOption
from layoutsynth.cli.output import print_json, print_table
from layoutsynth.core.options import InputLocation

if TYPE_CHECKING:
    from layoutsynth.detect.evaluation import DetectionMetrics

logger = logging.getLogger(__name__)


class EvaluateOptions(DatasetOptions):
    detector: DetectorArgument
    data: Annotated[InputLocation, DATA_ARGUMENT] = Field(
        description="Labelled pages. Those that the detector was trained on are left out and counted."
    )
    as_json: JsonOption
    precision: PrecisionOption
    engine: EngineOption
    device: DeviceOption
    split: SplitOption = "test"


def run(options: EvaluateOptions) -> None:
    """Measure a detector's mAP on labelled pages."""
    pages = options.read_dataset(options.data, options.split)
    from layoutsynth.detect import Detector, evaluate

    detector = Detector.load(options.detector)
    ground_truth = pages.take((~detector.find_training_pages(pages)).nonzero()[0])
    training_page_count = len(pages) - len(ground_truth)
    if training_page_count:
        logger.warning(
            "Pages that the detector was trained on were left out: %d of %d.", training_page_count, len(pages)
        )
    detections = detector.detect(
        ground_truth, device=options.device, engine=options.engine, precision=options.precision
    )
    metrics = evaluate(detections, ground_truth)
    if options.as_json:
        print_json(
            metrics.to_dict() | {"pages": len(ground_truth), "training_pages_left_out": training_page_count}
        )
    else:
        _print_metrics(metrics)


def _print_metrics(metrics: "DetectionMetrics") -> None:
    class_rows = [
        [name, f"{result.box_count:,}", f"{result.ap50:.3f}", f"{result.ap:.3f}"]
        for name, result in metrics.classes.items()
    ]
    mean_row = ["Mean", "", f"{metrics.map50:.3f}", f"{metrics.map:.3f}"]
    print_table([["Class", "Boxes", "AP@0.5", "AP@[.5:.95]"], *class_rows, mean_row])
    if metrics.skipped_classes:
        print(f"Skipped classes, which have no ground-truth boxes: {', '.join(metrics.skipped_classes)}")
