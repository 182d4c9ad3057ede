"""The `lm run` command. Its options are the settings of the flow `lm`, in `flows/config.py`."""

from pydantic import Field

from layoutsynth.cli.flag_hints import add_flag_hints
from layoutsynth.cli.options.flow import RunOutputOptions
from layoutsynth.flows.config import LayoutLMRunConfig
from layoutsynth.flows.launch import run_lm


class RunOptions(LayoutLMRunConfig):
    output: RunOutputOptions = Field(title="output")


def run(options: RunOptions) -> None:
    """Render synthetic pages, fine-tune LayoutLM with and without pre-training on them, and compare."""
    results = run_lm(options)
    from layoutsynth.report.pretraining_report import summarize_results

    for paragraph in summarize_results(results):
        print(add_flag_hints(paragraph, RunOptions), end="\n\n")
    print(f"The report is {options.output.report_path}")
