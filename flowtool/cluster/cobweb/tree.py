"""A finished concept tree: pruning, and sorting rows down it."""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.cobweb.category_utility import (
    ROW,
    ConceptScorer,
    erase_literal,
    load_parent,
    load_row,
    rank_hosts,
)
from flowtool.cluster.cobweb.compact_scoring import CompactConcepts, rank_compact_hosts, sum_squared_label_weights
from flowtool.cluster.kmeans.centroid_sums import WEIGHT_INDEX, compute_means_and_modes
from flowtool.cluster.kmeans.centroids import compute_cluster_sums
from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_kernel, disable_refcounting
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

WORK_PER_CALL = 10_000_000
_ROWS_PER_CHUNK = 2000
_MIN_CLUSTER_FRACTION = 0.02
_MIN_STATISTICS_PER_COLUMN_TO_COMPACT = 8


class ConceptTree(NamedTuple):
    """The nodes in preorder, which is Weka's numbering."""

    parents: LabelArray
    """The root's parent is -1."""
    statistics: FloatArray
    """See `category_utility`."""

    @classmethod
    def from_linked_nodes(
        cls, statistics: FloatArray, first_children: IndexArray, next_siblings: IndexArray
    ) -> ConceptTree:
        """Collect the nodes under node 0."""
        order, parents, stack = list[int](), list[int](), [(0, -1)]
        children, siblings = first_children.tolist(), next_siblings.tolist()
        while stack:
            node, parent = stack.pop()
            if node >= 0:
                stack += (siblings[node], parent), (children[node], len(order))
                order.append(node)
                parents.append(parent)
        return cls(np.array(parents, np.int32), parallel.take_rows_in_chunks(statistics, np.array(order)))

    @property
    def leaves(self) -> IndexArray:
        return np.flatnonzero(np.bincount(self.parents[1:], minlength=len(self.parents)) == 0)

    def prune(self, k: int | None) -> ConceptTree:
        """Return the top of the tree with up to `k` leaves, or with None its first level, expanding heavy nodes first.

        Children that hold a small fraction of their parent are outliers, and are dropped unless `k` needs them.
        """
        weights = self.statistics[:, 0]
        is_kept, frontier, leaf_count = np.arange(len(weights)) == 0, [0], 1
        while frontier and (leaf_count < k if k else leaf_count == 1):
            frontier.remove(node := max(frontier, key=weights.__getitem__))
            children = np.flatnonzero(self.parents == node)
            children = children[np.argsort(-weights[children], kind="stable")]
            large_count = int(np.count_nonzero(weights[children] >= _MIN_CLUSTER_FRACTION * weights[node]))
            # A single large child is kept alone and expanded, unless it is a leaf.
            is_expandable = large_count == 1 and bool((self.parents == children[0]).any())
            child_count = 1 if is_expandable else large_count if large_count > 1 else len(children)
            children = children[: min(child_count, k - leaf_count + 1) if k else child_count]
            is_kept[children] = True
            frontier += children.tolist()
            leaf_count += max(0, len(children) - 1)
        new_indices = np.append(np.cumsum(is_kept) - 1, -1).astype(np.int32)
        return ConceptTree(new_indices[self.parents[is_kept]], self.statistics[is_kept])

    def summarize_subtrees(
        self, points: Points, nodes: IndexArray, progress_callback: ProgressCallback
    ) -> tuple[FloatArray, FloatArray]:
        """Return the centroid and the weight of the rows at or below each node, given the `nodes` of the rows."""
        sums = compute_cluster_sums(points, nodes.astype(np.int32), len(self.parents), progress_callback)
        for node in range(len(sums) - 1, 0, -1):
            sums[self.parents[node]] += sums[node]
        weights = sums[:, WEIGHT_INDEX].copy()
        for node in np.flatnonzero(weights == 0).tolist():
            sums[node] = sums[self.parents[node]]
        return compute_means_and_modes(sums, points.space), weights

    def sort_rows(
        self, points: Points, scorer: ConceptScorer, stop_early: bool, progress_callback: ProgressCallback
    ) -> LabelArray:
        """Return the leaf that each row reaches by descending to the child of highest category utility.

        With `stop_early`, as in Weka, a row stays at an inner node if a new leaf would be at least as good.
        """
        values, nodes = scorer.scale_rows(points, progress_callback), np.empty(len(points), np.int32)
        first_children, next_siblings = np.full((2, len(self.parents)), -1)
        children = np.argsort(self.parents, kind="stable")[1:]
        is_first = np.diff(self.parents[children], prepend=-1) != 0
        first_children[self.parents[children[is_first]]] = children[is_first]
        next_siblings[children[:-1]] = np.where(is_first[1:], -1, children[1:])
        statistics = np.require(self.statistics, requirements=["C", "W"])
        max_children = int(np.bincount(self.parents + 1).max())
        square_sums = sum_squared_label_weights(statistics, scorer.category_counts)
        is_compact = statistics.shape[1] >= _MIN_STATISTICS_PER_COLUMN_TO_COMPACT * points.column_count
        check_cancellation = parallel.make_cancellation_only_callback(progress_callback)

        def sort_chunk(rows: slice) -> None:
            start, scorer_copy = rows.start, scorer._replace(scratch=scorer.scratch.copy())
            while start < rows.stop:
                check_cancellation()
                start += _sort_rows(
                    scorer_copy,
                    CompactConcepts.create(scorer, square_sums, max_children),
                    is_compact,
                    (statistics, first_children, next_siblings),
                    values[start : rows.stop],
                    stop_early,
                    np.empty(max_children, np.int64),
                    np.empty((2, max_children)),
                    nodes[start : rows.stop],
                )

        parallel.map_parallel(sort_chunk, parallel.split_range(len(points), _ROWS_PER_CHUNK), progress_callback)
        return nodes


@disable_refcounting
@compile_kernel
def list_children(first_children: IndexArray, next_siblings: IndexArray, node: int, out: IndexArray, count: int) -> int:
    """Append the children of `node` to `out[:count]`, and return the new count."""
    child = first_children[node]
    while child >= 0:
        out[count], child = child, next_siblings[child]
        count += 1
    return count


@disable_refcounting
@compile_kernel
def _sort_rows(
    scorer: ConceptScorer,
    compact: CompactConcepts,
    is_compact: bool,
    tree: tuple[FloatArray, IndexArray, IndexArray],
    values: FloatArray,
    stop_early: bool,
    children: IndexArray,
    scores: FloatArray,
    nodes: LabelArray,
) -> int:
    """Fill `nodes` for the rows of `values` until the work limit, and return the number of rows done."""
    statistics, first_children, next_siblings = tree
    in_place = len(values) < 0  # False, but a literal would compile `rank_hosts` again
    work = 0
    for row in range(len(values)):
        if work > WORK_PER_CALL:
            return row
        node = erase_literal(0)
        while first_children[node] >= 0:
            count = list_children(first_children, next_siblings, node, children, erase_literal(0))
            best, host_utility, leaf_utility = -1, 0.0, 0.0
            if is_compact:
                best, host_utility, leaf_utility = rank_compact_hosts(
                    compact, scorer.category_counts, statistics, values, row, node, children, count, scores
                )
            work += count * (3 * (statistics.shape[1] if best < 0 else compact.statistics.shape[1]) + count)
            if best < 0:
                load_row(scorer, values, row, 1.0, erase_literal(ROW))
                load_parent(scorer, statistics, node)
                best, _, host_utility, leaf_utility, _ = rank_hosts(
                    scorer, statistics, children, count, scores, in_place
                )
            if stop_early and not host_utility > leaf_utility:
                break
            node = children[best]
        nodes[row] = node
    return len(values)
