"""The command-line syntax of a model's fields, derived from their annotations."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from types import UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from layoutsynth.cli.options.class_mapping import ClassMappingOptions
from layoutsynth.core.options import Option, PathRole


@dataclass(frozen=True, kw_only=True)
class OptionSpec:
    """One field of an options model.

    Attributes:
        parameter_name: The name in the Python API. For `--rename`, it is that of the class mapping.
        parent_help_group: The `title` of the field that holds this field's model.
    """

    field_name: str
    field: FieldInfo
    parameter_name: str
    parent_help_group: str | None

    @cached_property
    def syntax(self) -> Option:
        return self._find_marker(Option) or Option()

    @property
    def path_role(self) -> PathRole | None:
        return self._find_marker(PathRole)

    @cached_property
    def value_type(self) -> Any:
        """The annotation without `Annotated` and without `| None`."""
        return _unwrap_annotation(self.field.annotation)

    @property
    def container_type(self) -> type | None:
        origin = get_origin(self.value_type)
        return origin if origin in (list, tuple, dict) else None

    @property
    def nested_model(self) -> type[BaseModel] | None:
        """The model whose options replace this field on the command line."""
        if self.syntax.class_mapping:
            return ClassMappingOptions
        is_model = isinstance(self.value_type, type) and issubclass(self.value_type, BaseModel)
        return self.value_type if is_model else None

    @property
    def is_switch(self) -> bool:
        return self.value_type is bool

    @property
    def is_required(self) -> bool:
        return self.field.is_required()

    @property
    def default(self) -> Any:
        return None if self.is_required else self.field.get_default(call_default_factory=True)

    @property
    def name(self) -> str:
        """The flag, or the placeholder of a positional argument."""
        if self.syntax.positional:
            return self.metavar
        prefix = "--no-" if self.default is True else "--"
        return self.syntax.flag or prefix + self.field_name.replace("_", "-")

    @property
    def metavar(self) -> str:
        if self.choices:
            return "{" + ",".join(self.choices) + "}"
        return self.syntax.metavar or self.field_name.upper()

    @property
    def choices(self) -> list[str] | None:
        item_type = get_args(self.value_type)[0] if self.container_type else self.value_type
        item_type = _unwrap_annotation(item_type)
        if get_origin(item_type) is Literal:
            return list(get_args(item_type))
        if isinstance(item_type, type) and issubclass(item_type, Enum):
            return [member.value for member in item_type]
        return None

    @property
    def help_group(self) -> str | None:
        return self.syntax.help_group or self.parent_help_group

    @property
    def description(self) -> str:
        description = self.field.description or ""
        if self.default is True:  # The flag negates the field's imperative description.
            return f"Do not {description[:1].lower()}{description[1:]}"
        return description

    def format_default(self) -> str:
        """Return the default as it is typed on the command line, or "" if there is none to show."""
        if self.is_switch or self.default is None:
            return ""
        if self.container_type:
            return " ".join(map(str, self.default))
        return f"{self.default:g}" if isinstance(self.default, float) else str(self.default)

    def list_nested_fields(self) -> list["OptionSpec"]:
        assert self.nested_model
        parameter_name = self.field_name if self.syntax.class_mapping else None
        return list_fields(self.nested_model, self.field.title or self.help_group, parameter_name)

    def _find_marker[Marker](self, marker_type: type[Marker]) -> Marker | None:
        """Return the outermost marker of `marker_type`, so that a field can override that of an alias."""
        markers = [*reversed(self.field.metadata), *_iterate_metadata(self.field.annotation)]
        return next((marker for marker in markers if isinstance(marker, marker_type)), None)


def list_fields(
    model_type: type[BaseModel], help_group: str | None = None, parameter_name: str | None = None
) -> list[OptionSpec]:
    return [
        OptionSpec(
            field_name=name, field=field, parameter_name=parameter_name or name, parent_help_group=help_group
        )
        for name, field in model_type.model_fields.items()
    ]


def list_options(model_type: type[BaseModel]) -> list[OptionSpec]:
    """Return the options of `model_type` and its nested models: required ones first, grouped ones last."""
    options = _flatten_fields(list_fields(model_type))
    return sorted(
        options, key=lambda spec: (not spec.syntax.positional, not spec.is_required, bool(spec.help_group))
    )


def _flatten_fields(specs: list[OptionSpec]) -> Iterator[OptionSpec]:
    for spec in specs:
        if spec.nested_model:
            yield from _flatten_fields(spec.list_nested_fields())
        else:
            yield spec


def _unwrap_annotation(annotation: Any) -> Any:
    if isinstance(annotation, TypeAliasType):
        return _unwrap_annotation(annotation.__value__)
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _unwrap_annotation(get_args(annotation)[0])
    return annotation


def _iterate_metadata(annotation: Any) -> Iterator[object]:
    if isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    if get_origin(annotation) is Annotated:
        yield from reversed(annotation.__metadata__)
    for argument in get_args(annotation):
        yield from _iterate_metadata(argument)
