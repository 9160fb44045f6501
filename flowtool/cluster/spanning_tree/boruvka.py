"""Borůvka's minimum spanning forest algorithm on a k-d tree: each round joins components to their nearest."""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.neighbors.kd_tree import KdTree
from flowtool.cluster.neighbors.queries import FieldValues, build_query_spec, run_queries
from flowtool.cluster.neighbors.query_state import COST_FLOOR, COST_LIMIT, GROUP, TAG
from flowtool.cluster.neighbors.traversal import K_NEAREST_QUERY, QueryBatch
from flowtool.cluster.spanning_tree.merges import Merges, find_root
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_MAX_CACHED_NEIGHBORS = 8
_QUERY_STRIDES = 1024, 32, 1
"""A round queries every n-th row for each stride n. Early results bound the later queries of a component."""


class _NeighborCache(NamedTuple):
    """The neighbors that each row has found in other components, which may since have merged with its own."""

    neighbor_rows: IndexArray
    """A few row indices per row, or -1."""
    costs: FloatArray
    lower_bounds: FloatArray
    """A lower bound on the cost to any row of another component that is not in `neighbor_rows`."""


class BoruvkaForest:
    """A minimum spanning forest. An edge costs at least the floor of both its rows, and at most `max_cost`."""

    def __init__(self, tree: KdTree, cost_floors: FloatArray, max_cost: float = np.inf) -> None:
        row_count, column_count = tree.values.shape
        self._tree, self._cost_floors, self._exclusive_limit = tree, cost_floors, np.nextafter(max_cost, np.inf)
        self._merges, self._merge_count = Merges.allocate(row_count), 0
        # Queries are slower with more columns, so cache more neighbors for later rounds.
        cache_size = min(column_count, _MAX_CACHED_NEIGHBORS) if max_cost == np.inf else 1
        self._cache = _NeighborCache(
            np.full((row_count, cache_size), -1), np.empty((row_count, cache_size)), cost_floors.copy()
        )
        self.components = np.arange(row_count)
        """For each row, the lowest row index in its component."""

    @property
    def merges(self) -> Merges:
        """The edges found so far. Their heights are costs, not distances."""
        return self._merges.take(slice(self._merge_count))

    def grow(self, progress_callback: ProgressCallback, message: str) -> None:
        """Run rounds until a single component is left or no edge is within the limit."""
        row_count, previous_count = len(self.components), -1
        while previous_count < self._merge_count < row_count - 1:
            previous_count = self._merge_count
            self._run_round(progress_callback, message)

    def _run_round(self, progress_callback: ProgressCallback, message: str) -> None:
        tree = self._tree
        components = self.components
        cache = self._cache
        cache_size = self._cache.neighbor_rows.shape[1]
        spec = build_query_spec(
            tree, K_NEAREST_QUERY, {COST_FLOOR: self._cost_floors, GROUP: components}, cache_size, cache_size
        )
        progress_callback()
        # Skip the largest component: it needs the most queries, and the others will find it.
        rows = tree.order[(components != np.bincount(components).argmax())[tree.order]]
        best_edges = Merges(
            np.full(len(components), -1), np.empty_like(components), np.full(len(components), self._exclusive_limit)
        )

        def store_results(batch_rows: IndexArray, batch: QueryBatch) -> None:
            cache.neighbor_rows[batch_rows], cache.costs[batch_rows] = batch.neighbor_rows, batch.neighbor_costs
            cache.lower_bounds[batch_rows] = batch.fields[COST_LIMIT]

        for stride in _QUERY_STRIDES:
            progress_callback()
            rows = rows[: _update_best_edges_and_filter_rows(rows, components, cache, best_edges)]
            fields: FieldValues = {
                COST_FLOOR: cache.lower_bounds,
                GROUP: components,
                COST_LIMIT: best_edges.heights[components],
                TAG: -np.inf,
            }
            run_queries(
                tree,
                spec,
                tree.values,
                rows[::stride],
                fields,
                store_results,
                progress_callback,
                message if stride == 1 else "",
                cache_size,
            )
        _update_best_edges_and_filter_rows(rows, components, cache, best_edges)
        progress_callback()
        self._merge_count = _merge_components(
            components, best_edges.take(np.flatnonzero(best_edges.first_rows >= 0)), self._merges, self._merge_count
        )


@compile_kernel
def _update_best_edges_and_filter_rows(
    rows: IndexArray, components: IndexArray, cache: _NeighborCache, best_edges: Merges
) -> int:
    """Update each component's best edge from `cache`.

    Move the `rows` that may still have a better edge to the front, and return their count.
    """
    for row in rows:
        component = components[row]
        for index in range(cache.neighbor_rows.shape[1]):
            neighbor, cost = cache.neighbor_rows[row, index], cache.costs[row, index]
            if neighbor >= 0 and cost < best_edges.heights[component] and components[neighbor] != component:
                best_edges.first_rows[component] = row
                best_edges.second_rows[component] = neighbor
                best_edges.heights[component] = cost
    unresolved_count = 0
    for row in rows:
        rows[unresolved_count] = row
        unresolved_count += cache.lower_bounds[row] < best_edges.heights[components[row]]
    return unresolved_count


@compile_kernel
def _merge_components(components: IndexArray, edges: Merges, merges: Merges, merge_count: int) -> int:
    """Append `edges` to `merges` and return the new count. Skip an edge that closes a cycle of equal costs."""
    for edge in range(len(edges.first_rows)):
        first, second = edges.first_rows[edge], edges.second_rows[edge]
        first_root, second_root = find_root(components, first), find_root(components, second)
        if first_root != second_root:
            components[max(first_root, second_root)] = min(first_root, second_root)
            merges.first_rows[merge_count] = first
            merges.second_rows[merge_count] = second
            merges.heights[merge_count] = edges.heights[edge]
            merge_count += 1
    for row in range(len(components)):
        components[row] = components[components[row]]
    return merge_count
