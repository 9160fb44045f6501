"""The missing count and value range of each column, computed in one pass over the blocks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowtool.data import Block, Column, ColumnType, Table, get_missing_mask, reduce_blocks
from flowtool.data.value_formatting import convert_dates_to_milliseconds
from flowtool.utils.parallel import ProgressCallback, ignore_progress


class ColumnRangeAndMissingCount(NamedTuple):
    missing_count: int
    minimum: float = math.inf
    """For a date column, in milliseconds since the epoch."""
    maximum: float = -math.inf

    def merge(self, other: ColumnRangeAndMissingCount) -> ColumnRangeAndMissingCount:
        return ColumnRangeAndMissingCount(
            self.missing_count + other.missing_count, min(self.minimum, other.minimum), max(self.maximum, other.maximum)
        )


def compute_ranges_and_missing_counts(
    table: Table, columns: Sequence[Column], progress_callback: ProgressCallback = ignore_progress
) -> list[ColumnRangeAndMissingCount]:
    return reduce_blocks(
        table,
        [column.to_base_column() for column in columns],
        _compute_block_range_and_missing,
        ColumnRangeAndMissingCount.merge,
        progress_callback,
    )


def _compute_block_range_and_missing(column: Column, block: Block, start: int) -> ColumnRangeAndMissingCount:
    values = block.cells[column.name]
    missing_count = int(np.count_nonzero(get_missing_mask(values)))
    if column.type not in (ColumnType.NUMERIC, ColumnType.DATE):
        return ColumnRangeAndMissingCount(missing_count)
    numbers = convert_dates_to_milliseconds(column, values)
    return ColumnRangeAndMissingCount(
        missing_count, np.fmin.reduce(numbers, initial=math.inf), np.fmax.reduce(numbers, initial=-math.inf)
    )
