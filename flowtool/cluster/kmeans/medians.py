"""Weighted medians of each cluster's numeric columns, which are the centroids under Manhattan distance."""

import numpy as np

from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_fastmath_kernel, compile_kernel
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray


@compile_fastmath_kernel
def compute_weighted_median(values: FloatArray, weights: FloatArray) -> float:
    """Return the weighted median by branchless quickselect. `values` and `weights` are overwritten.

    A weight of 2 counts as two rows, two middle values are averaged, and NaN is ignored. Invariant: the first
    `count` entries contain the median, and `weight_below` is the weight of the smaller values discarded.
    """
    count, half_weight = np.uint64(0), 0.0
    for i in range(len(values)):
        value, weight = values[i], weights[i]
        is_valid = (weight > 0) & (not np.isnan(value))
        values[count], weights[count] = value, weight
        half_weight += weight / 2 if is_valid else 0.0
        count += np.uint64(is_valid)
    # Sums of fractional weights depend on their order, so treat a near tie as a tie.
    tolerance = half_weight * 1e-12
    weight_below, next_above = 0.0, np.inf
    random_state = np.uint64(1)
    while count:
        random_state = random_state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        a, b, c = values[(random_state >> np.uint64(33)) % count], values[0], values[count // np.uint64(2)]
        pivot = max(min(a, b), min(max(a, b), c))
        less_weight = equal_weight = 0.0
        for i in range(count):
            less_weight += weights[i] * (values[i] < pivot)
            equal_weight += weights[i] * (values[i] == pivot)
        is_in_lower_part = weight_below + less_weight >= half_weight - tolerance
        if not is_in_lower_part and weight_below + less_weight + equal_weight >= half_weight - tolerance:
            if weight_below + less_weight + equal_weight > half_weight + tolerance:
                return float(pivot)
            for i in range(count):
                next_above = min(next_above, values[i] if values[i] > pivot else np.inf)
            return float((pivot + next_above) / 2)
        if is_in_lower_part:
            next_above = pivot
        else:
            weight_below += less_weight + equal_weight
        sign, kept_count = -1.0 if is_in_lower_part else 1.0, np.uint64(0)
        for i in range(count):
            value = values[i]
            values[kept_count], weights[kept_count] = value, weights[i]
            kept_count += np.uint64(sign * value > sign * pivot)
        count = kept_count
    return np.nan


@compile_kernel
def sort_rows_by_cluster(labels: LabelArray, k: int) -> tuple[IndexArray, IndexArray]:
    """Counting-sort the rows by label. Return `rows` and `offsets`: cluster c is rows[offsets[c]:offsets[c+1]]."""
    offsets = np.zeros(k + 2, np.int64)
    for label in labels:
        offsets[label + 2] += 1
    for cluster in range(k):
        offsets[cluster + 2] += offsets[cluster + 1]
    rows = np.empty(len(labels), np.int64)
    for row in range(len(labels)):
        rows[offsets[labels[row] + 1]] = row
        offsets[labels[row] + 1] += 1
    return rows, offsets[:-1]


@compile_kernel
def fill_medians(
    values: FloatArray, weights: FloatArray, rows: IndexArray, category_counts: IndexArray, centroid: FloatArray
) -> None:
    """Set the numeric columns of `centroid` to the medians of `values[rows]`. `weights` may be empty."""
    # Eight columns share a cache line, so they are fetched together.
    columns, column_weights = np.empty((8, len(rows))), np.empty(len(rows))
    for first_column in range(0, values.shape[1], 8):
        batch_size = min(8, values.shape[1] - first_column)
        for i in range(len(rows)):
            for j in range(batch_size):
                columns[j, i] = values[rows[i], first_column + j]
        for j in range(batch_size):
            if not category_counts[first_column + j]:
                for i in range(len(rows)):
                    column_weights[i] = weights[rows[i]] if len(weights) else 1.0
                centroid[first_column + j] = compute_weighted_median(columns[j], column_weights)


def update_medians(
    points: Points,
    labels: LabelArray,
    weighted: bool,
    centroids: FloatArray,
    progress_callback: parallel.ProgressCallback,
) -> None:
    """Set the numeric columns of `centroids` to the medians of their clusters, in place."""
    sorted_rows, offsets = sort_rows_by_cluster(labels, len(centroids))

    def fill_batch(batch: slice) -> None:
        for cluster in range(batch.start, batch.stop):
            cluster_points = points.select_rows(sorted_rows[offsets[cluster] : offsets[cluster + 1]])
            weights = cluster_points.weights if weighted and cluster_points.weights is not None else np.empty(0)
            fill_medians(
                cluster_points.blocks[0],
                weights,
                np.arange(len(cluster_points)),
                points.space.category_counts,
                centroids[cluster],
            )

    clusters_per_batch = max(1, 100_000 * len(centroids) // (len(points) * points.column_count))
    parallel.map_parallel(fill_batch, parallel.split_range(len(centroids), clusters_per_batch), progress_callback)
