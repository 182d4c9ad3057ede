"""The `export` command."""

from importlib.util import find_spec
from typing import Annotated, Literal

from pydantic import Field

from layoutsynth.cli.options.base import Options
from layoutsynth.cli.options.common import DetectorArgument
from layoutsynth.core.options import Option, OutputPath
from layoutsynth.errors import InputError
from layoutsynth.storage.output_directory import atomic_output_directory, check_output_directory
from layoutsynth.storage.output_metadata import OutputKind


class ExportOptions(Options):
    detector: DetectorArgument
    output_directory: Annotated[OutputPath, Option(flag="--out", metavar="DIR")] = Field(
        description="The directory for model.onnx, classes.json, example.py and a model card."
    )
    format: Literal["onnx"] = Field("onnx", description="The format of the model.")


def run(options: ExportOptions) -> None:
    """Export a detector as an ONNX model that runs without layoutsynth or torch."""
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise InputError(
            "exporting requires onnx and onnxscript; install the onnx extra, as in `pip install '.[onnx]'`"
        )
    check_output_directory(options.output_directory, OutputKind.EXPORTED_DETECTOR)
    from layoutsynth.detect import Detector
    from layoutsynth.detect.onnx_export.writer import export_onnx

    detector = Detector.load(options.detector)
    with atomic_output_directory(options.output_directory, OutputKind.EXPORTED_DETECTOR) as staging_directory:
        export_onnx(detector, staging_directory)
    print(f"Wrote {options.output_directory / 'model.onnx'}; README.md beside it shows how to run it")
