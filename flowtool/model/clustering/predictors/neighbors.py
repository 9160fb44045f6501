"""Predictors that store training rows and assign a new row to the cluster of its neighbors."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field
lazy import numpy as np

from flowtool import cluster
from flowtool.language import mark_translatable, tr
from flowtool.model.clustering.predictors.base import Predictor
from flowtool.model.serialization.array_types import JsonFloatArray, JsonLabelArray
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray
lazy from flowtool.cluster.points import Points, Space


@dataclass(frozen=True, eq=False)
class _NeighborPredictor(Predictor):
    holds_training_rows: ClassVar[bool] = True

    rows: Annotated[JsonFloatArray, Field(alias="rows")]
    """The stored training rows, encoded."""

    def _find_nearest_row_tags(
        self,
        points: Points,
        tags: IndexArray,
        progress_callback: ProgressCallback,
        radius_threshold: float | None = None,
        duplicates_match: bool = True,
    ) -> tuple[IndexArray, FloatArray]:
        """Search the stored rows for each of `points`, and return the `tags` found and their raw distances.

        With `radius_threshold`, find the lowest tag within that raw distance instead of the nearest row's tag. Raw
        distances are squared unless the metric is Manhattan. With `duplicates_match`, a row with missing
        values is at distance 0 from its exact copy, which it is not in Weka.
        """
        training_values, query_values = (
            cluster.scale_rows(point_set, progress_callback)
            for point_set in (Points(points.space, [self.rows]), points)
        )
        tree = cluster.build_kd_tree(training_values, points.space, duplicates_match, progress_callback)
        return cluster.find_nearest_tags(
            tree, tags, query_values, radius_threshold, progress_callback, tr("Finding the nearest rows")
        )

    def _has_valid_rows(self, space: Space, *row_arrays: np.ndarray) -> bool:
        has_valid_shape = self.rows.ndim == 2 and self.rows.shape[1] == len(space.offset) and len(self.rows) > 0
        return (
            has_valid_shape
            and not np.isinf(self.rows).any()
            and all(array.shape == self.rows.shape[:1] for array in row_arrays)
        )


def _is_permutation(indices: LabelArray, length: int) -> bool:
    return indices.shape == (length,) and np.array_equal(np.sort(indices), np.arange(length))


@dataclass(frozen=True, eq=False)
class HierarchyPredictor(_NeighborPredictor):
    """The complete merge tree of a hierarchical clustering, which is cut at the model's number of clusters."""

    kind: ClassVar[str] = "cut-tree"
    explanation: ClassVar[str] = mark_translatable("A row is assigned to the cluster of the nearest training row.")

    link: Annotated[str, Field(alias="link")]
    order: Annotated[JsonLabelArray, Field(alias="order")]
    """The row indices in the dendrogram's leaf order."""
    merge_indices: Annotated[JsonLabelArray, Field(alias="joins")]
    """The merge between each leaf in `order` and the next. Merges are numbered by ascending height."""
    heights: Annotated[JsonFloatArray, Field(alias="heights")]
    weights: Annotated[JsonFloatArray | None, Field(alias="weights")] = None

    @property
    def max_cluster_count(self) -> int:
        """The largest possible K, given that identical rows are never separated."""
        return int(np.count_nonzero(self.heights)) + 1

    def cut_tree(self, k: int) -> LabelArray:
        """Return each stored row's label for `k` clusters. As in Weka, clusters are numbered by their first row."""
        is_cluster_start = np.append(True, self.merge_indices >= len(self.rows) - k)
        first_rows = np.minimum.reduceat(self.order, np.flatnonzero(is_cluster_start))
        cluster_indices = first_rows.argsort().argsort()  # no ties
        labels = np.empty(len(self.rows), np.int32)
        labels[self.order] = cluster_indices[np.cumsum(is_cluster_start) - 1]
        return labels

    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        nearest_rows, _ = self._find_nearest_row_tags(
            points, np.arange(len(self.rows)), progress_callback, duplicates_match=False
        )
        return self.cut_tree(len(centroids))[nearest_rows]

    def is_valid_for(self, space: Space, k: int) -> bool:
        if not self._has_valid_rows(space, *([] if self.weights is None else [self.weights])):
            return False
        row_count = len(self.rows)
        return (
            _is_permutation(self.order, row_count)
            and _is_permutation(self.merge_indices, row_count - 1)
            and self.heights.shape == (row_count - 1,)
            and bool(np.isfinite(self.heights).all() and (np.diff(self.heights, prepend=0) >= 0).all())
            and (self.weights is None or bool((np.isfinite(self.weights) & (self.weights > 0)).all()))
            and k <= self.max_cluster_count
        )


@dataclass(frozen=True, eq=False)
class DbscanPredictor(_NeighborPredictor):
    kind: ClassVar[str] = "core-rows"
    explanation: ClassVar[str] = mark_translatable(
        "A row is assigned to the first cluster that has a core row within the radius. Otherwise it is noise."
    )
    has_noise: ClassVar[bool] = True

    clusters: Annotated[JsonLabelArray, Field(alias="clusters")]
    radius: Annotated[float, Field(alias="radius")]

    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        radius_threshold = cluster.convert_distance_to_cost(self.radius, points.space)
        labels, _ = self._find_nearest_row_tags(
            points, self.clusters.astype(np.int64), progress_callback, radius_threshold
        )
        return labels.astype(np.int32)

    def is_valid_for(self, space: Space, k: int) -> bool:
        is_valid_label = (self.clusters >= 0) & (self.clusters < k)
        return self._has_valid_rows(space, self.clusters) and bool(is_valid_label.all()) and 0 <= self.radius < np.inf


@dataclass(frozen=True, eq=False)
class HdbscanPredictor(_NeighborPredictor):
    kind: ClassVar[str] = "nearest-row"
    explanation: ClassVar[str] = mark_translatable(
        "A row is assigned to the cluster of the nearest training row. "
        "It is noise if that row is, or if that row is beyond its cluster's largest core distance."
    )
    has_noise: ClassVar[bool] = True

    clusters: Annotated[JsonLabelArray, Field(alias="clusters")]
    max_distances: Annotated[JsonFloatArray, Field(alias="reaches")]
    """For each cluster, the maximum distance from its nearest training row at which a row is not noise."""

    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        nearest_rows, raw_distances = self._find_nearest_row_tags(points, np.arange(len(self.rows)), progress_callback)
        clusters = self.clusters[nearest_rows]
        return np.where(
            cluster.convert_costs_to_distances(raw_distances, points.space) <= self.max_distances[clusters],
            clusters,
            np.int32(-1),
        )

    def is_valid_for(self, space: Space, k: int) -> bool:
        is_valid_label = (self.clusters >= -1) & (self.clusters < k)
        has_valid_distances = self.max_distances.shape == (k,) and bool((self.max_distances >= 0).all())
        return self._has_valid_rows(space, self.clusters) and bool(is_valid_label.all()) and has_valid_distances
