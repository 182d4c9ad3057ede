"""The `lm predict` command."""

from typing import Annotated

from pydantic import Field

from layoutsynth.cli.options.common import DeviceOption, FilesArgument
from layoutsynth.cli.options.lm import ModelArgument, OcrOptions
from layoutsynth.cli.output import print_json, write_drawings
from layoutsynth.core.options import InputPath, Option, OutputPath
from layoutsynth.storage.output_directory import check_output_directory
from layoutsynth.storage.output_metadata import OutputKind


class PredictOptions(OcrOptions):
    model: ModelArgument
    files: FilesArgument
    drawing_directory: Annotated[OutputPath | None, Option(flag="--draw", metavar="DIR")] = Field(
        None, description="Draw each page with its entities into this directory."
    )
    words_path: Annotated[InputPath | None, Option(flag="--words", metavar="FILE")] = Field(
        None,
        description="Use these words instead of extracting them: a dataset with words or, for one page, "
        "a JSON list of [text, x0, y0, x1, y1] in pixels (at 144 dpi for a PDF).",
    )
    keep_order: bool = Field(
        False, description="Keep the input order of the words instead of sorting by position."
    )
    device: DeviceOption


def run(options: PredictOptions) -> None:
    """Predict the entities, fields or class of images and PDFs, as JSON."""
    from layoutsynth.formats.unlabelled import read_unlabelled
    from layoutsynth.formats.words import load_words, with_found_words

    if options.drawing_directory:
        check_output_directory(options.drawing_directory, OutputKind.DRAWINGS)
    corpus = read_unlabelled(options.files)
    from layoutsynth.lm import Model, WordOrder, predict
    from layoutsynth.lm.outputs import predictions_to_corpus, predictions_to_json

    model = Model.load(options.model)
    if options.words_path:
        corpus = load_words(corpus, options.words_path)
    else:
        corpus = with_found_words(corpus, options.language, options.force_ocr)
    word_order = WordOrder.FILE if options.keep_order else WordOrder.GEOMETRY
    predictions = predict(model, corpus, word_order, options.device)
    if options.drawing_directory:
        write_drawings(
            predictions_to_corpus(predictions, corpus, model.metadata.classes), options.drawing_directory
        )
    print_json(predictions_to_json(predictions, corpus))
