"""A k-d tree over numeric, nominal and missing values. Each leaf is one SIMD tile."""

from typing import Any, NamedTuple

import numpy as np

from flowtool.cluster.neighbors.kd_tree_build import partition_rows_into_leaves
from flowtool.cluster.neighbors.lower_bounds import LowerBoundEncoder
from flowtool.cluster.neighbors.tiles import TiledRows, build_tiles, split_into_chunks
from flowtool.cluster.points import Space
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.simd_float64 import (
    ALL_LANES_MASK,
    LANES,
    add,
    broadcast_scalar,
    equal,
    load_vector,
    maximum,
    minimum,
    multiply,
    select_by_mask,
    subtract,
)
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray


class KdTree(NamedTuple):
    tiled_rows: TiledRows
    values: FloatArray
    """The scaled rows, in their original order."""
    order: IndexArray
    slot_rows: IndexArray
    leaf_sizes: IndexArray
    children: IndexArray
    """See `TreeStructure` for `order`, `slot_rows`, `leaf_sizes` and `children`."""
    box_mins: FloatArray
    box_maxs: FloatArray
    """The bounding box of each node's non-missing values, of shape (nodes, columns)."""
    bound_encoder: LowerBoundEncoder
    float32_rows: Float32Array
    """The row in each slot, encoded by `bound_encoder`."""

    def compute_node_minima(self, slot_values: FloatArray) -> FloatArray:
        """Return, for each node, the minimum of `slot_values` over its rows."""
        return _compute_subtree_minima(self.children, slot_values.reshape(-1, 1, LANES))[:, 0]

    def order_by_locality(self, values: FloatArray, progress_callback: ProgressCallback) -> IndexArray:
        """Return an order of the query rows `values` that keeps neighbors adjacent, which speeds up queries."""
        return partition_rows_into_leaves(
            _replace_nonfinite(values, self.bound_encoder.fill_values, progress_callback),
            self.tiled_rows.is_nominal,
            self.tiled_rows.mismatch_costs,
            progress_callback,
        ).order


def build_kd_tree(
    values: FloatArray,
    space: Space,
    duplicates_match: bool = True,
    progress_callback: ProgressCallback = ignore_progress,
) -> KdTree:
    """Build a tree over the scaled, nonempty `values`. See `TiledRows` for `duplicates_match`."""
    is_nominal = space.category_counts > 0
    fill_values = np.where(is_nominal, -1.0, space.low)
    finite_values = _replace_nonfinite(values, fill_values, progress_callback)
    order, slot_rows, leaf_sizes, children = partition_rows_into_leaves(
        finite_values, is_nominal, space.mismatch_costs, progress_callback
    )
    tiled_rows = build_tiles(values, slot_rows, space, duplicates_match, progress_callback)
    box_mins = _compute_subtree_minima(children, tiled_rows.tiles, 1.0, progress_callback)
    box_maxs = -_compute_subtree_minima(children, tiled_rows.tiles, -1.0, progress_callback)
    encoder = LowerBoundEncoder.from_values(finite_values, fill_values, space)
    float32_rows = np.empty((len(slot_rows), len(is_nominal) + 1), np.float32)
    for chunk in split_into_chunks(len(slot_rows), len(is_nominal)):
        progress_callback()
        float32_rows[chunk] = encoder.encode(values.take(slot_rows[chunk], axis=0))
    return KdTree(tiled_rows, values, order, slot_rows, leaf_sizes, children, box_mins, box_maxs, encoder, float32_rows)


def _replace_nonfinite(values: FloatArray, fill_values: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
    """Replace NaN by `fill_values` and infinities by large numbers. Return `values` itself if it is finite."""
    chunks = [values[row_slice] for row_slice in split_into_chunks(*values.shape)]
    if all(parallel.imap_parallel(lambda chunk: np.isfinite(chunk).all(), chunks, progress_callback)):
        return values
    return np.concatenate(
        parallel.map_parallel(
            lambda chunk: np.where(np.isnan(chunk), fill_values, np.nan_to_num(chunk)), chunks, progress_callback
        )
    )


def _compute_subtree_minima(
    children: IndexArray, tiles: FloatArray, sign: float = 1.0, progress_callback: ProgressCallback = ignore_progress
) -> FloatArray:
    minima = np.empty((len(children), tiles.shape[1]))
    for nodes in reversed(split_into_chunks(len(children), tiles.shape[1])):
        progress_callback()
        _fill_subtree_minima(children, tiles, sign, nodes.start, nodes.stop, minima)
    return minima


@compile_kernel
def _fill_subtree_minima(
    children: IndexArray, tiles: FloatArray, sign: float, start: int, stop: int, minima: FloatArray
) -> None:
    """Fill `minima[start:stop]` with the minima of `sign * tiles` below each node. Children follow their parent."""
    for node in range(stop - 1, start - 1, -1):
        child = children[node]
        for j in range(tiles.shape[1]):
            if child > 0:
                minima[node, j] = min(minima[child, j], minima[child + 1, j])
                continue
            lowest = np.inf
            for lane in range(LANES):
                value = sign * tiles[~child, j, lane]
                lowest = value if value < lowest else lowest  # skips NaN
            minima[node, j] = lowest


@disable_refcounting
@compile_inline
def compute_box_cost_lower_bounds(
    tree: KdTree, node: int, packet: FloatArray, packet_box: FloatArray, use_fast_path: bool, columns: IndexArray
) -> Any:
    """Return a lower bound, valid after rounding, on the cost from each query to any row below `node`.

    `packet` holds the queries, with shape (columns, LANES), and `packet_box` their minima and maxima, or NaN for a
    column with a missing value. `use_fast_path` is as in `compute_tile_costs`, for all queries. `columns` is scratch.
    """
    tiled_rows, total = tree.tiled_rows, broadcast_scalar(0.0)
    incomplete_mask, outside_mask, column_count = 0, 0, 0
    # A column in which the box contains all queries adds nothing. Of many indicators, most are such.
    for j in range(len(packet)):
        columns[np.uint64(column_count)] = j
        column_count += not (
            (tree.box_mins[node, j] <= packet_box[0, j]) & (packet_box[1, j] <= tree.box_maxs[node, j])
        )
    if use_fast_path:
        for index in range(column_count):
            j = columns[index]
            queries = load_vector(packet, j * LANES)
            differences = subtract(queries, minimum(maximum(queries, tree.box_mins[node, j]), tree.box_maxs[node, j]))
            total = add(total, multiply(differences, differences))
        return total
    for index in range(column_count):
        j = columns[index]
        queries, box_min, box_max = load_vector(packet, j * LANES), tree.box_mins[node, j], tree.box_maxs[node, j]
        differences = maximum(maximum(subtract(box_min, queries), subtract(queries, box_max)), 0.0)
        missing_mask = ~equal(queries, queries) & ALL_LANES_MASK
        incomplete_mask, outside_mask = incomplete_mask | missing_mask, outside_mask | ~equal(differences, 0.0)
        if tiled_rows.is_nominal[j]:
            mismatches = select_by_mask(missing_mask, 1.0, minimum(differences, 1.0))
            total = add(total, multiply(mismatches, tiled_rows.mismatch_costs[j]))
            continue
        if missing_mask or tiled_rows.has_missing[j]:
            # The distance from a value to a missing one is its distance to the farther end of the range.
            low, high = tiled_rows.low[j], tiled_rows.high[j]
            missing_difference = min(max(high - box_max, box_min - low, (high - low) / 2), high - low)
            differences = select_by_mask(
                missing_mask,
                missing_difference,
                minimum(differences, maximum(subtract(high, queries), subtract(queries, low))),
            )
        total = add(total, differences if tiled_rows.manhattan else multiply(differences, differences))
    return select_by_mask(incomplete_mask & ~outside_mask if tiled_rows.duplicates_match else 0, 0.0, total)
