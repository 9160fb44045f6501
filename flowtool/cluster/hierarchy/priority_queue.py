"""The linkages that are not reducible, and so need a priority queue of all pairs, as Weka defines them: unweighted.

Ties are frequent with categories. They are broken as in Weka because the queue is a binary heap that receives
the same entries in the same order, and discards an outdated entry only when it reaches the top.
"""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_cost
from flowtool.cluster.points import Points, Space
from flowtool.cluster.spanning_tree.merges import Merges
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

QUEUE_LINKAGES = "centroid", "mean", "adjusted-complete", "weka-ward"
MAX_QUEUE_ROWS = 5000

_CENTROID, _MEAN, _ADJUSTED_COMPLETE, _WARD = range(4)
_FIELD_BITS = 13  # a key packs two clusters and their row counts into the 53 bits of a float
_FIELD_MASK = (1 << _FIELD_BITS) - 1
_MAX_ROWS_FOR_ORDERED_MEAN = 24
_WORK_PER_CALL = 10_000_000
_HEAP_OPERATION_WORK = 200
_HEAP_SIZE, _MERGE_COUNT, _CLUSTER, _OTHER = range(4)


class _State(NamedTuple):
    """A cluster is a linked list of rows. Its index is its first row, which is also its lowest."""

    linkage: int
    values: FloatArray
    scaled_values: FloatArray
    next_rows: IndexArray
    row_counts: IndexArray
    sums: FloatArray
    spreads: FloatArray
    """Within each cluster: the sum of pair distances, their maximum, or the mean distance to the centroid."""
    pair_matrix: FloatArray
    """Above the diagonal, the sum or the maximum of the distances between two clusters. Below, between two rows."""
    centroids: FloatArray
    """Scaled. The last row is scratch space."""
    heap: FloatArray
    """Rows of (distance, key)."""
    cursor: IndexArray


def run_priority_queue(
    points: Points, scaled_values: FloatArray, linkage: str, progress_callback: ProgressCallback
) -> Merges:
    """Return the merges in their order. A height under an earlier one is raised to it, so that the tree can be cut."""
    values, row_count, code = np.concatenate(points.blocks), len(points), QUEUE_LINKAGES.index(linkage)
    state = _State(
        code,
        values,
        scaled_values,
        np.full(row_count, -1),
        np.ones(row_count, np.int64),
        values.copy(),
        np.zeros(row_count),
        np.empty((row_count, row_count) if code in (_MEAN, _ADJUSTED_COMPLETE) else (0, 0)),
        np.vstack([scaled_values, scaled_values[:1]]),
        np.empty((row_count**2, 2)),
        np.array([0, 0, 0, 1]),
    )
    merges = Merges.allocate(row_count)
    while state.cursor[_MERGE_COUNT] < row_count - 1:
        progress_callback(state.cursor[_MERGE_COUNT] / row_count, tr("Merging the nearest clusters"))
        _advance(state, points.space, merges)
    return merges._replace(heights=np.maximum.accumulate(merges.heights.clip(0)))


@disable_refcounting
@compile_inline
def _push(heap: FloatArray, size: int, distance: float, key: float) -> None:
    index = size
    while index and distance < heap[(index - 1) >> 1, 0]:
        parent = (index - 1) >> 1
        heap[index, 0], heap[index, 1], index = heap[parent, 0], heap[parent, 1], parent
    heap[index, 0], heap[index, 1] = distance, key


@disable_refcounting
@compile_inline
def _remove_top(heap: FloatArray, new_size: int) -> None:
    distance, key, index = heap[new_size, 0], heap[new_size, 1], 0
    while index < new_size >> 1:
        child = 2 * index + 1
        child += (child + 1 < new_size) & (heap[child, 0] > heap[child + 1, 0])
        if distance <= heap[child, 0]:
            break
        heap[index, 0], heap[index, 1], index = heap[child, 0], heap[child, 1], child
    heap[index, 0], heap[index, 1] = distance, key


@disable_refcounting
@compile_kernel
def _compute_distance(first: FloatArray, a: int, second: FloatArray, b: int, space: Space) -> float:
    cost = compute_cost(first[a], second[b], space)
    return cost if space.manhattan else math.sqrt(cost)


@disable_refcounting
@compile_kernel
def _fill_union_centroid(state: _State, space: Space, a: int, b: int, target: int) -> None:
    """Store the scaled centroid of clusters `a` and `b` in `centroids[target]`, and its sums if `target` is `a`."""
    centroids, values, next_rows = state.centroids, state.values, state.next_rows
    for j in range(values.shape[1]):
        total, row = state.sums[a, j], b
        while row >= 0:
            total, row = total + values[row, j], next_rows[row]
        if target == a:
            state.sums[a, j] = total
        mean = total / (state.row_counts[a] + state.row_counts[b])
        # Weka averages the indices of labels, and truncates the result. One missing value makes the mean missing.
        centroids[target, j] = np.floor(mean) if space.category_counts[j] else (mean - space.offset[j]) / space.scale[j]


@disable_refcounting
@compile_kernel
def _compute_union_spread(state: _State, space: Space, a: int, b: int) -> float:
    """Return the entry of `spreads` for the union of the clusters `a` and `b`, where `a` < `b`."""
    next_rows, matrix, total = state.next_rows, state.pair_matrix, 0.0
    if state.linkage == _ADJUSTED_COMPLETE:
        return max(matrix[a, b], state.spreads[a], state.spreads[b])  # type: ignore[no-any-return]
    if state.linkage == _MEAN and state.row_counts[a] + state.row_counts[b] > _MAX_ROWS_FOR_ORDERED_MEAN:
        return matrix[a, b] + state.spreads[a] + state.spreads[b]  # type: ignore[no-any-return]
    scratch, row, is_in_first = len(next_rows), a, True
    if state.linkage == _WARD:
        _fill_union_centroid(state, space, a, b, scratch)
    # Sum in Weka's order, since rounding decides between equal distances.
    while row >= 0:
        if state.linkage == _WARD:
            total += _compute_distance(state.centroids, scratch, state.scaled_values, row, space)
        row_after = b if is_in_first and next_rows[row] < 0 else next_rows[row]
        is_in_first = is_in_first and row_after != b
        other, is_other_in_first = row_after if state.linkage == _MEAN else -1, is_in_first
        while other >= 0:
            total += matrix[max(row, other), min(row, other)]
            other = b if is_other_in_first and next_rows[other] < 0 else next_rows[other]
            is_other_in_first = is_other_in_first and other != b
        row = row_after
    return total / (state.row_counts[a] + state.row_counts[b]) if state.linkage == _WARD else total


@disable_refcounting
@compile_kernel
def _compute_linkage(state: _State, space: Space, a: int, b: int) -> float:
    spreads, counts = state.spreads, state.row_counts
    if state.linkage == _CENTROID:
        return _compute_distance(state.centroids, a, state.centroids, b, space)
    if state.linkage == _ADJUSTED_COMPLETE:
        return state.pair_matrix[a, b] - max(spreads[a], spreads[b])  # type: ignore[no-any-return]
    spread, count = _compute_union_spread(state, space, a, b), counts[a] + counts[b]
    if state.linkage == _MEAN:
        return spread / (count * (count - 1) / 2)  # type: ignore[no-any-return]
    return spread * count - spreads[a] * counts[a] - spreads[b] * counts[b]  # type: ignore[no-any-return]


@disable_refcounting
@compile_kernel
def _merge(state: _State, space: Space, a: int, b: int) -> None:
    """Append the cluster `b` to `a`."""
    matrix, last_row = state.pair_matrix, a
    if state.linkage != _CENTROID:
        state.spreads[a] = _compute_union_spread(state, space, a, b)
    _fill_union_centroid(state, space, a, b, a)
    for other in range(len(matrix)):
        if state.row_counts[other] and other != a and other != b:
            to_a, to_b = matrix[min(a, other), max(a, other)], matrix[min(b, other), max(b, other)]
            matrix[min(a, other), max(a, other)] = to_a + to_b if state.linkage == _MEAN else max(to_a, to_b)
    while state.next_rows[last_row] >= 0:
        last_row = state.next_rows[last_row]
    state.next_rows[last_row] = b
    state.row_counts[a], state.row_counts[b] = state.row_counts[a] + state.row_counts[b], 0


@disable_refcounting
@compile_kernel
def _advance(state: _State, space: Space, merges: Merges) -> None:
    """Continue from `cursor` until the work limit: queue the pairs of `cluster` from `other` on, then merge."""
    heap, row_counts, values, cursor = state.heap, state.row_counts, state.scaled_values, state.cursor
    size, merge_count, cluster, other = cursor[_HEAP_SIZE], cursor[_MERGE_COUNT], cursor[_CLUSTER], cursor[_OTHER]
    row_count, work = len(row_counts), 0
    for row in range(row_count if state.linkage == _WARD and not size else 0):
        state.spreads[row] = _compute_distance(values, row, values, row, space)  # positive with missing values
    while merge_count < row_count - 1 and work < _WORK_PER_CALL:
        if other < row_count:
            a, b = min(cluster, other), max(cluster, other)
            if a != b and row_counts[other]:
                if not merge_count and len(state.pair_matrix):
                    state.pair_matrix[a, b] = _compute_distance(values, a, values, b, space)
                    state.pair_matrix[b, a] = state.pair_matrix[a, b]
                key = ((a << _FIELD_BITS | b) << _FIELD_BITS | row_counts[a]) << _FIELD_BITS | row_counts[b]
                _push(heap, size, _compute_linkage(state, space, a, b), float(key))
                size += 1
                scanned_rows = row_counts[a] + row_counts[b] if state.linkage == _WARD else 1
                work += _HEAP_OPERATION_WORK + 3 * scanned_rows * values.shape[1]
            other += 1
        elif not merge_count and cluster < row_count - 2:
            cluster, other = cluster + 1, cluster + 2
        else:
            distance, key = heap[0, 0], int(heap[0, 1])
            size -= 1
            _remove_top(heap, size)
            work += _HEAP_OPERATION_WORK
            a, b = key >> 3 * _FIELD_BITS, key >> 2 * _FIELD_BITS & _FIELD_MASK
            if row_counts[a] == key >> _FIELD_BITS & _FIELD_MASK and row_counts[b] == key & _FIELD_MASK:
                merges.first_rows[merge_count], merges.second_rows[merge_count] = a, b
                merges.heights[merge_count] = distance
                _merge(state, space, a, b)
                merge_count, cluster, other = merge_count + 1, a, 0
    cursor[_HEAP_SIZE], cursor[_MERGE_COUNT], cursor[_CLUSTER], cursor[_OTHER] = size, merge_count, cluster, other
