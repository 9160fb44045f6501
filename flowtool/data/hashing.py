"""64-bit row hashes. Equal rows have equal hashes; collisions are possible, so a match must be verified."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from flowtool.data.block import ColumnValues
from flowtool.data.column_values import get_missing_mask
lazy from flowtool.data import arrow

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def to_canonical_bits(values: ColumnValues) -> NDArray[np.int64]:
    """Return int64 keys that are equal where `values` are. Both signed zeros share a key, as do all NaNs."""
    if values.dtype.kind == "f":
        values = values + 0.0
        values[np.isnan(values)] = np.nan
    return np.asarray(values if values.dtype.kind in "iub" else values.view(np.int64), np.int64)


def hash_rows(columns: Sequence[ColumnValues]) -> NDArray[np.uint64]:
    """Return a hash of each row of `columns`. The high bits are the best mixed."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        for word in (
            [to_canonical_bits(values).view(np.uint64)]
            if isinstance(values, np.ndarray)
            else _iter_string_hash_inputs(values)
        ):
            hashes ^= word
            hashes *= HASH_MULTIPLIER
            hashes ^= hashes >> 32
    hashes *= HASH_MULTIPLIER
    return hashes


def _iter_string_hash_inputs(strings: ColumnValues) -> Iterator[NDArray[np.uint64]]:
    """Yield the lengths of `strings`, then 8 bytes from their start, middle and end. A null counts as empty."""
    offsets, buffer = arrow.get_string_buffers(strings)
    lengths = np.diff(offsets)
    if strings.null_count:
        lengths[get_missing_mask(strings)] = 0
    buffer, starts = buffer[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0]
    word_lengths = np.minimum(lengths, 8)
    first_word, remaining_lengths = arrow.read_uint64_words(buffer, starts, word_lengths), lengths - word_lengths
    yield lengths.view(np.uint64)
    yield first_word
    for shift in remaining_lengths // 2, remaining_lengths:
        yield (arrow.read_uint64_words(buffer, starts + shift, word_lengths) if remaining_lengths.any() else first_word)
