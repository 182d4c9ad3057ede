import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from layoutsynth.cli.commands import ROOT_GROUP
from layoutsynth.cli.commands.sample import SampleOptions
from layoutsynth.cli.flag_hints import add_flag_hints
from layoutsynth.cli.option_specs import list_options
from layoutsynth.cli.parser import parse_command_line
from layoutsynth.cli.reference import format_reference

COMMANDS = dict(ROOT_GROUP.walk())
DATA_FLAGS = "--images --rename --merge --drop"
FLOW_FLAGS = (
    f"--test --out --model --fit-minutes --pages --seeds --send-pictures --steps --device --seed {DATA_FLAGS}"
)
LM_TRAINING_FLAGS = (
    "--language --ocr --split --out --from --epochs --steps --minutes --learning-rate --batch --seed "
    f"--device {DATA_FLAGS}"
)
# The flags of release 0.1.0. A command may gain flags, but must keep these.
RELEASED_FLAGS = {
    "run": "--on-failed-gate --ray --layouts --boost --typeset --kind --words --format --folds --retrain "
    f"--arm --no-synthetic-arm --preset --engine {FLOW_FLAGS}",
    "inspect": f"--json --sheet --sheet-pages --split {DATA_FLAGS}",
    "convert": f"--to --out --split {DATA_FLAGS}",
    "fit": f"--out --from --minutes --steps --learning-rate --seed --device --split {DATA_FLAGS}",
    "sample": "--model --out -n --given --keep --tidy --boost --balance --splice --steps --redraws --seed "
    f"--device --split {DATA_FLAGS}",
    "score": "--layouts --real --train --exact --intervals --max-pages --worst --json --seed --split "
    f"{DATA_FLAGS}",
    "render": "--layouts --source --out --format --workers --seed --plain --source-pages --crops --wear "
    f"--quality --no-words --typeset --mix --kind --text --fonts {DATA_FLAGS}",
    "train": "--out --weights --last-weights --from --learning-rate --preset --steps --engine --device "
    f"--seed --split {DATA_FLAGS}",
    "evaluate": f"--json --engine --device --split {DATA_FLAGS}",
    "detect": "--out --min-score --draw --prelabels --engine --device",
    "lm pretrain": f"--objectives {LM_TRAINING_FLAGS}",
    "lm finetune": f"--task --image-embeddings {LM_TRAINING_FLAGS}",
    "lm evaluate": f"--language --ocr --split --json --device {DATA_FLAGS}",
    "lm predict": "--draw --words --keep-order --language --ocr --device",
    "lm words": "--out --classes --language --ocr",
    "lm run": f"--from --minutes --learning-rate --no-tag-regions {FLOW_FLAGS}",
}


def parse_options(command_line):
    _, options = parse_command_line(command_line.split())
    return options


def test_parsing_imports_no_heavy_library():
    script = (
        "import sys; from layoutsynth.cli.parser import build_parser; build_parser(); print(*sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"torch", "prefect", "numpy", "cv2"} & set(process.stdout.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    result = cli(*name.split(), "--help")
    assert result.status == 0
    assert result.out.startswith(f"usage: layoutsynth {name}")
    assert all(spec.description for spec in list_options(COMMANDS[name].options_type))


@pytest.mark.parametrize("name", RELEASED_FLAGS)
def test_released_flags_exist(name):
    flags = {spec.name for spec in list_options(COMMANDS[name].options_type)}
    assert set(RELEASED_FLAGS[name].split()) <= flags


@pytest.mark.parametrize("name", COMMANDS)
def test_every_path_option_has_a_role(name):
    path_metavars = {"DATA", "DETECTOR", "DIR", "FILE", "MODEL", "NAME=DATA", "PATH", "PNG"}
    for spec in list_options(COMMANDS[name].options_type):
        if spec.value_type is Path or spec.metavar in path_metavars:
            assert spec.path_role, spec.name


def test_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "reference" / "commands.md"
    assert page.read_text("utf-8") == format_reference(), f"run: python -m layoutsynth.cli.reference > {page}"


@pytest.mark.parametrize(("sources", "expected"), [("", None), ("a a", "a"), ("a b", ["a", "b"])])
def test_run_takes_any_number_of_sources(sources, expected):
    assert parse_options(f"run {sources} --out run").to_parameters()["source"] == expected


def test_run_options_become_flow_parameters():
    options = parse_options(
        "run pages --out run --model publaynet --boost a=b=2 c=3 --boost d=4 --kind a=table --typeset 0.25 "
        "--arm other=x=y --no-synthetic-arm --rename a=b --merge c,d=e --drop f"
    )
    expected = {
        "source": "pages",
        "out": "run",
        "generator": "publaynet",
        "boost": {"a=b": 2, "c": 3, "d": 4},
        "kinds": {"a": "table"},
        "typeset": 0.25,
        "other_arms": {"other": "x=y"},
        "synthetic_arm": False,
        "classes": {"a": "b", "c": "e", "d": "e", "f": None},
        "seeds": 1,
    }
    parameters = options.to_parameters()
    assert {name: parameters[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("flags", "expected"), [("", 0), ("--wear", 0.5), ("--wear 0.2", 0.2), ("--wear 0", 0)]
)
def test_wear_takes_an_optional_value(flags, expected):
    assert parse_options(f"render {flags} --layouts a.json").pages.degradation_strength == expected


@pytest.mark.parametrize(("flags", "expected"), [("", None), ("--tidy", 0.01), ("--tidy 0.2", 0.2)])
def test_tidy_takes_an_optional_value(flags, expected):
    assert parse_options(f"sample {flags} --out a.json").edge_error == expected


def test_typeset_classes_take_an_optional_fraction():
    options = parse_options("render --layouts a.json --typeset table list=0.5")
    assert options.typesetting.typeset == {"table": 1, "list": 0.5}


def test_positional_arguments_keep_their_order():
    options = parse_options("lm evaluate first second")
    assert (options.model, options.data) == ("first", "second")


def test_options_are_immutable():
    with pytest.raises(ValidationError):
        parse_options("sample --out a.json").seed = 1


def test_option_defaults_equal_library_defaults():
    from layoutsynth.diffusion import SampleSettings
    from layoutsynth.render import RenderSettings

    sample_options = parse_options("sample --out a.json")
    assert sample_options.step_count == SampleSettings().step_count
    assert sample_options.max_resample_count == SampleSettings().max_resample_count
    assert parse_options("render --layouts a.json").to_render_settings() == RenderSettings()


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("run", "required: --out"),
        ("lm run", "required: --out"),
        ("run --out run --folds 1", "argument --folds: invalid value '1'"),
        ("run --out run --seed -1", "argument --seed: invalid value '-1'"),
        ("run --out run --preset large", "argument --preset: invalid choice"),
        ("run --out run --arm other", "expected NAME=DATA"),
        ("run --out run --boost table=inf", "argument --boost: invalid value 'inf'"),
        ("render --layouts a.json --mix nan", "argument --mix: invalid value 'nan'"),
        ("render --layouts a.json --typeset table=2", "argument --typeset: invalid value '2'"),
        ("train a --out b --weights 1 -1", "argument --weights: invalid value '-1'"),
        ("fit a --out b --steps many", "argument --steps: invalid value 'many'"),
        ("fit a --out b --rename a=b --rename a=c", "conflicting rules for class 'a'"),
        ("sample --out a.json -n 5 --given b", "not allowed with argument -n"),
        ("sample --out a.json --balance --tidy", "not allowed with argument --balance"),
    ],
)
def test_usage_error_names_the_option(capsys, command_line, expected_message):
    with pytest.raises(SystemExit) as exit_info:
        parse_options(command_line)
    assert exit_info.value.code == 2
    assert expected_message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("message", "expected_hint"),
    [
        ("step_count must be at least 2", " [step_count: --steps]"),
        ("pass `classes`, or seed=1.", " [classes: --rename, --merge, --drop; seed: --seed]"),
        ("these classes have no seed", ""),
        ("cannot read data/step_count or page_count.json", ""),
        ("unknown_name is invalid", ""),
    ],
)
def test_flag_hints_follow_parameter_names_only(message, expected_hint):
    assert add_flag_hints(message, SampleOptions) == message + expected_hint
