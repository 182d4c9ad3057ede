"""Replacement of COCO output files. A checksum distinguishes an unmodified output from a corrected one."""

import gzip
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from layoutsynth.errors import InputError
from layoutsynth.formats.file_access import translate_read_errors
from layoutsynth.formats.parsing import READ_CHUNK_BYTES, is_gzip_path, open_decompressed
from layoutsynth.storage.atomic_write import atomic_output_file, check_output_file, fsync_file, is_stream

type CocoContentType = Literal["labels", "layouts", "detections", "words"]

# Earlier outputs are identified by their first bytes, so these must not change.
HEADER_TEMPLATE = b'{"info":{"description":"%b written by layoutsynth"},"licenses":[],"categories":'
HEADER_TITLES: dict[CocoContentType, bytes] = {
    "labels": b"Labels",
    "layouts": b"Layouts",
    "detections": b"Detections",
    "words": b"Words",
}
TRAILER_TEMPLATE = b',"layoutsynth_sha256":"%b"}\n'  # the hash of all uncompressed bytes before it
TRAILER_BYTE_COUNT = len(TRAILER_TEMPLATE % hashlib.sha256().hexdigest().encode())


@dataclass(frozen=True)
class EncodedCoco:
    """The chunks of a COCO file, which can be iterated once."""

    kind: CocoContentType
    body_chunks: Iterable[bytes]  # everything between the header and the trailer

    def __iter__(self) -> Iterator[bytes]:
        header = _build_header(self.kind)
        digest = hashlib.sha256(header)
        yield header
        for chunk in self.body_chunks:
            digest.update(chunk)
            yield chunk
        yield TRAILER_TEMPLATE % digest.hexdigest().encode()


def check_coco_output(path: Path, kind: CocoContentType) -> None:
    """Raise `InputError` unless `path` is absent, empty, or an unmodified output of the same `kind`."""
    check_output_file(path)
    if not path.is_file() or not path.stat().st_size:
        return
    header = _build_header(kind)
    with translate_read_errors(path), open_decompressed(path) as stream:
        if stream.read(len(header)) != header:
            raise InputError(
                f"{path} was not written by layoutsynth as {kind}, and would be overwritten; "
                "choose another file"
            )
        digest = hashlib.sha256(header)
        tail = b""
        while chunk := stream.read(READ_CHUNK_BYTES):
            tail += chunk
            digest.update(tail[:-TRAILER_BYTE_COUNT])
            tail = tail[-TRAILER_BYTE_COUNT:]
    if tail != TRAILER_TEMPLATE % digest.hexdigest().encode():
        raise InputError(
            f"{path} was modified after layoutsynth wrote it, or is from release 0.1.0 and has no checksum, "
            "and would be overwritten; delete it, or choose another file"
        )


def save_json(content: EncodedCoco, path: Path) -> None:
    """Write `content` atomically, with deterministic gzip compression if `path` ends in `.gz`.

    Raises:
        InputError: If `check_coco_output` rejects the file that would be replaced.
    """
    with atomic_output_file(path) as temporary_path:
        with temporary_path.open("wb") as stream:
            if is_gzip_path(path):
                with gzip.GzipFile("", "wb", compresslevel=4, fileobj=stream, mtime=0) as gzip_stream:
                    gzip_stream.writelines(content)
            else:
                stream.writelines(content)
        if not is_stream(path):
            fsync_file(temporary_path)  # so that no slow step remains between the check and the replacement
            check_coco_output(path, content.kind)


def _build_header(kind: CocoContentType) -> bytes:
    return HEADER_TEMPLATE % HEADER_TITLES[kind]
