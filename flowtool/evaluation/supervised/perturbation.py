"""Rows assembled from the values of other rows, for explaining any model through its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flowtool.data import Table, take_values
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.typing import IndexArray

MAX_BATCH_CELLS = 4_000_000
_MAX_COLUMN_COUNT = 500


def combine_rows(table: Table, rows: IndexArray, rows_by_column: Mapping[str, IndexArray]) -> Table:
    """Return `rows` of `table`, in which each column of `rows_by_column` has the values of its own row indices."""
    source = table.whole()
    block = source.take(rows)
    cells = {name: take_values(source.cells[name], indices) for name, indices in rows_by_column.items()}
    return replace(table, blocks=(block.with_cells({**block.cells, **cells}),))


def validate_column_count(names: Sequence[str]) -> None:
    if len(names) > _MAX_COLUMN_COUNT:
        message = tr(
            "The model uses {count:,} columns, but explanations are limited to {maximum}. Use Select Attributes first.",
            count=len(names),
            maximum=_MAX_COLUMN_COUNT,
        )
        raise FlowtoolError(message)
