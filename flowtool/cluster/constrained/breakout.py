"""The breakout method (Morris 1993), which satisfies many cannot-links at low cost.

Each group takes its cheapest cluster, penalties included, and the penalty of a link grows while it is
violated. The group with the least to lose therefore moves, and a bad choice does not propagate as it does
in a backtracking search.
"""

import numpy as np

from flowtool.cluster.constrained.constraints import CannotLinkGraph
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray

_INITIAL_PENALTY, _PENALTY_INCREMENT = 0.05, 0.05  # relative to a group's mean extra cost in other clusters
_WORK_PER_CALL = 10_000_000


@compile_kernel
def _run_sweeps_until_feasible(
    graph: CannotLinkGraph,
    costs: FloatArray,
    labels: LabelArray,
    penalties: FloatArray,
    increment: float,
    sweep_count: int,
) -> bool:
    """Update `labels` and `penalties` for up to `sweep_count` sweeps. Return True once no link is violated."""
    _, offsets, neighbors = graph
    penalized_costs = np.empty(costs.shape[1])
    for _ in range(sweep_count):
        for group in range(len(labels)):
            for cluster in range(len(penalized_costs)):
                penalized_costs[cluster] = costs[group, cluster]
            for link in range(offsets[group], offsets[group + 1]):
                penalized_costs[labels[neighbors[link]]] += penalties[link]
            for cluster in range(len(penalized_costs)):
                labels[group] = cluster if penalized_costs[cluster] < penalized_costs[labels[group]] else labels[group]
        is_feasible = True
        for group in range(len(labels)):
            for link in range(offsets[group], offsets[group + 1]):
                is_violated = labels[neighbors[link]] == labels[group]
                penalties[link] += increment * is_violated
                is_feasible &= not is_violated
        if is_feasible:
            return True
    return False


def solve_cannot_links_by_breakout(
    graph: CannotLinkGraph, costs: FloatArray, max_sweeps: int, progress_callback: ProgressCallback
) -> LabelArray | None:
    """Return a cluster for each group, or None if cannot-links are still violated after `max_sweeps`."""
    extra_costs = costs - costs.min(axis=1, keepdims=True)
    extra_costs /= extra_costs.mean() or 1
    labels: LabelArray = extra_costs.argmin(axis=1).astype(np.int32)
    penalties = np.full(len(graph.neighbors), _INITIAL_PENALTY)
    sweeps_per_call = min(20, _WORK_PER_CALL // (costs.size + len(penalties)) + 1)
    for sweeps_done in range(0, max_sweeps, sweeps_per_call):
        progress_callback()
        # The increment grows, so that the penalties eventually outweigh any cost.
        if _run_sweeps_until_feasible(
            graph, extra_costs, labels, penalties, _PENALTY_INCREMENT * (1 + sweeps_done / 50), sweeps_per_call
        ):
            return labels
    return None
