"""The search kernels of `nearest_neighbors`.

A batch of queries traverses the tree together, so each tile of rows is read from memory once for all of them. The cost
|x|² + |q|² − 2 x·q is bounded from both sides in float32, and only the rows that may be among the nearest are measured
in float64. Numbers are centered on the scaled value of a missing one, so a query skips the columns that it lacks.
"""

import math
from typing import NamedTuple

import numpy as np

from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import count_trailing_zeros
from flowtool.jit.simd_float32 import (
    FLOAT32_LANES,
    add_cost_where_unequal,
    add_product,
    broadcast_scalar,
    load_vector,
    mask_not_positive,
    select_if_less,
    store_vector,
)
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray, Mask

TILE_SIZE = 4 * FLOAT32_LANES
MAX_DEPTH = 60
START, STOP, FIRST_CHILD = range(3)
"""The fields of a node."""

_BATCH_SIZE = 64
_CENTER = 0.5
"""The scaled mean. No value is farther from it than from a missing value by Weka's rule."""
_MAX_MAGNITUDE = 1e15
"""Clipping to this keeps squares finite in float32, and can only reduce distances."""
_NEGLIGIBLE_OFFSET = 1e-9


class SearchTree(NamedTuple):
    """A `NeighborIndex` after scaling."""

    nodes: IndexArray
    lows: FloatArray
    """[node, column]"""
    highs: FloatArray
    values: FloatArray
    """[row, column]"""
    tiles: Float32Array
    """[tile, column, lane]: the result of `fill_tiles`."""
    tolerances: Float32Array
    """Each row's part of the most by which a cost exceeds its lower bound, or infinity if that is unknown."""
    is_nominal: Mask
    targets: FloatArray
    weights: FloatArray
    class_count: int


class _Neighbors(NamedTuple):
    """The nearest rows so far, for each query of a batch."""

    costs: FloatArray
    """[query, rank], ascending. An unused rank has an infinite cost and the row -1."""
    rows: IndexArray
    ties: FloatArray
    """[query, output]: the weights of other rows at the last cost, by class or times their target; then their sum."""


class _Candidates(NamedTuple):
    """The rows that are not yet measured in float64, for each query of a batch."""

    rows: IndexArray
    """[query, index]"""
    lower_bounds: Float32Array
    counts: IndexArray
    upper_bounds: Float32Array
    """[query, index]: zeros, then the k least upper bounds so far, ascending. The last is the query's limit."""
    scratch: Float32Array


class _Terms(NamedTuple):
    """The terms of the lower bound, for each query of a batch."""

    columns: IndexArray
    """[query, term]. Numeric columns fill it from the start, and nominal columns from the end."""
    operands: Float32Array
    """[query, term]: a number's factor, or a label code."""
    numeric_counts: IndexArray
    nominal_starts: IndexArray
    constants: FloatArray
    tolerances: FloatArray
    """The query's part, as in `SearchTree.tolerances`."""


@compile_inline
def _compute_relative_error(column_count: int) -> float:
    return (column_count + 8) * 2.0**-22


@compile_inline
def _center_value(value: float) -> float:
    return min(max(value - _CENTER, -_MAX_MAGNITUDE), _MAX_MAGNITUDE) if value == value else 0.0


@compile_kernel
def fill_tiles(values: FloatArray, is_nominal: Mask, tiles: Float32Array, tolerances: Float32Array) -> None:
    """Store the scaled `values` with centered numbers, and as a last column their squared norm less its error."""
    column_count = len(is_nominal)
    for row in range(len(values)):
        tile, lane, norm, is_bounded = row // TILE_SIZE, row % TILE_SIZE, 0.0, True
        for column in range(column_count):
            value = values[row, column] if is_nominal[column] else _center_value(values[row, column])
            tiles[tile, column, lane] = value
            norm += 0.0 if is_nominal[column] else value * value
            is_bounded &= is_nominal[column] | (abs(values[row, column]) < _MAX_MAGNITUDE / 2)
        tiles[tile, column_count, lane] = norm * (1 - _compute_relative_error(column_count))
        tolerances[row] = 3 * norm * _compute_relative_error(column_count) if is_bounded else np.inf


@compile_inline
def _compute_box_cost(value: float, low: float, high: float, is_nominal: bool) -> float:
    """Return a lower bound of one column's cost. Summed in the order of `_compute_cost`, it holds after rounding."""
    below, above = low - value, value - high
    gap = (below if below > 0 else 0.0) + (above if above > 0 else 0.0)
    return (gap if gap < 1 else 1.0) if is_nominal else gap * gap


@compile_kernel
def find_first_leaves(tree: SearchTree, queries: FloatArray, leaves: IndexArray) -> None:
    """Fill `leaves` with the node that each query reaches by always taking the nearer child."""
    for query in range(len(queries)):
        node = 0
        while tree.nodes[node, FIRST_CHILD]:
            node, difference = tree.nodes[node, FIRST_CHILD], 0.0
            for column in range(queries.shape[1]):
                value, is_nominal = queries[query, column], tree.is_nominal[column]
                difference += _compute_box_cost(value, tree.lows[node, column], tree.highs[node, column], is_nominal)
                low, high = tree.lows[node + 1, column], tree.highs[node + 1, column]
                difference -= _compute_box_cost(value, low, high, is_nominal)
            node += difference > 0
        leaves[query] = node


@disable_refcounting
@compile_inline
def _compute_cost(tree: SearchTree, row: int, queries: FloatArray, query: int) -> float:
    """Return the squared distance from a query to `row`, in Weka's order of arithmetic."""
    cost = 0.0
    for column in range(queries.shape[1]):
        value, other = queries[query, column], tree.values[row, column]
        gap = value - other
        if tree.is_nominal[column]:
            gap = 0.0 if gap == 0 else 1.0
        elif math.isnan(gap):
            known = other if math.isnan(value) else value
            gap = 1.0 if math.isnan(known) else max(known, 1 - known)
        cost += gap * gap
    return cost


@disable_refcounting
@compile_inline
def _list_terms(is_nominal: Mask, queries: FloatArray, query: int, terms: _Terms) -> None:
    column_count, error = len(is_nominal), _compute_relative_error(len(is_nominal))
    numeric_count, nominal_start, constant, margin = 0, column_count, 0.0, _NEGLIGIBLE_OFFSET * column_count
    is_bounded = True
    for column in range(column_count):
        value = queries[query, column]
        offset = _center_value(value)
        if is_nominal[column]:
            constant, margin = constant + (value != value), margin + error
            if value == value:
                nominal_start -= 1
                terms.columns[query, nominal_start], terms.operands[query, nominal_start] = column, value
            continue
        is_bounded &= abs(value) < _MAX_MAGNITUDE / 2
        if abs(offset) > _NEGLIGIBLE_OFFSET:
            terms.columns[query, numeric_count], terms.operands[query, numeric_count] = column, -2 * offset
            numeric_count += 1
            constant, margin = constant + offset * offset, margin + offset * offset * error
    terms.numeric_counts[query], terms.nominal_starts[query] = numeric_count, nominal_start
    terms.constants[query], terms.tolerances[query] = constant - margin, 3 * margin if is_bounded else np.inf


@disable_refcounting
@compile_inline
def _fill_lower_bounds(
    tiles: Float32Array, tile: int, terms: _Terms, query: int, limit: float, bounds: Float32Array
) -> bool:
    """Return whether the lower bound of any row of `tile` is within `limit`. If so, store all in `bounds`."""
    column_count, lanes, one = terms.columns.shape[1], FLOAT32_LANES, broadcast_scalar(np.float32(1))
    tile_start = tile * (column_count + 1) * TILE_SIZE
    index = tile_start + column_count * TILE_SIZE
    base = broadcast_scalar(np.float32(terms.constants[query]))
    a = add_product(base, load_vector(tiles, index), one)
    b = add_product(base, load_vector(tiles, index + lanes), one)
    c = add_product(base, load_vector(tiles, index + 2 * lanes), one)
    d = add_product(base, load_vector(tiles, index + 3 * lanes), one)
    for term in range(np.uint64(terms.numeric_counts[query])):
        index, factor = (
            tile_start + terms.columns[query, term] * TILE_SIZE,
            broadcast_scalar(terms.operands[query, term]),
        )
        a = add_product(a, load_vector(tiles, index), factor)
        b = add_product(b, load_vector(tiles, index + lanes), factor)
        c = add_product(c, load_vector(tiles, index + 2 * lanes), factor)
        d = add_product(d, load_vector(tiles, index + 3 * lanes), factor)
    for term in range(np.uint64(terms.nominal_starts[query]), np.uint64(column_count)):
        index, code = tile_start + terms.columns[query, term] * TILE_SIZE, broadcast_scalar(terms.operands[query, term])
        a = add_cost_where_unequal(a, load_vector(tiles, index), code, one)
        b = add_cost_where_unequal(b, load_vector(tiles, index + lanes), code, one)
        c = add_cost_where_unequal(c, load_vector(tiles, index + 2 * lanes), code, one)
        d = add_cost_where_unequal(d, load_vector(tiles, index + 3 * lanes), code, one)
    least = select_if_less(a, b, a, b), select_if_less(c, d, c, d)
    minimum = select_if_less(least[0], least[1], least[0], least[1])
    if not mask_not_positive(add_product(broadcast_scalar(np.float32(-limit)), minimum, one)):
        return False
    store_vector(bounds, 0, a)
    store_vector(bounds, lanes, b)
    store_vector(bounds, 2 * lanes, c)
    store_vector(bounds, 3 * lanes, d)
    return True


@disable_refcounting
@compile_inline
def _add_weight(tree: SearchTree, row: int, factor: float, sums: FloatArray, query: int) -> None:
    """Add the weight of `row`, times `factor`, to `sums`, which has the layout of `_Neighbors.ties`."""
    weight = tree.weights[row] * factor
    if tree.class_count:
        sums[query, int(tree.targets[row])] += weight
    else:
        sums[query, 0] += weight * tree.targets[row]
    sums[query, -1] += weight


@disable_refcounting
@compile_inline
def _insert_neighbor(tree: SearchTree, row: int, cost: float, neighbors: _Neighbors, query: int) -> None:
    """Insert `row`, whose `cost` is at most the last one. Equal costs are ordered by row."""
    costs, rows, ties = neighbors
    rank = costs.shape[1] - 1
    last_cost, last_row = costs[query, rank], rows[query, rank]
    if cost == last_cost and last_row >= 0:
        _add_weight(tree, row, 1.0, ties, query)
        return
    while rank and (
        costs[query, rank - 1] > cost
        or (costs[query, rank - 1] == cost and np.uint64(rows[query, rank - 1]) > np.uint64(row))
    ):
        costs[query, rank], rows[query, rank] = costs[query, rank - 1], rows[query, rank - 1]
        rank -= 1
    costs[query, rank], rows[query, rank] = cost, row
    if costs[query, -1] == last_cost and last_row >= 0:
        _add_weight(tree, last_row, 1.0, ties, query)
    elif ties[query, -1]:
        for output in range(ties.shape[1]):
            ties[query, output] = 0.0


@disable_refcounting
@compile_inline
def _measure_candidates(
    tree: SearchTree, queries: FloatArray, query: int, candidates: _Candidates, neighbors: _Neighbors, kept_count: int
) -> None:
    """Drop the candidates beyond the limit. If more than `kept_count` remain, move them to `neighbors`."""
    count, limit = 0, candidates.upper_bounds[query, -1]
    rows, lower_bounds = candidates.rows[query], candidates.lower_bounds[query]
    for index in range(candidates.counts[query]):
        rows[np.uint64(count)], lower_bounds[np.uint64(count)] = rows[index], lower_bounds[index]
        count += lower_bounds[index] <= limit
    candidates.counts[query] = count if count <= kept_count else 0
    for index in range(count - candidates.counts[query]):
        cost = _compute_cost(tree, rows[index], queries, query)
        if cost <= neighbors.costs[query, -1]:
            _insert_neighbor(tree, rows[index], cost, neighbors, query)


@disable_refcounting
@compile_inline
def _add_candidate(row: int, lower_bound: float, upper_bound: float, candidates: _Candidates, query: int) -> None:
    index = np.uint64(candidates.counts[query])
    candidates.rows[query, index], candidates.lower_bounds[query, index] = row, lower_bound
    candidates.counts[query] += 1
    # An insertion without branches, from the last vector to the first.
    bounds = candidates.upper_bounds[query]
    bound = broadcast_scalar(np.float32(upper_bound * (1 + 2.0**-22) + 1e-37))
    for start in range(len(bounds) - FLOAT32_LANES, 0, -FLOAT32_LANES):
        current, previous = load_vector(bounds, start), load_vector(bounds, start - 1)
        lower = select_if_less(bound, current, bound, current)
        store_vector(bounds, start, select_if_less(previous, lower, lower, previous))


@disable_refcounting
@compile_inline
def _scan_leaf(
    tree: SearchTree,
    leaf: int,
    queries: FloatArray,
    query_mask: int,
    terms: _Terms,
    candidates: _Candidates,
    neighbors: _Neighbors,
) -> None:
    start, stop, capacity = tree.nodes[leaf, START], tree.nodes[leaf, STOP], candidates.rows.shape[1]
    bounds, one = candidates.scratch, broadcast_scalar(np.float32(1))
    for tile in range(start // TILE_SIZE, (stop - 1) // TILE_SIZE + 1):
        remaining_mask = query_mask
        while remaining_mask:
            query, remaining_mask = count_trailing_zeros(remaining_mask), remaining_mask & (remaining_mask - 1)
            if not _fill_lower_bounds(tree.tiles, tile, terms, query, candidates.upper_bounds[query, -1], bounds):
                continue
            for offset in range(0, TILE_SIZE, FLOAT32_LANES):
                negated_limit = broadcast_scalar(-candidates.upper_bounds[query, -1])
                lane_mask = mask_not_positive(add_product(negated_limit, load_vector(bounds, offset), one))
                while lane_mask:
                    lane, lane_mask = offset + count_trailing_zeros(lane_mask), lane_mask & (lane_mask - 1)
                    row = tile * TILE_SIZE + lane
                    if not start <= row < stop:
                        continue
                    lower_bound: float = np.float64(bounds[lane])
                    upper_bound = lower_bound + tree.tolerances[row] + terms.tolerances[query]
                    if upper_bound == np.inf:
                        upper_bound = _compute_cost(tree, row, queries, query)
                        if upper_bound > candidates.upper_bounds[query, -1]:
                            continue
                        lower_bound = upper_bound * (1 - 2.0**-22)
                    _add_candidate(row, lower_bound, upper_bound, candidates, query)
                    if candidates.counts[query] == capacity:
                        _measure_candidates(tree, queries, query, candidates, neighbors, capacity // 2)


@disable_refcounting
@compile_inline
def _count_votes(tree: SearchTree, neighbors: _Neighbors, query: int, weighting: int, votes: FloatArray) -> None:
    """Fill `votes[query]`. The rows at the last cost vote as one sum, since the order of the search splits them."""
    costs, rows, ties = neighbors
    for output in range(votes.shape[1]):
        votes[query, output] = 1 / len(tree.targets) if tree.class_count else 0.0
    votes[query, -1] *= tree.class_count
    factor = 1.0
    for rank in range(costs.shape[1]):
        distance = math.sqrt(costs[query, rank] / len(tree.is_nominal))
        factor = max(1.0 if weighting == 0 else 1 / (distance + 0.001) if weighting == 1 else 1 - distance, 1e-12)
        if costs[query, rank] < costs[query, -1]:
            _add_weight(tree, rows[query, rank], factor, votes, query)
        else:
            _add_weight(tree, rows[query, rank], 1.0, ties, query)
    total = votes[query, -1] + factor * ties[query, -1]
    for output in range(votes.shape[1] - 1):
        votes[query, output] = (votes[query, output] + factor * ties[query, output]) / (total if total > 0 else 1.0)


@compile_kernel
def fill_votes(
    tree: SearchTree,
    all_queries: FloatArray,
    first_leaves: IndexArray,
    k: int,
    weighting: int,
    all_votes: FloatArray,
    cancellation_flag: IndexArray,
) -> None:
    """Fill `all_votes` [query, output], which has one spare column. It is fastest if adjacent queries are similar.

    Each query scans its item of `first_leaves` before the traversal, so that it starts with a limit.
    """
    size, column_count = _BATCH_SIZE, all_queries.shape[1]
    neighbors = _Neighbors(np.empty((size, k)), np.empty((size, k), np.int64), np.empty((size, all_votes.shape[1])))
    terms = _Terms(
        np.empty((size, column_count), np.int64),
        np.empty((size, column_count), np.float32),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size),
        np.empty(size),
    )
    capacity, bound_count = 4 * k + TILE_SIZE, 1 + k + -k % FLOAT32_LANES
    candidates = _Candidates(
        np.empty((size, capacity), np.int64),
        np.empty((size, capacity), np.float32),
        np.empty(size, np.int64),
        np.empty((size, bound_count), np.float32),
        np.empty(TILE_SIZE, np.float32),
    )
    query_columns = np.empty((column_count, size))
    # An item is a node and the mask of its queries. Their lower bounds are in `stack_costs`.
    stack, stack_costs = np.empty((MAX_DEPTH + size + 2, 2), np.int64), np.empty((MAX_DEPTH + size + 2, size))
    for first in range(0, len(all_queries), size):
        queries, leaves = all_queries[first : first + size], first_leaves[first : first + size]
        stack[0, 0], stack[0, 1], stack_size = 0, 0, 1
        for query in range(len(queries)):
            _list_terms(tree.is_nominal, queries, query, terms)
            for column in range(column_count):
                query_columns[column, query] = queries[query, column]
            for rank in range(k):
                neighbors.costs[query, rank], neighbors.rows[query, rank] = np.inf, -1
            for output in range(all_votes.shape[1]):
                neighbors.ties[query, output] = 0.0
            for index in range(bound_count):
                candidates.upper_bounds[query, index] = 0.0 if index < bound_count - k else np.inf
            candidates.counts[query] = 0
            stack[0, 1] |= 1 << query
            stack[stack_size, 0], stack[stack_size, 1] = leaves[query], 1 << query
            stack_costs[0, query] = stack_costs[stack_size, query] = 0.0
            stack_size += 1
        has_left_first_leaves = False
        while stack_size and not cancellation_flag[0]:
            stack_size -= 1
            node, query_mask = stack[stack_size, 0], 0
            has_left_first_leaves |= stack_size == 0
            for query in range(len(queries)):
                is_scanned = has_left_first_leaves & (leaves[query] == node)
                is_near = stack_costs[stack_size, query] <= candidates.upper_bounds[query, -1]
                query_mask |= (is_near > is_scanned) << query
            query_mask &= stack[stack_size, 1]
            child = tree.nodes[node, FIRST_CHILD]
            if query_mask and not child:
                _scan_leaf(tree, node, queries, query_mask, terms, candidates, neighbors)
            elif query_mask:
                _push_children(tree, child, query_columns, len(queries), query_mask, stack, stack_costs, stack_size)
                stack_size += 2
        for query in range(0 if cancellation_flag[0] else len(queries)):
            _measure_candidates(tree, queries, query, candidates, neighbors, 0)
            _count_votes(tree, neighbors, query, weighting, all_votes[first : first + size])


@disable_refcounting
@compile_inline
def _push_children(
    tree: SearchTree,
    child: int,
    query_columns: FloatArray,
    query_count: int,
    query_mask: int,
    stack: IndexArray,
    stack_costs: FloatArray,
    stack_size: int,
) -> None:
    """Store `child` and its sibling from `stack_size`. The one that is nearer to most queries goes on top."""
    for side in range(2):
        costs = stack_costs[stack_size + side]
        for query in range(query_count):
            costs[query] = 0.0
        for column in range(len(query_columns)):
            low, high, values = tree.lows[child + side, column], tree.highs[child + side, column], query_columns[column]
            is_nominal = tree.is_nominal[column]
            for query in range(query_count):
                costs[query] += _compute_box_cost(values[query], low, high, is_nominal)
    lower, upper, preference = stack_costs[stack_size], stack_costs[stack_size + 1], 0
    for query in range(query_count):
        preference += (query_mask >> query & 1) * (int(lower[query] < upper[query]) - int(lower[query] > upper[query]))
    is_swapped = preference > 0
    for query in range(query_count if is_swapped else 0):
        lower[query], upper[query] = upper[query], lower[query]
    stack[stack_size, 0], stack[stack_size, 1] = child + is_swapped, query_mask
    stack[stack_size + 1, 0], stack[stack_size + 1, 1] = child + 1 - is_swapped, query_mask
