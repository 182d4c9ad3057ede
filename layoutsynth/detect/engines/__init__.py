"""Faster R-CNN's matching, sampling, losses and non-maximum suppression, from one of two libraries."""

from importlib.util import find_spec

from layoutsynth.detect.engines.base import Engine
from layoutsynth.detect.engines.torchvision_engine import TorchvisionEngine
from layoutsynth.detect.modeling.network import DetectorModel
from layoutsynth.errors import InputError

ENGINE_NAMES = ("detectron2", "torchvision")


def resolve_engine(name: str) -> str:
    """Return the engine `name`. `auto` is detectron2 if it is installed, and otherwise torchvision."""
    installed_names = [engine for engine in ENGINE_NAMES if find_spec(engine)]
    if name == "auto":
        return installed_names[0]
    if name not in installed_names:
        raise InputError(
            f"the engine {name!r} is not installed; choose from auto, {', '.join(installed_names)}"
        )
    return name


def create_engine(name: str, network: DetectorModel) -> Engine:
    if resolve_engine(name) == "torchvision":
        return TorchvisionEngine(network)
    from layoutsynth.detect.engines.detectron2_engine import Detectron2Engine  # an optional dependency

    return Detectron2Engine(network)
