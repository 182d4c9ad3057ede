"""The inputs of a metric, with cached intermediate results."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.emd.distance import DocEMD, Method, PairwiseDistances, doc_emd
from layoutsynth.metrics.gate.reference_set import ReferenceSet


class MetricContext:
    """Generated and real pages. Caches make it cheap to evaluate metrics on many subsets of them.

    During calibration, `generated` holds real or corrupted pages, and `source_indices` gives the page
    of `reference` that each was derived from.
    """

    def __init__(
        self,
        generated: Layouts,
        real: Layouts,
        reference: ReferenceSet,
        source_indices: np.ndarray | None = None,
    ) -> None:
        self.generated = generated
        self.real = real
        self.reference = reference
        self.source_indices = source_indices
        self._array_cache: dict[object, np.ndarray] = {}
        self._doc_emd_cache: dict[tuple[Method, bytes, bytes], DocEMD] = {}

    def take_subsets(
        self, generated_indices: np.ndarray, real_indices: np.ndarray
    ) -> tuple[Layouts, Layouts]:
        return self.generated.take(generated_indices), self.real.take(real_indices)

    def get_cached(self, compute: Callable[["MetricContext"], np.ndarray]) -> np.ndarray:
        """Return `compute(self)`, which is evaluated only once."""
        if compute not in self._array_cache:
            self._array_cache[compute] = compute(self)
        return self._array_cache[compute]

    @cached_property
    def distances(self) -> PairwiseDistances:
        return PairwiseDistances(self.generated, self.real)

    def get_doc_emd(
        self, generated_indices: np.ndarray, real_indices: np.ndarray, method: Method = "sliced"
    ) -> DocEMD:
        """Return the Doc-EMD between two subsets, which is computed only once."""
        key = (method, generated_indices.tobytes(), real_indices.tobytes())
        if key not in self._doc_emd_cache:
            self._doc_emd_cache[key] = self._compute_doc_emd(generated_indices, real_indices, method)
        return self._doc_emd_cache[key]

    def _compute_doc_emd(
        self, generated_indices: np.ndarray, real_indices: np.ndarray, method: Method
    ) -> DocEMD:
        if method == "exact":
            return doc_emd(*self.take_subsets(generated_indices, real_indices), method)
        # Only the reported value is refined: the correction is far below the variance between subsets.
        uses_all_pages = (len(generated_indices), len(real_indices)) == self.distances.matrix.shape
        refine = uses_all_pages and self.source_indices is None
        return self.distances.match_pages(generated_indices, real_indices, refine=refine)
