"""The class column of supervised filters."""

from dataclasses import replace
from typing import Any

from flowtool import prep
from flowtool.engine import Columns, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.model.supervised.class_column import (
    CLASS_COLUMN_TYPES,
    factorize_classes,
    find_class_column,
    is_class_transformed,
)
from flowtool.utils.formatting import quote_value
lazy from flowtool.data import Column, ColumnType, ColumnValues, Role, Table, compute_stats_requiring_finite

_MAX_NUMERIC_CLASS_COUNT = 20
_MAX_CLASS_COUNT = 1000


def make_class_column_param(**options: Any) -> Any:
    names = Columns(CLASS_COLUMN_TYPES, automatic="The column with the role class", roles=(Role.CLASS,))
    return param(None, "Class column", "The column to predict.", names=names, **options)


def read_class_values(table: Table, name: str | None, *, requires_labels: bool) -> tuple[Column, ColumnValues]:
    """Return the class column and its values. If `requires_labels`, a few distinct numbers become labels."""
    column = find_class_column(table, name)
    if is_class_transformed(table, column.name):
        table = prep.restore_original_values(table)
        column = table.schema[column.name]
    codes, labels = factorize_classes(table, column)
    is_numeric, present_codes = column.type == ColumnType.NUMERIC, codes[codes >= 0]
    fixes = [Fix(tr("Choose the class column"), focus="class_column")]
    if not len(present_codes) or present_codes.min() == present_codes.max():
        message = tr("The class column {column} needs at least two different values.", column=quote_value(column.name))
        raise FlowtoolError(message, fixes=fixes)
    if is_numeric and not requires_labels:
        compute_stats_requiring_finite(table, [column])
        return column, table.cells(column.name)
    if len(labels) > (_MAX_NUMERIC_CLASS_COUNT if is_numeric else _MAX_CLASS_COUNT):
        message = tr(
            "This method needs a few classes, but {column} has {count:,} different values. Discretize that column, or "
            "choose another method.",
            column=quote_value(column.name),
            count=len(labels),
        )
        raise FlowtoolError(message, fixes=[*fixes, Fix(tr("Choose the method"), focus="method")])
    return replace(column, type=ColumnType.NOMINAL, labels=labels), codes
