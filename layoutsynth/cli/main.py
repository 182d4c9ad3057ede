"""Run one command, and convert its outcome to an exit status."""

import atexit
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack

from layoutsynth.cli.exit_status import ExitStatus
from layoutsynth.cli.flag_hints import FlagHintFormatter, add_flag_hints
from layoutsynth.cli.parser import parse_command_line
from layoutsynth.cli.path_guards import check_output_paths, lock_output_files
from layoutsynth.errors import GateFailedError, InputError
from layoutsynth.runtime.gc_tuning import defer_full_gc


def run_cli() -> None:
    """Run `main` as the entry point of a process."""
    final_callbacks = ExitStack()
    atexit.register(final_callbacks.close)  # It runs after the handlers that libraries register later.
    _handle_termination_as_interrupt()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with defer_full_gc():
        exit_status = main()
    final_callbacks.callback(_exit_without_teardown, exit_status)
    sys.exit(exit_status)


def main(argv: Sequence[str] | None = None) -> int:
    command, options = parse_command_line(argv)
    _configure_logging(FlagHintFormatter(command.options_type))

    def print_error(error: Exception) -> None:
        print(f"layoutsynth: {add_flag_hints(str(error), command.options_type)}", file=sys.stderr)

    try:
        check_output_paths(options)
        with lock_output_files(options):
            command.run(options)
    except (InputError, OSError) as error:
        print_error(error)
        return ExitStatus.BAD_INPUT
    except GateFailedError as error:
        print_error(error)
        return ExitStatus.GATE_FAILED
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    return ExitStatus.SUCCESS


def _exit_without_teardown(exit_status: int) -> None:
    """Skip the destruction of modules, which takes two seconds with torch.

    `gc.freeze` would shorten it too, but extensions such as triton then report their objects as leaked.
    """
    logging.shutdown()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_status)


def _handle_termination_as_interrupt() -> None:
    """Raise `KeyboardInterrupt` on SIGTERM and SIGHUP too, so that workers and servers are stopped."""
    signal_numbers = [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGTERM, signal.SIGHUP]
    for signal_number in signal_numbers:
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(signal_number, signal.default_int_handler)


def _configure_logging(formatter: logging.Formatter) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logger = logging.getLogger("layoutsynth")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
