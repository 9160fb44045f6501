"""Factorize rows: assign the same group code to rows that are equal in the key columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.data.block import ColumnValues, take_values
from flowtool.data.column_values import get_missing_mask
from flowtool.data.hashing import hash_rows, to_canonical_bits
from flowtool.utils import parallel
lazy from flowtool.data import arrow

_MAX_COMBINED_KEY = 2**62
_PROBE_ROWS = 8192
_CHUNK_ROWS = 32_768


class RowGroups(NamedTuple):
    codes: NDArray[np.intp]
    """Each row's group, numbered from 0 in order of first appearance."""
    first_rows: NDArray[np.intp]
    """The index of the first row of each group. Its length is the group count."""


class _ColumnCodes(NamedTuple):
    values: NDArray[Any]
    upper_bound: int
    """The exclusive upper bound of `values`. Not every code below it occurs."""


def factorize_rows(
    columns: Sequence[ColumnValues], progress_callback: parallel.ProgressCallback = parallel.ignore_progress
) -> RowGroups:
    """Group the rows that are equal in all `columns`, which may have any type. Missing values equal each other."""
    row_count = len(columns[0])
    if row_count == 0:
        return RowGroups(np.empty(0, np.intp), np.empty(0, np.intp))
    if row_count > 8 * _PROBE_ROWS:
        # A hash table is fast only while it fits in the CPU cache.
        sample_indices = np.random.default_rng(0).integers(row_count, size=_PROBE_ROWS)
        sample = [take_values(values, sample_indices) for values in columns]
        is_dense = (
            len(sample) == 1 and isinstance(sample[0], np.ndarray) and _is_dense_integer_range(sample[0], row_count)
        )
        if not is_dense and len(_factorize_by_codes(sample).first_rows) > 0.9 * _PROBE_ROWS:
            return _factorize_by_sorting(columns, progress_callback)
    return _factorize_by_codes(columns, progress_callback)


def _factorize_by_sorting(columns: Sequence[ColumnValues], progress_callback: parallel.ProgressCallback) -> RowGroups:
    """Sort integers with a row's hash in the high bits and its index in the low bits.

    This makes the rows of each group adjacent, with the first row first.
    """
    row_count = len(columns[0])
    indices, index_mask = np.arange(row_count), (1 << row_count.bit_length()) - 1
    packed = np.empty(row_count, np.int64)

    def pack_chunk(chunk: slice) -> None:
        packed[chunk] = hash_rows([values[chunk] for values in columns]).view(np.int64) & ~index_mask | indices[chunk]

    parallel.map_parallel(pack_chunk, parallel.split_range(row_count, _CHUNK_ROWS), progress_callback)
    packed.sort()
    progress_callback()
    is_repeat = (packed[1:] ^ packed[:-1]).view(np.uint64) <= index_mask
    packed &= index_mask
    repeat_indices = np.flatnonzero(is_repeat) + 1
    representatives = indices.copy()
    run_starts = np.maximum.accumulate(np.where(np.diff(repeat_indices, prepend=-1) > 1, repeat_indices - 1, 0))
    representatives[packed[repeat_indices]] = packed[run_starts]

    def find_collisions(chunk: slice) -> NDArray[np.intp]:
        duplicates = np.flatnonzero(representatives[chunk] != indices[chunk]) + chunk.start
        first_duplicates = representatives[duplicates]
        is_equal = np.ones(len(duplicates), bool)
        for values in columns:
            is_equal &= _compare_equal_or_missing(
                take_values(values, duplicates), take_values(values, first_duplicates)
            )
        return np.asarray(duplicates[~is_equal])

    # Regroup the rows whose hash equals their representative's but whose values differ.
    if len(
        collisions := np.concatenate(
            parallel.map_parallel(find_collisions, parallel.split_range(row_count, _CHUNK_ROWS), progress_callback)
        )
    ):
        codes, first_rows = _factorize_by_codes(
            [take_values(values, collisions) for values in columns], progress_callback
        )
        representatives[collisions] = collisions[first_rows[codes]]
    first_rows = np.flatnonzero(representatives == indices)
    indices[first_rows] = np.arange(len(first_rows))
    return RowGroups(indices.take(representatives), first_rows)


def _compare_equal_or_missing(first: ColumnValues, second: ColumnValues) -> NDArray[np.bool_]:
    equal = first == second if isinstance(first, np.ndarray) else arrow.compare_equal(first, second)
    return np.logical_or(equal, _is_nan_or_null(first) & _is_nan_or_null(second))


def _is_nan_or_null(values: ColumnValues) -> NDArray[np.bool_]:
    return values != values if isinstance(values, np.ndarray) else get_missing_mask(values)


def _factorize_by_codes(
    columns: Sequence[ColumnValues], progress_callback: parallel.ProgressCallback = parallel.ignore_progress
) -> RowGroups:
    """Encode each column as small integers, and combine each row's codes into one mixed-radix key."""
    row_count = len(columns[0])
    column_codes = parallel.imap_parallel(_factorize_column, columns, progress_callback)
    key, upper_bound = next(column_codes)
    for codes in column_codes:
        if upper_bound * codes.upper_bound > _MAX_COMBINED_KEY:
            key, upper_bound = _dictionary_encode_array(arrow.from_numpy(key))
        key = np.multiply(key, codes.upper_bound, dtype=np.int64)
        key += codes.values
        upper_bound *= codes.upper_bound
    if upper_bound > 2 * row_count:
        key, upper_bound = _dictionary_encode_array(arrow.from_numpy(key))
    key = key.astype(np.intp, copy=False)
    first_row_by_key = np.full(upper_bound, row_count)
    for chunk in parallel.split_range(row_count, max(upper_bound, _CHUNK_ROWS)):
        np.minimum.at(first_row_by_key, key[chunk], np.arange(chunk.start, chunk.stop))
        if first_row_by_key.max() < row_count:
            break
    first_rows = np.sort(first_row_by_key[first_row_by_key < row_count])
    code_by_key = np.empty(upper_bound, np.intp)
    code_by_key[key[first_rows]] = np.arange(len(first_rows))
    return RowGroups(code_by_key.take(key), first_rows)


def _is_dense_integer_range(values: ColumnValues, row_count: int) -> bool:
    """Whether `values` are integers in a range narrow enough to index a lookup table."""
    if values.dtype.kind not in "if":
        return False
    is_narrow = values.max().item() - values.min().item() < 2 * row_count
    return bool(is_narrow and (values.dtype.kind == "i" or (values == np.floor(values)).all()))


def _factorize_column(values: ColumnValues) -> _ColumnCodes:
    if not isinstance(values, np.ndarray):
        return _dictionary_encode_array(values)
    if not _is_dense_integer_range(values, len(values)):
        return _dictionary_encode_array(arrow.from_numpy(to_canonical_bits(values)))
    codes = np.subtract(values, values.min(), out=np.empty(len(values), np.intp), casting="unsafe")
    return _ColumnCodes(codes, int(codes.max()) + 1)


def _dictionary_encode_array(array: Any) -> _ColumnCodes:
    encoded = array.dictionary_encode(null_encoding="encode")
    return _ColumnCodes(arrow.to_numpy(encoded.indices), len(encoded.dictionary))
