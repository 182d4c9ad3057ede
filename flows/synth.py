"""The flow `synth`: from labelled pages to a report on whether synthetic pages help a detector."""

import logging

from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import TrainSettings
from layoutsynth.detect.engines import resolve_engine
from layoutsynth.detect.initialization import download_imagenet_weights
from layoutsynth.detect.presets import PRESETS
from layoutsynth.detect.settings import get_default_start, load_start, plan_pixel_count
from layoutsynth.diffusion import Generator
from layoutsynth.errors import GateFailedError
from layoutsynth.flows.artifacts import publish_report, publish_table
from layoutsynth.flows.config import (
    ClusterConfig,
    ComparisonConfig,
    Count,
    DataConfig,
    DetectorTrainingConfig,
    EngineName,
    ExecutionConfig,
    FailedGateAction,
    FittingConfig,
    FoldCount,
    Fraction,
    LayoutMode,
    OutputConfig,
    PositiveNumber,
    PresetName,
    Seed,
    SeedCount,
    SynthConfig,
    SynthesisConfig,
    SyntheticFormat,
)
from layoutsynth.flows.cost_estimate import (
    DetectorWorkload,
    check_run_disk_space,
    estimate_run_cost,
    log_run_cost,
)
from layoutsynth.flows.executors import ExecutorFactory, open_executors
from layoutsynth.flows.parameters import define_flow, resolve_defaults
from layoutsynth.flows.run_directory import RunDirectory, open_run_directory
from layoutsynth.flows.task_results import RunRecord
from layoutsynth.flows.tasks.comparison import analyze_arm, compare_arms
from layoutsynth.flows.tasks.data import log_data_splits, read_data_splits
from layoutsynth.flows.tasks.dataset_gate import score_rendered_pages
from layoutsynth.flows.tasks.detector_training import (
    copy_final_detector,
    resolve_step_count,
    train_arms,
    train_final_detector,
)
from layoutsynth.flows.tasks.initial_detector import drop_seen_test_pages, evaluate_untuned
from layoutsynth.flows.tasks.leakage import remove_leakage
from layoutsynth.flows.tasks.reporting import create_report_content, save_report
from layoutsynth.flows.tasks.synthesis import (
    SynthesisPlan,
    get_or_fit_generator,
    read_synthetic_pages,
    render_pages,
    render_undegraded_pages,
    sample_layouts,
    score_layouts,
    select_gate_outcome,
)
from layoutsynth.report.detector_report import build_arms_table, summarize_results
from layoutsynth.report.results import ComparisonResults
from layoutsynth.report.summary import select_best_arm
from layoutsynth.storage.output_metadata import OutputKind

logger = logging.getLogger(__name__)


@define_flow("synth", SynthConfig, summarize_results)
def synth(
    source: list[str] | str | None = None,
    test: str | None = None,
    out: str | None = None,
    generator: str | None = None,
    fit_minutes: PositiveNumber | None = None,
    on_failed_gate: FailedGateAction = FailedGateAction.STOP,
    pages: Count | None = None,
    layouts: LayoutMode = LayoutMode.AUTO,
    boost: dict[str, PositiveNumber] | None = None,
    typeset: Fraction | None = None,
    kinds: dict[str, str] | None = None,
    text: str | None = None,
    fonts: list[str] | None = None,
    wear: Fraction = 0,
    words: bool = False,
    format: SyntheticFormat = SyntheticFormat.COCO,
    synthetic_arm: bool = True,
    other_arms: dict[str, str] | None = None,
    seeds: SeedCount = 1,
    folds: FoldCount | None = None,
    retrain: bool = False,
    start: str | None = None,
    resolution: int | None = None,
    preset: PresetName = PresetName.SMALL,
    steps: Count | None = None,
    classify_pictures: bool = True,
    engine: EngineName = EngineName.AUTO,
    device: str = "auto",
    ray: str | None = None,
    seed: Seed = 0,
    images: str | None = None,
    classes: dict[str, str | None] | None = None,
    send_pictures: bool = False,
) -> ComparisonResults:
    """Generate synthetic pages, and compare detectors trained on real pages, synthetic pages and both."""
    config = SynthConfig(
        data=DataConfig(source=source, test=test, images=images, classes=classes),
        output=OutputConfig(out=out, send_pictures=send_pictures),
        fitting=FittingConfig(generator=generator, fit_minutes=fit_minutes),
        execution=ExecutionConfig(device=device, seed=seed),
        synthesis=SynthesisConfig(
            on_failed_gate=on_failed_gate,
            pages=pages,
            layouts=layouts,
            boost=boost,
            typeset=typeset,
            kinds=kinds,
            text=text,
            fonts=fonts,
            wear=wear,
            words=words,
            format=format,
        ),
        comparison=ComparisonConfig(
            synthetic_arm=synthetic_arm, other_arms=other_arms, seeds=seeds, folds=folds, retrain=retrain
        ),
        detector=DetectorTrainingConfig(
            start=start,
            resolution=resolution,
            preset=preset,
            steps=steps,
            classify_pictures=classify_pictures,
            engine=engine,
        ),
        cluster=ClusterConfig(ray=ray),
    )
    return run_steps(resolve_defaults(config))


def run_steps(config: SynthConfig) -> ComparisonResults:
    config.check()
    seed = config.execution.seed
    engine = resolve_engine(config.detector.engine.value)
    base_generator = Generator.load(config.fitting.generator)
    initial_detector = load_start(config.detector.start, config.detector.preset)
    config = config.with_start(config.detector.start or get_default_start(config.detector.preset))
    record = RunRecord(input_hashes={"generator": base_generator.compute_hash()})
    with (
        open_run_directory(config.output.path, OutputKind.RUN) as run_directory,
        open_executors(config.execution.device, config.cluster.ray) as executors,
    ):
        # 1. Read the splits. There is one, or one for each fold.
        splits = record.collect(
            read_data_splits(
                config.data,
                config.comparison,
                config.execution,
                run_directory,
                executors,
                include_words=config.synthesis.words,
                use_absolute_paths=bool(config.cluster.ray),
            )
        )
        if config.data.source:
            splits = record.collect(
                remove_leakage(splits, base_generator, config.fitting, run_directory, executors)
            )
        if initial_detector:
            splits = record.collect(drop_seen_test_pages(splits, initial_detector))
        log_data_splits(splits, record.notes)
        test = Corpus.concatenate([split.test for split in splits])

        # 2. Plan, and check whatever can fail before the long stages.
        plans = [
            create_synthesis_plan(config, split.train, run_directory.with_prefix(split.prefix))
            for split in splits
        ]
        step_count = resolve_step_count(
            config.detector, initial_detector, len(splits[0].train), bool(config.data.source)
        )
        train_settings = TrainSettings(
            preset=config.detector.preset.value,
            steps=step_count,
            resolution=config.detector.resolution,
            classify_pictures=config.detector.classify_pictures,
            engine=engine,
            device=config.execution.device,
        )
        plans[0].check_settings(base_generator)
        is_held_out_of_source = bool(config.data.source) and not splits[0].is_test_given
        has_final_training = (
            config.comparison.retrain or bool(config.comparison.folds) or is_held_out_of_source
        )
        workload = DetectorWorkload(
            step_count=step_count,
            canvas_pixel_count=plan_pixel_count(train_settings, initial_detector, splits[0].train.layouts),
            test_page_count=len(test),
            has_final_training=has_final_training,
        )
        cost = estimate_run_cost(config, plans, workload)
        check_run_disk_space(run_directory, cost.disk_bytes)
        log_run_cost(config, cost, executors.core_count)
        if not initial_detector:
            download_imagenet_weights(PRESETS[train_settings.preset])

        # 3. Fit the generator, and gate its layouts.
        generators = {plan: record.collect(get_or_fit_generator(plan, base_generator)) for plan in plans}
        outcomes = [record.collect(score_layouts(plan, generators[plan], executors)) for plan in plans]
        ignores_gate = config.synthesis.on_failed_gate is FailedGateAction.CONTINUE

        # 4. Sample and render, and gate the rendered pages.
        synthetic_datasets: list[Corpus] = []
        if select_gate_outcome(outcomes).score.passed or ignores_gate:
            for index, plan in enumerate(plans):
                pages, gated_pages = _synthesize(plan, generators[plan], executors, record)
                synthetic_datasets.append(pages)
                outcomes[index] = record.collect(score_rendered_pages(plan, gated_pages, outcomes[index]))
        gate = select_gate_outcome(outcomes)
        report = create_report_content(config, plans[0], train_settings, gate, test, record.notes)

        if gate.score.passed or ignores_gate:
            # 5. Train the arms, and compare them.
            trainings = record.collect(
                train_arms(
                    splits,
                    synthetic_datasets,
                    config.comparison,
                    train_settings,
                    initial_detector,
                    seed,
                    run_directory,
                    executors,
                )
            )
            comparison = record.collect(compare_arms(trainings, test, seed))
            report = report.with_comparison(comparison, synthetic_datasets[0])
            if initial_detector:
                report = report.with_untuned(
                    record.collect(evaluate_untuned(initial_detector, splits, train_settings))
                )

            # 6. Analyze the best arm, and make the final detector from it.
            best_arm = select_best_arm(report.results)
            final, analysis = record.collect(
                analyze_arm(best_arm, comparison.detections[best_arm], test, seed)
            )
            report = report.with_final(final, analysis)
            if has_final_training:
                all_pages = Corpus.concatenate([splits[0].train, splits[0].test, *splits[0].unused_splits])
                datasets = {"real": all_pages, "synthetic": synthetic_datasets[0]} | splits[0].other_arms
                record.collect(
                    train_final_detector(
                        final, datasets, train_settings, initial_detector, seed, run_directory, executors
                    )
                )
                report = report.with_final_page_count(len(all_pages))
            else:
                record.collect(copy_final_detector(final, trainings, run_directory))

        # 7. Report.
        record.save(run_directory, config.to_parameters())
        report = report.with_task_seconds(record.task_seconds)
        sections, report_path = save_report(report, run_directory)

    results = report.results
    if results.arms:
        publish_table(build_arms_table(results), "detectors", "mAP by arm")
    publish_report(sections, config.output.send_pictures)
    if not results.arms:
        raise GateFailedError("\n".join([*summarize_results(results), f"The report is {report_path}"]))
    logger.info("Wrote %s", report_path)
    return results


def create_synthesis_plan(
    config: SynthConfig, real_pages: Corpus, run_directory: RunDirectory
) -> SynthesisPlan:
    return SynthesisPlan(
        real_pages=real_pages,
        page_count=config.synthetic_page_count,
        config=config.synthesis,
        fitting=config.fitting,
        execution=config.execution,
        run_directory=run_directory,
    )


def _synthesize(
    plan: SynthesisPlan, generator: Generator, executors: ExecutorFactory, record: RunRecord
) -> tuple[Corpus, Corpus]:
    """Return the synthetic pages, and the pages that the gate judges, which are never degraded."""
    layouts = record.collect(sample_layouts(plan, generator, executors))
    dataset_directory = record.collect(render_pages(plan, layouts, executors))
    pages = record.collect(read_synthetic_pages(dataset_directory))
    if not plan.config.wear:
        return pages, pages
    # Degradation differs from the real pages on purpose: it adds unlabeled ink, and skews the boxes.
    undegraded_directory = record.collect(render_undegraded_pages(plan, layouts, executors))
    return pages, record.collect(read_synthetic_pages(undegraded_directory))
