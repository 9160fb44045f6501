"""Date functions: parsing, construction and extraction of components."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np

from flowtool.data.time_zone import TimeZone
from flowtool.expression.values import (
    MILLISECONDS_PER_DAY,
    Array,
    OperandError,
    Value,
    ValueType,
    coerce_value,
    make_date,
    make_number,
)
from flowtool.language import tr

_ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,3})?)?)?", re.ASCII)


def _parse_timestamp(text: str) -> np.datetime64:
    if _ISO_DATE_PATTERN.fullmatch(text.strip()):
        with suppress(ValueError):
            return np.datetime64(text.strip(), "ms")
    return np.datetime64("NaT", "ms")


@lru_cache(maxsize=256)
def parse_date_literal(text: str) -> Value:
    value = make_date(np.array(_parse_timestamp(text)))
    if value.is_missing:
        raise OperandError(
            tr("This is not a date. Write the year, month and day, as in 2024-12-31 or 2024-12-31 18:30.")
        )
    return value


def to_date(*args: Value) -> Value:
    if len(args) == 3:
        return _make_date_from_parts(*(np.floor(coerce_value(arg, ValueType.NUMBER).array) for arg in args))
    if len(args) == 2:
        raise OperandError(tr("Write it as {usage}.", usage="date(year, month, day)"))  # not translated
    if args[0].type != ValueType.TEXT:
        return make_date(coerce_value(args[0], ValueType.DATE).to_timestamps().astype("datetime64[D]"))
    if args[0].array.ndim == 0 and not args[0].is_missing:
        return parse_date_literal(args[0].to_strings()[0].as_py())
    encoded = args[0].dictionary.dictionary_encode()
    timestamps = np.array([_parse_timestamp(string) for string in encoded.dictionary.to_pylist()], "datetime64[ms]")
    deduplicated = args[0]._replace(array=args[0].expand_to_rows(encoded.indices, -1))
    return Value(ValueType.DATE, deduplicated.expand_to_rows(make_date(timestamps).array, np.nan))


def _make_date_from_parts(year: Array, month: Array, day: Array) -> Value:
    """Build dates from components. As in a spreadsheet, month 13 is January of the next year."""
    months = (year - 1970) * 12 + month - 1
    is_valid = (np.abs(months) < 1e6) & (np.abs(day) < 1e7)
    month_start = np.where(is_valid, months, 0).astype(np.int64).astype("datetime64[M]")
    days = month_start + np.where(is_valid, day - 1, 0).astype(np.int64).astype("timedelta64[D]")
    return make_date(np.where(is_valid, days, np.datetime64("NaT", "D")))


def convert_zoned_dates_to_utc(*values: Value) -> list[Value]:
    """Return `values` as instants if all have a zone, so that they compare correctly, or else unchanged."""
    if not all(value.time_zone for value in values):
        return list(values)
    return [Value(ValueType.DATE, value.array - _get_offset_milliseconds(value)) for value in values]


def _get_offset_milliseconds(value: Value) -> Array:
    assert value.time_zone
    unshifted = value.array if value.shift_milliseconds is None else value.array - value.shift_milliseconds
    return value.time_zone.get_offset_milliseconds(unshifted)


def find_shared_time_zone(values: Iterable[Value]) -> TimeZone | None:
    """Return the zone that gives each date among `values` its offset, if there is one. Constants adopt that zone."""
    dates = [value for value in values if value.type == ValueType.DATE and value.array.ndim]
    if len({value.time_zone for value in dates}) != 1 or not (time_zone := dates[0].time_zone):
        return None
    is_shifted = any(value.shift_milliseconds is not None for value in dates)
    return None if is_shifted and time_zone.transitions else time_zone


def to_epoch_units(value: Value, unit: str) -> Array:
    """Return the number of whole datetime64 `unit`s since 1970-01-01, with NaN for missing."""
    timestamps = value.to_timestamps()
    return np.where(np.isnat(timestamps), np.nan, timestamps.astype(f"datetime64[{unit}]").view(np.int64))


def to_epoch_days(value: Value) -> Array:
    """Return the number of whole days since 1970-01-01."""
    days = np.asarray(value.array / MILLISECONDS_PER_DAY)
    return np.floor(days, out=days)


def apply_with_day_lookup_table(compute: Callable[[Value], Array], value: Value) -> Value:
    """Apply `compute`, which must depend only on the day, to `value`.

    Calendar arithmetic is slow, so it uses a lookup table if there are many rows per day in the range.
    """
    days = to_epoch_days(value)
    first, last = (ufunc.reduce(days, axis=None, initial=np.nan) for ufunc in (np.fmin, np.fmax))
    if not last - first < days.size // 2:
        return make_number(compute(value))
    lookup_table = compute(Value(ValueType.DATE, np.append(np.arange(first, last + 1), np.nan) * MILLISECONDS_PER_DAY))
    days -= first
    return make_number(
        lookup_table.take(np.fmin(days, len(lookup_table) - 1, out=days).astype(np.intp), out=days, mode="clip")
    )


def get_day_of_month(value: Value) -> Array:
    return np.asarray(
        to_epoch_units(value, "D") - to_epoch_units(make_date(value.to_timestamps().astype("datetime64[M]")), "D") + 1
    )
