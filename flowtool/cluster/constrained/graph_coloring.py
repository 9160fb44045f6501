"""Graph coloring: a first cluster for each group that satisfies all cannot-links, or the conflicting rows."""

import numpy as np

from flowtool.cluster.constrained.constraints import (
    CannotLinkGraph,
    InfeasibleConstraintsError,
    LinkConstraints,
    SizeLimits,
)
from flowtool.cluster.constrained.exhaustive_search import SearchResult, assign_by_branch_and_bound
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_SHRINK_TRIALS = 200
_SHRINK_TRIAL_BUDGET = 5e6


@compile_kernel
def _peel_groups_outside_k_core(graph: CannotLinkGraph, k: int, degrees: IndexArray, order: IndexArray) -> int:
    """Repeatedly remove groups of degree below `k`, and append them to `order`. Return their count.

    Each listed group has fewer than `k` neighbors after those before it are removed. The rest are the k-core.
    """
    peeled_count = 0
    for group in range(len(degrees)):
        if degrees[group] < k:
            order[peeled_count], peeled_count = group, peeled_count + 1
    queue_head = 0
    while queue_head < peeled_count:
        for neighbor in graph.neighbors[graph.offsets[order[queue_head]] : graph.offsets[order[queue_head] + 1]]:
            degrees[neighbor] -= 1
            if degrees[neighbor] == k - 1:
                order[peeled_count], peeled_count = neighbor, peeled_count + 1
        queue_head += 1
    return peeled_count


@compile_kernel
def _assign_peeled_groups(graph: CannotLinkGraph, costs: FloatArray, order: IndexArray, labels: LabelArray) -> None:
    """Give each group, in reverse `order`, the cheapest cluster that none of its neighbors uses."""
    blocked_for_group = np.full(costs.shape[1], -1)
    for group in order[::-1]:
        for neighbor in graph.neighbors[graph.offsets[group] : graph.offsets[group + 1]]:
            if labels[neighbor] >= 0:
                blocked_for_group[labels[neighbor]] = group
        for cluster in range(costs.shape[1]):
            if blocked_for_group[cluster] != group and (
                labels[group] < 0 or costs[group, cluster] < costs[group, labels[group]]
            ):
                labels[group] = cluster


def _split_into_peeled_and_k_core(graph: CannotLinkGraph, k: int) -> tuple[IndexArray, IndexArray]:
    """Return the groups outside the k-core, in removal order, and the groups of the k-core."""
    order = np.empty(len(graph.group_sizes), np.int64)
    peeled = order[: _peel_groups_outside_k_core(graph, k, np.diff(graph.offsets), order)]
    return peeled, np.delete(np.arange(len(order)), peeled)


def _search_coloring(
    graph: CannotLinkGraph, costs: FloatArray, budget: float, progress_callback: ProgressCallback
) -> SearchResult:
    # Ignore the group sizes, so that the group of highest degree is assigned first.
    return assign_by_branch_and_bound(
        graph._replace(group_sizes=np.ones_like(graph.group_sizes)),
        costs,
        SizeLimits(0, len(costs)),
        0,
        budget,
        progress_callback,
    )


def find_coloring(
    links: LinkConstraints, costs: FloatArray, budget: float, progress_callback: ProgressCallback
) -> LabelArray:
    """Return a cluster for each group that satisfies all cannot-links, or raise InfeasibleConstraintsError."""
    graph, labels = links.graph, np.full(len(costs), -1, np.int32)
    peeled, core_groups = _split_into_peeled_and_k_core(graph, costs.shape[1])
    if len(core_groups):
        core_graph = graph.extract_subgraph(core_groups)
        for component in core_graph.find_components():
            result = _search_coloring(
                core_graph.extract_subgraph(component), costs[core_groups[component]], budget, progress_callback
            )
            if result.labels is None:
                conflicting_groups = (
                    _shrink_uncolorable_group_set(graph, core_groups[component], costs, progress_callback)
                    if result.is_complete
                    else core_groups[component]
                )
                raise InfeasibleConstraintsError(
                    "apart", links.first_row_per_group[conflicting_groups], result.is_complete
                )
            labels[core_groups[component]] = result.labels
    _assign_peeled_groups(graph, costs, peeled, labels)
    return labels


def _shrink_uncolorable_group_set(
    graph: CannotLinkGraph, groups: IndexArray, costs: FloatArray, progress_callback: ProgressCallback
) -> IndexArray:
    """Reduce the uncolorable `groups` to a smaller conflict, by removing chunks of decreasing size."""
    chunk_size, trial_count = len(groups), 0
    while chunk_size > 1:
        chunk_size, start = (min(chunk_size, len(groups)) + 1) // 2, 0
        while start < len(groups) and (trial_count := trial_count + 1) <= _MAX_SHRINK_TRIALS:
            remaining = np.delete(groups, slice(start, start + chunk_size))
            remaining = remaining[_split_into_peeled_and_k_core(graph.extract_subgraph(remaining), costs.shape[1])[1]]
            result = (
                _search_coloring(
                    graph.extract_subgraph(remaining), costs[remaining], _SHRINK_TRIAL_BUDGET, progress_callback
                )
                if len(remaining)
                else None
            )
            if result and result.labels is None and result.is_complete:
                groups, start = remaining, int(np.searchsorted(remaining, groups[start]))
            else:
                start += chunk_size
    return groups
