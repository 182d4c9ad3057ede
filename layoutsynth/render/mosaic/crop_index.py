"""Nearest-neighbor retrieval of crops and page backgrounds, with FAISS."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.render.mosaic.crop_store import CropStore, build_crop_store
from layoutsynth.render.mosaic.features import compute_layout_features, compute_occupancy_features
from layoutsynth.render.mosaic.records import STYLE_FEATURE_COUNT, CropType, is_splittable
from layoutsynth.render.mosaic.unlabeled_content import MIN_SUBSTANTIAL_INK_FRACTION

MAX_EXACT_SEARCH_SIZE = 50_000
VECTORS_PER_INVERTED_LIST = 2_000

# The weights of a crop's search vector. Its style features are already weighted.
LOG_WIDTH_WEIGHT = 10
LOG_HEIGHT_WEIGHT = 5
SPLITTABLE_LOG_HEIGHT_WEIGHT = 1.5  # height matters less in a class whose lines can be removed or appended
MIN_SPLITTABLE_FRACTION = 0.4
ERASED_REGION_WEIGHT = 3


class NearestNeighborIndex:
    """An index of the vectors of some rows of a table."""

    def __init__(self, row_indices: np.ndarray, vectors: np.ndarray) -> None:
        import faiss  # slow to import, and not needed for typesetting

        self._row_indices = row_indices
        vectors = np.ascontiguousarray(vectors, np.float32)
        vector_count, dimension = vectors.shape
        is_exact = vector_count <= MAX_EXACT_SEARCH_SIZE
        index_type = "Flat" if is_exact else f"IVF{vector_count // VECTORS_PER_INVERTED_LIST},Flat"
        self._index = faiss.index_factory(dimension, index_type)
        self._index.train(vectors)
        self._index.add(vectors)

    def search(self, queries: np.ndarray, neighbor_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return row indices and squared distances, nearest first, both `(len(queries), neighbor_count)`.

        Neighbors are repeated if the index has too few.
        """
        distances, neighbors = self._index.search(queries, min(neighbor_count, len(self._row_indices)))
        neighbors = np.where(neighbors < 0, neighbors[:, :1], neighbors)  # FAISS pads with -1
        columns = np.arange(neighbor_count) % neighbors.shape[1]
        return self._row_indices[neighbors[:, columns]], distances[:, columns]


class CropIndex(CropStore):
    """A searchable crop store. It is pickled as its path, and each process builds its own indices."""

    def __init__(self, directory: Path, cache_key: str, plain_mosaic: bool) -> None:
        super().__init__(directory)
        self._directory = directory
        self._cache_key = cache_key
        self.plain_mosaic = plain_mosaic

    def __reduce__(self) -> tuple:
        return _open_cached_index, (self._directory, self._cache_key, self.plain_mosaic)

    def get_class_rows(self, label: int) -> np.ndarray:
        return self.crop_table[self.crop_table["label"] == label]

    def has_crops(self, label: int, *, is_container: bool) -> bool:
        return (label, is_container) in self._class_indices

    @cached_property
    def has_color(self) -> bool:
        return bool(self.crop_table["has_color"].any())

    def is_image_class(self, label: int) -> bool:
        """Return whether most crops of the class `label` are images."""
        crop_types = self.get_class_rows(label)["crop_type"]
        return bool(np.count_nonzero(crop_types == CropType.IMAGE) > len(crop_types) / 2)

    def search_crops(
        self,
        labels: Sequence[int],
        sizes: np.ndarray,
        style_features: np.ndarray,
        neighbor_count: int,
        *,
        is_container: bool = False,
    ) -> np.ndarray:
        """Return, for each of `labels`, the row indices of that class's crops nearest in size and style.

        `sizes (N, 2)` are in page widths. Crops without an erased region are preferred. The crops contain
        other regions if `is_container`, and otherwise do not.
        """
        query_count = len(labels)
        queries = _build_search_vectors(
            sizes, np.tile(style_features, (query_count, 1)), np.zeros(query_count)
        )
        row_indices = np.empty((query_count, neighbor_count), np.int64)
        for label in set(labels):
            index, weights = self._class_indices[label, is_container]
            has_label = np.equal(labels, label)
            row_indices[has_label], _ = index.search(queries[has_label] * weights, neighbor_count)
        return row_indices

    def search_pages(
        self, boxes: np.ndarray, page_size: tuple[int, int], neighbor_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the row indices and squared distances of the pages whose layouts are nearest to `boxes`."""
        features = compute_layout_features(boxes, page_size)
        if self._has_unlabeled_content:
            features = np.concatenate([features, compute_occupancy_features(boxes, page_size)])
        row_indices, distances = self._page_index.search(features[None], neighbor_count)
        return row_indices[0], distances[0]

    @cached_property
    def _has_unlabeled_content(self) -> bool:
        """Whether a background must match the positions of a layout's boxes, and not only its margins."""
        return bool(self.page_table["unlabeled_ink_fraction"].mean() >= MIN_SUBSTANTIAL_INK_FRACTION)

    @cached_property
    def _page_index(self) -> NearestNeighborIndex:
        features = self.page_table["layout_features"]
        if self._has_unlabeled_content:
            features = np.hstack([features, self.page_table["occupancy_features"]])
        return NearestNeighborIndex(np.arange(len(self.page_table)), features)

    @cached_property
    def _class_indices(self) -> dict[tuple[int, bool], tuple[NearestNeighborIndex, np.ndarray]]:
        """The index and the vector weights of each label, for its containers and for its other crops."""
        indices = {}
        labels = self.crop_table["label"]
        container_mask = self.crop_table["nested_classes"] != 0
        for label, is_container in set(zip(labels.tolist(), container_mask.tolist(), strict=True)):
            row_indices = np.flatnonzero((labels == label) & (container_mask == is_container))
            rows = self.crop_table[row_indices]
            vectors = _build_search_vectors(rows["size"], rows["style_features"], rows["has_erased_region"])
            weights = self._compute_vector_weights(rows["crop_type"])
            indices[label, is_container] = NearestNeighborIndex(row_indices, vectors * weights), weights
        return indices

    def _compute_vector_weights(self, crop_types: np.ndarray) -> np.ndarray:
        if self.plain_mosaic:  # size only
            return np.array([1, 1, *np.zeros(STYLE_FEATURE_COUNT), 0])
        is_splittable_class = is_splittable(crop_types).mean() > MIN_SPLITTABLE_FRACTION
        height_weight = SPLITTABLE_LOG_HEIGHT_WEIGHT if is_splittable_class else LOG_HEIGHT_WEIGHT
        return np.array(
            [LOG_WIDTH_WEIGHT, height_weight, *np.ones(STYLE_FEATURE_COUNT), ERASED_REGION_WEIGHT]
        )


def select_source_pages(source: Corpus, max_page_count: int, seed: int) -> Corpus:
    """Return a random sample of pages, drawn round-robin over the classes so that rare classes remain."""
    if len(source) <= max_page_count:
        return source
    layouts = source.without_crowds().layouts
    shuffled_pages = np.random.default_rng(seed).permutation(len(source))
    ranks = np.full(len(source), len(source))
    for label in range(len(layouts.classes)):
        class_pages = shuffled_pages[
            np.isin(shuffled_pages, layouts.box_page_indices[layouts.labels == label])
        ]
        ranks[class_pages] = np.minimum(ranks[class_pages], np.arange(len(class_pages)))
    return source.take(np.sort(ranks.argsort(kind="stable")[:max_page_count]))


def build_crop_index(
    source: Corpus, labels: set[int], directory: Path, plain_mosaic: bool, executor: Executor
) -> CropIndex:
    """Return an index of the crops of `labels`, which are class indices of `source`."""
    cache_key = build_crop_store(source, labels, directory, plain_mosaic, executor)
    return CropIndex(directory.absolute(), cache_key, plain_mosaic)


def _build_search_vectors(
    sizes: np.ndarray, style_features: np.ndarray, has_erased_region: np.ndarray
) -> np.ndarray:
    # Log width and log height span the same plane as aspect ratio and area, and can be weighted separately.
    return np.column_stack([np.log(sizes), style_features, has_erased_region])


@lru_cache(1)
def _open_cached_index(directory: Path, cache_key: str, plain_mosaic: bool) -> CropIndex:
    return CropIndex(directory, cache_key, plain_mosaic)
