"""`Annotated` markers that describe how a field of a settings model appears on the command line."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Annotated


@dataclass(frozen=True, kw_only=True)
class Option:
    """The command-line syntax of a field, where it differs from `--field-name VALUE`.

    Attributes:
        flag: The flag, such as `--from`. A Boolean field that defaults to True gets `--no-field-name`.
        metavar: The placeholder for the value in help texts.
        positional: Whether the value is given without a flag.
        help_group: The heading under which help texts list the option.
        bare_value: The value when the flag is given alone. On a dictionary, that of a key given alone.
        one_value_per_flag: Whether a list or dictionary takes a single item for each use of the flag.
        key_ends_at_first_equals: Whether, in `KEY=VALUE`, the value may contain `=` instead of the key.
        exclusive_group: Options with the same group name cannot be combined.
        class_mapping: Whether the field is built from `--rename`, `--merge` and `--drop`.
    """

    flag: str | None = None
    metavar: str | None = None
    positional: bool = False
    help_group: str | None = None
    bare_value: float | None = None
    one_value_per_flag: bool = False
    key_ends_at_first_equals: bool = False
    exclusive_group: str | None = None
    class_mapping: bool = False


class PathRole(Enum):
    """How a command uses a path, or each path in a list or among a dictionary's values."""

    INPUT = auto()
    MODEL = auto()  # An input directory, none of whose files may be replaced.
    OUTPUT = auto()


InputPath = Annotated[Path, PathRole.INPUT]
OutputPath = Annotated[Path, PathRole.OUTPUT]
# Strings, because `Path` would alter an `hf://` address, or make `./publaynet` the name of a shipped model.
InputLocation = Annotated[str, PathRole.INPUT]
ModelLocation = Annotated[str, PathRole.MODEL]
