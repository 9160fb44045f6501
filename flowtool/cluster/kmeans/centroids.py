"""The K-Means steps that other algorithms reuse: centroids and fits from labels, size ordering and initialization."""

import numpy as np

from flowtool.cluster.distance import compute_assigned_costs
from flowtool.cluster.kmeans.centroid_sums import (
    WEIGHT_INDEX,
    compute_means_and_modes,
    get_sums_length,
    update_cluster_sums_with_rows,
)
from flowtool.cluster.kmeans.lloyd import ClusterFit, assign_clusters, relabel_by_size, run_lloyd
from flowtool.cluster.kmeans.medians import sort_rows_by_cluster, update_medians
from flowtool.cluster.points import Points, get_row_weights
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress, make_cancellation_only_callback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray
lazy from flowtool.cluster.kmeans.global_search import fit_kmeans_by_global_search

_MIN_CLUSTERS_TO_VECTORIZE = 20


def compute_centroids(
    points: Points, labels: LabelArray, previous_centroids: FloatArray, progress_callback: ProgressCallback
) -> FloatArray:
    """Return the K-Means centroid of each cluster. A cluster of weight 0 keeps its previous centroid."""
    sums = compute_cluster_sums(points, labels, len(previous_centroids), progress_callback)
    centroids = compute_means_and_modes(sums, points.space)
    if points.space.manhattan:
        update_medians(points, labels, True, centroids, progress_callback)
    return np.where(sums[:, [WEIGHT_INDEX]] > 0, centroids, previous_centroids)


def compute_cluster_sums(points: Points, labels: LabelArray, k: int, progress_callback: ProgressCallback) -> FloatArray:
    """Return the sums of each of `k` clusters, in the layout of `centroid_sums`."""
    space, sums = points.space, np.zeros((k, get_sums_length(points.space)))

    def sum_chunk(chunk: tuple[slice, FloatArray]) -> FloatArray:
        row_slice, values = chunk
        weights = np.empty(0) if points.weights is None else points.weights[row_slice].copy()
        chunk_sums = np.zeros(sums.shape)
        is_complete = not np.isnan(values.min())
        update_cluster_sums_with_rows(
            values,
            weights,
            np.arange(len(values)),
            labels[row_slice],
            labels[:0],
            space.category_counts,
            is_complete,
            chunk_sums,
        )
        return chunk_sums

    return sum(
        parallel.imap_parallel(
            sum_chunk, points.split_into_chunks(max(500_000, sums.size) // points.column_count + 1), progress_callback
        ),
        sums,
    )


def sort_clusters_by_size(
    points: Points, centroids: FloatArray, progress_callback: ProgressCallback
) -> tuple[IndexArray, LabelArray]:
    """Return the indices of the nonempty `centroids` by decreasing cluster size, and labels in that order."""
    empty = np.empty(0)
    fit = relabel_by_size(
        ClusterFit(empty, centroids, empty, assign_clusters(points, centroids, progress_callback), empty, 0.0, 0, True),
        points,
        progress_callback,
    )
    index_by_centroid = {centroid.tobytes(): index for index, centroid in reversed(list(enumerate(centroids)))}
    return np.array([index_by_centroid[centroid.tobytes()] for centroid in fit.centroids]), fit.labels


def initialize_with_kmeans(points: Points, k: int, seed: int, progress_callback: ProgressCallback) -> FloatArray:
    """Return up to `k` centroids from a short K-Means search, to initialize another algorithm."""
    return fit_kmeans_by_global_search(points, k, seed, 20, progress_callback, search_budget=0.1).centroids


def group_rows_by_cluster(points: Points, labels: LabelArray) -> list[IndexArray]:
    """Return the row indices of each cluster, excluding rows of weight 0."""
    rows = sort_rows_by_cluster(labels, int(labels.max()) + 1)[0]
    if points.weights is not None:
        rows = rows[points.weights[rows] > 0]
    return np.split(rows, np.cumsum(np.bincount(labels[rows]))[:-1])


def build_fit_from_labels(
    points: Points,
    labels: LabelArray,
    centroids: FloatArray | None = None,
    iteration_count: int = 1,
    progress_callback: ProgressCallback = ignore_progress,
) -> ClusterFit:
    """Build a `ClusterFit` for `labels` from another algorithm. A label of -1 denotes noise.

    If `centroids` is None, the K-Means centroids are used, and every cluster up to the highest label must have
    a positive weight.
    """
    labels = labels.astype(np.int32)
    centroids = compute_label_centroids(points, labels, progress_callback) if centroids is None else centroids
    weights = get_row_weights(points) * (labels >= 0)
    cluster_indices = np.maximum(labels, 0)
    sse = float((compute_assigned_costs(points, centroids, cluster_indices, progress_callback) * weights).sum())
    sizes = np.bincount(cluster_indices, weights, len(centroids)).astype(np.float64)
    return ClusterFit(
        centroids[:0],
        centroids,
        fit_single_cluster(points, progress_callback).centroids[0],
        labels,
        sizes,
        sse,
        iteration_count,
        True,
    )


def compute_label_centroids(points: Points, labels: LabelArray, progress_callback: ProgressCallback) -> FloatArray:
    """Compute the centroids. Many clusters are vectorized, unless there are medians or missing values."""
    if (
        labels.max() >= _MIN_CLUSTERS_TO_VECTORIZE
        and not points.space.manhattan
        and not any(np.isnan(block).any() for block in points.blocks)
    ):
        return _compute_centroids_vectorized(points, labels, progress_callback)
    return np.array(
        [
            fit_single_cluster(points.select_rows(rows), progress_callback).centroids[0]
            for rows in group_rows_by_cluster(points, labels + 1)[1:]
        ]
    )


def _compute_centroids_vectorized(
    points: Points, labels: LabelArray, progress_callback: ProgressCallback
) -> FloatArray:
    rows = np.flatnonzero(labels >= 0)
    values, weights, cluster_indices = points.take(rows), get_row_weights(points)[rows], labels[rows].astype(np.int64)
    sizes = np.bincount(cluster_indices, weights)
    centroids = np.empty((len(sizes), points.column_count))
    centroids[cluster_indices] = values  # center on one row of each cluster to preserve precision
    for j, category_count in enumerate(points.space.category_counts.tolist()):
        progress_callback()
        if category_count:
            pairs, pair_indices = np.unique(
                cluster_indices * category_count + values[:, j].astype(np.int64), return_inverse=True
            )
            sorted_pairs = pairs[np.lexsort((-np.bincount(pair_indices, weights), pairs // category_count))]
            centroids[:, j] = (
                sorted_pairs[np.searchsorted(pairs // category_count, np.arange(len(sizes)))] % category_count
            )
        else:
            centroids[:, j] += (
                np.bincount(cluster_indices, weights * (values[:, j] - centroids[cluster_indices, j])) / sizes
            )
    return centroids


def fit_single_cluster(points: Points, progress_callback: ProgressCallback) -> ClusterFit:
    return run_lloyd(
        points,
        points.take([0]),
        1,
        weka_compatible=False,
        progress_callback=make_cancellation_only_callback(progress_callback),
    )
