"""The tasks that train a detector for each arm, seed and fold, and run it on the test pages."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from layoutsynth import detect
from layoutsynth.core.corpus import Corpus
from layoutsynth.detect import Detector, TrainSettings
from layoutsynth.detect.presets import PRESETS
from layoutsynth.detect.settings import IMAGENET_START, plan_training
from layoutsynth.experiment.recipe import compute_mixing_schedule, compute_step_count
from layoutsynth.flows.config import ComparisonConfig, DetectorTrainingConfig
from layoutsynth.flows.executors import ExecutorFactory
from layoutsynth.flows.run_directory import RunDirectory, StageResult
from layoutsynth.flows.task_results import TaskResult, define_task
from layoutsynth.flows.tasks.data import DataSplit
from layoutsynth.report.results import FinalDetectorResult
from layoutsynth.storage.hashing import compute_hash, hash_corpus
from layoutsynth.storage.output_directory import CHECKPOINT_FILE_NAME
from layoutsynth.storage.output_metadata import OutputKind

FINAL_STAGE_NAME = "detectors/final"
HISTORY_FILE_NAME = "history.json"
STARTER_STEP_COUNT = 300
STARTER_FINE_TUNING_STEP_COUNT = 48


class StoredHistory(msgspec.Struct, frozen=True):
    """The stored schema of `history.json`."""

    steps: list[int] = msgspec.field(name="steps")
    losses: list[float] = msgspec.field(name="losses")


@dataclass(frozen=True)
class DatasetMixture:
    """Datasets, with their sampling weights at the first and at the last step."""

    datasets: list[Corpus]
    initial_weights: tuple[float, ...] = (1,)
    final_weights: tuple[float, ...] = (1,)


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    arm_name: str
    seed: int
    detections: Corpus | None  # on the test pages, if there are any
    history: StoredHistory
    train_page_count: int
    stage: StageResult


@dataclass(frozen=True, kw_only=True)
class DetectorTrainingTask:
    """One training and its test. It is picklable, because it runs in another process or on another host."""

    arm_name: str
    mixture: DatasetMixture
    initial_detector: Detector | None  # None for ImageNet weights
    reference: Corpus  # The real pages adapt it, so all arms start as the same network.
    test: Corpus | None
    settings: TrainSettings
    seed: int
    run_directory: RunDirectory
    stage_name: str
    score_threshold: float | None = None  # stored with the detector

    def describe_work(self) -> str:
        return f"train {self.run_directory.prefix}{self.stage_name}"

    def compute_cache_key(self) -> str:
        return compute_hash(
            detect.ALGORITHM_VERSION,
            [hash_corpus(corpus) for corpus in self.mixture.datasets],
            self.mixture.initial_weights,
            self.mixture.final_weights,
            self.initial_detector and self.initial_detector.compute_hash(),
            hash_corpus(self.reference),
            replace(self.settings, device=""),
            PRESETS[self.settings.preset],
            self.seed,
            self.score_threshold,
        )

    def run(self, cache_key: str) -> TrainingResult:
        stage = self.run_directory.get_or_build(self.stage_name, OutputKind.DETECTOR, cache_key, self._train)
        detections = None
        if self.test is not None:
            detector = Detector.load(stage.path)
            detections = detector.detect(self.test, device=self.settings.device, engine=self.settings.engine)
        return TrainingResult(
            arm_name=self.arm_name,
            seed=self.seed,
            detections=detections,
            history=msgspec.json.decode((stage.path / HISTORY_FILE_NAME).read_bytes(), type=StoredHistory),
            train_page_count=sum(map(len, self.mixture.datasets)),
            stage=stage,
        )

    def _train(self, directory: Path) -> None:
        detector, history = detect.train(
            self.mixture.datasets,
            self.settings,
            self.seed,
            weights=self.mixture.initial_weights,
            last_weights=self.mixture.final_weights,
            reference=self.reference,
            start=self.initial_detector or IMAGENET_START,
            checkpoint=directory / CHECKPOINT_FILE_NAME,
            name="the final detector" if self.test is None else f"the {self.arm_name} arm",
        )
        _save_detector(detector, self.score_threshold, directory)
        stored_history = StoredHistory(history.steps, history.losses)
        (directory / HISTORY_FILE_NAME).write_bytes(msgspec.json.encode(stored_history))


def resolve_step_count(
    config: DetectorTrainingConfig, initial_detector: Detector | None, real_page_count: int, has_source: bool
) -> int:
    if config.steps:
        return config.steps
    if not has_source:
        return STARTER_FINE_TUNING_STEP_COUNT if initial_detector else STARTER_STEP_COUNT
    if initial_detector:
        return plan_training(TrainSettings(), initial_detector, real_page_count).step_count
    return compute_step_count(real_page_count, PRESETS[config.preset].step_count)


def build_dataset_mixture(
    arm_name: str, datasets: Mapping[str, Corpus], *, is_fine_tuning: bool
) -> DatasetMixture:
    """Return the datasets that `arm_name` trains on, with their sampling weights."""
    if arm_name != "mixed":
        return DatasetMixture([datasets[arm_name]])
    schedule = compute_mixing_schedule(len(datasets["real"]), is_fine_tuning=is_fine_tuning)
    return DatasetMixture(
        [datasets["real"], datasets["synthetic"]],
        initial_weights=(1 - schedule.initial_synthetic_fraction, schedule.initial_synthetic_fraction),
        final_weights=(1 - schedule.final_synthetic_fraction, schedule.final_synthetic_fraction),
    )


def build_final_mixture(
    arm_name: str, datasets: Mapping[str, Corpus], *, is_fine_tuning: bool
) -> DatasetMixture:
    """Return the mixture of `arm_name`, with the real pages added if that arm has none."""
    if arm_name in ("real", "mixed"):
        return build_dataset_mixture(arm_name, datasets, is_fine_tuning=is_fine_tuning)
    return build_dataset_mixture(
        "mixed", {**datasets, "synthetic": datasets[arm_name]}, is_fine_tuning=is_fine_tuning
    )


@define_task("train and test")
def train_arms(
    splits: Sequence[DataSplit],
    synthetic_datasets: Sequence[Corpus],
    comparison: ComparisonConfig,
    settings: TrainSettings,
    initial_detector: Detector | None,
    first_seed: int,
    run_directory: RunDirectory,
    executors: ExecutorFactory,
) -> TaskResult[list[TrainingResult]]:
    """Train and test each arm with each seed on each split. The results are in the order of `splits`."""
    tasks = []
    for split, synthetic_pages in zip(splits, synthetic_datasets, strict=True):
        datasets = {"real": _remove_words(split.train), "synthetic": synthetic_pages} | split.other_arms
        tasks += [
            DetectorTrainingTask(
                arm_name=arm_name,
                mixture=build_dataset_mixture(arm_name, datasets, is_fine_tuning=bool(initial_detector)),
                initial_detector=initial_detector,
                reference=datasets["real"],
                test=split.test,
                settings=settings,
                seed=seed,
                run_directory=run_directory.with_prefix(split.prefix),
                stage_name=f"detectors/{arm_name}" if seed == first_seed else f"seeds/{seed}/{arm_name}",
            )
            for arm_name in comparison.arm_names
            for seed in range(first_seed, first_seed + comparison.seeds)
        ]
    return _run_trainings(tasks, executors)


@define_task("final detector")
def train_final_detector(
    final: FinalDetectorResult,
    datasets: Mapping[str, Corpus],
    settings: TrainSettings,
    initial_detector: Detector | None,
    seed: int,
    run_directory: RunDirectory,
    executors: ExecutorFactory,
) -> TaskResult[list[TrainingResult]]:
    """Train the recommended arm without a test. `datasets["real"]` holds all labelled pages."""
    real_pages = _remove_words(datasets["real"])
    task = DetectorTrainingTask(
        arm_name=final.arm_name,
        mixture=build_final_mixture(
            final.arm_name, {**datasets, "real": real_pages}, is_fine_tuning=bool(initial_detector)
        ),
        initial_detector=initial_detector,
        reference=real_pages,
        test=None,
        settings=settings,
        seed=seed,
        run_directory=run_directory,
        stage_name=FINAL_STAGE_NAME,
        score_threshold=final.score_threshold,
    )
    return _run_trainings([task], executors)


@define_task("final detector")
def copy_final_detector(
    final: FinalDetectorResult, trainings: Sequence[TrainingResult], run_directory: RunDirectory
) -> TaskResult[None]:
    """Store the recommended arm's detector with the first seed, and its threshold, as the final detector."""
    arm_directory = next(training.stage.path for training in trainings if training.arm_name == final.arm_name)
    detector = Detector.load(arm_directory)

    def copy_detector(directory: Path) -> None:
        _save_detector(detector, final.score_threshold, directory)
        shutil.copyfile(arm_directory / HISTORY_FILE_NAME, directory / HISTORY_FILE_NAME)

    cache_key = compute_hash(detector.compute_hash(), detector.training_signatures, final.score_threshold)
    stage = run_directory.get_or_build(FINAL_STAGE_NAME, OutputKind.DETECTOR, cache_key, copy_detector)
    return TaskResult(None, stages=[stage])


def _save_detector(detector: Detector, score_threshold: float | None, directory: Path) -> None:
    metadata = msgspec.structs.replace(detector.metadata, score_threshold=score_threshold)
    replace(detector, metadata=metadata).save(directory)


def _run_trainings(
    tasks: list[DetectorTrainingTask], executors: ExecutorFactory
) -> TaskResult[list[TrainingResult]]:
    cache_keys = [task.compute_cache_key() for task in tasks]
    with executors.open_for_trainings("Training", len(tasks)) as executor:
        results = list(executor.map(DetectorTrainingTask.run, tasks, cache_keys))
    return TaskResult(results, stages=[result.stage for result in results])


def _remove_words(corpus: Corpus) -> Corpus:
    """Drop the words, which detectors do not use and which dominate the size of a pickled corpus."""
    return corpus if corpus.words is None else replace(corpus, words=None, sources=None)
