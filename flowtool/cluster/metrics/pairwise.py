"""Sums of pairwise row distances, in float64 and linear memory.

The data is column-major. The inner loops run along a tile of rows with unsigned indices, so that they
vectorize, and each load is shared between two query rows.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_nan_aware_abs_difference
from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_fastmath_kernel, compile_inline
from flowtool.utils.typing import FloatArray, IndexArray

TILE_ROWS = 128

_FourValues = tuple[float, float, float, float]


class ColumnMajorPoints(NamedTuple):
    numeric: FloatArray
    """The numeric columns without missing values, padded with zero columns to a multiple of four."""
    nominal: FloatArray
    """The nominal columns, padded in the same way."""
    mismatch_costs: FloatArray
    """One entry for each column of `nominal`."""
    incomplete: FloatArray
    """The numeric columns with missing values."""
    low: FloatArray
    high: FloatArray
    weights: FloatArray
    manhattan: bool

    @classmethod
    def from_points(cls, points: Points, rows: IndexArray, weights: FloatArray) -> ColumnMajorPoints:
        space = points.space
        values, is_nominal = space.scale_values(points.take(rows)).T, space.category_counts > 0
        is_incomplete = ~is_nominal & np.isnan(values).any(axis=1)
        padded = (
            _pad_columns_to_multiple_of_four(values[~is_nominal & ~is_incomplete]),
            _pad_columns_to_multiple_of_four(values[is_nominal]),
        )
        mismatch_costs = _pad_columns_to_multiple_of_four(space.mismatch_costs[is_nominal, None]).ravel()
        ranges = space.low[is_incomplete], space.high[is_incomplete]
        return cls(
            *padded, mismatch_costs, np.ascontiguousarray(values[is_incomplete]), *ranges, weights, space.manhattan
        )

    @property
    def column_count(self) -> int:
        return len(self.numeric) + len(self.nominal) + len(self.incomplete)


def _pad_columns_to_multiple_of_four(columns: FloatArray) -> FloatArray:
    padded = np.zeros((len(columns) + -len(columns) % 4, columns.shape[1]))
    padded[: len(columns)] = columns
    return padded


@compile_inline
def _load_four_values(values: FloatArray, j: int, row: int | np.uint64) -> _FourValues:
    return values[j, row], values[j + 1, row], values[j + 2, row], values[j + 3, row]


@compile_inline
def _add_four_numeric_costs(cost: float, a: _FourValues, b: _FourValues, manhattan: bool) -> float:
    if manhattan:
        return cost + abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2]) + abs(a[3] - b[3])
    return cost + (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2 + (a[3] - b[3]) ** 2


@compile_inline
def _add_four_mismatch_costs(cost: float, a: _FourValues, b: _FourValues, mismatch_costs: _FourValues) -> float:
    for i in range(4):
        cost = cost if a[i] == b[i] else cost + mismatch_costs[i]
    return cost


@compile_inline
def _fill_tile_costs_for_two_rows(
    data: ColumnMajorPoints, first_row: int, second_row: int, start: int, tile_size: np.uint64, out: FloatArray
) -> None:
    """Fill `out[0]` and `out[1]` with the costs from `first_row` and `second_row` to the tile at `start`."""
    numeric, nominal, incomplete, manhattan = data.numeric, data.nominal, data.incomplete, data.manhattan
    mismatch_costs, offset = data.mismatch_costs, np.uint64(start)
    for t in range(TILE_ROWS):
        out[0, t] = out[1, t] = 0
    for j in range(0, len(numeric), 4):
        first_values = _load_four_values(numeric, j, first_row)
        second_values = _load_four_values(numeric, j, second_row)
        for t in range(tile_size):
            values = _load_four_values(numeric, j, offset + t)
            out[0, t] = _add_four_numeric_costs(out[0, t], values, first_values, manhattan)
            out[1, t] = _add_four_numeric_costs(out[1, t], values, second_values, manhattan)
    for j in range(0, len(nominal), 4):
        first_values = _load_four_values(nominal, j, first_row)
        second_values = _load_four_values(nominal, j, second_row)
        costs = mismatch_costs[j], mismatch_costs[j + 1], mismatch_costs[j + 2], mismatch_costs[j + 3]
        for t in range(tile_size):
            values = _load_four_values(nominal, j, offset + t)
            out[0, t] = _add_four_mismatch_costs(out[0, t], values, first_values, costs)
            out[1, t] = _add_four_mismatch_costs(out[1, t], values, second_values, costs)
    for side in range(2):
        row = second_row if side else first_row
        for j in range(len(incomplete)):
            value, low, high = incomplete[j, row], data.low[j], data.high[j]
            for t in range(tile_size):
                difference = compute_nan_aware_abs_difference(incomplete[j, offset + t], value, low, high)
                out[side, t] += difference if manhattan else difference * difference
        if start <= row < start + TILE_ROWS:
            out[side, row - start] = 0  # missing values would give a row a nonzero distance to itself


@compile_fastmath_kernel
def accumulate_distances_to_later_rows(
    data: ColumnMajorPoints,
    cluster_offsets: IndexArray,
    own_cluster: int,
    rows: slice,
    cluster_sums: FloatArray,
    row_sums: FloatArray,
) -> None:
    """Sum the weighted distances between `rows`, all in `own_cluster`, and every row from `rows.start` on.

    Rows are sorted by cluster, with boundaries `cluster_offsets`. `cluster_sums[i, c]` accumulates the distances
    from the i-th of `rows` to cluster c, and `row_sums[r]` those from row r to all of `rows`.
    """
    weights, costs, row_start, row_stop = data.weights, np.zeros((2, TILE_ROWS)), rows.start, rows.stop
    for cluster in range(own_cluster, len(cluster_offsets) - 1):
        for start in range(max(row_start, cluster_offsets[cluster]), cluster_offsets[cluster + 1], TILE_ROWS):
            offset, tile_size = np.uint64(start), np.uint64(min(TILE_ROWS, cluster_offsets[cluster + 1] - start))
            for first_row in range(row_start, row_stop, 2):
                _fill_tile_costs_for_two_rows(
                    data, first_row, min(first_row + 1, row_stop - 1), start, tile_size, costs
                )
                for side in range(min(2, row_stop - first_row)):
                    total, weight = 0.0, weights[first_row + side]
                    for t in range(tile_size):
                        distance = costs[side, t] if data.manhattan else np.sqrt(costs[side, t])
                        total += weights[offset + t] * distance
                        row_sums[offset + t] += weight * distance
                    cluster_sums[first_row + side - row_start, cluster] += total


@compile_fastmath_kernel
def accumulate_group_distances(
    data: ColumnMajorPoints, groups: IndexArray, tile: slice, rows: slice, sums: FloatArray
) -> None:
    """Add the weighted distances from each of `rows` to the rows of `tile` to `sums[g]`, for g in groups[row]."""
    weights, costs, tile_size = data.weights, np.zeros((2, TILE_ROWS)), np.uint64(tile.stop - tile.start)
    for first_row in range(rows.start, rows.stop, 2):
        _fill_tile_costs_for_two_rows(data, first_row, min(first_row + 1, rows.stop - 1), tile.start, tile_size, costs)
        for side in range(min(2, rows.stop - first_row)):
            weight = weights[first_row + side]
            for t in range(tile_size):
                costs[side, t] = weight * (costs[side, t] if data.manhattan else np.sqrt(costs[side, t]))
            for j in range(groups.shape[1]):
                group = np.uint64(groups[first_row + side, j])
                for t in range(tile_size):
                    sums[group, t] += costs[side, t]
