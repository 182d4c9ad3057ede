"""`manifest.json`, which records the settings, inputs and library versions of a run."""

import platform
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from layoutsynth.errors import InputError

FILE_NAME = "manifest.json"
FORMAT_VERSION = 1
RECORDED_LIBRARIES = {
    "layoutsynth", "torch", "torchvision", "detectron2", "transformers", "numpy", "faiss-cpu",
    "opencv-python-headless", "pillow", "prefect", "ray",
}  # fmt: skip


class Seeds(TypedDict):
    data: int
    trainings: list[int]


class RunManifest(msgspec.Struct, frozen=True, kw_only=True):
    """The stored schema of `manifest.json`.

    Attributes:
        settings: The flow's parameters.
        inputs: The content hash of the generator and of each dataset.
        seconds: The duration of each task, by name.
        reused: The stage directories that were not rebuilt, relative to the run directory.
    """

    format_version: int = msgspec.field(name="format_version")
    settings: dict[str, Any] = msgspec.field(name="settings")
    seeds: Seeds = msgspec.field(name="seeds")
    inputs: dict[str, str] = msgspec.field(name="inputs")
    versions: dict[str, str] = msgspec.field(name="versions")
    seconds: dict[str, float] = msgspec.field(name="seconds")
    reused: list[str] = msgspec.field(name="reused")


def write_manifest(
    directory: Path,
    *,
    settings: dict[str, Any],
    input_hashes: dict[str, str],
    task_seconds: dict[str, float],
    reused_stages: list[str],
) -> None:
    seed = settings["seed"]
    manifest = RunManifest(
        format_version=FORMAT_VERSION,
        settings=settings,
        seeds=Seeds(data=seed, trainings=list(range(seed, seed + settings["seeds"]))),
        inputs=input_hashes,
        versions=_get_library_versions(),
        seconds=task_seconds,
        reused=reused_stages,
    )
    (directory / FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read_manifest(run: str | Path) -> RunManifest:
    """Return the manifest of the run directory `run`."""
    path = Path(run, FILE_NAME)
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=RunManifest)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a run's manifest: {error}") from None
    if manifest.format_version > FORMAT_VERSION:
        raise InputError(f"{run} has format version {manifest.format_version}; upgrade layoutsynth")
    return manifest


def _get_library_versions() -> dict[str, str]:
    installed = {package.name.lower(): package.version for package in distributions() if package.name}
    versions = {name: installed[name] for name in sorted(RECORDED_LIBRARIES & installed.keys())}
    return versions | {"python": platform.python_version()}
