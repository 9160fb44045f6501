"""The assignment step of constrained K-Means: from a cost matrix to labels that satisfy all constraints."""

import math

import numpy as np

from flowtool.cluster.constrained.breakout import solve_cannot_links_by_breakout
from flowtool.cluster.constrained.constraints import (
    MAX_EXHAUSTIVE_ROWS,
    InfeasibleConstraintsError,
    LinkConstraints,
    SizeLimits,
)
from flowtool.cluster.constrained.exhaustive_search import assign_by_branch_and_bound
from flowtool.cluster.constrained.graph_coloring import find_coloring
from flowtool.cluster.constrained.local_search import LocalSearch
from flowtool.cluster.constrained.min_cost_flow import solve_min_cost_flow
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray

_EXHAUSTIVE_SEARCH_BUDGET = 2e6
_FROM_SCRATCH_ITERATIONS = 3  # while centroids move a lot, assigning from scratch can beat local repair


class ConstrainedAssigner:
    """Assigns rows to clusters under the constraints.

    Without links the labels are optimal. With links they never cost more than the previous labels.
    """

    def __init__(
        self,
        k: int,
        size_limits: SizeLimits,
        links: LinkConstraints | None,
        budget: float,
        progress_callback: ProgressCallback,
    ) -> None:
        """`budget` limits the work of the search for the first feasible labels."""
        self._k = k
        self._size_limits = size_limits
        self._links = links
        self._budget = budget
        self._progress_callback = progress_callback
        self._prices, self._free_row_prices = np.zeros((2, k))
        self._from_scratch_left = _FROM_SCRATCH_ITERATIONS if budget else 0

    def assign(self, costs: FloatArray, previous_labels: LabelArray | None) -> LabelArray:
        if self._links is None:
            return self._assign_within_size_limits(costs, np.zeros(self._k, np.int64), self._prices)
        links = self._links
        group_costs = links.sum_costs_by_group(costs)
        group_labels = self._assign_must_link_groups(
            links, costs, group_costs, None if previous_labels is None else previous_labels[links.first_row_per_group]
        )
        if group_labels is not None:
            labels = self._extend_group_labels_to_all_rows(links, costs, group_labels)
            if previous_labels is None or compute_total_cost(costs, labels) <= compute_total_cost(
                costs, previous_labels
            ):
                return labels
        assert previous_labels is not None
        return self._extend_group_labels_to_all_rows(links, costs, previous_labels[links.first_row_per_group])

    def _assign_within_size_limits(
        self, costs: FloatArray, linked_counts: np.ndarray, prices: FloatArray
    ) -> LabelArray:
        """Assign the rows of `costs` by min-cost flow, given the `linked_counts` already in each cluster."""
        min_sizes = np.maximum(self._size_limits.min_size - linked_counts, 0)
        max_sizes = self._size_limits.max_size - linked_counts
        return solve_min_cost_flow(costs, min_sizes, max_sizes, prices, self._progress_callback)

    def _extend_group_labels_to_all_rows(
        self, links: LinkConstraints, costs: FloatArray, group_labels: LabelArray
    ) -> LabelArray:
        """Return the labels of all rows: `group_labels` for the linked rows, and optimal ones for the free rows."""
        labels = np.empty(len(costs), np.int32)
        labels[links.linked_rows] = group_labels.repeat(links.graph.group_sizes)
        linked_counts = np.bincount(labels[links.linked_rows], minlength=self._k)
        labels[links.free_rows] = self._assign_within_size_limits(
            costs[links.free_rows], linked_counts, self._free_row_prices
        )
        return labels

    def _assign_must_link_groups(
        self, links: LinkConstraints, costs: FloatArray, group_costs: FloatArray, previous_labels: LabelArray | None
    ) -> LabelArray | None:
        """Return a cluster for each group, such that the free rows can satisfy the size limits.

        Return None if there is no alternative to `previous_labels`.
        """
        graph, free_count, progress_callback = links.graph, len(links.free_rows), self._progress_callback
        if len(costs) <= MAX_EXHAUSTIVE_ROWS and previous_labels is not None:
            return assign_by_branch_and_bound(
                graph,
                group_costs,
                self._size_limits,
                0,
                _EXHAUSTIVE_SEARCH_BUDGET,
                progress_callback,
                incumbent=previous_labels,
            ).labels
        if self._size_limits != (1, len(costs)):
            # Get the cluster prices from a relaxation in which groups may split and cannot-links are ignored.
            relaxed_costs = costs.copy()
            relaxed_costs[links.linked_rows] = (group_costs / graph.group_sizes[:, None]).repeat(
                graph.group_sizes, axis=0
            )
            self._assign_within_size_limits(relaxed_costs, np.zeros(self._k, np.int64), self._prices)
        priced_costs = group_costs + graph.group_sizes[:, None] * self._prices
        group_labels = self._solve_cannot_links(links, priced_costs, previous_labels)
        local_search = LocalSearch(graph, priced_costs, group_labels, self._size_limits, free_count, progress_callback)
        local_search.reduce_cost()
        if local_search.repair_sizes():
            return group_labels
        return self._search_feasible_group_labels(links, priced_costs) if previous_labels is None else None

    def _solve_cannot_links(
        self, links: LinkConstraints, costs: FloatArray, previous_labels: LabelArray | None
    ) -> LabelArray:
        """Return a cluster for each group that satisfies the cannot-links, ignoring the size limits."""
        graph, self._from_scratch_left = links.graph, self._from_scratch_left - 1
        max_sweeps = int(np.clip(self._budget / 10 / (costs.size + len(graph.neighbors)), 200, 5000))
        if previous_labels is None:
            new_labels = solve_cannot_links_by_breakout(graph, costs, max_sweeps, self._progress_callback)
            return (
                find_coloring(links, costs, self._budget, self._progress_callback) if new_labels is None else new_labels
            )
        new_labels = (
            solve_cannot_links_by_breakout(graph, costs, 200, self._progress_callback)
            if self._from_scratch_left >= 0
            else None
        )
        return (
            new_labels
            if new_labels is not None
            and compute_total_cost(costs, new_labels) < compute_total_cost(costs, previous_labels)
            else previous_labels.copy()
        )

    def _search_feasible_group_labels(self, links: LinkConstraints, costs: FloatArray) -> LabelArray:
        """Search exhaustively for group labels that satisfy all constraints, or raise InfeasibleConstraintsError."""
        graph, free_count = links.graph, len(links.free_rows)
        # If all group sizes share a divisor, so do all cluster sizes.
        divisor = 1 if free_count else math.gcd(*graph.group_sizes.tolist())
        row_count = len(links.linked_rows) + free_count
        size_limits = SizeLimits(
            -(-self._size_limits.min_size // divisor) * divisor, self._size_limits.max_size // divisor * divisor
        )
        if not self._k * size_limits.min_size <= row_count <= self._k * size_limits.max_size:
            raise InfeasibleConstraintsError("sizes", links.first_row_per_group)
        result = assign_by_branch_and_bound(
            graph, costs, size_limits, free_count, self._budget, self._progress_callback
        )
        if result.labels is None:
            raise InfeasibleConstraintsError("sizes", links.first_row_per_group, result.is_complete)
        return result.labels


def compute_total_cost(costs: FloatArray, labels: LabelArray) -> float:
    return float(costs.reshape(-1)[np.arange(0, costs.size, costs.shape[1]) + labels].sum())
