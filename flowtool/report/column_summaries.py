"""Summaries of a table's columns that show no individual row."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from flowtool.data import (
    Column,
    ColumnType,
    Role,
    Table,
    format_at_reference_precision,
    format_percent,
    format_timestamp,
    sum_label_weights_by_column,
    truncate_text,
)
from flowtool.data.column_values import format_duration
from flowtool.data.redaction import is_private_column, mask_table
from flowtool.data.value_formatting import is_year_range
from flowtool.language import mark_translatable, tr
from flowtool.report.value_ranges import ColumnRangeAndMissingCount, compute_ranges_and_missing_counts
from flowtool.utils.elision import DistinctElider
from flowtool.utils.formatting import format_compact_number, format_count
from flowtool.utils.parallel import ProgressCallback

_MAX_COLUMNS = 100
_MAX_LABELS = 4
_TYPE_LABELS = {
    ColumnType.NUMERIC: mark_translatable("numeric"),
    ColumnType.NOMINAL: mark_translatable("categorical"),
    ColumnType.STRING: mark_translatable("text"),
    ColumnType.DATE: mark_translatable("date"),
}


class ColumnSummary(NamedTuple):
    name: str
    type: str
    role: str
    missing_count: int
    values: str


def summarize_columns(
    table: Table, unused_names: Collection[str], show_ids: bool, progress_callback: ProgressCallback
) -> list[ColumnSummary]:
    """Summarize the columns of `table`. Ignored columns and `unused_names` have values only with `show_ids`."""
    table = mask_table(table, show_ids=True)
    columns = [column.to_base_column() for column in table.schema[:_MAX_COLUMNS]]
    nominal_columns = [column for column in columns if column.type == ColumnType.NOMINAL]
    label_weights = dict(
        zip(
            nominal_columns,
            sum_label_weights_by_column(table, nominal_columns, progress_callback=progress_callback),
            strict=True,
        )
    )
    summaries, name_elider = [], DistinctElider(table.schema.names)
    for column, value_range in zip(
        columns, compute_ranges_and_missing_counts(table, columns, progress_callback), strict=True
    ):
        if column.role == Role.ID or (not show_ids and (is_private_column(column) or column.name in unused_names)):
            values_text = ""
        elif column in label_weights:
            weights = label_weights[column]
            order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
            entries = [
                f"{truncate_text(column.labels[code])} {format_percent(weights[code] / weights.sum())}"
                for code in order[:_MAX_LABELS]
            ]
            values_text = ", ".join(entries) + (
                f" … ({format_count(len(order), 'label')})" if len(order) > len(entries) else ""
            )
        else:
            values_text = _format_range(column, value_range)
        summaries.append(
            ColumnSummary(
                name_elider.elide(column.name, 80),
                tr(_TYPE_LABELS[column.type]),
                tr(column.role.value),
                value_range.missing_count,
                values_text,
            )
        )
    return summaries


def _format_range(column: Column, value_range: ColumnRangeAndMissingCount) -> str:
    def format_bound(value: float) -> str:
        if column.type == ColumnType.DATE:
            return format_timestamp(value, with_time=False)
        if column.is_duration:
            return format_duration(value)
        if is_year_range(column.name, value_range.minimum, value_range.maximum):
            return f"{value:.0f}"
        return format_at_reference_precision(value) if 1000 <= abs(value) < math.inf else format_compact_number(value)

    return (
        tr("{low} to {high}", low=format_bound(value_range.minimum), high=format_bound(value_range.maximum))
        if value_range.minimum <= value_range.maximum
        else ""
    )
