"""Warn about data drift: empty columns, unseen labels and out-of-range values in new rows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from flowtool import prep
from flowtool.data import (
    Column,
    ColumnType,
    NumericStats,
    Role,
    Table,
    TransformStep,
    compute_numeric_column_stats,
    get_missing_mask,
    normalize_nfc,
    reduce_blocks,
    sum_label_weights,
)
from flowtool.language import tr
from flowtool.utils.formatting import format_count, format_display_number, format_name_list, quote_value


def detect_drift(
    table: Table, required_columns: Sequence[Column], ranges: Mapping[str, tuple[float, float]]
) -> Iterator[str]:
    """Yield a warning for each required column that is empty, has unseen labels or is far outside `ranges`."""
    columns = [table.schema[training_column.name] for training_column in required_columns if len(table)]
    stats = compute_numeric_column_stats(table, [c.name for c in columns if c.type == ColumnType.NUMERIC])
    for training_column, column, missing_count in zip(
        required_columns, columns, _count_missing_by_column(table, columns), strict=False
    ):
        if len(table) > 1 and missing_count == len(table):
            yield tr("Column {column} is empty in every new row.", column=quote_value(column.name))
        elif training_column.role == Role.ID:  # new ids are expected, and the model file has no old ones
            continue
        elif column.type == ColumnType.NOMINAL:
            yield from _detect_unseen_labels(table, column, training_column)
        elif training_column.name in ranges and column.name in stats:
            yield from _detect_out_of_range(table, column, stats[column.name], *ranges[training_column.name])


def detect_unmapped_values(step: TransformStep, step_input: Table, step_output: Table) -> Iterator[str]:
    """Yield a warning for each column in which `step` made values missing, having no training label for them."""
    output_names: dict[str, str] = {}
    if isinstance(step, prep.NumericToNominalStep):
        output_names = {name: name for name in step.column_names}
    elif isinstance(step, prep.EditColumnsStep):
        output_names = {name: edit.name or name for name, edit in step.edits.items() if edit.type}
    for old_name, new_name in output_names.items():
        if step_input.schema.has_column(old_name) and (
            unmapped_count := _count_missing_by_column(step_output, [step_output.schema[new_name]])[0]
            - _count_missing_by_column(step_input, [step_input.schema[old_name]])[0]
        ):
            yield tr(
                "Column {column} has values that the model has never seen in {rows}. They count as missing.",
                column=quote_value(old_name),
                rows=format_count(unmapped_count, "row"),
            )


def _count_missing_by_column(table: Table, columns: Sequence[Column]) -> list[int]:
    names = [column.name for column in columns]
    return reduce_blocks(
        table, names, lambda name, block, start: int(np.count_nonzero(get_missing_mask(block.cells[name])))
    )


def _detect_unseen_labels(table: Table, column: Column, training_column: Column) -> Iterator[str]:
    training_labels = set(map(normalize_nfc, training_column.labels))
    is_unseen = np.array([normalize_nfc(label) not in training_labels for label in column.labels], bool)
    if is_unseen.any() and (counts := sum_label_weights(table, column, weighted=False) * is_unseen).any():
        labels = [column.labels[code] for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]]
        yield tr(
            "Column {column} has labels that the model has never seen in {rows}: {labels}.",
            column=quote_value(column.name),
            rows=format_count(int(counts.sum()), "row"),
            labels=format_name_list(labels, 5),
        )


def _detect_out_of_range(table: Table, column: Column, stats: NumericStats, low: float, high: float) -> Iterator[str]:
    """Yield a warning if values lie outside the training range `low` to `high` by more than half its width."""
    lower_limit, upper_limit = low - (high - low) / 2, high + (high - low) / 2
    if lower_limit <= stats.minimum and stats.maximum <= upper_limit:
        return
    name = column.name
    count = sum(
        table.map(lambda block: int(((block.cells[name] < lower_limit) | (block.cells[name] > upper_limit)).sum()))
    )
    yield tr(
        "Column {column} is far outside the training range of {low} to {high} in {rows}, as far as {value}.",
        column=quote_value(name),
        low=format_display_number(low),
        high=format_display_number(high),
        rows=format_count(count, "row"),
        value=format_display_number(stats.minimum if low - stats.minimum > stats.maximum - high else stats.maximum),
    )
