"""Dataset input and output. Every format is read into, and written from, a `Corpus`."""

from layoutsynth.formats.datasets.coco.writer import write_coco
from layoutsynth.formats.images.validation import check_images
from layoutsynth.formats.reader import read_dataset, read_splits
from layoutsynth.formats.registry import WRITERS
from layoutsynth.formats.unlabelled import read_unlabelled
from layoutsynth.formats.writer import write_dataset, write_splits

__all__ = [
    "WRITERS",
    "check_images",
    "read_dataset",
    "read_splits",
    "read_unlabelled",
    "write_coco",
    "write_dataset",
    "write_splits",
]
