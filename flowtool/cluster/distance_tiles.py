"""Rows in float64 tiles, for the algorithms that need the cost from every row to every centroid.

A tile holds TILE_ROWS rows in column-major order, so the innermost loops run over rows and vectorize. Tiles
ignore block boundaries and work is split by size alone, so results depend on neither blocks nor threads.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_nan_aware_abs_difference
from flowtool.cluster.kmeans.centroid_sums import WEIGHT_INDEX, get_sums_length
from flowtool.cluster.points import Points, Space
from flowtool.jit.decorators import compile_fastmath_kernel, compile_kernel
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

TILE_ROWS = 256

_MAX_VECTORIZED_CATEGORIES = 8  # up to here, one vectorized sum per category beats a scatter-add
_MIN_CHUNK_WORK, _MAX_CHUNK_WORK, _DEFAULT_CHUNK_COUNT = 2_000_000, 100_000_000, 8


class RowTiles(NamedTuple):
    numeric_values: FloatArray
    """Unscaled values, of shape (tiles, numeric columns, TILE_ROWS)."""
    category_indices: LabelArray
    """Each nominal value's index in a row of centroid sums. Shape (tiles, nominal columns, TILE_ROWS)."""
    weights: FloatArray
    """Shape (tiles, TILE_ROWS). The rows that pad the last tile have weight 0."""
    numeric_columns: IndexArray
    nominal_columns: IndexArray
    category_offsets: IndexArray
    """For each nominal column, the index of its first category in a row of centroid sums."""
    space: Space
    row_count: int
    is_complete: bool
    """Whether no numeric value is missing."""

    @classmethod
    def from_points(cls, points: Points, progress_callback: ProgressCallback) -> RowTiles:
        category_counts, tile_count = points.space.category_counts, -(-len(points) // TILE_ROWS)
        numeric_columns, nominal_columns = np.flatnonzero(category_counts == 0), np.flatnonzero(category_counts)
        category_offsets = (
            2 * points.column_count + np.cumsum(category_counts[nominal_columns]) - category_counts[nominal_columns]
        )
        weights = np.zeros((tile_count, TILE_ROWS))
        weights.reshape(-1)[: len(points)] = 1 if points.weights is None else points.weights
        numeric_values = np.zeros((tile_count, len(numeric_columns), TILE_ROWS))
        category_indices = np.zeros((tile_count, len(nominal_columns), TILE_ROWS), np.int32)
        tiles = cls(
            numeric_values,
            category_indices,
            weights,
            numeric_columns,
            nominal_columns,
            category_offsets,
            points.space,
            len(points),
            True,
        )
        chunks = points.split_into_chunks(max(TILE_ROWS, 500_000 // points.column_count))
        chunk_is_complete = parallel.map_parallel(
            lambda chunk: _fill_tiles(chunk[1], int(chunk[0].start), tiles), chunks, progress_callback
        )
        return tiles._replace(is_complete=all(chunk_is_complete))

    def split_into_chunks(self, work_per_row: int) -> list[slice]:
        """Return slices of tiles that are large enough for a thread and small enough for prompt cancellation."""
        tile_count, work_per_tile = len(self.weights), TILE_ROWS * work_per_row
        return parallel.split_range(
            tile_count,
            max(
                1,
                min(
                    max(tile_count // _DEFAULT_CHUNK_COUNT + 1, _MIN_CHUNK_WORK // work_per_tile),
                    _MAX_CHUNK_WORK // work_per_tile,
                ),
            ),
        )

    def allocate_centroid_sums(self, k: int) -> FloatArray:
        return np.zeros((k, get_sums_length(self.space)))


@compile_kernel
def _fill_tiles(values: FloatArray, first_row: int, tiles: RowTiles) -> bool:
    """Copy `values` into `tiles`, starting at `first_row`. Return True if no numeric value is missing."""
    numeric_values = tiles.numeric_values
    category_indices = tiles.category_indices
    numeric_columns = tiles.numeric_columns
    nominal_columns = tiles.nominal_columns
    category_counts, category_offsets = tiles.space.category_counts, tiles.category_offsets
    is_complete, rows_done = True, 0
    while rows_done < len(values):
        tile, start = divmod(first_row + rows_done, TILE_ROWS)
        batch_size = min(32, TILE_ROWS - start, len(values) - rows_done)
        for slot in range(len(numeric_columns)):
            j = np.uint64(numeric_columns[slot])
            for r in range(batch_size):
                value = values[np.uint64(rows_done + r), j]
                numeric_values[tile, slot, np.uint64(start + r)] = value
                is_complete &= not np.isnan(value)
        for slot in range(len(nominal_columns)):
            column = nominal_columns[slot]
            for r in range(batch_size):
                category = values[rows_done + r, column]
                # A category that was not seen in training counts as missing.
                is_known = category < category_counts[column]
                category_indices[tile, slot, start + r] = (
                    category_offsets[slot] + category if is_known else values.shape[1] + column
                )
        rows_done += batch_size
    return is_complete


@compile_fastmath_kernel
def fill_tile_costs(tiles: RowTiles, tile: int, centroids: FloatArray, costs: FloatArray) -> None:
    """Fill `costs[centroid, row]` for one tile. They equal `distance.compute_cost` up to rounding."""
    numeric_values, category_indices, space = tiles.numeric_values, tiles.category_indices, tiles.space
    for c in range(len(centroids)):
        for r in range(TILE_ROWS):
            costs[c, r] = 0.0
        for slot, j in enumerate(tiles.numeric_columns):
            centroid, inverse_scale = centroids[c, j], 1 / space.scale[j]
            if tiles.is_complete and not space.manhattan and not np.isnan(centroid):
                for r in range(TILE_ROWS):
                    difference = (numeric_values[tile, slot, r] - centroid) * inverse_scale
                    costs[c, r] += difference * difference
            else:
                offset, low, high = space.offset[j], space.low[j], space.high[j]
                scaled_centroid = (centroid - offset) * inverse_scale
                for r in range(TILE_ROWS):
                    difference = compute_nan_aware_abs_difference(
                        (numeric_values[tile, slot, r] - offset) * inverse_scale, scaled_centroid, low, high
                    )
                    costs[c, r] += difference if space.manhattan else difference * difference
        for slot, j in enumerate(tiles.nominal_columns):
            category_index = np.int32(
                -1 if np.isnan(centroids[c, j]) else tiles.category_offsets[slot] + centroids[c, j]
            )
            mismatch_cost = space.mismatch_costs[j]
            for r in range(TILE_ROWS):
                costs[c, r] += 0.0 if category_indices[tile, slot, r] == category_index else mismatch_cost


@compile_fastmath_kernel
def accumulate_membership_weighted_sums(
    tiles: RowTiles, tile: int, memberships: FloatArray, origins: FloatArray, sums: FloatArray
) -> None:
    """Add each row of `tile` to each cluster's `sums` with the weight `memberships[cluster, row]`.

    Numeric values are summed as differences from `origins[cluster, numeric column]` to preserve precision.
    """
    numeric_values = tiles.numeric_values
    category_indices = tiles.category_indices
    category_counts = tiles.space.category_counts
    for c in range(len(sums)):
        total = 0.0
        for r in range(TILE_ROWS):
            total += memberships[c, r]
        sums[c, WEIGHT_INDEX] += total
        for slot, j in enumerate(tiles.numeric_columns):
            origin, total, missing_weight = origins[c, slot], 0.0, 0.0
            if tiles.is_complete:
                for r in range(TILE_ROWS):
                    total += memberships[c, r] * (numeric_values[tile, slot, r] - origin)
            else:
                for r in range(TILE_ROWS):
                    difference = numeric_values[tile, slot, r] - origin
                    total += 0.0 if np.isnan(difference) else memberships[c, r] * difference
                    missing_weight += memberships[c, r] * np.isnan(difference)
            sums[c, j] += total
            sums[c, len(category_counts) + j] += missing_weight
        for slot, j in enumerate(tiles.nominal_columns):
            if category_counts[j] > _MAX_VECTORIZED_CATEGORIES:
                for r in range(TILE_ROWS):
                    sums[c, np.uint32(category_indices[tile, slot, r])] += memberships[c, r]
                continue
            for category in range(category_counts[j] + 1):
                category_index = np.int32(
                    tiles.category_offsets[slot] + category
                    if category < category_counts[j]
                    else len(category_counts) + j
                )
                total = 0.0
                for r in range(TILE_ROWS):
                    total += memberships[c, r] * (category_indices[tile, slot, r] == category_index)
                sums[c, category_index] += total


def compute_non_missing_weights(tiles: RowTiles, sums: FloatArray) -> FloatArray:
    """Return the weight of the non-missing values, by cluster and numeric column. Rounding residue becomes 0."""
    weights = sums[:, [WEIGHT_INDEX]]
    present = weights - sums[:, len(tiles.space.offset) + tiles.numeric_columns]
    return np.where(present > 1e-12 * weights, present, 0.0)
