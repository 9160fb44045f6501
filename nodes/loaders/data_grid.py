from collections.abc import Collection
from dataclasses import replace
from itertools import zip_longest
from typing import Self

from pydantic import model_validator

from flowtool.data import ColumnType, Table
from flowtool.engine import ColumnChanges, Context, GridRow, Info, Node, param
from flowtool.engine.parameter_types import MAX_GRID_CELLS, describe_exceeded_grid_limits
from flowtool.io.loader_options import ColumnOptions
from flowtool.language import tr
from flowtool.utils.formatting import format_count
from nodes.loaders._base import report_messages_and_get_table
lazy from flowtool.io import build_table_from_text_cells
lazy from flowtool.prep.append import convert_values


class _RowsParameterBase(Node):
    """Declares `rows` in a base class, so that it precedes the fields of `ColumnOptions`."""

    rows: tuple[GridRow, ...] = param((), "Table", f"The first row names the columns. Up to {MAX_GRID_CELLS:,} cells.")


class DataGrid(ColumnOptions, _RowsParameterBase):
    """Type a small table, or paste one from a spreadsheet. It is kept inside the flow."""

    info = Info("data-grid", "Data Grid", "Loaders", "table-large-plus", ("DataGrid", "type", "paste", "clipboard"))

    labels: dict[str, tuple[str, ...]] = param(
        {}, "Declared categories", "By column: its categories in order, even those in no row.", names=ColumnChanges()
    )

    @model_validator(mode="after")
    def _validate_grid_size(self) -> Self:
        if message := describe_exceeded_grid_limits(self.rows):
            raise ValueError(message)
        return self

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        return "" if any(cell.strip() for row in self.rows for cell in row) else tr("Type or paste a table.")

    def run(self, ctx: Context) -> Table:
        options = {name: value for name, value in self if name != "labels"}
        rows = [row for index, row in enumerate(options.pop("rows")) if index == 0 or any(map(str.strip, row))]
        columns = list(zip_longest(*rows, fillvalue=""))
        names, column_texts = [column[0] for column in columns], [column[1:] for column in columns]
        table = report_messages_and_get_table(
            ctx, build_table_from_text_cells(names, column_texts, options, "data-grid", ctx.tick)
        )
        return self._apply_declared_labels(table) if self.labels else table

    def _apply_declared_labels(self, table: Table) -> Table:
        targets = [
            replace(column, labels=tuple(dict.fromkeys([*self.labels.get(column.name, ()), *column.labels])))
            if column.type == ColumnType.NOMINAL
            else column
            for column in table.schema
        ]
        values = [convert_values(table.schema[c.name], table.cells(c.name), c) for c in targets]
        return Table.from_columns(targets, values, table.weights, table.name)

    def get_caption(self) -> str:
        return format_count(len(self.rows) - 1, "row") if self.rows else ""
