"""Generate an argparse parser from the command registry, and option models from its result."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

import layoutsynth
from layoutsynth.cli.command import Command, CommandGroup
from layoutsynth.cli.commands import ROOT_GROUP
from layoutsynth.cli.option_specs import OptionSpec, list_fields, list_options
from layoutsynth.cli.options.class_mapping import ClassMappingOptions


def parse_command_line(argv: Sequence[str] | None = None) -> tuple[Command, BaseModel]:
    """Return the command that `argv` names, with its validated options.

    Raises:
        SystemExit: After printing help or a usage error.
    """
    arguments = build_parser().parse_args(argv)
    command = arguments.command
    return command, _build_model(command.options_type, list_fields(command.options_type), arguments)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=ROOT_GROUP.name, description=ROOT_GROUP.description)
    parser.add_argument("--version", action="version", version=layoutsynth.__version__)
    _add_commands(parser, ROOT_GROUP)
    return parser


def _add_commands(parser: argparse.ArgumentParser, group: CommandGroup) -> None:
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for entry in group.commands:
        summary = entry.description.partition("\n")[0]
        subparser = subparsers.add_parser(entry.name, help=summary, description=entry.description)
        if isinstance(entry, CommandGroup):
            _add_commands(subparser, entry)
        else:
            _add_options(subparser, list_options(entry.options_type))
            subparser.set_defaults(command=entry, parser=subparser)


def _add_options(parser: argparse.ArgumentParser, specs: list[OptionSpec]) -> None:
    help_groups: dict[str, argparse._ArgumentGroup] = {}
    exclusive_groups: dict[str, argparse._MutuallyExclusiveGroup] = {}
    for spec in specs:
        container: argparse._ActionsContainer = parser
        if title := spec.help_group:
            if title not in help_groups:
                help_groups[title] = parser.add_argument_group(title)
            container = help_groups[title]
        if name := spec.syntax.exclusive_group:
            if name not in exclusive_groups:
                exclusive_groups[name] = container.add_mutually_exclusive_group()
            container = exclusive_groups[name]
        container.add_argument(spec.name, help=_format_help(spec), **_get_argparse_keywords(spec))


def _format_help(spec: OptionSpec) -> str:
    default = spec.format_default()
    text = f"{spec.description} Default: {default}." if default else spec.description
    return text.replace("%", "%%")


def _get_argparse_keywords(spec: OptionSpec) -> dict[str, Any]:
    """Return keywords that make argparse collect strings only. The model has the types and the defaults."""
    if spec.syntax.positional:
        if spec.container_type:
            return {"nargs": "+" if spec.is_required else "*"}
        return {} if spec.is_required else {"nargs": "?"}
    keywords: dict[str, Any] = {"dest": spec.name, "required": spec.is_required}
    if spec.is_switch:
        return keywords | {"action": "store_const", "const": not spec.default}
    keywords |= {"metavar": spec.metavar, "choices": spec.choices}
    if spec.container_type is dict:
        keywords["type"] = partial(_parse_key_value, spec)
    if spec.syntax.one_value_per_flag:
        return keywords | {"action": "append"}
    if spec.container_type is tuple:
        return keywords | {"nargs": "+"}
    if spec.container_type:
        return keywords | {"action": "extend", "nargs": "+"}
    if spec.syntax.bare_value is not None:
        return keywords | {"nargs": "?", "const": spec.syntax.bare_value}
    return keywords


def _parse_key_value(spec: OptionSpec, text: str) -> tuple[str, str | float]:
    key, _, value = text.partition("=") if spec.syntax.key_ends_at_first_equals else text.rpartition("=")
    if not key and spec.syntax.bare_value is not None:
        return text, spec.syntax.bare_value
    if not key or not value:
        raise argparse.ArgumentTypeError(f"expected {spec.metavar}, got {text!r}")
    return key, value


def _build_model[Model: BaseModel](
    model_type: type[Model], specs: list[OptionSpec], arguments: argparse.Namespace
) -> Model:
    values = {spec.field_name: _read_value(spec, arguments) for spec in specs}
    try:
        return model_type.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        detail = error.errors()[0]
        message = detail["msg"].removeprefix("Value error, ")
        if detail["loc"]:
            [name] = (spec.name for spec in specs if spec.field_name == detail["loc"][0])
            message = f"argument {name}: invalid value {detail['input']!r}: {message}"
        parser: argparse.ArgumentParser = arguments.parser
        parser.error(message)


def _read_value(spec: OptionSpec, arguments: argparse.Namespace) -> object:
    if spec.nested_model:
        model = _build_model(spec.nested_model, spec.list_nested_fields(), arguments)
        return model.to_mapping() if isinstance(model, ClassMappingOptions) else model
    value = getattr(arguments, spec.name)
    return dict(value) if value and spec.container_type is dict else value
