"""The stored schema of a COCO file. Field order is the key order of written files."""

from typing import Any

from msgspec import Struct, field

from layoutsynth.core.corpus import CropSource, Word
from layoutsynth.formats.limits import COORDINATE_DECIMALS

CocoId = int | float | str
BoxXYWH = tuple[float, float, float, float]


class CocoImage(Struct, gc=False, omit_defaults=True, kw_only=True):
    id: CocoId = field(name="id")
    file_name: str = field(name="file_name", default="")
    width: float | None = field(name="width", default=None)
    height: float | None = field(name="height", default=None)
    document: str | int | None = field(name="document", default=None)
    split: str | None = field(name="split", default=None)
    # Other tools use these two keys with other types.
    tags: Any = field(name="tags", default=None)
    fields: Any = field(name="fields", default=None)
    # DocLayNet's keys. A nonzero precedence marks a redundant annotation of a page.
    doclaynet_document: str | None = field(name="doc_name", default=None)
    precedence: int | None = field(name="precedence", default=None)


class CocoCategory(Struct, gc=False):
    id: CocoId = field(name="id")
    name: str | int = field(name="name")
    supercategory: Any = field(name="supercategory", default=None)


class CocoSource(Struct, gc=False):
    """The origin of a crop. The `source` objects of other tools lack one or both keys."""

    file_name: str | None = field(name="file_name", default=None)
    bbox: BoxXYWH | None = field(name="bbox", default=None)


class CvatAttributes(Struct, gc=False):
    rotation: float | None = field(name="rotation", default=None)


class CocoBaseAnnotation[Segmentation](Struct, gc=False, omit_defaults=True, kw_only=True):
    """An annotation without the words and the source, which can dominate memory use.

    `Segmentation` is `msgspec.Raw` if possible, because polygons dominate the file size.
    """

    id: CocoId | None = field(name="id", default=None)
    image_id: CocoId = field(name="image_id")
    category_id: CocoId = field(name="category_id")
    bbox: tuple[float, ...] | None = field(name="bbox", default=None)
    area: float | None = field(name="area", default=None)
    is_crowd: int | bool | None = field(name="iscrowd", default=None)
    segmentation: Segmentation = field(name="segmentation", default=None)  # type: ignore[assignment]
    score: float | None = field(name="score", default=None)
    attributes: CvatAttributes | list[Any] | str | None = field(name="attributes", default=None)


class CocoAnnotation[Segmentation](CocoBaseAnnotation[Segmentation], kw_only=True):
    words: list[Word] | None = field(name="words", default=None)
    source: CocoSource | str | None = field(name="source", default=None)  # a string in other tools


class CocoFile[AnnotationType](Struct, kw_only=True):
    images: list[CocoImage] = field(name="images")
    categories: list[CocoCategory] = field(name="categories")
    annotations: list[AnnotationType] = field(name="annotations", default_factory=list)
    info: Any = field(name="info", default=None)


def parse_crop_source(file_name: str | None, bbox: BoxXYWH | None) -> CropSource | None:
    if file_name is None or bbox is None:
        return None
    x, y, width, height = bbox
    x1 = round(x + width, COORDINATE_DECIMALS)
    y1 = round(y + height, COORDINATE_DECIMALS)
    return CropSource(file_name, (x, y, x1, y1))
