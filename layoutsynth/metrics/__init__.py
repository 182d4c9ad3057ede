"""Metrics of generated layouts, and the gate that compares them with real pages."""

from layoutsynth.metrics.dataset.scoring import DatasetGate, judge_dataset
from layoutsynth.metrics.emd.distance import DocEMD, doc_emd, page_emd
from layoutsynth.metrics.gate.calibration import Gate
from layoutsynth.metrics.measures.classifier import auc
from layoutsynth.metrics.measures.distributions import wasserstein_boxes, wasserstein_classes
from layoutsynth.metrics.measures.duplicates import near_copies
from layoutsynth.metrics.measures.page_geometry import alignment, collisions, coverage, misaligned, overlap
from layoutsynth.metrics.measures.similarity import docsim, max_iou
from layoutsynth.metrics.registry import EXACT, GATED, TIDINESS, USUAL
from layoutsynth.metrics.results import MetricResult, Score, side_by_side
from layoutsynth.metrics.scoring import judge, score

__all__ = [
    "EXACT", "GATED", "TIDINESS", "USUAL", "DatasetGate", "DocEMD", "Gate", "MetricResult", "Score",
    "alignment", "auc", "collisions", "coverage", "doc_emd", "docsim", "judge", "judge_dataset", "max_iou",
    "misaligned", "near_copies", "overlap", "page_emd", "score", "side_by_side", "wasserstein_boxes",
    "wasserstein_classes",
]  # fmt: skip
