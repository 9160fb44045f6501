"""Conversion between tables and pandas DataFrames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from flowtool.data import arrow
from flowtool.data.base_table import BaseTable
from flowtool.data.block import ColumnValues
from flowtool.data.column import Column, ColumnType
from flowtool.data.roles import MAX_LABELS
from flowtool.data.time_zone import NO_OFFSET, fit_and_unpack, pack_timestamps
from flowtool.errors import FlowtoolError, require_type
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray

_MAX_EXACT_INTEGER = 2**53


def to_dataframe(table: BaseTable) -> pd.DataFrame:
    columns = {column.name: _to_pandas_array(column, table.cells(column.name)) for column in table.schema}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False)


def _to_pandas_array(column: Column, values: ColumnValues) -> Any:
    if column.type == ColumnType.NOMINAL:
        return pd.Categorical.from_codes(values.copy(), pd.Index(list(column.labels), dtype="str"))
    if column.type == ColumnType.DATE and column.time_zone:
        return pd.DatetimeIndex(column.time_zone.to_utc(values), tz="UTC").tz_convert(column.time_zone.arrow_name).array
    return pd.array(values, dtype="str") if column.type == ColumnType.STRING else values.copy()


def convert_dataframe_to_columns(
    frame: pd.DataFrame, weights: Sequence[float] | None
) -> tuple[list[Column], list[ColumnValues], FloatArray | None]:
    """Return the columns of `frame`, their values, and the validated `weights`."""
    require_type(frame, pd.DataFrame, "from_pandas takes a DataFrame")  # not translated
    converted = parallel.map_parallel(lambda item: _convert_series(str(item[0]), item[1]), list(frame.items()))
    row_weights = None if weights is None else np.array(weights, np.float64)
    if row_weights is not None and (
        row_weights.shape != (len(frame),) or not (np.isfinite(row_weights) & (row_weights >= 0)).all()
    ):
        raise FlowtoolError(tr("weights must have one finite, non-negative value for each row."))
    return [column for column, _ in converted], [values for _, values in converted], row_weights


def _convert_series(name: str, series: pd.Series[Any]) -> tuple[Column, ColumnValues]:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _make_nominal_column(name, series.cat.codes.to_numpy(), series.cat.categories)
    inferred_dtype = types.infer_dtype(series, skipna=True)
    if inferred_dtype in ("datetime64", "datetime", "date"):
        return _convert_dates(name, series)
    if inferred_dtype in ("timedelta64", "timedelta", "time"):
        durations = pd.to_timedelta(series.astype("str") if inferred_dtype == "time" else series)
        return Column(name, ColumnType.NUMERIC, is_duration=True), durations.to_numpy() / np.timedelta64(1, "D")
    # Larger integers are ids or card numbers, which float64 would round.
    loses_precision = inferred_dtype == "integer" and (series.dropna().abs() > _MAX_EXACT_INTEGER).any()
    if inferred_dtype in ("integer", "floating", "mixed-integer-float", "decimal") and not loses_precision:
        return Column(name, ColumnType.NUMERIC), series.to_numpy(np.float64, copy=True, na_value=np.nan)
    strings = series.astype("str")
    codes, labels = pd.factorize(strings)
    if len(labels) > max(MAX_LABELS, len(series) / 2):
        return Column(name, ColumnType.STRING), pa.table({name: strings})[0].cast(pa.large_string()).combine_chunks()
    return _make_nominal_column(name, codes, labels)


def _convert_dates(name: str, series: pd.Series[Any]) -> tuple[Column, ColumnValues]:
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        timestamps = pa.array(series)
        packed, zone_name = arrow.pack_zoned_timestamps(timestamps), timestamps.type.tz
    else:
        instants = pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy().astype("datetime64[ms]")
        if series.dtype != object:
            return Column(name, ColumnType.DATE), instants
        offsets = [value.utcoffset() if getattr(value, "tzinfo", None) else None for value in series]
        minutes = np.array([NO_OFFSET if o is None else o.total_seconds() // 60 for o in offsets], np.int64)
        local_times = instants + np.where(minutes == NO_OFFSET, 0, minutes).astype("m8[m]")
        packed, zone_name = pack_timestamps(local_times, minutes), ""
    time_zone, values = fit_and_unpack(packed, zone_name)
    return Column(name, ColumnType.DATE, time_zone=time_zone), values


def _make_nominal_column(name: str, codes: Any, categories: Any) -> tuple[Column, ColumnValues]:
    # The categories 1 and "1" become one label.
    label_codes, labels = pd.factorize(pd.Index([str(category) for category in categories], dtype="str"))
    return Column(name, ColumnType.NOMINAL, tuple(labels)), np.append(label_codes, -1).astype(np.int32)[codes]
