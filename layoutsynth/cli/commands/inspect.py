"""The `inspect` command."""

import math
from contextlib import suppress
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from layoutsynth.cli.options.common import JsonOption
from layoutsynth.cli.options.dataset import AllSplitsOptions
from layoutsynth.cli.output import format_table, print_json
from layoutsynth.core.options import Option, OutputPath
from layoutsynth.errors import InputError
from layoutsynth.flows.config import Count

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus

# Nesting and unlabeled ink are measured on evenly spaced pages.
NESTING_PAGE_COUNT = 1000
INK_PAGE_COUNT = 50
MAX_NESTING_BOXES_PER_PAGE = 2000  # memory is quadratic in the box count
MIN_PRINTED_NESTING_RATE = 0.01
FRACTION_DECIMALS = 5
SHAPE_COLUMN_TITLES = {"width": "Width %", "height": "Height %", "aspect": "Width / height"}


class InspectOptions(AllSplitsOptions):
    as_json: JsonOption
    sheet_path: Annotated[OutputPath | None, Option(flag="--sheet", metavar="PNG")] = Field(
        None, description="Draw a contact sheet of pages with their boxes into this file."
    )
    sheet_page_count: Annotated[Count, Option(flag="--sheet-pages", metavar="N")] = Field(
        12, description="Number of pages on the contact sheet."
    )


def run(options: InspectOptions) -> None:
    """Summarize a dataset, and list the repairs that reading it required."""
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.formats.summary import summarize_corpus
    from layoutsynth.storage.image_output import save_image

    if options.sheet_path and options.sheet_path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--sheet {options.sheet_path}: expected a name that ends in .png or .jpg")
    splits = options.read_splits(words=False, assume_sizes=True)
    summary = summarize_corpus(splits)
    corpus = Corpus.concatenate(list(splits.values()))
    summary["nesting"] = _measure_nesting(corpus)
    summary["unlabelled_ink"] = _measure_unlabeled_ink(corpus)
    if options.sheet_path:
        from layoutsynth.report.contact_sheet import draw_contact_sheet, select_evenly_spaced

        page_indices = select_evenly_spaced(len(corpus), options.sheet_page_count)
        save_image(draw_contact_sheet(corpus, page_indices), options.sheet_path)
    if options.as_json:
        print_json(summary)
        return
    sections = [
        _format_overview(summary),
        _format_classes(summary),
        _format_nesting(summary["nesting"]),
        _format_repairs(summary["repairs"]),
        _format_image_problems(summary["images"]),
    ]
    print(*filter(None, sections), sep="\n\n")


def _sample_page_indices(page_count: int, max_count: int) -> range:
    return range(0, page_count, math.ceil(page_count / max_count))


def _measure_nesting(corpus: "Corpus") -> dict[str, dict[str, float]]:
    """Return, for each class with nested boxes, the fraction of its boxes inside each containing class."""
    from layoutsynth.core.nesting import compute_containment_rates

    layouts = corpus.without_crowds().layouts
    page_indices = _sample_page_indices(len(layouts), NESTING_PAGE_COUNT)
    sample = layouts.take(
        [index for index in page_indices if layouts.counts[index] <= MAX_NESTING_BOXES_PER_PAGE]
    )
    return {
        child: {
            parent: round(rate, FRACTION_DECIMALS)
            for parent, rate in zip(layouts.classes, rates, strict=True)
            if rate
        }
        for child, rates in zip(layouts.classes, compute_containment_rates(sample).tolist(), strict=True)
        if any(rates)
    }


def _measure_unlabeled_ink(corpus: "Corpus") -> float | None:
    """Return the mean fraction of the pixels outside all boxes that are ink, or None without images."""
    from layoutsynth.core.ink import measure_unlabeled_ink

    fractions = []
    for page_index in _sample_page_indices(len(corpus), INK_PAGE_COUNT):
        with suppress(InputError):  # the summary lists missing and unreadable images
            fractions += measure_unlabeled_ink(corpus.take([page_index])).tolist()
    return round(fmean(fractions), FRACTION_DECIMALS) if fractions else None


def _format_overview(summary: dict[str, Any]) -> str:
    width, height = summary["page_size"]
    per_page = summary["boxes_per_page"]
    image_count = summary["images"]["found"]
    ink_fraction = summary["unlabelled_ink"]
    split_sizes = [f"{name} {split['pages']:,} pages" for name, split in summary["splits"].items()]
    return format_table(
        [
            ["Pages", f"{summary['pages']:,}, median size {width} x {height} pixels"],
            [
                "Boxes",
                f"{summary['boxes']:,}; per page: median {per_page['median']:g}, maximum {per_page['max']:,}",
            ],
            ["Images", f"{image_count:,} found" if image_count else "none found (see --images)"],
            ["Splits", ", ".join(split_sizes) or "none"],
            ["Documents", f"{summary['documents']:,}" if summary["documents"] else "not specified"],
            [
                "Unlabelled ink",
                "not measured" if ink_fraction is None else f"{ink_fraction:.2%} of the pixels outside boxes",
            ],
        ]
    )


def _format_classes(summary: dict[str, Any]) -> str:
    splits = summary["splits"]
    rows = [["Class", "Boxes", *splits, *SHAPE_COLUMN_TITLES.values()]]
    for name, box_count in summary["classes"].items():
        counts = [box_count, *(split["classes"][name] for split in splits.values())]
        shapes = summary["shapes"].get(name)
        shape_cells = [_format_percentiles(*shapes[key]) if shapes else "-" for key in SHAPE_COLUMN_TITLES]
        rows.append([name, *(f"{count:,}" for count in counts), *shape_cells])
    return format_table(rows) + "\nShapes are medians, with the 5th and 95th percentiles."


def _format_percentiles(lower: float, median: float, upper: float) -> str:
    return f"{median:.1f} ({lower:.1f}-{upper:.1f})"


def _format_nesting(nesting: dict[str, dict[str, float]]) -> str:
    rows = [
        [child, parent, f"{rate:.0%}"]
        for child, rates in nesting.items()
        for parent, rate in rates.items()
        if rate >= MIN_PRINTED_NESTING_RATE
    ]
    if not rows:
        return f"No class has {MIN_PRINTED_NESTING_RATE:.0%} of its boxes inside another class."
    return format_table([["Nested class", "Inside", "Boxes"], *rows])


def _format_repairs(repair_counts: dict[str, int]) -> str:
    if not repair_counts:
        return "No repairs were needed."
    rows = [[kind.replace("_", " "), f"{count:,}"] for kind, count in repair_counts.items()]
    return format_table([["Repair", "Count"], *rows])


def _format_image_problems(images: dict[str, Any]) -> str:
    from layoutsynth.formats.images.validation import ImageValidationReport

    missing = images["missing"] if images["found"] else []
    return ImageValidationReport(missing=missing, unreadable=images["unreadable"]).format_errors()
