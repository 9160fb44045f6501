"""Lloyd's algorithm, shared by all K-Means methods: assign the rows, update the centroids, repeat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from flowtool import store
from flowtool.cluster.column_points import ColumnPoints
from flowtool.cluster.distance import compute_assigned_costs, compute_costs_to_centroid
from flowtool.cluster.kmeans.centroid_sums import COUNT_INDEX, WEIGHT_INDEX, compute_means_and_modes, get_sums_length
from flowtool.cluster.kmeans.column_sums import compute_column_costs
from flowtool.cluster.kmeans.medians import sort_rows_by_cluster, update_medians
from flowtool.cluster.kmeans.shard import MAX_ROWS_FOR_ORDERED_SUMS
from flowtool.cluster.kmeans.shard_coordinator import ShardCoordinator
from flowtool.cluster.points import Points, StoredPoints
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

MAX_CENTROID_SUMS_SIZE = 100_000_000

IterationCallback = Callable[[FloatArray, LabelArray, FloatArray], None]
"""Called after each iteration with its input centroids, its labels and the updated centroids."""


@dataclass(frozen=True, eq=False)
class ClusterFit:
    """The centroids, labels and summary statistics of a fitted clustering."""

    initial_centroids: FloatArray
    centroids: FloatArray
    overall_centroid: FloatArray
    """The centroid of all rows."""
    labels: LabelArray
    """Each row's nearest final centroid. For `StoredPoints`, a `PartitionedSequence` of label arrays."""
    sizes: FloatArray
    """The total weight of each cluster in the last iteration."""
    sse: float
    iteration_count: int
    converged: bool


def run_lloyd(
    points: Points,
    initial_centroids: FloatArray,
    max_iterations: int,
    *,
    weka_compatible: bool = True,
    sort_by_size: bool = False,
    progress_callback: ProgressCallback = ignore_progress,
    on_iteration: IterationCallback | None = None,
) -> ClusterFit:
    """Run Lloyd iterations until no row changes cluster, or for `max_iterations`.

    With `weka_compatible`, an empty cluster is dropped instead of reseeded, and Manhattan medians and errors
    ignore the row weights. `sort_by_size` applies `relabel_by_size`.
    """
    if len(initial_centroids) * get_sums_length(points.space) > MAX_CENTROID_SUMS_SIZE:
        raise FlowtoolError(
            tr(
                "{count:,} clusters are too many for {columns:,} columns with {labels:,} labels. Lower K, or leave "
                "out the columns with the most categories.",
                count=len(initial_centroids),
                columns=points.column_count,
                labels=points.space.category_counts.sum(),
            ),
            fixes=[Fix(tr("Lower K"), focus="k")],
        )
    coordinator = ShardCoordinator(points, len(initial_centroids), progress_callback)
    state = coordinator.prepare_centroids(initial_centroids.copy())
    in_row_order = len(points) <= MAX_ROWS_FOR_ORDERED_SUMS
    reseeds_left = 0 if weka_compatible else 3 * len(initial_centroids)
    iteration, peak_sums = 0, np.empty(0)
    while True:
        iteration += 1
        moved_count, sums = coordinator.run_iteration(state, in_row_order)
        progress_callback(
            None, tr("Iteration {iteration}: {moved:,} rows moved", iteration=iteration, moved=moved_count)
        )
        peak_sums = np.maximum(
            peak_sums if len(state.margin_decrements) else 0, abs_sums := np.abs(sums[:, : points.column_count])
        )
        # Incrementally updated sums are accurate enough, unless they were once far larger (cancellation) or weighted
        # ties must be exact.
        if (not moved_count or iteration == max_iterations) and (
            points.is_weighted or (peak_sums > 1e3 * abs_sums).any()
        ):
            sums = coordinator.recompute_sums()
        centroids = compute_means_and_modes(sums, points.space)
        if points.space.manhattan:
            _update_medians(
                points,
                coordinator.combine_partition_labels(coordinator.get_partition_labels()),
                not weka_compatible,
                centroids,
                progress_callback,
            )
        is_nonempty = sums[:, COUNT_INDEX] > 0
        if not is_nonempty.all() and reseeds_left > 0 and iteration < max_iterations:
            reseeded_count = _reseed_empty_clusters(
                coordinator.partitions, coordinator.get_partition_labels(), centroids, is_nonempty, progress_callback
            )
            reseeds_left, moved_count = reseeds_left - 1, moved_count + reseeded_count
        if on_iteration:
            on_iteration(
                state.values,
                coordinator.combine_partition_labels(coordinator.get_partition_labels()).copy(),
                centroids[is_nonempty],
            )
        assigned_centroids = state.values
        state = coordinator.prepare_centroids(centroids[is_nonempty], state)
        if not moved_count or iteration == max_iterations:
            break
    if not np.array_equal(state.values, assigned_centroids):
        coordinator.assign_rows(state)
    labels, weighted = coordinator.get_partition_labels(), not (weka_compatible and points.space.manhattan)
    sse = sum(
        store.each(
            partial(_compute_sse, state.values, weighted),
            coordinator.partitions,
            labels,
            progress_callback=progress_callback,
        )
    )
    overall_centroid = compute_means_and_modes(sums.sum(axis=0, keepdims=True), points.space)
    if points.space.manhattan:
        _update_medians(points, None, not weka_compatible, overall_centroid, progress_callback)
    fit = ClusterFit(
        initial_centroids,
        state.values,
        overall_centroid[0],
        coordinator.combine_partition_labels(labels),
        sums[is_nonempty, WEIGHT_INDEX],
        sse,
        iteration,
        not moved_count,
    )
    return relabel_by_size(fit, points, progress_callback, coordinator.find_near_ties()) if sort_by_size else fit


def assign_clusters(
    points: Points, centroids: FloatArray, progress_callback: ProgressCallback = ignore_progress
) -> LabelArray:
    """Return the index of the nearest centroid for each row."""
    if isinstance(points, StoredPoints):
        return cast(
            LabelArray,
            store.derived(
                partial(assign_clusters, centroids=centroids), points.partitions, progress_callback=progress_callback
            ),
        )
    if not len(points):
        return np.zeros(0, np.int32)
    coordinator = ShardCoordinator(points, len(centroids), progress_callback)
    coordinator.assign_rows(coordinator.prepare_centroids(centroids.copy()))
    return coordinator.combine_partition_labels(coordinator.get_partition_labels())


def _compute_cluster_sizes(k: int, partition: Points, labels: LabelArray) -> FloatArray:
    return np.bincount(labels, partition.weights, k).astype(np.float64)


def relabel_by_size(
    fit: ClusterFit, points: Points, progress_callback: ProgressCallback, tied_rows: IndexArray | None = None
) -> ClusterFit:
    """Renumber the clusters of `fit` by decreasing size, and drop the empty ones.

    If `tied_rows` is given, every other row has a single nearest centroid, and so keeps its cluster.
    """
    centroids, labels = fit.centroids, fit.labels
    while True:
        sizes = np.sum(
            store.each(
                partial(_compute_cluster_sizes, len(centroids)),
                points.partitions,
                points.split_by_partition(labels),
                progress_callback=progress_callback,
            ),
            axis=0,
        )
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        if np.array_equal(order, np.arange(len(centroids))):
            return replace(fit, centroids=centroids, labels=labels, sizes=sizes)
        # Ties go to the lower index, so renumbering can move a row. It always moves to the larger cluster, so the loop
        # terminates.
        centroids = centroids[order]
        has_dropped_clusters = len(order) < len(sizes)  # they may still hold rows of weight 0
        if tied_rows is None or has_dropped_clusters or len(tied_rows) > len(points) // 4:
            labels = assign_clusters(points, centroids, progress_callback)
        else:
            new_labels = np.zeros(len(sizes), np.int32)
            new_labels[order] = np.arange(len(order))
            labels = new_labels.take(labels)
            labels[tied_rows] = assign_clusters(points.select_rows(tied_rows), centroids, progress_callback)


def _compute_sse(centroids: FloatArray, weighted: bool, partition: Points, labels: LabelArray) -> float:
    if isinstance(partition, ColumnPoints):
        return float(compute_column_costs(partition, centroids, labels).sum())
    costs = compute_assigned_costs(partition, centroids, labels)
    return float((costs * partition.weights if weighted and partition.weights is not None else costs).sum())


def _update_medians(
    points: Points,
    labels: LabelArray | None,
    weighted: bool,
    centroids: FloatArray,
    progress_callback: ProgressCallback,
) -> None:
    """Set the numeric columns of `centroids` to the cluster medians. If `labels` is None, use one cluster."""
    if not isinstance(points, StoredPoints):
        update_medians(
            points,
            np.zeros(len(points), np.int32) if labels is None else labels,
            weighted,
            centroids,
            progress_callback,
        )
    elif len(numeric_columns := np.flatnonzero(points.space.category_counts == 0)):
        k = len(centroids)

        def split_by_cluster(partition: Points, labels: LabelArray | None) -> list[store.CumulativeDistribution]:
            rows, offsets = sort_rows_by_cluster(np.zeros(len(partition), np.int32) if labels is None else labels, k)
            groups = (partition.select_rows(cluster_rows) for cluster_rows in np.split(rows, offsets[1:-1]))
            return [
                store.CumulativeDistribution(group.blocks[0][:, j], group.weights if weighted else None)
                for group in groups
                for j in numeric_columns
            ]

        partition_labels = [None] * len(points.partitions) if labels is None else labels
        ranking = store.OrderStatistics(
            store.derived(split_by_cluster, points.partitions, partition_labels, progress_callback=progress_callback),
            k * len(numeric_columns),
            progress_callback,
        )
        centroids[:, numeric_columns] = ranking.compute_medians().reshape(k, -1)


def _reseed_empty_clusters(
    partitions: Sequence[Points],
    labels: Sequence[LabelArray],
    centroids: FloatArray,
    is_nonempty: np.ndarray,
    progress_callback: ProgressCallback,
) -> int:
    """Move each empty cluster's centroid to the row of highest cost, and set its entry in `is_nonempty`.

    Return the number of reseeded clusters.
    """
    costs = store.derived(
        partial(_compute_reseed_costs, centroids.copy()), partitions, labels, progress_callback=progress_callback
    )
    empty_clusters = np.flatnonzero(~is_nonempty)
    for reseeded_count, cluster in enumerate(empty_clusters):
        priorities, rows = zip(
            *store.each(_find_farthest_row, partitions, costs, progress_callback=progress_callback), strict=True
        )
        if not max(priorities)[1] > 0:
            return reseeded_count
        centroid = _find_lexicographic_min(
            np.array([row for priority, row in zip(priorities, rows, strict=True) if priority == max(priorities)])
        )
        centroids[cluster], is_nonempty[cluster] = centroid, True
        costs = store.derived(
            partial(compute_min_costs_with_centroid, centroid), partitions, costs, progress_callback=progress_callback
        )
    return len(empty_clusters)


def compute_min_costs_with_centroid(centroid: FloatArray, partition: Points, costs: FloatArray | None) -> FloatArray:
    """Return the elementwise minimum of `costs` (None at first) and each row's cost to `centroid`."""
    return (
        compute_costs_to_centroid(partition, centroid)
        if costs is None
        else np.minimum(costs, compute_costs_to_centroid(partition, centroid))
    )


def _compute_reseed_costs(centroids: FloatArray, partition: Points, labels: LabelArray) -> FloatArray:
    """Return each row's cost to its assigned centroid, or 0 for a row of weight 0."""
    costs = compute_assigned_costs(partition, centroids, labels)
    return costs if partition.weights is None else np.where(partition.weights == 0, 0, costs)


def _find_farthest_row(partition: Points, costs: FloatArray) -> tuple[tuple[bool, float], FloatArray | None]:
    """Return the priority (is complete, cost) and the values of the row of highest cost.

    Complete rows are preferred: a row with a missing value is far from every centroid, even from its own copy.
    """
    if not costs.any():
        return (False, 0.0), None
    is_complete = ~np.isnan(partition.blocks[0]).any(axis=1)
    eligible_costs = costs * is_complete if (has_complete := bool(costs[is_complete].any())) else costs
    return (has_complete, eligible_costs.max()), _find_lexicographic_min(
        partition.take(np.flatnonzero(eligible_costs == eligible_costs.max()))
    )


def _find_lexicographic_min(rows: FloatArray) -> FloatArray:
    return rows[np.lexsort(rows.T)[0]].copy()  # type: ignore[no-any-return]
