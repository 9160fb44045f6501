"""HTML preview of a table's first rows, for notebooks."""

from flowtool.data.base_table import BaseTable
from flowtool.data.column import Role
from flowtool.data.column_values import format_cell
from flowtool.language import tr
from flowtool.utils.html_repr import MAX_COLUMNS, MAX_ROWS, format_html_table


def render_html_preview(table: BaseTable) -> str:
    columns = list(table.schema)
    if len(columns) > MAX_COLUMNS:  # the last columns hold the results
        columns = [*columns[: MAX_COLUMNS - 5], *columns[-5:]]
    block = table.slice_rows(range(min(len(table), MAX_ROWS))).whole()
    rows = [
        [format_cell(c, block.cells[c.name], row) or "" for c in columns] for row in range(min(len(block), MAX_ROWS))
    ]
    type_labels = [tr(c.type) if c.role == Role.FEATURE else f"{tr(c.type)}, {tr(c.role)}" for c in columns]
    return format_html_table(f"{table.name}: {table.shape_text}", [[c.name for c in columns], type_labels], rows)
