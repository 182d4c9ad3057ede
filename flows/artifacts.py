"""The report and progress bars in Prefect's UI."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import layoutsynth.flows.prefect_environment  # noqa: F401

# isort: split
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)

from layoutsynth.flows.server import get_configured_api_url, is_loopback
from layoutsynth.report.blocks import Section, TextBlock, TextStyle, contains_page_images, to_markdown
from layoutsynth.runtime.progress import observe_progress

PROGRESS_STEP_PERCENT = 5
REDACTION_NOTE = (
    "Page images are in report.html only, because this server is not on the machine that ran the flow. "
    "To show them here, set send_pictures."
)


class ProgressArtifact:
    """A progress bar in the UI, which is updated in steps of `PROGRESS_STEP_PERCENT`."""

    def __init__(self, title: str) -> None:
        self._artifact_id: Any = create_progress_artifact(0, description=title)
        self._reported_percent = 0

    def update(self, completed_fraction: float) -> None:
        percent = int(100 * completed_fraction) // PROGRESS_STEP_PERCENT * PROGRESS_STEP_PERCENT
        if percent > self._reported_percent:
            update_progress_artifact(self._artifact_id, percent)
            self._reported_percent = percent


@contextmanager
def publish_progress(title: str) -> Iterator[None]:
    """Mirror this thread's progress bar in the UI."""
    artifact = ProgressArtifact(title)
    with observe_progress(artifact.update):
        yield
    artifact.update(1)  # A training may stop early.


def publish_table(table: list[list[str]], key: str, description: str) -> None:
    header, *rows = table
    create_table_artifact([dict(zip(header, row, strict=True)) for row in rows], key, description)


def publish_report(sections: list[Section], send_pictures: bool) -> None:
    sections = redact_page_images(sections, get_configured_api_url(), send_pictures)
    for section in reversed(sections):  # The first section is then the newest artifact.
        create_markdown_artifact(to_markdown(section), section.key, describe_section(section))


def describe_section(section: Section) -> str:
    """Return the text on an artifact's card. It is the verdict, because a run's cards are in random order."""
    text_blocks = (block for block in section.blocks if isinstance(block, TextBlock))
    return next((block.text for block in text_blocks if block.style is TextStyle.VERDICT), section.title)


def redact_page_images(sections: list[Section], api_url: str | None, send_pictures: bool) -> list[Section]:
    """Remove the page images if the server is on another machine, unless `send_pictures` is set."""
    if send_pictures or not api_url or is_loopback(api_url):
        return sections
    return [_redact_section(section) for section in sections]


def _redact_section(section: Section) -> Section:
    kept_blocks = [block for block in section.blocks if not contains_page_images(block)]
    if len(kept_blocks) == len(section.blocks):
        return section
    return replace(section, blocks=[*kept_blocks, TextBlock(REDACTION_NOTE)])
