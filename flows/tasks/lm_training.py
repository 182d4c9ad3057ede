"""The tasks of the flow `lm`, which pre-train, fine-tune and compare LayoutLM models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from layoutsynth import lm
from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.flows.config import ExecutionConfig, FinetuningConfig, PretrainingConfig
from layoutsynth.flows.executors import ExecutorFactory
from layoutsynth.flows.run_directory import RunDirectory, StageResult
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.flows.tasks.comparison import compute_score_difference
from layoutsynth.flows.tasks.data import DataSplit
from layoutsynth.formats import read_dataset
from layoutsynth.lm import LayoutLMMetrics, Model, Objective, Task, TrainSettings, WordOrder
from layoutsynth.lm.data.labels import get_task_classes, infer_task
from layoutsynth.lm.outputs import predictions_to_corpus
from layoutsynth.report.contact_sheet import select_evenly_spaced
from layoutsynth.report.results import ScoreDifference
from layoutsynth.report.writer import EXAMPLE_PAGE_COUNT
from layoutsynth.storage.hashing import compute_hash, hash_corpus
from layoutsynth.storage.output_directory import CHECKPOINT_FILE_NAME
from layoutsynth.storage.output_metadata import OutputKind


@dataclass(frozen=True)
class PretrainingResult:
    model_path: Path
    example_pages: Corpus


@dataclass(frozen=True)
class FinetuningResult:
    stage: StageResult
    metrics: LayoutLMMetrics


@dataclass(frozen=True, kw_only=True)
class LayoutLMTrainingTask:
    """One fine-tuning and its test. It is picklable, because it runs in another process."""

    arm_name: str
    initial_model: str
    split: DataSplit
    settings: TrainSettings
    seed: int
    run_directory: RunDirectory
    stage_name: str

    def compute_cache_key(self) -> str:
        return _compute_cache_key(self.split.train, self.initial_model, self.settings, self.seed)

    def run(self, cache_key: str) -> FinetuningResult:
        stage = self.run_directory.get_or_build(
            self.stage_name, OutputKind.LANGUAGE_MODEL, cache_key, self._train
        )
        return FinetuningResult(
            stage, lm.evaluate(Model.load(stage.path), self.split.test, self.settings.device)
        )

    def _train(self, directory: Path) -> None:
        checkpoint_path = directory / CHECKPOINT_FILE_NAME
        model, _ = lm.finetune(
            self.split.train, self.initial_model, self.settings, self.seed, checkpoint_path=checkpoint_path
        )
        model.save(directory)


def check_labels(split: DataSplit) -> None:
    """Raise `InputError` unless the training and test pages have entities or fields."""
    task = infer_task(split.train)
    if task is Task.CLASSES:
        raise InputError(f"{split.train.origin} has no entities or fields to compare models on")
    for corpus in (split.train, split.test):
        get_task_classes(corpus, task)


@define_task("pre-train")
def pretrain_model(
    dataset_directory: Path,
    config: PretrainingConfig,
    execution: ExecutionConfig,
    run_directory: RunDirectory,
) -> TaskResult[PretrainingResult]:
    pages = read_dataset(dataset_directory)
    settings = TrainSettings(
        minutes=config.minutes, learning_rate=config.learning_rate, device=execution.device
    )
    objectives = [Objective.WORDS, Objective.PAGE]
    if config.tag_regions:
        objectives.append(Objective.REGIONS)

    def train(directory: Path) -> None:
        checkpoint_path = directory / CHECKPOINT_FILE_NAME
        model, _ = lm.pretrain(
            pages,
            config.start,
            settings,
            execution.seed,
            objectives=objectives,
            checkpoint_path=checkpoint_path,
        )
        model.save(directory)

    cache_key = _compute_cache_key(pages, config.start, settings, execution.seed, objectives)
    stage = run_directory.get_or_build("models/pretrained", OutputKind.LANGUAGE_MODEL, cache_key, train)
    return TaskResult(PretrainingResult(stage.path, _select_examples(pages)), stages=[stage])


@define_task("fine-tune and test")
def finetune_arms(
    initial_models: Mapping[str, str],
    split: DataSplit,
    config: FinetuningConfig,
    execution: ExecutionConfig,
    run_directory: RunDirectory,
    executors: ExecutorFactory,
) -> TaskResult[dict[str, list[FinetuningResult]]]:
    """Fine-tune and test each arm's initial model, and return the arm's result for each seed."""
    tasks = [
        LayoutLMTrainingTask(
            arm_name=arm_name,
            initial_model=initial_model,
            split=split,
            settings=TrainSettings(step_count=config.steps, device=execution.device),
            seed=seed,
            run_directory=run_directory,
            stage_name=f"models/{arm_name}" if seed == execution.seed else f"seeds/{seed}/{arm_name}",
        )
        for arm_name, initial_model in initial_models.items()
        for seed in range(execution.seed, execution.seed + config.seeds)
    ]
    cache_keys = [task.compute_cache_key() for task in tasks]
    with executors.open_for_trainings("Fine-tuning", len(tasks)) as executor:
        results = list(executor.map(LayoutLMTrainingTask.run, tasks, cache_keys))
    results_by_arm: dict[str, list[FinetuningResult]] = {}
    for task, result in zip(tasks, results, strict=True):
        results_by_arm.setdefault(task.arm_name, []).append(result)
    return TaskResult(results_by_arm, stages=[result.stage for result in results])


def compare_f1(
    baseline: Sequence[FinetuningResult], candidate: Sequence[FinetuningResult], test: Corpus, seed: int
) -> dict[str, ScoreDifference]:
    """Return the F1 of `candidate` minus that of `baseline`, for each word order."""
    differences = {}
    for order in WordOrder:
        baseline_metrics = [partial(result.metrics.compute_weighted_f1, order) for result in baseline]
        candidate_metrics = [partial(result.metrics.compute_weighted_f1, order) for result in candidate]
        differences[order.value] = compute_score_difference(baseline_metrics, candidate_metrics, test, seed)
    return differences


def predict_examples(model_path: Path, test: Corpus, device: str) -> Corpus:
    model = Model.load(model_path)
    examples = _select_examples(test)
    return predictions_to_corpus(lm.predict(model, examples, device=device), examples, model.metadata.classes)


def _select_examples(pages: Corpus) -> Corpus:
    return pages.take(select_evenly_spaced(len(pages), EXAMPLE_PAGE_COUNT))


def _compute_cache_key(
    pages: Corpus,
    initial_model: str,
    settings: TrainSettings,
    seed: int,
    objectives: Sequence[Objective] = (),
) -> str:
    model_files = [path.read_bytes() for path in sorted(Path(initial_model).glob("*model*"))]
    return compute_hash(
        lm.ALGORITHM_VERSION,
        hash_corpus(pages),
        model_files or initial_model,
        replace(settings, device=""),
        seed,
        [objective.value for objective in objectives],
    )
