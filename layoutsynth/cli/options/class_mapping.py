"""The options that rename, merge and drop classes."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from layoutsynth.cli.options.base import Options
from layoutsynth.core.options import Option


def _parse_rule(text: str) -> tuple[str, str]:
    old_name, _, new_name = map(str.strip, text.rpartition("="))
    if not old_name or not new_name:
        raise ValueError("expected OLD=NEW")
    return old_name, new_name


Rule = Annotated[tuple[str, str], BeforeValidator(_parse_rule)]


class ClassMappingOptions(Options):
    rename: Annotated[list[Rule], Option(metavar="OLD=NEW", one_value_per_flag=True)] = Field(
        [], description="Rename a class. Repeatable."
    )
    merge: Annotated[list[Rule], Option(metavar="A,B=NEW", one_value_per_flag=True)] = Field(
        [], description="Merge classes into one. Repeatable."
    )
    drop: Annotated[list[str], Option(metavar="NAME", one_value_per_flag=True)] = Field(
        [], description="Drop the boxes of a class. Repeatable."
    )

    @model_validator(mode="after")
    def check_rules(self) -> Self:
        self.to_mapping()
        return self

    def to_mapping(self) -> dict[str, str | None]:
        """Return the new name for each old class name. None drops the class."""
        merged = [(old.strip(), new) for old_names, new in self.merge for old in old_names.split(",")]
        dropped = [(name, None) for name in self.drop]
        mapping: dict[str, str | None] = {}
        for old_name, new_name in [*self.rename, *merged, *dropped]:
            if mapping.setdefault(old_name, new_name) != new_name:
                raise ValueError(
                    f"--rename, --merge and --drop give conflicting rules for class {old_name!r}; keep one"
                )
        return mapping
