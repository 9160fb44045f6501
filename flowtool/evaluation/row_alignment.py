"""Align the rows that several tables have in common."""

from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from flowtool.data import ColumnType, Role, Table, factorize_rows, format_cell, to_string_array
from flowtool.data.block import concatenate_values
from flowtool.data.roles import list_id_columns
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import IndexArray

_MAX_CHECKED_ROWS, _MAX_CHECKED_COLUMNS = 200, 20


def find_common_row_indices(
    tables: Sequence[Table], ignored_columns: Collection[str], progress_callback: ProgressCallback
) -> tuple[list[IndexArray], str]:
    """Return each table's indices of the common rows, and a warning if the alignment is uncertain (else "").

    Row ids are positions in a source, so they are not comparable between files. The rows that they pair are
    therefore compared on all columns except `ignored_columns`. If those differ, an id column is used instead.
    """
    if not all(map(len, tables)):
        raise FlowtoolError(tr("A table has no rows, so there is nothing to compare."))
    row_indices = _find_rows_with_common_keys([table.row_ids for table in tables])
    id_names = [c.name for c in list_id_columns(tables[0].schema) if all(t.schema.has_column(c.name) for t in tables)]
    if not len(row_indices[0]) and (not id_names or len({table.lineage_id for table in tables}) == 1):
        raise FlowtoolError(tr("The tables have no row in common. Connect clusterings of the same rows."))
    if len(row_indices[0]) and len({table.lineage_id for table in tables}) == 1:
        return row_indices, ""
    column_matches = [
        _compare_sampled_rows_by_column(tables[0], row_indices[0], *table_and_rows, ignored_columns)
        for table_and_rows in zip(tables[1:], row_indices[1:], strict=True)
    ]
    progress_callback()
    if len(row_indices[0]) and all(_is_alignment_valid(table_matches, id_names) for table_matches in column_matches):
        if all(column_matches) or len({len(table) for table in tables}) == 1:
            return row_indices, ""
    elif id_names:
        return _align_by_id_column(tables, id_names[0], progress_callback), ""
    if len({len(table) for table in tables}) > 1:
        message = tr(
            "The tables hold different rows, and share no id column to match them by. Connect clusterings of the same "
            "rows, or keep an id column in each table."
        )
        raise FlowtoolError(message)
    return row_indices, tr(
        "The rows were matched by their order, but their values differ from table to table. "
        "If the order differs too, the comparison is wrong: keep an id column in each table."
    )


def _find_rows_with_common_keys(keys: Sequence[IndexArray]) -> list[IndexArray]:
    """Return each table's row indices of the keys that all tables have. A repeated key counts once."""
    key_count = max(int(table_keys.max(initial=-1)) for table_keys in keys) + 1
    row_lookups = [np.full(key_count, -1) for _ in keys]
    for row_by_key, table_keys in zip(row_lookups, keys, strict=True):
        row_by_key[table_keys] = np.arange(len(table_keys))
    is_common = reduce(np.logical_and, (row_by_key >= 0 for row_by_key in row_lookups))
    return [row_by_key[is_common] for row_by_key in row_lookups]


def _compare_sampled_rows_by_column(
    first: Table, first_rows: IndexArray, second: Table, second_rows: IndexArray, ignored_columns: Collection[str]
) -> dict[str, bool]:
    """Return, for each common column, whether a sample of the paired rows has equal values in it."""
    sample_indices = np.linspace(0, len(first_rows) - 1, min(len(first_rows), _MAX_CHECKED_ROWS)).astype(np.intp)
    tables = (
        first.take(first_rows[sample_indices]).get_untransformed_rows(),
        second.take(second_rows[sample_indices]).get_untransformed_rows(),
    )
    columns = [c for c in tables[0].schema if tables[1].schema.has_column(c.name) and c.name not in ignored_columns]
    columns.sort(key=lambda column: column.role != Role.ID)

    def format_values(table: Table, name: str) -> list[str | None]:
        column, values = table.schema[name], table.cells(name)
        return [format_cell(column, values, row) for row in range(len(sample_indices))]

    return {
        c.name: format_values(tables[0], c.name) == format_values(tables[1], c.name)
        for c in columns[:_MAX_CHECKED_COLUMNS]
    }


def _is_alignment_valid(column_matches: dict[str, bool], id_names: Sequence[str]) -> bool:
    """Return whether all id columns match or, without ids, most columns: a file may hold some scaled or binned."""
    id_matches = [column_matches[name] for name in id_names if name in column_matches]
    return (
        all(id_matches) if id_matches else 2 * sum(column_matches.values()) > len(column_matches) or not column_matches
    )


def _align_by_id_column(tables: Sequence[Table], id_name: str, progress_callback: ProgressCallback) -> list[IndexArray]:
    is_numeric = all(table.schema[id_name].type == ColumnType.NUMERIC for table in tables)
    id_values = [
        table.cells(id_name) if is_numeric else to_string_array(table.schema[id_name], table.cells(id_name))
        for table in tables
    ]
    keys = np.split(
        factorize_rows([concatenate_values(id_values)], progress_callback).codes,
        np.cumsum([len(t) for t in tables[:-1]]),
    )
    if any(np.bincount(table_keys).max(initial=0) > 1 for table_keys in keys):
        message = tr(
            "The tables hold their rows in different orders, and the ids in {column} repeat, so the rows cannot be "
            "matched. Sort the tables alike before saving them.",
            column=quote_value(id_name),
        )
        raise FlowtoolError(message)
    row_indices = _find_rows_with_common_keys(keys)
    if not len(row_indices[0]):
        message = tr(
            "No id in {column} is in every table. Connect clusterings of the same rows.", column=quote_value(id_name)
        )
        raise FlowtoolError(message)
    return row_indices
