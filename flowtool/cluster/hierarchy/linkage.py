"""Agglomerative clustering: chooses the algorithm for a linkage and converts its merges to a dendrogram."""

import math

import numpy as np

from flowtool.cluster.hierarchy.nn_chain import run_nn_chain
from flowtool.cluster.hierarchy.priority_queue import MAX_QUEUE_ROWS, QUEUE_LINKAGES, run_priority_queue
from flowtool.cluster.hierarchy.ward import compute_ward_linkage
from flowtool.cluster.neighbors.tiles import scale_rows
from flowtool.cluster.points import Points, Space, get_row_weights
from flowtool.cluster.spanning_tree.build import build_spanning_tree
from flowtool.cluster.spanning_tree.merges import Merges, find_root
from flowtool.errors import FlowtoolError
from flowtool.jit.decorators import compile_kernel
from flowtool.language import format_number, tr
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MAX_ONE_HOT_COLUMNS = 300
_MAX_ONE_HOT_VALUES = 50_000_000
MAX_ROWS = 200_000
MAX_SINGLE_LINKAGE_ROWS = 1_000_000
MAX_DISTANCE_MATRIX_ROWS = 20_000
_MIN_COLUMNS_FOR_MATRIX = 64


def embed_one_hot(values: FloatArray, space: Space) -> FloatArray | None:
    """One-hot encode the nominal columns, preserving Euclidean distances, so that clusters have centroids.

    `values` must be scaled and have no missing values. Return None if the result would be too large.
    """
    categories = {j: np.unique(values[:, j]) for j in np.flatnonzero(space.category_counts).tolist()}
    if not categories:
        return values
    added_count = sum(len(column_categories) for column_categories in categories.values() if len(column_categories) > 2)
    if added_count > _MAX_ONE_HOT_COLUMNS or added_count * len(values) > _MAX_ONE_HOT_VALUES:
        return None
    columns = []
    for j, column in enumerate(values.T[:, :, None]):
        if j not in categories:
            columns.append(column)
        elif len(categories[j]) > 2:
            # Rows of different categories differ in two indicator columns, whose costs must sum to the mismatch cost.
            columns.append((column == categories[j]) * math.sqrt(space.mismatch_costs[j] / 2))
        else:
            columns.append((column == categories[j][0]) * math.sqrt(space.mismatch_costs[j]))
    return np.ascontiguousarray(np.concatenate(columns, axis=1, dtype=np.float64))


def build_dendrogram(
    points: Points, linkage: str, progress_callback: ProgressCallback = ignore_progress
) -> tuple[LabelArray, LabelArray, FloatArray]:
    """Return the leaf order, the index of the merge between each leaf and the next, and the merge heights.

    Merges are numbered by increasing height. All weights must be positive.
    """
    merges = _compute_merges(points, linkage, progress_callback)
    leaf_order, merge_indices = np.empty(len(points), np.int32), np.empty(len(points) - 1, np.int32)
    _order_leaves(merges, np.arange(len(points)), leaf_order, merge_indices)
    return leaf_order, merge_indices, merges.heights


def _compute_merges(points: Points, linkage: str, progress_callback: ProgressCallback) -> Merges:
    rows_text, max_rows = format_count(len(points), "row"), MAX_SINGLE_LINKAGE_ROWS if linkage == "single" else MAX_ROWS
    max_rows = MAX_QUEUE_ROWS if linkage in QUEUE_LINKAGES else max_rows
    if len(points) > max_rows:
        raise FlowtoolError(
            tr(
                "A tree of {rows} would take too long: the limit is {maximum}. Cluster a sample and give the other "
                "rows to Apply Model, or use K-Means.",
                rows=rows_text,
                maximum=format_count(max_rows, "row"),
            )
        )
    values = scale_rows(points, progress_callback)
    if linkage in QUEUE_LINKAGES:
        return run_priority_queue(points, values, linkage, progress_callback)
    weights = get_row_weights(points).clip(1e-100, 1e100)  # avoids overflow
    if linkage == "single":
        cost_floors, message = np.zeros(len(points)), tr("Merging the nearest clusters")
        return build_spanning_tree(values, points.space, cost_floors, progress_callback, message)
    # With many columns, a distance matrix is much faster than searching among centroids.
    prefer_matrix = points.column_count >= _MIN_COLUMNS_FOR_MATRIX and len(points) <= min(
        MAX_DISTANCE_MATRIX_ROWS, 200 * points.column_count
    )
    if linkage == "ward" and not prefer_matrix and (embedding := embed_one_hot(values, points.space)) is not None:
        return compute_ward_linkage(embedding, weights, progress_callback)
    if len(points) > MAX_DISTANCE_MATRIX_ROWS:
        problem = tr(
            "This linkage stores the distance of every pair, which for {rows} takes {size} GB. The limit is {maximum}.",
            rows=rows_text,
            size=format_number(4e-9 * len(points) ** 2, ",.1f"),
            maximum=format_count(MAX_DISTANCE_MATRIX_ROWS, "row"),
        )
        hint = (
            tr("Leave out the columns with the most categories, or cluster a sample.")
            if linkage == "ward"
            else tr("Use Ward or single linkage, which need no distance matrix, or cluster a sample.")
        )
        raise FlowtoolError(f"{problem} {hint}")
    return run_nn_chain(values, points.space, weights, linkage, progress_callback)


@compile_kernel
def _order_leaves(merges: Merges, parents: IndexArray, leaf_order: LabelArray, merge_indices: LabelArray) -> None:
    """Fill `leaf_order` and `merge_indices`.

    Invariant: each cluster is a linked list that starts at its lowest row. A merge concatenates two lists.
    """
    tails, next_rows, merge_after = parents.copy(), parents.copy(), parents.copy()
    for merge in range(len(merge_indices)):
        first_root = find_root(parents, merges.first_rows[merge])
        second_root = find_root(parents, merges.second_rows[merge])
        left, right = min(first_root, second_root), max(first_root, second_root)
        next_rows[tails[left]], merge_after[tails[left]] = right, merge
        parents[right], tails[left] = left, tails[right]
    leaf_order[0] = 0
    for index in range(len(merge_indices)):
        leaf_order[index + 1], merge_indices[index] = next_rows[leaf_order[index]], merge_after[leaf_order[index]]
