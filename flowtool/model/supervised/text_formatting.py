"""Format numbers and values for a model's text, as Weka does."""

from collections.abc import Sequence

import numpy as np

from flowtool.data import Column, ColumnType
from flowtool.learn.dense_encoding import DenseInput
from flowtool.model.encoding.dates import format_days_as_iso_date


def format_java_double(value: float) -> str:
    """Format `value` like Java's `Double.toString`: 2.0, 0.5 or 1.0E-8."""
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    mantissa, exponent = np.format_float_scientific(value, trim="0").split("e")
    return f"{mantissa}E{int(exponent)}"


def format_threshold(value: float, column: Column) -> str:
    return format_days_as_iso_date(value) if column.type == ColumnType.DATE else format_java_double(value)


def format_input_name(entry: DenseInput, columns: Sequence[Column]) -> str:
    column = columns[entry.column]
    return column.name if entry.label is None else f"{column.name}={column.labels[entry.label]}"
