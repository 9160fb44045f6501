"""The dispersion metrics: SSE, Calinski-Harabasz and Davies-Bouldin."""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_assigned_costs, compute_costs_to_centroid
from flowtool.cluster.kmeans.centroids import compute_label_centroids, fit_single_cluster
from flowtool.cluster.points import Points, get_row_weights
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, LabelArray


class DispersionScores(NamedTuple):
    sse: float
    """The weighted sum of squared Euclidean distances, or of Manhattan distances."""
    calinski_harabasz: float
    davies_bouldin: float
    sizes: FloatArray


def compute_distances_to_centroid(points: Points, centroid: FloatArray) -> FloatArray:
    costs = compute_costs_to_centroid(points, centroid)
    return costs if points.space.manhattan else np.sqrt(costs)


def compute_dispersion_scores(
    points: Points, labels: LabelArray, progress_callback: ProgressCallback = ignore_progress
) -> DispersionScores:
    """Score `labels` against their K-Means centroids. Every cluster must have a positive weight.

    With a single cluster, the Calinski-Harabasz and Davies-Bouldin indices are NaN.
    """
    centroids, weights = compute_label_centroids(points, labels, progress_callback), get_row_weights(points)
    costs = compute_assigned_costs(points, centroids, labels, progress_callback)
    k = len(centroids)
    within_sse = float((costs * weights).sum())
    sizes = np.bincount(labels, weights).astype(np.float64)
    if k == 1:
        return DispersionScores(within_sse, math.nan, math.nan, sizes)
    radii = np.bincount(labels, weights * (costs if points.space.manhattan else np.sqrt(costs))) / sizes
    sample_size = float(np.maximum(weights[weights > 0], 1).sum())  # a weight below 1 still counts as one row
    between_sse = max(0.0, fit_single_cluster(points, progress_callback).sse - within_sse)
    calinski_harabasz = (
        between_sse / (k - 1) / (within_sse / (sample_size - k))
        if within_sse and sample_size > k
        else math.inf
        if between_sse
        else 0.0
    )
    return DispersionScores(
        within_sse,
        calinski_harabasz,
        _compute_davies_bouldin(Points(points.space, [centroids]), radii, progress_callback),
        sizes,
    )


def _compute_davies_bouldin(centroids: Points, radii: FloatArray, progress_callback: ProgressCallback) -> float:
    max_ratios = np.empty(len(centroids))
    for cluster, centroid in enumerate(centroids.blocks[0]):
        progress_callback()
        separations = compute_distances_to_centroid(centroids, centroid)
        separations[cluster] = 0
        max_ratios[cluster] = ((radii + radii[cluster]) / np.where(separations > 0, separations, np.inf)).max()
    return float(max_ratios.mean())
