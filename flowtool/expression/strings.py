"""String functions, and conversions between text and other types."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowtool.data import arrow
from flowtool.expression.values import (
    FALSE,
    TRUE,
    UNKNOWN,
    OperandError,
    Value,
    ValueType,
    coerce_value,
    make_number_with_inf_as_missing,
    make_text,
)
from flowtool.language import tr

_NUMBER_PATTERN = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?$"
_MAX_TEXT_LENGTH = 10**9


def to_text(value: Value) -> Value:
    if value.type == ValueType.TEXT:
        return value
    if value.type == ValueType.DATE:
        formatted = arrow.format_dates(np.atleast_1d(value.to_timestamps()))
    else:
        formatted = arrow.format_numbers(np.atleast_1d(coerce_value(value, ValueType.NUMBER).array))
    return make_text(formatted, is_constant=value.array.ndim == 0)


def to_number(value: Value) -> Value:
    if value.type != ValueType.TEXT:
        return coerce_value(value, ValueType.NUMBER)
    strings = pc.utf8_trim_whitespace(value.dictionary)
    parsable = pc.if_else(pc.match_substring_regex(strings, _NUMBER_PATTERN), strings, arrow.make_string_scalar("nan"))
    return make_number_with_inf_as_missing(value.expand_to_rows(parsable.cast(pa.float64()), np.nan))


def to_arrow_operand(value: Value) -> Any:
    """Return text `value` for an Arrow compute function: a scalar if it is a constant, otherwise an array."""
    return value.to_strings() if value.array.ndim else value.to_strings()[0]


def concatenate_text(*args: Value) -> Value:
    is_constant = all(arg.array.ndim == 0 for arg in args)
    args = tuple(map(to_text, args))
    if np.sum(sum(arg.expand_to_rows(pc.binary_length(arg.dictionary), 0) for arg in args)) > _MAX_TEXT_LENGTH:
        raise OperandError(tr("The joined texts would take over 1 GB. Join fewer or shorter ones."))
    operands = [arg.to_strings() if is_constant else to_arrow_operand(arg) for arg in args]
    return make_text(pc.binary_join_element_wise(*operands, arrow.make_string_scalar("")), is_constant)


def make_string_mapper(transform: Callable[[Any], Any]) -> Callable[[Value], Value]:
    return lambda value: value._replace(dictionary=transform(value.dictionary))


def expand_dictionary_mask_to_rows(value: Value, mask: Any) -> Value:
    """Return the condition for each row, given `mask` with one boolean per entry of `value.dictionary`."""
    return Value(ValueType.CONDITION, value.expand_to_rows(np.where(arrow.to_numpy(mask), TRUE, FALSE), UNKNOWN))


def require_constant(value: Value) -> Any:
    """Return `value` as a Python scalar. Raise `OperandError` if it is missing or depends on the row."""
    if value.array.ndim or value.is_missing:
        raise OperandError(tr("The arguments after the first must be constants, not columns."))
    return value.to_strings()[0].as_py() if value.type == ValueType.TEXT else float(value.array)


def make_substring_predicate(search: Callable[..., Any]) -> Callable[[Value, Value], Value]:
    return lambda value, substring: expand_dictionary_mask_to_rows(
        value, search(value.dictionary, require_constant(substring), ignore_case=True)
    )


def _to_character_count(value: Value) -> int:
    return int(np.clip(require_constant(value), 0, _MAX_TEXT_LENGTH))


def extract_substring(value: Value, start: Value, count: Value) -> Value:
    offset = max(_to_character_count(start) - 1, 0)
    return value._replace(
        dictionary=pc.utf8_slice_codeunits(value.dictionary, offset, offset + _to_character_count(count))
    )


def slice_left(value: Value, count: Value) -> Value:
    return value._replace(dictionary=pc.utf8_slice_codeunits(value.dictionary, 0, _to_character_count(count)))


def slice_right(value: Value, count: Value) -> Value:
    reverse = make_string_mapper(pc.utf8_reverse)
    return reverse(slice_left(reverse(value), count))
