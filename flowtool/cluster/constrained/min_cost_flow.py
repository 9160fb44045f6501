"""Optimal assignment of rows to clusters under size limits, as a minimum-cost flow (Bradley et al. 2000).

Each cluster has a price (dual variable). Invariant: every row is in the cluster that minimizes cost plus
price. Rows are pushed along shortest paths from overfull clusters to those with capacity, which updates the
prices (successive shortest paths). The graph has one node per cluster, and one for the slack between the
limits. Reusing the previous iteration's prices leaves few rows to push.
"""

from typing import NamedTuple

import numpy as np

from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_SLOTS_PER_LEAF = 16
_WORK_PER_CALL = 60_000_000


class _TournamentTrees(NamedTuple):
    """One tournament tree per cluster over its row slots, giving the cheapest row to move to each other cluster."""

    leaf_offsets: IndexArray
    """Each cluster's first leaf. Its nodes start at twice this offset, with the root at relative index 1."""
    slot_rows: IndexArray
    """The row in each slot, or -1."""
    move_costs: FloatArray
    """The lowest cost of a move below each node, of shape (nodes, target clusters)."""
    best_slots: LabelArray
    """The slot that attains each entry of `move_costs`."""


@compile_kernel
def _assign_by_min_cost_plus_price(costs: FloatArray, prices: FloatArray, labels: LabelArray) -> None:
    for row in range(len(costs)):
        best_cluster, min_cost = 0, costs[row, 0] + prices[0]
        for cluster in range(1, costs.shape[1]):
            cost = costs[row, cluster] + prices[cluster]
            best_cluster, min_cost = (cluster, cost) if cost < min_cost else (best_cluster, min_cost)
        labels[row] = best_cluster


@compile_kernel
def _update_tournament_tree(trees: _TournamentTrees, costs: FloatArray, cluster: int, slot: int) -> None:
    """Recompute the nodes of `cluster` from `slot` up to the root, or all of them if `slot` is -1."""
    leaf_offsets, slot_rows, move_costs, best_slots = trees
    first_leaf, leaf_count, k = leaf_offsets[cluster], leaf_offsets[cluster + 1] - leaf_offsets[cluster], costs.shape[1]
    node = 2 * leaf_count - 1 if slot < 0 else leaf_count + slot // _SLOTS_PER_LEAF - first_leaf
    while node:
        index = np.uint64(2 * first_leaf + node)
        if node < leaf_count:
            left, right = np.uint64(2 * first_leaf + 2 * node), np.uint64(2 * first_leaf + 2 * node + 1)
            for target in range(k):
                child = right if move_costs[right, target] < move_costs[left, target] else left
                move_costs[index, target] = move_costs[child, target]
                best_slots[index, target] = best_slots[child, target]
        else:
            for target in range(k):
                move_costs[index, target] = np.inf
            for leaf_slot in range(
                (first_leaf + node - leaf_count) * _SLOTS_PER_LEAF,
                (first_leaf + node - leaf_count + 1) * _SLOTS_PER_LEAF,
            ):
                if slot_rows[leaf_slot] >= 0:
                    row = np.uint64(slot_rows[leaf_slot])
                    current_cost = costs[row, cluster]
                    for target in range(k):
                        move_cost, best_cost = costs[row, target] - current_cost, move_costs[index, target]
                        best_slots[index, target] = leaf_slot if move_cost < best_cost else best_slots[index, target]
                        move_costs[index, target] = move_cost if move_cost < best_cost else best_cost
        node = node - 1 if slot < 0 else node // 2


@compile_inline
def _get_residual_edge_cost(
    trees: _TournamentTrees, quotas: IndexArray, min_sizes: IndexArray, max_sizes: IndexArray, source: int, target: int
) -> float:
    """Return the cost of the residual edge from `source` to `target`. Node k is the slack node."""
    k = len(quotas)
    if source == k:
        return 0.0 if quotas[target] > min_sizes[target] else np.inf
    if target == k:
        return 0.0 if quotas[source] < max_sizes[source] else np.inf
    return float(trees.move_costs[2 * trees.leaf_offsets[source] + 1, target])


@compile_kernel
def _augment_along_shortest_paths(
    costs: FloatArray,
    labels: LabelArray,
    trees: _TournamentTrees,
    quotas: IndexArray,
    surplus: IndexArray,
    min_sizes: IndexArray,
    max_sizes: IndexArray,
    prices: FloatArray,
) -> None:
    """Augment along shortest paths until no surplus is left, a cluster has no free slot, or the work limit."""
    k, leaf_offsets, slot_rows = len(quotas), trees.leaf_offsets, trees.slot_rows
    free_slots, free_counts = np.empty(len(slot_rows), np.int64), np.zeros(k, np.int64)
    for slot in range(len(slot_rows)):
        slot_rows[slot] = -1
    for row in range(len(labels)):
        slot_rows[leaf_offsets[labels[row]] * _SLOTS_PER_LEAF + free_counts[labels[row]]] = row
        free_counts[labels[row]] += 1
    for cluster in range(k):
        start, used_count = leaf_offsets[cluster] * _SLOTS_PER_LEAF, free_counts[cluster]
        free_counts[cluster] = leaf_offsets[cluster + 1] * _SLOTS_PER_LEAF - start - used_count
        for i in range(free_counts[cluster]):
            free_slots[start + i] = start + used_count + i
        _update_tournament_tree(trees, costs, cluster, -1)
    distances, predecessors, settled = np.empty(k + 1), np.empty(k + 1, np.int64), np.empty(k + 1, np.bool_)
    work, has_free_slots = 0, True
    while has_free_slots and work < _WORK_PER_CALL:
        for node in range(k + 1):
            distances[node], predecessors[node], settled[node] = 0.0 if surplus[node] > 0 else np.inf, -1, False
        while True:  # Dijkstra from all surplus nodes to the nearest deficit
            end, min_distance = -1, np.inf
            for node in range(k + 1):
                if not settled[node] and distances[node] < min_distance:
                    end, min_distance = node, distances[node]
            if end < 0:
                return
            if surplus[end] < 0:
                break
            settled[end], work = True, work + 4 * k
            for node in range(k + 1):
                if not settled[node]:
                    new_distance = min_distance + max(
                        0.0,
                        _get_residual_edge_cost(trees, quotas, min_sizes, max_sizes, end, node)
                        + prices[node]
                        - prices[end],
                    )
                    if new_distance < distances[node]:
                        distances[node], predecessors[node] = new_distance, end
        for node in range(k + 1):
            prices[node] += min_distance - min(distances[node], min_distance)
        surplus[end] += 1
        while predecessors[end] >= 0:
            source = predecessors[end]
            if source == k:
                quotas[end] -= 1
            elif end == k:
                quotas[source] += 1
            else:
                # widen to int64, like the other slots
                slot = trees.best_slots[2 * leaf_offsets[source] + 1, end] + 0
                free_counts[end] -= 1
                new_slot = free_slots[leaf_offsets[end] * _SLOTS_PER_LEAF + free_counts[end]]
                free_slots[leaf_offsets[source] * _SLOTS_PER_LEAF + free_counts[source]] = slot
                free_counts[source] += 1
                labels[slot_rows[slot]], slot_rows[new_slot], slot_rows[slot] = end, slot_rows[slot], -1
                _update_tournament_tree(trees, costs, source, slot)
                _update_tournament_tree(trees, costs, end, new_slot)
                work, has_free_slots = work + 100 * (k + 4), has_free_slots and free_counts[end] > 0
            end = source
        surplus[end] -= 1


def solve_min_cost_flow(
    costs: FloatArray,
    min_sizes: IndexArray,
    max_sizes: IndexArray,
    prices: FloatArray,
    progress_callback: ProgressCallback,
) -> LabelArray:
    """Return the cheapest labels for `costs[row, cluster]` within the size limits, which must be feasible.

    `prices` is the warm start, and is updated in place.
    """
    row_count, k = costs.shape
    labels = np.empty(row_count, np.int32)
    _assign_by_min_cost_plus_price(costs, prices, labels)
    sizes = np.bincount(labels, minlength=k)
    # Complementary slackness: a price is positive only at the maximum size, and negative only at the minimum.
    quotas = np.where(prices > 0, max_sizes, np.where(prices < 0, min_sizes, np.clip(sizes, min_sizes, max_sizes)))
    surplus, all_prices = np.append(sizes - quotas, quotas.sum() - row_count), np.append(prices, 0.0)
    while surplus.any():
        progress_callback()
        slot_counts = quotas + surplus[:k] + min(int(surplus[surplus > 0].sum()), row_count // k)
        leaf_offsets = np.append(0, np.cumsum(slot_counts // _SLOTS_PER_LEAF + 1))
        tree_shape = 2 * leaf_offsets[-1], k
        trees = _TournamentTrees(
            leaf_offsets,
            np.empty(leaf_offsets[-1] * _SLOTS_PER_LEAF, np.int64),
            np.empty(tree_shape),
            np.zeros(tree_shape, np.int32),
        )
        previous_imbalance = int(np.abs(surplus).sum())
        _augment_along_shortest_paths(costs, labels, trees, quotas, surplus, min_sizes, max_sizes, all_prices)
        assert np.abs(surplus).sum() < previous_imbalance  # otherwise the limits are infeasible
    prices[:] = np.clip(
        all_prices[:k] - all_prices[k],
        np.where(quotas > min_sizes, 0, -np.inf),
        np.where(quotas < max_sizes, 0, np.inf),
    )
    return labels
