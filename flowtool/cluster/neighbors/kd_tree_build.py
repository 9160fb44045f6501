"""k-d tree construction: each range of rows is split at the median of its column of greatest spread."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.jit.simd_float64 import LANES
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_SPREAD_SAMPLE_SIZE = 32
_ROWS_PER_JOB = 30_000
_MAX_IMBALANCE = 16
_MAX_FREQUENT_CATEGORIES = 8


class TreeStructure(NamedTuple):
    order: IndexArray
    """The row indices, from the first leaf to the last."""
    slot_rows: IndexArray
    """`order` padded to one tile per leaf, by repeating the last row of each leaf."""
    leaf_sizes: IndexArray
    """The number of rows in each leaf."""
    children: IndexArray
    """Each node's left child (the right child is the next node), or ~leaf_index for a leaf. The root is 0."""


def partition_rows_into_leaves(
    values: FloatArray, is_nominal: NDArray[np.bool_], mismatch_costs: FloatArray, progress_callback: ProgressCallback
) -> TreeStructure:
    """Partition the rows into leaves of at most LANES rows. `values` must be nonempty and finite."""
    row_count, column_count = values.shape
    order, keys, levels = np.arange(row_count), np.empty(row_count), [np.array([[0, row_count]])]

    def split_batch(ranges: IndexArray) -> IndexArray:
        split_indices = np.empty(len(ranges), np.int64)
        _split_row_ranges_at_median(values, is_nominal, mismatch_costs, len(levels), ranges, order, keys, split_indices)
        return split_indices

    while len(ranges := levels[-1][np.diff(levels[-1])[:, 0] > LANES]):
        job_ids = np.cumsum(np.diff(ranges) + column_count) // _ROWS_PER_JOB
        split_indices = np.concatenate(
            parallel.map_parallel(
                split_batch, np.split(ranges, np.flatnonzero(np.diff(job_ids)) + 1), progress_callback
            )
        )
        levels.append(np.column_stack([ranges[:, 0], split_indices, split_indices, ranges[:, 1]]).reshape(-1, 2))
    starts, stops = np.concatenate(levels).T
    is_internal = stops - starts > LANES
    leaf_offsets = np.append(np.sort(starts[~is_internal]), row_count)
    slot_rows = order[np.minimum(leaf_offsets[:-1, None] + np.arange(LANES), leaf_offsets[1:, None] - 1)].ravel()
    return TreeStructure(
        order,
        slot_rows,
        np.diff(leaf_offsets),
        np.where(is_internal, 2 * np.cumsum(is_internal) - 1, ~np.searchsorted(leaf_offsets, starts)),
    )


@compile_inline
def _choose_split_column(
    values: FloatArray,
    is_nominal: NDArray[np.bool_],
    mismatch_costs: FloatArray,
    order: IndexArray,
    start: int,
    stop: int,
    depth: int,
) -> int:
    """Return the column in which a sample of row pairs from `order[start:stop]` differs most."""
    best_column, max_spread, half = 0, 0.0, (stop - start) // 2
    for j in range(len(is_nominal)):
        spread = max_difference = 0.0
        for index in range(start, start + half, max(1, half // _SPREAD_SAMPLE_SIZE)):
            difference = abs(values[order[index], j] - values[order[index + half], j])
            spread = spread + (min(difference, 1.0) if is_nominal[j] else difference * difference)
            max_difference = max(max_difference, difference)
        spread *= mismatch_costs[j] if is_nominal[j] else 1.0
        # A column with categories too rare to fill a leaf would win every split, although most neighbors differ in it
        # anyway. Demote it at odd depths.
        if is_nominal[j] and depth % 2 and max_difference > max(_MAX_FREQUENT_CATEGORIES, half / LANES):
            spread = min(spread, 1e-300)
        if spread > max_spread:
            best_column, max_spread = j, spread
    return best_column


@compile_inline
def partition_by_key(items: IndexArray, keys: FloatArray, start: int, stop: int, pivot: float) -> int:
    """Move the items with keys below `pivot` to the front of `start:stop`, and return the index where they end.

    This is a branchless Lomuto partition.
    """
    for index in range(np.uint64(start), np.uint64(stop)):
        front, key, item = np.uint64(start), keys[index], items[index]
        keys[index], items[index] = keys[front], items[front]
        keys[front], items[front] = key, item
        start += key < pivot
    return start


@compile_inline
def advance_rng(rng_state: int) -> int:
    """Advance the linear congruential generator for pivots. Any fixed pivot rule is quadratic on some input."""
    return (rng_state * 1103515245 + 12345) & 0x7FFFFFFF


@compile_kernel
def _split_row_ranges_at_median(
    values: FloatArray,
    is_nominal: NDArray[np.bool_],
    mismatch_costs: FloatArray,
    depth: int,
    ranges: IndexArray,
    order: IndexArray,
    keys: FloatArray,
    split_indices: IndexArray,
) -> None:
    """Partition each of `ranges` of `order` near its median by quickselect, and fill `split_indices`."""
    rng_state = 1
    for range_index in range(len(ranges)):
        start, stop = ranges[range_index, 0], ranges[range_index, 1]
        # a multiple of LANES, so that leaves are full
        middle = start + (stop - start + LANES - 1) // LANES // 2 * LANES
        j = _choose_split_column(values, is_nominal, mismatch_costs, order, start, stop, depth)
        for index in range(start, stop):
            keys[index] = values[order[index], j]
        first, last = start, stop
        while True:
            rng_state = advance_rng(rng_state)
            pivot = keys[first + (rng_state * (last - first) >> 31)]
            equal_start = partition_by_key(order, keys, first, last, pivot)
            if middle < equal_start:
                last = equal_start
                continue
            first = partition_by_key(order, keys, equal_start, last, np.nextafter(pivot, np.inf))
            if middle < first:
                break
        # Keep equal keys on one side if the imbalance allows: a box with a single category is far from all others.
        split_index = equal_start if middle - equal_start <= first - middle else first
        split_indices[range_index] = (
            split_index if _MAX_IMBALANCE * min(split_index - start, stop - split_index) >= stop - start else middle
        )
