"""The `convert` command."""

import logging
from typing import Annotated

from pydantic import Field

from layoutsynth.cli.options.dataset import AllSplitsOptions
from layoutsynth.core.options import Option, OutputPath
from layoutsynth.errors import InputError
from layoutsynth.storage.output_directory import atomic_output_directory, check_output_directory
from layoutsynth.storage.output_metadata import OutputKind

logger = logging.getLogger(__name__)


class ConvertOptions(AllSplitsOptions):
    output_path: Annotated[OutputPath, Option(flag="--out", metavar="PATH")] = Field(
        description="A directory, or a .json or .json.gz file for COCO annotations without images."
    )
    format: Annotated[str, Option(flag="--to", exclusive_group="format")] = Field(
        "coco", description="The output format: coco, yolo, voc, parquet, page or alto."
    )
    format_synonym: Annotated[
        str | None, Option(flag="--format", metavar="FORMAT", exclusive_group="format")
    ] = Field(None, description="The same as --to.")


def run(options: ConvertOptions) -> None:
    """Write a dataset in another format, with its repairs applied and its splits preserved."""
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.formats import check_images, write_splits
    from layoutsynth.formats.datasets.coco.writer import check_coco_output, write_coco
    from layoutsynth.formats.ocr_xml import OCR_XML_BUILDERS, write_ocr_xml
    from layoutsynth.formats.registry import FORMATS, WRITERS

    format_name = options.format_synonym or options.format
    if format_name not in (format_names := [*WRITERS, *OCR_XML_BUILDERS]):
        raise InputError(
            f"cannot write the format {format_name!r}; expected one of {', '.join(format_names)}"
        )
    output_path = options.output_path
    is_single_file = output_path.name.lower().endswith((".json", ".json.gz"))
    if is_single_file and format_name != "coco":
        raise InputError(f"--out {output_path} names a COCO file, but --to {format_name} needs a directory")
    if is_single_file:
        check_coco_output(output_path, "labels")
    else:
        check_output_directory(output_path, OutputKind.CONVERTED_DATASET)

    splits = options.read_splits(words=format_name in WRITERS and FORMATS[format_name].writes_words)
    corpus = Corpus.concatenate(list(splits.values()))
    if is_single_file:
        page_splits = [name for name, split in splits.items() for _ in range(len(split))]
        write_coco(corpus, output_path, page_splits if len(splits) > 1 else None)
    else:
        if any(corpus.images) or options.images:
            check_images(corpus)
        else:
            logger.warning(
                "Found no images for %s; writing the annotations only. To find them, set `images`",
                options.data,
            )
        with atomic_output_directory(output_path, OutputKind.CONVERTED_DATASET) as staging_directory:
            write = write_ocr_xml if format_name in OCR_XML_BUILDERS else write_splits
            write(splits, staging_directory, format_name)

    if repair_count := corpus.repairs.total():
        logger.info("Applied %s repairs; `layoutsynth inspect` lists them", f"{repair_count:,}")
    print(f"Wrote {len(corpus):,} pages with {len(corpus.layouts.labels):,} boxes to {output_path}")
