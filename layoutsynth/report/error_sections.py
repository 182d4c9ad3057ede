"""The parts of the report that describe the final detector and its errors."""

from layoutsynth.report.blocks import Block, Section, Statistic, StatisticsBlock, TableBlock, TextBlock
from layoutsynth.report.gallery import build_gallery_block
from layoutsynth.report.results import FinalDetectorResult, ReportFigures

ERROR_DESCRIPTIONS = {
    "missed": "A labelled box has no detection.",
    "spurious": "A detection matches no labelled box.",
    "wrong class": "A detection matches a labelled box of another class.",
    "split": "One labelled box is detected as several parts.",
    "merged": "One detection spans several labelled boxes.",
    "badly placed": "A detection has the class of a labelled box, but an IoU from 0.1 to 0.5.",
    "duplicate": "A labelled box that is already detected has another detection.",
}
CORRECT_RGB = "31 157 85"
ERROR_RGB = "229 56 59"
MIN_CELL_OPACITY = 0.1
CELL_OPACITY_RANGE = 0.5


def build_statistics_block(final: FinalDetectorResult) -> StatisticsBlock:
    return StatisticsBlock(
        [
            Statistic("mAP@0.5", f"{final.map50:.3f}", final.describe_interval()),
            Statistic("Precision", f"{final.precision:.1%}", "of the detections are correct"),
            Statistic("Recall", f"{final.recall:.1%}", "of the labelled boxes are detected"),
            Statistic("Score threshold", f"{final.score_threshold:.2f}", "stored with the detector"),
        ]
    )


def build_errors_section(final: FinalDetectorResult, figures: ReportFigures) -> Section:
    error_rows = [
        [name, f"{count:,}", ERROR_DESCRIPTIONS[name]] for name, count in final.error_counts.items()
    ]
    blocks: list[Block] = [
        TextBlock(
            f"The {final.arm_name} arm's detections on the test pages, at score threshold "
            f"{final.score_threshold:.2f}. The confusion matrix matches boxes one to one at IoU 0.5, and has "
            "one row per labelled class and one column per detected class."
        ),
        _build_confusion_table(final),
        TableBlock([["Error type", "Count", "Definition"], *error_rows]),
    ]
    if figures.worst_test_pages:
        caption = "The test pages with the most errors"
        blocks.append(
            build_gallery_block(
                figures.worst_test_pages, caption, figures.worst_page_captions, "false negative"
            )
        )
    return Section("errors", "Errors", blocks)


def _build_confusion_table(final: FinalDetectorResult) -> TableBlock:
    rows = [["Labelled as", *final.classes, "No matching detection"]]
    cell_colors = {}
    row_titles = [*final.classes, "No matching label"]
    for row_index, (title, counts) in enumerate(zip(row_titles, final.confusion_matrix, strict=True), 1):
        rows.append([title, *(f"{count:,}" for count in counts)])
        for column_index, count in enumerate(counts, 1):
            if count:
                rgb = CORRECT_RGB if row_index == column_index else ERROR_RGB
                opacity = MIN_CELL_OPACITY + CELL_OPACITY_RANGE * count / sum(counts)
                cell_colors[row_index, column_index] = f"rgb({rgb} / {opacity:.2f})"
    rows[-1][-1] = ""  # True negatives are undefined in detection.
    return TableBlock(rows, cell_colors)
