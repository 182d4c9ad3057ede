"""Run the benchmarks, and print the tables of docs/results.md.

    python benchmarks/all.py DATASETS [PART...]

DATASETS is a directory with the datasets that docs/results.md lists. A part with missing data is skipped.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

DATASETS_MARKER = "@"  # In a command, it stands for the DATASETS directory.
PUBLAYNET_TRAIN = "@publaynet/layouts/train.json.gz"
PUBLAYNET_VAL = "@publaynet/layouts/val.json.gz"
PUBLAYNET_SPLITS = f"{PUBLAYNET_TRAIN} {PUBLAYNET_VAL}"
PAPERS_SPLITS = "@papers/train.json @papers/test.json"
BOOKS_SPLITS = "@books/train @books/test"
SPLITS_BY_COLLECTION = {
    "papers": PAPERS_SPLITS,
    "books": BOOKS_SPLITS,
    "exams": "@exams/train.json @exams/test.json",
    "newspapers": "@newspapers/train.json @newspapers/test.json",
}
GATE_DATASETS = f"publaynet={PUBLAYNET_TRAIN} papers=@papers books=@books"
SUBSET_SEEDS = (1, 2, 3)
SUBSET_RUNS = " ".join(f"{name}-{seed}/run" for name in ("papers", "books") for seed in SUBSET_SEEDS)

# Each command is the arguments of `python`, with script names relative to this directory.
COMMANDS_BY_PART = {
    "commands": ["interfaces.py commands @docbank-samples"],
    "flow": ["interfaces.py flow @papers --no-synthetic-arm"],
    "flow-sizes": [
        "interfaces.py flow @publaynet/pages --pages 20 --steps 20",
        "interfaces.py flow @publaynet/pages --pages 20000 --steps 20",
        "interfaces.py lm-flow @docbank-samples --pages 20 --minutes 0.1 --steps 20",
    ],
    "reading": ["read_coco.py @publaynet/pages/samples.json --pages 335000"],
    "doc-emd": [
        f"-m layoutsynth score --layouts {PUBLAYNET_VAL} --real {PUBLAYNET_TRAIN} --train {PUBLAYNET_TRAIN}",
        f"doc_emd.py {PUBLAYNET_VAL} {PUBLAYNET_TRAIN}",
    ],
    "gate": [
        f"gate.py {GATE_DATASETS}",
        f"gate.py {GATE_DATASETS} --pages 200 --real-pages 50",
        f"gate.py {GATE_DATASETS} --pages 200 --real-pages 30",
    ],
    "generator": [
        f"generator.py {part} {PUBLAYNET_SPLITS}" for part in ("shipped", "speed", "steps", "conditions")
    ],
    "fitting": [
        f"generator.py few {PAPERS_SPLITS} --budget 3",
        f"generator.py few {BOOKS_SPLITS} --budget 3",
        f"generator.py ablation {PAPERS_SPLITS}",
    ],
    "baselines": [
        f"generator_comparison.py {PUBLAYNET_SPLITS} --steps 600",
        f"generator_comparison.py {PAPERS_SPLITS} --steps 700 --detector-steps 500",
    ],
    "render": [
        f"render.py --megapixels 2300 --mosaic @papers/train.json @books/train --typeset {PUBLAYNET_VAL}"
    ],
    "release": [
        "previous_release.py @release/bin/layoutsynth "
        "@papers/train.json @books/train @exams/train.json @newspapers/train.json"
    ],
    "typeset": [
        "-m layoutsynth sample -n 2000 --out layouts.json",
        "-m layoutsynth render --layouts layouts.json --no-words --out typeset",
        "-m layoutsynth train typeset --steps 1000 --out detector",
        "-m layoutsynth evaluate detector @publaynet/pages",
    ],
    "detector": [
        "detector.py @papers @books",
        "detection_speed.py @books/test @docbank-samples @funsd/testing_data/images",
    ],
    "accuracy": [
        "-m layoutsynth evaluate base @papers/test.json",
        *(
            f"accuracy.py {splits} --draw {seed} --out {name}-{seed}"
            for name, splits in SPLITS_BY_COLLECTION.items()
            for seed in (1, 2)
        ),
        *(
            f"accuracy.py {splits} --pages 10 --synthetic-pages 0 --arms real --out {name}-10"
            for name, splits in SPLITS_BY_COLLECTION.items()
        ),
    ],
    "recipe": [
        *(
            f"recipe.py few {splits} --draw {seed} --out {name}-{seed} --no-synthetic-arm"
            for name, splits in [("papers", PAPERS_SPLITS), ("books", BOOKS_SPLITS)]
            for seed in SUBSET_SEEDS
        ),
        f"recipe.py few {PAPERS_SPLITS} --out anonymous --anonymous --engine torchvision --no-synthetic-arm",
        "-m layoutsynth run @papers --seeds 3 --steps 1000 --out all",
        f"recipe.py table all anonymous/run {SUBSET_RUNS}",
        "recipe.py ablate @papers/test.json papers-1",
    ],
    "scale": [
        "scale.py flow @publaynet/pages --out runs --model publaynet --layouts spliced --typeset 0 "
        "--no-synthetic-arm --on-failed-gate continue",
        "scale.py source @papers/train.json --out large",
    ],
    "forms": [
        "lm.py accuracy @funsd --out funsd",
        "lm.py accuracy @funsd --out funsd-images --image-embeddings imagenet",
        "lm.py speed @funsd --out funsd",
        "lm.py accuracy @sroie --out sroie",
    ],
    "pretraining": [
        "lm.py pretraining @papers --out lm seeds=3",
        "lm.py accuracy @funsd --out without --from tiny",
        "lm.py accuracy @funsd --out with --from lm/run/models/pretrained",
    ],
}


def list_missing_datasets(commands: list[str], datasets_directory: Path) -> list[str]:
    arguments = [argument for command in commands for argument in shlex.split(command)]
    names = {argument.partition(DATASETS_MARKER)[2] for argument in arguments if DATASETS_MARKER in argument}
    return sorted(name for name in names if not (datasets_directory / name).exists())


def build_arguments(command: str, datasets_directory: Path) -> list[str]:
    prefix = f"{datasets_directory.absolute()}/"
    arguments = [argument.replace(DATASETS_MARKER, prefix) for argument in shlex.split(command)]
    if arguments[0].endswith(".py"):
        arguments[0] = str(Path(__file__).absolute().with_name(arguments[0]))
    return [sys.executable, *arguments]


def run_part(part: str, datasets_directory: Path) -> None:
    print(f"\n## {part}", flush=True)
    commands = COMMANDS_BY_PART[part]
    if missing_names := list_missing_datasets(commands, datasets_directory):
        print(f"\nSkipped: {datasets_directory} lacks {', '.join(missing_names)}.")
        return
    with tempfile.TemporaryDirectory() as working_directory:
        # A separate PREFECT_HOME keeps these runs out of the user's database.
        environment = os.environ | {"PREFECT_HOME": f"{working_directory}/prefect"}
        for command in commands:
            print(f"\n`{command.replace(DATASETS_MARKER, '')}`\n", flush=True)
            arguments = build_arguments(command, datasets_directory)
            subprocess.run(arguments, cwd=working_directory, env=environment, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("parts", nargs="*", choices=COMMANDS_BY_PART, help="default: all")
    arguments = parser.parse_args()
    for part in arguments.parts or COMMANDS_BY_PART:
        run_part(part, arguments.datasets)


if __name__ == "__main__":
    main()
