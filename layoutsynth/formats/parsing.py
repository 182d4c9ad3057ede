"""Parsing of text, JSON and XML annotation files. Error messages name the file and the location."""

import codecs
import gzip
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import msgspec
import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from layoutsynth.errors import InputError
from layoutsynth.formats.file_access import translate_read_errors
from layoutsynth.formats.limits import MAX_COMPRESSION_RATIO, MIN_DECOMPRESSION_LIMIT_BYTES
from layoutsynth.formats.raw_dataset import BoxXYXY
from layoutsynth.formats.repair_kinds import RepairKind

READ_CHUNK_BYTES = 1024 * 1024


def is_gzip_path(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_decompressed(path: Path) -> BufferedIOBase:
    return gzip.open(path) if is_gzip_path(path) else path.open("rb")


def read_lines(path: Path, strip_characters: str | None = None) -> list[str]:
    try:
        return [line.strip(strip_characters) for line in path.read_text("utf-8-sig").split("\n")]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}); save it as UTF-8") from None


def parse_floats(texts: Iterable[str | None], location: str) -> list[float]:
    try:
        return [float(text or "") for text in texts]
    except ValueError as error:
        raise InputError(f"{location}: expected numbers; {error}") from None


def polygon_to_box(xs: Sequence[float], ys: Sequence[float], location: str) -> BoxXYXY:
    """Return the bounding box of the polygon with the vertex coordinates `xs` and `ys`."""
    if not xs or len(xs) != len(ys):
        raise InputError(f"{location}: expected polygon vertices, found {len(xs)} x and {len(ys)} y values")
    if not np.isfinite(sum(xs) + sum(ys)):  # `min` and `max` can ignore a NaN
        raise InputError(f"{location}: the polygon contains NaN or infinity; correct or remove it")
    return min(xs), min(ys), max(xs), max(ys)


def read_json_bytes(path: Path, repairs: Counter[str]) -> bytes:
    """Return the decompressed content of `path`. A byte order mark is removed and counted in `repairs`."""
    with translate_read_errors(path), _translate_memory_error(path):
        data = _decompress_file(path) if is_gzip_path(path) else path.read_bytes()
    if data.startswith(codecs.BOM_UTF8):
        repairs[RepairKind.BYTE_ORDER_MARKS] += 1
    return data.removeprefix(codecs.BOM_UTF8)


def _decompress_file(path: Path) -> bytes:
    max_byte_count = max(MIN_DECOMPRESSION_LIMIT_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size)
    buffer = BytesIO()
    with gzip.open(path) as stream:
        while chunk := stream.read(READ_CHUNK_BYTES):
            buffer.write(chunk)
            if buffer.tell() > max_byte_count:
                raise InputError(
                    f"{path} expands to more than {MAX_COMPRESSION_RATIO} times its size, which exceeds the "
                    "limit; if it is a valid dataset, decompress it first"
                )
    return buffer.getvalue()


@contextmanager
def _translate_memory_error(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{path} is too large for the available memory") from None


def parse_json(data: bytes, path: Path, **decoder_options: Any) -> Any:
    """Parse with the standard library, which is slower than msgspec but accepts NaN and reports lines."""
    try:
        with _translate_memory_error(path):
            return json.loads(data, **decoder_options)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def read_json(path: Path, repairs: Counter[str], **decoder_options: Any) -> Any:
    return parse_json(read_json_bytes(path, repairs), path, **decoder_options)


def convert_to_schema(value: Any, schema: Any, path: Path, schema_title: str) -> Any:
    """Validate the parsed `value` against the type `schema`. Numeric strings are converted to numbers."""
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not {schema_title} as expected: {error}") from None


def parse_page_metadata(tags: Iterable[Any], fields: Iterable[Any]) -> dict[str, list[Any]]:
    """Return the `PAGE_FIELDS` from per-page values, which other tools may have written with any type."""
    return {"tags": list(map(_parse_page_tags, tags)), "fields": list(map(parse_page_fields, fields))}


def parse_page_fields(value: Any) -> dict[str, str] | None:
    """Return the string and number entries of a JSON object, or None if `value` is not an object."""
    if not isinstance(value, dict):
        return None
    return {name: str(entry) for name, entry in value.items() if isinstance(entry, str | int | float)}


def _parse_page_tags(value: Any) -> list[str] | None:
    tags = value if isinstance(value, list) else [value]
    return [str(tag) for tag in tags if isinstance(tag, str | int)] or None


def parse_xml(path: Path, root_tag: str) -> Element:
    """Return the root element, with namespaces removed from all tags. Entity declarations are rejected."""
    try:
        root = ElementTree.parse(path).getroot()
    except DefusedXmlException:
        raise InputError(f"{path} declares XML entities, which are not supported; remove them") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != root_tag:
        raise InputError(f"{path}: expected <{root_tag}>, found <{root.tag}>; move the file elsewhere")
    return root


def get_xml_text(element: Element, xpath: str) -> str:
    return (element.findtext(xpath) or "").strip()


def parse_xml_size(root: Element, path: Path) -> tuple[float, float]:
    """Return the values of `<size><width/><height/></size>`, with 0 for a missing one."""
    texts = [get_xml_text(root, xpath) or "0" for xpath in ("size/width", "size/height")]
    width, height = parse_floats(texts, f"{path}, size")
    return width, height
