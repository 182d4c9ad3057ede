"""The exit statuses of every command."""

from enum import IntEnum


class ExitStatus(IntEnum):
    SUCCESS = 0
    INTERNAL_ERROR = 1  # Python's status after an uncaught exception.
    BAD_INPUT = 2
    GATE_FAILED = 3
    INTERRUPTED = 130
