"""YOLO: a class list, and one text file per image of normalized `class cx cy w h` lines or polygons."""

from layoutsynth.formats.dataset_format import DatasetFormat, FileScope
from layoutsynth.formats.datasets.yolo.reader import matches_format, read_annotations, select_config_files
from layoutsynth.formats.datasets.yolo.writer import write_splits

FORMAT = DatasetFormat(
    title="YOLO",
    suffixes=(".yaml", ".yml", "classes.txt", ".names", "darknet.labels"),
    file_scope=FileScope.DATASET,
    matches_format=matches_format,
    read=read_annotations,
    write=write_splits,
    image_directory="images/train",
    select_files=select_config_files,
)
