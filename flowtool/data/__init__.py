"""Immutable tables, their schemas, and statistics that merge across blocks."""

lazy import flowtool.data.arrow as arrow
lazy from flowtool.data.block import Block, ColumnValues, take_values
lazy from flowtool.data.clustering_output_columns import find_clustering_output_columns
lazy from flowtool.data.column import (
    CLUSTER_COLUMN,
    NOISE_LABEL,
    Column,
    ColumnType,
    OriginalColumn,
    Role,
    normalize_nfc,
)
lazy from flowtool.data.column_values import (
    format_cell,
    get_missing_mask,
    make_missing_values,
    take_or_missing,
    to_string_array,
)
lazy from flowtool.data.factorize import RowGroups, factorize_rows
lazy from flowtool.data.group_statistics import compute_group_moments, count_labels_by_group
lazy from flowtool.data.original_columns import prune_original_columns, track_original_columns
lazy from flowtool.data.roles import infer_roles
lazy from flowtool.data.schema import Schema
lazy from flowtool.data.sorting import sort_row_indices
lazy from flowtool.data.stats import (
    NumericStats,
    compute_numeric_column_stats,
    compute_standard_deviation,
    compute_standard_deviations,
    compute_stats_requiring_finite,
    number_stats,
    reduce_blocks,
    sum_label_weights,
    sum_label_weights_by_column,
    sum_row_weights,
)
lazy from flowtool.data.table import SourceFile, Table, TransformStep
lazy from flowtool.data.value_formatting import (
    convert_dates_to_milliseconds,
    format_at_reference_precision,
    format_percent,
    format_report_value,
    format_timestamp,
    truncate_text,
)

__all__ = [
    "CLUSTER_COLUMN",
    "NOISE_LABEL",
    "Block",
    "Column",
    "ColumnType",
    "ColumnValues",
    "NumericStats",
    "OriginalColumn",
    "Role",
    "RowGroups",
    "Schema",
    "SourceFile",
    "Table",
    "TransformStep",
    "arrow",
    "compute_group_moments",
    "compute_numeric_column_stats",
    "compute_standard_deviation",
    "compute_standard_deviations",
    "compute_stats_requiring_finite",
    "convert_dates_to_milliseconds",
    "count_labels_by_group",
    "factorize_rows",
    "find_clustering_output_columns",
    "format_at_reference_precision",
    "format_cell",
    "format_percent",
    "format_report_value",
    "format_timestamp",
    "get_missing_mask",
    "infer_roles",
    "make_missing_values",
    "normalize_nfc",
    "number_stats",
    "prune_original_columns",
    "reduce_blocks",
    "sort_row_indices",
    "sum_label_weights",
    "sum_label_weights_by_column",
    "sum_row_weights",
    "take_or_missing",
    "take_values",
    "to_string_array",
    "track_original_columns",
    "truncate_text",
]
