"""The entries of the command registry."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel


@dataclass(frozen=True)
class Command[OptionsT: BaseModel]:
    """A command. The fields of `options_type` are its options, and the docstring of `run` is its help."""

    name: str
    options_type: type[OptionsT]
    run: Callable[[OptionsT], None]

    @property
    def description(self) -> str:
        return inspect.getdoc(self.run) or ""


@dataclass(frozen=True)
class CommandGroup:
    name: str
    description: str
    commands: Sequence["Command | CommandGroup"]

    def walk(self) -> Iterator[tuple[str, Command]]:
        """Yield every command in the group, with its name relative to the group, such as `lm run`."""
        for entry in self.commands:
            if isinstance(entry, Command):
                yield entry.name, entry
            else:
                yield from ((f"{entry.name} {name}", command) for name, command in entry.walk())
