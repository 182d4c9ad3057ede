"""The dataset card, which describes the content and provenance of a rendered dataset in Markdown."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path

import layoutsynth
from layoutsynth.core.corpus import Corpus
from layoutsynth.render.page_renderer import PageRenderer
from layoutsynth.render.shard_renderer import RenderStatistics
from layoutsynth.render.summary import RenderSummary

PRIVACY_NOTICE = (
    "**These pages contain pixels, words and file names of the source dataset. They are not anonymous.** "
    "The license and confidentiality terms of the source apply to them."
)


def format_dataset_card(
    summary: RenderSummary,
    statistics: RenderStatistics,
    page_count: int,
    source: Corpus | None,
    renderer: PageRenderer,
) -> str:
    region_count = sum(statistics.region_counts.values())
    blocks = [
        "# Synthetic pages",
        f"{page_count:,} pages with {region_count:,} labeled regions, "
        f"rendered by layoutsynth {layoutsynth.__version__}.",
        _format_class_table(summary, statistics),
        *map(_escape_markdown, summary.warnings),
        "## Provenance",
        *_describe_provenance(statistics, source, renderer),
        "## Settings",
        _format_settings(renderer),
    ]
    return "\n\n".join(blocks) + "\n"


def _format_class_table(summary: RenderSummary, statistics: RenderStatistics) -> str:
    rows = ["| Class | Regions | Boxes left empty | Content |", "| --- | --: | --: | --- |"]
    for class_name, class_summary in summary.classes.items():
        region_count = statistics.region_counts[class_name]
        content = _escape_markdown(class_summary.describe())
        rows.append(
            f"| {_escape_markdown(class_name)} | {region_count:,} | {class_summary.empty:,} | {content} |"
        )
    return "\n".join(rows)


def _describe_provenance(
    statistics: RenderStatistics, source: Corpus | None, renderer: PageRenderer
) -> list[str]:
    crop_index = renderer.crop_index
    if source is None or crop_index is None:
        paragraphs = ["No real page was used: all content is typeset."]
    else:
        paragraphs = [
            f"Crops, backgrounds and unlabelled content come from {len(crop_index.page_table):,} of the "
            f"{len(source):,} pages of {_escape_markdown(Path(source.origin).name)}. Of the "
            f"{len(crop_index.crop_table):,} extracted crops, {len(statistics.crop_hashes):,} are "
            "the `source` of an annotation.",
            PRIVACY_NOTICE,
        ]
    if renderer.typeset_resources:
        text_path = renderer.settings.text_path
        text_origin = (
            f"taken from {_escape_markdown(Path(text_path).name)}" if text_path else "randomly generated"
        )
        font_names = ", ".join(
            _escape_markdown(family.name) for family in renderer.typeset_resources.font_families
        )
        paragraphs.append(f"Typeset text is {text_origin}. Fonts: {font_names}.")
    return paragraphs


def _format_settings(renderer: PageRenderer) -> str:
    """Return the settings as a code block. Directories are omitted, because a card may be published."""
    settings = renderer.settings
    values = {"seed": renderer.seed, **asdict(settings)}
    values["text_path"] = settings.text_path and Path(settings.text_path).name
    values["font_paths"] = [Path(path).name for path in settings.font_paths]
    return textwrap.indent(json.dumps(values, indent=2, ensure_ascii=False), "    ")


def _escape_markdown(text: str) -> str:
    return "".join(char if char.isalnum() or char in " .,:-'()" else f"&#{ord(char)};" for char in text)
