"""Convert dates to and from the numbers that are clustered: days since 1970-01-01."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowtool.data import Column, ColumnType, ColumnValues, Schema, Table
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

_EPOCH = np.datetime64(0, "ms")
_MILLISECONDS_PER_DAY = 86_400_000


def convert_dates_to_days(dates: ColumnValues) -> FloatArray:
    days: FloatArray = (dates - _EPOCH) / np.timedelta64(_MILLISECONDS_PER_DAY, "ms")
    return days


def convert_days_to_dates(days: FloatArray) -> ColumnValues:
    milliseconds = np.rint(np.nan_to_num(days) * _MILLISECONDS_PER_DAY).astype(np.int64)
    return np.where(np.isnan(days), np.datetime64("NaT", "ms"), milliseconds.astype("datetime64[ms]"))


def format_days_as_iso_date(days: float) -> str:
    """Format `days` as an ISO date, with the time if it is not midnight."""
    return str(np.datetime_as_string(convert_days_to_dates(np.array([days]))[0], "auto")).replace("T", " ")


def parse_iso_date_to_days(text: str) -> float:
    """Invert `format_days_as_iso_date`. Raise ValueError if `text` is not an ISO date."""
    return float(convert_dates_to_days(np.datetime64(text, "ms")))


def convert_date_columns_to_days(table: Table, columns: Sequence[Column], progress_callback: ProgressCallback) -> Table:
    """Return `table` with the date columns among `columns` as numeric columns of days."""
    names = {column.name for column in columns if column.type == ColumnType.DATE}
    if not names:
        return table
    converted = table.changed(
        lambda block: block.with_cells(
            {**block.cells, **{name: convert_dates_to_days(block.cells[name]) for name in names}}
        ),
        progress_callback=progress_callback,
    )
    schema = Schema(Column(c.name, ColumnType.NUMERIC) if c.name in names else c for c in table.schema)
    return replace(converted, schema=schema)
