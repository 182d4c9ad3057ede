"""Lookup of the detector that a run's directory stands for."""

from pathlib import Path

import msgspec

from layoutsynth.errors import InputError
from layoutsynth.formats.file_access import translate_read_errors

FINAL_DETECTOR_NAME = "final"


class _Recommendation(msgspec.Struct):
    arm_name: str | None = msgspec.field(name="recommended", default=None)


def find_detector_directory(directory: Path) -> Path:
    """Return the final detector if `directory` is a run, and otherwise `directory` itself."""
    detectors_directory = directory / "detectors"
    if not detectors_directory.is_dir():
        return directory
    if (detectors_directory / FINAL_DETECTOR_NAME).is_dir():
        return detectors_directory / FINAL_DETECTOR_NAME
    arm_name = read_recommended_arm(directory)  # release 0.1.0 wrote no final detector
    if arm_name is None:
        raise InputError(
            f"the run in {directory} has no final detector; finish the run, or name a directory in "
            f"{detectors_directory}"
        )
    return detectors_directory / arm_name


def read_recommended_arm(run_directory: Path) -> str | None:
    report_path = run_directory / "report.json"
    if not report_path.is_file():
        return None
    with translate_read_errors(report_path, msgspec.DecodeError):
        return msgspec.json.decode(report_path.read_bytes(), type=_Recommendation).arm_name
