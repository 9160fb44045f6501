"""The silhouette coefficient (Rousseeuw 1987), exact or estimated on a stratified sample."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flowtool.cluster.kmeans.centroids import group_rows_by_cluster
from flowtool.cluster.metrics.pairwise import (
    TILE_ROWS,
    ColumnMajorPoints,
    accumulate_distances_to_later_rows,
    accumulate_group_distances,
)
from flowtool.cluster.points import Points, get_row_weights
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_OPERATIONS_PER_JOB = 200_000_000
_SAMPLE_ROWS = 20_000
_SAMPLE_COLUMNS = 25
_MIN_ROWS_PER_CLUSTER = 30


class SilhouetteScores(NamedTuple):
    mean: float
    cluster_means: FloatArray
    rows: IndexArray
    """The indices of the scored rows, sorted by cluster."""
    values: FloatArray
    is_sampled: bool


def compute_silhouette(
    points: Points,
    labels: LabelArray,
    max_rows: int | None = None,
    seed: int = 0,
    progress_callback: ProgressCallback = ignore_progress,
) -> SilhouetteScores:
    """Compute the silhouette of two or more clusters of positive weight. A weight of 3 counts as three rows.

    Above `max_rows`, use a sample stratified by cluster, with a minimum number of rows from each cluster.
    """
    if max_rows is None:
        max_rows = int(_SAMPLE_ROWS * math.sqrt(min(1, _SAMPLE_COLUMNS / points.column_count)))
    weights, cluster_rows = get_row_weights(points), group_rows_by_cluster(points, labels)
    row_count, rng = sum(map(len, cluster_rows)), np.random.default_rng(seed % 2**64)
    if row_count > max_rows:
        min_rows = max(2, min(_MIN_ROWS_PER_CLUSTER, max_rows // len(cluster_rows)))
        sample_sizes = (min(len(rows), max(min_rows, round(len(rows) * max_rows / row_count))) for rows in cluster_rows)
        cluster_rows = [
            rng.choice(rows, sample_size, replace=False)
            for rows, sample_size in zip(cluster_rows, sample_sizes, strict=True)
        ]
    rows, cluster_offsets = np.concatenate(cluster_rows), np.cumsum([0, *map(len, cluster_rows)])
    values = _compute_row_silhouettes(
        ColumnMajorPoints.from_points(points, rows, weights[rows]), cluster_offsets, progress_callback
    )
    cluster_means = np.add.reduceat(values * weights[rows], cluster_offsets[:-1]) / np.add.reduceat(
        weights[rows], cluster_offsets[:-1]
    )
    mean = float(
        np.average(cluster_means, weights=np.bincount(labels, weights, len(cluster_rows))[: len(cluster_rows)])
    )
    return SilhouetteScores(mean, cluster_means, rows, values, len(rows) < row_count)


def compute_mean_silhouettes(
    points: Points, labelings: Sequence[LabelArray], progress_callback: ProgressCallback = ignore_progress
) -> FloatArray:
    """Return the mean silhouette of each of `labelings`, computing the distances once. One cluster gives NaN.

    Every cluster up to the highest label must have a positive weight.
    """
    rows = np.flatnonzero(get_row_weights(points))
    weights, labels = get_row_weights(points)[rows], np.column_stack(labelings)[rows]
    label_offsets = np.cumsum([0, *labels.max(axis=0) + 1], dtype=np.int64)
    data, groups = ColumnMajorPoints.from_points(points, rows, weights), labels + label_offsets[:-1]
    cluster_weights = np.bincount(groups.ravel(), weights.repeat(len(labelings)))
    chunks = parallel.split_range(
        len(rows), max(2, _OPERATIONS_PER_JOB // TILE_ROWS // (data.column_count + len(labelings)))
    )

    def score_tile(tile: slice) -> FloatArray:
        sums = np.zeros((len(cluster_weights), tile.stop - tile.start))
        for chunk in chunks:
            progress_callback()
            accumulate_group_distances(data, groups, tile, chunk, sums)
        own_groups, means = groups[tile].T, sums / cluster_weights[:, None]
        np.put_along_axis(means, own_groups, np.inf, axis=0)
        nearest_means = np.minimum.reduceat(means, label_offsets[:-1])
        return (
            _compute_coefficients(
                np.take_along_axis(sums, own_groups, axis=0), nearest_means, cluster_weights[own_groups], weights[tile]
            )
            @ weights[tile]
        )

    score_sums = sum(parallel.imap_parallel(score_tile, parallel.split_range(len(rows), TILE_ROWS), progress_callback))
    return np.where(np.diff(label_offsets) > 1, score_sums / weights.sum(), np.nan)


def _compute_row_silhouettes(
    data: ColumnMajorPoints, cluster_offsets: IndexArray, progress_callback: ProgressCallback
) -> FloatArray:
    """Return each row's silhouette, computing each pairwise distance once.

    Clusters are processed in order, so only the sums to the current cluster are kept in memory.
    """
    weights, row_count = data.weights, len(data.weights)
    cluster_weights = np.add.reduceat(weights, cluster_offsets[:-1])
    rows_per_job = max(1, min(256, _OPERATIONS_PER_JOB // (row_count * data.column_count)))
    jobs = [
        (cluster, row_start, min(row_start + rows_per_job, end))
        for cluster, (start, end) in enumerate(pairwise(cluster_offsets.tolist()))
        for row_start in range(start, end, rows_per_job)
    ]

    def run_job(job: tuple[int, int, int]) -> tuple[FloatArray, FloatArray]:
        cluster, row_start, row_stop = job
        cluster_sums, row_sums = np.zeros((row_stop - row_start, len(cluster_weights))), np.zeros(row_count)
        accumulate_distances_to_later_rows(
            data, cluster_offsets, cluster, slice(row_start, row_stop), cluster_sums, row_sums
        )
        return cluster_sums, row_sums

    own_sums, nearest_means, current_sums = np.zeros(row_count), np.full(row_count, np.inf), np.zeros(row_count)
    for (cluster, row_start, row_stop), (cluster_sums, row_sums) in zip(
        jobs, parallel.imap_parallel(run_job, jobs, progress_callback), strict=True
    ):
        progress_callback(1 - (1 - row_stop / row_count) ** 2, tr("Measuring the silhouette"))
        own_sums[row_start:row_stop] = current_sums[row_start:row_stop] + cluster_sums[:, cluster]
        later_means = (cluster_sums[:, cluster + 1 :] / cluster_weights[cluster + 1 :]).min(axis=1, initial=np.inf)
        nearest_means[row_start:row_stop] = np.minimum(nearest_means[row_start:row_stop], later_means)
        current_sums[row_stop:] += row_sums[row_stop:]
        if row_stop == cluster_offsets[cluster + 1]:
            nearest_means[row_stop:] = np.minimum(
                nearest_means[row_stop:], current_sums[row_stop:] / cluster_weights[cluster]
            )
            current_sums[:] = 0
    return _compute_coefficients(own_sums, nearest_means, np.repeat(cluster_weights, np.diff(cluster_offsets)), weights)


def _compute_coefficients(
    own_sums: FloatArray, nearest_means: FloatArray, cluster_weights: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return (b − a) / max(a, b), where a is `own_sums` averaged over the other rows and b is `nearest_means`."""
    other_weights = cluster_weights - np.minimum(weights, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = (nearest_means - own_sums / other_weights) / np.maximum(own_sums / other_weights, nearest_means)
    return np.where((other_weights > 0) & np.isfinite(values), values, 0.0)  # a singleton cluster scores 0
