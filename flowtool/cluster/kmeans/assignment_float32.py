"""Approximate search for each row's two nearest centroids in float32, with a bound on the rounding error.

A tile holds FLOAT32_LANES rows in column-major order, numeric columns first. The search never decides a
near tie: it reports a margin net of rounding error, and rows without a positive margin are reassigned in
float64 by `distance.find_nearest_centroid`.
"""

from typing import Any, NamedTuple

import numpy as np

from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import count_trailing_zeros
from flowtool.jit.simd_float32 import (
    FLOAT32_LANES,
    add_abs_difference,
    add_cost_where_unequal,
    add_product,
    broadcast_scalar,
    gather_scaled,
    gather_vector,
    load_vector,
    mask_nan,
    mask_not_positive,
    negate_vector,
    prefetch_range,
    select_if_less,
    store_vector,
)
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray, LabelArray

BATCH_SIZE = 256
"""Rows processed at a time, so that the results stay in the L1 cache."""

BEST_COST, SECOND_COST, BEST_CENTROID, ROW_NORM, MARGIN = range(5)
"""Row indices of the `results` array. Euclidean costs omit the row's squared norm, which is in ROW_NORM."""

_MARGIN_ROUND_DOWN_FACTOR = np.float32(1 - 2.0**-22)
_EPSILON = np.float32(2.0**-23)
MAX_COST = np.float32(3e38)
_ZERO = np.float32(0)


class Assignment(NamedTuple):
    """The arrays with which a kernel assigns each row to its nearest centroid."""

    margin_decrements: Float32Array
    labels: LabelArray
    margins: Float32Array
    rows: IndexArray
    """Receives the indices of the rows whose label changed."""
    old_labels: LabelArray
    """Receives the previous labels of `rows`."""


class Float32Layout(NamedTuple):
    """The mapping from rows to tiles: slot s holds (row[columns[s]] − origin[s]) · factor[s]."""

    columns: IndexArray
    origin: FloatArray
    factor: FloatArray
    mismatch_costs: Float32Array
    """`Space.mismatch_costs` by slot, with 0 for the numeric slots."""
    numeric_count: int
    manhattan: bool
    has_exact_costs: bool
    """Whether all columns are nominal with integer mismatch costs, whose sums float32 holds exactly."""
    absolute_error: float
    """A bound on float64 rounding during scaling, and on squares that underflow in float32."""

    @classmethod
    def from_points(cls, points: Points) -> Float32Layout:
        """Center on an approximate median of the rows, which preserves float32 precision in their differences."""
        space, is_nominal = points.space, points.space.category_counts > 0
        sorted_sample = np.sort(
            points.take(np.linspace(0, len(points) - 1, min(len(points), 129)).astype(np.int64)), axis=0
        )
        origin = np.where(is_nominal, 0.0, np.nan_to_num(sorted_sample[len(sorted_sample) // 2]))
        absolute_error = 2.0**-49 * float(np.abs(space.scale_values(origin)).sum()) + 1e-18 * points.column_count
        columns = np.argsort(is_nominal, kind="stable")
        mismatch_costs = np.where(is_nominal, space.mismatch_costs, 0.0)[columns]
        return cls(
            columns,
            origin[columns],
            1 / space.scale[columns],
            mismatch_costs.astype(np.float32),
            int((~is_nominal).sum()),
            space.manhattan,
            bool(is_nominal.all() and not (mismatch_costs % 1).any() and mismatch_costs.sum() <= 2**24),
            absolute_error,
        )

    def allocate_tiles(self, row_count: int) -> Float32Array:
        return allocate_array((-(-row_count // FLOAT32_LANES), len(self.columns) * FLOAT32_LANES), np.float32)


@compile_inline
def fill_row_offsets(rows: IndexArray, start: int, row_length: int, offsets: IndexArray) -> None:
    """Fill `offsets` with the flat indices of one tile of `rows`, from `start`. The last row is the padding."""
    for lane in range(FLOAT32_LANES):
        offsets[lane] = rows[np.uint64(min(start + lane, len(rows) - 1))] * row_length


@compile_kernel
def fill_tiles(values: FloatArray, rows: IndexArray, layout: Float32Layout, tiles: Float32Array) -> bool:
    """Copy `values[rows]` into `tiles` as `layout` prescribes. Return True if no value is missing."""
    columns, origin, factor, column_count = layout.columns, layout.origin, layout.factor, values.shape[1]
    offsets, nan_mask = np.empty(FLOAT32_LANES, np.int64), 0
    for start in range(0, len(rows), FLOAT32_LANES):
        for upcoming in range(start + 2 * FLOAT32_LANES if start else 0, min(start + 3 * FLOAT32_LANES, len(rows))):
            prefetch_range(values, rows[np.uint64(upcoming)] * column_count, min(column_count, 128))
        fill_row_offsets(rows, start, column_count, offsets)
        for slot in range(column_count):
            vector = gather_scaled(values, offsets, columns[slot], origin[slot], factor[slot])
            store_vector(tiles, start * column_count + slot * FLOAT32_LANES, vector)
            nan_mask |= mask_nan(vector)
    return not nan_mask


@compile_kernel
def pack_centroids(centroids: FloatArray, layout: Float32Layout, packed_centroids: Float32Array) -> float:
    """Fill `packed_centroids[group, slot, 4]`, four centroids per group. Return the largest centroid norm.

    The result is NaN if a centroid has a missing number or is too large for float32. The last slot holds the
    initial value of each cost: the Euclidean |x − c|² is expanded to |c|² − 2c·x + |x|².
    """
    max_norm, column_count = 0.0, len(layout.columns)
    for centroid in range(4 * len(packed_centroids)):
        squared_norm = 0.0
        for slot in range(column_count if centroid < len(centroids) else 0):
            value = np.float32((centroids[centroid, layout.columns[slot]] - layout.origin[slot]) * layout.factor[slot])
            use_dot_product = slot < layout.numeric_count and not layout.manhattan
            packed_centroids[centroid // 4, slot, centroid % 4] = -2 * value if use_dot_product else value
            squared_norm += float(value) ** 2 if slot < layout.numeric_count else 0.0
        initial_cost = np.inf if centroid >= len(centroids) else 0.0 if layout.manhattan else squared_norm
        packed_centroids[centroid // 4, column_count, centroid % 4] = initial_cost
        max_norm = np.nan if np.isnan(max_norm) or not squared_norm < 1e36 else max(max_norm, np.sqrt(squared_norm))
    return max_norm


@compile_inline
def update_top_two(top_two: Any, cost: Any, centroid: int) -> Any:
    """Update (best cost, second-best cost, best centroid) with `centroid`. A tie keeps the earlier centroid."""
    best_cost, second_cost, best_centroid = top_two
    larger_cost = select_if_less(cost, best_cost, best_cost, cost)
    best_centroid = select_if_less(cost, best_cost, broadcast_scalar(np.float32(centroid)), best_centroid)
    return (
        select_if_less(cost, best_cost, cost, best_cost),
        select_if_less(larger_cost, second_cost, larger_cost, second_cost),
        best_centroid,
    )


@compile_kernel
def find_two_nearest(
    tiles: Float32Array, centroids: Float32Array, layout: Float32Layout, results: Float32Array
) -> None:
    """Fill all rows of `results` (shape (5, rows)) except MARGIN. `centroids` is from `pack_centroids`."""
    numeric_count, manhattan, mismatch_costs = layout.numeric_count, layout.manhattan, layout.mismatch_costs
    column_count, stride = centroids.shape[1] - 1, results.shape[1]
    for tile in range(len(tiles)):
        tile_size = column_count * FLOAT32_LANES
        tile_offset = tile * tile_size
        prefetch_range(tiles, tile_offset + 2 * tile_size, tile_size)  # harmless past the end
        row_norm = broadcast_scalar(_ZERO)
        for slot in range(numeric_count):
            x = load_vector(tiles, tile_offset + slot * FLOAT32_LANES)
            row_norm = (
                add_abs_difference(row_norm, x, broadcast_scalar(_ZERO)) if manhattan else add_product(row_norm, x, x)
            )
        top_two = broadcast_scalar(MAX_COST), broadcast_scalar(MAX_COST), broadcast_scalar(_ZERO)
        for group in range(len(centroids)):
            a = broadcast_scalar(centroids[group, column_count, 0])
            b = broadcast_scalar(centroids[group, column_count, 1])
            c = broadcast_scalar(centroids[group, column_count, 2])
            d = broadcast_scalar(centroids[group, column_count, 3])
            for slot in range(0 if manhattan else numeric_count):
                x = load_vector(tiles, tile_offset + slot * FLOAT32_LANES)
                a = add_product(a, x, broadcast_scalar(centroids[group, slot, 0]))
                b = add_product(b, x, broadcast_scalar(centroids[group, slot, 1]))
                c = add_product(c, x, broadcast_scalar(centroids[group, slot, 2]))
                d = add_product(d, x, broadcast_scalar(centroids[group, slot, 3]))
            for slot in range(numeric_count if manhattan else 0):
                x = load_vector(tiles, tile_offset + slot * FLOAT32_LANES)
                a = add_abs_difference(a, x, broadcast_scalar(centroids[group, slot, 0]))
                b = add_abs_difference(b, x, broadcast_scalar(centroids[group, slot, 1]))
                c = add_abs_difference(c, x, broadcast_scalar(centroids[group, slot, 2]))
                d = add_abs_difference(d, x, broadcast_scalar(centroids[group, slot, 3]))
            for slot in range(max(numeric_count, 0), column_count):
                x = load_vector(tiles, tile_offset + slot * FLOAT32_LANES)
                mismatch_cost = broadcast_scalar(mismatch_costs[slot])
                a = add_cost_where_unequal(a, x, broadcast_scalar(centroids[group, slot, 0]), mismatch_cost)
                b = add_cost_where_unequal(b, x, broadcast_scalar(centroids[group, slot, 1]), mismatch_cost)
                c = add_cost_where_unequal(c, x, broadcast_scalar(centroids[group, slot, 2]), mismatch_cost)
                d = add_cost_where_unequal(d, x, broadcast_scalar(centroids[group, slot, 3]), mismatch_cost)
            top_two = update_top_two(update_top_two(top_two, a, 4 * group), b, 4 * group + 1)
            top_two = update_top_two(update_top_two(top_two, c, 4 * group + 2), d, 4 * group + 3)
        store_vector(results, BEST_COST * stride + tile * FLOAT32_LANES, top_two[0])
        store_vector(results, SECOND_COST * stride + tile * FLOAT32_LANES, top_two[1])
        store_vector(results, BEST_CENTROID * stride + tile * FLOAT32_LANES, top_two[2])
        store_vector(results, ROW_NORM * stride + tile * FLOAT32_LANES, row_norm)


@compile_kernel
def fill_margin_lower_bounds(results: Float32Array, layout: Float32Layout, max_centroid_norm: float) -> None:
    """Set `results[MARGIN]` to a lower bound on how much farther every other centroid is than the nearest.

    The margin is NaN or negative if rounding could have changed the nearest centroid. The error of a float32
    sum of n terms is at most n·ε/2 times the sum of their magnitudes; the bound allows slightly more. Rounding
    a row or a centroid to float32 moves it by at most ε/2 of its norm, and a mismatch cost by ε/2 of itself.
    """
    column_count = len(layout.columns)
    relative_error = np.float32(0.55 * column_count + 8) * _EPSILON
    max_nominal_cost = _ZERO
    for slot in range(layout.numeric_count, column_count):
        max_nominal_cost += layout.mismatch_costs[slot]
    max_norm = np.float32(max_centroid_norm)
    absolute_error = np.float32(layout.absolute_error) + _ZERO * max_norm
    for r in range(results.shape[1]):
        nearest, second, row_norm = results[BEST_COST, r], results[SECOND_COST, r], results[ROW_NORM, r]
        if not layout.manhattan:
            second, nearest, row_norm = second + row_norm, nearest + row_norm, np.sqrt(row_norm)
            # Upper bound on the norm of any centroid that can be among the nearest two.
            norm_bound = min(max_norm, row_norm + np.sqrt(abs(second)))
            error = relative_error * (norm_bound * (norm_bound + row_norm + row_norm) + max_nominal_cost)
            # The error in the row's norm is common to all costs, so it only scales the margin.
            cost_difference = (results[SECOND_COST, r] - results[BEST_COST, r]) - error - error
            total_error = error + relative_error * results[ROW_NORM, r]
            nearest, second = np.sqrt(abs(nearest) + total_error), np.sqrt(abs(second) + total_error)
            margin = cost_difference / (nearest + second) * (np.float32(1) - relative_error)
        else:
            margin = second - nearest - relative_error * (second + nearest)
        results[MARGIN, r] = (
            margin - np.float32(4) * _EPSILON * (row_norm + min(second, nearest + nearest + row_norm)) - absolute_error
        )


@compile_inline
def append_set_bit_indices(mask: np.uint64, start: int, indices: IndexArray, count: int) -> int:
    """Append `start` plus the position of each set bit of `mask` to `indices[:count]`. Return the new count.

    Collecting a bit mask first avoids an unpredictable branch for each row.
    """
    while mask:
        indices[np.uint64(count)] = start + count_trailing_zeros(mask)
        mask &= mask - np.uint64(1)
        count += 1
    return count


@compile_kernel
def find_changed_or_ambiguous_rows(results: Float32Array, labels: LabelArray, indices: IndexArray) -> int:
    """Fill `indices` with the rows whose nearest centroid is not their label, or whose margin is not positive.

    Return the number of such rows.
    """
    count = 0
    for start in range(0, len(labels), 64):
        mask = np.uint64(0)
        for r in range(np.uint64(start), np.uint64(min(start + 64, len(labels)))):
            changed = (np.int32(results[BEST_CENTROID, r]) != labels[r]) | (not results[MARGIN, r] > 0)
            mask |= np.uint64(changed) << (r - np.uint64(start))
        count = append_set_bit_indices(mask, start, indices, count)
    return count


@disable_refcounting
@compile_inline
def decay_tile_margins(labels: LabelArray, margin_decrements: Float32Array, start: int, margins: Float32Array) -> int:
    """Decrease the margins of the tile of rows at `start`. Return a bit for each that is no longer positive."""
    increments = negate_vector(gather_vector(margin_decrements, labels, start))
    decayed = add_product(increments, load_vector(margins, start), broadcast_scalar(_MARGIN_ROUND_DOWN_FACTOR))
    store_vector(margins, start, decayed)
    return mask_not_positive(decayed)  # type: ignore[no-any-return]


@compile_kernel
def decay_margins_and_find_stale_rows(
    labels: LabelArray,
    margin_decrements: Float32Array,
    max_stale_fraction: float,
    margins: Float32Array,
    rows: IndexArray,
) -> int:
    """Decrease `margins` and fill `rows` with the rows whose margin is no longer positive.

    Return their count, or -1 as soon as it exceeds `max_stale_fraction`. Invariant (Hamerly 2010, with a single bound
    per row): every other centroid is at least `margins[row]` farther than the assigned one.
    """
    stale_count = 0
    for start in range(0, len(labels), 64):
        row, stop, mask = start, min(start + 64, len(labels)), np.uint64(0)
        while row + FLOAT32_LANES <= stop:
            mask |= np.uint64(decay_tile_margins(labels, margin_decrements, row, margins) << (row - start))
            row += FLOAT32_LANES
        if row < stop:  # the rows after the last whole vector are always stale
            mask |= np.uint64(((1 << (stop - row)) - 1) << (row - start))
        stale_count = append_set_bit_indices(mask, start, rows, stale_count)
        if stale_count > max_stale_fraction * (start + 512):
            return -1
    return stale_count
