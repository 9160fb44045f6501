"""Row deduplication and weighted sampling for the K-Means search.

Rows are identified and sampled by a hash of their values, so the result does not depend on their order.
Very long tables are first reduced by importance sampling.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.cluster.distance import compute_costs_to_centroid
from flowtool.cluster.kmeans.importance_sampling import EXACT_HASH_BITS, sample_by_importance
from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.hashing import combine_hash
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array, concatenate_vectors
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.sorting import sort_packed_keys
from flowtool.utils.typing import FloatArray, IndexArray

MAX_UNSAMPLED_ROWS = 1 << 20
"""Up to this row count, the search considers every row."""

_IMPORTANCE_SAMPLE_ROWS = 500_000
_TAKE_CHUNK_SIZE = 100_000
_EXACT_HASH_MASK = np.uint64((1 << EXACT_HASH_BITS) - 1)
_NAN_BITS = np.uint64(0x7FF8 << 48)


@compile_kernel
def _fill_row_hashes(values: FloatArray, seed: np.uint64, hashes: NDArray[np.uint64]) -> None:
    """Hash each row, with the rounded values in the high bits and the exact values in the low bits.

    The rounding keeps the sort order stable: the last bits of an imputed mean depend on the row order.
    """
    for row in range(len(values)):
        rounded_hash = exact_hash = seed
        for j in range(values.shape[1]):
            value = values[row, j]
            # Adding 0 turns -0 into 0 without a branch, which indicator columns would mispredict.
            bits = _NAN_BITS if np.isnan(value) else np.float64(value + 0.0).view(np.uint64)
            rounded_hash = combine_hash(rounded_hash, (bits + np.uint64(1 << 15)) >> np.uint64(16))
            exact_hash = combine_hash(exact_hash, bits)
        hashes[row] = (
            combine_hash(rounded_hash, seed) & ~_EXACT_HASH_MASK | combine_hash(exact_hash, seed) & _EXACT_HASH_MASK
        )


def hash_rows(points: Points, seed: int, progress_callback: ProgressCallback = ignore_progress) -> NDArray[np.uint64]:
    """Return a seeded 64-bit hash of each row. Equal rows have equal hashes."""
    hashes = allocate_array(len(points), np.uint64)
    salt = np.random.default_rng(seed % 2**64).integers(2**64, dtype=np.uint64)
    parallel.map_parallel(
        lambda chunk: _fill_row_hashes(chunk[1], salt, hashes[chunk[0]]),
        points.split_into_chunks(max(1, 700_000 // points.column_count)),
        progress_callback,
    )
    return hashes


def _take_values(values: NDArray[Any], indices: IndexArray) -> NDArray[Any]:
    """Return `values[indices]`. Random accesses wait for memory, so they gain from every core."""
    result, chunks = allocate_array(len(indices), values.dtype), parallel.split_range(len(indices), _TAKE_CHUNK_SIZE)
    parallel.map_short_tasks(lambda chunk: values.take(indices[chunk], out=result[chunk], mode="clip"), chunks)
    return result


def _argsort_and_sort_hashes(hashes: NDArray[np.uint64]) -> tuple[IndexArray, NDArray[np.uint64]]:
    """Return the stable sort order of `hashes`, and the sorted hashes."""
    index_mask, sign_bit = (1 << len(hashes).bit_length()) - 1, np.uint64(1 << 63)
    # With the sign bit flipped, signed integers have the order of the unsigned hashes.
    order = sort_packed_keys(len(hashes), lambda rows: (hashes[rows] ^ sign_bit).view(np.int64) & ~index_mask)
    order &= index_mask
    hashes = _take_values(hashes, order)
    if (hashes[1:] < hashes[:-1]).any():  # some hashes differ only in the bits that the row index replaced
        correction = np.argsort(hashes, kind="stable")
        return order[correction], hashes[correction]
    return order, hashes


def _sum_weights_by_distinct_hash(
    hashes: NDArray[np.uint64], row_weights: FloatArray | None
) -> tuple[IndexArray, FloatArray]:
    """Return the first row and the total weight of each distinct hash, in hash order. Omit those of weight 0."""
    order, sorted_hashes = _argsort_and_sort_hashes(hashes)
    is_first = np.append(True, sorted_hashes[1:] != sorted_hashes[:-1])
    if row_weights is None and is_first.all():
        return order, np.ones(len(order))
    group_starts = np.flatnonzero(is_first)
    first_rows = order[group_starts]
    if row_weights is None:
        counts = np.empty(len(group_starts))
        np.subtract(group_starts[1:], group_starts[:-1], out=counts[:-1])
        counts[-1] = len(hashes) - group_starts[-1]
        return first_rows, counts
    if (row_weights % 1).any():  # the rounding of a sum of fractional weights depends on their order
        order = np.lexsort((row_weights, hashes))
    weights = np.add.reduceat(row_weights[order], group_starts)
    return first_rows[weights > 0], weights[weights > 0]


class DistinctRows:
    """The distinct rows in pseudorandom order, each with the total weight of its duplicates.

    A very long table is first reduced by `sample_by_importance`.
    """

    def __init__(self, points: Points, seed: int, progress_callback: ProgressCallback = ignore_progress) -> None:
        partitions = points.partitions
        inner_callback = store.get_progress_callback_if_in_memory(partitions, progress_callback)
        hash_partition = partial(hash_rows, seed=seed, progress_callback=inner_callback)
        if len(points) > MAX_UNSAMPLED_ROWS:
            hashes = store.derived(hash_partition, partitions, progress_callback=progress_callback)
            sample = sample_by_importance(points, hashes, _IMPORTANCE_SAMPLE_ROWS, progress_callback)
            order = np.argsort(sample.hashes)  # no ties: the sample has no duplicates
            self._rows, self._weights = sample.rows[order], sample.weights[order]
        else:
            hashes, weights = zip(
                *store.each(
                    lambda partition: (hash_partition(partition), partition.weights),
                    partitions,
                    progress_callback=progress_callback,
                ),
                strict=True,
            )
            self._rows, self._weights = _sum_weights_by_distinct_hash(
                concatenate_vectors(hashes), np.concatenate(weights) if points.is_weighted else None
            )
        progress_callback()
        self._points = points
        self._progress_callback = progress_callback

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def _sampling_weights(self) -> FloatArray:
        """The sampling weight of each row: half by its weight, half by its cost to the approximate median row.

        This is the lightweight coreset of Bachem, Lucic and Krause (2018). It keeps outliers, which can account for
        much of the SSE.
        """
        median_row = np.sort(self._points.take(self._rows[:33]), axis=0)[min(len(self), 33) // 2]
        inner_callback = store.get_progress_callback_if_in_memory(self._points.partitions, self._progress_callback)

        def compute_costs(partition: Points, rows: IndexArray) -> FloatArray:
            return (
                compute_costs_to_centroid(partition.select_rows(rows), median_row, inner_callback)
                if len(rows) < len(partition) // 8
                else _take_values(compute_costs_to_centroid(partition, median_row, inner_callback), rows)
            )

        costs = self._points.apply_to_rows(self._rows, compute_costs, self._progress_callback) * self._weights
        return self._weights / self._weights.sum() + costs / (costs.sum() or 1)  # type: ignore[no-any-return]

    @cached_property
    def _cumulative_sampling_weights(self) -> FloatArray:
        return np.cumsum(self._sampling_weights)

    def sample(self, max_rows: int, *, by_importance: bool = False) -> Points:
        """Draw and reweight at most `max_rows` rows by systematic sampling, which never misses a heavy row.

        With `by_importance`, rows far from the median are more likely to be drawn.
        """
        rows, weights = self._rows, self._weights
        if len(rows) > max_rows:
            importance = self._sampling_weights if by_importance else weights
            cumulative = self._cumulative_sampling_weights if by_importance else np.cumsum(weights)
            step = cumulative[-1] / max_rows
            indices = np.searchsorted(cumulative, (np.arange(max_rows) + 0.382) * step)
            indices = indices[np.diff(indices, prepend=-1) > 0]
            rows, weights = rows[indices], weights[indices] * np.maximum(1, step / importance[indices])
        return Points(self._points.space, [self._points.take(rows)], weights)


def sample_distinct_rows(points: Points, max_rows: int, seed: int) -> Points:
    return DistinctRows(points, seed).sample(max_rows)
