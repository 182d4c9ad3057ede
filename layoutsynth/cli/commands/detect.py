"""The `detect` command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

import layoutsynth
from layoutsynth.cli.options.base import Options
from layoutsynth.cli.options.common import (
    DetectorArgument,
    DeviceOption,
    EngineOption,
    FilesArgument,
    PrecisionOption,
)
from layoutsynth.cli.output import write_drawings
from layoutsynth.core.options import Option, OutputPath
from layoutsynth.errors import InputError
from layoutsynth.flows.config import Fraction
from layoutsynth.storage.atomic_write import is_stream
from layoutsynth.storage.output_directory import (
    atomic_output_directory,
    check_no_input_overlap,
    check_output_directory,
)
from layoutsynth.storage.output_metadata import OutputKind
from layoutsynth.storage.staging import STAGING_PREFIX, lock_staging_directory, open_staging_directory

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus

# Annotations and notes often lie beside the pages, so passing over them is not a failure.
NON_PAGE_SUFFIXES = {".csv", ".gz", ".json", ".jsonl", ".log", ".md", ".txt", ".xml", ".yaml", ".yml"}

logger = logging.getLogger(__name__)


class DetectOptions(Options):
    detector: DetectorArgument
    files: FilesArgument
    output_path: Annotated[OutputPath, Option(flag="--out", metavar="PATH")] = Field(
        description="The COCO file to write, with a score for each box, or a directory for page and alto."
    )
    format: Literal["coco", "page", "alto"] = Field(
        "coco", description="The output format. page and alto write one XML file per page, and the images."
    )
    min_score: Annotated[Fraction | None, Option(metavar="S")] = Field(
        None,
        description="Discard detections with a lower score. By default, the threshold that is stored with "
        "the detector, or else 0.5.",
    )
    save_images: bool = Field(
        True,
        description="Copy or render the pages into NAME-images/ beside NAME.json, which happens if they are "
        "not image files in its directory.",
    )
    drawing_directory: Annotated[OutputPath | None, Option(flag="--draw", metavar="DIR")] = Field(
        None, description="Draw each page with its boxes, classes and scores into this directory."
    )
    prelabel_directory: Annotated[OutputPath | None, Option(flag="--prelabels", metavar="DIR")] = Field(
        None,
        description="Write the pages and boxes into this directory, for import into CVAT or Label Studio.",
    )
    precision: PrecisionOption
    engine: EngineOption
    device: DeviceOption

    @property
    def image_directory(self) -> Path | None:
        from layoutsynth.formats.images.resolver import get_companion_directory

        if self.format != "coco" or not self.save_images or is_stream(self.output_path):
            return None
        return get_companion_directory(self.output_path)


def run(options: DetectOptions) -> None:
    """Detect the regions of images and PDFs.

    Files that cannot be read are listed, and the exit status is 2, after the results of all others are
    written. An interrupted job resumes when the command is repeated.
    """
    from layoutsynth.formats.unlabelled import read_unlabelled

    _check_outputs(options)
    errors: list[InputError] = []

    def report_skipped_file(path: Path) -> None:
        if path.suffix.lower() not in NON_PAGE_SUFFIXES:
            errors.append(InputError(f"{path} was skipped: it is neither a supported image file nor a PDF"))
        elif path.resolve() != options.output_path.resolve():
            logger.info("Skipped %s, which is not a page", path)

    pages = read_unlabelled(options.files, on_error=errors.append, on_skip=report_skipped_file)
    if len(pages):
        _detect_and_write(pages, options, errors)
    if messages := list(dict.fromkeys(map(str, errors))):
        raise InputError("\n  ".join([f"some inputs were not processed ({len(messages):,}):", *messages]))


def _detect_and_write(pages: "Corpus", options: DetectOptions, errors: list[InputError]) -> None:
    from layoutsynth.detect import Detector
    from layoutsynth.detect.regions import resolve_min_score
    from layoutsynth.detect.resumable_detection import detect_with_checkpoints
    from layoutsynth.storage.hashing import compute_hash

    detector = Detector.load(options.detector)
    min_score = resolve_min_score(options.min_score, detector.metadata.score_threshold)
    detect = partial(
        detector.detect,
        min_score=min_score,
        device=options.device,
        engine=options.engine,
        precision=options.precision,
    )
    cache_key = compute_hash(
        layoutsynth.__version__, detector.compute_hash(), min_score, options.engine, options.precision
    )
    with _open_checkpoint_directory(options.output_path, cache_key) as directory:
        detections = detect_with_checkpoints(detect, pages, directory, errors.append)
        if len(detections):
            _write_outputs(detections, options)


@contextmanager
def _open_checkpoint_directory(output_path: Path, cache_key: str) -> Iterator[Path]:
    if is_stream(output_path):
        with TemporaryDirectory() as name:
            yield Path(name)
        return
    target = output_path.resolve()
    parent = target if target.is_dir() else target.parent  # the parent of a mount point may be read-only
    directory = parent / f"{STAGING_PREFIX}-detections-{target.name}"
    with lock_staging_directory(directory, output_path), open_staging_directory(directory, cache_key):
        yield directory


def _write_outputs(detections: "Corpus", options: DetectOptions) -> None:
    from layoutsynth.formats.datasets.coco.writer import write_coco
    from layoutsynth.formats.images.companion_directory import are_images_beside, write_page_images
    from layoutsynth.formats.ocr_xml import write_ocr_xml
    from layoutsynth.formats.prelabels import write_prelabels

    if options.drawing_directory:
        write_drawings(detections, options.drawing_directory)
    if options.prelabel_directory:
        with atomic_output_directory(options.prelabel_directory, OutputKind.PRELABELS) as staging_directory:
            write_prelabels(detections, staging_directory, options.prelabel_directory.resolve().name)
    # An existing directory is searched first, so it must not keep the images of an earlier job.
    image_directory = options.image_directory
    if image_directory and (
        image_directory.exists() or not are_images_beside(detections, options.output_path)
    ):
        with atomic_output_directory(image_directory, OutputKind.PAGE_IMAGES) as staging_directory:
            write_page_images(detections, staging_directory)
    if options.format == "coco":
        write_coco(detections, options.output_path, kind="detections")
    else:
        with atomic_output_directory(options.output_path, OutputKind.DETECTIONS) as staging_directory:
            write_ocr_xml({"train": detections}, staging_directory, options.format)
    region_count = len(detections.layouts.labels)
    print(f"Wrote {region_count:,} regions of {len(detections):,} pages to {options.output_path}")


def _check_outputs(options: DetectOptions) -> None:
    from layoutsynth.formats.datasets.coco.writer import check_coco_output

    directories = [
        (options.drawing_directory, OutputKind.DRAWINGS),
        (options.prelabel_directory, OutputKind.PRELABELS),
        (options.image_directory, OutputKind.PAGE_IMAGES),
    ]
    if options.format == "coco":
        check_coco_output(options.output_path, "detections")
    elif options.output_path.name.lower().endswith((".json", ".json.gz", ".xml")):
        raise InputError(
            f"--out {options.output_path} names a file, but --format {options.format} needs a directory"
        )
    else:
        directories.append((options.output_path, OutputKind.DETECTIONS))
    used_directories: list[Path] = []
    for directory, kind in directories:
        if directory is None:
            continue
        check_no_input_overlap(directory, options.files)
        check_output_directory(directory, kind)
        target = directory.resolve()
        if any(target.is_relative_to(other) or other.is_relative_to(target) for other in used_directories):
            raise InputError(f"two outputs would be written to {directory}; give separate directories")
        used_directories.append(target)
