"""All metrics by name, in display order, and the named groups of them."""

from layoutsynth.metrics.measures import (
    classifier,
    distributions,
    duplicates,
    emd_metrics,
    orientation,
    page_geometry,
    similarity,
)
from layoutsynth.metrics.metric import MetricDefinition

METRICS: dict[str, MetricDefinition] = {
    **emd_metrics.METRICS,
    **page_geometry.METRICS,
    **distributions.METRICS,
    **orientation.METRICS,
    **duplicates.METRICS,
    **similarity.METRICS,
    **classifier.METRICS,
}

GATED = tuple(name for name, metric in METRICS.items() if metric.is_gated)
EXACT = ("doc_emd_exact", "doc_emd_exact_geometry", "doc_emd_exact_penalty")
USUAL = tuple(name for name in METRICS if name not in EXACT)
# The gated metrics that still apply when the class distribution was changed on purpose.
TIDINESS = ("overlap", "collisions", "alignment", "misaligned")
