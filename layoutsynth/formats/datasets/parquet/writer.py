"""Writing of Parquet shards with embedded images, which the `datasets` library can load."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from layoutsynth.core.corpus import Corpus
from layoutsynth.formats.datasets.coco.bbox import xyxy_to_xywh
from layoutsynth.formats.datasets.coco.writer import get_rounded_words, get_scores, get_sources
from layoutsynth.formats.datasets.parquet.schema import (
    IMAGE_TYPE,
    OBJECT_FIELD_TYPES,
    PAGE_FIELD_BY_COLUMN,
    REQUIRED_OBJECT_FIELDS,
)
from layoutsynth.formats.images.export import encode_page, flatten_file_names
from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.storage.atomic_write import atomic_output_file
from layoutsynth.storage.sharding import split_into_ranges

PAGES_PER_SHARD = 500
PAGES_PER_ROW_GROUP = 10  # small, because reading one image loads its entire row group


def write_shards(splits: Mapping[str, Corpus], output_directory: Path) -> None:
    # `datasets` requires the same schema for all splits.
    optional_columns = _list_optional_columns(Corpus.concatenate(list(splits.values())))
    for split, corpus in splits.items():
        corpus = replace(corpus, file_names=flatten_file_names(corpus.file_names, set()))
        shards = split_into_ranges(len(corpus), PAGES_PER_SHARD)
        with create_progress_bar("Writing Parquet", len(corpus), "pages") as progress_bar:
            for shard_index, page_indices in enumerate(shards):
                path = get_shard_path(output_directory, split, shard_index, len(shards))
                write_shard(corpus.take(page_indices), path, optional_columns)
                progress_bar.update(len(page_indices))


def get_shard_path(output_directory: Path, split: str, shard_index: int, shard_count: int) -> Path:
    hub_split = "validation" if split == "val" else split
    return output_directory / "data" / f"{hub_split}-{shard_index:05}-of-{shard_count:05}.parquet"


def write_shard(corpus: Corpus, path: Path, optional_columns: Sequence[str]) -> None:
    """Write one shard. `optional_columns` is a subset of score, words, source, tags and fields."""
    schema = _build_schema(corpus.layouts.classes, optional_columns)
    with (
        atomic_output_file(path) as temporary_path,
        pq.ParquetWriter(temporary_path, schema, use_dictionary=False) as writer,
    ):
        for page_indices in split_into_ranges(len(corpus), PAGES_PER_ROW_GROUP):
            rows = [_build_row(corpus, page_index, schema) for page_index in page_indices]
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _list_optional_columns(corpus: Corpus) -> list[str]:
    box_columns = {"score": corpus.scores, "words": corpus.words, "source": corpus.sources}
    page_columns = {"tags": corpus.tags, "fields": corpus.fields}
    columns = [name for name, values in box_columns.items() if values is not None]
    return columns + [name for name, values in page_columns.items() if values]


def _build_schema(classes: Sequence[str], optional_columns: Sequence[str]) -> pa.Schema:
    object_fields = [
        *REQUIRED_OBJECT_FIELDS,
        *(name for name in optional_columns if name in OBJECT_FIELD_TYPES),
    ]
    schema = pa.schema(
        [
            ("image", IMAGE_TYPE),
            ("file_name", pa.string()),
            ("width", pa.int32()),
            ("height", pa.int32()),
            ("document", pa.string()),
            ("objects", pa.struct([(name, pa.list_(OBJECT_FIELD_TYPES[name])) for name in object_fields])),
            *((name, pa.string()) for name in optional_columns if name in PAGE_FIELD_BY_COLUMN),
        ]
    )
    features = {field.name: _describe_feature(field.type) for field in schema}
    features["image"] = {"_type": "Image"}
    features["objects"]["category"] = [{"_type": "ClassLabel", "names": classes}]
    return schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def _describe_feature(data_type: pa.DataType) -> Any:
    """Return the description of `data_type` in the metadata format of `datasets`."""
    if pa.types.is_struct(data_type):
        return {field.name: _describe_feature(field.type) for field in data_type}
    if pa.types.is_list(data_type):
        return [_describe_feature(data_type.value_type)]
    return {"_type": "Value", "dtype": "float64" if pa.types.is_float64(data_type) else str(data_type)}


def _build_row(corpus: Corpus, page_index: int, schema: pa.Schema) -> dict[str, Any]:
    width, height = corpus.layouts.sizes[page_index].tolist()
    row: dict[str, Any] = {
        "file_name": corpus.file_names[page_index],
        "width": width,
        "height": height,
        "document": corpus.documents[page_index],
        "objects": _build_objects(corpus, corpus.layouts.get_box_slice(page_index), schema),
    }
    for column, page_field in PAGE_FIELD_BY_COLUMN.items():
        if column in schema.names:
            row[column] = json.dumps(corpus.get_page_field(page_field)[page_index])
    if corpus.images[page_index] is not None:
        file_name, data = encode_page(corpus, page_index, row["file_name"])
        row["file_name"] = file_name
        row["image"] = {"bytes": data, "path": file_name}
    return row


def _build_objects(corpus: Corpus, rows: slice, schema: pa.Schema) -> dict[str, list[Any]]:
    xywh = xyxy_to_xywh(corpus.layouts.boxes[rows])
    objects: dict[str, list[Any]] = {field.name: [None] * len(xywh) for field in schema.field("objects").type}
    objects["bbox"] = xywh.tolist()
    objects["category"] = corpus.layouts.labels[rows].tolist()
    objects["area"] = xywh[:, 2:].prod(axis=1).tolist()
    objects["iscrowd"] = [False] * len(xywh) if corpus.crowd is None else corpus.crowd[rows].tolist()
    if corpus.scores is not None:
        objects["score"] = get_scores(corpus, rows)
    if corpus.words is not None:
        objects["words"] = [
            None if words is None else [{"text": text, "box": box} for text, *box in words]
            for words in get_rounded_words(corpus, rows)
        ]
    if corpus.sources is not None:
        objects["source"] = [
            {"file_name": source.file_name, "bbox": source.bbox} if source else None
            for source in get_sources(corpus, rows)
        ]
    return objects
