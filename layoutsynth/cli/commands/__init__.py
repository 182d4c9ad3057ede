"""The command registry.

To add a command, write a module with an options model and a `run(options)` function, list it here, and
regenerate the reference page (see `cli/reference.py`). `run` imports the stages that it uses, so that startup
does not load numpy, torch or Prefect. Name a field after the library parameter that it sets: a message that
names the parameter is then printed with the flag.
"""

import layoutsynth
from layoutsynth.cli.command import Command, CommandGroup
from layoutsynth.cli.commands import (
    compare,
    convert,
    detect,
    evaluate,
    export,
    fit,
    inspect,
    pretrain,
    render,
    run,
    sample,
    score,
    serve,
    train,
)
from layoutsynth.cli.commands.lm import LM_GROUP

ROOT_GROUP = CommandGroup(
    name="layoutsynth",
    description=layoutsynth.__doc__ or "",
    commands=[
        Command("run", run.RunOptions, run.run),
        Command("serve", serve.ServeOptions, serve.run),
        Command("inspect", inspect.InspectOptions, inspect.run),
        Command("convert", convert.ConvertOptions, convert.run),
        Command("fit", fit.FitOptions, fit.run),
        Command("sample", sample.SampleOptions, sample.run),
        Command("score", score.ScoreOptions, score.run),
        Command("render", render.RenderOptions, render.run),
        Command("train", train.TrainOptions, train.run),
        Command("pretrain", pretrain.PretrainOptions, pretrain.run),
        Command("evaluate", evaluate.EvaluateOptions, evaluate.run),
        Command("compare", compare.CompareOptions, compare.run),
        Command("detect", detect.DetectOptions, detect.run),
        Command("export", export.ExportOptions, export.run),
        LM_GROUP,
    ],
)
