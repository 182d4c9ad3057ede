"""Reading of a Parquet shard, in any of the schemas that layout datasets use."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from layoutsynth.core.corpus import PageImage
from layoutsynth.errors import InputError
from layoutsynth.formats.box_fields import build_box_fields
from layoutsynth.formats.datasets.coco.bbox import reject_corner_coordinates, xywh_to_xyxy
from layoutsynth.formats.datasets.coco.schema import parse_crop_source
from layoutsynth.formats.datasets.parquet.images import ParquetImage
from layoutsynth.formats.datasets.parquet.schema import OBJECT_FIELD_TYPES, PAGE_FIELD_BY_COLUMN
from layoutsynth.formats.file_access import translate_read_errors
from layoutsynth.formats.parsing import (
    parse_page_metadata,
)
from layoutsynth.formats.raw_dataset import (
    KnownDatasetHint,
    RawDataset,
)
from layoutsynth.formats.split_names import infer_split, parse_declared_splits

PUBLAYNET_CLASSES = ("text", "title", "list", "table", "figure")
DOCLAYNET_CLASSES = (
    "Caption", "Footnote", "Formula", "List-item", "Page-footer", "Page-header", "Picture", "Section-header",
    "Table", "Text", "Title",
)  # fmt: skip
PAGE_COLUMNS = (
    "image.path",
    "file_name",
    "width",
    "height",
    "document",
    "split",
    "metadata",
    *PAGE_FIELD_BY_COLUMN,
)
BOX_COLUMNS = ("objects", "annotations", "bboxes")
CLASS_FIELDS = ("category.name", "category", "categories", "category_id", "label", "labels")
LARGE_FIELDS = ("words", "source")
UNNAMED_FIELD = ""  # stands for a box column that is itself a list of structs


def read_shard(path: Path, include_words: bool) -> RawDataset:
    with translate_read_errors(path, pa.ArrowException), pq.ParquetFile(path) as parquet_file:
        return _read_file(parquet_file, path, include_words)


def _read_file(parquet_file: pq.ParquetFile, path: Path, include_words: bool) -> RawDataset:
    table = parquet_file.read(_select_columns(parquet_file.schema_arrow, include_words))
    flat_table = table.flatten()
    page_count = parquet_file.metadata.num_rows

    def get_page_column(*names: str) -> list[Any]:
        for name in names:
            if name in flat_table.column_names:
                return flat_table[name].to_pylist()
        return [None] * page_count

    def get_text_column(*names: str) -> list[str | None]:
        return [None if value is None else str(value) for value in get_page_column(*names)]

    box_column = next((name for name in BOX_COLUMNS if name in table.column_names), None)
    if box_column is None:
        raise InputError(f"{path}: expected a column named objects, annotations or bboxes, found none")
    fields, box_page_indices = _flatten_box_column(table, box_column, path)
    class_field = next((name for name in CLASS_FIELDS if name in fields), None)
    if "bbox" not in fields or class_field is None:
        raise InputError(f"{path}: expected a bbox and a category for each box, found {list(fields)}")

    def describe_annotation(box_index: int) -> str:
        return f"{path}, row {box_page_indices[box_index]}"

    class_values = fields[class_field]
    xywh = _read_boxes(fields["bbox"], class_values, describe_annotation)
    has_class_ids = pa.types.is_integer(class_values.type)
    declared_classes = (
        _read_class_names(parquet_file.schema_arrow, box_column, class_field) if has_class_ids else None
    )
    classes, labels = _read_labels(class_values, declared_classes, describe_annotation)

    images = _list_images(parquet_file, path, table)
    widths = get_page_column("width", "metadata.coco_width")
    heights = get_page_column("height", "metadata.coco_height")
    sizes = np.nan_to_num(np.array([widths, heights], np.float64).T)
    for page_index, image in enumerate(images or ()):
        if isinstance(image, ParquetImage) and not sizes[page_index].all():
            sizes[page_index] = image.read_header().size
    reject_corner_coordinates(xywh, sizes[box_page_indices], describe_annotation)

    file_names = get_text_column("file_name", "image.path")
    split_values = get_text_column("split")
    has_splits = any(infer_split([value or ""]) for value in set(split_values))  # it may have another meaning
    dataset_hint = None
    if has_class_ids and not declared_classes:
        dataset_hint = _build_dataset_hint(box_column, file_names, flat_table.column_names)
    return RawDataset(
        file_names=[name or f"{path.stem}-{row_index:05}.jpg" for row_index, name in enumerate(file_names)],
        annotation_files=[path] * page_count,
        sizes=sizes,
        boxes=xywh_to_xyxy(xywh),
        box_page_indices=box_page_indices,
        labels=labels,
        classes=classes,
        describe_annotation=describe_annotation,
        dataset_hint=dataset_hint,
        documents=get_text_column("document", "metadata.original_filename", "metadata.doc_name"),
        splits=parse_declared_splits(split_values, path) if has_splits else None,
        images=images,
        page_fields=parse_page_metadata(
            tags=map(_decode_json_cell, get_page_column("tags")),
            fields=map(_decode_json_cell, get_page_column("fields")),
        ),
        box_fields=_read_box_fields(fields),
    )


def _select_columns(schema: pa.Schema, include_words: bool) -> list[str]:
    columns = [*PAGE_COLUMNS, *BOX_COLUMNS, "category_id"]
    has_object_struct = "objects" in schema.names and pa.types.is_struct(schema.field("objects").type)
    if has_object_struct and not include_words:
        columns.remove("objects")
        columns += [
            f"objects.{name}" for name in (*OBJECT_FIELD_TYPES, *CLASS_FIELDS) if name not in LARGE_FIELDS
        ]
    return columns


def _flatten_box_column(
    table: pa.Table, box_column: str, path: Path
) -> tuple[dict[str, pa.Array], np.ndarray]:
    """Return each box field with one row per box, and the page index of each box."""
    column = table[box_column].combine_chunks()
    if box_column == "bboxes":
        arrays = {"bbox": column}
        if "category_id" in table.column_names:
            arrays["category_id"] = table["category_id"].combine_chunks()
    elif pa.types.is_struct(column.type):
        arrays = _get_struct_fields(column)
    else:
        arrays = {UNNAMED_FIELD: column}
    known_fields = {UNNAMED_FIELD, *OBJECT_FIELD_TYPES, *CLASS_FIELDS}
    lists = {
        name: array
        for name, array in arrays.items()
        if name in known_fields and hasattr(array, "value_lengths")
    }
    if not lists:
        raise InputError(f"{path}: expected lists of boxes in {box_column}, found {column.type}")
    lengths = np.array([array.value_lengths().fill_null(0).to_numpy() for array in lists.values()])
    is_inconsistent = (lengths != lengths[0]).any(axis=0)
    if is_inconsistent.any():
        raise InputError(f"{path}, row {is_inconsistent.argmax()}: the lists {list(lists)} differ in length")
    fields = {name: array.flatten() for name, array in lists.items()}
    for name, prefix in ((UNNAMED_FIELD, ""), ("category", "category.")):
        if name in fields and pa.types.is_struct(fields[name].type):
            fields |= _get_struct_fields(fields.pop(name), prefix)
    return fields, np.repeat(np.arange(len(table)), lengths[0])


def _get_struct_fields(structs: pa.StructArray, prefix: str = "") -> dict[str, pa.Array]:
    return {prefix + field.name: array for field, array in zip(structs.type, structs.flatten(), strict=True)}


def _read_boxes(
    bboxes: pa.Array, class_values: pa.Array, describe_annotation: Callable[[int], str]
) -> np.ndarray:
    has_four_values = pc.equal(pc.list_value_length(bboxes), 4)
    is_complete = (
        pc.and_(has_four_values, class_values.is_valid()).fill_null(False).to_numpy(zero_copy_only=False)
    )
    if not is_complete.all():
        raise InputError(
            f"{describe_annotation(is_complete.argmin())}: expected a class and a bbox of 4 numbers per box"
        )
    return bboxes.flatten().cast(pa.float64()).to_numpy(zero_copy_only=False).reshape(-1, 4)


def _read_labels(
    class_values: pa.Array, declared_classes: list[str] | None, describe_annotation: Callable[[int], str]
) -> tuple[list[str], np.ndarray]:
    values = class_values.to_numpy(zero_copy_only=False)
    if not declared_classes:
        unique_values, labels = np.unique(values, return_inverse=True)
        return list(map(str, unique_values)), labels
    labels = values.astype(np.int64)
    is_out_of_range = (labels < 0) | (labels >= len(declared_classes))
    if is_out_of_range.any():
        box_index = int(is_out_of_range.argmax())
        raise InputError(
            f"{describe_annotation(box_index)}: the class {labels[box_index]} is not among {declared_classes}"
        )
    return declared_classes, labels


def _read_class_names(schema: pa.Schema, box_column: str, class_field: str) -> list[str] | None:
    """Return the `ClassLabel` names that the `datasets` library stored in the schema metadata."""
    keys = class_field.split(".")
    if box_column != "bboxes":
        keys.insert(0, box_column)
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for key in keys:
            feature = feature[key]
            while isinstance(feature, list) or "feature" in feature:
                feature = feature[0] if isinstance(feature, list) else feature["feature"]
        return [str(name) for name in feature["names"]]
    except (KeyError, IndexError, TypeError, ValueError):
        return None


def _read_box_fields(fields: dict[str, pa.Array]) -> dict[str, np.ndarray]:
    def get_values(name: str) -> list[Any]:
        if name not in fields:
            return []
        # Other datasets use `words` and `source` with other types and meanings.
        if name in LARGE_FIELDS and fields[name].type != OBJECT_FIELD_TYPES[name]:
            return []
        return fields[name].to_pylist()

    return build_box_fields(
        crowd=get_values("iscrowd"),
        scores=get_values("score"),
        words=[
            None if words is None else [(word["text"], *word["box"]) for word in words]
            for words in get_values("words")
        ],
        sources=[
            parse_crop_source(source["file_name"], source["bbox"]) if source else None
            for source in get_values("source")
        ],
    )


def _build_dataset_hint(box_column: str, file_names: list[Any], column_names: list[str]) -> KnownDatasetHint:
    if box_column == "annotations":
        has_pubmed_names = any(str(name).startswith("PMC") for name in file_names)
        return KnownDatasetHint("PubLayNet", PUBLAYNET_CLASSES, has_signature=has_pubmed_names)
    if box_column == "bboxes":
        return KnownDatasetHint(
            "DocLayNet", DOCLAYNET_CLASSES, has_signature="metadata.coco_width" in column_names
        )
    return KnownDatasetHint()


def _decode_json_cell(cell: Any) -> Any:
    """Decode tags and fields that layoutsynth wrote as JSON. Values of other datasets pass through."""
    with suppress(ValueError, TypeError):
        return json.loads(cell)
    return cell


def _list_images(parquet_file: pq.ParquetFile, path: Path, table: pa.Table) -> list[PageImage | None] | None:
    """Return the embedded images, or None if there are none and image files must be resolved instead."""
    schema = parquet_file.schema
    column_paths = [schema.column(index).path for index in range(len(schema))]
    column_index = next(
        (column_paths.index(name) for name in ("image.bytes", "image") if name in column_paths), None
    )
    if column_index is None or schema.column(column_index).logical_type.type == "STRING":
        return None
    images: list[PageImage | None] = []
    for group_index in range(parquet_file.num_row_groups):
        row_group = parquet_file.metadata.row_group(group_index)
        statistics = row_group.column(column_index).statistics
        if statistics is not None and statistics.null_count == row_group.num_rows:
            images += [None] * row_group.num_rows
        else:
            images += [ParquetImage(path, group_index, row_index) for row_index in range(row_group.num_rows)]
    if "image" in table.column_names:
        for row_index in np.flatnonzero(table["image"].is_null().to_numpy()):
            images[row_index] = None
    return images if any(images) else None
