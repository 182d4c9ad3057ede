"""The settings of the flows. This module imports neither Prefect nor torch.

Field names are the flows' parameter names and the keys of the stored `settings`. To add a setting, declare it
in a group here, add it to the flow's signature, and pass it to that group in the flow's body.
"""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.fields import FieldInfo

from layoutsynth.core.options import InputLocation, ModelLocation, Option, PathRole
from layoutsynth.errors import InputError
from layoutsynth.storage.output_directory import check_no_input_overlap, check_output_directory
from layoutsynth.storage.output_metadata import OutputKind

DEFAULT_SYNTHETIC_PAGE_COUNT = 2000
STARTER_SYNTHETIC_PAGE_COUNT = 400
HUB_PREFIX = "hf:"
# These name shipped or downloaded weights, even if a directory has the same name.
GENERATOR_NAMES = ("publaynet",)
DETECTOR_NAMES = ("base", "imagenet")
# These name directories of a run, or keys of its manifest.
RESERVED_ARM_NAMES = ("real", "synthetic", "mixed", "final", "source", "test", "generator")

Count = Annotated[int, Field(ge=1, le=10_000_000)]
FoldCount = Annotated[int, Field(ge=2, le=1000)]
SeedCount = Annotated[int, Field(ge=1, le=1000)]
Fraction = Annotated[float, Field(ge=0, le=1)]
PositiveNumber = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class FailedGateAction(StrEnum):
    STOP = "stop"
    CONTINUE = "continue"


class LayoutMode(StrEnum):
    AUTO = "auto"
    SPLICED = "spliced"
    FREE = "free"


class SyntheticFormat(StrEnum):
    COCO = "coco"
    PARQUET = "parquet"


class PresetName(StrEnum):
    SMALL = "small"
    STANDARD = "standard"


class EngineName(StrEnum):
    AUTO = "auto"
    DETECTRON2 = "detectron2"
    TORCHVISION = "torchvision"


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class DataConfig(Config):
    source: Annotated[list[InputLocation] | InputLocation | None, Option(positional=True, metavar="DATA")] = (
        Field(
            default=None,
            description="Labelled pages in any supported format (default: typeset starter pages). "
            "Give each new batch of labels as a further source, after the earlier ones.",
        )
    )
    test: Annotated[InputLocation | None, Option(metavar="DATA")] = Field(
        default=None,
        description="Labelled test pages (default: the test split, or a fifth of the documents). "
        "Set it to compare runs on the same pages; the final detector is then not trained on them.",
    )
    images: Annotated[InputLocation | None, Option(metavar="DIR")] = Field(
        default=None, description="Directory of the images, if they are not next to the annotations."
    )
    classes: Annotated[dict[str, str | None] | None, Option(class_mapping=True)] = Field(
        default=None, description="New class names by old name; null drops a class."
    )

    @field_validator("source")
    @classmethod
    def normalize_source(cls, source: list[str] | str | None) -> list[str] | str | None:
        """Store one source as a string, and only several as a list."""
        sources = list_sources(source)
        return sources if len(sources) > 1 else next(iter(sources), None)

    @property
    def sources(self) -> list[str]:
        return list_sources(self.source)

    def check(self) -> None:
        if self.test and not self.source:
            raise InputError(f"test is {self.test!r}, but there are no training pages; set source too")
        for dataset in (*self.sources, self.test):
            _check_dataset_exists(dataset)


class OutputConfig(Config):
    out: Annotated[str | None, PathRole.OUTPUT, Option(metavar="DIR")] = Field(
        default=None, description="The run directory. A deployment defaults to runs/NAME, after its flow run."
    )
    send_pictures: bool = Field(
        default=False, description="Send page images even to a Prefect server on another machine."
    )

    @property
    def path(self) -> Path:
        assert self.out, "resolve_defaults sets `out`"
        return Path(self.out).absolute()

    def check(self, kind: OutputKind, input_paths: list[str | None]) -> None:
        if self.out:
            check_no_input_overlap(Path(self.out), input_paths)
            check_output_directory(Path(self.out), kind)


class FittingConfig(Config):
    generator: Annotated[InputLocation | None, Option(flag="--model", metavar="MODEL")] = Field(
        default=None,
        description="A generator directory, or publaynet for the pretrained one (default: fit one).",
    )
    fit_minutes: Annotated[PositiveNumber | None, Option(metavar="M")] = Field(
        default=None,
        description="Time limit for fitting the generator, in minutes. Try 5 or more if the gate fails.",
    )


class SynthesisConfig(Config):
    on_failed_gate: FailedGateAction = Field(
        default=FailedGateAction.STOP,
        description="Whether to stop before training if the generated layouts or pages fail the gate. "
        "The report names the likely remedy; continue trains the detectors anyway.",
    )
    pages: Annotated[Count | None, Option(metavar="N")] = Field(
        default=None,
        description=f"Number of synthetic pages (default: {DEFAULT_SYNTHETIC_PAGE_COUNT}, "
        f"or {STARTER_SYNTHETIC_PAGE_COUNT} with starter pages).",
    )
    layouts: LayoutMode = Field(
        default=LayoutMode.AUTO,
        description="Start from layouts spliced from the real pages, or from noise (free). "
        "auto splices if it fits a generator to fewer than 2,000 pages.",
    )
    boost: Annotated[dict[str, PositiveNumber] | None, Option(metavar="CLASS=FACTOR")] = Field(
        default=None,
        description="Multiply the box count of a class (default: oversample rare classes).",
    )
    typeset: Annotated[Fraction | None, Option(metavar="FRACTION")] = Field(
        default=None,
        description="Fraction of regions to typeset instead of cropping (default: by the number of pages).",
    )
    kinds: Annotated[dict[str, str] | None, Option(flag="--kind", metavar="CLASS=KIND")] = Field(
        default=None,
        description="Content kind to typeset for a class, such as paragraph or table, or crop for none.",
    )
    text: Annotated[InputLocation | None, Option(metavar="FILE")] = Field(
        default=None, description="A UTF-8 text file to take the typeset words from."
    )
    fonts: Annotated[list[InputLocation] | None, Option(metavar="PATH")] = Field(
        default=None, description="Font files, or directories of them, to typeset with."
    )
    wear: Annotated[Fraction, Option(metavar="STRENGTH", bare_value=0.5)] = Field(
        default=0, description="Degrade the synthetic pages, from 0 to 1 (0.5 without a value)."
    )
    words: bool = Field(default=False, description="Also write the words of each synthetic region.")
    format: SyntheticFormat = Field(
        default=SyntheticFormat.COCO, description="Format of the synthetic dataset."
    )


class ComparisonConfig(Config):
    synthetic_arm: bool = Field(
        default=True,
        description="Train a detector on synthetic pages only, besides the real and mixed arms.",
    )
    other_arms: Annotated[
        dict[str, InputLocation] | None,
        Option(flag="--arm", metavar="NAME=DATA", one_value_per_flag=True, key_ends_at_first_equals=True),
    ] = Field(default=None, description="Other synthetic datasets to train a detector on, by arm name.")
    seeds: Annotated[SeedCount, Option(metavar="N")] = Field(
        default=1,
        description="Number of trainings per arm. With 3, the intervals include the variance between seeds.",
    )
    folds: Annotated[FoldCount | None, Option(metavar="K")] = Field(
        default=None,
        description="Cross-validate by document in this many folds, then retrain on all pages. "
        "Use 5 if the confidence interval is too wide; each fold repeats every stage.",
    )
    retrain: bool = Field(
        default=False,
        description="Train the final detector on a given test set too. Pages that the run itself "
        "held out are always included.",
    )

    @property
    def arm_names(self) -> list[str]:
        builtin_names = ["real", "synthetic", "mixed"] if self.synthetic_arm else ["real", "mixed"]
        return [*builtin_names, *(self.other_arms or {})]

    def check(self) -> None:
        for name, dataset in (self.other_arms or {}).items():
            if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) or name in RESERVED_ARM_NAMES:
                raise InputError(
                    f"invalid arm name {name!r}: it names a directory, so use lowercase letters, digits, "
                    f"- and _, and none of {', '.join(RESERVED_ARM_NAMES)}"
                )
            _check_dataset_exists(dataset)


class DetectorTrainingConfig(Config):
    start: Annotated[ModelLocation | None, Option(flag="--from", metavar="DETECTOR")] = Field(
        default=None,
        description="Initial weights: base, imagenet, a detector's or a run's directory, or a transformers "
        "detector by directory or hub name (default: base, or imagenet with the standard preset).",
    )
    resolution: Annotated[int | None, Option(metavar="SIDE")] = Field(
        default=None,
        description="Resize pages to as many pixels as a square of this side (default: by the box sizes).",
    )
    preset: PresetName = Field(
        default=PresetName.SMALL,
        description="The architecture for imagenet: small (ResNet-18), or standard (ResNet-50) for a GPU.",
    )
    steps: Annotated[Count | None, Option(metavar="N")] = Field(
        default=None, description="Training steps per detector (default: more for more real pages)."
    )
    classify_pictures: bool = Field(
        default=True,
        description="Add DINOv2 (an 88 MB download) to distinguish picture classes, if there are several.",
    )
    engine: EngineName = Field(
        default=EngineName.AUTO,
        description="The Faster R-CNN library. auto selects detectron2 if it is installed.",
    )


class PretrainingConfig(Config):
    start: Annotated[InputLocation, ModelLocation, Option(flag="--from", metavar="MODEL")] = Field(
        default="tiny",
        description="Initial model: tiny, base, large, or any LayoutLM, BERT or RoBERTa by name or path.",
    )
    pages: Annotated[Count, Option(metavar="N")] = Field(
        default=6000, description="Number of pages to render."
    )
    minutes: Annotated[PositiveNumber, Option(metavar="M")] = Field(
        default=30, description="Duration of pre-training, in minutes."
    )
    learning_rate: Annotated[PositiveNumber | None, Option(metavar="RATE")] = Field(
        default=None, description="Learning rate of pre-training (default: 1e-3 for tiny, 5e-5 for base)."
    )
    tag_regions: bool = Field(
        default=True,
        description="Predict each word's region class, besides the paper's two objectives.",
    )


class FinetuningConfig(Config):
    steps: Annotated[Count | None, Option(metavar="N")] = Field(
        default=None, description="Steps per fine-tuning (default: more for more pages)."
    )
    seeds: Annotated[SeedCount, Option(metavar="N")] = Field(
        default=1, description="Number of fine-tunings per model, which measures the variance between seeds."
    )


class ExecutionConfig(Config):
    device: str = Field(default="auto", description="cpu, cuda, cuda:N, or auto for a GPU if there is one.")
    seed: Seed = Field(default=0, description="Seed of every random number generator.")


class ClusterConfig(Config):
    ray: Annotated[str | None, Option(metavar="HOST:PORT")] = Field(
        default=None, description="Run shards and trainings on the Ray cluster whose head has this address."
    )


class FlowConfig(Config):
    """The groups that every flow has. Each field is a group, and setting names are unique across groups."""

    data: DataConfig = Field(default=DataConfig(), title="real pages")
    output: OutputConfig = Field(default=OutputConfig(), title="output")
    fitting: FittingConfig = Field(default=FittingConfig(), title="layout generator")
    execution: ExecutionConfig = Field(default=ExecutionConfig(), title="execution")

    @classmethod
    def list_settings(cls) -> dict[str, FieldInfo]:
        """Return the declaration of every setting, by parameter name."""
        groups = [type(field.default) for field in cls.model_fields.values()]
        return {name: field for group in groups for name, field in group.model_fields.items()}

    def to_parameters(self) -> dict[str, Any]:
        """Return the settings as the flow's flat parameters, in JSON types."""
        groups = self.model_dump(mode="json").values()
        return {name: value for group in groups for name, value in group.items()}

    def _get_input_paths(self) -> list[str | None]:
        generator_path = None if self.fitting.generator in GENERATOR_NAMES else self.fitting.generator
        return [*self.data.sources, self.data.test, self.data.images, generator_path]


class SynthConfig(FlowConfig):
    """The settings of the flow `synth`."""

    synthesis: SynthesisConfig = Field(default=SynthesisConfig(), title="synthetic pages")
    comparison: ComparisonConfig = Field(default=ComparisonConfig(), title="comparison")
    detector: DetectorTrainingConfig = Field(default=DetectorTrainingConfig(), title="detectors")
    cluster: ClusterConfig = Field(default=ClusterConfig(), title="cluster")

    @property
    def synthetic_page_count(self) -> int:
        default_count = DEFAULT_SYNTHETIC_PAGE_COUNT if self.data.source else STARTER_SYNTHETIC_PAGE_COUNT
        return self.synthesis.pages or default_count

    def with_start(self, start: str) -> Self:
        return self.model_copy(update={"detector": self.detector.model_copy(update={"start": start})})

    def check(self) -> None:
        """Raise `InputError` for conflicting settings, missing inputs or an unusable output directory."""
        if self.data.test and self.comparison.folds:
            raise InputError("cross-validation tests on every page in turn; set either folds or test")
        self.data.check()
        self.comparison.check()
        other_datasets = (self.comparison.other_arms or {}).values()
        start_path = None if self.detector.start in DETECTOR_NAMES else self.detector.start
        self.output.check(OutputKind.RUN, [*self._get_input_paths(), start_path, *other_datasets])


class LayoutLMRunConfig(FlowConfig):
    """The settings of the flow `lm`."""

    pretraining: PretrainingConfig = Field(default=PretrainingConfig(), title="pre-training")
    finetuning: FinetuningConfig = Field(default=FinetuningConfig(), title="fine-tuning")

    def check(self) -> None:
        """Raise `InputError` for conflicting settings, missing inputs or an unusable output directory."""
        self.data.check()
        self.output.check(OutputKind.LAYOUTLM_RUN, [*self._get_input_paths(), self.pretraining.start])


def list_sources(source: list[str] | str | None) -> list[str]:
    """Return the distinct datasets that the parameter `source` names."""
    sources = source if isinstance(source, list) else [source]
    return list(dict.fromkeys(filter(None, sources)))


def _check_dataset_exists(dataset: str | None) -> None:
    if dataset and not dataset.startswith(HUB_PREFIX) and not Path(dataset).exists():
        raise InputError(f"{Path(dataset).absolute()} does not exist")
