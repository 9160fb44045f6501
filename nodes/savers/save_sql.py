from collections.abc import Collection
from typing import Literal

from flowtool import prep
from flowtool.data import Role, Table
from flowtool.engine import Columns, Context, Database, DatabaseChange, FilePath, Info, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.io import sql
from flowtool.language import tr
from flowtool.utils.files import make_absolute
from flowtool.utils.formatting import format_count, quote_value
from nodes._database import DatabaseNode, make_connection_param

_MODE_LABELS = {
    "create": "Create a new table",
    "append": "Append the rows",
    "replace": "Replace the table",
    "update": "Update rows by key",
}


class SaveSql(DatabaseNode):
    """Write the table to SQLite, PostgreSQL or MySQL when you press Run. After a failure, nothing is changed."""

    info = Info("save-sql", "Save to Database", "Savers", "database-arrow-left-outline", ("DatabaseSaver", "SQL"))

    connection: FilePath = make_connection_param(written=True)
    table: str = param("", "Table")
    mode: Literal["create", "append", "replace", "update"] = param("create", "Mode", options=_MODE_LABELS)
    key: str | None = param(
        None,
        "Key",
        "The column that identifies a row in both tables.",
        names=Columns(automatic="The table's id", roles=(Role.ID,)),
        only_if={"mode": "update"},
    )
    columns: tuple[str, ...] | None = param(None, "Columns", names=Columns(automatic="All columns", roles=tuple(Role)))

    def run(self, ctx: Context, data: Table) -> None:
        key = self._get_key(data) if self.mode == "update" else None
        picked = {column.name for column in (data.schema if self.columns is None else data.schema.pick(self.columns))}
        if not picked - {key}:
            raise FlowtoolError(tr("Choose a column to write."), fixes=[Fix(tr("Choose columns"), focus="columns")])
        dropped_names = tuple(name for name in data.schema.names if name not in picked and name != key)
        data = data.apply(prep.DropColumnsStep(dropped_names))
        row_count = sql.write_table(data, self.connection, self.table.strip(), self.mode, key, ctx.tick)
        ctx.note(tr("Wrote {rows} to {path}.", rows=format_count(row_count, "row"), path=self.get_caption()))
        if row_count < len(data):
            ctx.warn(
                tr(
                    "Not written, because the table has no row with their {key}: {rows}.",
                    key=quote_value(str(key)),
                    rows=format_count(len(data) - row_count, "row"),
                )
            )
        if data.is_weighted:
            ctx.warn(tr("The row weights were not written. Save as ARFF or Parquet to keep them."))

    def _get_key(self, data: Table) -> str:
        if self.key is not None:
            return data.schema[self.key].name
        if len(id_names := [column.name for column in data.schema if column.role == Role.ID]) != 1:
            message = tr("Choose the key by which to update the rows.")
            raise FlowtoolError(message, fixes=[Fix(tr("Choose the key"), focus="key")])
        return id_names[0]

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        return super().describe_missing_input(linked_inputs) or ("" if self.table.strip() else tr("Name the table."))

    def get_database_change(self) -> DatabaseChange | None:
        path = None if Database.is_connection_name(self.connection) else make_absolute(self.connection)
        if self.mode == "create" or (path and not path.exists()):
            return None
        return DatabaseChange(f"{self.connection} › {self.table} ({tr(_MODE_LABELS[self.mode])})", path)

    def get_replaced_table(self) -> tuple[str, str] | None:
        # SQLite ignores the case of table names, and so does MySQL on Windows.
        return (self.connection, self.table.strip().lower()) if self.mode == "replace" else None

    def get_caption(self) -> str:
        return self.format_caption(self.table.strip())
