"""The `run` command. Its options are the settings of the flow `synth`, in `flows/config.py`."""

from pydantic import Field

from layoutsynth.cli.flag_hints import add_flag_hints
from layoutsynth.cli.options.flow import RunOutputOptions
from layoutsynth.cli.output import print_table
from layoutsynth.flows.config import SynthConfig
from layoutsynth.flows.launch import run_synth


class RunOptions(SynthConfig):
    output: RunOutputOptions = Field(title="output")


def run(options: RunOptions) -> None:
    """Generate synthetic pages, train detectors with and without them, and report the difference."""
    results = run_synth(options)
    from layoutsynth.report.detector_report import build_arms_table, summarize_results

    for paragraph in summarize_results(results):
        print(add_flag_hints(paragraph, RunOptions), end="\n\n")
    print_table(build_arms_table(results))
    print(f"The report is {options.output.report_path}")
