"""Minimum spanning tree construction, by Prim's or Borůvka's algorithm depending on the table's size."""

import numpy as np

from flowtool.cluster.neighbors.kd_tree import KdTree, build_kd_tree
from flowtool.cluster.neighbors.tiles import convert_costs_to_distances
from flowtool.cluster.points import Space
from flowtool.cluster.spanning_tree.boruvka import BoruvkaForest
from flowtool.cluster.spanning_tree.merges import Merges, find_root
from flowtool.cluster.spanning_tree.prim import run_prim
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

MAX_PRIM_WORK = 6e9


def should_use_prim(values: FloatArray) -> bool:
    row_count, column_count = values.shape
    return bool(row_count**2 * (column_count + 4) <= MAX_PRIM_WORK)


def build_spanning_tree(
    values: FloatArray, space: Space, cost_floors: FloatArray, progress_callback: ProgressCallback, message: str
) -> Merges:
    """Return the minimum spanning tree of the scaled `values`, sorted by distance.

    No edge costs less than the entry in `cost_floors` of either of its rows.
    """
    if should_use_prim(values):
        return run_prim(values, space, cost_floors, False, progress_callback, message).sort_by_height()
    return run_boruvka(
        build_kd_tree(values, space, False, progress_callback), space, cost_floors, progress_callback, message
    )


def run_boruvka(
    tree: KdTree, space: Space, cost_floors: FloatArray, progress_callback: ProgressCallback, message: str
) -> Merges:
    """Return the minimum spanning tree, sorted by distance.

    Components that meet at the same distance attach to the largest of them, in order of decreasing size. Any
    other order would create intermediate components that exist at no distance but look like clusters.
    """
    forest = BoruvkaForest(tree, cost_floors)
    forest.grow(progress_callback, message)
    merges = forest.merges._replace(heights=convert_costs_to_distances(forest.merges.heights, space)).sort_by_height()
    progress_callback()
    _attach_tied_merges_to_largest(
        merges,
        np.arange(len(cost_floors)),
        np.ones(len(cost_floors), np.int64),
        added_sizes := np.empty_like(merges.first_rows),
    )
    progress_callback()
    height_ranks = np.cumsum(np.diff(merges.heights, prepend=0) > 0)
    return merges.take(np.argsort(height_ranks * len(cost_floors) - added_sizes, kind="stable"))


@compile_kernel
def _attach_tied_merges_to_largest(
    merges: Merges, parents: IndexArray, sizes: IndexArray, added_sizes: IndexArray
) -> None:
    """Rewrite the merges of equal height so that each attaches one component to the largest of them.

    `added_sizes` receives the size of the component that each merge attaches.
    """
    tie_start = 0
    for merge in range(len(added_sizes)):
        large_root = find_root(parents, merges.first_rows[merge])
        small_root = find_root(parents, merges.second_rows[merge])
        if (sizes[large_root], small_root) < (sizes[small_root], large_root):
            large_root, small_root = small_root, large_root
        parents[small_root], merges.second_rows[merge], added_sizes[merge] = large_root, small_root, sizes[small_root]
        if merge + 1 == len(added_sizes) or merges.heights[merge + 1] > merges.heights[merge]:
            for tied in range(tie_start, merge + 1):
                merges.first_rows[tied] = find_root(parents, merges.second_rows[tied])
                sizes[merges.first_rows[tied]] += added_sizes[tied]
            tie_start = merge + 1
