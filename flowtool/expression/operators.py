"""Arithmetic, comparison, logical and conditional operators."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow.compute as pc

from flowtool.data import arrow
from flowtool.expression import strings
from flowtool.expression.dates import convert_zoned_dates_to_utc
from flowtool.expression.values import (
    FALSE,
    MILLISECONDS_PER_DAY,
    TRUE,
    UNKNOWN,
    Array,
    OperandError,
    Value,
    ValueType,
    coerce_to_common_type,
    coerce_value,
    make_boolean_value,
    make_missing,
    make_number,
    make_number_with_inf_as_missing,
)
from flowtool.language import mark_translatable, tr

AMPERSAND_HINT = mark_translatable("& joins texts. Between conditions, write: and")

_COMPARISON_FUNCTIONS = {
    "=": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


def apply_ufunc_in_place(ufunc: np.ufunc, *args: Value) -> Array:
    """Apply `ufunc`, reusing a writable operand as the output.

    This is safe because table arrays are read-only, and each intermediate array has only one consumer.
    """
    output = next((arg.array for arg in args if arg.array.ndim and arg.array.flags.writeable), None)
    return np.asarray(ufunc(*(arg.array for arg in args), out=output))


def add_values(left: Value, right: Value) -> Value:
    if right.type == ValueType.DATE:
        left, right = right, left
    if left.type == ValueType.DATE:
        shift = np.rint(coerce_value(right, ValueType.NUMBER).array * MILLISECONDS_PER_DAY)
        total_shift = shift if left.shift_milliseconds is None else left.shift_milliseconds + shift
        return left._replace(array=np.asarray(left.array + shift), shift_milliseconds=total_shift)
    return make_number(
        apply_ufunc_in_place(np.add, coerce_value(left, ValueType.NUMBER), coerce_value(right, ValueType.NUMBER))
    )


def subtract_values(left: Value, right: Value) -> Value:
    if left.type == right.type == ValueType.DATE:
        return make_number(
            apply_ufunc_in_place(
                np.divide,
                make_number(apply_ufunc_in_place(np.subtract, *convert_zoned_dates_to_utc(left, right))),
                make_number(MILLISECONDS_PER_DAY),
            )
        )
    if left.type == ValueType.DATE:
        return add_values(left, make_number(-coerce_value(right, ValueType.NUMBER).array))
    return make_number(
        apply_ufunc_in_place(np.subtract, coerce_value(left, ValueType.NUMBER), coerce_value(right, ValueType.NUMBER))
    )


def compute_power(base: Value, exponent: Value) -> Value:
    # IEEE 754 defines 1 ^ NaN and NaN ^ 0 as 1, but a missing operand must give a missing result.
    return make_number_with_inf_as_missing(
        np.where(base.is_missing | exponent.is_missing, np.nan, base.array**exponent.array)
    )


def round_value(value: Value, decimal_places: Value | None = None) -> Value:
    """Round `value` to `decimal_places`. As in a spreadsheet, ties round away from zero."""
    scale = 10.0 ** np.clip(np.trunc(0 if decimal_places is None else decimal_places.array), -300, 300)
    # 1.005 × 100 is one ULP less than 100.5.
    scaled = np.nextafter(np.abs(value.array) * scale, np.inf)
    return make_number(
        np.where(scaled > 2**50, value.array, np.copysign(np.floor(scaled + 0.5) / scale, value.array) + 0.0)
    )


def evaluate_and(*args: Value) -> Value:
    return Value(ValueType.CONDITION, np.asarray(reduce(np.minimum, [arg.array for arg in args] or [np.array(TRUE)])))


def evaluate_or(*args: Value) -> Value:
    return Value(ValueType.CONDITION, np.asarray(reduce(np.maximum, [arg.array for arg in args] or [np.array(FALSE)])))


def evaluate_ampersand(left: Value, right: Value) -> Value:
    """Evaluate `&`: logical AND for two conditions, and string concatenation if neither is a condition."""
    if ValueType.CONDITION not in (left.type, right.type):
        return strings.concatenate_text(left, right)
    # if concatenated, region = "TOWN" & (age > 30) would be false in every row
    if left.type != right.type:
        raise OperandError(tr(AMPERSAND_HINT))
    return evaluate_and(left, right)


def compare_values(operator: str, left: Value, right: Value) -> Value:
    function_name = _COMPARISON_FUNCTIONS[operator]
    if not left.type == right.type == ValueType.TEXT:
        left, right = coerce_to_common_type(convert_zoned_dates_to_utc(left, right))
    if left.type != ValueType.TEXT:
        return make_boolean_value(
            getattr(np, function_name)(left.array, right.array), left.is_missing, right.is_missing
        )
    if operator not in ("=", "!="):
        raise OperandError(tr("Text has no order. Compare it with = or <>, or use number(…) or date(…) first."))
    if left.array.ndim == 0:
        left, right = right, left
    if right.array.ndim == 0 and not right.is_missing:
        return strings.expand_dictionary_mask_to_rows(
            left, getattr(pc, function_name)(left.dictionary, strings.to_arrow_operand(right))
        )
    is_true = arrow.to_numpy(getattr(pc, function_name)(left.to_strings(), strings.to_arrow_operand(right)))
    return make_boolean_value(is_true.reshape(left.array.shape), left.is_missing, right.is_missing)


def evaluate_in(value: Value, choices: Sequence[Value]) -> Value:
    if not choices or any(c.type != value.type or c.array.ndim or c.is_missing for c in choices):
        return reduce(
            evaluate_or, (compare_values("=", value, choice) for choice in choices), make_boolean_value(False)
        )
    if value.type == ValueType.TEXT:
        return strings.expand_dictionary_mask_to_rows(
            value, pc.is_in(value.dictionary, arrow.concatenate_arrays([c.to_strings() for c in choices]))
        )
    return make_boolean_value(np.isin(value.array, [choice.array for choice in choices]), value.is_missing)


def evaluate_if(*args: Value) -> Value:
    """Evaluate if(). `args` alternate between conditions and results, followed by an optional default."""
    conditions = [coerce_value(arg, ValueType.CONDITION).array for arg in args[:-1:2]]
    *results, default = coerce_to_common_type([*args[1::2], args[-1] if len(args) % 2 else make_missing(args[1].type)])
    array = default.array
    for test_array, result in zip(conditions[::-1], results[::-1], strict=True):
        array = np.where(test_array == TRUE, result.array, array)
        if (is_unknown := test_array == UNKNOWN).any():
            array = np.where(is_unknown, make_missing(result.type).array, array)
    return default._replace(array=array)


def evaluate_coalesce(*args: Value) -> Value:
    return reduce(lambda a, b: a._replace(array=np.where(a.is_missing, b.array, a.array)), coerce_to_common_type(args))


def to_numbers_or_dates(*args: Value) -> list[Value]:
    """Convert `args` to one type: all numbers or all dates."""
    return [
        arg if arg.type == ValueType.DATE else coerce_value(arg, ValueType.NUMBER)
        for arg in coerce_to_common_type(args)
    ]


def make_rowwise_reducer(reducer: Callable[[Any, Any], Any]) -> Callable[..., Value]:
    return lambda *args: reduce(
        lambda a, b: Value(a.type, np.asarray(reducer(a.array, b.array))), to_numbers_or_dates(*args)
    )


def compute_row_sum(*args: Value) -> Value:
    return make_number(sum(np.where(arg.is_missing, 0, arg.array) for arg in args))


def compute_row_mean(*args: Value) -> Value:
    args = tuple(to_numbers_or_dates(*args))
    return Value(args[0].type, np.asarray(compute_row_sum(*args).array / sum(~arg.is_missing for arg in args)))
