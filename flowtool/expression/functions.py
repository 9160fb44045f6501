"""The registry of functions and operators, with their signatures and their help text for the editor."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from flowtool.expression import dates, operators, strings
from flowtool.expression.tokenizer import MAX_FORMULA_LENGTH
from flowtool.expression.values import (
    TRUE,
    Value,
    ValueType,
    make_boolean_value,
    make_missing,
    make_number,
    make_number_with_inf_as_missing,
)
from flowtool.language import mark_translatable

_NUMBER = ValueType.NUMBER
_TEXT = ValueType.TEXT
_DATE = ValueType.DATE
_CONDITION = ValueType.CONDITION
_UNLIMITED = MAX_FORMULA_LENGTH


class FunctionSpec(NamedTuple):
    usage: str
    help: str
    compute: Callable[..., Value] | None
    """None for a function that exists only as a whole-column aggregate."""
    arg_types: tuple[ValueType | None, ...] = (_NUMBER,)
    """None accepts any type. The last entry applies to all remaining arguments."""
    min_args: int = 1
    max_args: int = 1

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]


def _wrap_ufunc_with_inf_as_missing(ufunc: np.ufunc) -> Callable[..., Value]:
    return lambda *args: make_number_with_inf_as_missing(operators.apply_ufunc_in_place(ufunc, *args))


def _compute_log(value: Value, base: Value | None = None) -> Value:
    if base is None:
        return _wrap_ufunc_with_inf_as_missing(np.log)(value)
    return _wrap_ufunc_with_inf_as_missing(np.divide)(
        _wrap_ufunc_with_inf_as_missing(np.log2)(value), _wrap_ufunc_with_inf_as_missing(np.log2)(base)
    )


def _make_date_part_spec(usage: str, help: str, unit: str, compute: Callable[[Any], Any]) -> FunctionSpec:
    def extract_part(value: Value) -> Any:
        return compute(dates.to_epoch_units(value, unit))

    return FunctionSpec(
        usage,
        help,
        partial(dates.apply_with_day_lookup_table, extract_part)
        if unit in "YMD"
        else lambda v: make_number(extract_part(v)),
        (_DATE,),
    )


def _make_text_search_spec(name: str, help: str, search: Callable[..., Any]) -> FunctionSpec:
    return FunctionSpec(f'{name}(text, "part")', help, strings.make_substring_predicate(search), (_TEXT,), 2, 2)


def _count_days_between(end: Value, start: Value) -> Value:
    return make_number(dates.to_epoch_days(end) - dates.to_epoch_days(start))


FUNCTIONS_BY_CATEGORY = {  # not translated: the usages, which are formula syntax
    mark_translatable("Numbers"): (
        FunctionSpec(
            "log(x)", mark_translatable("Natural logarithm; log(x, base) for another"), _compute_log, max_args=2
        ),
        FunctionSpec("log10(x)", mark_translatable("Logarithm to base 10"), _wrap_ufunc_with_inf_as_missing(np.log10)),
        FunctionSpec("log2(x)", mark_translatable("Logarithm to base 2"), _wrap_ufunc_with_inf_as_missing(np.log2)),
        FunctionSpec(
            "log1p(x)",
            mark_translatable("log(1 + x), for amounts that can be 0"),
            _wrap_ufunc_with_inf_as_missing(np.log1p),
        ),
        FunctionSpec("exp(x)", mark_translatable("e to the power x"), _wrap_ufunc_with_inf_as_missing(np.exp)),
        FunctionSpec("sqrt(x)", mark_translatable("Square root"), _wrap_ufunc_with_inf_as_missing(np.sqrt)),
        FunctionSpec("abs(x)", mark_translatable("Absolute value"), _wrap_ufunc_with_inf_as_missing(np.abs)),
        FunctionSpec("sign(x)", mark_translatable("-1, 0 or 1"), _wrap_ufunc_with_inf_as_missing(np.sign)),
        FunctionSpec(
            "round(x, decimals)", mark_translatable("Halves go away from zero"), operators.round_value, max_args=2
        ),
        FunctionSpec(
            "rint(x)", mark_translatable("Halves go to the even integer"), _wrap_ufunc_with_inf_as_missing(np.rint)
        ),
        FunctionSpec("floor(x)", mark_translatable("Round down"), _wrap_ufunc_with_inf_as_missing(np.floor)),
        FunctionSpec("ceil(x)", mark_translatable("Round up"), _wrap_ufunc_with_inf_as_missing(np.ceil)),
        FunctionSpec(
            "mod(x, y)",
            mark_translatable("Remainder, also x % y"),
            _wrap_ufunc_with_inf_as_missing(np.mod),
            (_NUMBER,),
            2,
            2,
        ),
        FunctionSpec("pow(x, y)", mark_translatable("Power, also x ^ y"), operators.compute_power, (_NUMBER,), 2, 2),
        FunctionSpec("sin(x)", mark_translatable("Sine, in radians"), _wrap_ufunc_with_inf_as_missing(np.sin)),
        FunctionSpec("cos(x)", mark_translatable("Cosine, in radians"), _wrap_ufunc_with_inf_as_missing(np.cos)),
        FunctionSpec("tan(x)", mark_translatable("Tangent, in radians"), _wrap_ufunc_with_inf_as_missing(np.tan)),
        FunctionSpec("pi()", "3.14159…", lambda: make_number(np.pi), (), 0, 0),
        FunctionSpec("number(text)", mark_translatable("Text converted to a number"), strings.to_number, (None,)),
    ),
    mark_translatable("Conditions"): (
        FunctionSpec(
            "if(condition, then, otherwise)",
            mark_translatable("One of two values"),
            operators.evaluate_if,
            (None,),
            2,
            _UNLIMITED,
        ),
        FunctionSpec(
            "missing(x)",
            mark_translatable("Whether the value is missing"),
            lambda value: make_boolean_value(value.is_missing),
            (None,),
        ),
        FunctionSpec(
            "ifmissing(x, other)",
            mark_translatable("The first non-missing value"),
            operators.evaluate_coalesce,
            (None,),
            2,
            _UNLIMITED,
        ),
        FunctionSpec("blank()", mark_translatable("A missing value"), lambda: make_missing(_NUMBER), (), 0, 0),
    ),
    mark_translatable("Whole column"): (
        FunctionSpec(
            "mean(x)",
            mark_translatable("Mean; mean(a, b) is within each row"),
            operators.compute_row_mean,
            (None,),
            max_args=_UNLIMITED,
        ),
        FunctionSpec(
            "sum(x)",
            mark_translatable("Total; sum(a, b) is within each row"),
            operators.compute_row_sum,
            max_args=_UNLIMITED,
        ),
        FunctionSpec(
            "min(x)",
            mark_translatable("Lowest; min(a, b) is within each row"),
            operators.make_rowwise_reducer(np.minimum),
            (None,),
            max_args=_UNLIMITED,
        ),
        FunctionSpec(
            "max(x)",
            mark_translatable("Highest; max(a, b) is within each row"),
            operators.make_rowwise_reducer(np.maximum),
            (None,),
            max_args=_UNLIMITED,
        ),
        FunctionSpec("median(x)", mark_translatable("The middle value"), None),
        FunctionSpec(
            "percentile(x, fraction)",
            mark_translatable("The quantile at this fraction, from 0 to 1"),
            None,
            (_NUMBER,),
            2,
            2,
        ),
        FunctionSpec("sd(x)", mark_translatable("Standard deviation"), None),
        FunctionSpec("count(x)", mark_translatable("The number of non-missing values"), None),
    ),
    mark_translatable("Dates"): (
        FunctionSpec(
            "days(end, start)",
            mark_translatable("Calendar days from start to end"),
            _count_days_between,
            (_DATE,),
            2,
            2,
        ),
        _make_date_part_spec("year(date)", mark_translatable("The year"), "Y", lambda years: years + 1970),
        _make_date_part_spec("quarter(date)", mark_translatable("1 to 4"), "M", lambda months: months % 12 // 3 + 1),
        _make_date_part_spec("month(date)", mark_translatable("1 to 12"), "M", lambda months: months % 12 + 1),
        FunctionSpec(
            "day(date)",
            mark_translatable("1 to 31"),
            partial(dates.apply_with_day_lookup_table, dates.get_day_of_month),
            (_DATE,),
        ),
        _make_date_part_spec(
            "weekday(date)", mark_translatable("1 for Monday to 7 for Sunday"), "D", lambda days: (days + 3) % 7 + 1
        ),
        _make_date_part_spec("hour(date)", mark_translatable("0 to 23"), "h", lambda hours: hours % 24),
        _make_date_part_spec("minute(date)", mark_translatable("0 to 59"), "m", lambda minutes: minutes % 60),
        FunctionSpec(
            "date(year, month, day)",
            mark_translatable("date(x) reads text or drops the time"),
            dates.to_date,
            (None,),
            1,
            3,
        ),
        FunctionSpec("today()", mark_translatable("The day on which the node runs"), None, (), 0, 0),
    ),
    mark_translatable("Text"): (
        _make_text_search_spec(
            "contains", mark_translatable("Whether it contains this part, ignoring case"), pc.match_substring
        ),
        _make_text_search_spec(
            "startswith", mark_translatable("Whether it starts with this part, ignoring case"), pc.starts_with
        ),
        _make_text_search_spec(
            "endswith", mark_translatable("Whether it ends with this part, ignoring case"), pc.ends_with
        ),
        FunctionSpec(
            "lower(text)", mark_translatable("In lowercase"), strings.make_string_mapper(pc.utf8_lower), (_TEXT,)
        ),
        FunctionSpec(
            "upper(text)", mark_translatable("In uppercase"), strings.make_string_mapper(pc.utf8_upper), (_TEXT,)
        ),
        FunctionSpec(
            "trim(text)",
            mark_translatable("Without leading and trailing spaces"),
            strings.make_string_mapper(pc.utf8_trim_whitespace),
            (_TEXT,),
        ),
        FunctionSpec(
            "len(text)",
            mark_translatable("Its length"),
            lambda v: make_number(v.expand_to_rows(pc.utf8_length(v.dictionary), np.nan)),
            (_TEXT,),
        ),
        FunctionSpec(
            "left(text, count)", mark_translatable("Its first characters"), strings.slice_left, (_TEXT, _NUMBER), 2, 2
        ),
        FunctionSpec(
            "right(text, count)", mark_translatable("Its last characters"), strings.slice_right, (_TEXT, _NUMBER), 2, 2
        ),
        FunctionSpec(
            "mid(text, start, count)",
            mark_translatable("Characters from start, counted from 1"),
            strings.extract_substring,
            (_TEXT, _NUMBER),
            3,
            3,
        ),
        FunctionSpec(
            "concat(a, b)",
            mark_translatable("Concatenated, also a & b"),
            strings.concatenate_text,
            (None,),
            max_args=_UNLIMITED,
        ),
        FunctionSpec("text(x)", mark_translatable("A number or date as text"), strings.to_text, (None,)),
    ),
}

FUNCTIONS_BY_NAME = {
    function.name: function for group in FUNCTIONS_BY_CATEGORY.values() for function in group
} | {  # not translated
    "+": FunctionSpec("a + b", "", operators.add_values, (None,), 2, 2),
    "-": FunctionSpec("a - b", "", operators.subtract_values, (None,), 2, 2),
    "*": FunctionSpec(
        "a * b", "", lambda a, b: make_number(operators.apply_ufunc_in_place(np.multiply, a, b)), (_NUMBER,), 2, 2
    ),
    "/": FunctionSpec("a / b", "", _wrap_ufunc_with_inf_as_missing(np.divide), (_NUMBER,), 2, 2),
    "&": FunctionSpec("a & b", "", operators.evaluate_ampersand, (None,), 2, 2),
    "negate": FunctionSpec("-x", "", lambda value: make_number(0 - value.array)),
    "and": FunctionSpec("a and b", "", operators.evaluate_and, (_CONDITION,), max_args=_UNLIMITED),
    "or": FunctionSpec("a or b", "", operators.evaluate_or, (_CONDITION,), max_args=_UNLIMITED),
    "not": FunctionSpec("not a", "", lambda value: Value(_CONDITION, np.asarray(TRUE - value.array)), (_CONDITION,)),
    "true": FunctionSpec("true", "", operators.evaluate_and, (), 0, 0),
    "false": FunctionSpec("false", "", operators.evaluate_or, (), 0, 0),
}

FUNCTION_ALIASES = {
    "^": "pow", "%": "mod", "power": "pow", "ln": "log", "int": "floor", "ceiling": "ceil", "value": "number",
    "ifelse": "if", "ifs": "if", "ismissing": "missing", "isblank": "missing", "isna": "missing", "na": "blank",
    "coalesce": "ifmissing", "iferror": "ifmissing", "average": "mean", "avg": "mean", "std": "sd", "stdev": "sd",
    "quantile": "percentile", "length": "len", "concatenate": "concat",
}  # fmt: skip
"""Maps the names that spreadsheets and Weka use to the canonical function names."""
