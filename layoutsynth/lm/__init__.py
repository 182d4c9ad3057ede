"""LayoutLM (Xu et al., 2020), a transformer over a page's words and boxes. It requires the `lm` extra."""

from importlib.util import find_spec

from layoutsynth.errors import InputError

if not find_spec("transformers"):
    raise InputError("LayoutLM requires the `lm` extra: pip install 'layoutsynth[lm]'")

from layoutsynth.lm.choices import Objective, Task, WordOrder
from layoutsynth.lm.evaluation import LayoutLMMetrics, evaluate
from layoutsynth.lm.finetuning import finetune
from layoutsynth.lm.model import Model
from layoutsynth.lm.outputs import Entity, PagePrediction
from layoutsynth.lm.prediction import predict
from layoutsynth.lm.pretraining import pretrain
from layoutsynth.lm.training import ALGORITHM_VERSION, TrainSettings

__all__ = [
    "ALGORITHM_VERSION",
    "Entity",
    "LayoutLMMetrics",
    "Model",
    "Objective",
    "PagePrediction",
    "Task",
    "TrainSettings",
    "WordOrder",
    "evaluate",
    "finetune",
    "predict",
    "pretrain",
]
