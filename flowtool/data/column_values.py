"""Formatting of column values, and handling of missing values."""

import math

import numpy as np
from numpy.typing import NDArray

from flowtool.data.block import ColumnValues, take_values
from flowtool.data.column import Column, ColumnType
from flowtool.utils.formatting import format_compact_number
lazy from flowtool.data import arrow

_MISSING_VALUES = {
    ColumnType.NUMERIC: np.nan,
    ColumnType.NOMINAL: np.int32(-1),
    ColumnType.DATE: np.datetime64("NaT", "ms"),
}


def format_cell(column: Column, values: ColumnValues, row: int) -> str | None:
    """Format `values[row]` briefly for display. Return None if it is missing."""
    value = values[row]
    match column.type:
        case ColumnType.NUMERIC if column.is_duration and math.isfinite(value):
            return format_duration(value, decimal_places=3)
        case ColumnType.NUMERIC:
            return None if math.isnan(value) else format_compact_number(value)
        case ColumnType.NOMINAL:
            return None if value < 0 else column.labels[int(value)]
        case ColumnType.DATE:
            value = column.time_zone.split_values(values[row : row + 1])[0][0] if column.time_zone else value
            return None if np.isnat(value) else str(np.datetime_as_string(value, "auto")).replace("T", " ")
        case ColumnType.STRING:
            return str(value.as_py()) if value.is_valid else None


def format_duration(days: float, decimal_places: int = 0) -> str:
    """Format `days` as h:mm:ss, with up to `decimal_places` for the seconds."""
    if not abs(days) < 1e9:
        return format_compact_number(days)
    seconds, fraction = divmod(round(abs(days) * 86_400 * 10**decimal_places), 10**decimal_places)
    text = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * bool(days < 0) + text + f".{fraction:0{decimal_places}}".rstrip("0").rstrip(".")


def get_missing_mask(values: ColumnValues) -> NDArray[np.bool_]:
    if not isinstance(values, np.ndarray):
        return arrow.to_numpy(values.is_null())
    return values < 0 if values.dtype.kind == "i" else np.isnan(values)


def make_missing_values(column_type: ColumnType, row_count: int) -> ColumnValues:
    if column_type == ColumnType.STRING:
        return arrow.take_or_null(arrow.from_strings([]), np.full(row_count, -1))
    return np.full(row_count, _MISSING_VALUES[column_type])


def take_or_missing(values: ColumnValues, indices: NDArray[np.integer]) -> ColumnValues:
    """Return `values` at `indices`, with a missing value where the index is -1."""
    if not isinstance(values, np.ndarray):
        return arrow.take_or_null(values, indices)
    missing_value = np.array({"f": np.nan, "i": -1, "M": "NaT"}[values.dtype.kind], values.dtype)
    return take_values(np.append(values, missing_value), indices)


def to_string_array(column: Column, values: ColumnValues) -> ColumnValues:
    """Convert `values` to those of a string column without rounding: 7 becomes "7", and dates use ISO format."""
    match column.type:
        case ColumnType.NUMERIC:
            return arrow.format_numbers(values)
        case ColumnType.NOMINAL:
            return arrow.take_or_null(arrow.from_strings(column.labels), values)
        case ColumnType.DATE if column.time_zone:
            return arrow.format_dates_with_offsets(*column.time_zone.split_values(values))
        case ColumnType.DATE:
            return arrow.format_dates(values)
        case ColumnType.STRING:
            return values
