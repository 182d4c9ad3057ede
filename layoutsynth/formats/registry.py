"""The supported dataset formats. To add one, define its `FORMAT` in `datasets/` and list it here."""

from layoutsynth.formats.dataset_format import DatasetFormat
from layoutsynth.formats.datasets import (
    alto,
    coco,
    cvat,
    docbank,
    funsd,
    label_studio,
    labelme,
    magazine,
    page_xml,
    parquet,
    sroie,
    via,
    voc,
    yolo,
)

# The keys are public and are stored in run manifests, so they must not change.
FORMATS: dict[str, DatasetFormat] = {
    "coco": coco.FORMAT,
    "docbank": docbank.FORMAT,
    "funsd": funsd.FORMAT,
    "label_studio": label_studio.FORMAT,
    "magazine": magazine.FORMAT,
    "page_xml": page_xml.FORMAT,
    "parquet": parquet.FORMAT,
    "sroie": sroie.FORMAT,
    "voc": voc.FORMAT,
    "yolo": yolo.FORMAT,
    "alto": alto.FORMAT,
    "cvat": cvat.FORMAT,
    "labelme": labelme.FORMAT,
    "via": via.FORMAT,
}
WRITERS = tuple(name for name, dataset_format in FORMATS.items() if dataset_format.write)
