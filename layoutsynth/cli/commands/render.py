"""The `render` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from layoutsynth.cli.options.base import Options
from layoutsynth.cli.options.common import ContentKindsOption, SeedOption
from layoutsynth.cli.options.dataset import DatasetOptions
from layoutsynth.core.options import InputPath, Option, OutputPath
from layoutsynth.flows.config import Count, Fraction

if TYPE_CHECKING:
    from layoutsynth.render import RenderSettings


class PageOptions(Options):
    plain_mosaic: Annotated[bool, Option(flag="--plain")] = Field(
        False, description="Render the paper's mosaic: the nearest crop, stretched, on a white page."
    )
    max_source_pages: Annotated[Count, Option(flag="--source-pages", metavar="N")] = Field(
        10_000, description="Maximum number of source pages to crop. A larger source is subsampled."
    )
    crop_directory: Annotated[OutputPath | None, Option(flag="--crops", metavar="DIR")] = Field(
        None, description="Cache the source's crops in this directory, for later calls."
    )
    degradation_strength: Annotated[Fraction, Option(flag="--wear", metavar="STRENGTH", bare_value=0.5)] = (
        Field(
            0.0,
            description="Add skew, bleed-through, blur, noise and JPEG artifacts, from 0 to 1 "
            "(0.5 without a value).",
        )
    )
    jpeg_quality: Annotated[Count, Option(flag="--quality", metavar="N")] = Field(
        90, description="JPEG quality, up to 100."
    )
    include_words: Annotated[bool, Option(flag="--no-words")] = Field(
        True, description="Write word boxes in the annotations."
    )


class TypesettingOptions(Options):
    typeset: Annotated[dict[str, Fraction], Option(metavar="CLASS[=FRACTION]", bare_value=1.0)] = Field(
        {}, description="With --source, typeset these classes, or this fraction of their regions."
    )
    default_typeset_fraction: Annotated[Fraction, Option(flag="--mix", metavar="FRACTION")] = Field(
        0.0, description="Fraction of regions to typeset in every other class whose content kind is known."
    )
    content_kinds: ContentKindsOption
    text_path: Annotated[InputPath | None, Option(flag="--text", metavar="FILE")] = Field(
        None, description="A UTF-8 text file to take the words from."
    )
    font_paths: Annotated[list[InputPath], Option(flag="--fonts", metavar="PATH")] = Field(
        [], description="Font files, or directories of them."
    )


class RenderOptions(DatasetOptions):
    layouts: Annotated[InputPath, Option(metavar="FILE")] = Field(description="The layouts to render.")
    source: Annotated[InputPath | None, Option(metavar="DATA")] = Field(
        None, description="Labelled pages to crop regions from (default: typeset all content)."
    )
    output_directory: Annotated[OutputPath, Option(flag="--out", metavar="DIR")] = Field(
        Path("synthetic"), description="The directory of the dataset."
    )
    format: str = Field("coco", description="Any format that `convert` writes.")
    worker_count: Annotated[Count | None, Option(flag="--workers", metavar="N")] = Field(
        None, description="Number of worker processes (default: one per core)."
    )
    seed: SeedOption
    pages: PageOptions = Field(title="pages")
    typesetting: TypesettingOptions = Field(title="typeset content")

    def to_render_settings(self) -> "RenderSettings":
        from layoutsynth.render import RenderSettings

        return RenderSettings(
            typeset=self.typesetting.typeset,
            default_typeset_fraction=self.typesetting.default_typeset_fraction,
            content_kinds=self.typesetting.content_kinds or {},
            text_path=self.typesetting.text_path,
            font_paths=tuple(self.typesetting.font_paths),
            max_source_pages=self.pages.max_source_pages,
            plain_mosaic=self.pages.plain_mosaic,
            include_words=self.pages.include_words,
            degradation_strength=self.pages.degradation_strength,
            jpeg_quality=self.pages.jpeg_quality,
        )


def run(options: RenderOptions) -> None:
    """Render layouts as labelled pages, from crops of real pages or from typeset content.

    The options for reading data apply to the source if there is one, and otherwise to the layouts.
    """
    from layoutsynth.formats import read_dataset

    if options.source:
        layouts = read_dataset(options.layouts, words=False).layouts
        source = options.read_dataset(options.source, words=options.pages.include_words)
    else:
        layouts = options.read_dataset(options.layouts).layouts
        source = None
    from layoutsynth.render import render
    from layoutsynth.report.contact_sheet import draw_contact_sheet
    from layoutsynth.runtime.process_pool import RestartingProcessPool

    with RestartingProcessPool(options.worker_count) as executor:
        was_built = render(
            layouts,
            options.output_directory,
            source,
            options.to_render_settings(),
            options.seed,
            format=options.format,
            executor=executor,
            draw_contact_sheet=draw_contact_sheet,
            crop_directory=options.pages.crop_directory,
        )
    if was_built:
        print(f"Wrote {len(layouts):,} pages to {options.output_directory}")
    else:
        print(f"{options.output_directory} is up to date")
