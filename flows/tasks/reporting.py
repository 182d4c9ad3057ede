"""The results and the report of the flow `synth`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import TrainSettings
from layoutsynth.detect.error_analysis import ErrorAnalysis
from layoutsynth.detect.settings import IMAGENET_START
from layoutsynth.experiment.recipe import compute_mixing_schedule
from layoutsynth.flows.config import SynthConfig
from layoutsynth.flows.run_directory import FAILED_GATE_DIRECTORY, RunDirectory
from layoutsynth.flows.tasks.comparison import ArmComparison
from layoutsynth.flows.tasks.data import count_pages
from layoutsynth.flows.tasks.previous_test_pages import TEST_FILE_NAME
from layoutsynth.flows.tasks.synthesis import GateOutcome, SynthesisPlan
from layoutsynth.formats import write_coco
from layoutsynth.formats.images.export import export_images
from layoutsynth.report.blocks import Section
from layoutsynth.report.detector_report import write_report
from layoutsynth.report.results import (
    ComparisonResults,
    FinalDetectorResult,
    GateResult,
    RecipeSummary,
    ReportFigures,
    UntunedResult,
)
from layoutsynth.report.writer import EXAMPLE_PAGE_COUNT


@dataclass(frozen=True)
class ReportContent:
    """What the report shows. A run that stops at the gate has no comparison."""

    results: ComparisonResults
    figures: ReportFigures
    test: Corpus

    def with_comparison(self, comparison: ArmComparison, synthetic_pages: Corpus) -> "ReportContent":
        results = msgspec.structs.replace(
            self.results, arms=comparison.arms, differences=comparison.differences
        )
        return ReportContent(results, replace(self.figures, synthetic_pages=synthetic_pages), self.test)

    def with_final(self, final: FinalDetectorResult, analysis: ErrorAnalysis) -> "ReportContent":
        pages, captions = analysis.select_worst_pages(EXAMPLE_PAGE_COUNT)
        figures = replace(self.figures, worst_test_pages=pages, worst_page_captions=captions)
        return ReportContent(msgspec.structs.replace(self.results, final=final), figures, self.test)

    def with_untuned(self, untuned: UntunedResult | None) -> "ReportContent":
        return replace(self, results=msgspec.structs.replace(self.results, untuned=untuned))

    def with_final_page_count(self, page_count: int) -> "ReportContent":
        page_counts = msgspec.structs.replace(self.results.page_counts, final=page_count)
        return replace(self, results=msgspec.structs.replace(self.results, page_counts=page_counts))

    def with_task_seconds(self, task_seconds: dict[str, float]) -> "ReportContent":
        return replace(self, results=msgspec.structs.replace(self.results, stage_seconds=task_seconds))


def create_report_content(
    config: SynthConfig,
    plan: SynthesisPlan,
    train_settings: TrainSettings,
    gate: GateOutcome,
    test: Corpus,
    notes: Sequence[str],
) -> ReportContent:
    """Return what is known after the gate. With cross-validation, `plan` is that of the first fold."""
    assert train_settings.steps is not None
    schedule = compute_mixing_schedule(
        len(plan.real_pages), is_fine_tuning=config.detector.start != IMAGENET_START
    )
    recipe = RecipeSummary(
        is_spliced=plan.is_spliced,
        typeset_fraction=plan.render_settings.default_typeset_fraction,
        initial_synthetic_fraction=schedule.initial_synthetic_fraction,
        final_synthetic_fraction=schedule.final_synthetic_fraction,
        step_count=train_settings.steps,
    )
    results = ComparisonResults(
        uses_starter_pages=not config.data.source,
        settings=config.to_parameters(),
        engine=train_settings.engine,
        generator_description=plan.describe_generator(),
        page_counts=msgspec.structs.replace(count_pages(plan.real_pages, test), synthetic=plan.page_count),
        gate=GateResult.from_dict(gate.score.to_dict()),
        notes=list(notes),
        arms={},
        differences={},
        recipe=recipe,
        stage_seconds={},
    )
    layouts = gate.layouts
    if not gate.score.passed and gate.score.worst_pages:
        layouts = layouts.take(gate.score.worst_pages[:EXAMPLE_PAGE_COUNT])
    figures = ReportFigures(
        gate_table=gate.score.table(), generated_layouts=layouts, real_pages=plan.real_pages
    )
    return ReportContent(results, figures, test)


def save_report(content: ReportContent, run_directory: RunDirectory) -> tuple[list[Section], Path]:
    """Write the report and the test pages, and return the report's sections and its final path."""
    test = export_images(replace(content.test, words=None), run_directory.staging_path / "images")
    write_coco(test, run_directory.staging_path / TEST_FILE_NAME)
    sections = write_report(run_directory.staging_path, content.results, content.figures)
    report_directory = run_directory.output_path
    # A run without detectors must not replace one that has them.
    if not content.results.arms and (run_directory.output_path / "detectors").exists():
        run_directory.preserve_previous_run()
        report_directory /= FAILED_GATE_DIRECTORY
    return sections, report_directory / "report.html"
