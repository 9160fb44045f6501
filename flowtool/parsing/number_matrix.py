"""The plain numeric columns of a batch in one array, so that a wide file has no cost per column and batch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowtool.parsing.numbers import ParsedNumbers
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import FloatArray, Mask

ALLOWS_POINT, ALLOWS_COMMA, ALL_INTEGERS = 1, 2, 4
"""Bit flags that hold for a column if they hold for each of its batches."""
_DECIMAL_FLAGS = ALLOWS_POINT | ALLOWS_COMMA
_DECIMALS_BY_FLAGS = (), ("point",), ("comma",), ("point", "comma")
_GROUP_VALUE_COUNT = 1 << 20
"""Short columns are copied in groups of about this size, which then share an array."""


@dataclass(frozen=True)
class NumberMatrix:
    """`flags` and `value_indices` have an entry for every column. A column without flags has no values here."""

    flags: NDArray[np.uint8]
    value_indices: NDArray[np.intp]
    values: FloatArray
    """By value index and row."""

    def get_column(self, column_index: int) -> ParsedNumbers | None:
        flags = int(self.flags[column_index])
        return _to_parsed_numbers(self.values[self.value_indices[column_index]], flags) if flags else None


class NumberMatrixReader(ABC):
    """A `BatchReader` that can also return all of its plain numeric columns at once."""

    @abstractmethod
    def read_number_matrix(self) -> NumberMatrix: ...


def concatenate_common_columns(
    matrices: Sequence[NumberMatrix], is_selected: Mask, progress_callback: parallel.ProgressCallback
) -> dict[int, ParsedNumbers]:
    """Return the selected columns that all `matrices` hold with a common decimal separator, by column index."""
    flags = np.bitwise_and.reduce([matrix.flags for matrix in matrices])
    column_indices = np.flatnonzero(is_selected & (flags & _DECIMAL_FLAGS != 0))
    row_count = sum(matrix.values.shape[1] for matrix in matrices)

    def concatenate_group(group: slice) -> FloatArray:
        parts = [_take_rows(matrix.values, matrix.value_indices[column_indices[group]]) for matrix in matrices]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts, axis=1, out=allocate_array((len(parts[0]), row_count), np.float64))

    groups = parallel.split_range(len(column_indices), 1 + _GROUP_VALUE_COUNT // max(1, row_count))
    columns = (row for values in parallel.map_parallel(concatenate_group, groups, progress_callback) for row in values)
    return {
        index: _to_parsed_numbers(values, int(flags[index]))
        for index, values in zip(column_indices.tolist(), columns, strict=True)
    }


def _take_rows(values: FloatArray, indices: NDArray[np.intp]) -> FloatArray:
    """Return a view if the ascending `indices` are consecutive."""
    return values[indices[0] : indices[-1] + 1] if indices[-1] - indices[0] == len(indices) - 1 else values[indices]


def _to_parsed_numbers(values: FloatArray, flags: int) -> ParsedNumbers:
    return ParsedNumbers(dict.fromkeys(_DECIMALS_BY_FLAGS[flags & _DECIMAL_FLAGS], values), bool(flags & ALL_INTEGERS))
