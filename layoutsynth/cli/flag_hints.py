"""Translate the parameter names in library messages into the flags of a command."""

import logging
import re
from collections import defaultdict

from pydantic import BaseModel

from layoutsynth.cli.option_specs import list_options

# A word refers to a parameter if it is in backticks, precedes `=` or contains `_`, and is not part of a path.
PARAMETER_PATTERN = re.compile(r"(?<![\w/.-])(?:(?<=`)\w+(?=`)|\w+(?==)|\w+_\w+)(?![\w/-]|\.\w)")


def add_flag_hints(message: str, options_type: type[BaseModel]) -> str:
    """Append the flags for the parameters that `message` names, as in `[step_count: --steps]`."""
    flags_by_parameter = defaultdict(list)
    for spec in list_options(options_type):
        flags_by_parameter[spec.parameter_name].append(spec.name)
    names = dict.fromkeys(PARAMETER_PATTERN.findall(message))
    hints = [f"{name}: {', '.join(flags_by_parameter[name])}" for name in names if name in flags_by_parameter]
    return f"{message} [{'; '.join(hints)}]" if hints else message


class FlagHintFormatter(logging.Formatter):
    def __init__(self, options_type: type[BaseModel]) -> None:
        super().__init__()
        self._options_type = options_type

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return add_flag_hints(record.message, self._options_type)
