"""The stored Parquet schema, which follows the layout datasets on the Hugging Face Hub."""

import pyarrow as pa

BOX_TYPE = pa.list_(pa.float64())
IMAGE_TYPE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
# The value type of each list in the `objects` column.
OBJECT_FIELD_TYPES = {
    "bbox": BOX_TYPE,
    "category": pa.int64(),
    "area": pa.float64(),
    "iscrowd": pa.bool_(),
    "score": pa.float64(),
    "words": pa.list_(pa.struct([("text", pa.string()), ("box", BOX_TYPE)])),
    "source": pa.struct([("file_name", pa.string()), ("bbox", BOX_TYPE)]),
}
REQUIRED_OBJECT_FIELDS = ("bbox", "category", "area", "iscrowd")
# Maps each optional JSON-encoded column to its entry in `PAGE_FIELDS`.
PAGE_FIELD_BY_COLUMN = {"tags": "tags", "fields": "fields"}
