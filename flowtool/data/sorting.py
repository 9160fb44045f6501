"""Stable sorting of rows by the values of a column."""

import numpy as np
from numpy.typing import NDArray

from flowtool.data.block import ColumnValues, take_values
from flowtool.data.column import Column, ColumnType
from flowtool.data.column_values import get_missing_mask
from flowtool.utils.sorting import sort_indices_ascending
lazy from flowtool.data import arrow


def sort_row_indices(column: Column, values: ColumnValues, descending: bool = False) -> NDArray[np.intp]:
    """Return the indices that stably sort `values`. Labels sort in declared order, and missing values come last."""
    if column.type == ColumnType.STRING:
        return arrow.sort_indices_alphabetically(values, descending)
    is_missing = get_missing_mask(values)
    if column.type == ColumnType.DATE:
        values = (column.time_zone.to_utc(values) if column.time_zone else values).view(np.int64)
    if not is_missing.any():
        return sort_indices_ascending(-values if descending else values, take_values)
    valid_indices = np.flatnonzero(~is_missing)
    order = sort_indices_ascending(-values[valid_indices] if descending else values[valid_indices], take_values)
    return np.append(valid_indices[order], np.flatnonzero(is_missing))
