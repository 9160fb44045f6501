"""Format numbers and dates as text that parses back to the same values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import Column, Role, arrow
from flowtool.parsing.numbers import MAX_EXACT_DIGITS
from flowtool.utils.parallel import split_range
lazy from flowtool.parsing.format_kernels import try_format_dates, try_format_short_decimals

EXACT_INTEGER_LIMIT = 2**53
"""float64 represents every integer below this exactly."""
MIN_KERNEL_ROWS = 16_384
_MIN_KERNEL_CELLS = 300_000
_SCAN_ROWS = 1 << 15


def is_large_enough_for_kernels(row_count: int, column_count: int) -> bool:
    """A smaller block is formatted by Arrow, so that saving a small table compiles nothing."""
    return row_count >= MIN_KERNEL_ROWS or row_count * column_count >= _MIN_KERNEL_CELLS


def serialize_numbers(
    values: NDArray[np.float64], integer_limit: int = 10**MAX_EXACT_DIGITS, column_count: int = 1
) -> arrow.StringArray:
    """Return the shortest strings that round-trip. Integers below `integer_limit` have no exponent."""
    if (
        is_large_enough_for_kernels(len(values), column_count)
        and (strings := try_format_short_decimals(values)) is not None
    ):
        return strings
    is_integer = (np.abs(values) < integer_limit) & (values == np.floor(values))
    is_missing = np.isnan(values)
    if (is_integer | is_missing).all():
        return _serialize_integers(values, is_integer)
    strings = arrow.from_numpy(values, ~is_missing).cast(pa.large_string())
    is_long_integer = is_integer & (np.abs(values) >= 1e9)
    if is_long_integer.any():
        strings = pc.coalesce(_serialize_integers(values, is_long_integer), strings)
    return pc.replace_substring(strings, "inf", "Infinity") if np.isinf(values).any() else strings  # not translated


def serialize_numeric_column(column: Column, values: NDArray[np.float64], column_count: int) -> arrow.StringArray:
    """Serialize a 16-digit id in full, but a measurement with an exponent, so that it is not reloaded as an id."""
    integer_limit = EXACT_INTEGER_LIMIT if column.role == Role.ID else 10**MAX_EXACT_DIGITS
    return serialize_numbers(values, integer_limit, column_count)


def _serialize_integers(values: NDArray[np.float64], mask: NDArray[np.bool_]) -> arrow.StringArray:
    return arrow.from_numpy(np.where(mask, values, 0).astype(np.int64), mask).cast(pa.large_string())


def infer_date_unit(column: Column, dates: NDArray[np.datetime64]) -> str:
    """Return the coarsest unit ("D", "s" or "ms") that represents `dates` exactly. An offset requires a time."""
    dates = column.time_zone.to_utc(dates) if column.time_zone else dates
    has_time = bool(column.time_zone)
    for rows in split_range(len(dates), _SCAN_ROWS):  # the temporary arrays stay in the CPU cache
        if _has_remainder(dates[rows], 1000):
            return "ms"
        has_time = has_time or _has_remainder(dates[rows], 86_400_000)
    return "s" if has_time else "D"


def _has_remainder(dates: NDArray[np.datetime64], divisor: int) -> bool:
    milliseconds = dates.view(np.int64)
    has_remainder = milliseconds // divisor * divisor != milliseconds  # numpy vectorizes the quotient, but not `%`
    return bool(has_remainder.any() and (has_remainder & ~np.isnat(dates)).any())


def serialize_durations(days: NDArray[np.float64]) -> arrow.StringArray:
    """Format `days` like 36:05:00, with up to six decimal places for the seconds."""
    is_valid = np.isfinite(days)
    seconds, microseconds = np.divmod(np.rint(np.abs(np.where(is_valid, days, 0)) * 86_400e6), 1e6)
    fields = [(":", seconds // 60 % 60, 2), (":", seconds % 60, 2), (".", microseconds, 6)]
    strings = pc.binary_join_element_wise(
        arrow.from_strings(["", "-"]).take(arrow.from_numpy((days < 0).view(np.int8), is_valid)),
        arrow.format_numbers(seconds // 3600),
        *(arrow.format_prefixed_padded_ids(prefix, field.astype(np.int64), width) for prefix, field, width in fields),
        arrow.make_string_scalar(""),
    )
    return pc.ascii_rtrim(pc.ascii_rtrim(strings, "0"), ".")


def serialize_dates(
    column: Column, values: NDArray[np.datetime64], unit: str, column_count: int = 1
) -> arrow.StringArray:
    """Format `values` like 2024-03-01 09:30:00, or 2024-03-01T09:30:00+07:00 in a zone, truncated to `unit`."""
    if column.time_zone:
        return arrow.format_dates_with_offsets(*column.time_zone.split_values(values), unit)
    uses_kernel = unit != "ms" and is_large_enough_for_kernels(len(values), column_count)
    if uses_kernel and (strings := try_format_dates(values, unit == "s")):
        return strings
    unit_counts = values.astype(f"datetime64[{unit}]").view(np.int64)
    if unit == "D":
        return (
            arrow.from_numpy(unit_counts.astype(np.int32), ~np.isnat(values)).view(pa.date32()).cast(pa.large_string())
        )
    return arrow.from_numpy(unit_counts, ~np.isnat(values)).view(pa.timestamp(unit)).cast(pa.large_string())
