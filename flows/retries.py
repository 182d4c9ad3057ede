"""Which failures are retried, and when."""

import errno
import logging
import time
from collections.abc import Callable

from layoutsynth.formats.file_access import TRANSIENT_ERROR_CODES

logger = logging.getLogger(__name__)

RETRY_DELAYS_SECONDS = [1.0, 5.0, 30.0]
PERMANENT_ERRORS = (PermissionError, FileNotFoundError)
PERMANENT_ERROR_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def is_retryable_task_error(error: object) -> bool:
    """Return whether a retry may succeed, as after the death of a worker or a brief storage failure."""
    if not isinstance(error, OSError) or isinstance(error, PERMANENT_ERRORS):
        return False
    return error.errno not in PERMANENT_ERROR_CODES


def retry_storage_errors[Result](run_steps: Callable[[], Result]) -> Result:
    """Repeat a flow's steps after a transient storage error in any of them. Finished stages are reused."""
    for delay_seconds in RETRY_DELAYS_SECONDS:
        try:
            return run_steps()
        except OSError as error:
            if error.errno not in TRANSIENT_ERROR_CODES:
                raise
            logger.warning("Resuming in %.0f s after a storage error: %s", delay_seconds, error)
            time.sleep(delay_seconds)
    return run_steps()
