"""Size limits, must-link and cannot-link constraints, and the error raised when they cannot be satisfied.

Must-links join rows into *groups* (connected components), and cannot-links form a graph on those groups.
A *free* row is in no group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from flowtool.utils.typing import FloatArray, IndexArray

ConflictCause = Literal["joined", "large-group", "few-groups", "apart", "sizes"]
MAX_EXHAUSTIVE_ROWS = 16
"""Up to this row count, every row is put in a group, so that the exhaustive search assigns all of them."""


class SizeLimits(NamedTuple):
    """The minimum and maximum number of rows in every cluster."""

    min_size: int
    max_size: int

    def count_rows_outside_limits(self, linked_counts: IndexArray, free_count: int) -> IndexArray:
        """Return by how many rows the limits are violated, however the `free_count` free rows are assigned.

        The last axis of `linked_counts` holds the number of linked rows in each cluster.
        """
        shortfall = np.maximum(self.min_size - linked_counts, 0).sum(axis=-1)
        return np.maximum(linked_counts - self.max_size, 0).sum(axis=-1) + np.maximum(shortfall - free_count, 0)  # type: ignore[no-any-return]


class InfeasibleConstraintsError(Exception):
    """No clustering satisfies the constraints. The meaning of `rows` depends on `cause`.

    - "joined": a must-link path whose two ends have a cannot-link.
    - "large-group": a must-link group that exceeds the maximum cluster size.
    - "few-groups": one row of each group; there are fewer than K groups.
    - "apart": rows whose cannot-links require more than K clusters.
    - "sizes": one row of each group; the groups fit in K clusters, but not within the size limits.
    """

    def __init__(self, cause: ConflictCause, rows: Sequence[int] | IndexArray, is_proven: bool = True) -> None:
        """`is_proven` is False if the search exhausted its budget before proving infeasibility."""
        super().__init__(cause)
        self.cause, self.rows, self.is_proven = cause, [int(row) for row in rows], is_proven


class CannotLinkGraph(NamedTuple):
    """The cannot-links between groups, as adjacency lists in CSR form."""

    group_sizes: IndexArray
    """The number of rows in each group."""
    offsets: IndexArray
    neighbors: IndexArray
    """Group g cannot share a cluster with `neighbors[offsets[g] : offsets[g + 1]]`."""

    @classmethod
    def from_adjacency(cls, group_sizes: IndexArray, adjacency: sparse.csr_array) -> CannotLinkGraph:
        return cls(group_sizes.astype(np.int64), adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64))

    def to_adjacency(self) -> sparse.csr_array:
        return sparse.csr_array(
            (np.ones(len(self.neighbors)), self.neighbors, self.offsets), (len(self.group_sizes),) * 2
        )

    def extract_subgraph(self, groups: IndexArray) -> CannotLinkGraph:
        return CannotLinkGraph.from_adjacency(self.group_sizes[groups], self.to_adjacency()[groups][:, groups])

    def find_components(self) -> list[IndexArray]:
        """Return the group indices of each connected component."""
        _, component_labels = csgraph.connected_components(self.to_adjacency(), directed=False)
        return np.split(np.argsort(component_labels, kind="stable"), np.cumsum(np.bincount(component_labels))[:-1])


@dataclass(frozen=True, eq=False)
class LinkConstraints:
    linked_rows: IndexArray
    """The rows that are in a group, sorted by group."""
    free_rows: IndexArray
    """The rows that are in no group."""
    graph: CannotLinkGraph

    @classmethod
    def from_pairs(
        cls, row_count: int, must_links: IndexArray, cannot_links: IndexArray, k: int, size_limits: SizeLimits
    ) -> LinkConstraints:
        """Build the constraints from row index pairs of shape (n, 2).

        Raise InfeasibleConstraintsError for the conflicts that can be detected without a search.
        """
        rows = np.arange(row_count) if row_count <= MAX_EXHAUSTIVE_ROWS else np.union1d(must_links, cannot_links)
        must_links, cannot_links = np.searchsorted(rows, must_links), np.searchsorted(rows, cannot_links)
        must_adjacency = _build_adjacency(must_links, len(rows))
        group_count, group_by_row = csgraph.connected_components(must_adjacency, directed=False)
        for first, last in cannot_links[group_by_row[cannot_links[:, 0]] == group_by_row[cannot_links[:, 1]]][:1]:
            predecessors, path = csgraph.breadth_first_order(must_adjacency, last)[1], [first]
            while path[-1] != last:
                path.append(predecessors[path[-1]])
            raise InfeasibleConstraintsError("joined", rows[path])
        graph = CannotLinkGraph.from_adjacency(
            np.bincount(group_by_row), _build_adjacency(group_by_row[cannot_links].astype(np.int64), group_count)
        )
        links = cls(rows[np.argsort(group_by_row, kind="stable")], np.delete(np.arange(row_count), rows), graph)
        if graph.group_sizes.max() > size_limits.max_size:
            raise InfeasibleConstraintsError("large-group", rows[group_by_row == graph.group_sizes.argmax()])
        if group_count + len(links.free_rows) < k:
            raise InfeasibleConstraintsError("few-groups", np.append(links.first_row_per_group, links.free_rows))
        return links

    @cached_property
    def _group_offsets(self) -> IndexArray:
        return np.cumsum(self.graph.group_sizes) - self.graph.group_sizes

    @cached_property
    def first_row_per_group(self) -> IndexArray:
        """The first row of each group."""
        return self.linked_rows[self._group_offsets]

    def sum_costs_by_group(self, costs: FloatArray) -> FloatArray:
        return np.add.reduceat(costs[self.linked_rows], self._group_offsets, axis=0)


def _build_adjacency(pairs: IndexArray, node_count: int) -> sparse.csr_array:
    symmetric_pairs = np.concatenate([pairs, pairs[:, ::-1]])
    return sparse.csr_array(
        (np.ones(len(symmetric_pairs)), (symmetric_pairs[:, 0], symmetric_pairs[:, 1])), (node_count, node_count)
    )
