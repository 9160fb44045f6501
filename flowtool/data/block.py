"""A block of consecutive rows in columnar storage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray, IndexArray, Mask
lazy from flowtool.data import arrow
lazy from flowtool.data.gather import filter_values, gather_values

MIN_GATHER_ROWS = 200_000
"""Fewer rows do not repay loading the kernel."""

type ColumnValues = Any
"""The values of one column. The representation and the missing value depend on the column type:

numeric: float64, NaN. nominal: int32 indices into the labels, -1. date: datetime64[ms], NaT.
string: an Arrow large_string array, null.
"""


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows of a table. `cells` maps each column name to its read-only values."""

    cells: Mapping[str, ColumnValues]
    row_ids: IndexArray
    """Each row's index in the source table that it was loaded into."""
    weights: FloatArray | None = None
    original_values: Mapping[str, ColumnValues] = field(default_factory=dict)
    """The values of `Schema.original_columns`, by `OriginalColumn.key`."""

    def __post_init__(self) -> None:
        # Blocks share arrays with each other and with the cache, so the arrays must be read-only.
        object.__setattr__(self, "cells", MappingProxyType(dict(self.cells)))
        for array in self._list_arrays():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (dict(self.cells), self.row_ids, self.weights, self.original_values)

    def __len__(self) -> int:
        return len(self.row_ids)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._list_arrays() if array is not None)

    def _list_arrays(self) -> list[Any]:
        return [*self.cells.values(), *self.original_values.values(), self.row_ids, self.weights]

    def with_cells(self, cells: Mapping[str, ColumnValues]) -> Block:
        return Block(cells, self.row_ids, self.weights, self.original_values)

    def take(
        self, rows: slice | NDArray[np.intp], progress_callback: parallel.ProgressCallback = parallel.ignore_progress
    ) -> Block:
        arrays = self._list_arrays()
        row_count = 0 if isinstance(rows, slice) else len(rows)
        if row_count >= MIN_GATHER_ROWS and all(isinstance(array, np.ndarray | None) for array in arrays):
            row_count = 0  # one column at a time, since `gather_values` divides its rows among the threads
        return self._from_arrays(
            parallel.map_columns(partial(take_values, rows=rows), arrays, row_count, progress_callback)
        )

    def filter(self, mask: Mask, progress_callback: parallel.ProgressCallback = parallel.ignore_progress) -> Block:
        """Return the rows where `mask` is true."""
        if (row_count := int(np.count_nonzero(mask))) == len(self):
            return self
        if row_count < MIN_GATHER_ROWS:
            return self.take(np.flatnonzero(mask), progress_callback)

        def filter_array(array: ColumnValues | None) -> ColumnValues:
            if isinstance(array, np.ndarray):
                return filter_values(array, mask)
            return None if array is None else arrow.take_rows(array, np.flatnonzero(mask))

        return self._from_arrays(parallel.map_parallel(filter_array, self._list_arrays(), progress_callback))

    def _from_arrays(self, all_arrays: Sequence[Any]) -> Block:
        """Return a block with the same columns from arrays in the order of `_list_arrays`."""
        *arrays, row_ids, weights = all_arrays
        original_values = dict(zip(self.original_values, arrays[len(self.cells) :], strict=True))
        return Block(dict(zip(self.cells, arrays, strict=False)), row_ids, weights, original_values)


def concatenate_blocks(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    cells = {name: concatenate_values([block.cells[name] for block in blocks]) for name in blocks[0].cells}
    original_values = {
        key: concatenate_values([block.original_values[key] for block in blocks]) for key in blocks[0].original_values
    }
    return Block(
        cells, concatenate_values([block.row_ids for block in blocks]), concatenate_weights(blocks), original_values
    )


def concatenate_weights(blocks: Sequence[Block]) -> NDArray[np.float64] | None:
    """Concatenate the row weights of `blocks`. Return None if no block has weights."""
    if all(block.weights is None for block in blocks):
        return None
    return np.concatenate([np.ones(len(b)) if b.weights is None else b.weights for b in blocks])


def take_values(values: ColumnValues | None, rows: slice | NDArray[np.integer]) -> ColumnValues:
    if values is None:
        return None
    if isinstance(rows, slice):
        return values[rows]
    if not isinstance(values, np.ndarray):
        return arrow.take_rows(values, rows)
    return gather_values(values, rows) if len(rows) >= MIN_GATHER_ROWS else values.take(rows)


def concatenate_values(arrays: Sequence[ColumnValues]) -> ColumnValues:
    if len(arrays) == 1:
        return arrays[0]
    return np.concatenate(arrays) if isinstance(arrays[0], np.ndarray) else arrow.concatenate_arrays(arrays)
