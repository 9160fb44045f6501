"""Plain-text summaries and previews of tables."""

import numpy as np

from flowtool.data import (
    Column,
    ColumnType,
    Role,
    Table,
    compute_standard_deviation,
    format_cell,
    format_report_value,
    number_stats,
    sum_label_weights,
)
from flowtool.data.column_values import format_duration
from flowtool.data.redaction import is_private_column, mask_table
from flowtool.language import tr, tr_plural, use_invariant_numbers
from flowtool.report.value_ranges import ColumnRangeAndMissingCount, compute_ranges_and_missing_counts
from flowtool.utils.formatting import escape_control_characters, format_compact_number, format_count, format_text_table

_PREVIEW_ROWS = 10
_MAX_COLUMNS = 100


def _format_table_name_and_shape(table: Table) -> str:
    size = f"{format_count(len(table), 'row')}, {format_count(len(table.schema), 'column')}"
    return f"{escape_control_characters(table.name)}: {size}"


@use_invariant_numbers()
def format_table_summary(table: Table, *, redact: bool = False, show_ids: bool = False) -> str:
    """Summarize each column. `redact` also hides rare labels and, unless `show_ids`, the ignored columns' values."""
    if redact:
        table = mask_table(table, show_ids)

    def is_hidden(column: Column) -> bool:
        return not show_ids and (is_private_column(column) if redact else column.role == Role.ID)

    rows = [
        [
            format_report_value(column.name),
            tr(column.type),
            tr(column.role),
            f"{value_range.missing_count:,}",
            "" if is_hidden(column) else _summarize_column(table, column, value_range),
        ]
        for column, value_range in zip(
            table.schema, compute_ranges_and_missing_counts(table, list(table.schema)), strict=True
        )
    ]
    header = [tr("Column"), tr("Type"), tr("Role"), tr("Missing"), tr("Values")]
    return "\n".join(
        [_format_table_name_and_shape(table), "", *format_text_table([header, *rows], left_aligned=(0, 1, 2, 4))]
    )


def _summarize_column(table: Table, column: Column, value_range: ColumnRangeAndMissingCount) -> str:
    if column.type == ColumnType.NOMINAL:
        weights = sum_label_weights(table, column)
        entries = [
            f"{format_report_value(label)} {format_compact_number(w)}"
            for label, w in zip(column.labels[:6], weights, strict=False)
        ]
        return ", ".join(entries + [f"… ({format_count(len(weights), 'label')})"] * (len(weights) > len(entries)))
    if value_range.minimum > value_range.maximum:
        return ""
    if column.type == ColumnType.DATE:
        bounds = np.array([value_range.minimum, value_range.maximum], np.int64).view("datetime64[ms]")
        return tr("{low} to {high}", low=format_cell(column, bounds, 0), high=format_cell(column, bounds, 1))
    if column.is_duration:
        return tr(
            "{low} to {high}", low=format_duration(value_range.minimum), high=format_duration(value_range.maximum)
        )
    if np.isinf([value_range.minimum, value_range.maximum]).any():
        return tr(
            "{low} to {high}",
            low=format_compact_number(value_range.minimum),
            high=format_compact_number(value_range.maximum),
        )
    stats = number_stats(table, column.name)
    low, high, mean, std = map(
        format_compact_number,
        (stats.minimum, stats.maximum, stats.mean, compute_standard_deviation(table, column.name, stats)),
    )
    summary = tr(
        "{low} to {high}, mean {mean}, standard deviation {deviation}", low=low, high=high, mean=mean, deviation=std
    )
    return "" if stats.is_empty else summary


@use_invariant_numbers()
def format_table_preview(table: Table) -> str:
    row_indices = range(min(len(table), _PREVIEW_ROWS))
    head = table.slice_rows(row_indices)
    columns = [(column, head.cells(column.name)) for column in table.schema[:_MAX_COLUMNS]]
    rows = [
        [format_report_value(format_cell(column, values, row)) for column, values in columns] for row in row_indices
    ]
    truncation_notes = (
        [tr("… and {rows}", rows=tr_plural("{count:,} more row", "{count:,} more rows", len(table) - len(row_indices)))]
        if len(table) > len(row_indices)
        else []
    )
    if hidden_column_count := len(table.schema) - len(columns):
        truncation_notes.append(
            tr(
                "… and {columns}",
                columns=tr_plural("{count:,} more column", "{count:,} more columns", hidden_column_count),
            )
        )
    return "\n".join(
        [
            _format_table_name_and_shape(table),
            *format_text_table([[format_report_value(column.name) for column, _ in columns], *rows]),
            *truncation_notes,
        ]
    )
