"""Single-pass K-Means on batches of rows in bounded memory, from scratch or updating an existing model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_assigned_costs
from flowtool.cluster.kmeans.centroids import compute_centroids
from flowtool.cluster.kmeans.coreset import StreamingCoreset
from flowtool.cluster.kmeans.global_search import fit_kmeans_by_global_search
from flowtool.cluster.kmeans.lloyd import ClusterFit, assign_clusters
from flowtool.cluster.points import Points, Space, get_row_weights
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, LabelArray

_MAX_ITERATIONS = 500
_MAX_HALF_LIVES = 200  # older weights are set to 0 to avoid underflow


class PriorClusters(NamedTuple):
    """The summary statistics of the rows that a model was already trained on."""

    centroids: FloatArray
    overall_centroid: FloatArray
    weights: FloatArray
    sse: float


class BatchAssignment(NamedTuple):
    labels: LabelArray
    sizes: FloatArray
    sse: float


def fit_incremental_kmeans(
    batches: Iterable[Points],
    row_count: int,
    space: Space,
    initial: int | PriorClusters,
    seed: int,
    half_life: float | None = None,
    progress_callback: ProgressCallback = ignore_progress,
) -> ClusterFit:
    """Fit K-Means in one pass over `batches`. `initial` is K, or the clusters to update.

    A row's weight halves for every `half_life` rows that follow it. The result has no labels, and its sizes
    and SSE cover only the prior rows; `assign_batches` computes them for the new rows.
    """
    coreset = StreamingCoreset(
        space, row_count, initial if isinstance(initial, int) else len(initial.centroids), seed, progress_callback
    )
    rows_seen = 0
    for points in _iter_decayed_batches(batches, row_count, half_life):
        progress_callback(rows_seen / row_count, tr("Learning from the rows"))
        coreset.add(points)
        rows_seen += len(points)
    if isinstance(initial, int):
        fit = fit_kmeans_by_global_search(coreset.get_points(), initial, seed, _MAX_ITERATIONS, progress_callback)
        fit = replace(fit, sizes=np.zeros(len(fit.centroids)), sse=0.0)
    else:
        decay = float(_compute_half_life_decay(np.array(row_count), half_life))
        fit = _run_lloyd_with_prior_clusters(
            initial._replace(weights=initial.weights * decay, sse=initial.sse * decay),
            coreset.get_points(),
            progress_callback,
        )
    return replace(fit, labels=np.empty(0, np.int32))


def assign_batches(
    batches: Iterable[Points],
    row_count: int,
    centroids: FloatArray,
    half_life: float | None,
    progress_callback: ProgressCallback,
) -> BatchAssignment:
    """Assign the rows of `batches` to `centroids`. `row_count` counts these rows and all later ones."""
    batch_labels, sizes, sse = [np.empty(0, np.int32)], np.zeros(len(centroids)), 0.0
    for points in _iter_decayed_batches(batches, row_count, half_life):
        batch_labels.append(assign_clusters(points, centroids, progress_callback))
        sizes += np.bincount(batch_labels[-1], points.weights, len(sizes))
        sse += float(
            (
                compute_assigned_costs(points, centroids, batch_labels[-1], progress_callback) * get_row_weights(points)
            ).sum()
        )
    return BatchAssignment(np.concatenate(batch_labels), sizes, sse)


def _compute_half_life_decay(ages: FloatArray, half_life: float | None) -> FloatArray:
    half_lives = ages / (half_life or np.inf)
    return np.where(half_lives < _MAX_HALF_LIVES, np.exp2(-np.minimum(half_lives, _MAX_HALF_LIVES)), 0.0)


def _iter_decayed_batches(batches: Iterable[Points], row_count: int, half_life: float | None) -> Iterator[Points]:
    for points in batches:
        row_count -= len(points)
        if half_life:
            ages = np.arange(row_count + len(points) - 1, row_count - 1, -1, dtype=np.float64)
            points = replace(points, weights=get_row_weights(points) * _compute_half_life_decay(ages, half_life))
        yield points


def _run_lloyd_with_prior_clusters(
    prior: PriorClusters, points: Points, progress_callback: ProgressCallback
) -> ClusterFit:
    """Run Lloyd iterations on the new `points`, while the prior rows stay in their clusters.

    The sizes and SSE of the result cover only the prior rows.
    """
    centroids, labels, iteration, has_changed = prior.centroids.copy(), np.empty(0, np.int32), 0, len(points) > 0
    while has_changed and iteration < _MAX_ITERATIONS:
        iteration = iteration + 1
        previous_labels = labels
        labels = assign_clusters(points, centroids, progress_callback)
        if has_changed := not np.array_equal(labels, previous_labels):
            centroids = _add_points_to_centroids(prior.centroids, prior.weights, points, labels, progress_callback)
    zero_labels = np.zeros(len(points), np.int32)
    overall_centroid = _add_points_to_centroids(
        prior.overall_centroid[None], prior.weights.sum(keepdims=True), points, zero_labels, progress_callback
    )[0]
    prior_points = Points(points.space, [prior.centroids.copy()])
    prior_labels = np.arange(len(centroids), dtype=np.int32)
    cost_increase = compute_assigned_costs(prior_points, centroids, prior_labels) - compute_assigned_costs(
        prior_points, prior.centroids, prior_labels
    )
    sse = prior.sse + float((np.maximum(cost_increase, 0) * prior.weights).sum())
    return ClusterFit(
        prior.centroids, centroids, overall_centroid, labels, prior.weights, sse, iteration, not has_changed
    )


def _add_points_to_centroids(
    centroids: FloatArray, weights: FloatArray, points: Points, labels: LabelArray, progress_callback: ProgressCallback
) -> FloatArray:
    """Return `centroids` after adding `points`. The prior rows count as `weights` located at their centroid."""
    category_counts = points.space.category_counts
    # A category that the model has not seen gets the index after the last, and cannot become a mode.
    space = points.space._replace(category_counts=category_counts + (category_counts > 0))
    combined = Points(space, [centroids.copy(), *points.blocks], np.append(weights, get_row_weights(points)))
    merged = compute_centroids(
        combined, np.append(np.arange(len(centroids), dtype=np.int32), labels), centroids, progress_callback
    )
    if space.manhattan and len(points):
        # The prior median would not move until it is outweighed, so take the weighted mean of the two medians.
        added_weights = np.bincount(labels, points.weights, len(centroids))
        new_fraction = added_weights / np.where(added_weights > 0, added_weights + weights, 1)
        blended = centroids + new_fraction[:, None] * (
            compute_centroids(replace(points, space=space), labels, centroids, progress_callback) - centroids
        )
        merged = np.where((category_counts == 0) & ~np.isnan(blended), blended, merged)
    return np.where((category_counts > 0) & (merged == category_counts), centroids, merged)
