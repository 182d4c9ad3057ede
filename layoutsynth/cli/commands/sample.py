"""The `sample` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from layoutsynth.cli.options.common import DeviceOption, SeedOption
from layoutsynth.cli.options.dataset import DatasetOptions, SplitOption
from layoutsynth.core.options import InputLocation, ModelLocation, Option, OutputPath
from layoutsynth.errors import InputError
from layoutsynth.flows.config import Count, PositiveNumber

if TYPE_CHECKING:
    from layoutsynth.diffusion import Generator, SampleSettings

PROCEDURAL_MODEL_NAME = "procedural"
MAX_PROCEDURAL_PAGE_COUNT = 500_000  # they are held in memory


class SampleOptions(DatasetOptions):
    output_path: Annotated[OutputPath, Option(flag="--out", metavar="FILE")] = Field(
        description="The COCO file to write. It has no images."
    )
    model: ModelLocation | None = Field(
        None,
        description="A generator directory that `fit` wrote, or procedural for rule-based layouts of "
        "many kinds of document (default: publaynet, the pretrained generator).",
    )
    page_count: Annotated[Count, Option(flag="-n", metavar="N", exclusive_group="pages")] = Field(
        1000, description="Number of layouts."
    )
    given: Annotated[InputLocation | None, Option(metavar="DATA", exclusive_group="pages")] = Field(
        None, description="Generate one layout for each of these pages. Requires --keep or --tidy."
    )
    keep: Annotated[Literal["boxes", "classes", "sizes"] | None, Option(exclusive_group="conditioning")] = (
        Field(
            None,
            description="What to keep of the given pages: their boxes, which are completed; their classes; "
            "or their classes and box sizes.",
        )
    )
    edge_error: Annotated[
        PositiveNumber | None,
        Option(flag="--tidy", metavar="ERROR", bare_value=0.01, exclusive_group="conditioning"),
    ] = Field(
        None,
        description="Align the given boxes, whose edges are off by about this fraction of the page "
        "(0.01 without a value).",
    )
    boost: Annotated[
        dict[str, PositiveNumber], Option(metavar="CLASS=FACTOR", exclusive_group="conditioning")
    ] = Field({}, description="Factor by which to multiply the box count of a class.")
    balance: Annotated[bool, Option(exclusive_group="conditioning")] = Field(
        False, description="Oversample pages that contain rare classes."
    )
    splice: Annotated[InputLocation | None, Option(metavar="DATA")] = Field(
        None, description="Start from layouts spliced from these pages, instead of from noise."
    )
    step_count: Annotated[Count, Option(flag="--steps", metavar="N")] = Field(
        12, description="Number of denoising steps."
    )
    max_resample_count: Annotated[int, Option(flag="--redraws", metavar="N")] = Field(
        3,
        ge=0,
        description="Maximum number of times to resample a layout that overlaps too much, or a completion "
        "that covers too little.",
    )
    seed: SeedOption
    device: DeviceOption
    split: SplitOption = "train"


def run(options: SampleOptions) -> None:
    """Generate layouts, unconditionally or conditioned on given pages."""
    is_conditional = options.keep is not None or options.edge_error is not None
    if bool(options.given) != is_conditional:
        raise InputError("--given requires --keep or --tidy, and each of those requires --given")
    if options.given and options.splice:
        raise InputError("--splice cannot be combined with --given")
    from layoutsynth.formats.datasets.coco.writer import check_coco_output

    check_coco_output(options.output_path, "layouts")
    if options.model == PROCEDURAL_MODEL_NAME:
        page_count = _write_procedural_layouts(options)
    else:
        page_count = _write_generator_samples(options)
    print(f"Wrote {page_count:,} layouts to {options.output_path}")


def _write_procedural_layouts(options: SampleOptions) -> int:
    if Path(PROCEDURAL_MODEL_NAME, "model.json").exists():
        raise InputError(
            "procedural names both the rule-based layouts and a directory; "
            "write ./procedural for the directory"
        )
    if options.given or options.splice or options.boost or options.balance:
        raise InputError(
            "--given, --splice, --boost and --balance require a diffusion generator, not procedural"
        )
    if options.page_count > MAX_PROCEDURAL_PAGE_COUNT:
        raise InputError(
            f"-n is {options.page_count:,}; "
            f"procedural samples at most {MAX_PROCEDURAL_PAGE_COUNT:,} layouts at a time"
        )
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.formats import write_coco
    from layoutsynth.render.procedural import sample_procedural_layouts

    layouts = sample_procedural_layouts(options.page_count, options.seed)
    write_coco(Corpus.from_layouts(layouts), options.output_path, kind="layouts")
    return len(layouts)


def _write_generator_samples(options: SampleOptions) -> int:
    from layoutsynth.diffusion import Generator, SampleSettings

    generator = Generator.load(options.model)
    settings = SampleSettings(
        step_count=options.step_count, max_resample_count=options.max_resample_count, device=options.device
    )
    if options.given:
        return _write_conditional_samples(generator, settings, options.given, options)
    return _write_unconditional_samples(generator, settings, options)


def _write_conditional_samples(
    generator: "Generator", settings: "SampleSettings", location: str, options: SampleOptions
) -> int:
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.diffusion import sample_given, tidy_layouts
    from layoutsynth.formats import write_coco

    given = options.read_dataset(location, options.split)
    if options.keep:
        layouts = sample_given(generator, given.layouts, options.keep, settings, options.seed)
    else:
        assert options.edge_error is not None
        layouts = tidy_layouts(generator, given.layouts, options.edge_error, settings, options.seed)
    samples = Corpus(layouts, given.file_names, documents=given.documents, images=[None] * len(given))
    write_coco(samples, options.output_path, kind="layouts")
    return len(samples)


def _write_unconditional_samples(
    generator: "Generator", settings: "SampleSettings", options: SampleOptions
) -> int:
    from layoutsynth.diffusion import sampler, write_samples

    splice = None
    if options.splice:
        splice = options.read_dataset(options.splice, options.split).without_crowds().layouts
    layout_sampler = sampler(
        generator, settings, options.seed, options.boost, balance=options.balance, splice=splice
    )
    write_samples(layout_sampler, options.page_count, options.output_path)
    return options.page_count
