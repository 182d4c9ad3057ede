"""The tasks that turn real pages into synthetic ones: fit, score, sample and render."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from layoutsynth import diffusion
from layoutsynth.core.class_names import canonicalize_class_keys
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion import FitSettings, Generator, SampleSettings
from layoutsynth.experiment.recipe import compute_splicing_fit_step_count, compute_typeset_fraction
from layoutsynth.flows.artifacts import publish_progress
from layoutsynth.flows.config import ExecutionConfig, FittingConfig, LayoutMode, SynthesisConfig
from layoutsynth.flows.executors import ExecutorFactory
from layoutsynth.flows.run_directory import RunDirectory, StageResult
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.formats import read_dataset
from layoutsynth.metrics import TIDINESS, Gate, Score, judge
from layoutsynth.metrics.gate.calibration import MAX_PAGES
from layoutsynth.render import RenderSettings, read_render_summary, render
from layoutsynth.render.typeset.resources import TypesetResources
from layoutsynth.report.contact_sheet import draw_contact_sheet
from layoutsynth.report.training_plots import save_fitting_plots
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.storage.output_directory import CHECKPOINT_FILE_NAME
from layoutsynth.storage.output_metadata import OutputKind

logger = logging.getLogger(__name__)

MIN_PAGES_FROM_SCRATCH = 5000  # With fewer pages, the pretrained generator is fine-tuned.
MAX_STEERED_GATE_PAGE_COUNT = 250
LAYOUTS_FILE_NAME = "annotations.json"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SynthesisPlan:
    """One set of real pages, and the settings for generating synthetic pages from it."""

    real_pages: Corpus
    page_count: int
    config: SynthesisConfig
    fitting: FittingConfig
    execution: ExecutionConfig
    run_directory: RunDirectory

    @cached_property
    def real_layouts(self) -> Layouts:
        return self.real_pages.without_crowds().layouts

    @property
    def is_spliced(self) -> bool:
        """Whether layouts start as splices of the real ones, and not as noise."""
        if self.config.layouts is LayoutMode.AUTO:
            return len(self.real_pages) < diffusion.SMALL_DATASET_PAGE_COUNT and not self.fitting.generator
        return self.config.layouts is LayoutMode.SPLICED

    @property
    def fit_settings(self) -> FitSettings:
        page_count = len(self.real_pages)
        if self.is_spliced and uses_base_generator(self.fitting, page_count) and not self.fitting.fit_minutes:
            return FitSettings(step_count=compute_splicing_fit_step_count(page_count))
        return FitSettings(minutes=self.fitting.fit_minutes)

    @property
    def render_settings(self) -> RenderSettings:
        typeset_fraction = self.config.typeset
        if typeset_fraction is None:
            typeset_fraction = compute_typeset_fraction(len(self.real_pages))
        return RenderSettings(
            default_typeset_fraction=typeset_fraction,
            content_kinds=self.config.kinds or {},
            text_path=Path(self.config.text).absolute() if self.config.text else None,
            font_paths=tuple(Path(path).absolute() for path in self.config.fonts or ()),
            degradation_strength=self.config.wear,
            include_words=self.config.words,
        )

    def check_settings(self, base_generator: Generator) -> None:
        """Reject unknown classes, and unusable text or fonts, before the long stages."""
        classes = base_generator.classes if self.fitting.generator else self.real_layouts.get_used_classes()
        canonicalize_class_keys(self.config.boost or {}, classes, "the layouts will have")
        settings = self.render_settings.canonicalize_class_names(classes)
        TypesetResources.load(settings.font_paths, settings.text_path)

    def describe_generator(self) -> str:
        if self.fitting.generator:
            return f"{self.fitting.generator}, without fitting"
        if uses_base_generator(self.fitting, len(self.real_pages)):
            return f"fine-tuned from {diffusion.PRETRAINED_GENERATOR_NAME} on the training pages"
        return "trained on the training pages"


@dataclass(frozen=True)
class GateOutcome:
    score: Score
    layouts: Corpus  # the sample that `score.worst_pages` indexes


def uses_base_generator(fitting: FittingConfig, real_page_count: int) -> bool:
    """Return whether the run uses or fine-tunes an existing generator, and does not train a new one."""
    return bool(fitting.generator) or real_page_count < MIN_PAGES_FROM_SCRATCH


def get_or_fit_generator(plan: SynthesisPlan, base_generator: Generator) -> TaskResult[Generator]:
    if plan.fitting.generator:
        return TaskResult(base_generator)
    return fit_generator(plan, base_generator)


@define_task("fit")
def fit_generator(plan: SynthesisPlan, base_generator: Generator) -> TaskResult[Generator]:
    initial_generator = base_generator if uses_base_generator(plan.fitting, len(plan.real_pages)) else None
    settings = plan.fit_settings
    seed = plan.execution.seed
    device = plan.execution.device

    def fit_and_save(directory: Path) -> None:
        with publish_progress("Fitting"):
            generator, history = diffusion.fit(
                plan.real_layouts,
                settings,
                base_generator=initial_generator,
                seed=seed,
                device=device,
                checkpoint_path=directory / CHECKPOINT_FILE_NAME,
            )
        generator.save(directory)
        samples = diffusion.sample_preview(generator, device, seed)
        save_fitting_plots(directory, history.steps, history.losses, history.validation_losses, samples)

    initial_hash = initial_generator.compute_hash() if initial_generator else None
    cache_key = compute_hash(
        diffusion.ALGORITHM_VERSION,
        plan.real_layouts,
        initial_hash,
        settings.minutes,
        settings.step_count,
        seed,
    )
    stage = plan.run_directory.get_or_build("generator", OutputKind.GENERATOR, cache_key, fit_and_save)
    return TaskResult(Generator.load(stage.path), stages=[stage])


@define_task("score")
def score_layouts(
    plan: SynthesisPlan, generator: Generator, executors: ExecutorFactory
) -> TaskResult[GateOutcome]:
    """Apply the gate to a sample of layouts, before the long stages."""
    plain_count = min(plan.page_count, MAX_PAGES)
    steered_count = min(plain_count, MAX_STEERED_GATE_PAGE_COUNT)
    plain, plain_stage = _sample(plan, generator, executors, "gate/plain", plain_count, is_steered=False)
    steered, steered_stage = _sample(
        plan, generator, executors, "gate/steered", steered_count, is_steered=True
    )

    gate = Gate(
        plan.real_layouts, plan.real_layouts, documents=plan.real_pages.documents, seed=plan.execution.seed
    )
    plain_score = judge(plain.layouts, gate)
    # Steering changes the class distribution on purpose, so only tidiness is gated.
    steered_score = judge(steered.layouts, gate, gated=TIDINESS, metrics=())
    steered_metrics = {f"steered_{name}": result for name, result in steered_score.metrics.items()}
    score = replace(plain_score, metrics=plain_score.metrics | steered_metrics)

    outcome = GateOutcome(score, plain)
    if plain_score.passed and not steered_score.passed:
        score = replace(
            score, worst_pages=steered_score.worst_pages, worst_page_metrics=steered_score.worst_page_metrics
        )
        outcome = GateOutcome(score, steered)
    logger.info("The generated layouts %s the gate.", "passed" if score.passed else "failed")
    return TaskResult(outcome, stages=[plain_stage, steered_stage])


def select_gate_outcome(outcomes: Sequence[GateOutcome]) -> GateOutcome:
    """Return the outcome of the first fold that failed the gate, or else that of the first fold."""
    return next((outcome for outcome in outcomes if not outcome.score.passed), outcomes[0])


@define_task("sample")
def sample_layouts(
    plan: SynthesisPlan, generator: Generator, executors: ExecutorFactory
) -> TaskResult[Layouts]:
    samples, stage = _sample(plan, generator, executors, "layouts", plan.page_count, is_steered=True)
    return TaskResult(samples.layouts, stages=[stage])


@define_task("render")
def render_pages(plan: SynthesisPlan, layouts: Layouts, executors: ExecutorFactory) -> TaskResult[Path]:
    """Render `layouts`, and return the directory of the synthetic dataset."""
    crop_stage, stage = _render(plan, layouts, plan.render_settings, executors, "synthetic")
    summary = read_render_summary(stage.path)
    notes = [f"Synthetic {name!r}: {counts.describe()}." for name, counts in summary.classes.items()]
    return TaskResult(stage.path, stages=[crop_stage, stage], notes=notes + summary.warnings)


@define_task("render undegraded")
def render_undegraded_pages(
    plan: SynthesisPlan, layouts: Layouts, executors: ExecutorFactory
) -> TaskResult[Path]:
    """Render the first of `layouts` without degradation, for the gate, and return their directory."""
    settings = replace(plan.render_settings, degradation_strength=0)
    first_layouts = layouts.take(range(min(len(layouts), MAX_PAGES)))
    _, stage = _render(plan, first_layouts, settings, executors, "gate/undegraded")
    note = "The gate judged the rendered pages before `wear` was applied."
    return TaskResult(stage.path, stages=[stage], notes=[note])


@define_task("read synthetic")
def read_synthetic_pages(directory: Path) -> TaskResult[Corpus]:
    pages = read_dataset(directory, words=False)
    return TaskResult(replace(pages, origin="the synthetic pages", sources=None))


def _render(
    plan: SynthesisPlan,
    layouts: Layouts,
    settings: RenderSettings,
    executors: ExecutorFactory,
    stage_name: str,
) -> tuple[StageResult, StageResult]:
    """Render `layouts` into a stage. Return the stage of the crops, and that of the pages."""
    crop_stage = plan.run_directory.prepare_stage_directory("crops")

    def update_dataset(directory: Path) -> bool:
        with executors.open_for_shards("Rendering") as executor:
            return render(
                layouts,
                directory,
                plan.real_pages,
                settings,
                plan.execution.seed,
                format=plan.config.format.value,
                executor=executor,
                draw_contact_sheet=draw_contact_sheet,
                crop_directory=crop_stage.path,
            )

    return crop_stage, plan.run_directory.run_cached_stage(stage_name, update_dataset)


def _sample(
    plan: SynthesisPlan,
    generator: Generator,
    executors: ExecutorFactory,
    stage_name: str,
    page_count: int,
    is_steered: bool,
) -> tuple[Corpus, StageResult]:
    """Sample layouts into a stage. Steering applies `boost` and oversamples rare classes."""
    sampler = diffusion.sampler(
        generator,
        SampleSettings(device=plan.execution.device),
        plan.execution.seed,
        plan.config.boost if is_steered else None,
        balance=is_steered,
        splice=plan.real_layouts if plan.is_spliced else None,
    )

    def write_layouts(directory: Path) -> None:
        with executors.open_for_sampling("Sampling") as executor:
            diffusion.write_samples(sampler, page_count, directory / LAYOUTS_FILE_NAME, executor)

    cache_key = diffusion.compute_samples_key(sampler, page_count)
    stage = plan.run_directory.get_or_build(stage_name, OutputKind.LAYOUTS, cache_key, write_layouts)
    return read_dataset(stage.path / LAYOUTS_FILE_NAME), stage
