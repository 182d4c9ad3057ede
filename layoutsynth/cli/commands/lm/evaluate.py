"""The `lm evaluate` command."""

from typing import TYPE_CHECKING

from layoutsynth.cli.options.base import Options
from layoutsynth.cli.options.common import DeviceOption, JsonOption
from layoutsynth.cli.options.dataset import SplitOption
from layoutsynth.cli.options.lm import ModelArgument, WordDatasetOptions
from layoutsynth.cli.output import print_json, print_table

if TYPE_CHECKING:
    from layoutsynth.lm import LayoutLMMetrics

ROW_TITLES = {
    "accuracy": "Accuracy",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "word_f1": "Word-level F1, macro average",
    "f1_ignoring_spaces": "F1, ignoring spaces",
    "f1_where_attainable": "F1 on values that occur in the words",
    "ceiling": "Maximum attainable recall",
}


class ModelOptions(Options):
    """A separate base class, so that MODEL precedes the inherited DATA argument."""

    model: ModelArgument


class EvaluateOptions(WordDatasetOptions, ModelOptions):
    as_json: JsonOption
    device: DeviceOption
    split: SplitOption = "test"


def run(options: EvaluateOptions) -> None:
    """Measure the F1 or accuracy of a LayoutLM on labelled pages."""
    from layoutsynth.lm import Model, evaluate

    metrics = evaluate(Model.load(options.model), options.read_pages(), options.device)
    if options.as_json:
        print_json(metrics.to_dict())
    else:
        print_table(_build_table(metrics))


def _build_table(metrics: "LayoutLMMetrics") -> list[list[str]]:
    from layoutsynth.lm import WordOrder

    columns = [metrics.scores_by_order[order].to_dict() for order in (WordOrder.FILE, WordOrder.GEOMETRY)]
    rows = [[f"{metrics.page_count:,} pages", "File order", "Geometric order, as in `predict`"]]
    for key, title in ROW_TITLES.items():
        if key in columns[0]:
            rows.append([title, *(f"{column[key]:.3f}" for column in columns)])
    for name, class_scores in columns[0].get("per_class", {}).items():
        f1_scores = [column["per_class"].get(name, {"f1": 0})["f1"] for column in columns]
        rows.append([f"F1 of {name} ({class_scores['support']:,})", *(f"{f1:.3f}" for f1 in f1_scores)])
    return rows
