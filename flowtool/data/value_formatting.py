"""Format numbers, percentages, dates and labels for display."""

import math
import re

lazy import numpy as np

from flowtool.data.block import ColumnValues
from flowtool.data.column import Column, ColumnType, normalize_nfc
from flowtool.language import format_number, tr
from flowtool.utils.formatting import escape_control_characters, format_compact_number
lazy from flowtool.data.column_values import format_cell

MILLISECONDS_PER_DAY = 86_400_000
NO_VALUE_TEXT = "–"
_YEAR_NAME_PATTERN = re.compile(r"year|(?<![a-z])(?:yr|năm|nam)(?![a-z])", re.IGNORECASE)  # not translated


def convert_dates_to_milliseconds(column: Column, values: ColumnValues) -> ColumnValues:
    """Convert a date column to milliseconds since 1970, with NaN for NaT. Return other values unchanged."""
    return np.where(np.isnat(values), np.nan, values.view(np.int64)) if column.type == ColumnType.DATE else values


def format_at_reference_precision(value: float, reference: float = math.nan) -> str:
    """Format `value` with the decimal places that give `reference` three significant digits.

    A shared `reference` aligns the values of a column. It defaults to `value` itself.
    """
    if not math.isfinite(value) or not value:
        return "0" if value == 0 else NO_VALUE_TEXT
    decimal_places = 2 - math.floor(math.log10(reference if 0 < reference < math.inf else abs(value)))
    if abs(value) >= 1e15 or decimal_places > 9:
        return format_number(value, ".4g")
    for magnitude, suffix in (1e12, "T"), (1e9, "B"), (1e6, "M"):
        if magnitude <= reference < math.inf and abs(value) >= magnitude / 100:  # incomes in đồng have eight digits
            return format_at_reference_precision(value / magnitude, reference / magnitude) + suffix
    # A value much smaller than `reference` gets up to two more decimal places; below that it prints as 0.
    decimal_places = max(0, decimal_places, min(decimal_places + 2, -math.floor(math.log10(abs(value)))))
    return format_number(value, f",.{decimal_places}f") if round(value, decimal_places) else "0"


def is_year_range(column_name: str, minimum: float, maximum: float) -> bool:
    """Return whether a numeric column with these bounds holds calendar years, which take no thousands separator."""
    earliest_year = 1500 if is_year_column_name(column_name) else 1900
    return earliest_year <= minimum <= maximum <= 2100 and minimum % 1 == maximum % 1 == 0


def is_year_column_name(column_name: str) -> bool:
    return bool(_YEAR_NAME_PATTERN.search(normalize_nfc(column_name)))


def format_percent(fraction: float) -> str:
    """Format `fraction` as a whole percentage. Values that would round to 0% or 100% become "<1%" or ">99%"."""
    if math.isnan(fraction):
        return NO_VALUE_TEXT
    return "<1%" if 1e-12 < fraction <= 0.005 else ">99%" if 0.995 <= fraction < 1 - 1e-12 else f"{abs(fraction):.0%}"


def format_timestamp(milliseconds: float, with_time: bool) -> str:
    if not math.isfinite(milliseconds):
        return NO_VALUE_TEXT
    timestamp = np.datetime64(round(milliseconds), "ms")
    return str(np.datetime_as_string(timestamp, "m" if with_time else "D")).replace("T", " ")


def truncate_text(text: str, max_length: int = 40) -> str:
    """Return `text` on one printable line, elided to `max_length` characters."""
    return escape_control_characters(text if len(text) <= max_length else text[: max_length - 1] + "…")


def format_display_cell(column: Column, values: ColumnValues, row: int) -> str:
    text = format_cell(column, values, row)
    return tr("missing") if text is None else truncate_text(text)


def format_report_value(value: float | str | None) -> str:
    """Format `value` for a text table. Strings are truncated, since one long string would widen every line."""
    if value is None:
        return "?"
    return truncate_text(value, 80) if isinstance(value, str) else format_compact_number(value)
