"""The registry of the `lm` commands."""

from layoutsynth.cli.command import Command, CommandGroup
from layoutsynth.cli.commands.lm import evaluate, finetune, predict, pretrain, run, words

LM_GROUP = CommandGroup(
    name="lm",
    description="Pre-train, fine-tune and apply LayoutLM, a model of the words on a page.",
    commands=[
        Command("pretrain", pretrain.PretrainOptions, pretrain.run),
        Command("finetune", finetune.FinetuneOptions, finetune.run),
        Command("evaluate", evaluate.EvaluateOptions, evaluate.run),
        Command("predict", predict.PredictOptions, predict.run),
        Command("words", words.WordsOptions, words.run),
        Command("run", run.RunOptions, run.run),
    ],
)
