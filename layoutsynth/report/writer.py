"""The files and blocks that both kinds of report share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from layoutsynth.core.corpus import Corpus
from layoutsynth.report.blocks import ImageBlock, Section, TableBlock, to_html
from layoutsynth.report.contact_sheet import draw_contact_sheet, select_evenly_spaced
from layoutsynth.report.results import ComparisonResults, PretrainingResults, ReportHeader

EXAMPLE_PAGE_COUNT = 8


def write_report_files(
    output_directory: Path,
    title: str,
    sections: list[Section],
    header: ReportHeader,
    results: ComparisonResults | PretrainingResults,
) -> None:
    """Write `sections` to `report.html`, and `header` and `results` to `report.json`."""
    source = _format_setting(results.settings.get("source") or "starter pages")
    html = to_html(sections, title=title, source=source, created_at=header.created_at)
    (output_directory / "report.html").write_text(html, encoding="utf-8")
    encoded = msgspec.json.encode(msgspec.to_builtins(header) | msgspec.to_builtins(results))
    (output_directory / "report.json").write_bytes(msgspec.json.format(encoded) + b"\n")


def build_settings_table(settings: Mapping[str, Any]) -> TableBlock:
    rows = [[name, _format_setting(value)] for name, value in settings.items() if value not in (None, {})]
    return TableBlock([["Setting", "Value"], *rows])


def build_contact_sheet_block(corpus: Corpus, caption: str) -> ImageBlock:
    image = draw_contact_sheet(corpus, select_evenly_spaced(len(corpus), EXAMPLE_PAGE_COUNT))
    return ImageBlock.from_image(image, caption, contains_page_images=any(corpus.images))


def _format_setting(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)
