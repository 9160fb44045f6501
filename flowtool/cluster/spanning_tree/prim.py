"""Prim's minimum spanning tree algorithm, which computes each pairwise distance once and stores none."""

import numpy as np

from flowtool.cluster.neighbors.tiles import (
    WORK_PER_CALL,
    TiledRows,
    build_tiles,
    can_use_euclidean_fast_path,
    compute_tile_costs,
    convert_costs_to_distances,
    make_padded_indices,
)
from flowtool.cluster.points import Space
from flowtool.cluster.spanning_tree.merges import Merges
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.simd_float64 import (
    LANES,
    broadcast_scalar,
    equal,
    less,
    less_equal,
    load_vector,
    maximum,
    multiply,
    select_by_mask,
    sqrt,
    store_vector,
)
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_ROW_FIELD, _FLOOR_FIELD, _DISTANCE_FIELD, _SOURCE_FIELD = range(4)


def run_prim(
    values: FloatArray,
    space: Space,
    floors: FloatArray,
    duplicates_match: bool,
    progress_callback: ProgressCallback,
    message: str,
) -> Merges:
    """Return the edges in the order found, starting at row 0. The lowest row wins a tie, as in scikit-learn.

    No edge costs less than the entry in `floors` of either of its rows. The heights are distances.
    """
    row_count = len(values)
    # Rows not yet in the tree occupy the first slots, so row 0 goes last.
    slot_rows, merges, merge_count = row_count - 1 - make_padded_indices(row_count), Merges.allocate(row_count), 0
    tiled_rows = build_tiles(values, slot_rows, space, duplicates_match, progress_callback)
    frontier = np.full((4, len(slot_rows)), np.inf)
    floors = convert_costs_to_distances(floors, space)
    frontier[_ROW_FIELD, : row_count - 1] = slot_rows[: row_count - 1]
    frontier[_FLOOR_FIELD, : row_count - 1] = floors[slot_rows[: row_count - 1]]
    slot_by_row = slot_rows[:row_count].copy()
    while merge_count < row_count - 1:
        progress_callback(1 - (1 - merge_count / row_count) ** 2, message)
        merge_count = _add_edges(tiled_rows, values, floors, frontier, slot_by_row, merges, merge_count)
    return merges


@compile_kernel
def _add_edges(
    tiled_rows: TiledRows,
    values: FloatArray,
    floors: FloatArray,
    frontier: FloatArray,
    slot_by_row: IndexArray,
    merges: Merges,
    merge_count: int,
) -> int:
    """Add edges until the tree is complete or the work limit is reached. Return the new `merge_count`.

    Invariant: the first slots of `frontier` hold the rows not yet in the tree, each with its index, its floor,
    its minimum distance to the tree, and the tree row at that distance.
    """
    tiles, slot_count, lane_minima, work = tiled_rows.tiles, frontier.shape[1], np.empty((2, LANES)), 0
    while merge_count < len(values) - 1 and work < 2 * WORK_PER_CALL:
        remaining_count = len(values) - 1 - merge_count
        newest_row = merges.second_rows[merge_count - 1] if merge_count else 0
        use_fast_path, floor = can_use_euclidean_fast_path(tiled_rows, values, newest_row), floors[newest_row]
        best_distances, best_rows = broadcast_scalar(np.inf), broadcast_scalar(np.inf)
        for offset in range(0, remaining_count, LANES):
            costs = compute_tile_costs(tiled_rows, offset // LANES, values, newest_row, use_fast_path)
            min_distances = load_vector(frontier, _DISTANCE_FIELD * slot_count + offset)
            pair_floors = maximum(load_vector(frontier, _FLOOR_FIELD * slot_count + offset), floor)
            # Square roots are slow, so take them only if some lane may improve.
            if less(pair_floors, min_distances) & less_equal(
                costs, min_distances if tiled_rows.manhattan else multiply(min_distances, min_distances)
            ):
                distances = maximum(costs if tiled_rows.manhattan else sqrt(costs), pair_floors)
                nearer_mask = less(distances, min_distances)
                min_distances = select_by_mask(nearer_mask, distances, min_distances)
                store_vector(frontier, _DISTANCE_FIELD * slot_count + offset, min_distances)
                store_vector(
                    frontier,
                    _SOURCE_FIELD * slot_count + offset,
                    select_by_mask(
                        nearer_mask, float(newest_row), load_vector(frontier, _SOURCE_FIELD * slot_count + offset)
                    ),
                )
            if less_equal(min_distances, best_distances):
                rows = load_vector(frontier, _ROW_FIELD * slot_count + offset)
                better_mask = less(min_distances, best_distances) | (
                    equal(min_distances, best_distances) & less(rows, best_rows)
                )
                best_distances = select_by_mask(better_mask, min_distances, best_distances)
                best_rows = select_by_mask(better_mask, rows, best_rows)
        store_vector(lane_minima, 0, best_distances)
        store_vector(lane_minima, LANES, best_rows)
        height = row = np.inf
        for lane in range(LANES):
            if lane_minima[0, lane] < height or (lane_minima[0, lane] == height and lane_minima[1, lane] < row):
                height, row = lane_minima[0, lane], lane_minima[1, lane]
        slot, last_slot = slot_by_row[int(row)], remaining_count - 1
        merges.first_rows[merge_count] = frontier[_SOURCE_FIELD, slot]
        merges.second_rows[merge_count] = row
        merges.heights[merge_count] = height
        slot_by_row[int(frontier[_ROW_FIELD, last_slot])] = slot
        for j in range(tiles.shape[1]):
            tiles[slot // LANES, j, slot % LANES] = tiles[last_slot // LANES, j, last_slot % LANES]
        for field in range(len(frontier)):
            frontier[field, slot], frontier[field, last_slot] = frontier[field, last_slot], np.inf
        merge_count, work = merge_count + 1, work + remaining_count * (tiles.shape[1] + 4)
    return merge_count
