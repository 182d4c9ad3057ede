"""Tables, JSON and page drawings that commands output."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from layoutsynth.runtime.progress import create_progress_bar
from layoutsynth.storage.output_directory import atomic_output_directory
from layoutsynth.storage.output_metadata import OutputKind

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus

DRAWING_WIDTH_PIXELS = 1000
DRAWING_JPEG_QUALITY = 90


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Align `rows` in columns. Control characters are escaped, so that they cannot affect the terminal."""
    rows = [[cell if cell.isprintable() else ascii(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print(format_table(rows), end="\n\n")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def write_drawings(corpus: "Corpus", output_directory: Path) -> None:
    """Write a JPEG image of each page, with its boxes, into `output_directory`."""
    from layoutsynth.report.contact_sheet import draw_contact_sheet

    with (
        atomic_output_directory(output_directory, OutputKind.DRAWINGS) as staging_directory,
        create_progress_bar("Drawing", len(corpus), "pages") as progress_bar,
    ):
        for page_index, file_name in enumerate(corpus.file_names):
            path = staging_directory / f"{file_name}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            drawing = draw_contact_sheet(
                corpus, [page_index], page_width=DRAWING_WIDTH_PIXELS, label_boxes=True
            )
            drawing.save(path, quality=DRAWING_JPEG_QUALITY)
            progress_bar.update()
