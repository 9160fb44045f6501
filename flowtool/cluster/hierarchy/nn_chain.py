"""Complete, average and Ward linkage on a full distance matrix, by the nearest-neighbor chain algorithm.

The chain (Murtagh 1983) follows nearest neighbors until two clusters are mutually nearest, and merges them.
These linkages are reducible (a merge never brings a cluster nearer to a third), so the rest of the chain
stays valid.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.neighbors.tiles import (
    WORK_PER_CALL,
    TiledRows,
    build_tiles,
    can_use_euclidean_fast_path,
    compute_tile_costs,
    make_padded_indices,
)
from flowtool.cluster.points import Space
from flowtool.cluster.spanning_tree.merges import Merges
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.simd_float32 import prefetch_element
from flowtool.jit.simd_float64 import (
    LANES,
    add,
    broadcast_scalar,
    divide,
    less,
    load_vector,
    multiply,
    select_by_mask,
    sqrt,
    store_vector,
)
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

LINKAGES = "complete", "average", "ward"

_COMPLETE, _AVERAGE, _WARD = range(3)
_PREFETCH_DISTANCE = 128


class _LinkageState(NamedTuple):
    matrix: FloatArray
    """The lower triangle of the distance matrix, including the diagonal, in row-major order."""
    linkage: int
    active: IndexArray
    """The sorted ids of the remaining clusters. The following arrays are parallel to it."""
    weights: FloatArray
    nearest: IndexArray
    """Each cluster's nearest neighbor (the lowest id on a tie), or -1 if it must be recomputed."""
    min_distances: FloatArray


def run_nn_chain(
    values: FloatArray, space: Space, weights: FloatArray, linkage: str, progress_callback: ProgressCallback
) -> Merges:
    """Return the merges of the scaled `values`, sorted by height. The heights are distances."""
    row_count, column_count = values.shape
    tiled_rows = build_tiles(values, make_padded_indices(row_count), space, False, progress_callback)
    inverse_weights = 1 / weights[make_padded_indices(row_count)]
    matrix = np.empty(row_count * (row_count + 1) // 2)
    state = _LinkageState(
        matrix,
        LINKAGES.index(linkage),
        np.arange(row_count),
        weights.copy(),
        np.empty(row_count, np.int64),
        np.empty(row_count),
    )
    # Fill the last tiles first: their columns are shortest, so the matrix is paged in gradually.
    chunks = parallel.split_range(
        len(tiled_rows.tiles), max(1, WORK_PER_CALL // (LANES * row_count * (column_count + 20)))
    )[::-1]
    fill_jobs = parallel.imap_parallel(
        lambda chunk: _fill_distance_matrix(tiled_rows, values, state, inverse_weights, chunk.start, chunk.stop),
        chunks,
        progress_callback,
    )
    for merge_count, _ in enumerate(fill_jobs, 1):
        progress_callback(0.3 * merge_count / len(chunks), tr("Computing pairwise distances"))
    merges, chain = Merges.allocate(row_count), np.empty(row_count, np.int64)
    merge_count = chain_length = 0
    while merge_count < row_count - 1:
        progress_callback(1 - 0.7 * (1 - merge_count / row_count) ** 2, tr("Merging the nearest clusters"))
        merge_count, chain_length = _extend_chain_and_merge(state, chain, merges, merge_count, chain_length)
    return (merges._replace(heights=np.sqrt(merges.heights)) if linkage == "ward" else merges).sort_by_height()


@compile_inline
def _get_triangular_row_offset(cluster: int) -> np.uint64:
    return np.uint64(cluster * (cluster + 1) >> 1)


@compile_kernel
def _fill_distance_matrix(
    tiled_rows: TiledRows,
    values: FloatArray,
    state: _LinkageState,
    inverse_weights: FloatArray,
    first_tile: int,
    stop_tile: int,
) -> None:
    """Fill the matrix columns of tiles `first_tile:stop_tile`, and find the nearest neighbors of their rows."""
    scratch, use_fast_path = np.empty((2, LANES)), can_use_euclidean_fast_path(tiled_rows, values, 0)
    for tile in range(first_tile, stop_tile):
        start, min_distance, nearest = tile * LANES, broadcast_scalar(np.inf), broadcast_scalar(-1.0)
        for other in range(len(values)):
            distances, lane = compute_tile_costs(tiled_rows, tile, values, other, use_fast_path), other - start
            if state.linkage == _WARD:
                distances = multiply(
                    distances, divide(2.0, add(load_vector(inverse_weights, start), inverse_weights[other]))
                )
            elif not tiled_rows.manhattan:
                distances = sqrt(distances)
            nearer_mask = less(distances, min_distance)
            if lane >= LANES:
                store_vector(state.matrix, _get_triangular_row_offset(other) + np.uint64(start), distances)
            elif lane >= 0:
                nearer_mask &= ~(1 << lane)
                store_vector(scratch, 0, distances)
                for column in range(lane + 1):
                    state.matrix[_get_triangular_row_offset(other) + np.uint64(start + column)] = scratch[0, column]
            min_distance = select_by_mask(nearer_mask, distances, min_distance)
            nearest = select_by_mask(nearer_mask, float(other), nearest)
        store_vector(scratch, 0, min_distance)
        store_vector(scratch, LANES, nearest)
        for lane in range(min(LANES, len(values) - start)):
            state.min_distances[start + lane], state.nearest[start + lane] = scratch[0, lane], scratch[1, lane]


@compile_inline
def _find_active_index(active: IndexArray, active_count: int, cluster: int) -> int:
    index = 0
    for other in range(active_count):
        index += active[other] < cluster
    return index


@compile_inline
def _gather_distances(matrix: FloatArray, active: IndexArray, active_count: int, index: int, out: FloatArray) -> None:
    """Fill `out` with the distances from `active[index]` to all active clusters, and inf to itself."""
    cluster, row_offset = np.uint64(active[index]), _get_triangular_row_offset(active[index])
    for other in range(index):
        out[other] = matrix[row_offset + np.uint64(active[other])]
    out[index] = np.inf
    # Each of these entries is in a different cache line, so prefetch far ahead.
    for other in range(np.uint64(index + 1), np.uint64(active_count)):
        prefetch_element(
            matrix,
            _get_triangular_row_offset(active[min(other + np.uint64(_PREFETCH_DISTANCE), np.uint64(active_count - 1))])
            + cluster,
        )
        out[other] = matrix[_get_triangular_row_offset(active[other]) + cluster]


@compile_inline
def _scatter_distances(
    matrix: FloatArray, active: IndexArray, active_count: int, index: int, distances: FloatArray
) -> None:
    cluster, row_offset = np.uint64(active[index]), _get_triangular_row_offset(active[index])
    for other in range(index):
        matrix[row_offset + np.uint64(active[other])] = distances[other]
    for other in range(np.uint64(index + 1), np.uint64(active_count)):
        matrix[_get_triangular_row_offset(active[other]) + cluster] = distances[other]


@compile_inline
def _update_nearest(state: _LinkageState, active_count: int, index: int, distances: FloatArray) -> None:
    """Record the nearest neighbor of the cluster at `index`. `distances` needs LANES entries of padding."""
    store_vector(distances, active_count, broadcast_scalar(np.inf))
    min_distance, nearest_index = np.inf, 0
    for start in range(0, active_count, LANES):
        for other in range(start, start + LANES if less(load_vector(distances, start), min_distance) else start):
            if distances[other] < min_distance:
                min_distance, nearest_index = distances[other], other
    state.nearest[index], state.min_distances[index] = state.active[nearest_index], min_distance


@compile_inline
def _delete_element(values: np.ndarray, index: int, active_count: int) -> None:
    for other in range(np.uint64(index), np.uint64(active_count - 1)):
        values[other] = values[other + np.uint64(1)]


@disable_refcounting
@compile_inline
def _merge_clusters(
    state: _LinkageState, active_count: int, removed: int, kept: int, to_removed: FloatArray, to_kept: FloatArray
) -> None:
    """Merge the cluster at index `removed` into the one at `kept`, by the Lance-Williams formulas."""
    matrix, linkage, active, weights, nearest, min_distances = state
    _gather_distances(matrix, active, active_count, removed, to_removed)
    _gather_distances(matrix, active, active_count, kept, to_kept)
    a, b, height, removed_id, kept_id = weights[removed], weights[kept], to_removed[kept], active[removed], active[kept]
    for other in range(active_count):
        if linkage == _COMPLETE:
            merged_distance = max(to_removed[other], to_kept[other])
        elif linkage == _AVERAGE:
            merged_distance = (a * to_removed[other] + b * to_kept[other]) / (a + b)
        else:
            c = weights[other]
            merged_distance = ((a + c) * to_removed[other] + (b + c) * to_kept[other] - c * height) / (a + b + c)
        # Rounding must not make the merged cluster nearer than both of its parts.
        to_kept[other] = max(merged_distance, min(to_removed[other], to_kept[other]))
    for other in range(active_count):
        is_stale = (
            (nearest[other] == removed_id) | (nearest[other] == kept_id) | (to_kept[other] == min_distances[other])
        )
        nearest[other] = -1 if is_stale else nearest[other]
    weights[kept] = a + b
    _scatter_distances(matrix, active, active_count, kept, to_kept)
    _update_nearest(state, active_count, kept, to_kept)
    _delete_element(active, removed, active_count)
    _delete_element(weights, removed, active_count)
    _delete_element(nearest, removed, active_count)
    _delete_element(min_distances, removed, active_count)


@compile_kernel
def _extend_chain_and_merge(
    state: _LinkageState, chain: IndexArray, merges: Merges, merge_count: int, chain_length: int
) -> tuple[int, int]:
    """Extend the chain and merge until done or at the work limit. Return `merge_count` and `chain_length`."""
    matrix, active, row_count, work = state.matrix, state.active, len(state.active), 0
    distances, other_distances = np.empty(row_count + LANES), np.empty(row_count + LANES)
    while merge_count < row_count - 1 and work < WORK_PER_CALL:
        active_count = row_count - merge_count
        work += 25 * active_count
        if not chain_length:
            chain[0], chain_length = active[0], 1
        current, previous = chain[chain_length - 1], chain[max(0, chain_length - 2)]
        index = _find_active_index(active, active_count, current)
        removed = min(current, previous)
        kept = max(current, previous)
        if state.nearest[index] < 0:
            _gather_distances(matrix, active, active_count, index, distances)
            _update_nearest(state, active_count, index, distances)
        height = matrix[_get_triangular_row_offset(kept) + np.uint64(removed)]
        # On a tie the previous cluster wins; otherwise the chain could cycle.
        if chain_length == 1 or state.min_distances[index] < height:
            chain[chain_length], chain_length = state.nearest[index], chain_length + 1
            continue
        merges.first_rows[merge_count] = removed
        merges.second_rows[merge_count] = kept
        merges.heights[merge_count] = height
        _merge_clusters(
            state,
            active_count,
            _find_active_index(active, active_count, removed),
            _find_active_index(active, active_count, kept),
            distances,
            other_distances,
        )
        merge_count, chain_length = merge_count + 1, chain_length - 2
    return merge_count, chain_length
