"""The `compare` command."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from layoutsynth.cli.options.common import DeviceOption, EngineOption, JsonOption, SeedOption
from layoutsynth.cli.options.dataset import DatasetOptions, SplitOption
from layoutsynth.cli.output import print_json, print_table
from layoutsynth.core.options import InputLocation, ModelLocation, Option
from layoutsynth.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from layoutsynth.core.corpus import Corpus
    from layoutsynth.detect import DetectionMetrics, Detector
    from layoutsynth.report.results import ScoreDifference

logger = logging.getLogger(__name__)


class CompareOptions(DatasetOptions):
    first: Annotated[ModelLocation, Option(positional=True, metavar="A")] = Field(
        description="The baseline: a detector, a run, or a COCO file or results list with detections."
    )
    second: Annotated[ModelLocation, Option(positional=True, metavar="B")] = Field(
        description="The detector, run or detections to compare with A."
    )
    test: Annotated[InputLocation, Option(metavar="DATA")] = Field(
        description="Labelled pages. Those that either detector was trained on are left out and counted."
    )
    as_json: JsonOption
    engine: EngineOption
    device: DeviceOption
    seed: SeedOption
    split: SplitOption = "test"


@dataclass(frozen=True)
class _Candidate:
    location: str
    detector: "Detector | None"  # None for a file of detections
    is_training_page: "np.ndarray"


def run(options: CompareOptions) -> None:
    """Compare two detectors, runs or files of detections, with a paired confidence interval."""
    pages = options.read_dataset(options.test, options.split)
    candidates = [_load_candidate(location, pages) for location in (options.first, options.second)]
    first, second = candidates
    test = pages.take((~first.is_training_page & ~second.is_training_page).nonzero()[0])
    training_page_count = len(pages) - len(test)
    if not len(test):
        raise InputError(f"A or B was trained on every page of {pages.origin}; set `test` to other pages")
    if training_page_count:
        logger.warning(
            "Pages that A or B was trained on were left out: %d of %d.", training_page_count, len(pages)
        )
    first_metrics, second_metrics = (_evaluate_candidate(item, test, options) for item in candidates)
    difference = _compute_difference(first_metrics, second_metrics, test, options.seed)
    if options.as_json:
        result: dict[str, Any] = {
            "a": {"path": first.location} | first_metrics.to_dict(),
            "b": {"path": second.location} | second_metrics.to_dict(),
            "difference": {
                "value": difference.value,
                "low": difference.lower_bound,
                "high": difference.upper_bound,
            },
        }
        print_json(result | {"pages": len(test), "training_pages_left_out": training_page_count})
    else:
        print_table([["A", first.location], ["B", second.location], ["Test pages", f"{len(test):,}"]])
        _print_comparison(first_metrics, second_metrics, difference)


def _load_candidate(location: str, pages: "Corpus") -> _Candidate:
    import numpy as np

    if Path(location).is_file():
        logger.warning("The training pages of %s are unknown, so none are left out for it.", location)
        return _Candidate(location, None, np.zeros(len(pages), bool))
    from layoutsynth.detect import Detector
    from layoutsynth.formats import check_images

    check_images(pages)
    detector = Detector.load(location)
    if arm_directory := _find_recommended_arm_directory(Path(location)):
        with suppress(InputError):
            return _Candidate(location, detector, detector.find_training_pages(pages))
        logger.warning(
            "The final detector of %s was trained on all test pages; using %s.", location, arm_directory
        )
        location = str(arm_directory)
        detector = Detector.load(arm_directory)
    try:
        return _Candidate(location, detector, detector.find_training_pages(pages))
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def _find_recommended_arm_directory(directory: Path) -> Path | None:
    """Return the detector that a run measured before retraining, or None if `directory` has none."""
    from layoutsynth.detect.run_lookup import read_recommended_arm

    arm_name = read_recommended_arm(directory)
    if arm_name and (directory / "detectors" / arm_name).is_dir():
        return directory / "detectors" / arm_name
    return None


def _evaluate_candidate(candidate: _Candidate, test: "Corpus", options: CompareOptions) -> "DetectionMetrics":
    from layoutsynth.detect.evaluation import evaluate
    from layoutsynth.formats.datasets.coco.results import read_detections

    if candidate.detector:
        detections = candidate.detector.detect(test, device=options.device, engine=options.engine)
    else:
        path = Path(candidate.location)
        detections = read_detections(path, test, options.test, split=options.split, classes=options.classes)
    return evaluate(detections, test)


def _compute_difference(
    first: "DetectionMetrics", second: "DetectionMetrics", test: "Corpus", seed: int
) -> "ScoreDifference":
    from layoutsynth.experiment.intervals import compute_difference_interval
    from layoutsynth.report.results import ScoreDifference

    lower_bound, upper_bound = compute_difference_interval(
        [first.compute_weighted_map50], [second.compute_weighted_map50], test, seed
    )
    return ScoreDifference(value=second.map50 - first.map50, lower_bound=lower_bound, upper_bound=upper_bound)


def _print_comparison(
    first: "DetectionMetrics", second: "DetectionMetrics", difference: "ScoreDifference"
) -> None:
    from layoutsynth.report.summary import format_score_difference

    def format_scores(first_score: float, second_score: float) -> list[str]:
        return [f"{first_score:.3f}", f"{second_score:.3f}", f"{second_score - first_score:+.3f}"]

    rows = [["AP@0.5", "Boxes", "A", "B", "B - A"]]
    for name, result in first.classes.items():
        rows.append([name, f"{result.box_count:,}", *format_scores(result.ap50, second.classes[name].ap50)])
    rows.append(["mAP@0.5", "", *format_scores(first.map50, second.map50)])
    rows.append(["mAP@[.5:.95]", "", *format_scores(first.map, second.map)])
    print_table(rows)
    print(f"B minus A in mAP@0.5: {format_score_difference(difference)}.")
    if difference.lower_bound is None:
        print("There are too few test documents for a confidence interval.")
    elif difference.is_significant:
        print(
            f"{'B' if difference.is_improvement else 'A'} is better: the confidence interval excludes zero."
        )
    else:
        print("The difference is uncertain: the confidence interval includes zero.")
