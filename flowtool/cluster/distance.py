"""The reference float64 distance between rows and centroids, which defines every clustering result.

A *cost* is a squared Euclidean distance or a Manhattan distance (see `Space`). The arithmetic follows
Weka's order of operations, because rounding decides between mathematically equal costs: scale both values,
subtract them, and sum the columns from first to last.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.points import Points, Space
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray, LabelArray

_VALUES_PER_CHUNK = 500_000
_VALUES_PER_TILE = 512
_MIN_VALUES_FOR_TILES = 200_000  # fewer do not repay the compilation
_OPERATIONS_PER_CHUNK = 2_000_000


@compile_inline
def compute_nan_aware_abs_difference(value: float, centroid: float, low: float, high: float) -> float:
    """Return the absolute difference of two scaled numbers. A missing value is as far as `low`..`high` allows."""
    difference = abs(value - centroid)
    if not np.isnan(difference):
        return difference
    present_value = centroid if np.isnan(value) else value
    return high - low if np.isnan(present_value) else max(high - present_value, present_value - low)


@compile_inline
def _compute_nominal_cost(category: float, other_category: float, mismatch_cost: float) -> float:
    return 0.0 if category == other_category else mismatch_cost


@compile_inline
def _compute_column_cost(value: float, centroid: float, j: int, space: Space) -> float:
    # Read all arrays before the branches, so that numba can prune their reference counting.
    is_nominal, mismatch_cost = space.category_counts[j] > 0, space.mismatch_costs[j]
    low, high, manhattan = space.low[j], space.high[j], space.manhattan
    if is_nominal:
        return _compute_nominal_cost(value, centroid, mismatch_cost)
    difference = compute_nan_aware_abs_difference(value, centroid, low, high)
    return difference if manhattan else difference * difference


@compile_inline
def compute_cost(first_row: FloatArray, second_row: FloatArray, space: Space) -> float:
    """Return the squared Euclidean or the Manhattan distance between two scaled rows."""
    total = 0.0
    for j in range(len(first_row)):
        total += _compute_column_cost(first_row[j], second_row[j], j, space)
    return total


@compile_kernel
def find_nearest_centroid(
    values: FloatArray, row: int, scaled_centroids: FloatArray, is_complete: bool, space: Space
) -> int:
    """Return the index of the centroid nearest to `values[row]`, the lowest index on a tie.

    `scaled_centroids` has shape (columns, centroids). `is_complete` means that it contains no NaN.
    """
    costs, use_fast_path = np.zeros(scaled_centroids.shape[1]), is_complete and not space.manhattan
    for j in range(values.shape[1]):
        value = (values[row, j] - space.offset[j]) / space.scale[j]
        # fast path, in a loop that vectorizes
        if use_fast_path and not space.category_counts[j] and not np.isnan(value):
            for centroid in range(len(costs)):
                costs[centroid] += (value - scaled_centroids[j, centroid]) * (value - scaled_centroids[j, centroid])
        else:
            for centroid in range(len(costs)):
                costs[centroid] += _compute_column_cost(value, scaled_centroids[j, centroid], j, space)
    nearest = 0
    for centroid in range(len(costs)):
        nearest = centroid if costs[centroid] < costs[nearest] else nearest
    return nearest


@compile_kernel
def _fill_assigned_costs(
    values: FloatArray, labels: LabelArray, scaled_centroids: FloatArray, space: Space, costs: FloatArray
) -> None:
    for row in range(len(values)):
        total, centroid = 0.0, np.uint32(labels[row])
        for j in range(values.shape[1]):
            if space.category_counts[j]:  # nominal: skip the scaling
                total += _compute_nominal_cost(values[row, j], scaled_centroids[centroid, j], space.mismatch_costs[j])
            else:
                total += _compute_column_cost(
                    (values[row, j] - space.offset[j]) / space.scale[j], scaled_centroids[centroid, j], j, space
                )
        costs[row] = total


@compile_kernel
def _try_fill_squared_distances(
    values: FloatArray, labels: LabelArray, scaled_centroids: FloatArray, space: Space, costs: FloatArray
) -> bool:
    """Do what `_fill_assigned_costs` does for numeric, Euclidean rows. Return False if a value is missing."""
    column_count, flat_values, is_complete = values.shape[1], values.ravel(), True
    # Scaling several rows in one loop lets narrow rows use vector divisions.
    tile_row_count = _VALUES_PER_TILE // column_count + 1
    size = tile_row_count * column_count
    offsets, scales, scaled = np.empty(size), np.empty(size), np.empty(size)
    for index in range(size):
        offsets[index], scales[index] = space.offset[index % column_count], space.scale[index % column_count]
    for start in range(0, len(values), tile_row_count):
        tile = flat_values[start * column_count : start * column_count + size]
        for index in range(len(tile)):
            scaled[index] = (tile[index] - offsets[index]) / scales[index]
        for row in range(start, min(start + tile_row_count, len(values))):
            total, first, centroid = 0.0, np.uint64((row - start) * column_count), np.uint32(labels[row])
            for j in range(np.uint64(column_count)):
                difference = scaled[first + j] - scaled_centroids[centroid, j]
                total += difference * difference
            costs[row] = total
            is_complete &= not np.isnan(total)
        if not is_complete:
            break
    return is_complete


def compute_assigned_costs(
    points: Points,
    centroids: FloatArray,
    labels: LabelArray,
    progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
) -> FloatArray:
    """Return the cost between each row and its assigned centroid, `centroids[labels[row]]`."""
    costs, scaled_centroids = np.empty(len(points)), points.space.scale_values(centroids)
    is_squared_distance = not (points.space.manhattan or points.space.category_counts.any())

    def fill_chunk(chunk: tuple[slice, FloatArray]) -> None:
        row_slice, values = chunk
        arguments = values, labels[row_slice], scaled_centroids, points.space, costs[row_slice]
        if not (
            is_squared_distance and values.size >= _MIN_VALUES_FOR_TILES and _try_fill_squared_distances(*arguments)
        ):
            _fill_assigned_costs(*arguments)

    parallel.map_parallel(
        fill_chunk, points.split_into_chunks(max(1, _VALUES_PER_CHUNK // points.column_count)), progress_callback
    )
    return costs


def compute_costs_to_centroid(
    points: Points, centroid: FloatArray, progress_callback: parallel.ProgressCallback = parallel.ignore_progress
) -> FloatArray:
    """Return the cost between each row and `centroid`."""
    return compute_assigned_costs(points, centroid[None], np.zeros(len(points), np.int32), progress_callback)


class CentroidDistances(NamedTuple):
    """Each row's distance to its assigned centroid and to the nearest other one, or NaN if there is none."""

    assigned: FloatArray
    nearest_other: FloatArray
    runner_up: LabelArray
    """The index of the nearest centroid other than the assigned one, or -1."""


@compile_kernel
def _fill_own_and_runner_up_distances(
    values: FloatArray, labels: LabelArray, scaled_centroids: FloatArray, space: Space, result: CentroidDistances
) -> None:
    scaled_row = np.empty(values.shape[1])
    for row in range(len(values)):
        for j in range(len(scaled_row)):
            scaled_row[j] = (values[row, j] - space.offset[j]) / space.scale[j]
        assigned_cost, other_cost, runner_up = np.nan, np.nan, -1
        for centroid in range(len(scaled_centroids)):
            cost = compute_cost(scaled_row, scaled_centroids[centroid], space)
            if centroid == labels[row]:
                assigned_cost = cost
            elif not cost >= other_cost:
                other_cost, runner_up = cost, centroid
        result.assigned[row] = assigned_cost if space.manhattan else np.sqrt(assigned_cost)
        result.nearest_other[row] = other_cost if space.manhattan else np.sqrt(other_cost)
        result.runner_up[row] = runner_up


def compute_own_and_runner_up_distances(
    points: Points,
    centroids: FloatArray,
    labels: LabelArray,
    progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
) -> CentroidDistances:
    """Return each row's distance to the centroid that `labels` assigns and to the nearest other centroid."""
    result = CentroidDistances(np.empty(len(points)), np.empty(len(points)), np.empty(len(points), np.int32))
    scaled_centroids, labels = points.space.scale_values(centroids), labels.copy()

    def fill_chunk(chunk: tuple[slice, FloatArray]) -> None:
        row_slice, values = chunk
        _fill_own_and_runner_up_distances(
            values,
            labels[row_slice],
            scaled_centroids,
            points.space,
            CentroidDistances(*(array[row_slice] for array in result)),  # type: ignore[arg-type]
        )

    parallel.map_parallel(
        fill_chunk, points.split_into_chunks(max(1, _OPERATIONS_PER_CHUNK // centroids.size)), progress_callback
    )
    return result
