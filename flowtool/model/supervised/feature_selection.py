"""Select the columns that a learner predicts from."""

import re
from collections.abc import Sequence

import numpy as np

from flowtool import prep
from flowtool.data import Column, ColumnType, Table, sum_label_weights
from flowtool.language import mark_translatable, tr
from flowtool.model.feature_selection import FEATURE_TYPES, SELECTABLE_FEATURE_TYPES, describe_excluded_columns

_MIN_ROWS_FOR_UNIQUENESS = 20


def _has_nearly_unique_labels(table: Table, column: Column) -> bool:
    """Return whether `column` has fewer than two rows per label, so that a learner could only memorize it."""
    if column.type != ColumnType.NOMINAL or len(column.labels) < _MIN_ROWS_FOR_UNIQUENESS:
        return False
    counts = sum_label_weights(table, column, weighted=False)
    return bool(np.count_nonzero(counts) > max(counts.sum() / 2, _MIN_ROWS_FOR_UNIQUENESS))


def _is_saved_prediction(table: Table, column: Column) -> bool:
    """Return whether `column` is a learner's output that has lost its role by being saved and loaded."""
    match = re.fullmatch(r"(previous_)?(?:prediction(?:_\d+)?|probability_.*)", column.name)
    return match is not None and table.schema.has_column(f"{match[1] or ''}prediction")


def select_predictive_columns(
    table: Table, names: Sequence[str] | None, class_name: str, weka_compatible: bool
) -> tuple[list[Column], str]:
    """Return the feature columns, and a note that lists the excluded columns ("" if there are none).

    If `names` is None, these are the numeric and nominal features, except nearly unique labels, earlier predictions
    and columns computed from the class. With `weka_compatible` they are all features but free text.
    """
    is_automatic = names is None and not weka_compatible
    columns = table.schema.pick(names, FEATURE_TYPES if is_automatic else SELECTABLE_FEATURE_TYPES)
    reasons = {}
    for column in columns if is_automatic else ():
        if _has_nearly_unique_labels(table, column):
            reasons[column.name] = mark_translatable("nearly unique")
        elif _is_saved_prediction(table, column):
            reasons[column.name] = mark_translatable("earlier prediction")
        elif table.steps and class_name in prep.find_source_columns(table.steps, [column.name]):
            reasons[column.name] = mark_translatable("computed from the class")
    columns = [column for column in columns if column.name != class_name and column.name not in reasons]
    excluded_text = describe_excluded_columns(table.schema, {class_name, *(c.name for c in columns)}, reasons)
    return columns, tr("Left out: {columns}.", columns=excluded_text) if excluded_text else ""
