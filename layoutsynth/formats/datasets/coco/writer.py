"""Streaming output of COCO files."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from layoutsynth.core.corpus import Corpus, Word
from layoutsynth.formats.datasets.coco.bbox import xyxy_to_xywh
from layoutsynth.formats.datasets.coco.output_file import CocoContentType, EncodedCoco, save_json
from layoutsynth.formats.datasets.coco.output_file import check_coco_output as check_coco_output
from layoutsynth.formats.datasets.coco.schema import (
    CocoAnnotation,
    CocoCategory,
    CocoFile,
    CocoImage,
    CocoSource,
)
from layoutsynth.formats.images.export import export_images
from layoutsynth.formats.limits import COORDINATE_DECIMALS

ANNOTATION_FILE_NAME = "annotations.json"
BOXES_PER_CHUNK = 20_000


def write_splits(splits: Mapping[str, Corpus], output_directory: Path) -> None:
    """Write annotations and images, in one subdirectory per split if there are several."""
    for split, corpus in splits.items():
        directory = output_directory / split if len(splits) > 1 else output_directory
        write_coco(export_images(corpus, directory / "images"), directory / ANNOTATION_FILE_NAME)


def write_coco(
    corpus: Corpus, path: Path, splits: Sequence[str] | None = None, kind: CocoContentType = "labels"
) -> None:
    """Write only the annotations, as `.json` or `.json.gz`. `splits` contains the split of each page."""
    save_json(encode_coco(corpus, splits, kind), path)


def encode_coco(
    corpus: Corpus, splits: Sequence[str] | None, kind: CocoContentType = "labels"
) -> EncodedCoco:
    """Return the chunks of a COCO file. `splits` contains the split of each page."""
    layouts = corpus.layouts
    tags = corpus.get_page_field("tags")
    fields = corpus.get_page_field("fields")
    images = [
        CocoImage(
            id=index + 1,
            file_name=corpus.file_names[index],
            width=width,
            height=height,
            document=corpus.documents[index],
            split=splits[index] if splits else None,
            tags=tags[index],
            fields=fields[index],
        )
        for index, (width, height) in enumerate(layouts.sizes.tolist())
    ]
    categories = [
        CocoCategory(index + 1, name, supercategory="") for index, name in enumerate(layouts.classes)
    ]
    annotation_chunks = (
        _build_annotations(corpus, slice(start, start + BOXES_PER_CHUNK))
        for start in range(0, len(layouts.labels), BOXES_PER_CHUNK)
    )
    return EncodedCoco(kind, _encode_body(categories, [images], annotation_chunks))


def merge_coco_files(paths: Sequence[Path], kind: CocoContentType = "labels") -> EncodedCoco:
    """Concatenate files from `encode_coco` that have the same classes, loading one file at a time."""
    categories = msgspec.json.decode(paths[0].read_bytes(), type=CocoFile[msgspec.Raw]).categories
    image_chunks = _renumber_records(paths, "images")
    return EncodedCoco(kind, _encode_body(categories, image_chunks, _renumber_records(paths, "annotations")))


def get_scores(corpus: Corpus, rows: slice) -> list[float | None]:
    """Return the scores of the boxes `rows`, with None instead of NaN."""
    assert corpus.scores is not None
    return [None if math.isnan(score) else score for score in corpus.scores[rows].tolist()]


def get_rounded_words(corpus: Corpus, rows: slice) -> list[list[Word] | None]:
    assert corpus.words is not None
    return [_round_words(words) if words else words for words in corpus.words[rows]]


def get_sources(corpus: Corpus, rows: slice) -> list[CocoSource | None]:
    assert corpus.sources is not None
    sources = corpus.sources[rows]
    bboxes = xyxy_to_xywh(np.array([source.box if source else (0, 0, 0, 0) for source in sources])).tolist()
    return [
        CocoSource(source.file_name, bbox) if source else None
        for source, bbox in zip(sources, bboxes, strict=True)
    ]


def _round_words(words: list[Word]) -> list[Word]:
    texts, *coordinates = zip(*words, strict=True)
    rounded_coordinates = np.array(coordinates, np.float64).round(COORDINATE_DECIMALS).tolist()
    return list(zip(texts, *rounded_coordinates, strict=True))


def _renumber_records(paths: Sequence[Path], section: str) -> Iterator[list[dict[str, Any]]]:
    """Yield the records in `section` of each file, with ids that continue from the previous file."""
    image_count = 0
    record_count = 0
    for path in paths:
        sections = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
        records: list[Any] = msgspec.json.decode(sections[section], type=list[dict[str, msgspec.Raw]])
        for record_id, record in enumerate(records, record_count + 1):
            record["id"] = record_id
            if "image_id" in record:
                record["image_id"] = image_count + int(bytes(record["image_id"]))
        image_count += len(msgspec.json.decode(sections["images"]))
        record_count += len(records)
        yield records


def _encode_body(
    categories: list[CocoCategory],
    image_chunks: Iterable[list],
    annotation_chunks: Iterable[list],
) -> Iterator[bytes]:
    yield msgspec.json.encode(categories)
    yield b',"images":['
    yield from _encode_array_items(image_chunks)
    yield b'],"annotations":['
    yield from _encode_array_items(annotation_chunks)
    yield b"]"


def _encode_array_items(chunks: Iterable[list]) -> Iterator[bytes]:
    separator = b""
    for records in filter(None, chunks):
        yield separator + msgspec.json.encode(records)[1:-1]  # without the brackets
        separator = b","


def _build_annotations(corpus: Corpus, rows: slice) -> list[CocoAnnotation[tuple[()]]]:
    layouts = corpus.layouts
    xywh = xyxy_to_xywh(layouts.boxes[rows])
    null_column = [None] * len(xywh)
    image_ids = (layouts.box_page_indices[rows] + 1).tolist()
    category_ids = (layouts.labels[rows] + 1).tolist()
    areas = xywh[:, 2:].prod(axis=1).round(COORDINATE_DECIMALS).tolist()
    crowd_flags = [0] * len(xywh) if corpus.crowd is None else corpus.crowd[rows].astype(int).tolist()
    scores = null_column if corpus.scores is None else get_scores(corpus, rows)
    words = null_column if corpus.words is None else get_rounded_words(corpus, rows)
    sources = null_column if corpus.sources is None else get_sources(corpus, rows)
    return [
        CocoAnnotation(
            id=rows.start + index + 1,
            image_id=image_ids[index],
            category_id=category_ids[index],
            bbox=bbox,
            area=areas[index],
            is_crowd=crowd_flags[index],
            segmentation=(),  # CVAT requires the key, and imports a box if it is empty
            score=scores[index],
            words=words[index],
            source=sources[index],
        )
        for index, bbox in enumerate(xywh.tolist())
    ]
