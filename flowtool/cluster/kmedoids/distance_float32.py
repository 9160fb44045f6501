"""Pairwise row distances in float32. They only guide the search; its result is evaluated in float64."""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_nan_aware_abs_difference
from flowtool.cluster.distance_tiles import TILE_ROWS, RowTiles
from flowtool.cluster.kmeans.assignment_float32 import Float32Layout
from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_fastmath_kernel
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray, LabelArray

_OPERATIONS_PER_CHUNK = 400_000_000
_VALUES_PER_CHUNK = 100_000
_ZERO = np.float32(0)


class Float32Points(NamedTuple):
    numeric_values: Float32Array
    """As in `RowTiles`, but scaled, centered, and padded with zeros to an even number of columns."""
    category_indices: LabelArray
    weights: FloatArray
    """Padded with zeros to whole tiles."""
    low: FloatArray
    high: FloatArray
    first_category_index: int
    """An entry of `category_indices` below this denotes a missing value."""
    mismatch_costs: Float32Array
    """`Space.mismatch_costs` of the nominal columns, rescaled like the numeric values."""
    manhattan: bool
    is_complete: bool

    @classmethod
    def from_points(cls, points: Points, progress_callback: ProgressCallback) -> Float32Points:
        tiles = RowTiles.from_points(points, progress_callback)
        layout = Float32Layout.from_points(points)
        space = points.space
        numeric_count, origin = layout.numeric_count, layout.origin[: layout.numeric_count]
        scaled = tiles.numeric_values
        scaled[-1, :, (len(points) - 1) % TILE_ROWS + 1 :] = origin[:, None]
        chunks = parallel.split_range(len(scaled), max(1, _VALUES_PER_CHUNK // (TILE_ROWS * points.column_count)))

        def scale_chunk(chunk: slice) -> float:
            values = scaled[chunk]
            values -= origin[:, None]
            values *= layout.factor[:numeric_count, None]
            return float(max(np.nanmax(values, initial=0), -np.nanmin(values, initial=0)))

        # Rescale unscaled columns whose squares would overflow or underflow float32.
        max_magnitude = max(parallel.map_parallel(scale_chunk, chunks, progress_callback))
        divisor = (
            max_magnitude
            if max_magnitude > 1e12 or (0 < max_magnitude < 1e-9 and not layout.mismatch_costs.any())
            else 1.0
        )
        numeric_values = np.zeros((len(scaled), numeric_count + numeric_count % 2, TILE_ROWS), np.float32)
        for chunk in chunks:
            progress_callback()
            np.divide(scaled[chunk], divisor, out=numeric_values[chunk, :numeric_count], casting="same_kind")
        scaled_origin = (origin - space.offset[tiles.numeric_columns]) / space.scale[tiles.numeric_columns]
        low, high = (
            np.append(bound[tiles.numeric_columns] - scaled_origin, 0) / divisor for bound in (space.low, space.high)
        )
        cost_factor = max(divisor, 1) ** (-1 if space.manhattan else -2)
        mismatch_costs = (space.mismatch_costs[tiles.nominal_columns] * cost_factor).astype(np.float32)
        other_fields = 2 * points.column_count, mismatch_costs, space.manhattan, tiles.is_complete
        return cls(numeric_values, tiles.category_indices, tiles.weights.reshape(-1), low, high, *other_fields)

    @property
    def column_count(self) -> int:
        return len(self.numeric_values[0]) + len(self.category_indices[0])

    def compute_distances(self, rows: IndexArray, progress_callback: ProgressCallback) -> Float32Array:
        """Return the distances from each of `rows` to all rows."""
        out = np.empty((len(rows), len(self.weights)), np.float32)
        chunks = parallel.split_range(
            len(rows), max(1, min(64, _OPERATIONS_PER_CHUNK // (len(self.weights) * self.column_count)))
        )
        parallel.map_parallel(lambda chunk: fill_distances(self, rows[chunk], out[chunk]), chunks, progress_callback)
        return out


@compile_fastmath_kernel
def fill_distances(points: Float32Points, rows: IndexArray, out: Float32Array) -> None:
    """Fill `out[i]` with the distances from `rows[i]` to all rows, including the padding rows."""
    numeric_values = points.numeric_values
    category_indices = points.category_indices
    mismatch_costs = points.mismatch_costs
    manhattan = points.manhattan
    costs = np.empty(TILE_ROWS, np.float32)
    for tile in range(len(numeric_values)):
        for i in range(len(rows)):
            query_tile, query_offset = divmod(rows[i], TILE_ROWS)
            for r in range(TILE_ROWS):
                costs[r] = 0
            for j in range(0, numeric_values.shape[1] if points.is_complete else 0, 2):
                query_value = numeric_values[query_tile, j, query_offset]
                next_value = numeric_values[query_tile, j + 1, query_offset]
                for r in range(TILE_ROWS):
                    a = numeric_values[tile, np.uint64(j), r] - query_value
                    b = numeric_values[tile, np.uint64(j + 1), r] - next_value
                    costs[r] += abs(a) + abs(b) if manhattan else a * a + b * b
            for j in range(0 if points.is_complete else numeric_values.shape[1]):
                query_value, low, high = numeric_values[query_tile, j, query_offset], points.low[j], points.high[j]
                for r in range(TILE_ROWS):
                    difference = compute_nan_aware_abs_difference(
                        float(numeric_values[tile, j, r]), float(query_value), low, high
                    )
                    costs[r] += difference if manhattan else difference * difference
            for j in range(category_indices.shape[1]):
                category_index = np.int32(
                    category_indices[query_tile, j, query_offset]
                    if category_indices[query_tile, j, query_offset] >= points.first_category_index
                    else -1
                )
                mismatch_cost = mismatch_costs[j]
                for r in range(TILE_ROWS):
                    costs[r] += _ZERO if category_indices[tile, j, r] == category_index else mismatch_cost
            for r in range(TILE_ROWS):
                out[i, np.uint64(tile * TILE_ROWS + r)] = costs[r] if manhattan else np.sqrt(costs[r])
