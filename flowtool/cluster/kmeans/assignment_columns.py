"""Row assignment for `ColumnPoints`, which needs neither a matrix nor float32 tiles.

It compares categories as bytes, and scales the numbers as it loads them. Results and margins are those of
`assignment_float32`, but a whole tile of consecutive rows is searched if one of its margins has expired.
"""

import numpy as np

from flowtool.cluster.column_points import MAX_CODE
from flowtool.cluster.distance import find_nearest_centroid
from flowtool.cluster.kmeans.assignment_float32 import (
    BATCH_SIZE,
    BEST_CENTROID,
    BEST_COST,
    MARGIN,
    MAX_COST,
    ROW_NORM,
    SECOND_COST,
    Assignment,
    Float32Layout,
    decay_tile_margins,
    fill_margin_lower_bounds,
    find_changed_or_ambiguous_rows,
    update_top_two,
)
from flowtool.cluster.points import Space
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.simd_columns import GROUP_SIZE, count_mismatches, load_bytes_as_vector, load_scaled_vector
from flowtool.jit.simd_float32 import (
    FLOAT32_LANES,
    add_product,
    broadcast_scalar,
    load_float64_at_address,
    load_uint8_at_address,
    load_vector,
    store_vector,
)
from flowtool.utils.typing import ByteArray, Float32Array, FloatArray, IndexArray

_TILES_PER_BATCH = BATCH_SIZE // FLOAT32_LANES
_ZERO = np.float32(0)


@compile_inline
def _broadcast_centroid_codes(packed_centroids: Float32Array, numeric_count: int) -> ByteArray:
    """Return [group, nominal slot, centroid, lane], with the code of each centroid in every lane."""
    nominal_count = packed_centroids.shape[1] - 1 - numeric_count
    codes = np.empty((len(packed_centroids), nominal_count, GROUP_SIZE, FLOAT32_LANES), np.uint8)
    for group in range(len(codes)):
        for index in range(nominal_count):
            for member in range(GROUP_SIZE):
                code = packed_centroids[group, numeric_count + index, member]
                for lane in range(FLOAT32_LANES):
                    codes[group, index, member, lane] = int(code) if code <= MAX_CODE else MAX_CODE + 1
    return codes


@disable_refcounting
@compile_kernel
def _find_two_nearest(
    slot_addresses: IndexArray,
    tile_starts: IndexArray,
    layout: Float32Layout,
    centroids: Float32Array,
    centroid_codes: ByteArray,
    k: int,
    numbers: Float32Array,
    mismatch_counts: ByteArray,
    results: Float32Array,
) -> None:
    """Fill all rows of `results` except MARGIN. `numbers` and `mismatch_counts` are scratch space for one tile."""
    numeric_count, column_count, origin, factor = (
        layout.numeric_count,
        len(slot_addresses),
        layout.origin,
        layout.factor,
    )
    code_addresses, mismatch_cost = slot_addresses[numeric_count:], layout.mismatch_costs[column_count - 1]
    for tile in range(len(tile_starts)):
        start, row_norm = tile_starts[tile], broadcast_scalar(_ZERO)
        for slot in range(numeric_count):
            x = load_scaled_vector(slot_addresses[slot], start, origin[slot], factor[slot])
            store_vector(numbers, slot * FLOAT32_LANES, x)
            row_norm = add_product(row_norm, x, x)
        count_mismatches(code_addresses, len(code_addresses), start, centroid_codes, len(centroids), mismatch_counts)
        top_two = broadcast_scalar(MAX_COST), broadcast_scalar(MAX_COST), broadcast_scalar(_ZERO)
        for centroid in range(k):
            group, member = np.uint64(centroid // GROUP_SIZE), np.uint64(centroid % GROUP_SIZE)
            cost = add_product(
                broadcast_scalar(centroids[group, np.uint64(column_count), member]),
                load_bytes_as_vector(mismatch_counts, centroid * FLOAT32_LANES),
                broadcast_scalar(mismatch_cost),
            )
            for slot in range(numeric_count):
                x = load_vector(numbers, slot * FLOAT32_LANES)
                cost = add_product(cost, x, broadcast_scalar(centroids[group, slot, member]))
            top_two = update_top_two(top_two, cost, centroid)
        store_vector(results, BEST_COST * BATCH_SIZE + tile * FLOAT32_LANES, top_two[0])
        store_vector(results, SECOND_COST * BATCH_SIZE + tile * FLOAT32_LANES, top_two[1])
        store_vector(results, BEST_CENTROID * BATCH_SIZE + tile * FLOAT32_LANES, top_two[2])
        store_vector(results, ROW_NORM * BATCH_SIZE + tile * FLOAT32_LANES, row_norm)


@compile_kernel
def _find_nearest_in_float64(
    addresses: IndexArray, row: int, scaled_centroids: FloatArray, is_complete: bool, space: Space
) -> int:
    values = np.empty((1, len(addresses)))
    for j in range(len(addresses)):
        address, is_nominal = addresses[j], space.category_counts[j] > 0
        values[0, j] = load_uint8_at_address(address, row) if is_nominal else load_float64_at_address(address, row)
    return find_nearest_centroid(values, np.int64(0), scaled_centroids, is_complete, space)  # type: ignore[arg-type]


@compile_kernel
def reassign_column_rows(
    addresses: IndexArray,
    layout: Float32Layout,
    space: Space,
    scaled_centroids: FloatArray,
    packed_centroids: Float32Array,
    max_centroid_norm: float,
    assignment: Assignment,
) -> int:
    """Update `assignment` by reading the columns at `addresses`, and return the number of moved rows."""
    margin_decrements, labels, margins, rows, old_labels = assignment
    k, is_complete, tiled_count = (
        scaled_centroids.shape[1],
        not np.isnan(max_centroid_norm),
        len(labels) // FLOAT32_LANES * FLOAT32_LANES,
    )
    tile_starts, stale_count = np.empty(len(labels) // FLOAT32_LANES, np.int64), 0
    for start in range(0, tiled_count, FLOAT32_LANES):
        tile_starts[np.uint64(stale_count)] = start
        stale_count += (
            decay_tile_margins(labels, margin_decrements, start, margins) != 0 if len(margin_decrements) else 1
        )
    slot_addresses = np.empty(len(addresses), np.int64)
    for slot in range(len(addresses)):
        slot_addresses[slot] = addresses[layout.columns[slot]]
    centroid_codes = _broadcast_centroid_codes(packed_centroids, layout.numeric_count)
    numbers = np.empty(layout.numeric_count * FLOAT32_LANES, np.float32)
    mismatch_counts = np.empty(len(packed_centroids) * GROUP_SIZE * FLOAT32_LANES, np.uint8)
    results = np.zeros((5, BATCH_SIZE), np.float32)
    batch_labels, changed_indices = np.empty(BATCH_SIZE, np.int32), np.empty(BATCH_SIZE, np.int64)
    moved_count = 0
    for first_tile in range(0, stale_count, _TILES_PER_BATCH):
        starts = tile_starts[first_tile : min(first_tile + _TILES_PER_BATCH, stale_count)]
        _find_two_nearest(
            slot_addresses, starts, layout, packed_centroids, centroid_codes, k, numbers, mismatch_counts, results
        )
        fill_margin_lower_bounds(results, layout, max_centroid_norm)
        for tile in range(len(starts)):
            store_vector(margins, starts[tile], load_vector(results, MARGIN * BATCH_SIZE + tile * FLOAT32_LANES))
            store_vector(batch_labels, tile * FLOAT32_LANES, load_vector(labels, starts[tile]))
        change_count = find_changed_or_ambiguous_rows(
            results, batch_labels[: len(starts) * FLOAT32_LANES], changed_indices
        )
        for change in range(change_count):
            index = np.uint32(changed_indices[change])
            row, label = starts[index // FLOAT32_LANES] + index % FLOAT32_LANES, np.int64(results[BEST_CENTROID, index])
            if not results[MARGIN, index] > 0 and not layout.has_exact_costs:
                label = np.int64(_find_nearest_in_float64(addresses, row, scaled_centroids, is_complete, space))
            rows[np.uint64(moved_count)], old_labels[np.uint64(moved_count)] = row, batch_labels[index]
            labels[np.uint64(row)] = label
            moved_count += label != batch_labels[index]
    for row in range(tiled_count, len(labels)):
        rows[moved_count], old_labels[moved_count] = row, labels[row]
        labels[row] = _find_nearest_in_float64(addresses, row, scaled_centroids, is_complete, space)
        moved_count += labels[row] != old_labels[moved_count]
    return moved_count
