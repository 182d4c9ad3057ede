"""COCO: one JSON file of images, categories, and boxes given as x, y, width and height."""

from functools import partial

from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.datasets.coco.reader import matches_format, read_annotations
from layoutsynth.formats.datasets.coco.writer import write_splits

FORMAT = DatasetFormat(
    title="COCO",
    suffixes=(".json", ".json.gz"),
    file_scope=FileScope.DATASET,
    matches_format=matches_format,
    read=read_annotations,
    write=write_splits,
    writes_words=True,
    read_without_words=partial(read_annotations, include_words=False),
)
