"""A streaming coreset: a weighted sample of bounded size that represents all rows seen so far.

When its buffer is full it is reduced by sensitivity sampling (Feldman and Langberg 2011). A row is more
likely to be kept if it is far from its centroid in a rough clustering, or if that cluster is small. A rare
group therefore survives wherever it occurs in the stream.
"""

import numpy as np

from flowtool.cluster.distance import compute_assigned_costs
from flowtool.cluster.kmeans import medians
from flowtool.cluster.kmeans.lloyd import assign_clusters
from flowtool.cluster.points import Points, Space, get_row_weights
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray

_CORESET_ROWS, _MAX_CORESET_VALUES, _ROWS_PER_CLUSTER = 25_000, 2_500_000, 20
_BUFFER_FACTOR = 4  # buffer capacity, as a multiple of the coreset size
_MAX_COST_RATIO = 1.2


class StreamingCoreset:
    """A coreset that is reduced at fixed row counts, so it does not depend on the batch boundaries."""

    def __init__(self, space: Space, row_count: int, k: int, seed: int, progress_callback: ProgressCallback) -> None:
        column_count = len(space.offset)
        self._target_size = max(min(_CORESET_ROWS, _MAX_CORESET_VALUES // column_count), _ROWS_PER_CLUSTER * k)
        self._space, self._k, self._progress_callback = space, k, progress_callback
        self._rng = np.random.default_rng(seed % 2**64)
        capacity = min(row_count, _BUFFER_FACTOR * self._target_size)
        self._values, self._weights, self._row_count = np.empty((capacity, column_count)), np.empty(capacity), 0
        self._centroids, self._mean_cost = np.empty((0, column_count)), 0.0

    def add(self, points: Points) -> None:
        all_weights = get_row_weights(points)
        for row_slice, values in points.split_into_chunks(self._target_size):
            weights = all_weights[row_slice]
            if not weights.all():
                values, weights = values[weights > 0], weights[weights > 0]
            while len(values) > (free_rows := _BUFFER_FACTOR * self._target_size - self._row_count):
                self._append(values[:free_rows], weights[:free_rows])
                self._downsample_buffer()
                values, weights = values[free_rows:], weights[free_rows:]
            self._append(values, weights)

    def get_points(self) -> Points:
        """Return a view of the coreset, valid until the next call to `add`."""
        return Points(self._space, [self._values[: self._row_count]], self._weights[: self._row_count])

    def _append(self, values: FloatArray, weights: FloatArray) -> None:
        row_slice = slice(self._row_count, self._row_count + len(values))
        self._values[row_slice], self._weights[row_slice], self._row_count = values, weights, row_slice.stop

    def _downsample_buffer(self) -> None:
        """Sample the buffer down to `_target_size` rows, preserving the weight of each sampled cluster."""
        points = self.get_points()
        weights = get_row_weights(points)
        labels, costs = self._compute_approximate_assignment(points)
        sizes = np.bincount(labels, weights)
        cluster_fractions = weights / sizes[labels] / np.count_nonzero(sizes)
        importance = weights / weights.sum() + cluster_fractions + 2 * costs / (costs.sum() or 1)
        # Systematic sampling in cluster order gives each cluster its proportional number of rows.
        shuffled = self._rng.permutation(len(points))
        order = shuffled[medians.sort_rows_by_cluster(labels[shuffled], len(sizes))[0]]
        cumulative = np.cumsum(importance[order])
        step = cumulative[-1] / self._target_size
        indices = np.searchsorted(cumulative[:-1], (np.arange(self._target_size) + self._rng.random()) * step)
        rows = order[indices[np.diff(indices, prepend=-1) > 0]]
        new_weights = weights[rows] * np.maximum(1, step / importance[rows])
        new_weights *= sizes[labels[rows]] / np.bincount(labels[rows], new_weights)[labels[rows]]
        self._row_count = 0
        self._append(points.take(rows), new_weights)

    def _compute_approximate_assignment(self, points: Points) -> tuple[LabelArray, FloatArray]:
        """Return each row's label and weighted cost, for centroids sampled first by weight and then by cost.

        The previous centroids are reused while the mean cost stays within `_MAX_COST_RATIO` of its original value.
        """
        weights = get_row_weights(points)

        def assign_rows() -> tuple[LabelArray, FloatArray]:
            labels = assign_clusters(points, self._centroids, self._progress_callback)
            return labels, compute_assigned_costs(points, self._centroids, labels, self._progress_callback) * weights

        def sample_centroids(sampling_weights: FloatArray, count: int) -> FloatArray:
            cumulative = np.cumsum(sampling_weights)
            return points.take(np.unique(np.searchsorted(cumulative[:-1], self._rng.random(count) * cumulative[-1])))

        if len(self._centroids):
            labels, costs = assign_rows()
            if costs.sum() <= _MAX_COST_RATIO * self._mean_cost * weights.sum():
                return labels, costs
        self._centroids = sample_centroids(weights, self._k + 4)
        self._centroids = np.concatenate([self._centroids, sample_centroids(assign_rows()[1], 2 * self._k + 8)])
        labels, costs = assign_rows()
        self._mean_cost = costs.sum() / weights.sum()
        return labels, costs
