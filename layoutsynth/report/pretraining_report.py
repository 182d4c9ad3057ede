"""The report of the `lm` flow, which compares LayoutLM with and without pre-training on rendered pages."""

from pathlib import Path
from statistics import mean

from layoutsynth.core.corpus import Corpus
from layoutsynth.report.blocks import Block, Section, TableBlock, TextBlock, TextStyle
from layoutsynth.report.results import PRETRAINING_ARMS, PretrainingResults, ReportHeader
from layoutsynth.report.summary import describe_interval_scope, format_conclusion, format_score_difference
from layoutsynth.report.writer import build_contact_sheet_block, build_settings_table, write_report_files

ARM_TITLES = ("Without pre-training", "With pre-training")
WORD_ORDER_TITLES = {"geometry": "Geometric word order, as in `predict`", "file": "The file's word order"}
STARTER_PAGES_WARNING = (
    "These are not real pages: layoutsynth typeset them itself. The results show that the pipeline runs, "
    "and say nothing about real documents."
)


def write_report(
    output_directory: Path, results: PretrainingResults, rendered_pages: Corpus, predictions: Corpus
) -> list[Section]:
    """Write `report.html` and `report.json`, and return the report's sections."""
    page_blocks: list[Block] = [
        build_contact_sheet_block(rendered_pages, "Rendered pages"),
        build_contact_sheet_block(predictions, "Predictions of the pre-trained model on test pages"),
    ]
    run_blocks: list[Block] = [*map(TextBlock, results.notes), build_settings_table(results.settings)]
    sections = [
        _build_comparison_section(results),
        Section("lm-classes", "F1 by class, in geometric word order", [_build_class_table(results)]),
        Section("lm-pages", "Pages", page_blocks),
        Section("lm-run", "This run", run_blocks),
    ]
    header = ReportHeader(kind="pretraining", summary=summarize_results(results))
    write_report_files(output_directory, "LayoutLM pre-training report", sections, header, results)
    return sections


def summarize_results(results: PretrainingResults) -> list[str]:
    """Return the warnings and the verdict, as paragraphs."""
    return [*_list_warnings(results), format_verdict(results)]


def format_verdict(results: PretrainingResults) -> str:
    """Return the conclusion in geometric word order, its scores, and which model to use."""
    difference = results.differences["geometry"]
    baseline_f1 = results.compute_mean_f1("without", "geometry")
    pretrained_f1 = results.compute_mean_f1("with", "geometry")
    best_arm = "with" if difference.value > 0 else "without"
    return (
        f"{format_conclusion(difference)} Pre-training on them changed F1 from {baseline_f1:.3f} to "
        f"{pretrained_f1:.3f}, {format_score_difference(difference)}. Use the model in models/{best_arm}."
    )


def _list_warnings(results: PretrainingResults) -> list[str]:
    return [STARTER_PAGES_WARNING] if results.uses_starter_pages else []


def _build_comparison_section(results: PretrainingResults) -> Section:
    rows = [["F1", *ARM_TITLES, "Difference"]]
    for word_order, title in WORD_ORDER_TITLES.items():
        f1_cells = [f"{results.compute_mean_f1(arm_name, word_order):.3f}" for arm_name in PRETRAINING_ARMS]
        rows.append([title, *f1_cells, format_score_difference(results.differences[word_order])])
    blocks: list[Block] = [
        *(TextBlock(warning, TextStyle.WARNING) for warning in _list_warnings(results)),
        TextBlock(format_verdict(results), TextStyle.VERDICT),
        TableBlock(rows),
        TextBlock(_describe_method(results)),
    ]
    return Section("lm-comparison", "Did pre-training help?", blocks)


def _describe_method(results: PretrainingResults) -> str:
    settings = results.parse_settings()
    page_counts = results.page_counts
    objectives = "predicted masked words and classified pages"
    if settings.tag_regions:
        objectives += ", and tagged each word with the class of its rendered region"
    return (
        f"Pre-training {objectives}. Both models are initialized from {settings.initial_model}, fine-tuned "
        f"with the same settings on the same {page_counts.train:,} pages, and tested on {page_counts.test:,} "
        f"pages of {page_counts.test_documents:,} documents, held out from every stage. "
        f"{describe_interval_scope(len(results.arms['with']))}"
    )


def _build_class_table(results: PretrainingResults) -> TableBlock:
    scores_by_arm = {arm_name: results.parse_scores(arm_name, "geometry") for arm_name in PRETRAINING_ARMS}
    rows = [["Class", "Support", *ARM_TITLES]]
    for class_name, class_scores in scores_by_arm["without"][0].per_class.items():
        if class_scores.support:
            mean_f1s = [
                mean(scores.per_class[class_name].f1 for scores in seed_scores)
                for seed_scores in scores_by_arm.values()
            ]
            rows.append([class_name, f"{class_scores.support:,}", *(f"{f1:.3f}" for f1 in mean_f1s)])
    return TableBlock(rows)
