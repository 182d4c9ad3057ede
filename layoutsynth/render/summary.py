"""What was cropped and typeset in a rendered dataset, stored with it as JSON."""

from pathlib import Path

import msgspec

from layoutsynth.core.layouts import Layouts
from layoutsynth.render.page_renderer import PageRenderer
from layoutsynth.render.shard_renderer import RenderStatistics

SUMMARY_FILE_NAME = "rendering.json"
MIN_FILLED_BOX_FRACTION = 0.95  # a class below it causes a warning


class ClassSummary(msgspec.Struct, kw_only=True):
    """The region counts of one class."""

    cropped: int
    typeset: int
    without_content: int  # blank, or drawn around other regions
    empty: int  # boxes of the layouts that were not rendered
    kind: str | None  # what it is typeset as
    not_typeset_because: str | None

    def describe(self) -> str:
        counts = {
            "cropped": self.cropped,
            f"typeset as {self.kind}": self.typeset,
            "without content of their own": self.without_content,
        }
        description = ", ".join(f"{count:,} {origin}" for origin, count in counts.items() if count)
        reason = f" (not typeset: {self.not_typeset_because})" if self.not_typeset_because else ""
        return (description or "no regions") + reason


class RenderSummary(msgspec.Struct, kw_only=True):
    classes: dict[str, ClassSummary]
    warnings: list[str]

    def save(self, directory: Path) -> None:
        (directory / SUMMARY_FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(self)))


def read_render_summary(directory: Path) -> RenderSummary:
    """Return the summary of the dataset that `render` wrote into `directory`."""
    return msgspec.json.decode((directory / SUMMARY_FILE_NAME).read_bytes(), type=RenderSummary)


def summarize_rendering(
    statistics: RenderStatistics, layouts: Layouts, renderer: PageRenderer
) -> RenderSummary:
    classes = {}
    inferred_kinds = []
    empty_boxes = []
    for label, (class_name, box_count) in enumerate(layouts.count_boxes_per_class().items()):
        choice = renderer.content_choices[label] if renderer.content_choices else None
        policy = renderer.class_policies[label]
        summary = ClassSummary(
            cropped=statistics.cropped_counts[class_name],
            typeset=statistics.typeset_counts[class_name],
            without_content=statistics.region_counts[class_name]
            - statistics.cropped_counts[class_name]
            - statistics.typeset_counts[class_name],
            empty=statistics.empty_counts[class_name],
            kind=choice.kind if choice and policy.typeset_fraction else None,
            not_typeset_because=choice.rejection if choice else None,
        )
        classes[class_name] = summary
        if summary.typeset and choice and choice.is_inferred:
            inferred_kinds.append(f"{class_name!r} as {choice.kind}")
        if box_count - summary.empty < MIN_FILLED_BOX_FRACTION * box_count:
            empty_boxes.append(f"{summary.empty:,} of {box_count:,} {class_name!r}")

    warnings = []
    if inferred_kinds:
        warnings.append(
            f"Typesetting {', '.join(inferred_kinds)}, as inferred from the data. "
            "To override this, pass `--kind CLASS=KIND`."
        )
    if empty_boxes:
        warnings.append(
            f"Boxes left empty and unlabelled: {', '.join(empty_boxes)}. They were too small for any "
            "content, or their page needed more crops than the source has."
        )
    return RenderSummary(classes=classes, warnings=warnings)
