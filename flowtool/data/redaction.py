"""What a report may show of a table's values: no id, and no label that so few rows share that it identifies them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from flowtool.data.base_table import BaseTable
from flowtool.data.column import CLUSTER_COLUMN, Column, ColumnType, Role
from flowtool.data.schema import Schema
from flowtool.language import tr
lazy from flowtool.data.stats import sum_label_weights_by_column

MIN_LABEL_ROWS = 5
_PROBE_ROWS = 10_000

type PrivateLabels = Mapping[str, Collection[str]]
"""The labels that a report must not show, by column name."""


def find_private_labels(
    table: BaseTable, columns: Iterable[Column], show_ids: bool = False
) -> dict[str, tuple[str, ...]]:
    """Return the labels of `columns` that fewer than `MIN_LABEL_ROWS` rows have, and all labels of an id column.

    With `show_ids`, id columns are omitted instead. The names of clusters are never private.
    """
    columns = [column.to_base_column() for column in columns if column.labels and column.name != CLUSTER_COLUMN]
    id_labels = {c.name: tuple(c.labels) for c in columns if c.role == Role.ID and not show_ids}
    columns = [column for column in columns if column.role != Role.ID]
    # The first rows usually show that no label is rare, which saves a pass over a long table.
    if columns and len(table) > _PROBE_ROWS:
        candidates = _find_rare_labels(table.slice_rows(range(_PROBE_ROWS)), columns)
        columns = [column for column in columns if column.name in candidates]
    return id_labels | _find_rare_labels(table, columns)


def _find_rare_labels(table: BaseTable, columns: Sequence[Column]) -> dict[str, tuple[str, ...]]:
    row_counts = sum_label_weights_by_column(table, columns, weighted=False) if columns else []
    return {
        column.name: labels
        for column, counts in zip(columns, row_counts, strict=True)
        if (labels := select_rare_labels(column.labels, counts.tolist()))
    }


def select_rare_labels(labels: Iterable[str], row_counts: Iterable[float]) -> tuple[str, ...]:
    return tuple(label for label, count in zip(labels, row_counts, strict=True) if count < MIN_LABEL_ROWS)


def mask_labels(labels: Iterable[str], private_labels: Collection[str]) -> tuple[str, ...]:
    """Replace each of `private_labels` in `labels` with a placeholder that is numbered by its position."""
    template, private_set = tr("(hidden {number})", number="{}"), set(private_labels)
    return tuple(template.format(number) if label in private_set else label for number, label in enumerate(labels, 1))


def mask_column(column: Column, private_labels: PrivateLabels) -> Column:
    """Return `column` with placeholders for its private labels. The codes of its values stay valid."""
    if column.name not in private_labels:
        return column
    return replace(column.to_base_column(), labels=mask_labels(column.labels, private_labels[column.name]))


def mask_table[T: BaseTable](table: T, show_ids: bool) -> T:
    """Return `table` with placeholders for its private labels, for display only."""
    if not (private_labels := find_private_labels(table, table.schema, show_ids)):
        return table
    columns = (mask_column(column, private_labels) for column in table.schema)
    return replace(table, schema=Schema(columns, table.schema.original_columns))


@dataclass(frozen=True)
class HiddenAxisColumn(Column):
    """A column whose axis has no ticks, so that a chart shows neither its values nor its range."""


def mask_axis_column(column: Column, show_ids: bool) -> Column:
    if show_ids or not is_private_column(column) or column.type == ColumnType.NOMINAL:
        return column
    return HiddenAxisColumn(column.name, column.type, column.labels, column.role)


def is_private_column(column: Column) -> bool:
    """Whether a report omits the values and range of `column` because of its role."""
    return column.role in (Role.ID, Role.IGNORED) and column.name != CLUSTER_COLUMN
