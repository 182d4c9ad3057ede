"""The `lm words` command."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from layoutsynth.cli.options.common import FilesArgument
from layoutsynth.cli.options.lm import OcrOptions
from layoutsynth.core.options import Option, OutputPath


class WordsOptions(OcrOptions):
    files: FilesArgument
    output_path: Annotated[OutputPath, Option(flag="--out", metavar="FILE")] = Field(
        description="The COCO file to write, with words."
    )
    use_class_directories: Annotated[bool, Option(flag="--classes")] = Field(
        False, description="Label each page with the name of its directory."
    )


def run(options: WordsOptions) -> None:
    """Extract the words of images and PDFs, and save them as COCO for reuse."""
    from layoutsynth.core.corpus import Corpus
    from layoutsynth.formats.class_directories import read_class_directories
    from layoutsynth.formats.datasets.coco.writer import check_coco_output, write_coco
    from layoutsynth.formats.unlabelled import read_unlabelled
    from layoutsynth.formats.words import with_found_words

    check_coco_output(options.output_path, "words")
    if options.use_class_directories:
        splits = [
            item for directory in options.files for item in read_class_directories(Path(directory)).items()
        ]
    else:
        splits = [("train", read_unlabelled(options.files))]
    corpus = Corpus.concatenate([split for _, split in splits])
    page_splits = [name for name, split in splits for _ in range(len(split))]
    corpus = with_found_words(corpus, options.language, options.force_ocr)
    write_coco(corpus, options.output_path, page_splits if len(set(page_splits)) > 1 else None, kind="words")
    print(f"Wrote the words of {len(corpus):,} pages to {options.output_path}")
