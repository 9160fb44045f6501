"""Rows in float64 SIMD tiles, so that the costs from one row to a whole tile are computed at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.points import Points, Space
from flowtool.errors import FlowtoolError
from flowtool.jit.decorators import compile_inline, disable_refcounting
from flowtool.jit.simd_float64 import (
    LANES,
    absolute,
    add,
    broadcast_scalar,
    equal,
    load_vector,
    maximum,
    multiply,
    select_by_mask,
    subtract,
)
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_aligned
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray

WORK_PER_CALL = 50_000_000
"""A kernel returns after processing about this many values, so that the run can be canceled."""

_VALUES_PER_CHUNK = 200_000
_MAX_MAGNITUDE = 1e90


class TiledRows(NamedTuple):
    tiles: FloatArray
    """Scaled values, of shape (tiles, columns, LANES). Slot s is lane s % LANES of tile s // LANES."""
    is_nominal: NDArray[np.bool_]
    mismatch_costs: FloatArray
    has_missing: NDArray[np.bool_]
    """Whether each column has missing values."""
    low: FloatArray
    high: FloatArray
    manhattan: bool
    duplicates_match: bool
    """Whether a row with missing values has cost 0 to its exact duplicate. In Weka's trees it does not."""


def find_nonzero_weight_rows(points: Points) -> IndexArray:
    """Return the indices of the rows of nonzero weight. Other rows are excluded from a fit."""
    return np.arange(len(points)) if points.weights is None else np.flatnonzero(points.weights)


def scale_rows(points: Points, progress_callback: ProgressCallback = ignore_progress) -> FloatArray:
    space, values = points.space, np.empty((len(points), points.column_count))
    if not (np.abs([space.low, space.high]) < _MAX_MAGNITUDE).all():
        raise FlowtoolError(tr("The numbers are too large to measure distances between them. Scale them first."))

    def fill_chunk(chunk: tuple[slice, FloatArray]) -> None:
        with np.errstate(over="ignore"):  # rows to predict can be far outside the range
            values[chunk[0]] = space.scale_values(chunk[1])

    parallel.map_parallel(
        fill_chunk, points.split_into_chunks(max(1, _VALUES_PER_CHUNK // points.column_count)), progress_callback
    )
    return values


def split_into_chunks(row_count: int, column_count: int) -> list[slice]:
    return parallel.split_range(row_count, max(1, _VALUES_PER_CHUNK // column_count))


def make_padded_indices(row_count: int) -> IndexArray:
    """Return 0 to `row_count - 1`, with the last index repeated up to a multiple of LANES."""
    return np.minimum(np.arange(row_count + -row_count % LANES), row_count - 1)


def build_tiles(
    values: FloatArray,
    slot_rows: IndexArray,
    space: Space,
    duplicates_match: bool,
    progress_callback: ProgressCallback = ignore_progress,
) -> TiledRows:
    """Tile the scaled `values`. `slot_rows` holds the row index for each slot."""
    slot_rows, column_count = slot_rows.reshape(-1, LANES), values.shape[1]
    tiles = allocate_aligned((len(slot_rows), column_count, LANES), np.float64)

    def fill_tiles(tile_slice: slice) -> Any:
        tiles[tile_slice] = values.take(slot_rows[tile_slice], axis=0).transpose(0, 2, 1)
        return np.isnan(tiles[tile_slice].sum(axis=0)).any(axis=1)

    has_missing = parallel.map_parallel(
        fill_tiles, split_into_chunks(len(slot_rows), column_count * LANES), progress_callback
    )
    return TiledRows(
        tiles,
        space.category_counts > 0,
        space.mismatch_costs,
        np.any(has_missing, axis=0),
        space.low,
        space.high,
        space.manhattan,
        duplicates_match,
    )


def convert_costs_to_distances(costs: FloatArray, space: Space) -> FloatArray:
    """Convert `costs` to distances: the square root for Euclidean distance, unchanged for Manhattan."""
    return costs if space.manhattan else np.sqrt(costs)


def convert_distance_to_cost(distance: float, space: Space) -> float:
    """Convert `distance` to a cost: its square for Euclidean distance, unchanged for Manhattan."""
    return distance if space.manhattan else distance * distance


@compile_inline
def can_use_euclidean_fast_path(layout: TiledRows, values: FloatArray, row: int) -> bool:
    """Return whether all costs of `row` are sums of squared differences, with no nominal or missing values."""
    use_fast_path = not layout.manhattan
    for j in range(values.shape[1]):
        use_fast_path &= not (layout.is_nominal[j] | layout.has_missing[j] | np.isnan(values[row, j]))
    return use_fast_path


@disable_refcounting
@compile_inline
def compute_tile_costs(layout: TiledRows, tile: int, values: FloatArray, row: int, use_fast_path: bool) -> Any:
    """Return the costs from the scaled `values[row]` to each row of `tile`, bit-identical to `compute_cost`."""
    column_count, total = values.shape[1], broadcast_scalar(0.0)
    offset = tile * column_count * LANES
    if use_fast_path:
        for j in range(column_count):
            differences = subtract(load_vector(layout.tiles, offset + j * LANES), values[row, j])
            total = add(total, multiply(differences, differences))
        return total
    has_missing = False
    for j in range(column_count):
        tile_values, value = load_vector(layout.tiles, offset + j * LANES), values[row, j]
        has_missing |= np.isnan(value)
        if layout.is_nominal[j]:
            total = select_by_mask(equal(tile_values, value), total, add(total, layout.mismatch_costs[j]))
            continue
        if np.isnan(value):
            low, high = layout.low[j], layout.high[j]
            differences = select_by_mask(
                equal(tile_values, tile_values),
                maximum(subtract(high, tile_values), subtract(tile_values, low)),
                high - low,
            )
        elif layout.has_missing[j]:
            differences = select_by_mask(
                equal(tile_values, tile_values),
                subtract(tile_values, value),
                max(layout.high[j] - value, value - layout.low[j]),
            )
        else:
            differences = subtract(tile_values, value)
        total = add(total, absolute(differences) if layout.manhattan else multiply(differences, differences))
    if has_missing and layout.duplicates_match:
        equal_mask = -1
        for j in range(column_count):
            tile_values, value = load_vector(layout.tiles, offset + j * LANES), values[row, j]
            equal_mask &= ~equal(tile_values, tile_values) if np.isnan(value) else equal(tile_values, value)
        total = select_by_mask(equal_mask, 0.0, total)
    return total
