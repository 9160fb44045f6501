"""`Points` that stay in their columns, with one byte for a category, until a matrix is needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.points import Points, Space, split_evenly
from flowtool.cluster.transpose import stack_columns
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray, IndexArray

MAX_CODE = 254
MIN_ROW_COUNT = 100_000
"""Fewer rows do not repay the compilation of the kernels."""


class ColumnPoints(Points):
    """Unweighted, complete rows. K-Means reads their `columns`, and any other access to `blocks` stacks them."""

    columns: Sequence[NDArray[Any]]
    """Contiguous float64 numbers, or uint8 category codes."""

    def __init__(self, space: Space, columns: Sequence[NDArray[Any]]) -> None:
        vars(self).update(space=space, columns=columns, _block_offsets=np.array([0, len(columns[0])]))

    @staticmethod
    def is_suitable(space: Space, row_count: int) -> bool:
        """Return whether `assignment_columns` supports `space`, and is faster than the kernels for a matrix."""
        mismatch_costs = space.mismatch_costs[space.category_counts > 0]
        return bool(
            row_count >= MIN_ROW_COUNT
            and not space.manhattan
            and len(space.offset) <= 2 * len(mismatch_costs) <= 2 * MAX_CODE
            and space.category_counts.max() <= MAX_CODE
            and (mismatch_costs == mismatch_costs[0]).all()
        )

    @classmethod
    def from_columns(
        cls,
        space: Space,
        columns: Sequence[NDArray[Any]],
        fill_values: Sequence[float],
        progress_callback: parallel.ProgressCallback,
    ) -> ColumnPoints:
        """Convert `columns` of numbers or category indices. Missing values of column j become `fill_values[j]`."""

        def convert_column(j: int) -> NDArray[Any]:
            if not space.category_counts[j]:
                numbers = np.ascontiguousarray(columns[j], np.float64)
                return np.where(np.isnan(numbers), fill_values[j], numbers) if np.isnan(numbers.min()) else numbers
            codes = columns[j].astype(np.uint8)
            if codes.max() > MAX_CODE:  # -1 has wrapped around
                codes[codes > MAX_CODE] = fill_values[j]
            return codes

        return cls(space, parallel.map_short_tasks(convert_column, range(len(columns)), progress_callback))

    @cached_property
    def addresses(self) -> IndexArray:
        """The address of each column, for kernels: numba would recompile them for each number of arrays."""
        return np.array([column.ctypes.data for column in self.columns], np.int64)

    @cached_property
    def blocks(self) -> Sequence[FloatArray]:
        return [stack_columns(self.columns, [np.nan] * self.column_count, parallel.get_cancellation_callback())]

    def take(self, rows: Sequence[int] | IndexArray) -> FloatArray:
        return np.stack([column.take(rows) for column in self.columns], axis=1, dtype=np.float64)

    def split_into_partitions(self, max_rows: int) -> list[tuple[slice, Points]]:
        return [
            (row_slice, ColumnPoints(self.space, [column[row_slice] for column in self.columns]))
            for row_slice in split_evenly(len(self), max_rows)
        ]
