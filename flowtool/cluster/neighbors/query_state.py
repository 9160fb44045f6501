"""The per-row state of a tree query, and the updates that a query makes at each leaf."""

from typing import Any

import numpy as np

from flowtool.cluster.neighbors.kd_tree_build import advance_rng, partition_by_key
from flowtool.jit.decorators import compile_inline
from flowtool.jit.intrinsics import count_trailing_zeros
from flowtool.jit.simd_float64 import LANES, equal, less, less_equal, load_vector, maximum, store_vector
from flowtool.utils.typing import FloatArray, IndexArray

COST_FLOOR, TAG, GROUP, ROW_WEIGHT = range(4)
"""Indices of a tree row's fields.

The cost of a pair is at least the COST_FLOOR of both rows, and the lower TAG wins a tie. Rows with the same
GROUP ignore each other; NaN means no group.
"""
COST_LIMIT, TOTAL_WEIGHT, CANDIDATE_COUNT, TRIMMED_COUNT = range(3, 7)
"""Indices of a query's fields, which follow COST_FLOOR, TAG and GROUP.

A row must beat (COST_LIMIT, TAG), which tighten as the query proceeds. TOTAL_WEIGHT is the weight found so
far, CANDIDATE_COUNT the number of buffered slots, and TRIMMED_COUNT that number after the last trim.
"""

TRIM_GROWTH_FACTOR = 1.5
"""A query trims its candidates once their count has grown by this factor."""


def compute_buffer_capacity(max_neighbors: int) -> int:
    """Return the candidate buffer size for a query that needs at most `max_neighbors` rows."""
    return int(TRIM_GROWTH_FACTOR * max_neighbors) + LANES


@compile_inline
def compute_below_limit_mask(costs: Any, tags: Any, limits: Any, limit_tags: Any) -> int:
    """Return the mask of the lanes where (cost, tag) is lexicographically below (limit, limit tag)."""
    return less(costs, limits) | (equal(costs, limits) & less(tags, limit_tags))  # type: ignore[no-any-return]


@compile_inline
def find_leaf_rows_below_limit(
    slot_fields: FloatArray, first_slot: int, leaf_costs: Any, state: FloatArray, lane: int, costs: FloatArray
) -> int:
    """Return the mask of a leaf's rows that beat the limit of `lane`. `costs` receives their floored costs."""
    if not less_equal(leaf_costs, state[COST_LIMIT, lane]):
        return 0
    floors = load_vector(slot_fields, COST_FLOOR * slot_fields.shape[1] + first_slot)
    tags = load_vector(slot_fields, TAG * slot_fields.shape[1] + first_slot)
    leaf_costs = maximum(maximum(leaf_costs, floors), state[COST_FLOOR, lane])
    store_vector(costs, 0, leaf_costs)
    same_group_mask = equal(load_vector(slot_fields, GROUP * slot_fields.shape[1] + first_slot), state[GROUP, lane])
    return compute_below_limit_mask(leaf_costs, tags, state[COST_LIMIT, lane], state[TAG, lane]) & ~same_group_mask  # type: ignore[no-any-return]


@compile_inline
def update_nearest(
    slot_fields: FloatArray, first_slot: int, costs: FloatArray, hit_mask: int, state: FloatArray, lane: int
) -> None:
    """Lower the COST_LIMIT and TAG of `lane` to those of the nearest row in `hit_mask`."""
    while hit_mask:
        hit, hit_mask = count_trailing_zeros(hit_mask), hit_mask & (hit_mask - 1)
        cost, tag = costs[hit], slot_fields[TAG, first_slot + hit]
        if cost < state[COST_LIMIT, lane] or (cost == state[COST_LIMIT, lane] and tag < state[TAG, lane]):
            state[COST_LIMIT, lane], state[TAG, lane] = cost, tag


@compile_inline
def accumulate_weight_until_target(
    slot_fields: FloatArray, first_slot: int, hit_mask: int, state: FloatArray, lane: int, target_weight: float
) -> None:
    """Add the weight of the rows in `hit_mask`. At `target_weight`, end the query with a negative limit."""
    total_weight = state[TOTAL_WEIGHT, lane]
    while hit_mask:
        total_weight = total_weight + slot_fields[ROW_WEIGHT, first_slot + count_trailing_zeros(hit_mask)]
        hit_mask = hit_mask & (hit_mask - 1)
    state[TOTAL_WEIGHT, lane] = total_weight
    if total_weight >= target_weight:
        state[COST_LIMIT, lane] = -1.0


@compile_inline
def append_candidates(
    slot_fields: FloatArray,
    first_slot: int,
    costs: FloatArray,
    hit_mask: int,
    state: FloatArray,
    lane: int,
    candidate_slots: IndexArray,
    candidate_costs: FloatArray,
    start: int,
) -> None:
    """Append the rows in `hit_mask` to the candidate buffer of `lane`, which begins at `start`."""
    end, total_weight = start + int(state[CANDIDATE_COUNT, lane]), state[TOTAL_WEIGHT, lane]
    while hit_mask:
        hit, hit_mask = count_trailing_zeros(hit_mask), hit_mask & (hit_mask - 1)
        candidate_slots[end], candidate_costs[end] = first_slot + hit, costs[hit]
        end, total_weight = end + 1, total_weight + slot_fields[ROW_WEIGHT, first_slot + hit]
    state[CANDIDATE_COUNT, lane], state[TOTAL_WEIGHT, lane] = end - start, total_weight


@compile_inline
def trim_candidates(
    slot_fields: FloatArray,
    candidate_costs: FloatArray,
    candidate_slots: IndexArray,
    start: int,
    state: FloatArray,
    lane: int,
    target_weight: float,
) -> None:
    """Keep only the nearest candidates of `lane` whose weights reach `target_weight` (weighted quickselect).

    The buffer begins at `start`. COST_LIMIT becomes the cost of the farthest candidate kept.
    """
    first, last, total_weight, rng_state = start, start + int(state[CANDIDATE_COUNT, lane]), 0.0, 1
    while first < last and total_weight < target_weight:
        rng_state = advance_rng(rng_state)
        pivot, nearer_weight = candidate_costs[first + (rng_state * (last - first) >> 31)], total_weight
        equal_start = partition_by_key(candidate_slots, candidate_costs, first, last, pivot)
        for index in range(np.uint64(first), np.uint64(equal_start)):
            nearer_weight += slot_fields[ROW_WEIGHT, np.uint64(candidate_slots[index])]
        if nearer_weight >= target_weight:
            last = equal_start
            continue
        first, total_weight, state[COST_LIMIT, lane] = equal_start, nearer_weight, pivot
        farther_start = partition_by_key(candidate_slots, candidate_costs, first, last, np.nextafter(pivot, np.inf))
        while first < farther_start and total_weight < target_weight:
            first, total_weight = first + 1, total_weight + slot_fields[ROW_WEIGHT, candidate_slots[first]]
    state[CANDIDATE_COUNT, lane] = state[TRIMMED_COUNT, lane] = first - start
