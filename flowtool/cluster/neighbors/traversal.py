"""The tree traversal that all queries share.

Up to 32 queries traverse together as a *packet*, one per SIMD lane. One bounding-box test serves all of them,
and a leaf is still in cache for the next query. If the boxes prune nothing, this degrades to a blocked
all-pairs computation.
"""

from typing import Any, NamedTuple

import numpy as np

from flowtool.cluster.neighbors.kd_tree import KdTree, compute_box_cost_lower_bounds
from flowtool.cluster.neighbors.lower_bounds import fill_lower_bounds, list_nonzero_columns, load_query_lane
from flowtool.cluster.neighbors.query_state import (
    CANDIDATE_COUNT,
    COST_FLOOR,
    COST_LIMIT,
    GROUP,
    TAG,
    TOTAL_WEIGHT,
    TRIM_GROWTH_FACTOR,
    TRIMMED_COUNT,
    accumulate_weight_until_target,
    append_candidates,
    compute_below_limit_mask,
    find_leaf_rows_below_limit,
    trim_candidates,
    update_nearest,
)
from flowtool.cluster.neighbors.tiles import WORK_PER_CALL, can_use_euclidean_fast_path, compute_tile_costs
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import count_set_bits, count_trailing_zeros
from flowtool.jit.simd_float32 import FLOAT32_LANES
from flowtool.jit.simd_float64 import (
    LANES,
    broadcast_scalar,
    equal,
    less,
    less_equal,
    load_float32_vector,
    load_vector,
    maximum,
    store_vector,
)
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray

NEAREST_QUERY, RADIUS_WEIGHT_QUERY, K_NEAREST_QUERY = range(3)
"""Query types: the nearest row's cost and tag, the weight within a radius, or the cost that covers a weight."""

_STACK_CAPACITY = 1024
_MIN_LANES_FOR_LOWER_BOUNDS = 8
_MIN_COLUMNS_FOR_LOWER_BOUNDS = 6


class QuerySpec(NamedTuple):
    """The type and parameters of a query, with the fields of the tree's rows."""

    query_type: int
    slot_fields: FloatArray
    """The fields of the tree's rows, of shape (fields, slots)."""
    node_fields: FloatArray
    """For each node, the minimum COST_FLOOR and TAG, and the GROUP if all its rows share one."""
    target_weight: float
    """The total neighbor weight at which a query is satisfied."""
    buffer_capacity: int
    """The number of candidates that a K_NEAREST_QUERY can hold; see `compute_buffer_capacity`."""


class QueryBatch(NamedTuple):
    values: FloatArray
    """The scaled query rows."""
    float32_rows: Float32Array
    fields: FloatArray
    """The query state, of shape (fields, rows). It holds the results after the traversal."""
    neighbor_rows: IndexArray
    neighbor_costs: FloatArray
    """`neighbor_rows` and `neighbor_costs` receive a K_NEAREST_QUERY's final candidates, if they have columns."""


@disable_refcounting
@compile_inline
def _load_queries_into_packet(
    tree: KdTree,
    queries: QueryBatch,
    first: int,
    count: int,
    packet: FloatArray,
    packet_box: FloatArray,
    float32_packet: Float32Array,
) -> int:
    """Copy `count` queries from `first` into the packets. Return the mask of lanes that can use the fast path."""
    fast_path_mask = 0
    for lane in range(count):
        fast_path_mask |= can_use_euclidean_fast_path(tree.tiled_rows, queries.values, first + lane) << lane
        load_query_lane(tree.bound_encoder, queries.float32_rows, first + lane, float32_packet, lane)
        for j in range(len(packet)):
            packet[j, lane] = value = queries.values[first + lane, j]
            # Once a bound is NaN, it stays so.
            packet_box[0, j] = value if lane == 0 or value != value or value < packet_box[0, j] else packet_box[0, j]
            packet_box[1, j] = value if lane == 0 or value > packet_box[1, j] else packet_box[1, j]
    return fast_path_mask


@disable_refcounting
@compile_inline
def _push_children(
    child: int,
    left: Any,
    right: Any,
    lane_mask: int,
    unbounded_mask: int,
    stack: IndexArray,
    bounds: FloatArray,
    stack_size: int,
) -> int:
    """Push both children on the stack, so that the one nearer to most lanes is visited first.

    `left` and `right` are their lower bounds. A lane in `unbounded_mask` has reached no leaf yet and so has no limit.
    It always visits its own nearer child first, since it could prune nothing in the other.
    """
    right_first = 2 * count_set_bits(lane_mask & less(right, left)) > count_set_bits(lane_mask)
    near, far = (right, left) if right_first else (left, right)
    deferred_mask = lane_mask & unbounded_mask & less(far, near)
    for side, mask, bound in (
        (right_first, deferred_mask, near),
        (not right_first, lane_mask, far),
        (right_first, lane_mask & ~deferred_mask, near),
    ):
        stack[stack_size, 0], stack[stack_size, 1] = child + side, mask
        store_vector(bounds, stack_size * LANES, bound)
        stack_size += mask != 0
    return stack_size


@compile_kernel
def traverse_tree(tree: KdTree, spec: QuerySpec, queries: QueryBatch, done: int, packet_size: int) -> int:
    """Answer the `queries` from index `done` on, `packet_size` at a time.

    Return the number of completed queries. The kernel returns early after WORK_PER_CALL, for cancellation.
    """
    query_type, slot_fields, node_fields, target_weight, capacity = spec
    column_count, work = queries.values.shape[1], 0
    packet, state, costs = np.zeros((column_count, LANES)), np.zeros((len(queries.fields), LANES)), np.empty(LANES)
    float32_packet, lower_bounds = np.zeros((column_count + 1, LANES), np.float32), np.empty(LANES, np.float32)
    packet_box, box_columns = np.empty((2, column_count)), np.empty(column_count, np.int64)
    nonzero_columns = np.empty((LANES // FLOAT32_LANES, column_count + 1), np.int64)
    stack, bounds = np.empty((_STACK_CAPACITY, 2), np.int64), np.empty((_STACK_CAPACITY, LANES))
    candidate_slots, candidate_costs = np.empty(packet_size * capacity, np.int64), np.empty(packet_size * capacity)
    while done < len(queries.values) and work < WORK_PER_CALL:
        count = min(packet_size, len(queries.values) - done)
        fast_path_mask = _load_queries_into_packet(tree, queries, done, count, packet, packet_box, float32_packet)
        list_nonzero_columns(tree.bound_encoder, float32_packet, nonzero_columns)
        unbounded_mask = (1 << count) - 1
        use_fast_path = fast_path_mask == unbounded_mask
        for field in range(len(state)):
            for lane in range(count):
                state[field, lane] = queries.fields[field, done + lane]
        stack[0, 0], stack[0, 1], stack_size = 0, unbounded_mask, 1
        store_vector(bounds, 0, broadcast_scalar(0.0))
        while stack_size:
            stack_size -= 1
            node, lane_mask = stack[stack_size, 0], stack[stack_size, 1]
            min_costs = maximum(
                maximum(load_vector(bounds, stack_size * LANES), node_fields[COST_FLOOR, node]),
                load_vector(state, COST_FLOOR * LANES),
            )
            lane_mask &= compute_below_limit_mask(
                min_costs,
                node_fields[TAG, node],
                load_vector(state, COST_LIMIT * LANES),
                load_vector(state, TAG * LANES),
            )
            lane_mask &= ~equal(load_vector(state, GROUP * LANES), node_fields[GROUP, node])
            if not lane_mask:
                continue
            work += (4 + count_set_bits(lane_mask)) * LANES * (column_count + 4)
            child = tree.children[node]
            if child > 0:
                left = compute_box_cost_lower_bounds(tree, child, packet, packet_box, use_fast_path, box_columns)
                right = compute_box_cost_lower_bounds(tree, child + 1, packet, packet_box, use_fast_path, box_columns)
                stack_size = _push_children(child, left, right, lane_mask, unbounded_mask, stack, bounds, stack_size)
                continue
            leaf = ~child
            first_slot, leaf_size = leaf * LANES, tree.leaf_sizes[leaf]
            if (
                column_count >= _MIN_COLUMNS_FOR_LOWER_BOUNDS
                and count_set_bits(lane_mask & ~unbounded_mask) >= _MIN_LANES_FOR_LOWER_BOUNDS
            ):
                fill_lower_bounds(
                    tree.bound_encoder,
                    float32_packet,
                    nonzero_columns,
                    tree.float32_rows,
                    first_slot,
                    first_slot + leaf_size,
                    lower_bounds,
                )
                lane_mask &= less_equal(load_float32_vector(lower_bounds), load_vector(state, COST_LIMIT * LANES))
            unbounded_mask &= ~lane_mask
            while lane_mask:
                lane, lane_mask = count_trailing_zeros(lane_mask), lane_mask & (lane_mask - 1)
                leaf_costs = compute_tile_costs(
                    tree.tiled_rows, leaf, queries.values, done + lane, fast_path_mask >> lane & 1
                )
                hit_mask = (
                    find_leaf_rows_below_limit(slot_fields, first_slot, leaf_costs, state, lane, costs)
                    & (1 << leaf_size) - 1
                )
                if query_type == NEAREST_QUERY:
                    update_nearest(slot_fields, first_slot, costs, hit_mask, state, lane)
                elif query_type == RADIUS_WEIGHT_QUERY:
                    accumulate_weight_until_target(slot_fields, first_slot, hit_mask, state, lane, target_weight)
                elif hit_mask:
                    append_candidates(
                        slot_fields,
                        first_slot,
                        costs,
                        hit_mask,
                        state,
                        lane,
                        candidate_slots,
                        candidate_costs,
                        lane * capacity,
                    )
                    if (
                        state[TOTAL_WEIGHT, lane] >= target_weight
                        and state[CANDIDATE_COUNT, lane] >= TRIM_GROWTH_FACTOR * state[TRIMMED_COUNT, lane]
                    ):
                        trim_candidates(
                            slot_fields, candidate_costs, candidate_slots, lane * capacity, state, lane, target_weight
                        )
                    work += 200 * count_set_bits(hit_mask)
        for lane in range(count):
            if state[TOTAL_WEIGHT, lane] >= target_weight and state[CANDIDATE_COUNT, lane] > state[TRIMMED_COUNT, lane]:
                trim_candidates(
                    slot_fields, candidate_costs, candidate_slots, lane * capacity, state, lane, target_weight
                )
            for index in range(min(queries.neighbor_rows.shape[1], int(state[CANDIDATE_COUNT, lane]))):
                queries.neighbor_rows[done + lane, index] = tree.slot_rows[candidate_slots[lane * capacity + index]]
                queries.neighbor_costs[done + lane, index] = candidate_costs[lane * capacity + index]
            for field in range(len(state)):
                queries.fields[field, done + lane] = state[field, lane]
        done += count
    return done
