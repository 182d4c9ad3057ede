"""The report of the `synth` flow, which compares detectors trained with and without synthetic pages."""

from pathlib import Path

import numpy as np

from layoutsynth.core.class_names import get_class_key
from layoutsynth.core.corpus import Corpus
from layoutsynth.report.blocks import Block, ImageBlock, Section, TableBlock, TextBlock, TextStyle
from layoutsynth.report.contact_sheet import MAX_COLUMN_COUNT, select_evenly_spaced
from layoutsynth.report.error_sections import build_errors_section, build_statistics_block
from layoutsynth.report.gallery import build_gallery_block
from layoutsynth.report.plots import LineChart, draw_charts
from layoutsynth.report.results import (
    MIN_TEST_BOX_COUNT,
    ComparisonResults,
    RecipeSummary,
    ReportFigures,
    ReportHeader,
    UntunedResult,
)
from layoutsynth.report.summary import (
    describe_final_scores,
    describe_interval_scope,
    format_final_scores,
    format_score_difference,
    format_verdict,
    list_next_steps,
    list_warnings,
    select_best_arm,
    select_gate_remedy,
)
from layoutsynth.report.writer import (
    build_contact_sheet_block,
    build_settings_table,
    write_report_files,
)

ARM_TITLES = {"real": "Real pages", "synthetic": "Synthetic pages", "mixed": "Both (mixed)"}


def write_report(output_directory: Path, results: ComparisonResults, figures: ReportFigures) -> list[Section]:
    """Write `report.html` and `report.json`, and return the report's sections."""
    sections = [_build_comparison_section(results)]
    gate_section = _build_gate_section(results, figures)
    if not results.gate.passed:
        sections.append(gate_section)
    if results.final:
        sections += [build_errors_section(results.final, figures), _build_classes_section(results)]
    sections.append(_build_pages_section(results, figures))
    if results.gate.passed:
        sections.append(gate_section)
    sections.append(_build_run_section(results))
    best_arm = select_best_arm(results) if results.arms else None
    header = ReportHeader(kind="comparison", summary=summarize_results(results), best_arm=best_arm)
    write_report_files(output_directory, "Layout detector report", sections, header, results)
    return sections


def summarize_results(results: ComparisonResults) -> list[str]:
    """Return the warnings and, after a comparison, the verdict, scores and next steps, as paragraphs."""
    if not results.final:
        return list_warnings(results)
    final_scores = f"{format_final_scores(results.final)} {describe_final_scores(results)}"
    return [*list_warnings(results), format_verdict(results), final_scores, *list_next_steps(results)]


def build_arms_table(results: ComparisonResults) -> list[list[str]]:
    """Return a header row and one row per arm."""
    has_several_seeds = len(results.arms["real"].map50_by_seed) > 1
    header = ["Trained on", "Pages", "mAP@0.5", "mAP@[.5:.95]", "Difference from real pages"]
    if has_several_seeds:
        header.append("mAP@0.5 by seed")
    rows = [header]
    for name, arm in results.arms.items():
        row = [_get_arm_title(name), f"{arm.train_page_count:,}", f"{arm.map50:.3f}", f"{arm.map:.3f}"]
        row.append(format_score_difference(results.differences[name]) if name in results.differences else "")
        if has_several_seeds:
            row.append(", ".join(f"{map50:.3f}" for map50 in arm.map50_by_seed))
        rows.append(row)
    return rows


def describe_untuned(results: ComparisonResults) -> list[str]:
    """Return a sentence on the initial detector without fine-tuning, if any of its classes match."""
    if not results.untuned:
        return []
    real_classes = results.arms["real"].per_class
    real_map50 = np.mean([real_classes[name].ap50 for name in results.untuned.per_class])
    return [
        f"Without fine-tuning, {results.parse_settings().start_name} scores {results.untuned.map50:.3f} "
        f"mAP@0.5 on the {len(results.untuned.per_class)} of {len(real_classes)} classes that it can be "
        f"matched to. Trained on real pages, it scores {real_map50:.3f} on those."
    ]


def _get_arm_title(arm_name: str) -> str:
    return ARM_TITLES.get(arm_name, arm_name)


def _build_comparison_section(results: ComparisonResults) -> Section:
    blocks: list[Block] = [TextBlock(warning, TextStyle.WARNING) for warning in list_warnings(results)]
    if results.final:
        blocks += [
            TextBlock(format_verdict(results), TextStyle.VERDICT),
            build_statistics_block(results.final),
            TextBlock(describe_final_scores(results)),
            TableBlock(build_arms_table(results)),
            *map(TextBlock, list_next_steps(results)),
            *map(TextBlock, describe_untuned(results)),
            TextBlock(_describe_method(results)),
        ]
    else:
        blocks.append(TextBlock("No detector was trained."))
    return Section("comparison", "Verdict", blocks)


def _describe_method(results: ComparisonResults) -> str:
    settings = results.parse_settings()
    real_arm = results.arms["real"]
    if settings.fold_count:
        holdout = f"each held out from every stage in one of {settings.fold_count} folds"
    else:
        holdout = "held out from every stage"
    return (
        f"Each arm is the same network, trained from the same initial weights "
        f"({settings.start_name}) for {real_arm.steps[-1]:,} steps, and tested on the same "
        f"{results.page_counts.test:,} pages of {results.page_counts.test_documents:,} documents, {holdout}. "
        f"{describe_interval_scope(len(real_arm.map50_by_seed))}"
    )


def _build_classes_section(results: ComparisonResults) -> Section:
    arms_by_title = {_get_arm_title(name): arm for name, arm in results.arms.items()}
    real_arm = results.arms["real"]
    rows = [["Class", "Test boxes", *arms_by_title]]
    for class_name, class_result in real_arm.per_class.items():
        ap50_cells = [f"{arm.per_class[class_name].ap50:.3f}" for arm in arms_by_title.values()]
        flag = " (too few)" if class_result.has_too_few_boxes else ""
        rows.append([class_name, f"{class_result.box_count:,}{flag}", *ap50_cells])
    if untuned := results.untuned:
        rows[0].append(f"Untuned {results.parse_settings().start_name}")
        for row in rows[1:]:
            row.append(_format_untuned_class(untuned, row[0]))
    blocks: list[Block] = [TableBlock(rows)]
    if any(class_result.has_too_few_boxes for class_result in real_arm.per_class.values()):
        blocks.append(
            TextBlock(
                f"The AP of a class with fewer than {MIN_TEST_BOX_COUNT} test boxes is unreliable, and still "
                "counts fully in mAP. Label more pages with that class."
            )
        )
    if real_arm.untested_classes:
        blocks.append(TextBlock(f"Excluded for lack of test boxes: {', '.join(real_arm.untested_classes)}."))

    recalls = np.linspace(0, 1, len(real_arm.precisions)).tolist()
    precision_series = {title: (recalls, arm.precisions) for title, arm in arms_by_title.items()}
    loss_series = {title: (arm.steps, arm.losses) for title, arm in arms_by_title.items()}
    charts = draw_charts(
        LineChart("Recall", "Precision", precision_series), LineChart("Step", "Training loss", loss_series)
    )
    caption = "Precision at IoU 0.5, averaged over classes, and each detector's loss on its training pages"
    blocks.append(ImageBlock.from_image(charts, caption))
    return Section("classes", "AP@0.5 by class", blocks)


def _format_untuned_class(untuned: UntunedResult, class_name: str) -> str:
    if class_name not in untuned.per_class:
        return "no matching class"
    match = {get_class_key(name): match for name, match in untuned.matches.items()}[get_class_key(class_name)]
    return f"{untuned.per_class[class_name].ap50:.3f} (as {match})"


def _build_gate_section(results: ComparisonResults, figures: ReportFigures) -> Section:
    outcome = "passed" if results.gate.passed else "failed"
    caption = "Generated layouts" if results.gate.passed else "The worst generated pages"
    blocks: list[Block] = [
        TextBlock(f"The generated pages {outcome} the gate, calibrated on the training pages."),
        TableBlock(figures.gate_table),
        *map(TextBlock, results.gate.notes),
        build_contact_sheet_block(figures.generated_layouts, caption),
    ]
    if not results.gate.passed:
        blocks.insert(1, TextBlock(f"Likely cause and remedy: {select_gate_remedy(results)}"))
    return Section("gate", f"The gate {outcome}", blocks, is_collapsed=results.gate.passed)


def _build_pages_section(results: ComparisonResults, figures: ReportFigures) -> Section:
    real_title = "Starter pages" if results.uses_starter_pages else "Real training pages"
    blocks = [_build_examples_block(figures.real_pages, real_title)]
    if figures.synthetic_pages:
        blocks.append(_build_examples_block(figures.synthetic_pages, "Synthetic pages"))
    return Section("pages", "Training pages", blocks)


def _build_examples_block(pages: Corpus, caption: str) -> Block:
    return build_gallery_block(pages.take(select_evenly_spaced(len(pages), MAX_COLUMN_COUNT)), caption)


def _build_run_section(results: ComparisonResults) -> Section:
    duration_rows = [[stage, f"{seconds:,.0f}"] for stage, seconds in results.stage_seconds.items()]
    blocks: list[Block] = [
        TextBlock(f"The generator: {results.generator_description}."),
        TextBlock(_describe_recipe(results.recipe)),
        *map(TextBlock, results.notes),
        TableBlock([["Stage", "Seconds"], *duration_rows]),
        build_settings_table(results.settings),
    ]
    return Section("run", "This run", blocks)


def _describe_recipe(recipe: RecipeSummary) -> str:
    layout_source = "spliced from the training pages" if recipe.is_spliced else "sampled from noise"
    return (
        f"Layouts are {layout_source}. In each class with a known content kind, "
        f"{recipe.typeset_fraction:.0%} of the regions are typeset, and the rest are crops. The mixed arm "
        f"samples {recipe.initial_synthetic_fraction:.0%} synthetic pages at its first step and "
        f"{recipe.final_synthetic_fraction:.0%} at its last."
    )
