"""Stable sorting of arrays.

numpy's default sort is vectorized and several times faster than its stable sort, so ties are broken by
sorting integers that hold the key in their high bits and the row index in their low bits.
"""

from collections.abc import Callable
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array

_CHUNK_ROWS = 1 << 16
_MIN_PARALLEL_SORT_ROWS = 200_000


def sort_indices_by_rank(ranks: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return the row indices by ascending rank, with ties in row order. `ranks` must lie in [0, 2³¹)."""
    packed = sort_packed_keys(len(ranks), lambda rows: np.left_shift(ranks[rows], 32, dtype=np.int64))
    packed &= 0xFFFFFFFF
    return packed


def sort_packed_keys(row_count: int, compute_high_bits: Callable[[slice], NDArray[np.int64]]) -> NDArray[np.intp]:
    """Combine `compute_high_bits(rows)` with each row's index, and return these integers sorted."""
    packed = allocate_array(row_count, np.intp)
    parallel.map_parallel(
        lambda rows: np.bitwise_or(compute_high_bits(rows), np.arange(rows.start, rows.stop), out=packed[rows]),
        parallel.split_range(row_count, _CHUNK_ROWS),
    )
    parts = [packed]
    while len(parts) < parallel.get_thread_count() and len(parts[0]) >= _MIN_PARALLEL_SORT_ROWS:
        parallel.map_parallel(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    parallel.map_parallel(np.ndarray.sort, parts)
    return packed


def sort_indices_ascending(
    keys: NDArray[Any], take_values: Callable[[NDArray[Any], NDArray[np.intp]], NDArray[Any]] = np.take
) -> NDArray[np.intp]:
    """Return the indices that stably sort `keys`, which has no NaN. `take_values` is `np.take` or a faster form."""
    if len(keys) == 0:
        return np.empty(0, np.intp)
    low, high = keys.min().item(), keys.max().item()
    if high - low < 2**31 and (keys.dtype.kind == "i" or (_are_integers(keys[:100]) and _are_integers(keys))):
        return sort_indices_by_rank((keys - low).astype(np.int64, copy=False))
    index_mask = (1 << len(keys).bit_length()) - 1
    order = sort_packed_keys(len(keys), lambda rows: _to_ordered_integers(keys[rows]) & ~index_mask)
    order &= index_mask
    sorted_keys = take_values(keys, order)
    if len(inversions := np.flatnonzero(sorted_keys[1:] < sorted_keys[:-1])):
        # Only runs of keys that differ solely in the bits that the row index replaced need a second sort.
        high_bits = _to_ordered_integers(sorted_keys) | index_mask
        unsorted = np.flatnonzero(np.isin(high_bits, high_bits[inversions]))
        order[unsorted] = order[unsorted][np.argsort(sorted_keys[unsorted], kind="stable")]
    return order


def _are_integers(keys: NDArray[Any]) -> bool:
    return bool((keys == np.floor(keys)).all())


def _to_ordered_integers(keys: NDArray[Any]) -> NDArray[np.int64]:
    """Return the bits of `keys` as floats, changed so that they have the same order."""
    bits: NDArray[np.int64] = (keys + 0.0).view(np.int64)
    bits ^= (bits >> 63) & (2**63 - 1)
    return bits
