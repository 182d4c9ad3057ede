"""Generate docs/reference/commands.md: `python -m layoutsynth.cli.reference > docs/reference/commands.md`."""

from layoutsynth.cli.command import Command
from layoutsynth.cli.commands import ROOT_GROUP
from layoutsynth.cli.exit_status import ExitStatus
from layoutsynth.cli.option_specs import OptionSpec, list_options
from layoutsynth.flows.config import FlowConfig

INTRODUCTION = f"""# Commands

Run a command as `layoutsynth COMMAND` or `python -m layoutsynth COMMAND`; `--help` lists its options.
Results go to standard output; progress, warnings and errors go to standard error. If a message names a Python
parameter, the corresponding flag follows in brackets, as in `[step_count: --steps]`.

`DATA` is a dataset's file or directory in any supported format, or an `hf://` address. A command refuses
an output path that would replace one of its inputs.

| Exit status | Meaning |
| --- | --- |
| {ExitStatus.SUCCESS} | Success |
| {ExitStatus.INTERNAL_ERROR} | A bug; a traceback is printed |
| {ExitStatus.BAD_INPUT} | Invalid input or usage, or an I/O error |
| {ExitStatus.GATE_FAILED} | The generated layouts or pages failed the gate |
| {ExitStatus.INTERRUPTED} | Interrupted by Ctrl-C, SIGTERM or SIGHUP |

This page is generated from the option models, by
`python -m layoutsynth.cli.reference > docs/reference/commands.md`."""


def format_reference() -> str:
    commands = dict(ROOT_GROUP.walk())
    index_rows = [
        [f"[`{name}`](#{name.replace(' ', '-')})", command.description.partition("\n")[0]]
        for name, command in commands.items()
    ]
    index = _format_markdown_table(["Command", "Purpose"], index_rows)
    sections = [_format_command(name, command) for name, command in commands.items()]
    return "\n\n".join([INTRODUCTION, index, *sections]) + "\n"


def _format_command(name: str, command: Command) -> str:
    specs = list_options(command.options_type)
    usage = [ROOT_GROUP.name, name]
    usage += [_format_syntax(spec) for spec in specs if spec.is_required or spec.syntax.positional]
    if specs:
        usage.append("[options]")
    paragraphs = [f"## {name}", command.description, f"```text\n{' '.join(usage)}\n```"]
    if specs:
        paragraphs.append(_format_options(specs, runs_flow=issubclass(command.options_type, FlowConfig)))
    return "\n\n".join(paragraphs)


def _format_options(specs: list[OptionSpec], runs_flow: bool) -> str:
    columns = {"Option": [f"`{_format_syntax(spec)}`" for spec in specs]}
    if runs_flow:
        columns["Flow parameter"] = [f"`{spec.parameter_name}`" for spec in specs]
    columns["Default"] = [_format_default(spec) for spec in specs]
    columns["Description"] = [spec.description for spec in specs]
    return _format_markdown_table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def _format_syntax(spec: OptionSpec) -> str:
    if spec.is_switch:
        return spec.name
    value = spec.metavar
    if spec.container_type and not spec.syntax.one_value_per_flag:
        value = f"{value}..."
    if spec.syntax.positional:
        return value if spec.is_required else f"[{value}]"
    if spec.syntax.bare_value is not None and not spec.container_type:
        value = f"[{value}]"
    return f"{spec.name} {value}"


def _format_default(spec: OptionSpec) -> str:
    if spec.is_required:
        return "required"
    default = spec.format_default()
    return f"`{default}`" if default else ""


def _format_markdown_table(header: list[str], rows: list[list[str]]) -> str:
    separator = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, separator, *rows])


if __name__ == "__main__":
    print(format_reference(), end="")
