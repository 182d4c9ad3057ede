"""Kill a command repeatedly at random times, and compare its final output with that of an uninterrupted run.

python benchmarks/interruptions.py --kills 20 --within 12 run DATA --pages 600 --steps 40
"""

import argparse
import itertools
import random
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))  # The tests are not an installed package.

from tests.support.interruptions import (
    LOCK_FILE_NAME,
    Interruption,
    interrupt_command,
    read_output_files,
    run_to_completion,
)

# A flow retries the task of a killed worker, so that interruption would not stop the command.
INTERRUPTIONS = (Interruption.CTRL_C, Interruption.KILL_ALL, Interruption.KILL_PARENT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=20, help="number of interruptions")
    parser.add_argument("--within", type=float, default=12, help="maximum delay of each, in seconds")
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="one that writes a directory, without --out"
    )
    arguments = parser.parse_args()
    # A background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with TemporaryDirectory() as directory:
        compare_outputs(arguments.command, arguments.kills, arguments.within, Path(directory))


def compare_outputs(command: list[str], total_kill_count: int, max_delay_seconds: float, root: Path) -> None:
    rng = random.Random(0)
    expected_files = run_to_completion(command, root / "uninterrupted")
    kill_count = 0
    for run_index in itertools.count():
        output_directory = root / f"interrupted-{run_index}"
        while kill_count < total_kill_count:
            exit_status = interrupt_command(
                [*command, "--out", output_directory],
                output_directory / LOCK_FILE_NAME,
                rng.uniform(0, max_delay_seconds),
                INTERRUPTIONS[kill_count % len(INTERRUPTIONS)],
            )
            if exit_status == 0:
                files = read_output_files(output_directory)
                break
            kill_count += 1
        else:
            files = run_to_completion(command, output_directory)
        print(f"Finished after {kill_count} kills; identical files: {files == expected_files}")
        if kill_count == total_kill_count:
            return


if __name__ == "__main__":
    main()
