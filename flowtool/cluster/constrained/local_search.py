"""Local search that moves groups without violating cannot-links, to lower the cost or meet the size limits.

When a group moves to another cluster, its neighbors there move the opposite way, and so on (a Kempe chain).
"""

import numpy as np

from flowtool.cluster.constrained.constraints import CannotLinkGraph, SizeLimits
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_CHAIN_LINKS = 4000
_MOVES_PER_CALL = 5000
_MAX_SWEEPS = 4
_MAX_PAIR_MATRIX_SIZE = 1_000_000


@compile_inline
def _compute_size_limit_violation(linked_counts: IndexArray, size_limits: SizeLimits, free_count: int) -> int:
    overflow = shortfall = 0
    for count in linked_counts:
        overflow = overflow + max(count - size_limits.max_size, 0)
        shortfall = shortfall + max(size_limits.min_size - count, 0)
    return overflow + max(shortfall - free_count, 0)


@compile_kernel
def _apply_improving_kempe_moves(
    graph: CannotLinkGraph,
    costs: FloatArray,
    labels: LabelArray,
    moves: IndexArray,
    linked_counts: IndexArray,
    size_limits: SizeLimits,
    free_count: int,
    repair_sizes: bool,
) -> int:
    """Apply each of `moves` (group × K + cluster) that helps, and return how many were applied.

    A move helps if it lowers the size violation (with `repair_sizes`) or the cost (without).
    """
    group_sizes, offsets, neighbors = graph
    chain, visited_by_move, applied_count = np.empty(len(labels), np.int64), np.full(len(labels), -1), 0
    violation = _compute_size_limit_violation(linked_counts, size_limits, free_count)
    for move in moves:
        group, target = divmod(move, len(linked_counts))
        source = labels[group]
        if source == target or (repair_sizes and not violation):
            continue
        chain[0], visited_by_move[group] = group, move
        length, queue_head, link_count, size_change, cost_change = 1, 0, 0, 0, 0.0
        while queue_head < length and link_count <= _MAX_CHAIN_LINKS:
            member = chain[queue_head]
            destination = source + target - labels[member]
            cost_change += costs[member, destination] - costs[member, labels[member]]
            size_change += group_sizes[member] if destination == target else -group_sizes[member]
            for link in range(offsets[member], offsets[member + 1]):
                neighbor = neighbors[link]
                if labels[neighbor] == destination and visited_by_move[neighbor] != move:
                    chain[length], visited_by_move[neighbor], length = neighbor, move, length + 1
            queue_head, link_count = queue_head + 1, link_count + offsets[member + 1] - offsets[member]
        linked_counts[source] -= size_change
        linked_counts[target] += size_change
        if queue_head == length and (
            _compute_size_limit_violation(linked_counts, size_limits, free_count) < violation
            if repair_sizes
            else cost_change < 0
        ):
            for member in chain[:length]:
                labels[member] = source + target - labels[member]
            applied_count, violation = (
                applied_count + 1,
                _compute_size_limit_violation(linked_counts, size_limits, free_count),
            )
        else:
            linked_counts[source] += size_change
            linked_counts[target] -= size_change
    return applied_count


class LocalSearch:
    """Improves the groups' `labels` in place."""

    def __init__(
        self,
        graph: CannotLinkGraph,
        costs: FloatArray,
        labels: LabelArray,
        size_limits: SizeLimits,
        free_count: int,
        progress_callback: ProgressCallback,
    ) -> None:
        self._graph, self._costs, self._labels = graph, costs, labels
        self._size_limits, self._free_count, self._progress_callback = size_limits, free_count, progress_callback
        self._linked_counts = np.bincount(labels, graph.group_sizes, costs.shape[1]).astype(np.int64)

    def reduce_cost(self) -> None:
        """Apply moves that lower the cost, ignoring the size limits."""
        for _ in range(_MAX_SWEEPS):
            extra_costs = self._compute_move_cost_increases()
            if not self._apply_moves_cheapest_first(extra_costs, extra_costs < 0, repair_sizes=False):
                break

    def repair_sizes(self) -> bool:
        """Move groups until the size limits can be met. Return False if no move helps."""
        while self._size_limits.count_rows_outside_limits(self._linked_counts, self._free_count):
            if (
                not self._apply_moves_cheapest_first(
                    self._compute_move_cost_increases(), self._compute_size_repair_move_mask(), repair_sizes=True
                )
                and not self._apply_best_size_repair_move_pair()
            ):
                return False
        return True

    def _compute_move_cost_increases(self) -> FloatArray:
        """Return the cost increase per row of moving each group to each cluster."""
        current_costs = np.take_along_axis(self._costs, self._labels[:, None], axis=1)
        return (self._costs - current_costs) / self._graph.group_sizes[:, None]

    def _compute_size_repair_move_mask(self) -> np.ndarray:
        """Return a (groups, clusters) mask of the moves out of an oversized cluster or into an undersized one."""
        return (self._linked_counts > self._size_limits.max_size)[self._labels, None] | (
            self._linked_counts < self._size_limits.min_size
        )

    def _apply_moves_cheapest_first(self, extra_costs: FloatArray, move_mask: np.ndarray, repair_sizes: bool) -> int:
        moves = np.flatnonzero(move_mask)
        moves, applied_count = moves[np.argsort(extra_costs.reshape(-1)[moves], kind="stable")], 0
        for batch in parallel.split_range(len(moves), _MOVES_PER_CALL):
            self._progress_callback()
            applied_count += _apply_improving_kempe_moves(
                self._graph,
                self._costs,
                self._labels,
                moves[batch],
                self._linked_counts,
                self._size_limits,
                self._free_count,
                repair_sizes,
            )
        return applied_count

    def _apply_best_size_repair_move_pair(self) -> bool:
        """Apply the best pair of moves that lowers the size violation, such as three rows one way and two back.

        Only the cheapest move for each (group size, source, target) is tried. Return False if no pair helps.
        """
        self._progress_callback()
        graph, labels, k = self._graph, self._labels, len(self._linked_counts)
        is_forbidden = np.zeros(self._costs.shape, bool)
        is_forbidden[np.arange(len(labels)), labels] = True
        is_forbidden[np.repeat(np.arange(len(labels)), np.diff(graph.offsets)), labels[graph.neighbors]] = True
        extra_costs, moves = (
            self._compute_move_cost_increases() * graph.group_sizes[:, None],
            np.flatnonzero(~is_forbidden),
        )
        groups, targets = np.divmod(moves[np.argsort(extra_costs.reshape(-1)[moves], kind="stable")], k)
        _, cheapest_moves = np.unique((graph.group_sizes[groups] * k + labels[groups]) * k + targets, return_index=True)
        is_violated = (self._linked_counts > self._size_limits.max_size) | (
            self._linked_counts < self._size_limits.min_size
        )
        cheapest_moves = cheapest_moves[
            np.lexsort(
                (
                    cheapest_moves,
                    -1 * is_violated[labels[groups[cheapest_moves]]] - is_violated[targets[cheapest_moves]],
                )
            )
        ]
        groups, targets = (
            values[cheapest_moves[: int(np.sqrt(_MAX_PAIR_MATRIX_SIZE / k))]] for values in (groups, targets)
        )
        size_changes = graph.group_sizes[groups, None] * (
            np.eye(k, dtype=np.int64)[targets] - np.eye(k, dtype=np.int64)[labels[groups]]
        )
        gains = self._size_limits.count_rows_outside_limits(
            self._linked_counts, self._free_count
        ) - self._size_limits.count_rows_outside_limits(
            self._linked_counts + size_changes + size_changes[:, None], self._free_count
        )
        is_conflicting = (groups == groups[:, None]) | (graph.extract_subgraph(groups).to_adjacency().toarray() > 0) & (
            targets == targets[:, None]
        )
        is_improving = (gains > 0) & ~is_conflicting
        if not is_improving.any():
            return False
        move_costs = extra_costs[groups, targets]
        best = np.where(is_improving, (move_costs + move_costs[:, None]) / np.maximum(gains, 1), np.inf).argmin()
        for move in np.unravel_index(best, is_improving.shape):
            labels[groups[move]] = targets[move]
            self._linked_counts += size_changes[move]
        return True
