"""Synthetic labelled pages for layout detectors, and an honest report on whether they help."""

from typing import TYPE_CHECKING

from layoutsynth.errors import InputError

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.core.layouts import Layouts
    from layoutsynth.detect import Detector, TrainSettings, evaluate, train
    from layoutsynth.detect.regions import Page, Region
    from layoutsynth.formats import read_dataset, read_unlabelled, write_coco

__version__ = "0.1.0"
__all__ = [
    "Corpus",
    "Detector",
    "InputError",
    "Layouts",
    "Page",
    "Region",
    "TrainSettings",
    "evaluate",
    "read_dataset",
    "read_unlabelled",
    "train",
    "write_coco",
]


def __getattr__(name: str) -> object:
    """Import a public name on first use, because torch alone takes seconds to load."""
    match name:
        case "Corpus" | "Layouts":
            from layoutsynth.core import corpus

            return getattr(corpus, name)
        case "Detector" | "TrainSettings" | "evaluate" | "train":
            from layoutsynth import detect

            return getattr(detect, name)
        case "Page" | "Region":
            from layoutsynth.detect import regions

            return getattr(regions, name)
        case "read_dataset" | "read_unlabelled" | "write_coco":
            from layoutsynth import formats

            return getattr(formats, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
