"""Ward linkage from the cluster centroids, in linear memory, by the nearest-neighbor chain (see `nn_chain`).

Merging two clusters costs |a − b|² / (1/wa + 1/wb). The centroids are stored in tiles, ordered like the
leaves of a k-d tree. Each tile and each block of 32 tiles has a bounding box, which the search uses for
pruning. The tiles are rebuilt as the number of clusters falls.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.neighbors.kd_tree_build import partition_rows_into_leaves
from flowtool.cluster.neighbors.tiles import WORK_PER_CALL, make_padded_indices, split_into_chunks
from flowtool.cluster.spanning_tree.merges import Merges
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.jit.intrinsics import count_trailing_zeros
from flowtool.jit.simd_float64 import (
    LANES,
    add,
    broadcast_scalar,
    less,
    load_vector,
    maximum,
    multiply,
    store_vector,
    subtract,
)
from flowtool.language import tr
from flowtool.utils.allocation import allocate_aligned
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_REBUILD_FRACTION = 0.7
_TIE_FACTOR = 1 - 1e-13
"""Makes the previous cluster of the chain win a tie; otherwise the chain could cycle."""


class _BoundingBoxes(NamedTuple):
    """Bounding boxes in SIMD vectors, of shape (vectors, columns, LANES). Unused lanes repeat the last box."""

    mins: FloatArray
    maxs: FloatArray
    max_inverse_weights: FloatArray

    @classmethod
    def from_vectors(cls, mins: FloatArray, maxs: FloatArray, inverse_weights: FloatArray) -> _BoundingBoxes:
        """Build one box around each vector of LANES points or boxes."""
        indices = make_padded_indices(len(mins)).reshape(-1, LANES)
        low, high = (
            reducer.reduce(values, axis=2)[indices].transpose(0, 2, 1).copy()
            for reducer, values in ((np.fmin, mins), (np.fmax, maxs))
        )
        return cls(low, high, inverse_weights.max(axis=1)[indices])


class _CentroidTiles(NamedTuple):
    centroids: FloatArray
    """Shape (tiles, columns, LANES). An empty slot holds NaN, which never compares as nearer."""
    inverse_weights: FloatArray
    """1 / weight, for each slot."""
    cluster_ids: IndexArray
    """The cluster in each slot, identified by one of its rows, or -1."""
    tile_boxes: _BoundingBoxes
    block_boxes: _BoundingBoxes


def compute_ward_linkage(values: FloatArray, weights: FloatArray, progress_callback: ProgressCallback) -> Merges:
    """Return the merges of the numeric `values`. The heights are as in SciPy: √(2 × the increase in SSE)."""
    row_count = len(weights)
    merges, cluster_ids, inverse_weights = Merges.allocate(row_count), np.arange(row_count), 1 / weights
    chain, slot_by_cluster, heights = np.zeros(row_count, np.int64), np.empty(row_count, np.int64), np.zeros(row_count)
    merge_count = chain_length = 0
    while merge_count < row_count - 1:
        tiles = _build_centroid_tiles(values, inverse_weights, cluster_ids, progress_callback)
        used_slots = np.flatnonzero(tiles.cluster_ids >= 0)
        slot_by_cluster[tiles.cluster_ids[used_slots]] = used_slots
        target_count = row_count - (int(len(cluster_ids) * _REBUILD_FRACTION) if len(cluster_ids) > 4 * LANES else 1)
        while merge_count < target_count:
            progress_callback(1 - (1 - merge_count / row_count) ** 2, tr("Merging the nearest clusters"))
            merge_count, chain_length = _extend_chain_and_merge(
                tiles, slot_by_cluster, heights, chain, merges, merge_count, chain_length, target_count
            )
        used_slots = np.flatnonzero(tiles.cluster_ids >= 0)
        values = np.empty((len(used_slots), values.shape[1]))
        inverse_weights = tiles.inverse_weights[used_slots]
        cluster_ids = tiles.cluster_ids[used_slots]
        for chunk in split_into_chunks(*values.shape):
            progress_callback()
            values[chunk] = tiles.centroids[used_slots[chunk] // LANES, :, used_slots[chunk] % LANES]
    return merges._replace(heights=np.sqrt(2 * merges.heights)).sort_by_height()


def _build_centroid_tiles(
    values: FloatArray, inverse_weights: FloatArray, cluster_ids: IndexArray, progress_callback: ProgressCallback
) -> _CentroidTiles:
    column_count = values.shape[1]
    structure = partition_rows_into_leaves(
        values, np.zeros(column_count, bool), np.ones(column_count), progress_callback
    )
    slot_rows, is_empty = structure.slot_rows.reshape(-1, LANES), np.arange(LANES) >= structure.leaf_sizes[:, None]
    centroids = allocate_aligned((len(slot_rows), column_count, LANES), np.float64)
    for chunk in split_into_chunks(len(slot_rows), column_count * LANES):
        progress_callback()
        centroids[chunk] = np.where(is_empty[chunk, :, None], np.nan, values[slot_rows[chunk]]).transpose(0, 2, 1)
    boxes = _BoundingBoxes.from_vectors(centroids, centroids, inverse_weights[slot_rows])
    return _CentroidTiles(
        centroids,
        inverse_weights[slot_rows].ravel(),
        np.where(is_empty, -1, cluster_ids[slot_rows]).ravel(),
        boxes,
        _BoundingBoxes.from_vectors(*boxes),
    )


@compile_inline
def _find_candidate_boxes(
    boxes: _BoundingBoxes,
    vector_index: int,
    box_count: int,
    centroid: FloatArray,
    inverse_weight: float,
    min_cost: float,
) -> int:
    """Return the mask of the boxes in vector `vector_index` that may hold a cluster cheaper than `min_cost`.

    `box_count` is the number of boxes in all vectors.
    """
    total = broadcast_scalar(0.0)
    for j in range(len(centroid)):
        offset = (vector_index * len(centroid) + j) * LANES
        differences = maximum(
            maximum(
                subtract(load_vector(boxes.mins, offset), centroid[j]),
                subtract(centroid[j], load_vector(boxes.maxs, offset)),
            ),
            0.0,
        )
        total = add(total, multiply(differences, differences))
    mask: int = less(
        total,
        multiply(
            add(load_vector(boxes.max_inverse_weights, vector_index * LANES), inverse_weight), min_cost * _TIE_FACTOR
        ),
    )
    return mask & (1 << min(LANES, box_count - vector_index * LANES)) - 1


@compile_inline
def _find_nearest_cluster_in_tile(
    tiles: _CentroidTiles,
    tile: int,
    slot: int,
    centroid: FloatArray,
    nearest: int,
    min_cost: float,
    squared_distances: FloatArray,
) -> tuple[int, float]:
    """Return `nearest` and `min_cost`, updated with any cheaper cluster in `tile` other than `slot`."""
    total, inverse_weight = broadcast_scalar(0.0), tiles.inverse_weights[slot]
    for j in range(len(centroid)):
        differences = subtract(load_vector(tiles.centroids, (tile * len(centroid) + j) * LANES), centroid[j])
        total = add(total, multiply(differences, differences))
    hit_mask = less(
        total, multiply(add(load_vector(tiles.inverse_weights, tile * LANES), inverse_weight), min_cost * _TIE_FACTOR)
    )
    store_vector(squared_distances, 0, total)
    while hit_mask:
        lane, hit_mask = count_trailing_zeros(hit_mask), hit_mask & (hit_mask - 1)
        cost = squared_distances[lane] / (inverse_weight + tiles.inverse_weights[tile * LANES + lane])
        if cost < min_cost * _TIE_FACTOR and tile * LANES + lane != slot:
            nearest, min_cost = tile * LANES + lane, cost
    return nearest, min_cost


@compile_inline
def _find_nearest_cluster(
    tiles: _CentroidTiles, slot: int, centroid: FloatArray, nearest: int, min_cost: float, squared_distances: FloatArray
) -> tuple[int, int]:
    """Return the slot of the cheapest cluster below `min_cost` (or else `nearest`), and the work done."""
    inverse_weight = tiles.inverse_weights[slot]
    block_count = len(tiles.tile_boxes.mins)
    vector_count = len(tiles.block_boxes.mins)
    work = 0
    nearest, min_cost = _find_nearest_cluster_in_tile(
        tiles, slot // LANES, slot, centroid, nearest, min_cost, squared_distances
    )
    for vector_index in range(vector_count):
        block_mask = _find_candidate_boxes(
            tiles.block_boxes, vector_index, block_count, centroid, inverse_weight, min_cost
        )
        while block_mask:
            block, block_mask = vector_index * LANES + count_trailing_zeros(block_mask), block_mask & (block_mask - 1)
            tile_mask = _find_candidate_boxes(
                tiles.tile_boxes, block, len(tiles.centroids), centroid, inverse_weight, min_cost
            )
            work = work + 2
            while tile_mask:
                tile, tile_mask = block * LANES + count_trailing_zeros(tile_mask), tile_mask & (tile_mask - 1)
                nearest, min_cost = _find_nearest_cluster_in_tile(
                    tiles, tile, slot, centroid, nearest, min_cost, squared_distances
                )
                work += 1
    return nearest, (work + vector_count) * LANES * (len(centroid) + 4)


@compile_inline
def _expand_box(boxes: _BoundingBoxes, box: int, j: int, value: float) -> None:
    index = box // LANES, j, box % LANES
    boxes.mins[index], boxes.maxs[index] = min(boxes.mins[index], value), max(boxes.maxs[index], value)


@compile_inline
def _merge_clusters(tiles: _CentroidTiles, kept: int, removed: int) -> None:
    centroids, inverse_weights, tile = tiles.centroids, tiles.inverse_weights, kept // LANES
    removed_fraction = inverse_weights[kept] / (inverse_weights[kept] + inverse_weights[removed])
    for j in range(centroids.shape[1]):
        value = centroids[tile, j, kept % LANES]
        value += removed_fraction * (centroids[removed // LANES, j, removed % LANES] - value)
        centroids[tile, j, kept % LANES] = value
        _expand_box(tiles.tile_boxes, tile, j, value)
        _expand_box(tiles.block_boxes, tile // LANES, j, value)
    inverse_weights[kept] = removed_fraction * inverse_weights[removed]
    centroids[removed // LANES, 0, removed % LANES], tiles.cluster_ids[removed] = np.nan, -1


@compile_kernel
def _extend_chain_and_merge(
    tiles: _CentroidTiles,
    slot_by_cluster: IndexArray,
    heights: FloatArray,
    chain: IndexArray,
    merges: Merges,
    merge_count: int,
    chain_length: int,
    target_count: int,
) -> tuple[int, int]:
    """Extend the chain and merge, up to `target_count` or the work limit. Return the count and chain length.

    `heights` holds each cluster's height, which keeps its next merge from being lower because of rounding.
    """
    centroids, inverse_weights, work = tiles.centroids, tiles.inverse_weights, 0
    centroid, squared_distances = np.empty(centroids.shape[1]), np.empty(LANES)
    while merge_count < target_count and work < 2 * WORK_PER_CALL:
        chain_length = max(chain_length, 1)  # an empty chain restarts at the last merged cluster
        slot = slot_by_cluster[chain[chain_length - 1]]
        previous = slot_by_cluster[chain[max(0, chain_length - 2)]]
        to_previous = 0.0
        for j in range(len(centroid)):
            centroid[j] = centroids[slot // LANES, j, slot % LANES]
            to_previous += (centroids[previous // LANES, j, previous % LANES] - centroid[j]) ** 2
        cost = to_previous / (inverse_weights[slot] + inverse_weights[previous]) if chain_length > 1 else np.inf
        nearest, search_work = _find_nearest_cluster(tiles, slot, centroid, previous, cost, squared_distances)
        work, on_chain = work + search_work + chain_length, False
        for index in range(chain_length):
            on_chain |= chain[index] == tiles.cluster_ids[nearest]
        if not on_chain:
            chain[chain_length], chain_length = tiles.cluster_ids[nearest], chain_length + 1
            continue
        kept, removed = chain[chain_length - 2], chain[chain_length - 1]
        heights[kept] = max(cost, heights[kept], heights[removed])
        merges.first_rows[merge_count] = kept
        merges.second_rows[merge_count] = removed
        merges.heights[merge_count] = heights[kept]
        _merge_clusters(tiles, previous, slot)
        merge_count, chain_length = merge_count + 1, chain_length - 2
    return merge_count, chain_length
