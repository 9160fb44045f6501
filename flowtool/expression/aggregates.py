"""Whole-column aggregates, such as mean(x). A row of weight 2 counts as two rows."""

import math
from collections.abc import Sequence
from datetime import date

import numpy as np

from flowtool.data import Block, Column, ColumnType, Schema, Table, compute_standard_deviation, number_stats
from flowtool.data.quantiles import compute_quantile
from flowtool.expression import strings
from flowtool.expression.operators import to_numbers_or_dates
from flowtool.expression.values import (
    MILLISECONDS_PER_DAY,
    Array,
    OperandError,
    Value,
    ValueType,
    coerce_value,
    make_number,
)
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback

_AGGREGATE_ARG_COUNTS = dict.fromkeys(("min", "max", "mean", "median", "sum", "sd", "count"), 1) | {
    "percentile": 2,
    "today": 0,
}


def is_aggregate(name: str, arg_count: int) -> bool:
    return _AGGREGATE_ARG_COUNTS.get(name) == arg_count


def to_epoch_milliseconds(day: date) -> float:
    return (day.toordinal() - date(1970, 1, 1).toordinal()) * MILLISECONDS_PER_DAY


def select_largest_values(values: Array, count: int) -> Array:
    """Return the `count` largest finite `values`, in no particular order."""
    values = values[np.isfinite(values)]
    return np.partition(values, -count)[-count:] if len(values) > count else values


def prepare_aggregate_input(name: str, args: list[Value]) -> Value:
    """Validate `args`, and return the values to aggregate, with the type of the aggregate's result."""
    if name == "today":
        return Value(ValueType.DATE, np.array(0.0))
    if name == "percentile" and not 0 <= strings.require_constant(coerce_value(args[1], ValueType.NUMBER)) <= 1:
        raise OperandError(tr("Give the fraction as a number from 0 to 1, as in percentile(income, 0.9)."))
    if name == "count":
        return make_number(np.where(args[0].is_missing, np.nan, 1))
    return coerce_value(args[0], ValueType.NUMBER) if name in ("sum", "sd") else to_numbers_or_dates(args[0])[0]


def reduce_chunk_if_min_or_max(name: str, values: Array) -> Array:
    """Reduce unweighted `values` to their extreme for min or max. Return them unchanged for other aggregates."""
    if (
        name in ("min", "max")
        and len(values)
        and math.isfinite(extreme := (np.fmin if name == "min" else np.fmax).reduce(values))
    ):
        return np.array([extreme])
    return values


def select_finite_weighted_values(values: Array, weights: Array | None) -> Block:
    """Return a block of the `values` that are finite and have a positive weight."""
    is_valid = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    if not is_valid.all():
        values = values[is_valid]
        weights = None if weights is None else weights[is_valid]
    return Block({"x": values}, np.arange(len(values)), weights)


def compute_aggregate(
    name: str, blocks: Sequence[Block], quantile_level: float, progress_callback: ProgressCallback
) -> float:
    """Compute the aggregate `name` over `blocks`, which are results of `select_finite_weighted_values`."""
    if name == "today":
        return to_epoch_milliseconds(date.today())
    table = Table(Schema([Column("x", ColumnType.NUMERIC)]), blocks)
    if not len(table):
        return 0.0 if name in ("sum", "count") else math.nan
    if name in ("median", "percentile"):
        return compute_quantile(table, "x", quantile_level, progress_callback)
    stats = number_stats(table, "x")
    if name == "sd":
        return compute_standard_deviation(table, "x", stats)
    return {"min": stats.minimum, "max": stats.maximum, "mean": stats.mean}.get(name, stats.weighted_sum)
