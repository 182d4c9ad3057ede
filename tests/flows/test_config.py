import inspect

import pytest
from pydantic import TypeAdapter

from layoutsynth.cli.parser import parse_command_line
from layoutsynth.cli.path_guards import check_output_paths
from layoutsynth.errors import InputError
from layoutsynth.flows import lm, synth
from layoutsynth.flows.config import LayoutLMRunConfig, SynthConfig

FLOWS = [(synth, synth.synth, SynthConfig), (lm, lm.lm, LayoutLMRunConfig)]
NON_DEFAULT_VALUES = {
    "on_failed_gate": "continue", "layouts": "free", "format": "parquet", "preset": "standard",
    "engine": "torchvision", "typeset": 0.5, "boost": {"table": 2}, "kinds": {"table": "list"},
    "other_arms": {"theirs": "data"}, "classes": {"table": None}, "fonts": ["fonts"], "wear": 0.25,
}  # fmt: skip


@pytest.mark.parametrize(("module", "flow", "config_type"), FLOWS)
def test_flow_signature_agrees_with_config(module, flow, config_type):
    settings = config_type.list_settings()
    parameters = inspect.signature(flow.fn).parameters
    assert parameters.keys() == settings.keys()
    for name, field in settings.items():
        assert parameters[name].default == field.default, name
        expected_schema = TypeAdapter(field.rebuild_annotation()).json_schema()
        assert TypeAdapter(parameters[name].annotation).json_schema() == expected_schema, name
        assert flow.parameters.properties[name]["description"] == field.description


@pytest.mark.parametrize(("module", "flow", "config_type"), FLOWS)
def test_flow_passes_every_parameter_to_its_config(module, flow, config_type, monkeypatch):
    values = {}
    for index, (name, field) in enumerate(config_type.list_settings().items()):
        if name in NON_DEFAULT_VALUES:
            values[name] = NON_DEFAULT_VALUES[name]
        elif field.annotation is bool:
            values[name] = not field.default
        elif "string" in str(TypeAdapter(field.annotation).json_schema()):
            values[name] = name
        else:
            values[name] = index + 100
    monkeypatch.setattr(module, "run_steps", lambda config: config)
    assert inspect.unwrap(flow.fn)(**values).to_parameters() == values


@pytest.mark.parametrize(
    ("groups", "expected_message"),
    [
        ({"data": {"test": "."}}, "no training pages"),
        ({"data": {"source": "missing"}}, "does not exist"),
        ({"data": {"source": ".", "test": "."}, "comparison": {"folds": 2}}, "either folds or test"),
        ({"comparison": {"other_arms": {"real": "."}}}, "invalid arm name 'real'"),
        ({"comparison": {"other_arms": {"../up": "."}}}, "invalid arm name"),
        ({"data": {"source": "."}, "output": {"out": "."}}, "would replace the input"),
    ],
)
def test_check_rejects_conflicting_settings(groups, expected_message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=expected_message):
        SynthConfig.model_validate(groups).check()


def test_output_may_be_named_like_the_value_of_a_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("free", "publaynet", "imagenet"):
        (tmp_path / name).mkdir()
        arguments = ["run", "--layouts", "free", "--model", "publaynet", "--from", "imagenet", "--out", name]
        parse_command_line(arguments)[1].check()
    _, options = parse_command_line(["run", "--layouts", "free", "--out", "free"])
    check_output_paths(options)
    _, options = parse_command_line(["run", "--model", "./publaynet", "--out", "publaynet"])
    with pytest.raises(InputError, match="would replace the input"):
        options.check()


@pytest.mark.parametrize(
    "command",
    [
        "run --steps 99999999999",
        "run --pages 99999999999",
        "run --seeds 1000000",
        "run --folds 1000000",
        "lm run --steps 99999999999",
        "lm run --pages 99999999999",
        "lm run --seeds 1000000",
        "sample -n 99999999999",
        "train data --steps 99999999999",
    ],
)
def test_absurd_count_is_a_usage_error(cli, command, tmp_path):
    result = cli(*command.split(), "--out", tmp_path / "out")
    assert result.status == 2
    assert f"argument {command.split()[-2]}: invalid value" in result.err
