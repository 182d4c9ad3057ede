"""Expected failures. The command line prints their message without a traceback."""


class InputError(Exception):
    """Data, settings or paths are invalid. The message names the value, its location and the remedy."""


class GateFailedError(Exception):
    """Generated layouts failed the gate, and the run was configured to stop."""


class WorkerDiedError(OSError):
    """A worker process was killed. The failure is transient: the task may succeed in a new process."""
