"""Find the class column of a table, and its classes."""

import re
from collections.abc import Sequence

lazy import numpy as np

from flowtool.data import Column, ColumnType, Role, Table, normalize_nfc
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_name_list
from flowtool.utils.typing import LabelArray
lazy from flowtool.data import arrow

CLASS_COLUMN_TYPES = ColumnType.NOMINAL, ColumnType.NUMERIC

_MAX_SUGGESTION_COUNT = 3
_MAX_SUGGESTED_CLASS_COUNT = 20
_SUGGESTION_SAMPLE_ROWS = 5000
_CLASS_NAME = re.compile(
    r"\b(class|label|target|outcome|result|response|churn\w*|attrition|exited|default\w*|fraud\w*|survived|"
    r"approved|converted|purchased|subscribed|loan|y|lớp|nhãn|kết quả)\b"  # not translated
)


def find_class_column(table: Table, name: str | None, *, suggests_numbers: bool = False) -> Column:
    """Return the column `name`, or else the one with the role class. The error's fixes name likely columns.

    With `suggests_numbers`, those are targets for regression.
    """
    if name is not None:
        return table.schema.pick([table.schema[name].name], CLASS_COLUMN_TYPES)[0]
    names = [column.name for column in table.schema if column.role == Role.CLASS]
    if len(names) == 1:
        return find_class_column(table, names[0])
    if names:
        message = tr(
            "Several columns have the role class: {columns}. Choose the one to predict.",
            columns=format_name_list(names),
        )
    else:
        message = tr("Choose the class column, which is the one to predict.")
        if names := suggest_numeric_targets(table) if suggests_numbers else suggest_class_columns(table):
            message += " " + tr("Likely columns: {columns}.", columns=format_name_list(names))
    fixes = [Fix(tr("Predict {column}", column=name), {"class_column": name}) for name in names[:_MAX_SUGGESTION_COUNT]]
    raise FlowtoolError(message, fixes=[*fixes, Fix(tr("Choose the class column"), focus="class_column")])


def suggest_class_columns(table: Table) -> list[str]:
    """Return the likeliest class columns, judged by name, position and number of distinct values."""
    sample = table.slice_rows(range(min(len(table), _SUGGESTION_SAMPLE_ROWS)))
    columns = table.schema.pick(None, CLASS_COLUMN_TYPES)
    scores = {}
    for column in columns:
        value_count = len(column.labels) or len(np.unique(sample.cells(column.name)))
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", normalize_nfc(column.name)).casefold()
        has_class_name, is_last = _CLASS_NAME.search(words) is not None, column is columns[-1]
        has_few_labels = 0 < len(column.labels) <= _MAX_SUGGESTED_CLASS_COUNT
        if value_count > 1 and (has_class_name or is_last or has_few_labels or value_count == 2):
            scores[column.name] = 4 * has_class_name + is_last * (1 + 2 * has_few_labels) + 2 * (value_count == 2)
    return sorted(scores, key=scores.__getitem__)[::-1][:_MAX_SUGGESTION_COUNT]


def suggest_numeric_targets(table: Table) -> list[str]:
    """Return the likeliest targets for regression: the table's last column, then those with most distinct values."""
    sample = table.slice_rows(range(min(len(table), _SUGGESTION_SAMPLE_ROWS)))
    names = [column.name for column in table.schema.pick(None, [ColumnType.NUMERIC])]
    names.sort(key=lambda name: (name != table.schema.names[-1], -len(np.unique(sample.cells(name)))))
    return names[:_MAX_SUGGESTION_COUNT]


def is_class_transformed(table: Table, name: str) -> bool:
    """Return whether a filter has scaled, capped or imputed the column `name`. Its original values are the target."""
    column = table.schema[name]
    return any(
        (original.column.name, original.column.type) == (column.name, column.type)
        for original in table.schema.original_columns
    )


def factorize_classes(table: Table, column: Column) -> tuple[LabelArray, Sequence[str]]:
    """Return each row's class code (-1 for missing) and the labels. Each distinct number is one class."""
    values = table.cells(column.name)
    if column.type == ColumnType.NOMINAL:
        return values, column.labels
    if column.type == ColumnType.STRING:
        encoded = values.dictionary_encode()
        return arrow.to_numpy(encoded.indices, -1), tuple(encoded.dictionary.to_pylist())
    is_missing = np.isnan(values)
    numbers = np.unique(values[~is_missing]) + 0.0  # adding zero turns -0.0 into 0.0
    codes = np.where(is_missing, -1, np.searchsorted(numbers, values)).astype(np.int32)
    return codes, tuple(repr(number).removesuffix(".0") for number in numbers.tolist())
