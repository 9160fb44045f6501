"""Display names of rows: the id, or else the one-based row number that the table viewer shows."""

from collections.abc import Sequence

import numpy as np

from flowtool.data import Column, Table, to_string_array
from flowtool.data.roles import list_id_columns


def find_id_column(table: Table, id_column_name: str | None = None) -> tuple[Table, Column] | None:
    """Return the table that has the named column, or else the first id column, together with that column.

    The table is the original one if a filter removed the column. Return None if there is no id column.
    """
    for candidate_table in (table, table.get_untransformed_rows()):
        for candidate_name in (
            [id_column_name] if id_column_name else [column.name for column in list_id_columns(candidate_table.schema)]
        ):
            if candidate_table.schema.has_column(candidate_name):
                return candidate_table, candidate_table.schema[candidate_name]
    return (table, table.schema[id_column_name]) if id_column_name else None


def get_row_id_texts(table: Table, rows: Sequence[int], id_column_name: str | None = None) -> list[str | None]:
    """Return the id of each of `rows` as text, or None for a row without an id."""
    id_source = find_id_column(table.take(np.array(rows, np.intp)), id_column_name)
    return (
        to_string_array(id_source[1], id_source[0].cells(id_source[1].name)).to_pylist()
        if id_source
        else [None] * len(rows)
    )


def format_row_ids_or_numbers(table: Table, rows: Sequence[int], id_column_name: str | None = None) -> list[str]:
    return [text or str(row + 1) for text, row in zip(get_row_id_texts(table, rows, id_column_name), rows, strict=True)]
