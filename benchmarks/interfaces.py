"""Compare the time of each command with that of its library call, and of a flow with that of its stages.

    python benchmarks/interfaces.py commands DATA [--only NAME...] [--sizes small large]
    python benchmarks/interfaces.py flow DATA [RUN OPTIONS]
    python benchmarks/interfaces.py lm-flow DATA [LM RUN OPTIONS]

DATA requires images and words. Its pages are repeated under new names. A command is timed as a whole process.
A library call includes reading and writing, but no imports.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from scale import write_repeated_dataset

from layoutsynth import detect, diffusion, lm, metrics
from layoutsynth.cli.exit_status import ExitStatus
from layoutsynth.core.corpus import Corpus
from layoutsynth.flows.manifest import read_manifest
from layoutsynth.formats import read_dataset, read_splits, write_coco, write_dataset
from layoutsynth.formats.summary import summarize_corpus
from layoutsynth.formats.unlabelled import read_unlabelled
from layoutsynth.formats.words import load_words, with_found_words
from layoutsynth.render import RenderSettings, render
from layoutsynth.storage.staging import delete_path

SMALL_PAGE_COUNT = 20
STEP_COUNT = 20
PROGRAM = (sys.executable, "-m", "layoutsynth")
# These paths are relative to the temporary working directory.
OUTPUT_DIRECTORY = Path("output")
OUTPUT_FILE = Path("output.json")
SOURCE_DIRECTORY = Path("source")
DETECTOR_DIRECTORY = Path("detector")
TAGGER_DIRECTORY = Path("tagger")


def read_without_words(dataset_path: Path) -> Corpus:
    return read_dataset(dataset_path, words=False)


def create_output_directory() -> Path:
    OUTPUT_DIRECTORY.mkdir()
    return OUTPUT_DIRECTORY


def call_inspect(dataset_path: Path) -> None:
    summarize_corpus(read_splits(dataset_path, words=False))


def call_convert(dataset_path: Path) -> None:
    write_dataset(read_without_words(dataset_path), create_output_directory(), "yolo")


def call_fit(dataset_path: Path) -> None:
    settings = diffusion.FitSettings(step_count=STEP_COUNT)
    generator, _ = diffusion.fit(read_without_words(dataset_path).layouts, settings)
    generator.save(create_output_directory())


def call_sample(dataset_path: Path) -> None:
    page_count = int(dataset_path.name)
    diffusion.write_samples(diffusion.sampler(diffusion.Generator.load()), page_count, OUTPUT_FILE)


def call_score(dataset_path: Path) -> None:
    metrics.score(read_without_words(dataset_path).layouts, read_without_words(dataset_path).layouts)


def call_render(dataset_path: Path) -> None:
    layouts = read_without_words(dataset_path).layouts
    render(layouts, OUTPUT_DIRECTORY, read_dataset(SOURCE_DIRECTORY))


def call_train(dataset_path: Path) -> None:
    detector, _ = detect.train([read_without_words(dataset_path)], detect.TrainSettings(steps=STEP_COUNT))
    detector.save(create_output_directory())


def call_evaluate(dataset_path: Path) -> None:
    corpus = read_without_words(dataset_path)
    detect.evaluate(detect.Detector.load(DETECTOR_DIRECTORY).detect(corpus), corpus)


def call_detect(dataset_path: Path) -> None:
    pages = read_unlabelled([dataset_path / "images"])
    write_coco(detect.Detector.load(DETECTOR_DIRECTORY).detect(pages, min_score=0.5), OUTPUT_FILE)


def call_lm_pretrain(dataset_path: Path) -> None:
    model, _ = lm.pretrain(read_dataset(dataset_path), "tiny", lm.TrainSettings(step_count=STEP_COUNT))
    model.save(create_output_directory())


def call_lm_finetune(dataset_path: Path) -> None:
    model, _ = lm.finetune(read_dataset(dataset_path), "tiny", lm.TrainSettings(step_count=STEP_COUNT))
    model.save(create_output_directory())


def call_lm_evaluate(dataset_path: Path) -> None:
    lm.evaluate(lm.Model.load(TAGGER_DIRECTORY), read_dataset(dataset_path))


def call_lm_predict(dataset_path: Path) -> None:
    pages = load_words(read_unlabelled([dataset_path / "images"]), dataset_path)
    lm.predict(lm.Model.load(TAGGER_DIRECTORY), pages)


def call_lm_words(dataset_path: Path) -> None:
    write_coco(with_found_words(read_unlabelled([dataset_path / "images"])), OUTPUT_FILE)


@dataclass(frozen=True)
class Case:
    """A command's arguments and the equivalent library call. A dataset is named after its page count."""

    argument_template: str
    call: Callable[[Path], None]
    large_page_count: int


TRAINING_OPTIONS = f"--steps {STEP_COUNT} --out {OUTPUT_DIRECTORY}"
CASES = {
    "inspect": Case("{data}", call_inspect, 10_000),
    "convert": Case(f"{{data}} --to yolo --out {OUTPUT_DIRECTORY}", call_convert, 10_000),
    "fit": Case(f"{{data}} {TRAINING_OPTIONS}", call_fit, 10_000),
    "sample": Case(f"-n {{page_count}} --out {OUTPUT_FILE}", call_sample, 10_000),
    "score": Case("--layouts {data} --real {data}", call_score, 10_000),
    "render": Case(
        f"--layouts {{data}} --source {SOURCE_DIRECTORY} --out {OUTPUT_DIRECTORY}", call_render, 10_000
    ),
    "train": Case(f"{{data}} {TRAINING_OPTIONS}", call_train, 10_000),
    "evaluate": Case(f"{DETECTOR_DIRECTORY} {{data}}", call_evaluate, 1000),
    "detect": Case(f"{DETECTOR_DIRECTORY} {{data}}/images --out {OUTPUT_FILE}", call_detect, 1000),
    "lm pretrain": Case(f"{{data}} --from tiny {TRAINING_OPTIONS}", call_lm_pretrain, 10_000),
    "lm finetune": Case(f"{{data}} --from tiny {TRAINING_OPTIONS}", call_lm_finetune, 1000),
    "lm evaluate": Case(f"{TAGGER_DIRECTORY} {{data}}", call_lm_evaluate, 1000),
    "lm predict": Case(f"{TAGGER_DIRECTORY} {{data}}/images --words {{data}}", call_lm_predict, 1000),
    "lm words": Case(f"{{data}}/images --out {OUTPUT_FILE}", call_lm_words, 200),
}


def time_call(function: Callable[..., object], *arguments: object) -> float:
    start_time = perf_counter()
    function(*arguments)
    return perf_counter() - start_time


def run_command(*arguments: object) -> None:
    process = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True)
    if process.returncode not in (ExitStatus.SUCCESS, ExitStatus.GATE_FAILED):
        raise RuntimeError(f"{arguments} exited with status {process.returncode}: {process.stderr}")


def time_server_start() -> float:
    start_time = perf_counter()
    with subprocess.Popen([*PROGRAM, "serve"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        first_line = server.stdout.readline()
        seconds = perf_counter() - start_time
        server.terminate()
    if b"UI is at" not in first_line:
        raise RuntimeError(f"serve printed {first_line!r}; expected the address of its UI")
    return seconds


def delete_outputs() -> None:
    delete_path(OUTPUT_DIRECTORY)
    delete_path(OUTPUT_FILE)


def measure_case(name: str, source: Corpus, page_count: int) -> None:
    dataset_path = Path(str(page_count))
    if not dataset_path.exists():
        write_repeated_dataset(source, page_count, dataset_path)
    arguments = CASES[name].argument_template.format(data=dataset_path, page_count=page_count)
    command_seconds = time_call(run_command, *name.split(), *arguments.split())
    delete_outputs()
    call_seconds = time_call(CASES[name].call, dataset_path)
    delete_outputs()
    ratio = command_seconds / call_seconds
    print(f"| `{name}` | {page_count:,} | {command_seconds:.1f} | {call_seconds:.2f} | {ratio:.1f} |")


def measure_commands(dataset_path: Path, names: list[str], sizes: list[str]) -> None:
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        SOURCE_DIRECTORY.mkdir()
        write_dataset(read_dataset(dataset_path), SOURCE_DIRECTORY, "coco")
        call_train(SOURCE_DIRECTORY)
        OUTPUT_DIRECTORY.rename(DETECTOR_DIRECTORY)
        call_lm_finetune(SOURCE_DIRECTORY)
        OUTPUT_DIRECTORY.rename(TAGGER_DIRECTORY)
        source = read_dataset(SOURCE_DIRECTORY)

        help_seconds = time_call(run_command, "--help")
        print(f"`--help` takes {help_seconds:.2f} s, and `serve` starts in {time_server_start():.0f} s.\n")
        print("| Command | Pages | Command, s | Library call, s | Ratio |\n| --- | --: | --: | --: | --: |")
        for name in names:
            page_counts = {"small": SMALL_PAGE_COUNT, "large": CASES[name].large_page_count}
            for size in sizes:
                measure_case(name, source, page_counts[size])


def time_sharded_stages(real: Corpus, run_directory: Path, recipe: dict) -> dict[str, float]:
    """Time sampling and rendering without Prefect. They are the stages that have many tasks."""
    layouts = read_without_words(run_directory / "layouts").layouts
    generator = diffusion.Generator.load(run_directory / "generator")
    sampler = diffusion.sampler(generator, balance=True, splice=real.layouts if recipe["spliced"] else None)
    settings = RenderSettings(default_typeset_fraction=recipe["typeset"], include_words=False)
    return {
        "sample": time_call(diffusion.write_samples, sampler, len(layouts), OUTPUT_FILE),
        "render": time_call(render, layouts, OUTPUT_DIRECTORY, real, settings),
    }


def measure_flow(dataset_path: Path, run_options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as working_directory:
        run_directory = Path(working_directory, "run")
        arguments = ["run", dataset_path, "--out", run_directory, "--on-failed-gate", "continue"]
        total_seconds = time_call(run_command, *arguments, *run_options)
        flow_seconds = read_manifest(run_directory).seconds
        report = json.loads((run_directory / "report.json").read_bytes())
        with chdir(working_directory):
            real = read_without_words(dataset_path)
            sharded_seconds = time_sharded_stages(real, run_directory, report["recipe"])
    print_stage_table(total_seconds, flow_seconds, flow_seconds | sharded_seconds)
    scores = {name: round(arm["map50"], 3) for name, arm in report["arms"].items()}
    print(f"\n{report['summary'][0]}", scores, report["gains"])


def measure_lm_flow(dataset_path: Path, run_options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as run_directory:
        total_seconds = time_call(
            run_command, "lm", "run", dataset_path, "--out", run_directory, *run_options
        )
        flow_seconds = read_manifest(run_directory).seconds
    print_stage_table(total_seconds, flow_seconds, flow_seconds)


def print_stage_table(
    total_seconds: float, flow_seconds: dict[str, float], standalone_seconds: dict[str, float]
) -> None:
    print("| Stage | In the flow, s | Standalone, s |\n| --- | --: | --: |")
    for stage, seconds in standalone_seconds.items():
        print(f"| {stage} | {flow_seconds[stage]:.0f} | {seconds:.0f} |")
    standalone_total = sum(standalone_seconds.values())
    print(f"| Total | {total_seconds:.0f} | {standalone_total:.0f} |")
    print(f"\nThe flow adds {total_seconds / standalone_total - 1:.1%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("commands", "flow", "lm-flow"))
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=["small", "large"])
    arguments, run_options = parser.parse_known_args()
    logging.disable(logging.WARNING)
    sys.stdout.reconfigure(line_buffering=True)
    match arguments.part:
        case "commands":
            measure_commands(arguments.data, arguments.only, arguments.sizes)
        case "flow":
            measure_flow(arguments.data, run_options)
        case "lm-flow":
            measure_lm_flow(arguments.data, run_options)


if __name__ == "__main__":
    main()
