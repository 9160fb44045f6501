"""K-Medoids driver: multi-start FasterPAM, on a sample for large tables, then refinement on all rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_assigned_costs, compute_costs_to_centroid
from flowtool.cluster.kmeans.centroids import (
    compute_centroids,
    group_rows_by_cluster,
    initialize_with_kmeans,
    sort_clusters_by_size,
)
from flowtool.cluster.kmeans.lloyd import assign_clusters
from flowtool.cluster.kmeans.sampling import DistinctRows, hash_rows
from flowtool.cluster.kmedoids.distance_float32 import Float32Points
from flowtool.cluster.kmedoids.fasterpam import FasterPam, PamResult
from flowtool.cluster.points import Points, get_row_weights
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress, make_cancellation_only_callback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_PERTURBATION_WORK_BUDGET, _MAX_SWAP_TRIALS = 800_000_000, 15_000
_MIN_COLUMNS_TO_PRECOMPUTE = 24  # from here, a distance matrix is faster than recomputing
_MAX_PRECOMPUTED_ROWS = 10_000
_MAX_REFINEMENT_ROUNDS = 8
_REFINEMENT_CANDIDATE_COUNT = 24
_CANDIDATES_PER_BATCH = 12


class KMedoidsFit(NamedTuple):
    medoid_rows: IndexArray
    """Ordered by decreasing cluster size."""
    labels: LabelArray
    loss: float
    """The weighted sum of distances."""
    sample_size: int
    """The number of sampled rows, or 0 if all rows were searched."""


def fit_kmedoids(
    points: Points, k: int, seed: int, sample_rows: int, progress_callback: ProgressCallback = ignore_progress
) -> KMedoidsFit:
    distinct_rows = DistinctRows(points, seed, progress_callback)
    max_rows = max(sample_rows, 5 * k)
    sample = distinct_rows.sample(max_rows, by_importance=True)
    medoid_indices = _search_medoids(sample, min(k, len(sample)), seed, progress_callback)
    medoids = sample.take(medoid_indices)
    if is_sampled := len(distinct_rows) > max_rows:
        medoids = _refine_medoids(points, medoids, progress_callback)
    order, labels = sort_clusters_by_size(points, medoids, progress_callback)
    medoids = medoids[order]
    loss = float(
        (_compute_assigned_distances(points, medoids, labels, progress_callback) * get_row_weights(points)).sum()
    )
    return KMedoidsFit(_find_medoid_rows(points, medoids, progress_callback), labels, loss, len(sample) * is_sampled)


def _search_medoids(points: Points, k: int, seed: int, progress_callback: ProgressCallback) -> IndexArray:
    """Return the medoid indices of the best FasterPAM run, after iterated local search from two starts."""
    row_count = len(points)
    if k == row_count:
        return np.arange(k)
    float32_points, rng = Float32Points.from_points(points, progress_callback), np.random.default_rng(seed % 2**64)
    precompute = float32_points.column_count >= _MIN_COLUMNS_TO_PRECOMPUTE and row_count <= _MAX_PRECOMPUTED_ROWS
    progress_callback(None, tr("Measuring the distances"))
    distance_matrix = float32_points.compute_distances(np.arange(row_count * precompute), progress_callback)
    optimizer = FasterPam(float32_points, distance_matrix, row_count, progress_callback)
    candidate_orders = [rng.permutation(row_count) for _ in range(2 if k > 1 else 1)]

    def run(run_index: int) -> PamResult:
        initial_medoids = candidate_orders[run_index][:k]
        if run_index:
            # With many clusters, the K-Means search finds a better arrangement than single swaps can.
            centroids = initialize_with_kmeans(points, k, seed, make_cancellation_only_callback(progress_callback))
            nearest_rows = (
                int(compute_costs_to_centroid(points, centroid, progress_callback).argmin()) for centroid in centroids
            )
            initial_medoids = np.array(list(dict.fromkeys([*nearest_rows, *initial_medoids.tolist()]))[:k], np.int64)
        return optimizer.run(initial_medoids, candidate_orders[run_index])

    progress_callback(0.1, tr("Swapping medoids"))
    runs = parallel.map_parallel(run, range(len(candidate_orders)), progress_callback)
    if k == 1:
        return runs[0].medoids
    progress_callback(0.6, tr("Swapping medoids"))
    candidate_pool = np.argsort(np.minimum(*(run.swap_costs for run in runs)), kind="stable")[: 200 + 15 * k]
    trial_budget = min(
        _MAX_SWAP_TRIALS,
        _PERTURBATION_WORK_BUDGET // (row_count * (6 + min(float32_points.column_count, _MIN_COLUMNS_TO_PRECOMPUTE))),
    )
    chains = list(zip(runs, rng.spawn(len(runs)), strict=True))
    perturbed_runs = parallel.map_parallel(
        lambda chain: optimizer.run_iterated_local_search(chain[0], candidate_pool, trial_budget, chain[1]),
        chains,
        progress_callback,
    )
    best = min(*runs, *perturbed_runs, key=lambda run: run.loss)
    return (
        best.medoids if any(best is run for run in runs) else optimizer.run(best.medoids, candidate_orders[0]).medoids
    )


def _compute_assigned_distances(
    points: Points, medoids: FloatArray, labels: LabelArray, progress_callback: ProgressCallback
) -> FloatArray:
    costs = compute_assigned_costs(points, medoids, labels, progress_callback)
    return costs if points.space.manhattan else np.sqrt(costs)


def _refine_medoids(points: Points, medoids: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
    """In each cluster, try the rows nearest its geometric median as the medoid. The loss never increases."""
    for round_index in range(_MAX_REFINEMENT_ROUNDS):
        progress_callback(round_index / _MAX_REFINEMENT_ROUNDS, tr("Checking the medoids on all rows"))
        cluster_rows = group_rows_by_cluster(points, assign_clusters(points, medoids, progress_callback))
        previous = medoids
        medoids = previous.copy()
        for cluster, rows in enumerate(cluster_rows):
            if len(rows):
                medoids[cluster] = _find_better_medoid(points.select_rows(rows), previous[cluster], progress_callback)
        if np.array_equal(medoids, previous, equal_nan=True):
            break
    return medoids


def _find_better_medoid(cluster_points: Points, medoid: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
    zero_labels, weights = np.zeros(len(cluster_points), np.int32), get_row_weights(cluster_points)
    distances = _compute_assigned_distances(cluster_points, medoid[None], zero_labels, progress_callback)
    loss = float((distances * weights).sum())
    if not loss:
        return medoid
    # One Weiszfeld step toward the geometric median. For Manhattan distance, that point is the median.
    weiszfeld_weights = (
        weights if cluster_points.space.manhattan else weights / np.maximum(distances, 1e-3 * loss / weights.sum())
    )
    geometric_median = compute_centroids(
        replace(cluster_points, weights=weiszfeld_weights), zero_labels, medoid[None], progress_callback
    )[0]
    candidate_count = min(_REFINEMENT_CANDIDATE_COUNT, len(cluster_points))
    costs = compute_costs_to_centroid(cluster_points, geometric_median, progress_callback)
    nearest = np.flatnonzero(costs <= np.partition(costs, candidate_count - 1)[candidate_count - 1])
    candidates = np.sort(nearest[np.argsort(costs[nearest], kind="stable")[:candidate_count]])
    float32_points = Float32Points.from_points(cluster_points, progress_callback)
    # A batch of candidates shares one pass over the rows.
    losses = [
        (candidate_distances * float32_points.weights).sum()
        for batch in parallel.split_range(candidate_count, _CANDIDATES_PER_BATCH)
        for candidate_distances in float32_points.compute_distances(candidates[batch], progress_callback)
    ]
    best = cluster_points.take([candidates[np.argmin(losses)]])
    is_better = (
        _compute_assigned_distances(cluster_points, best, zero_labels, progress_callback) * weights
    ).sum() < loss * (1 - 1e-12)
    return best[0] if is_better else medoid


def _find_medoid_rows(points: Points, medoids: FloatArray, progress_callback: ProgressCallback) -> IndexArray:
    """Return, for each medoid, the index of the first equal row of nonzero weight."""
    hashes, medoid_hashes = hash_rows(points, 0, progress_callback), hash_rows(Points(points.space, [medoids]), 0)
    matching_rows = np.flatnonzero(np.isin(hashes, medoid_hashes) & (get_row_weights(points) > 0))
    unique_hashes, first_indices = np.unique(hashes[matching_rows], return_index=True)
    return matching_rows[first_indices[np.searchsorted(unique_hashes, medoid_hashes)]]
