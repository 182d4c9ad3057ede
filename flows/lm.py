"""The flow `lm`: whether pre-training on rendered pages improves LayoutLM on real ones."""

import logging

from layoutsynth.diffusion import Generator
from layoutsynth.flows.artifacts import publish_report
from layoutsynth.flows.config import (
    ComparisonConfig,
    Count,
    DataConfig,
    ExecutionConfig,
    FinetuningConfig,
    FittingConfig,
    LayoutLMRunConfig,
    OutputConfig,
    PositiveNumber,
    PretrainingConfig,
    Seed,
    SeedCount,
    SynthesisConfig,
)
from layoutsynth.flows.cost_estimate import check_run_disk_space, estimate_dataset_cost
from layoutsynth.flows.executors import open_executors
from layoutsynth.flows.parameters import define_flow, resolve_defaults
from layoutsynth.flows.run_directory import open_run_directory
from layoutsynth.flows.task_results import RunRecord
from layoutsynth.flows.tasks.data import count_pages, log_data_splits, read_data_splits
from layoutsynth.flows.tasks.leakage import remove_leakage
from layoutsynth.flows.tasks.lm_training import (
    check_labels,
    compare_f1,
    finetune_arms,
    predict_examples,
    pretrain_model,
)
from layoutsynth.flows.tasks.synthesis import (
    SynthesisPlan,
    get_or_fit_generator,
    render_pages,
    sample_layouts,
)
from layoutsynth.formats.class_mapping import map_dropped_classes_to_other
from layoutsynth.lm.pretrained import load_config
from layoutsynth.report.pretraining_report import summarize_results, write_report
from layoutsynth.report.results import PretrainingResults
from layoutsynth.storage.output_metadata import OutputKind

logger = logging.getLogger(__name__)


@define_flow("lm", LayoutLMRunConfig, summarize_results)
def lm(
    source: list[str] | str | None = None,
    test: str | None = None,
    out: str | None = None,
    start: str = "tiny",
    pages: Count = 6000,
    minutes: PositiveNumber = 30,
    learning_rate: PositiveNumber | None = None,
    tag_regions: bool = True,
    steps: Count | None = None,
    seeds: SeedCount = 1,
    generator: str | None = None,
    fit_minutes: PositiveNumber | None = None,
    device: str = "auto",
    seed: Seed = 0,
    images: str | None = None,
    classes: dict[str, str | None] | None = None,
    send_pictures: bool = False,
) -> PretrainingResults:
    """Render pages with words, pre-train on them, and compare models fine-tuned with and without that.

    The words of a dropped class are kept, and belong to no entity.
    """
    config = LayoutLMRunConfig(
        data=DataConfig(source=source, test=test, images=images, classes=classes),
        output=OutputConfig(out=out, send_pictures=send_pictures),
        fitting=FittingConfig(generator=generator, fit_minutes=fit_minutes),
        execution=ExecutionConfig(device=device, seed=seed),
        pretraining=PretrainingConfig(
            start=start, pages=pages, minutes=minutes, learning_rate=learning_rate, tag_regions=tag_regions
        ),
        finetuning=FinetuningConfig(steps=steps, seeds=seeds),
    )
    return run_steps(config)


def run_steps(config: LayoutLMRunConfig) -> PretrainingResults:
    settings = config.to_parameters()
    config = resolve_defaults(config)
    config.check()
    load_config(config.pretraining.start)  # This rejects an unknown model before the long stages.
    execution = config.execution
    base_generator = Generator.load(config.fitting.generator)
    record = RunRecord(input_hashes={"generator": base_generator.compute_hash()})
    with (
        open_run_directory(config.output.path, OutputKind.LAYOUTLM_RUN) as run_directory,
        open_executors(execution.device) as executors,
    ):
        # 1. Read the split.
        data = config.data.model_copy(
            update={"classes": map_dropped_classes_to_other(config.data.classes or {})}
        )
        [split] = record.collect(
            read_data_splits(
                data, ComparisonConfig(), execution, run_directory, executors, include_words=True
            )
        )
        if data.source:
            [split] = record.collect(
                remove_leakage([split], base_generator, config.fitting, run_directory, executors)
            )
        log_data_splits([split], record.notes)
        check_labels(split)

        # 2. Fit the generator, sample and render.
        plan = SynthesisPlan(
            real_pages=split.train,
            page_count=config.pretraining.pages,
            config=SynthesisConfig(words=True),
            fitting=config.fitting,
            execution=execution,
            run_directory=run_directory,
        )
        check_run_disk_space(run_directory, estimate_dataset_cost(plan).disk_bytes)
        generator = record.collect(get_or_fit_generator(plan, base_generator))
        layouts = record.collect(sample_layouts(plan, generator, executors))
        dataset_directory = record.collect(render_pages(plan, layouts, executors))

        # 3. Pre-train.
        pretraining = record.collect(
            pretrain_model(dataset_directory, config.pretraining, execution, run_directory)
        )

        # 4. Fine-tune with and without the pre-training, and compare.
        initial_models = {"without": config.pretraining.start, "with": str(pretraining.model_path)}
        arms = record.collect(
            finetune_arms(initial_models, split, config.finetuning, execution, run_directory, executors)
        )
        results = PretrainingResults(
            uses_starter_pages=not data.source,
            settings=settings,
            page_counts=count_pages(split.train, split.test),
            notes=record.notes,
            differences=compare_f1(arms["without"], arms["with"], split.test, execution.seed),
            arms={name: [result.metrics.to_dict() for result in by_seed] for name, by_seed in arms.items()},
        )

        # 5. Report.
        predictions = predict_examples(arms["with"][0].stage.path, split.test, execution.device)
        record.save(run_directory, settings)
        sections = write_report(run_directory.staging_path, results, pretraining.example_pages, predictions)

    publish_report(sections, config.output.send_pictures)
    logger.info("Wrote %s", config.output.path / "report.html")
    return results
