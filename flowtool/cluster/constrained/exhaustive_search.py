"""Branch-and-bound search that assigns the groups to clusters, or proves that no assignment exists.

It always branches on the group with the fewest allowed clusters (DSATUR, Brélaz 1979), cheapest cluster
first. The problem includes graph coloring and bin packing, so the search has a budget, counted in
operations rather than time.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.constrained.constraints import CannotLinkGraph, SizeLimits
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_WORK_PER_CALL = 20_000_000


class SearchResult(NamedTuple):
    labels: LabelArray | None
    is_complete: bool
    """Whether the search ended within its budget."""


class _SearchState(NamedTuple):
    labels: LabelArray
    neighbor_counts: IndexArray
    """The number of each group's neighbors in each cluster, of shape (groups, clusters)."""
    priorities: IndexArray
    linked_counts: IndexArray
    branch_groups: IndexArray
    """The group assigned at each depth. `tried` and `partial_costs` are also indexed by depth."""
    tried: IndexArray
    partial_costs: FloatArray
    best_labels: LabelArray
    best_cost: FloatArray
    """A one-element array with the upper bound on the cost."""


@compile_kernel
def _run_search_steps(
    graph: CannotLinkGraph,
    costs: FloatArray,
    size_limits: SizeLimits,
    free_count: int,
    stop_at_first: bool,
    state: _SearchState,
    depth: int,
    step_count: int,
) -> int:
    """Run `step_count` steps of depth-first search. Return the depth to resume from, or -1 when finished."""
    labels, neighbor_counts, priorities, linked_counts, branch_groups, tried, partial_costs, best_labels, best_cost = (
        state
    )
    group_count, k = costs.shape
    row_count = free_count
    for group in range(group_count):
        row_count += graph.group_sizes[group]
    for _ in range(step_count):
        if branch_groups[depth] < 0:
            next_group, max_priority = 0, -1
            for group in range(group_count):
                if labels[group] < 0 and priorities[group] > max_priority:
                    next_group, max_priority = group, priorities[group]
            branch_groups[depth] = next_group
            for cluster in range(k):
                tried[depth, cluster] = 0
        group, new_cluster = branch_groups[depth], -1
        size, old_cluster = graph.group_sizes[group], labels[group] + 0
        for cluster in range(k):
            allowed = (
                not tried[depth, cluster]
                and not neighbor_counts[group, cluster]
                and linked_counts[cluster] + size <= size_limits.max_size
            )
            if allowed and (new_cluster < 0 or costs[group, cluster] < costs[group, new_cluster]):
                new_cluster = cluster
        for cluster, change in ((old_cluster, -1), (new_cluster, 1)):
            if cluster >= 0:
                linked_counts[cluster] += change * size
                for neighbor in graph.neighbors[graph.offsets[group] : graph.offsets[group + 1]]:
                    neighbor_counts[neighbor, cluster] += change
                    if neighbor_counts[neighbor, cluster] == max(change, 0):
                        priorities[neighbor] += change * group_count
        labels[group] = new_cluster
        if new_cluster < 0:
            branch_groups[depth], depth = -1, depth - 1
            if depth < 0:
                break
            continue
        tried[depth, new_cluster], partial_costs[depth + 1] = 1, partial_costs[depth] + costs[group, new_cluster]
        shortfall, undersized_count, unassigned_count = 0, 0, row_count
        for cluster in range(k):
            # Symmetry breaking: if cost does not matter, all empty clusters are equivalent.
            tried[depth, cluster] |= stop_at_first and linked_counts[new_cluster] == size and not linked_counts[cluster]
            shortfall += max(size_limits.min_size - linked_counts[cluster], 0)
            undersized_count += linked_counts[cluster] < size_limits.min_size
            unassigned_count -= linked_counts[cluster]
        if (
            shortfall > unassigned_count
            or undersized_count > free_count + group_count - 1 - depth
            or partial_costs[depth + 1] >= best_cost[0]
        ):
            continue
        if depth < group_count - 1:
            depth += 1
            continue
        best_cost[0] = partial_costs[group_count]
        for group in range(group_count):
            best_labels[group] = labels[group]
        if stop_at_first:
            return -1
    return depth


def assign_by_branch_and_bound(
    graph: CannotLinkGraph,
    costs: FloatArray,
    size_limits: SizeLimits,
    free_count: int,
    budget: float,
    progress_callback: ProgressCallback,
    incumbent: LabelArray | None = None,
) -> SearchResult:
    """Find the first feasible assignment or, given an `incumbent`, the cheapest one that costs less than it."""
    group_count, k = costs.shape
    costs = costs - costs.min(axis=1, keepdims=True)
    priorities = np.argsort(np.lexsort((np.diff(graph.offsets), graph.group_sizes)))  # no ties: a permutation
    unassigned = np.full(group_count, -1, np.int32)
    neighbor_counts, tried = np.zeros((2, group_count, k), np.int64)
    best_cost = np.array([np.inf if incumbent is None else costs[np.arange(group_count), incumbent].sum()])
    linked_counts, branch_groups = np.zeros(k, np.int64), np.full(group_count, -1)
    state = _SearchState(
        unassigned,
        neighbor_counts,
        priorities,
        linked_counts,
        branch_groups,
        tried,
        np.zeros(group_count + 1),
        unassigned.copy(),
        best_cost,
    )
    step_work = group_count + 10 * k + 4 * len(graph.neighbors) // group_count + 20
    depth, steps_left = 0, int(budget / step_work) + 2 * group_count
    while depth >= 0 and steps_left > 0:
        progress_callback()
        step_count = min(steps_left, _WORK_PER_CALL // step_work + 1)
        depth = _run_search_steps(graph, costs, size_limits, free_count, incumbent is None, state, depth, step_count)
        steps_left = steps_left - step_count
    return SearchResult(state.best_labels if state.best_labels[0] >= 0 else None, depth < 0)
