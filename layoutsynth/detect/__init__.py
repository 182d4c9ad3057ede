"""Faster R-CNN for pages: one network and one trainer, on detectron2 or torchvision."""

from layoutsynth.detect.detector import Detector
from layoutsynth.detect.evaluation import DetectionMetrics, evaluate
from layoutsynth.detect.settings import TrainSettings
from layoutsynth.detect.training import ALGORITHM_VERSION, train

__all__ = ["ALGORITHM_VERSION", "DetectionMetrics", "Detector", "TrainSettings", "evaluate", "train"]
