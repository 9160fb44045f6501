"""The typed, vectorized values that formulas evaluate to."""

from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import ColumnType, ColumnValues, arrow, normalize_nfc
from flowtool.data.time_zone import TimeZone
from flowtool.language import mark_translatable, tr

type Array = NDArray[Any]

MILLISECONDS_PER_DAY = 86_400_000.0
FALSE, UNKNOWN, TRUE = np.int8(0), np.int8(1), np.int8(2)
"""Three-valued logic. With this ordering, AND is the minimum and OR is the maximum."""

_MIN_TIMESTAMP, _MAX_TIMESTAMP = np.array(["0001-01-01", "9999-12-31T23:59:59.999"], "datetime64[ms]").astype(
    np.float64
)
_NAT_INT64 = np.iinfo(np.int64).min
_MIN_COMBINING_MARK_BYTE = 0xCC


class ValueType(StrEnum):
    NUMBER = mark_translatable("a number")
    TEXT = mark_translatable("text")
    DATE = mark_translatable("a date")
    CONDITION = mark_translatable("a condition")


VALUE_TYPE_BY_COLUMN_TYPE = {
    ColumnType.NUMERIC: ValueType.NUMBER,
    ColumnType.NOMINAL: ValueType.TEXT,
    ColumnType.STRING: ValueType.TEXT,
    ColumnType.DATE: ValueType.DATE,
}
_CONVERSION_HINTS = {
    (ValueType.TEXT, ValueType.NUMBER): mark_translatable("Use number(…) to read digits, or & to join texts."),
    (ValueType.TEXT, ValueType.DATE): mark_translatable("Use date(…) to read it as one."),
    (ValueType.NUMBER, ValueType.DATE): mark_translatable("Write a date as 2024-12-31."),
    (ValueType.DATE, ValueType.NUMBER): mark_translatable("Use year(…), or subtract another date to get days."),
    (None, ValueType.CONDITION): mark_translatable("Compare it with something."),
    (None, ValueType.TEXT): mark_translatable("Use text(…) to write it as text."),
}
"""Keyed by the actual type, or None for any type, and the expected type."""


class OperandError(Exception):
    """An operand that is invalid for its operation. The evaluator adds the position in the formula."""


class Value(NamedTuple):
    """The result of an expression on a block of rows."""

    type: ValueType
    array: Array
    """One element per row, or a 0-dimensional array for a constant.

    Numbers and dates (in milliseconds) are floats, with NaN for missing. Text is indices into `dictionary`,
    with -1 for missing, so that a string operation runs once per label.
    """
    dictionary: arrow.StringArray = None
    time_zone: TimeZone | None = None
    """The UTC offsets of dates, which `array` holds as local times."""
    shift_milliseconds: Array | None = None
    """What was added to the dates since they were read. They keep the offsets that they had before."""

    @property
    def is_missing(self) -> Array:
        if self.type == ValueType.TEXT:
            return self.array < 0
        return np.asarray(self.array == UNKNOWN if self.type == ValueType.CONDITION else np.isnan(self.array))

    @property
    def is_true(self) -> Array:
        return np.asarray(self.array == TRUE)

    def expand_to_rows(self, results: Any, missing_fill: Any) -> Array:
        """Map `results`, one per entry of `dictionary`, to rows. Missing rows get `missing_fill`."""
        results = results if isinstance(results, np.ndarray) else arrow.to_numpy(results)
        return np.asarray(np.append(results, missing_fill).take(self.array))

    def to_strings(self) -> arrow.StringArray:
        return arrow.take_or_null(self.dictionary, np.atleast_1d(self.array))

    def to_timestamps(self) -> Array:
        in_range = (self.array >= _MIN_TIMESTAMP) & (self.array <= _MAX_TIMESTAMP)
        return np.where(in_range, np.rint(self.array).astype(np.int64), _NAT_INT64).view("datetime64[ms]")


def make_number(array: Any) -> Value:
    return Value(ValueType.NUMBER, np.asarray(array, np.float64))


def make_number_with_inf_as_missing(array: Any) -> Value:
    """Return a number value in which infinite elements, such as x / 0, are missing."""
    is_infinite = np.isinf(array)
    return make_number(np.where(is_infinite, np.nan, array) if is_infinite.any() else array)


def make_date(timestamps: Array) -> Value:
    array = np.asarray(timestamps, "datetime64[ms]")
    milliseconds = array.view(np.int64).astype(np.float64)
    if milliseconds.min(initial=0) == _NAT_INT64:
        milliseconds[np.isnat(array)] = np.nan
    return Value(ValueType.DATE, milliseconds)


def make_boolean_value(is_true: Any, *unknown_masks: Any) -> Value:
    array = np.asarray(is_true).view(np.int8) * TRUE
    for unknown_mask in unknown_masks:
        if unknown_mask.any():
            array = np.where(unknown_mask, UNKNOWN, array)
    return Value(ValueType.CONDITION, np.asarray(array))


@lru_cache(maxsize=256)
def make_text_constant(content: str) -> Value:
    return Value(ValueType.TEXT, np.array(0, np.int32), arrow.from_strings([content]))


def make_text(strings: ColumnValues, is_constant: bool = False) -> Value:
    """Return an NFC-normalized text value from an Arrow array with a string or null per row."""
    indices = np.arange(len(strings), dtype=np.int32)
    if strings.null_count:
        indices[arrow.to_numpy(strings.is_null())] = -1
        strings = pc.coalesce(strings, arrow.make_string_scalar(""))
    if len(strings) and strings.buffers()[2] is not None:
        offsets, utf8_bytes = arrow.get_string_buffers(strings)
        if utf8_bytes[offsets[0] : offsets[-1]].max(initial=0) >= _MIN_COMBINING_MARK_BYTE:
            strings = arrow.transform_strings_matching_regex(
                strings, r"\p{M}", lambda accented: arrow.map_strings(accented, normalize_nfc)
            )
    return Value(ValueType.TEXT, indices.reshape(()) if is_constant else indices, strings)


def make_missing(value_type: ValueType) -> Value:
    if value_type == ValueType.TEXT:
        return make_text_constant("")._replace(array=np.array(-1, np.int32))
    return Value(value_type, np.array(UNKNOWN if value_type == ValueType.CONDITION else np.nan))


def is_missing_constant(value: Value) -> bool:
    return value.array.ndim == 0 and bool(value.is_missing)


def coerce_value(value: Value, target_type: ValueType) -> Value:
    """Convert `value` to `target_type` if that is unambiguous, and otherwise raise `OperandError`.

    A condition converts to 1 or 0, and a missing constant converts to any type.
    """
    if value.type == target_type:
        return value
    if is_missing_constant(value):
        return make_missing(target_type)
    if (value.type, target_type) == (ValueType.CONDITION, ValueType.NUMBER):
        return make_number(np.array([0, np.nan, 1]).take(value.array))
    message = tr("This is {actual}, but {expected} is needed.", actual=tr(value.type), expected=tr(target_type))
    hint = _CONVERSION_HINTS.get((value.type, target_type)) or _CONVERSION_HINTS.get((None, target_type))
    raise OperandError(f"{message} {tr(hint)}" if hint else message)


def coerce_to_common_type(values: Sequence[Value]) -> list[Value]:
    """Convert `values` to a common type. Text values get a shared dictionary."""
    types = list(dict.fromkeys(value.type for value in values if not is_missing_constant(value))) or [values[0].type]
    if set(types) == {ValueType.CONDITION, ValueType.NUMBER}:
        types = [ValueType.NUMBER]
    if len(types) > 1:
        message = tr(
            "This mixes {first} with {second}. Make them the same with number(…), text(…) or date(…).",
            first=tr(types[0]),
            second=tr(types[1]),
        )
        raise OperandError(message)
    values = [coerce_value(value, types[0]) for value in values]
    if types[0] != ValueType.TEXT:
        return values
    dictionary = arrow.concatenate_arrays([value.dictionary for value in values])
    offsets = np.cumsum([0, *(len(value.dictionary) for value in values)], dtype=np.int32)
    return [
        Value(ValueType.TEXT, np.where(v.is_missing, -1, v.array + offsets[i]), dictionary)
        for i, v in enumerate(values)
    ]
