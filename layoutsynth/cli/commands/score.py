"""The `score` command."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from layoutsynth.cli.flag_hints import add_flag_hints
from layoutsynth.cli.options.common import JsonOption, SeedOption
from layoutsynth.cli.options.dataset import DatasetOptions, SplitOption
from layoutsynth.cli.output import print_table
from layoutsynth.core.options import InputPath, Option, OutputPath
from layoutsynth.errors import GateFailedError, InputError
from layoutsynth.flows.config import Count

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.metrics import DatasetGate, Score

LISTED_WORST_PAGE_COUNT = 6
EXACT_MAX_PAGES = 100  # Exact Doc-EMD would take hours on 1,000 pages per set.


class ScoreOptions(DatasetOptions):
    layouts: Annotated[list[InputPath], Option(metavar="FILE")] = Field(
        description="Generated layouts or rendered pages. Pixels are judged too if these and the real pages "
        "have images. Several files are compared in one table."
    )
    real: Annotated[InputPath, Option(metavar="DATA")] = Field(description="Real pages to compare with.")
    train: Annotated[InputPath | None, Option(metavar="DATA")] = Field(
        None, description="The generator's training pages, to check the layouts for copies of them."
    )
    exact: bool = Field(False, description="Also compute the exact Doc-EMD.")
    intervals: bool = Field(False, description="Also compute the standard error of each metric.")
    max_pages: Annotated[Count | None, Option(metavar="N")] = Field(
        None,
        description=f"Maximum number of pages per set (default: 1000, or {EXACT_MAX_PAGES} with --exact).",
    )
    worst_pages_path: Annotated[OutputPath | None, Option(flag="--worst", metavar="PNG")] = Field(
        None, description="Draw the worst pages into this file."
    )
    as_json: JsonOption
    seed: SeedOption
    split: SplitOption = "train"


def run(options: ScoreOptions) -> None:
    """Compare generated layouts with real pages, and apply the gate."""
    from layoutsynth.storage.image_output import check_image_output

    drawing_path = options.worst_pages_path
    if drawing_path and drawing_path.suffix.lower() != ".png":
        raise InputError(f"--worst {drawing_path}: expected a name that ends in .png")
    corpora = {str(path): _read_generated_pages(path, options) for path in options.layouts}
    gate = _calibrate_gate(options)
    if drawing_path:
        check_image_output(drawing_path)
    scores = {name: _score_corpus(corpus, gate, options) for name, corpus in corpora.items()}
    if options.as_json:
        _print_scores_as_json(scores)
    else:
        _print_scores(scores)

    failed_names = [name for name, score in scores.items() if not score.passed]
    worst_pages = {name: _select_worst_pages(corpora[name], scores[name]) for name in failed_names or scores}
    if drawing_path:
        _draw_pages(list(worst_pages.values()), drawing_path)
    if failed_names:
        failures = [_describe_failure(name, scores[name], worst_pages[name]) for name in failed_names]
        hint = f"They are drawn in {drawing_path}." if drawing_path else "Add --worst worst.png to draw them."
        raise GateFailedError("\n".join([*failures, hint]))


def _read_generated_pages(path: Path, options: ScoreOptions) -> "Corpus":
    """Read a dataset. Sampled layouts may have the file names of real pages, whose images are unrelated."""
    from layoutsynth.formats.datasets.coco.output_file import HEADER_TEMPLATE, HEADER_TITLES
    from layoutsynth.formats.parsing import open_decompressed

    corpus = options.read_dataset(path)
    if not path.is_file():
        return corpus
    header = HEADER_TEMPLATE % HEADER_TITLES["layouts"]
    with open_decompressed(path) as stream:
        return corpus.without_images() if stream.read(len(header)) == header else corpus


def _calibrate_gate(options: ScoreOptions) -> "DatasetGate":
    from layoutsynth.metrics import DatasetGate
    from layoutsynth.metrics.gate.calibration import MAX_PAGES

    real = options.read_dataset(options.real, options.split)
    if options.train is None:
        training_layouts = None
    elif options.train == options.real and options.split == "train":
        training_layouts = real.without_crowds().layouts
    else:
        training_layouts = options.read_dataset(options.train).without_crowds().layouts
    max_pages = options.max_pages or (EXACT_MAX_PAGES if options.exact else MAX_PAGES)
    return DatasetGate(real, training_layouts, max_pages=max_pages, seed=options.seed)


def _score_corpus(corpus: "Corpus", gate: "DatasetGate", options: ScoreOptions) -> "Score":
    from layoutsynth.metrics import EXACT, USUAL, judge, judge_dataset
    from layoutsynth.metrics.dataset.scoring import has_images

    metrics = USUAL + EXACT if options.exact else USUAL
    if has_images(corpus) and has_images(gate.real_pages):
        return judge_dataset(corpus, gate, metrics=metrics, intervals=options.intervals)
    return judge(corpus.without_crowds().layouts, gate, metrics=metrics, intervals=options.intervals)


def _print_scores_as_json(scores: dict[str, "Score"]) -> None:
    results = {name: score.to_dict() for name, score in scores.items()}
    if len(results) == 1:
        [document] = results.values()
    else:
        document = {"passed": all(score.passed for score in scores.values()), "layouts": results}
    print(json.dumps(document, indent=2, allow_nan=False))


def _print_scores(scores: dict[str, "Score"]) -> None:
    from layoutsynth.metrics import side_by_side

    if len(scores) > 1:
        print_table(side_by_side(scores))
        _print_notes(scores)
        return
    [(name, score)] = scores.items()
    print_table(score.table())
    print_table(score.build_class_table())
    _print_notes(scores)
    print(f"{name} {'passed' if score.passed else 'failed'} the gate.")


def _print_notes(scores: dict[str, "Score"]) -> None:
    """Print each distinct note once, with the names of its sets unless it applies to all."""
    for note in dict.fromkeys(note for score in scores.values() for note in score.notes):
        names = [name for name, score in scores.items() if note in score.notes]
        prefix = "" if len(names) == len(scores) else f"{', '.join(names)}: "
        print(prefix + add_flag_hints(note, ScoreOptions))


def _describe_failure(name: str, score: "Score", worst_pages: "Corpus") -> str:
    page_names = ", ".join(worst_pages.file_names[:LISTED_WORST_PAGE_COUNT])
    return "\n  ".join([f"{name} failed the gate.", *score.failures(), f"The worst pages: {page_names}"])


def _select_worst_pages(corpus: "Corpus", score: "Score") -> "Corpus":
    """Return the worst pages, each with the metric that it failed appended to its file name."""
    pages = corpus.take(score.worst_pages)
    names = [
        f"{name} ({metric})" for name, metric in zip(pages.file_names, score.worst_page_metrics, strict=True)
    ]
    return replace(pages, file_names=names)


def _draw_pages(corpora: list["Corpus"], output_path: Path) -> None:
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.report.contact_sheet import draw_contact_sheet
    from layoutsynth.storage.image_output import save_image

    corpus = Corpus.concatenate(corpora)
    save_image(draw_contact_sheet(corpus, range(len(corpus))), output_path)
