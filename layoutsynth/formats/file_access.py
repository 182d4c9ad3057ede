"""Classification of read errors, and detection of files that change while they are in use."""

import errno
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from layoutsynth.errors import InputError

LFS_POINTER_PREFIX = b"version https://git-lfs"
LFS_POINTER_MESSAGE = "is a Git LFS pointer; run `git lfs pull` to download its content"
# Failures of the storage or the system, which say nothing about the file.
TRANSIENT_ERROR_CODES = {
    errno.EAGAIN, errno.EBUSY, errno.ECONNABORTED, errno.ECONNRESET, errno.EHOSTDOWN, errno.EHOSTUNREACH,
    errno.EIO, errno.EMFILE, errno.ENETDOWN, errno.ENETUNREACH, errno.ENFILE, errno.ENOMEM, errno.ENOTCONN,
    errno.ESTALE, errno.ETIMEDOUT,
}  # fmt: skip


@contextmanager
def translate_read_errors(source: object, *decoder_error_types: type[Exception]) -> Iterator[None]:
    """Raise `InputError` if `source` is missing or corrupt. A transient `OSError` propagates, for a retry."""
    error_types: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, *decoder_error_types)
    try:
        yield
    except error_types as error:
        if isinstance(error, OSError) and error.errno in TRANSIENT_ERROR_CODES:
            error.filename = error.filename or str(source)
            raise
        raise InputError(f"{source} cannot be read: {getattr(error, 'strerror', None) or error}") from None


@dataclass(slots=True)
class FileVersion:
    """The size and modification time of a file at its first use. A pickled copy keeps them."""

    signature: tuple[int, int] | None = None

    def check_unchanged(self, path: Path) -> None:
        """Record the version of `path` on the first call, and raise `InputError` if a later one differs."""
        status = Path(path).stat()
        signature = status.st_size, status.st_mtime_ns
        self.signature = self.signature or signature
        if signature != self.signature:
            raise InputError(
                f"{path} was modified while it was in use; run again when the input no longer changes"
            )
