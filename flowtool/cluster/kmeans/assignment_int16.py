"""Row assignment for numeric rows, from int16 dot products with a bound on their rounding error.

It keeps the same margins as `assignment_float32`, at half the instructions and memory traffic. Rows are stored one
after another, and only those whose margin has expired are transposed into tiles. Centroids that the error bound cannot
separate are compared in float64.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_nan_aware_abs_difference
from flowtool.cluster.kmeans.assignment_float32 import (
    BEST_CENTROID,
    BEST_COST,
    MARGIN,
    MAX_COST,
    ROW_NORM,
    SECOND_COST,
    Assignment,
    Float32Layout,
    decay_margins_and_find_stale_rows,
    fill_row_offsets,
    find_changed_or_ambiguous_rows,
    update_top_two,
)
from flowtool.cluster.kmeans.quantization import (
    CENTROID_PADDING,
    NORM,
    UNIT,
    RecordArray,
    allocate_records,
    compute_product_error_factor,
    fill_products,
    fill_records,
)
from flowtool.cluster.points import Points, Space
from flowtool.jit.decorators import compile_kernel, disable_refcounting
from flowtool.jit.simd_float32 import (
    FLOAT32_LANES,
    add_product,
    broadcast_scalar,
    load_vector,
    prefetch_range,
    store_vector,
)
from flowtool.jit.simd_int16 import IS_INT16_SUPPORTED, REGISTER_LANES, TRANSPOSED_COLUMN_COUNT, transpose_into_tile
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray

_MIN_COLUMN_COUNT = 32
_MIN_NARROW_COLUMN_COUNT, _NARROW_CLUSTER_COUNTS = 8, range(32, 257)
"""Narrower rows repay their transposition only with many centroids, as long as a batch's costs stay in the cache."""
_MIN_VALUE_COUNT = 320_000  # fewer do not repay the compilation
_BATCH_SIZE = 128
_ROW_FACTOR, _CENTROID_UNIT, _CENTROID_COST, _COST_LIMIT = range(MARGIN + 1, MARGIN + 5)
"""Further rows of `results`: −2 times the row's unit, the nearest centroid's unit and squared norm, and the cost above
which no centroid can be nearer."""
_ROUNDING_ERROR = np.float32(2.0**-19)  # covers the few float32 operations between a product and a margin
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)


def is_int16_faster(points: Points, k: int) -> bool:
    return (
        IS_INT16_SUPPORTED
        and FLOAT32_LANES == 2 * REGISTER_LANES  # AVX-512 multiplies as many float32 values at once
        and not (points.space.manhattan or points.space.category_counts.any())
        and points.column_count >= (_MIN_NARROW_COLUMN_COUNT if k in _NARROW_CLUSTER_COUNTS else _MIN_COLUMN_COUNT)
        and len(points) * points.column_count >= _MIN_VALUE_COUNT
    )


class Int16Centroids(NamedTuple):
    """Centroids in the coordinates of `Float32Layout`."""

    records: RecordArray
    pair_count: int
    units: Float32Array
    squared_norms: Float32Array
    """Rounded down by `_ROUNDING_ERROR`."""
    residual: float
    scaling_error: np.float32
    """What float64 rounding can subtract from a margin. NaN if a centroid is incomplete or too large."""

    @classmethod
    def from_values(cls, values: FloatArray, layout: Float32Layout) -> Int16Centroids:
        k, column_count = values.shape
        records = allocate_records(k + CENTROID_PADDING, column_count)
        residual = fill_records(values, layout.origin, layout.factor, records)
        floats = records.view(np.float32)[:k]
        squared_norms = np.square(floats[:, NORM]) * (_ONE - _ROUNDING_ERROR)
        scaling_error = np.float32(np.nan if np.isnan(squared_norms).any() else 2 * layout.absolute_error)
        return cls(records, (column_count + 1) // 2, floats[:, UNIT].copy(), squared_norms, residual, scaling_error)


@disable_refcounting
@compile_kernel
def _find_two_nearest(
    records: RecordArray,
    rows: IndexArray,
    centroids: Int16Centroids,
    product_error: np.float32,
    offsets: IndexArray,
    tile: RecordArray,
    costs: Float32Array,
    results: Float32Array,
) -> None:
    """Fill `costs[tile, centroid, lane]` with lower bounds on |c|² − 2x·c, and `results` with each row's lowest two.

    Only the first `_BATCH_SIZE` of `rows` are computed. `offsets` and `tile` are scratch space.
    """
    centroid_records, pair_count, units, squared_norms, _, _ = centroids
    width, zero = records.shape[1], broadcast_scalar(_ZERO)
    fill_row_offsets(rows, 0, width, offsets)
    for start in range(0, min(_BATCH_SIZE, len(rows)), FLOAT32_LANES):
        for column in range(0, width, TRANSPOSED_COLUMN_COUNT):
            transpose_into_tile(records, offsets, column, tile)
        fill_row_offsets(rows, start + FLOAT32_LANES, width, offsets)
        tile_costs = costs[start // FLOAT32_LANES]
        fill_products(tile, pair_count, centroid_records, len(units), tile_costs, records, offsets)
        factors = add_product(zero, load_vector(tile, (width + UNIT) * FLOAT32_LANES), broadcast_scalar(-_TWO))
        errors = add_product(zero, factors, broadcast_scalar(product_error))
        top_two = broadcast_scalar(MAX_COST), broadcast_scalar(MAX_COST), zero
        for centroid in range(len(units)):
            terms = add_product(errors, load_vector(tile_costs, centroid * FLOAT32_LANES), factors)
            bounds = add_product(broadcast_scalar(squared_norms[centroid]), terms, broadcast_scalar(units[centroid]))
            store_vector(tile_costs, centroid * FLOAT32_LANES, bounds)
            top_two = update_top_two(top_two, bounds, centroid)
        store_vector(results, BEST_COST * _BATCH_SIZE + start, top_two[0])
        store_vector(results, SECOND_COST * _BATCH_SIZE + start, top_two[1])
        store_vector(results, BEST_CENTROID * _BATCH_SIZE + start, top_two[2])
        store_vector(results, ROW_NORM * _BATCH_SIZE + start, load_vector(tile, (width + NORM) * FLOAT32_LANES))
        store_vector(results, _ROW_FACTOR * _BATCH_SIZE + start, factors)


@disable_refcounting
@compile_kernel
def _fill_margins(centroids: Int16Centroids, product_error: np.float32, results: Float32Array) -> None:
    """Fill the rows of the flattened `results` that `_find_two_nearest` does not. A constant stride vectorizes."""
    _, _, units, squared_norms, _, scaling_error = centroids
    for r in range(_BATCH_SIZE):
        nearest = np.uint32(results[BEST_CENTROID * _BATCH_SIZE + r])
        results[_CENTROID_UNIT * _BATCH_SIZE + r] = units[nearest]
        results[_CENTROID_COST * _BATCH_SIZE + r] = squared_norms[nearest]
    for r in range(_BATCH_SIZE):
        row_cost = results[ROW_NORM * _BATCH_SIZE + r] * results[ROW_NORM * _BATCH_SIZE + r]
        error = _TWO * (
            _ROUNDING_ERROR * results[_CENTROID_COST * _BATCH_SIZE + r]
            - results[_ROW_FACTOR * _BATCH_SIZE + r] * product_error * results[_CENTROID_UNIT * _BATCH_SIZE + r]
        )
        best_cost = results[BEST_COST * _BATCH_SIZE + r] + error
        distance = np.sqrt(best_cost + row_cost * (_ONE + _ROUNDING_ERROR)) + scaling_error
        row_cost *= _ONE - _ROUNDING_ERROR
        results[_COST_LIMIT * _BATCH_SIZE + r] = distance * distance - row_cost
        results[MARGIN * _BATCH_SIZE + r] = np.sqrt(results[SECOND_COST * _BATCH_SIZE + r] + row_cost) - distance


@compile_kernel
def _find_nearest_candidate(
    values: FloatArray, row: int, scaled_centroids: FloatArray, space: Space, candidates: IndexArray, count: int
) -> int:
    """Return what `distance.find_nearest_centroid` does, given that it is among `candidates[:count]`, ascending."""
    costs, offset, scale, low, high = np.empty(count), space.offset, space.scale, space.low, space.high
    for i in range(0, count, 2):  # two independent sums hide the latency of the additions
        first, second, first_cost, second_cost = np.uint64(candidates[i]), np.uint64(candidates[i + 1]), 0.0, 0.0
        for j in range(values.shape[1]):
            value = (values[np.uint64(row), j] - offset[j]) / scale[j]
            difference = compute_nan_aware_abs_difference(value, scaled_centroids[j, first], low[j], high[j])
            first_cost += difference * difference
            difference = compute_nan_aware_abs_difference(value, scaled_centroids[j, second], low[j], high[j])
            second_cost += difference * difference
        costs[min(i + 1, count - 1)] = second_cost
        costs[i] = first_cost
    nearest = 0
    for i in range(count):
        nearest = i if costs[i] < costs[nearest] else nearest
    return candidates[nearest]  # type: ignore[no-any-return]


@compile_kernel
def reassign_quantized_rows(
    values: FloatArray,
    records: RecordArray,
    row_residual: float,
    space: Space,
    scaled_centroids: FloatArray,
    centroids: Int16Centroids,
    assignment: Assignment,
) -> int:
    """Update `assignment` by a search on the int16 `records`, and return the number of moved rows."""
    margin_decrements, labels, margins, rows, old_labels = assignment
    k, stale_count, moved_count = scaled_centroids.shape[1], len(values), 0
    if len(margin_decrements):
        stale_count = decay_margins_and_find_stale_rows(labels, margin_decrements, 1.0, margins, rows)
    else:
        for row in range(len(values)):
            rows[row] = row
    product_error = np.float32(compute_product_error_factor(row_residual, centroids.residual))
    offsets, tile = np.empty(FLOAT32_LANES, np.int64), np.empty((records.shape[1], FLOAT32_LANES), np.int32)
    costs = np.empty((_BATCH_SIZE // FLOAT32_LANES, k + CENTROID_PADDING, FLOAT32_LANES), np.float32)
    results = np.zeros((_COST_LIMIT + 1, _BATCH_SIZE), np.float32)
    batch_labels, changed_indices = np.empty(_BATCH_SIZE, np.int32), np.empty(_BATCH_SIZE, np.int64)
    flat_results, candidates = results.ravel(), np.empty(k + 1, np.int64)
    for start in range(0, stale_count, _BATCH_SIZE):
        batch_size = min(_BATCH_SIZE, stale_count - start)
        _find_two_nearest(records, rows[start:stale_count], centroids, product_error, offsets, tile, costs, results)
        _fill_margins(centroids, product_error, flat_results)
        for r in range(np.uint64(batch_size)):
            batch_row = np.uint64(rows[np.uint64(start) + r])
            margins[batch_row], batch_labels[r] = results[MARGIN, r], labels[batch_row]
        for change in range(find_changed_or_ambiguous_rows(results, batch_labels[:batch_size], changed_indices)):
            index = changed_indices[change]
            row, label = rows[start + index], np.int64(results[BEST_CENTROID, index])
            if not results[MARGIN, index] > 0:
                prefetch_range(values, row * values.shape[1], values.shape[1])
                count: int = np.int64(0)  # type: ignore[assignment]
                for centroid in range(k):
                    candidates[count] = centroid
                    cost = costs[index // FLOAT32_LANES, centroid, index % FLOAT32_LANES]
                    count += not cost > results[_COST_LIMIT, index]
                candidates[count] = 0
                label = np.int64(_find_nearest_candidate(values, row, scaled_centroids, space, candidates, count))
            if label != labels[row]:
                # `rows` holds both lists: the write index of moved rows never passes the read index of stale rows.
                rows[moved_count], old_labels[moved_count], labels[row] = row, labels[row], label
                moved_count += 1
    return moved_count
